"""Small formats of teams that are written in plain code: a team state, a workflow trace and a flow state."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from rolecall._internal.names import fold
from rolecall._internal.readers.build import HISTORY_LACKS, TOOL_KINDS, numbered
from rolecall._internal.readers.parts import Dump, first
from rolecall._internal.readers.stream import Damage, Item
from rolecall._internal.values import as_text, plain
from rolecall.run import Message, Run, Stop, _AnyEvent, _Reason

_LACKS = [*TOOL_KINDS, *HISTORY_LACKS]
FLOW_HEADER = re.compile(r"^FlowState\(")


def is_evaluated(value: Any) -> bool:
    """A state beside the app's own verdict on it, which is no evidence and is not read."""
    has_keys = isinstance(value, dict) and value.keys() == {"state", "evaluation"}
    return has_keys and (is_team_state(value["state"]) or is_flow_state(value["state"]))


def is_flow_state(value: Any) -> bool:
    return isinstance(value, dict) and {"crew_outputs", "accepted"} <= value.keys()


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


def evaluated(value: Dump) -> Run:
    state = value["state"]
    return team_state(state) if is_team_state(state) else flow_state(state)


def flow_state(value: Dump) -> Run:
    """It names tasks and not their agents, so each output is a message from its task."""
    if not isinstance(value["accepted"], bool):
        raise ValueError("accepted is neither true nor false")
    if not isinstance(value["crew_outputs"], dict):
        raise ValueError("crew_outputs is not a mapping of tasks to their outputs")
    events: list[_AnyEvent] = [
        Message(sender=task, recipient="flow", task=task, content=None if output is None else as_text(output))
        for task, output in value["crew_outputs"].items()
    ]
    if value.get("final") is not None:
        events.append(Message(sender="flow", recipient="team", content=as_text(value["final"])))
    stop = Stop(reason="completed" if value["accepted"] else "rejected")
    return numbered(events, state=value, stop=stop, lacks=_LACKS)


def printed_flow_states(lines: Iterable[tuple[int, str]]) -> Iterator[Item]:
    """As Python prints the dataclass, one a line. The lines between them are the app's other output."""
    for number, line in lines:
        if FLOW_HEADER.match(line):
            try:
                yield number, flow_state(_printed_fields(line))
            except ValueError as error:
                yield number, Damage(f"cannot read this flow state: {error}")


def _printed_fields(line: str) -> Dump:
    try:
        call = ast.parse(line, mode="eval").body
        keywords = call.keywords if isinstance(call, ast.Call) else []
        fields: Dump = plain({each.arg: ast.literal_eval(each.value) for each in keywords})
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise ValueError(
            "it is cut short or damaged, or holds more than plain values; save it with json.dump"
        ) from None
    if not is_flow_state(fields):
        raise ValueError("it needs accepted and crew_outputs")
    return fields
