"""LangChain's messages as they are dumped."""

from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.providers.endings import fault_of
from rolecall._internal.readers.build import handoff, handoff_target, numbered, result_of, text_of
from rolecall._internal.values import parse_arguments
from rolecall.run import Message, ModelCall, Run, ToolCall, ToolResult, _AnyEvent, _Kind

Dump = dict[str, Any]

TYPES = ("human", "ai", "tool", "function", "system", "chat", "remove")
ROLES = {"user": "human", "assistant": "ai", "developer": "system"}
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
UNSEEN_TOOLS: list[_Kind] = ["tool_call", "tool_result"]


def _flat(value: Any) -> Dump | None:
    """A message from `model_dump`, `messages_to_dict` or `dumpd`, in the first of those forms."""
    if not isinstance(value, dict) or "source" in value:
        return None
    if "lc" in value and isinstance(value.get("id"), list) and value["id"]:
        kind, fields = value["id"][-1], value.get("kwargs")
    else:
        kind, fields = value.get("type"), value if "content" in value else value.get("data")
    kind = str(kind).removesuffix("Chunk").removesuffix("Message").lower()
    if kind not in TYPES or not isinstance(fields, dict) or "content" not in fields:
        return None
    return {**fields, "type": kind}


def is_message(value: Any) -> bool:
    return _flat(value) is not None


def as_message(value: Any) -> Dump:
    """Also takes the shorthands that a node may return: a text, a pair, or a dict with a role."""
    if isinstance(value, str):
        value = ["user", value]
    if isinstance(value, list) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    message = _flat(value) or {**value, "type": "chat"}
    if message["type"] != "chat":
        return message
    kind = ROLES.get(message["role"], message["role"])
    return {**message, "type": kind} if kind in TYPES else {**message, "type": "ai", "name": message["role"]}


def history_in(value: Any) -> list[Any] | None:
    """The messages of a graph's state, bare or within a snapshot or a checkpoint."""
    if not isinstance(value, dict):
        return None
    states = [each for each in (value, value.get("values"), value.get("channel_values")) if isinstance(each, dict)]
    lists = (state.get(key) for state in states for key in ("messages", "chat_history", "history"))
    return next((each for each in lists if isinstance(each, list) and any(map(is_message, each))), None)


def is_person(message: Dump) -> bool:
    return message["type"] == "human" and not message.get("name")


def starts_run(before: Sequence[Any], value: Any) -> bool:
    message, last = as_message(value), as_message(before[-1])
    return (message["type"] == "system" or is_person(message)) and not (last["type"] == "system" or is_person(last))


class Transcript:
    def __init__(self, speakers: set[str]) -> None:
        self.events: list[_AnyEvent] = []
        self._speakers = {fold(name) for name in speakers}
        self._asked: dict[Any, ToolCall | None] = {}  # None for a handoff, whose result says nothing

    def add(self, message: Dump, node: str | None = None, parent: str | None = None) -> None:
        kind, name = message["type"], message.get("name")
        events: list[_AnyEvent] = []
        if kind == "human":  # a node may pass an agent's answer on as a human message with a name
            events = [Message(sender=name or "user", recipient="team", content=said(message))]
        elif kind == "ai":
            events = list(self._reply(message, name or node))
        elif kind in ("tool", "function"):
            events = list(self._result(message))
        for event in events:
            event.parent = parent
        self.events += events

    def _reply(self, message: Dump, role: str | None) -> Iterator[_AnyEvent]:
        about, usage = message.get("response_metadata") or {}, message.get("usage_metadata") or {}
        endings = [about.get(key) for key in ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")]
        endings += ["refusal"] if (message.get("additional_kwargs") or {}).get("refusal") else []
        if (model := about.get("model_name") or about.get("model")) or usage:
            tokens = {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
            yield ModelCall.model_validate({"role": role, "model": model, **tokens})
        sender, fault = role or "assistant", fault_of(endings)
        calls = list(_calls(message))
        for call in calls:
            call.role = role if self._speakers else sender
            target = handoff_target(call.tool, self._speakers, bool(call.arguments))
            self._asked[call.call_id or call.tool] = None if target else call
            event = handoff(sender, target, said(message)) if target else call
            event.fault = fault
            yield event
        if not calls:  # text beside a call is a thought
            yield Message(sender=sender, recipient="team", content=said(message), fault=fault)

    def _result(self, message: Dump) -> Iterator[ToolResult]:
        name, call_id, content = message.get("name"), message.get("tool_call_id"), said(message)
        if call := self._asked.pop(call_id or name, ToolCall(tool=name or "unknown", call_id=call_id)):
            # `success` is only the field's default, which a tool's own error handler leaves as it is.
            yield result_of(call, content, message.get("status") == "error")


def said(message: Dump) -> str | None:
    content = message.get("content")
    if isinstance(content, list):
        content = [part for part in content if not (isinstance(part, dict) and part.get("type") in _THOUGHTS)]
    return text_of(content)


def _calls(message: Dump) -> Iterator[ToolCall]:
    raw = message.get("additional_kwargs") or {}
    calls = [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]
    for each in calls or raw.get("tool_calls") or ([raw["function_call"]] if raw.get("function_call") else ()):
        call = each.get("function", each)
        arguments = parse_arguments(call.get("args", call.get("arguments")))
        yield ToolCall(tool=call["name"] or "unknown", call_id=each.get("id"), arguments=arguments)


def names_in(messages: Sequence[Dump]) -> set[str]:
    return {each["name"] for each in messages if each["type"] in ("ai", "human") and each.get("name")}


def run(dumps: Sequence[Any]) -> Run:
    messages = [as_message(each) for each in dumps]
    transcript = Transcript(names := names_in(messages))
    for message in messages:
        transcript.add(message)
    # The agents of a team often share their answers and keep their tool calls to themselves.
    lacks = ["model_call", "approval", "step", *(UNSEEN_TOOLS if len(names) > 1 else ())]
    return numbered(transcript.events, framework="langchain", lacks=lacks)
