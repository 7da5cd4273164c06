"""Two small transcript formats, for teams written in plain code: a team state and a workflow trace."""

from typing import Any, get_args

from rolecall._internal.names import fold
from rolecall._internal.readers.build import numbered
from rolecall._internal.readers.parts import Dump, first
from rolecall._internal.values import as_text
from rolecall.run import Message, Run, Stop, _AnyEvent, _Reason

_LACKS = ["tool_call", "tool_result", "model_call", "approval", "step"]


def is_team_state(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("transcript"), list)):
        return False
    is_empty = not value["transcript"] and first(value, "taskId", "task_id", "stopReason", "stop_reason") is not None
    return is_empty or any(_is_message(each, "sender", "from") for each in value["transcript"])


def _is_message(value: Any, *senders: str) -> bool:
    keys = value.keys() if isinstance(value, dict) else set()
    return bool(keys & set(senders) and keys & {"content", "type", "turn"})


def is_trace(value: Any) -> bool:
    messages = value.get("messages") if isinstance(value, dict) else None
    if not isinstance(messages, list):
        return False
    senders = ("from", "sender") if "workflow_state" in value else ("from",)
    return any(_is_message(each, *senders) for each in messages) or ("workflow_state" in value and not messages)


def _message(entry: Dump) -> Message:
    fields = {**(entry.get("metadata") or {}), **entry}
    content = entry.get("content")
    return Message(
        turn=entry.get("turn"),
        sender=entry["from"] if "from" in entry else entry["sender"],
        recipient=first(entry, "recipient", "to"),
        type=entry.get("type"),
        task_id=first(fields, "taskId", "task_id"),
        content=None if content is None else as_text(content),
        data=content if isinstance(content, dict) else None,
        accepted=fields.get("accepted"),
    )


def _stop(word: Any) -> Stop:
    reasons = {fold(reason): reason for reason in get_args(_Reason)}
    reasons |= {"accepted": "completed", "failed": "error", "escalated": "needs_human"}
    return Stop(reason=reasons.get(fold(word or ""), "unknown"), detail=word)


def team_state(value: Dump) -> Run:
    events: list[_AnyEvent] = list(map(_message, value["transcript"]))
    stop = _stop(first(value, "stopReason", "stop_reason"))
    return numbered(events, task_id=first(value, "taskId", "task_id"), stop=stop, lacks=_LACKS)


def trace(value: Dump) -> Run:
    events: list[_AnyEvent] = list(map(_message, value["messages"]))
    return numbered(events, trace_id=value.get("trace_id"), stop=_stop(value.get("workflow_state")), lacks=_LACKS)
