"""A Run as OpenTelemetry spans, in the GenAI conventions."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rolecall._internal.contract.rules.budget import cost, cost_of
from rolecall._internal.errors import RolecallError
from rolecall._internal.readers import exported
from rolecall._internal.readers.span_files import nanoseconds
from rolecall.redact import _Redactor
from rolecall.run import _CUT_SHORT, Message, ModelCall, Run, Step, ToolCall, ToolResult, _AnyEvent
from rolecall.verdict import Verdict

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, SpanContext, TracerProvider

# The SDK's batch processor holds 2,048 spans, and drops the oldest if more end before it has sent those.
_SPANS_A_FLUSH = 512


@dataclass(eq=False)
class _PlannedSpan:
    """A span that is yet to be made: its end is known only once all its events are."""

    name: str
    parent: "_PlannedSpan | None"
    start: int
    end: int
    attributes: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    is_client: bool = False


class _Tree:
    def __init__(self, run: Run) -> None:
        self.nodes: list[_PlannedSpan] = []  # a parent comes before its children
        self._now = min((nanoseconds(event.at) for event in run.events if event.at), default=time.time_ns())
        self.root = self._open("invoke_workflow", run.framework or "run", None)
        self._groups: dict[str, _PlannedSpan] = {"": self.root}
        self._steps: dict[tuple[_PlannedSpan, str], _PlannedSpan] = {}
        self._turns: dict[tuple[_PlannedSpan, str], _PlannedSpan] = {}
        self._calls: dict[tuple[str | None, ...], list[_PlannedSpan]] = {}
        for index, event in enumerate(run.events):
            self._now = nanoseconds(event.at) if event.at else self._now + 1000
            node = self._place(event)
            node.attributes |= exported.event_attributes(index, event)
            node.error = node.error or event.fault
            self._now += round((getattr(event, "seconds", None) or 0) * 1e9)
            node.end = max(node.end, self._now)
        for node in reversed(self.nodes):
            if parent := node.parent:
                parent.start, parent.end = min(parent.start, node.start), max(parent.end, node.end)

    def _open(self, operation: str, subject: str | None, parent: _PlannedSpan | None) -> _PlannedSpan:
        name = f"{operation} {subject}" if subject else operation
        node = _PlannedSpan(name, parent, self._now, self._now, {"gen_ai.operation.name": operation})
        self.nodes.append(node)
        return node

    def _group(self, path: str | None) -> _PlannedSpan:
        """The span of a path such as `score/crew#7`, which is that of the step with its name if there was one."""
        node, key = self.root, ""
        for part in path.split("/") if path else ():
            key, name = f"{key}/{part}", part.partition("#")[0]
            if step := self._steps.pop((node, name), None):
                self._groups[key] = step
            elif key not in self._groups:
                self._groups[key] = self._open("workflow_step", name, node)
            node = self._groups[key]
        return node

    def _turn(self, group: _PlannedSpan, role: str | None) -> _PlannedSpan:
        if role is None or role == "system":
            return group
        if (group, role) not in self._turns:
            self._turns[group, role] = node = self._open("invoke_agent", role, group)
            node.attributes["gen_ai.agent.name"] = role
        return self._turns[group, role]

    def _place(self, event: _AnyEvent) -> _PlannedSpan:
        group = self._group(event.parent)
        if isinstance(event, Step):
            self._steps[group, event.name] = node = self._open("workflow_step", event.name, group)
        elif isinstance(event, Message):
            if event.sender in ("user", "system"):
                return self._open("message", event.sender, group)
            node = self._turn(group, event.sender)
            del self._turns[group, event.sender]
        elif isinstance(event, ModelCall):
            operation = "embeddings" if event.finish_reasons == [] else "chat"
            node = self._open(operation, event.model, self._turn(group, event.role))
            node.is_client = True
            node.attributes |= {
                "gen_ai.provider.name": event.provider,
                "gen_ai.response.finish_reasons": event.finish_reasons or None,
                "rolecall.usd": cost(event, {}),
                "gen_ai.request.model": event.model,
                "gen_ai.usage.input_tokens": event.input_tokens,
                "gen_ai.usage.output_tokens": event.output_tokens,
            }
            if node.parent and "gen_ai.agent.name" in node.parent.attributes:
                node.parent.attributes["gen_ai.provider.name"] = event.provider
        elif isinstance(event, ToolCall | ToolResult):
            node = self._tool(event, group)
        else:
            node = self._open(event.kind, None, group)
        return node

    def _tool(self, event: ToolCall | ToolResult, group: _PlannedSpan) -> _PlannedSpan:
        waiting = self._calls.setdefault((event.role, event.tool, event.call_id), [])
        if isinstance(event, ToolResult) and waiting:
            node = waiting.pop(0)
        else:
            node = self._open("execute_tool", event.tool, self._turn(group, event.role))
            node.attributes |= {"gen_ai.tool.name": event.tool, "gen_ai.tool.call.id": event.call_id}
        if isinstance(event, ToolCall):
            waiting.append(node)
        elif event.status in ("error", "denied"):
            node.error = event.status
        return node


def _failure(run: Run, verdict: Verdict | None) -> str | None:
    """The root span's `error.type`. A stop that the contract allows is no error, nor is a wait."""
    if verdict is not None and verdict.status in ("pass", "waiting"):
        return None
    if run.stop.reason in (*_CUT_SHORT, "budget", "blocked"):
        return run.stop.reason
    return None if verdict is None else "contract"


def export(
    run: Run | None,
    verdict: Verdict | None = None,
    tracer_provider: "TracerProvider | None" = None,
    *,
    redact: Sequence[str] = (),
    parent: "Span | SpanContext | Context | None" = None,
) -> None:
    """Sends a Run, redacted, as spans through this tracer provider, or else through the global one.

    They join the trace of `parent`, such as a request's span, and are otherwise a trace of their own. `redact` lists
    patterns to remove besides secrets and personal data.

    None, which is the Run of a gate that started no team, sends nothing.
    """
    if run is None:
        return
    if not isinstance(run, Run):
        raise RolecallError(f"export takes one Run, not {type(run).__name__}; see rolecall.read")
    try:
        from opentelemetry import context, trace
    except ImportError:
        raise RolecallError("exporting spans needs opentelemetry-api: pip install 'rolecall[otel]'") from None
    redactor = _Redactor(redact)
    run = redactor.run(run)
    tree = _Tree(run)
    tree.root.attributes |= exported.run_attributes(run) | {
        "rolecall.run.id": run.id,
        "rolecall.stop.reason": run.stop.reason,
        "rolecall.tenant": run.tenant,
        "rolecall.actor": run.actor,
        "gen_ai.conversation.id": run.thread,
        "rolecall.usd": cost_of(run, {}),
    }
    tree.root.error = _failure(run, verdict)
    if verdict is not None:
        reasons = redactor.verdict(verdict).reasons
        tree.root.attributes |= {"rolecall.verdict": verdict.status, "rolecall.verdict.reasons": reasons}
    parent = trace.NonRecordingSpan(parent) if isinstance(parent, trace.SpanContext) else parent
    # With no parent the context is empty, so that the Run is a trace of its own whatever span is current.
    around = trace.set_span_in_context(parent) if isinstance(parent, trace.Span) else parent or context.Context()
    if not isinstance(around, dict):
        raise RolecallError(f"parent is an OpenTelemetry span or context, not {type(parent).__name__}")
    tracer = trace.get_tracer("rolecall", tracer_provider=tracer_provider)
    spans: dict[_PlannedSpan, trace.Span] = {}
    for node in tree.nodes:
        within = trace.set_span_in_context(spans[node.parent]) if node.parent else around
        attributes = {key: value for key, value in node.attributes.items() if value is not None}
        kind = trace.SpanKind.CLIENT if node.is_client else trace.SpanKind.INTERNAL
        spans[node] = span = tracer.start_span(node.name, within, kind, attributes=attributes, start_time=node.start)
        if node.error:
            span.set_attribute("error.type", node.error)
            span.set_status(trace.StatusCode.ERROR)
    flush = getattr(tracer_provider or trace.get_tracer_provider(), "force_flush", None)
    for count, node in enumerate(reversed(tree.nodes), 1):
        if flush and count % _SPANS_A_FLUSH == 0:
            flush()
        spans[node].end(node.end)
