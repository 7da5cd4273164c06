"""A Run: what a team did, as events that no framework owns."""

import os
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer
from pydantic.version import version_short

__all__ = ["Approval", "Message", "ModelCall", "Output", "Run", "Step", "Stop", "ToolCall", "ToolResult"]

_Kind = Literal["message", "tool_call", "tool_result", "model_call", "approval", "step", "output"]
_Status = Literal["ok", "error", "denied"]
_Decision = Literal["pending", "approved", "rejected"]
_Form = Literal["answer", "document", "table"]
_Reason = Literal[
    "completed", "rejected", "max_turns", "budget", "timeout", "needs_human", "blocked", "error", "cancelled", "unknown"
]
_CUT_SHORT = ("error", "timeout", "cancelled")

_AMOUNT: Any = Field(default=None, ge=0)

# pydantic 2.11, our oldest, lacks `exclude_if`. There, a model with such a field needs `_serializer_omitting` too.
_HAS_EXCLUDE_IF = version_short() != "2.11"
_OMITTED_IF_NONE: Any = Field(default=None, exclude_if=lambda value: value is None) if _HAS_EXCLUDE_IF else None


def _serializer_omitting(field: str) -> Any:
    """Leaves the field out if it is None. It is slower than `exclude_if`."""

    # A return type would take the place of the model's own JSON Schema.
    def serializer(self: BaseModel, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {name: value for name, value in serialize(self).items() if name != field or value is not None}

    return model_serializer(mode="wrap")(serializer)


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class _Event(_Data):
    kind: _Kind
    at: datetime | None = None
    parent: str | None = None
    redacted: bool = False
    fault: str | None = None

    # A return type would take the place of the event's own JSON Schema.
    @model_serializer(mode="wrap")
    def _without_empty_fields(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """Most fields of most events are empty, and are not written. Text that is null says that it was not kept."""
        unwritten = _unwritten_values(type(self))
        return {name: value for name, value in serialize(self).items() if unwritten.get(name, ...) is not value}


@cache
def _unwritten_values(kind: type[_Event]) -> dict[str, Any]:
    always = ("kind",) if kind is Output else ("kind", "content")
    return {name: field.default for name, field in kind.model_fields.items() if name not in always}


class Message(_Event):
    """What ends a turn: an agent's answer, a handoff, a dispatch, or a person's words."""

    kind: Literal["message"] = "message"
    turn: int | None = None
    sender: str
    recipient: str | None = None
    type: str | None = None
    label: str | None = None
    task_id: str | None = None
    task: str | None = None
    content: str | None = None
    data: Any = None
    accepted: bool | None = None
    handoff: bool = False


class ToolCall(_Event):
    """A role asks for a tool."""

    kind: Literal["tool_call"] = "tool_call"
    role: str | None = None
    tool: str
    call_id: str | None = None
    arguments: Any = None
    denied: bool = False
    alias: str | None = None  # the framework's own name for an MCP tool, if it is not the server's
    hosted: bool = False  # the provider ran it
    by_hand: bool = False  # the app's own code called it, outside any agent's turn


class ToolResult(_Event):
    """How a tool call ended."""

    kind: Literal["tool_result"] = "tool_result"
    role: str | None = None
    tool: str
    call_id: str | None = None
    status: _Status | None = None
    content: str | None = None
    cached: bool = False  # it came from the framework's cache, so the tool did not run


class ModelCall(_Event):
    """One answered model request. Its `at` is when the request was sent."""

    kind: Literal["model_call"] = "model_call"
    role: str | None = None
    model: str | None = None
    input_tokens: int | None = _AMOUNT
    output_tokens: int | None = _AMOUNT
    usd: float | None = _AMOUNT
    provider: str | None = None  # as OpenTelemetry names it
    seconds: float | None = _AMOUNT  # until the reply had ended
    finish_reasons: list[str] | None = None  # the provider's word for each choice; embeddings have none
    prompt: str | None = None  # all the text of the request's messages, if prompts were kept


class Approval(_Event):
    """A person's decision, or the wait for one."""

    kind: Literal["approval"] = "approval"
    decision: _Decision
    role: str | None = None
    tool: str | None = None
    call_id: str | None = None
    by: str | None = None


class Step(_Event):
    """A Flow method, a crew, a nested team or a graph node, and the route that it chose."""

    kind: Literal["step"] = "step"
    name: str
    branch: str | None = None


class Output(_Event):
    """Something that the team delivered."""

    kind: Literal["output"] = "output"
    form: _Form
    role: str | None = None
    branch: str | None = None
    path: str | None = None
    content: str | None = None
    columns: list[str] | None = None  # and `rows`, if its file is or has a table
    rows: int | None = _AMOUNT
    problem: str | None = None  # why its file is not what its name says


_AnyEvent = Message | ToolCall | ToolResult | ModelCall | Approval | Step | Output


class Stop(_Data):
    """Why the team stopped, who caused it, and the framework's own words for it."""

    reason: _Reason = "unknown"
    by: str | None = None
    detail: str | None = None


class Run(_Data):
    """One outermost `kickoff` or `run`, with all that is nested in it."""

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: os.urandom(8).hex())
    task_id: str | None = None
    framework: str | None = None
    backend: str | None = None
    tenant: str | None = None
    actor: str | None = None
    trace_id: str | None = None
    # Runs with the same tenant and thread are the turns of one conversation. It is written only if there is one.
    thread: str | None = _OMITTED_IF_NONE
    state: dict[str, Any] | None = None
    lacks: list[_Kind] = Field(default_factory=list)
    events: list[Annotated[_AnyEvent, Field(discriminator="kind")]]
    stop: Stop = Field(default_factory=Stop)

    if not _HAS_EXCLUDE_IF:
        _serializer = _serializer_omitting("thread")
