"""Two small transcript formats, for teams written in plain code: a team state and a workflow trace."""

from collections.abc import Mapping
from typing import Any, get_args

from rolecall._internal.names import fold
from rolecall._internal.readers.build import numbered
from rolecall._internal.values import as_text
from rolecall.run import Message, Run, Stop, _AnyEvent, _Reason

Dump = Mapping[str, Any]

_LACKS = ["tool_call", "tool_result", "model_call", "approval", "step"]


def is_team_state(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("transcript"), list)


def is_trace(value: Any) -> bool:
    messages = value.get("messages") if isinstance(value, dict) else None
    return isinstance(messages, list) and (
        "workflow_state" in value or any(isinstance(m, dict) and "from" in m for m in messages)
    )


def _either(value: Dump, *keys: str) -> Any:
    return next((value[key] for key in keys if value.get(key) is not None), None)


def _message(entry: Dump) -> Message:
    fields = {**(entry.get("metadata") or {}), **entry}
    content = entry.get("content")
    return Message(
        turn=entry.get("turn"),
        sender=entry["from"] if "from" in entry else entry["sender"],
        recipient=_either(entry, "recipient", "to"),
        type=entry.get("type"),
        task_id=_either(fields, "taskId", "task_id"),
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
    stop = _stop(_either(value, "stopReason", "stop_reason"))
    return numbered(events, task_id=_either(value, "taskId", "task_id"), stop=stop, lacks=_LACKS)


def trace(value: Dump) -> Run:
    events: list[_AnyEvent] = list(map(_message, value["messages"]))
    return numbered(events, trace_id=value.get("trace_id"), stop=_stop(value.get("workflow_state")), lacks=_LACKS)
