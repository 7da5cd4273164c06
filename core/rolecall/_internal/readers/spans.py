"""What happened in the spans of one Run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from rolecall._internal.names import fold
from rolecall._internal.readers import conventions as says
from rolecall._internal.readers.build import handoff, handoff_target, numbered, result_of
from rolecall._internal.readers.span_files import Span, below, by_time, moment
from rolecall.run import Message, Run, Step, Stop, ToolCall, _AnyEvent, _Kind

_ACTS = ("agent", "model", "tool")


@dataclass
class _AgentSpan:
    """An agent's span, and what it has done so far."""

    role: str | None
    models: list[Span] = field(default_factory=list)
    handed_off: bool = False


class Reading:
    def __init__(self, tops: Sequence[Span]) -> None:
        self._timed: list[tuple[int, _AnyEvent]] = []
        self._lacks: list[_Kind] = ["approval"]
        self._kinds = {span: says.kind_of(span) for span in below(tops)}
        self._agents = {fold(name) for span in self._kinds if (name := says.agent_name(span))}
        self._models: list[Span] = []
        self._asked: list[tuple[int, ToolCall]] = []
        self._ran: list[ToolCall] = []
        self._unseen_models = False
        waiting: list[tuple[Span, _AgentSpan | None, str | None, bool]] = [
            (span, None, None, False) for span in tops[::-1]
        ]
        while waiting:  # not by recursion, since a file may nest spans to any depth
            span, turn, parent, leaving = waiting.pop()
            kind = self._kinds[span]
            if kind and not (span.start and span.end):
                raise ValueError(f"span {span} has no start or no end, so the order of events is not known")
            if leaving:
                self._leave(span, turn, parent)
                continue
            if kind == "agent":
                turn = _AgentSpan(says.agent_name(span))
            self._enter(span, turn, parent)
            inner = "/".join(filter(None, [parent, says.step_name(span)])) if kind in ("step", "workflow") else parent
            waiting += [(span, turn, parent, True), *((child, turn, inner, False) for child in span.children[::-1])]

    def _add(self, time: int | None, event: _AnyEvent, parent: str | None) -> None:
        event.at, event.parent = moment(time or 0), parent
        self._timed.append((time or 0, event))

    def _is_model(self, span: Span) -> bool:
        """A framework and the provider's SDK may each open a span for one request. A failed one has no answer."""
        if self._kinds[span] != "model" or span.error:
            return False
        return not any(self._kinds[each] == "model" for each in below(span.children))

    def _target(self, call: ToolCall) -> str | None:
        return handoff_target(call.tool, self._agents, call.arguments != {})  # None is not kept, so not empty

    def _enter(self, span: Span, turn: _AgentSpan | None, parent: str | None) -> None:
        kind, role = self._kinds[span], turn.role if turn else says.agent_name(span)
        if kind in ("step", "workflow"):
            self._add(span.start, Step(name=says.step_name(span), fault="failed" if span.error else None), parent)
        elif self._is_model(span):
            self._add(span.start, says.model_call(span, role), parent)
            self._models.append(span)
            for call in (call for said in says.messages(span, "output") for call in said.calls):
                call.role, call.parent = role, parent
                self._asked.append((span.end or 0, call))
        elif kind == "tool":
            self._ran.append(call := says.tool_call(span, role))
            if not call.tool:
                self._lacks += ["tool_call", "tool_result"]
            elif not self._hand_off(span.start, call, parent):
                self._add(span.start, call, parent)
            elif turn:
                turn.handed_off = True

    def _hand_off(self, time: int | None, call: ToolCall, parent: str | None) -> bool:
        if not (call.role and (target := self._target(call))):
            return False
        self._add(time, handoff(call.role, target), parent)
        return True

    def _leave(self, span: Span, turn: _AgentSpan | None, parent: str | None) -> None:
        kind, role = self._kinds[span], turn.role if turn else says.agent_name(span)
        if kind == "tool":
            call, content = says.tool_call(span, role), says.tool_output(span)
            if call.tool and not (role and self._target(call)):
                result = result_of(call, span.error if content is None else content, span.error)
                result.status = result.status or "ok"  # the span says so, even without the text
                self._add(span.end, result, parent)
        elif kind == "agent" and turn:
            self._end_turn(span, turn, parent)
        elif self._is_model(span):
            if turn:
                turn.models.append(span)
                return
            self._lacks.append("message")  # with no agent's span, nothing says where a turn ends
            if role and (text := says.answer(span)) is not None:
                self._add(span.end, Message(sender=role, recipient="team", content=text), parent)

    def _end_turn(self, span: Span, turn: _AgentSpan, parent: str | None) -> None:
        inner = [each for each in below(span.children) if self._kinds[each] in _ACTS]
        if inner and self._kinds[inner[0]] == "agent" and says.agent_name(inner[0]) == turn.role and not span.error:
            return  # two instrumentations of one turn
        self._unseen_models |= not turn.models
        last = [call for model in turn.models[-1:] for said in says.messages(model, "output") for call in said.calls]
        if turn.role is None:
            self._lacks.append("message")
        elif span.error or not (turn.handed_off or any(map(self._target, last))):
            text = says.answer(span)
            if text is None and turn.models:
                text = says.answer(turn.models[-1])
            fault = "failed" if span.error else None
            self._add(span.end, Message(sender=turn.role, recipient="team", content=text, fault=fault), parent)

    def _account_for_tools(self) -> None:
        """Having no tool's span proves that no tool ran only if each reply is known to have asked for none."""
        ran = Counter(call.tool for call in self._ran)
        ids = {call.call_id for call in self._ran}
        for time, call in sorted(self._asked, key=lambda asked: asked[1].call_id not in ids):
            ran[call.tool] -= 1
            if ran[call.tool] < 0 and not self._hand_off(time, call, call.parent):
                self._add(time, call, call.parent)
                self._lacks += [] if self._ran else ["tool_result"]
        unread = [says.finish(span) for span in self._models if not says.messages(span, "output")]
        asking = sum(any("tool" in reason or "function" in reason for reason in finish) for finish in unread)
        unknown = self._unseen_models or not self._models or not all(unread)
        if (asking and len(self._asked) + asking > len(self._ran)) or (unknown and not self._ran):
            self._lacks += ["tool_call", "tool_result"]

    def run(self, trace: str, stop: Stop) -> Run:
        self._account_for_tools()
        kinds = set(self._kinds.values())
        shown: dict[_Kind, bool] = {
            "message": "agent" in kinds,
            "model_call": bool(self._models) and not self._unseen_models,
            "step": "step" in kinds,
        }
        lacks = list(dict.fromkeys([*self._lacks, *(kind for kind, is_shown in shown.items() if not is_shown)]))
        # The sort is stable, so a coarse clock leaves events in the order of the tree.
        events = [event for _, event in sorted(self._timed, key=lambda timed: timed[0])]
        prompt = says.messages(min(self._models, key=by_time), "input") if self._models else []
        if tasks := [said for said in prompt if said.role == "user"]:
            events.insert(0, Message(sender="user", recipient="team", content=tasks[-1].text, at=events[0].at))
        return numbered(events, framework="opentelemetry", trace_id=trace, lacks=lacks, stop=stop)
