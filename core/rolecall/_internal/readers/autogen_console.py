"""What AutoGen's `Console` prints."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.readers import autogen
from rolecall._internal.readers.autogen_saved import starts_run
from rolecall._internal.readers.build import ANY_ACT
from rolecall._internal.readers.stream import Damage, Item, check_length
from rolecall._internal.values import parse_json

# A prompt for input, or the end of a stream of chunks, may come before it on the line.
HEADER = re.compile(
    r"(?<!-)-{10} (?:(?P<type>\w+(?:\[[\w\[\]., ]{1,200}\])?) \((?P<typed>[^\s()]+)\)|(?P<source>\w[\w.-]*)) -{10}\s*$"
)
_USAGE = re.compile(r"\[Prompt tokens: (\d+), Completion tokens: (\d+)\]")
_PROMPT = re.compile(r"(?:Handoff received from \S+\. )?Enter your response: ")
_SUMMARY = re.compile(r"Number of messages: (\d+)\nFinish reason: (.*?)\nTotal prompt tokens", re.DOTALL)
_CRASH = re.compile(r"Traceback \(most recent call last\):$|Error processing publish message")
_LISTS = {"[FunctionCall(": "ToolCallRequestEvent", "[FunctionExecutionResult(": "ToolCallExecutionEvent"}


@dataclass
class _Block:
    line: int
    source: str
    type: str | None
    typed_in: bool
    lines: list[str] = field(default_factory=list)
    last: bool = False


def _blocks(lines: Iterable[tuple[int, str]]) -> Iterator[_Block]:
    block, prompted = None, False
    for (number, line), (_, following) in itertools.pairwise(itertools.chain(lines, [(0, "")])):
        header = HEADER.search(line) if "----------" in line else None
        if header and not header["type"]:  # a message's own text may have such a rule in it
            if header["source"] == "Summary":
                is_header = following.startswith("Number of")
            else:
                is_header = not (block and block.type)
            header = header if is_header else None
        text = line[: header.start()] if header else line
        if _PROMPT.match(text):
            prompted = True
        elif block and not prompted and (text or not header):
            block.lines.append(text)
        if header:
            if block:
                yield block
            block, prompted = _Block(number, header["typed"] or header["source"], header["type"], prompted), False
    if block:
        block.last = True
        yield block


def runs(lines: Iterable[tuple[int, str]]) -> Iterator[Item]:
    """A summary ends a Run. Without summaries, the user's next task does."""
    dumps: list[dict[str, Any]] = []
    start, damaged, crashed = 0, False, False
    for block in _blocks(lines):
        if block.source == "Summary" and not block.type:
            if not damaged and dumps:
                yield start, _summed_up(dumps, "\n".join(block.lines))
            dumps, damaged = [], False
            continue
        if block.source.endswith("GroupChatManager"):  # it chooses a speaker, and is none
            continue
        crash = next((n for n, line in enumerate(block.lines) if _CRASH.match(line)), None)
        if crash is not None and block.last:
            crashed, block.lines = True, block.lines[:crash]
        check_length(dumps)
        try:
            dump = _dump(block, dumps)
        except (ValueError, SyntaxError, RecursionError, MemoryError, AttributeError, TypeError):
            yield block.line, Damage(f"this {block.type or 'list of tool calls or results'} is cut short or damaged")
            damaged = True
            continue
        if not block.typed_in and block.type != "HandoffMessage" and starts_run(dumps, dump):
            if not damaged:
                yield start, autogen.run(dumps)
            dumps, damaged = [], False
        start = start if dumps else block.line
        if block.typed_in:
            dumps.append({"type": "UserInputRequestedEvent", "source": block.source})
        dumps.append(dump)
    if dumps and not damaged:
        yield start, autogen.run(dumps, "An error occurred: the log ends with a traceback" if crashed else None)


def _summed_up(dumps: list[dict[str, Any]], text: str) -> Any:
    summary = _SUMMARY.search(text)
    if summary is None:
        return autogen.run(dumps)
    shown = sum(dump["type"] != "UserInputRequestedEvent" for dump in dumps)
    if shown > int(summary[1]):
        return Damage(f"its summary counts {summary[1]} messages, but {shown} are shown; does a message quote a log?")
    run = autogen.run(dumps, None if summary[2] == "None" else summary[2], lone=summary[2] == "None")
    if len(dumps) < int(summary[1]) and dumps[0]["source"] != "user":  # the log starts half way
        run.lacks += ANY_ACT
    return run


def _dump(block: _Block, before: list[dict[str, Any]]) -> dict[str, Any]:
    dump: dict[str, Any] = {"source": block.source}
    lines = "\n".join(block.lines).rstrip().split("\n")
    if usage := _USAGE.fullmatch(lines[-1]):
        dump["models_usage"] = {"prompt_tokens": int(usage[1]), "completion_tokens": int(usage[2])}
        lines.pop()
    text = "\n".join(lines)
    kind = block.type or next((name for opening, name in _LISTS.items() if text.startswith(opening)), "TextMessage")
    if kind in _LISTS.values():
        if before and before[-1].pop("streamed", False) and before[-1]["source"] == block.source:
            before[-1]["type"] = "ThoughtEvent"
        return dump | {"type": kind, "content": _records(text)}
    if kind == "ModelClientStreamingChunkEvent":  # the message that they add up to is not printed again
        return dump | {"type": "TextMessage", "content": text, "streamed": True}
    if kind == "CodeExecutionEvent":
        return dump | {"type": kind, "result": {"output": text, "exit_code": "exited with an error" in text}}
    if target := _target(text, kind, before):
        dump["target"] = target
    data = parse_json(text) if kind.startswith("StructuredMessage") else None
    return dump | {"type": kind, "content": data if isinstance(data, dict) else text}


def _records(text: str) -> list[dict[str, Any]]:
    """`[FunctionCall(id='1', ...)]`, which is parsed and never evaluated."""
    listed: Any = ast.parse(text.partition("\n")[0], mode="eval").body
    return [{each.arg: ast.literal_eval(each.value) for each in call.keywords} for call in listed.elts]


def _target(text: str, kind: str, before: list[dict[str, Any]]) -> str | None:
    """The console does not print where a handoff goes, but the call before it says."""
    if len(before) < 2 or before[-1]["type"] != "ToolCallExecutionEvent" or kind == "ToolCallSummaryMessage":
        return None
    asked = before[-2]["content"] if before[-2]["type"] == "ToolCallRequestEvent" else ()
    names = {call.get("id"): str(call.get("name")) for call in asked}
    for result in before[-1]["content"]:
        name = names.get(result.get("call_id"), "")
        is_handoff = kind == "HandoffMessage" or name.startswith("transfer_to_")
        if is_handoff and str(result.get("content")).rstrip() == text:
            default = autogen.DEFAULT_HANDOFF_TEXT.fullmatch(text)
            return default[1] if default else name.removeprefix("transfer_to_")
    return None
