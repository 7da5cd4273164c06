"""What the readers share."""

import re
from collections.abc import Iterable
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.values import parse_arguments, parse_json, reports_error
from rolecall.run import Message, Run, ToolCall, ToolResult, _AnyEvent, _Kind, _Status

TOOL_KINDS: tuple[_Kind, ...] = ("tool_call", "tool_result")
ANY_ACT: tuple[_Kind, ...] = ("message", *TOOL_KINDS)
HISTORY_LACKS: tuple[_Kind, ...] = ("model_call", "approval", "step")  # no saved conversation shows all of these

# What `mark_unread` is told by more than one reader.
SEVERAL_CHOICES = "a reply has several choices, and nothing says which was used"
ONE_PAGE = "the file is one page of a longer list"
_AGENTS_SDK_FAILURE = ("An error occurred while running the tool.", "An error occurred while parsing tool arguments.")
_OPENING = re.compile(r"""\s*(?:\{\s*(?:["']|\Z)|\[\s*["'{\[])""")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+(?:"|\\?\Z)|'(?:[^'\\]|\\.)*+(?:'|\\?\Z)""", re.DOTALL)


def numbered(events: list[_AnyEvent], **fields: Any) -> Run:
    """A Run whose messages count 1, 2, 3, for the sources that do not number them."""
    messages = [event for event in events if isinstance(event, Message)]
    for turn, message in enumerate(messages, 1):
        message.turn = turn if message.turn is None else message.turn
    fields.setdefault("task_id", next((message.task_id for message in messages if message.task_id), None))
    return Run(events=events, **fields)


def mark_unread(run: Run, what: str, kinds: Iterable[_Kind] = ANY_ACT) -> None:
    """What a reader did not understand may have been any of these events. The stop's detail names the first few."""
    run.lacks = list(dict.fromkeys([*run.lacks, *kinds]))
    detail = run.stop.detail or ""
    if what not in detail and len(detail) < 200:
        run.stop.detail = f"{detail}; {what}" if detail else what


def is_cut_short(value: Any) -> bool:
    """Whether it is the start of a JSON object or list whose end is missing."""
    if not (isinstance(value, str) and _OPENING.match(value)):
        return False
    bare = _STRING.sub("", value)
    return bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")


def arguments_of(given: Any) -> Any:
    """Arguments that were cut short count as not kept, since their missing end could hold anything."""
    arguments = parse_arguments(given)
    return None if is_cut_short(arguments) else arguments


def is_proxy_name(name: str) -> bool:
    """Whether it is the usual name of the agent through which a person speaks."""
    return fold(name) in ("userproxy", "userproxyagent", "humanproxy")


def destination(tool: str) -> str | None:
    """Where a tool's name says that it leads."""
    named = tool.removeprefix("transfer_to_").removeprefix("transfer_back_to_")
    return None if named == tool else named


def handoff(sender: str, target: str, text: str | None = None, fault: str | None = None) -> Message:
    return Message(
        sender=sender, recipient=target, content=text or f"Transferred to {target}.", handoff=True, fault=fault
    )


def result_of(call: ToolCall, content: str | None, failed: Any) -> ToolResult:
    """Frameworks catch a tool's error and hand its words on, often with no other mark."""
    text = (content or "").lstrip()
    is_json = parse_json(text) is not None if text.startswith("{") else False
    failed = failed or (reports_error(text) if is_json else text.lower().startswith(("error", '{"error')))
    failed = failed or text.startswith(_AGENTS_SDK_FAILURE)
    status = result_status(content, failed)
    return ToolResult(role=call.role, tool=call.tool, call_id=call.call_id, status=status, content=content)


def result_status(content: str | None, failed: Any) -> _Status | None:
    """None if it is not known: nothing marks the call as failed, and its text was not kept."""
    if failed:
        return "error"
    return None if content is None else "ok"
