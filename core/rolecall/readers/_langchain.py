"""LangChain's messages as they are dumped, and the update streams of LangGraph, which carry them."""

from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._names import fold
from rolecall._values import as_text, parse_arguments
from rolecall.readers._build import numbered, text_of
from rolecall.run import Message, ModelCall, Run, Step, Stop, ToolCall, ToolResult, _AnyEvent, _Kind, _Status

Dump = dict[str, Any]

_TYPES = ("human", "ai", "tool", "function", "system", "chat", "remove")
_ROLES = {"user": "human", "assistant": "ai", "developer": "system"}
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_UNSEEN_TOOLS: list[_Kind] = ["tool_call", "tool_result"]


def _flat(value: Any) -> Dump | None:
    """A message from `model_dump`, `messages_to_dict` or `dumpd`, in the first of those forms."""
    if not isinstance(value, dict) or "source" in value:
        return None
    if "lc" in value and isinstance(value.get("id"), list) and value["id"]:
        kind, fields = value["id"][-1], value.get("kwargs")
    else:
        kind, fields = value.get("type"), value if "content" in value else value.get("data")
    kind = str(kind).removesuffix("Chunk").removesuffix("Message").lower()
    if kind not in _TYPES or not isinstance(fields, dict) or "content" not in fields:
        return None
    return {**fields, "type": kind}


def is_message(value: Any) -> bool:
    return _flat(value) is not None


def _message(value: Any) -> Dump:
    """Also takes the shorthands that a node may return: a text, a pair, or a dict with a role."""
    if isinstance(value, str):
        value = ["user", value]
    if isinstance(value, list) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    message = _flat(value) or {**value, "type": "chat"}
    if message["type"] != "chat":
        return message
    kind = _ROLES.get(message["role"], message["role"])
    return {**message, "type": kind} if kind in _TYPES else {**message, "type": "ai", "name": message["role"]}


def history_in(value: Any) -> list[Any] | None:
    """The messages of a graph's state, bare or within a snapshot or a checkpoint."""
    if not isinstance(value, dict):
        return None
    states = [each for each in (value, value.get("values"), value.get("channel_values")) if isinstance(each, dict)]
    lists = (state.get(key) for state in states for key in ("messages", "chat_history", "history"))
    return next((each for each in lists if isinstance(each, list) and any(map(is_message, each))), None)


def _is_person(message: Dump) -> bool:
    return message["type"] == "human" and not message.get("name")


def starts_run(before: Sequence[Any], value: Any) -> bool:
    message, last = _message(value), _message(before[-1])
    return (message["type"] == "system" or _is_person(message)) and not (last["type"] == "system" or _is_person(last))


class _Transcript:
    def __init__(self, speakers: set[str]) -> None:
        self.events: list[_AnyEvent] = []
        self._speakers = {fold(name) for name in speakers}
        self._asked: dict[Any, ToolCall | None] = {}  # None for a handoff, whose result says nothing

    def add(self, message: Dump, node: str | None = None, parent: str | None = None) -> None:
        kind, name = message["type"], message.get("name")
        events: list[_AnyEvent] = []
        if kind == "human":  # a node may pass an agent's answer on as a human message with a name
            events = [Message(sender=name or "user", recipient="team", content=_text(message))]
        elif kind == "ai":
            events = list(self._reply(message, name or node))
        elif kind in ("tool", "function"):
            events = list(self._result(message))
        for event in events:
            event.parent = parent
        self.events += events

    def _reply(self, message: Dump, role: str | None) -> Iterator[_AnyEvent]:
        about, usage = message.get("response_metadata") or {}, message.get("usage_metadata") or {}
        cut = (about.get("finish_reason") or about.get("stop_reason")) in ("length", "max_tokens")
        if (model := about.get("model_name") or about.get("model")) or usage:
            tokens = {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
            yield ModelCall.model_validate({"role": role, "model": model, **tokens})
        sender, fault = role or "assistant", "truncated" if cut else None
        calls = list(_calls(message))
        for call in calls:
            call.role = role if self._speakers else sender
            target = call.tool.removeprefix("transfer_to_").removeprefix("transfer_back_to_")
            # A tool that moves money may have such a name too. A handoff names a speaker, or has no arguments.
            hands_off = target != call.tool and (fold(target) in self._speakers or not call.arguments)
            self._asked[call.call_id or call.tool] = None if hands_off else call
            said = _text(message) or f"Transferred to {target}."
            yield Message(sender=sender, recipient=target, content=said, handoff=True) if hands_off else call
        if not calls:  # text beside a call is a thought
            yield Message(sender=sender, recipient="team", content=_text(message), fault=fault)

    def _result(self, message: Dump) -> Iterator[ToolResult]:
        name, call_id, content = message.get("name"), message.get("tool_call_id"), _text(message)
        if call := self._asked.pop(call_id or name, ToolCall(tool=name or "unknown", call_id=call_id)):
            # `success` is only the field's default, which a tool's own error handler leaves as it is.
            failed = message.get("status") == "error" or (content or "").lstrip().lower().startswith("error")
            status: _Status | None = "error" if failed else None if content is None else "ok"
            yield ToolResult(role=call.role, tool=call.tool, call_id=call.call_id, status=status, content=content)


def _text(message: Dump) -> str | None:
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


def _names(messages: Sequence[Dump]) -> set[str]:
    return {each["name"] for each in messages if each["type"] in ("ai", "human") and each.get("name")}


def run(dumps: Sequence[Any]) -> Run:
    messages = [_message(each) for each in dumps]
    transcript = _Transcript(names := _names(messages))
    for message in messages:
        transcript.add(message)
    # The agents of a team often share their answers and keep their tool calls to themselves.
    lacks = ["model_call", "approval", "step", *(_UNSEEN_TOOLS if len(names) > 1 else ())]
    return numbered(transcript.events, framework="langchain", lacks=lacks)


def _unwrapped(value: Any) -> tuple[Any, Any]:
    """The namespace, if the stream has them, and the update."""
    match value:
        case {"ns": list(ns), "update": update} | {"type": "updates", "ns": list(ns), "data": update}:
            return ns, update
        case [list(ns), update] | [list(ns), "updates", update] if all(isinstance(each, str) for each in ns):
            return ns, update
        case ["updates", update]:
            return None, update
    return None, value


def _written(write: Any) -> list[Any]:
    """The messages among what a node wrote. A node that returns several commands writes a list."""
    found: list[Any] = []
    for each in write if isinstance(write, list) else [write]:
        for key, value in each.items() if isinstance(each, dict) else ():
            values = value if isinstance(value, list) else [value]
            if key == "messages" and values[:1] and isinstance(values[0], str) and values[0] in (*_ROLES, *_TYPES):
                found.append(values)  # one pair of role and text
            elif (key == "messages" and value is not None) or any(map(is_message, values)):
                found += values
    return found


def could_be_update(value: Any) -> bool:
    """An update without messages looks like any object, and counts only within a stream."""
    update = _unwrapped(value)[1]
    return isinstance(update, dict) and all(isinstance(each, dict | list | None) for each in update.values())


def is_update(value: Any) -> bool:
    if not could_be_update(value):
        return False
    update = _unwrapped(value)[1]
    messages = (message for write in update.values() for message in _written(write))
    return update is not value or "__interrupt__" in update or any(map(is_message, messages))


def _identity(message: Dump) -> str:
    return as_text([message.get(key) for key in ("id", "type", "content", "tool_calls", "tool_call_id")])


class _Echoes:
    """A subgraph's node reports the subgraph's whole state, with all that the stream has already shown."""

    def __init__(self) -> None:
        self._history: list[str] = []
        self._where: dict[str, list[str]] = {}

    def new(self, messages: list[Dump], path: list[str]) -> list[Dump]:
        keys = [_identity(each) for each in messages]
        known = len(self._history)
        start = known if len(keys) > known and keys[:known] == self._history else 0
        fresh = []
        for key, message in zip(keys[start:], messages[start:], strict=True):
            if (first := self._where.get(key)) is not None:
                from_within = len(first) > len(path) and first[: len(path)] == path
                if from_within or (message.get("id") and len(messages) > 1):
                    continue
            self._where[key] = path
            self._history.append(key)
            fresh.append(message)
        return fresh


def stream(values: Sequence[Any]) -> Run:
    updates = [_unwrapped(value) for value in values]
    writes = [
        ([each.partition(":")[0] for each in ns or ()], node, [_message(each) for each in _written(write)])
        for ns, update in updates
        for node, write in update.items()
        if not node.startswith("__")
    ]
    speakers = {name for path, node, messages in writes for name in (*path, node, *_names(messages))}
    transcript, echoes = _Transcript(speakers), _Echoes()
    for path, node, messages in writes:
        parent = "/".join(path) or None
        transcript.events.append(Step(name=node, parent=parent))
        fresh = echoes.new(messages, [*path, node])
        if fresh and fresh[0] is messages[0] and _is_person(fresh[0]) and len(fresh) < len(messages):
            # The task is no node's update: it first shows in a state, ahead of the replies to it.
            transcript.events.insert(0, Message(sender="user", recipient="team", content=_text(fresh.pop(0))))
        for message in fresh:
            transcript.add(message, path[-1] if path else node, parent)
    lacks: list[_Kind] = ["model_call", "approval"]
    if not any(ns for ns, _ in updates):  # what ran inside a node is not in the stream
        lacks += ["step", *_UNSEEN_TOOLS]
    if not any(messages for _, _, messages in writes):
        lacks = list(dict.fromkeys([*lacks, "message", *_UNSEEN_TOOLS]))
    stop = Stop(reason="needs_human" if "__interrupt__" in updates[-1][1] else "unknown")
    return numbered(transcript.events, framework="langgraph", lacks=lacks, stop=stop)
