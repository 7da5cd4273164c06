"""Agent Framework's sessions, threads and messages, as its Python and its .NET package save them."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic.alias_generators import to_snake

from rolecall._internal.readers import handoffs
from rolecall._internal.readers.build import HISTORY_LACKS, TOOL_KINDS, mark_unread
from rolecall._internal.readers.messages import ChatEntry
from rolecall._internal.readers.parts import (
    Dump,
    Part,
    ResultPart,
    SilentPart,
    TextPart,
    UnknownPart,
    first,
    read_call,
    read_result,
    snake_keys,
)
from rolecall._internal.readers.transcript import Transcript
from rolecall.run import Approval, Message, Run, Stop

_STORES = ("chat_message_store_state", "store_state", "chat_history_provider_state")
_SERVICE_IDS = ("service_session_id", "service_thread_id")
_MEDIA = ("data", "uri", "hosted_file", "hosted_vector_store")
_SILENT = ("text_reasoning", "reasoning", "usage")
_HOSTED = ("mcp_server", "code_interpreter", "image_generation", "search", "web_search")
_BUILT_IN = (*_HOSTED, "shell", "computer")
_REQUESTS = ("function_approval_request", "tool_approval_request")
_DECISIONS = ("function_approval_response", "tool_approval_response")


def _fields(value: Any) -> Dump:
    return snake_keys(value) if isinstance(value, dict) else {}


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return isinstance(first(value, "contents", "Contents"), list) and first(value, "role", "Role") is not None


def _histories(value: Any) -> list[list[Any]]:
    """Each list of messages. A session has one for each of its history providers."""
    fields = _fields(value)
    if isinstance(turns := _fields(fields.get("data")).get("conversation_history"), list):  # a durable agent's state
        held = (_fields(turn).get("messages", []) for turn in turns)
        lists = [[message for each in held for message in (each if isinstance(each, list) else [each])]]
    else:
        providers = first(fields, "state", "state_bag")
        holders = [fields, *map(fields.get, _STORES), *(providers.values() if isinstance(providers, dict) else ())]
        lists = [_fields(holder).get("messages") or [] for holder in holders]
    return [each for each in lists if isinstance(each, list) and any(map(is_message, each))]


def is_session(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_marked = value.get("type") in ("session", "agent_thread_state") and bool({"state", *_SERVICE_IDS} & {*value})
    is_durable = "schemaVersion" in value and "conversation_history" in _fields(value.get("data"))
    return is_marked or is_durable or bool(_histories(value))


def session(value: Dump) -> Run:
    fields, histories = snake_keys(value), _histories(value)
    service_id = first(fields, *_SERVICE_IDS)
    if not histories:
        where = (
            f"the service keeps them, under the id {service_id}"
            if service_id
            else "they were dropped, or are kept elsewhere"
        )
        raise ValueError(f"it has no messages; {where}")
    longest = max(histories, key=len)
    found = run(longest)
    if any(message not in longest for history in histories if history is not longest for message in history):
        mark_unread(found, "not read: the messages of a second history provider")
    if service_id:
        mark_unread(found, "not read: the messages that the service keeps")
    durable = _fields(fields.get("data"))
    compacted = (turn.get("$type") == "compaction" for turn in durable.get("conversation_history", ()))
    if durable.get("truncation") or any(compacted):
        mark_unread(found, "earlier messages were dropped, or replaced by a summary")
    return found


def starts_run(before: Sequence[Any], value: Any) -> bool:
    return _role(value) == "system" and _role(before[-1]) != "system"


def _role(message: Any) -> str:
    """Before 1.0, a role was an object."""
    role = _fields(message).get("role")
    return str(_fields(role).get("value") or role).lower()


def _call(fields: Dump) -> Part:
    return read_call({"arguments": {}} | fields, hosted=bool(fields.get("hosted")))


def _result(fields: Dump) -> ResultPart:
    content = first(fields, "result", "output", "outputs", "items", "exception")
    if isinstance(content, list):
        content = [_as_text_part(each) for each in content]
    call_id = first(fields, "call_id", "image_id")
    outcome = {"status": fields.get("status"), "is_error": fields.get("exception")}
    return read_result({"call_id": call_id, "content": content, **outcome})


def _as_text_part(item: Any) -> Any:
    """A result's list holds contents, or the tool's own data."""
    fields = _fields(item)
    kind = first(fields, "$type", "type") if {"$type", "additional_properties"} & fields.keys() else None
    if kind == "text" or kind in _MEDIA:
        return {"type": "text", "text": fields.get("text", f"<{kind}>")}
    return item


def _built_in_call(family: str, fields: Dump) -> Part:
    own = {key: fields[key] for key in ("inputs", "commands", "actions", "queries") if key in fields}
    call = {
        "name": first(fields, "tool_name", "name") or family,
        "call_id": first(fields, "call_id", "image_id"),
        "arguments": fields.get("arguments", own),
    }
    return read_call(call, hosted=family in _HOSTED)


def _parts(content: Any, waiting: dict[str, bool]) -> Iterator[Part]:
    """An approval repeats its call, or stands for it. So `waiting` says of each open call whether one was about it."""
    fields = _fields(content)
    kind = to_snake(str(first(fields, "$type", "type")))
    family, _, side = kind.rpartition("_tool_")
    if kind == "text":
        yield TextPart(fields.get("text"))
    elif kind in _MEDIA:
        yield TextPart(f"<{kind}>")
    elif kind in _SILENT:
        yield SilentPart()
    elif kind == "error":
        yield TextPart(first(fields, "message", "error_code") or "", "failed")
    elif kind == "function_result" or (family in _BUILT_IN and side == "result"):
        waiting.pop(fields.get("call_id", ""), None)
        yield _result(fields)
    elif kind == "function_call" or (family in _BUILT_IN and side == "call"):
        if not waiting.setdefault(fields.get("call_id", ""), False):
            yield _call(fields) if kind == "function_call" else _built_in_call(family, fields)
    elif kind in (*_REQUESTS, *_DECISIONS):
        call = _fields(first(fields, "function_call", "tool_call"))
        if call["call_id"] not in waiting:
            yield from _parts({"type": "function_call"} | call, waiting)
        waiting[call["call_id"]] = True
        decision: Any = "approved" if fields.get("approved") else "rejected"
        yield Approval(decision="pending" if kind in _REQUESTS else decision, call_id=call["call_id"])
    else:
        yield UnknownPart(f"a content of the type {kind!r}")


def _entry(message: Any, waiting: dict[str, bool]) -> ChatEntry:
    fields, role = _fields(message), _role(message)
    if not is_message(message):
        return ChatEntry("tool", [UnknownPart("an entry that is no message")])
    parts = [part for content in fields["contents"] for part in _parts(content, waiting)]
    if fields["contents"] and not parts:  # it only repeats a call
        role = "tool"
    if role in ("user", "system", "tool", "developer"):
        return ChatEntry("system" if role == "developer" else role, parts)
    return ChatEntry("assistant", parts or [SilentPart()], fields.get("author_name"))


def run(messages: Sequence[Any]) -> Run:
    waiting: dict[str, bool] = {}
    found = [_entry(message, waiting) for message in messages]
    names = {entry.name for entry in found if entry.name}
    transcript = Transcript(names, bool(names))
    for entry in found:
        transcript.add(entry)
    transcript.note_agent_tools("task")
    # In .NET, a handoff's tool has a number in the place of its target's name.
    passed = [each for each in transcript.events if isinstance(each, Message) and each.handoff]
    handoffs.lead_to_next_agent([each for each in passed if (each.recipient or "").isdigit()], transcript.events)
    last = transcript.events[-1] if transcript.events else None
    stop = Stop(reason="needs_human" if isinstance(last, Approval) and last.decision == "pending" else "unknown")
    # The agents of a workflow share their answers, and may keep their tool calls to themselves.
    unseen = TOOL_KINDS if len(names) > 1 else ()
    return transcript.run(framework="agent-framework", lacks=[*HISTORY_LACKS, *unseen], stop=stop)
