"""A Run: what a team did, as events that no framework owns."""

import os
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

__all__ = ["Approval", "Message", "ModelCall", "Output", "Run", "Step", "Stop", "ToolCall", "ToolResult"]

_Kind = Literal["message", "tool_call", "tool_result", "model_call", "approval", "step", "output"]
_Status = Literal["ok", "error", "denied"]
_Decision = Literal["pending", "approved", "rejected"]
_Form = Literal["answer", "document", "table"]
_Reason = Literal[
    "completed", "rejected", "max_turns", "budget", "timeout", "needs_human", "blocked", "error", "cancelled", "unknown"
]
_CUT_SHORT = ("error", "timeout", "cancelled")

# Most fields of most events are empty, and are not written.
_OPTIONAL: Any = Field(default=None, exclude_if=lambda value: value is None)
_AMOUNT: Any = Field(default=None, ge=0, exclude_if=lambda value: value is None)
_FLAG: Any = Field(default=False, exclude_if=lambda value: not value)


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class _Event(_Data):
    kind: _Kind
    at: datetime | None = _OPTIONAL
    parent: str | None = _OPTIONAL
    redacted: bool = _FLAG
    fault: str | None = _OPTIONAL


class Message(_Event):
    """What ends a turn: an agent's answer, a handoff, a dispatch, or a person's words."""

    kind: Literal["message"] = "message"
    turn: int | None = _OPTIONAL
    sender: str
    recipient: str | None = _OPTIONAL
    type: str | None = _OPTIONAL
    label: str | None = _OPTIONAL
    task_id: str | None = _OPTIONAL
    task: str | None = _OPTIONAL
    content: str | None = None
    data: Any = _OPTIONAL
    accepted: bool | None = _OPTIONAL
    handoff: bool = _FLAG


class ToolCall(_Event):
    """A role asks for a tool."""

    kind: Literal["tool_call"] = "tool_call"
    role: str | None = _OPTIONAL
    tool: str
    call_id: str | None = _OPTIONAL
    arguments: Any = _OPTIONAL
    denied: bool = _FLAG


class ToolResult(_Event):
    """How a tool call ended."""

    kind: Literal["tool_result"] = "tool_result"
    role: str | None = _OPTIONAL
    tool: str
    call_id: str | None = _OPTIONAL
    status: _Status | None = _OPTIONAL
    content: str | None = None


class ModelCall(_Event):
    """One answered model request. Its `at` is when the request was sent."""

    kind: Literal["model_call"] = "model_call"
    role: str | None = _OPTIONAL
    model: str | None = _OPTIONAL
    input_tokens: int | None = _AMOUNT
    output_tokens: int | None = _AMOUNT
    usd: float | None = _AMOUNT


class Approval(_Event):
    """A person's decision, or the wait for one."""

    kind: Literal["approval"] = "approval"
    decision: _Decision
    role: str | None = _OPTIONAL
    tool: str | None = _OPTIONAL
    call_id: str | None = _OPTIONAL
    by: str | None = _OPTIONAL


class Step(_Event):
    """A Flow method, a crew, a nested team or a graph node, and the route that it chose."""

    kind: Literal["step"] = "step"
    name: str
    branch: str | None = _OPTIONAL


class Output(_Event):
    """Something that the team delivered."""

    kind: Literal["output"] = "output"
    form: _Form
    role: str | None = _OPTIONAL
    branch: str | None = _OPTIONAL
    path: str | None = _OPTIONAL
    content: str | None = _OPTIONAL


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
    state: dict[str, Any] | None = None
    lacks: list[_Kind] = Field(default_factory=list)
    events: list[Annotated[_AnyEvent, Field(discriminator="kind")]]
    stop: Stop = Field(default_factory=Stop)
