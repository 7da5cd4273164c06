"""AutoGen's messages, as plain data. The adapter uses the same functions on a live team."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from rolecall._internal.readers.build import (
    HISTORY_LACKS,
    arguments_of,
    is_proxy_name,
    mark_unread,
    numbered,
    result_status,
)
from rolecall._internal.values import as_text, plain
from rolecall.run import Message, ModelCall, Run, Stop, ToolCall, ToolResult, _AnyEvent, _Reason

Dump = Mapping[str, Any]

GRAPH_COMPLETE = "Digraph execution is complete"
STOP_AGENT = "DiGraphStopAgent"  # up to 0.6.2, GraphFlow adds it to say those words
DEFAULT_HANDOFF_TEXT = re.compile(r"Transferred to (\S+), adopting the role of \1 immediately\.")
_QUIET_EVENTS = ("ThoughtEvent", "MemoryQueryEvent", "UserInputRequestedEvent", "CodeGenerationEvent")
# How each of AutoGen's termination conditions starts its message. The first that is found wins: a team that says
# its stop word in the last message allowed has completed.
_STOPS: list[tuple[str, _Reason]] = [
    (r"Handoff to \S+ from (?P<by>\S+) detected", "needs_human"),
    (r"Text '(?P<word>.*?)' mentioned", "completed"),
    (r"'(?P<by>\S+)' answered", "completed"),
    (r"Text message received from '(?P<by>\S+)'", "completed"),
    (r"Function '\S+' was executed|Stop message received|Functional termination condition met", "completed"),
    (GRAPH_COMPLETE, "completed"),
    (r"External termination requested", "cancelled"),
    (r"Token usage limit reached", "budget"),
    (r"Timeout of \S+ seconds reached", "timeout"),
    (r"Maximum number of (?:messages|turns) \d+ reached|Max rounds (?:\(\d+\) )?reached", "max_turns"),
    (r"An (?:exception|error) occurred|The group chat (?:is stopped|has already terminated)", "error"),
]


def message(dump: Dump, sender: str, recipient: str | None = None) -> Message:
    """A chat message. Its type, task id and acceptance are what the app put into its metadata."""
    content, data = dump.get("content"), None
    if isinstance(content, list):  # text and images
        content = "\n".join(part if isinstance(part, str) else "<image>" for part in content)
    elif isinstance(content, dict):
        data = plain(content)
    said = None if content is None else as_text(content)
    if "target" in dump:
        said = _with_thought(said or "", dump.get("context") or ())
    stated = {key.replace("_", "").lower(): value for key, value in (dump.get("metadata") or {}).items()}
    accepted = {"true": True, "false": False}.get(str(stated.get("accepted", (data or {}).get("accepted"))).lower())
    return Message(
        sender=plain(sender),
        recipient=plain(dump.get("target") or stated.get("recipient") or recipient or "team"),
        type=plain(stated.get("type") or stated.get("messagetype")),
        task_id=plain(stated.get("taskid")),
        content=said,
        data=data,
        accepted=accepted,
        handoff=bool(dump.get("target")),
    )


def _with_thought(text: str, context: Iterable[Dump]) -> str:
    """What the model said as it handed off reaches the next agent, so it is the handoff's text."""
    own = [entry for entry in context if entry.get("type") == "AssistantMessage"]
    thought = own and (own[0].get("thought") or own[0].get("content"))
    if not (thought and isinstance(thought, str)):
        return text
    return as_text(thought if DEFAULT_HANDOFF_TEXT.fullmatch(text) else f"{thought}\n{text}")


def stop(text: str | None, turn: Sequence[tuple[str, str]], otherwise: _Reason = "unknown") -> Stop:
    """Why a team stopped. `turn` has the author and text of all that the termination condition last saw."""
    last = turn[-1][0] if turn else None
    for pattern, reason in _STOPS:
        if found := re.search(rf"(?:^|, )(?:{pattern})", text or "", re.DOTALL):
            by, word = found.groupdict().get("by"), found.groupdict().get("word")
            if word is not None:
                by = next((author for author, said in turn if word in said), last)
            ended_by_someone = reason == "needs_human" or (reason == "completed" and "Digraph" not in found[0])
            return Stop(reason=reason, by=(by or last) if ended_by_someone else None, detail=plain(text))
    return Stop(reason=otherwise, by=last if otherwise == "completed" else None, detail=plain(text))


def is_chat(dump: Dump) -> bool:
    """A message that ends a turn, and not an event within one."""
    return not str(dump.get("type", "")).endswith("Event")


def run(dumps: Sequence[Dump], stop_reason: str | None = None, lone: bool = False) -> Run:
    """A saved conversation. It does not show the calls that choose a speaker, nor the tokens of a stream."""
    if dumps and dumps[-1].get("source") == STOP_AGENT and stop_reason in (None, "Stop message received"):
        stop_reason = GRAPH_COMPLETE
    reader = _Reader([dump for dump in dumps if dump.get("source") != STOP_AGENT])
    ended = stop(stop_reason, reader.turn, "completed" if lone else "unknown")
    if ended.by in reader.people:
        ended.by = "user"
    if stop_reason and ended.reason == "unknown" and reader.turn and reader.turn[-1][0] == "MagenticOneOrchestrator":
        ended = Stop(reason="completed", by=reader.turn[-1][0], detail=plain(stop_reason))  # in the model's words
    found = numbered(reader.events, framework="autogen", stop=ended, lacks=[*HISTORY_LACKS])
    if dumps and dumps[-1].get("type") == "ModelClientStreamingChunkEvent":
        mark_unread(found, "the stream ends in the middle of a message", ["message"])
    for what in reader.unread:
        mark_unread(found, f"not read: {what}")
    return found


def _people(dumps: Sequence[Dump]) -> set[str]:
    """Those who were asked for input, and those with the usual name of a person's proxy who asked no model."""
    asked = {dump["source"] for dump in dumps if dump.get("type") == "UserInputRequestedEvent"}
    agents = {dump["source"] for dump in dumps if dump.get("models_usage") or not is_chat(dump)}
    return asked | {dump["source"] for dump in dumps if is_proxy_name(dump["source"])} - agents


def _is_text_or_image(part: Any) -> bool:
    return not isinstance(part, dict) or bool({"data", "url"} & part.keys()) or "image" in str(part.get("type"))


class _Reader:
    def __init__(self, dumps: Sequence[Dump]) -> None:
        self.events: list[_AnyEvent] = []
        self.people = _people(dumps)
        self.unread: list[str] = []
        self.turn: list[tuple[str, str]] = []
        self._ended = False
        self._open: dict[str, ToolCall] = {}
        self._transfers: set[int] = set()
        self._batch: list[tuple[ToolCall, ToolResult]] = []
        self._calls: set[str] = set()
        ids = set()
        for dump in dumps:
            if dump.get("type") == "ModelClientStreamingChunkEvent" or (dump.get("type"), dump.get("id")) in ids:
                continue
            if dump.get("id"):
                ids.add((dump.get("type"), dump["id"]))
            before = len(self.events)
            self._read(dump)
            for event in self.events[before:]:
                event.at = _time(dump)
        self.events = [event for event in self.events if id(event) not in self._transfers]

    def _read(self, dump: Dump) -> None:
        kind, source = dump.get("type"), dump["source"]
        if kind in ("SelectSpeakerEvent", "SelectorEvent"):
            return
        if self._ended:
            self.turn, self._ended = [], False
        self.turn.append((source, as_text(dump.get("content"))))
        if usage := dump.get("models_usage"):
            counts = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
            self.events.append(ModelCall(role=source, **counts))
        if kind in ("ToolCallRequestEvent", "ToolCallMessage"):
            self._request(source, dump["content"])
        elif kind in ("ToolCallExecutionEvent", "ToolCallResultMessage"):
            self._results(source, dump["content"])
        elif kind == "CodeExecutionEvent":
            result = dump["result"]
            self._request(source, [{"name": "execute_code", "id": "code", "arguments": None}])
            self._results(source, [{"call_id": "code", "content": result["output"], "is_error": result["exit_code"]}])
        elif is_chat(dump):
            if isinstance(content := dump.get("content"), list) and not all(map(_is_text_or_image, content)):
                self.unread.append(f"a part of a {kind or 'message'} that is neither text nor an image")
                dump = {**dump, "content": list(filter(_is_text_or_image, content)) or None}
            self._chat(source, dump)
        elif kind not in _QUIET_EVENTS:
            self.unread.append(f"an event of the type {kind!r}")

    def _request(self, source: str, calls: Iterable[Dump]) -> None:
        for each in calls:
            arguments = arguments_of(each.get("arguments"))
            call = ToolCall(role=source, tool=each["name"], call_id=each.get("id"), arguments=arguments)
            self._open[call.call_id or call.tool] = call
            self._calls.add(call.call_id or call.tool)
            self.events.append(call)

    def _results(self, source: str, results: Iterable[Dump]) -> None:
        self._batch = []
        for each in results:
            call = self._open.pop(each.get("call_id") or each.get("name") or "", None)
            content = None if each["content"] is None else as_text(each["content"])
            failed = each["is_error"] if each.get("is_error") is not None else (content or "").startswith("Error")
            tool = call.tool if call else each.get("name") or "unknown"
            if not (call or each.get("name")):
                self.unread.append("a result whose call is missing")
            status = result_status(content, failed)
            result = ToolResult(role=source, tool=tool, call_id=each.get("call_id"), status=status, content=content)
            self.events.append(result)
            if call:
                self._batch.append((call, result))

    def _chat(self, source: str, dump: Dump) -> None:
        caller = next(reversed(self._open.values())).role if self._open else None
        if caller and source == "user":
            return  # a model wrote this task for an agent that it uses as a tool; the call's arguments have it
        if unseen := [call for call in dump.get("tool_calls") or () if call.get("id") not in self._calls]:
            self._request(source, unseen)  # a list that was saved without its events
            self._results(source, dump.get("results") or ())
        if "target" in dump:
            for call, result in self._batch:
                if result.content == dump.get("content") or DEFAULT_HANDOFF_TEXT.fullmatch(result.content or ""):
                    self._transfers |= {id(call), id(result)}
        event = message(dump, "user" if source in self.people else source, caller if caller != source else None)
        event.recipient = "user" if event.recipient in self.people else event.recipient
        self.events.append(event)
        self._batch, self._ended = [], caller is None


def _time(dump: Dump) -> Any:
    at = dump.get("created_at")
    return None if at is None else datetime.fromisoformat(at)
