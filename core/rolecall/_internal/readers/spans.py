"""What happened in the spans of one Run."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from rolecall._internal.names import fold
from rolecall._internal.providers.endings import fault_of
from rolecall._internal.readers import conventions, doubles, handoffs, span_messages, span_tools
from rolecall._internal.readers.build import (
    ANY_ACT,
    SEVERAL_CHOICES,
    TOOL_KINDS,
    handoff,
    is_cut_short,
    mark_unread,
    numbered,
)
from rolecall._internal.readers.messages import ChatEntry
from rolecall._internal.readers.parts import ResultPart, UnknownPart
from rolecall._internal.readers.span_files import TraceSpan, When, below, by_time, moment
from rolecall._internal.readers.transcript import ended
from rolecall.run import Message, Run, Step, Stop, ToolCall, _AnyEvent, _Kind

ANY_SPAN: tuple[_Kind, ...] = (*ANY_ACT, "model_call")


@dataclass
class _AgentSpan:
    """An agent's span, and what it has done so far."""

    role: str | None
    is_node: bool = False
    models: list[TraceSpan] = field(default_factory=list)
    handed_off: bool = False


class SpanReader:
    def __init__(self, tops: Sequence[TraceSpan]) -> None:
        self._timed: list[tuple[When, _AnyEvent]] = []
        self._starts: dict[TraceSpan, When] = {}
        self._ends: dict[TraceSpan, When] = {}
        self._lacks: list[_Kind] = ["approval"]
        self._unread: list[tuple[str, tuple[_Kind, ...]]] = []
        self._kinds = {span: conventions.kind_of(span) for span in below(tops)}
        doubles.merge(self._kinds)
        self._agents = {
            fold(name) for span, kind in self._kinds.items() if (name := conventions.agent_name(span, kind))
        }
        self._replies: dict[TraceSpan, list[ChatEntry]] = {}  # of each model that answered
        self._asked: list[span_tools.RequestedCall] = []
        self._asked_ids: set[str] = set()
        self._ran: list[tuple[TraceSpan, ToolCall]] = []
        self._unseen_models = self._has_turns = False
        self._place(tops)
        turns: list[tuple[TraceSpan, _AgentSpan, str | None]] = []
        waiting: list[tuple[TraceSpan, _AgentSpan | None, str | None]] = [(span, None, None) for span in tops[::-1]]
        while waiting:  # not by recursion, since a file may nest spans to any depth
            span, turn, parent = waiting.pop()
            kind = self._kinds[span]
            if kind == "agent" or (kind == "node" and (turn is None or turn.is_node)):
                turn = _AgentSpan(conventions.agent_name(span, kind), is_node=kind == "node")
                turns.append((span, turn, parent))
            self._enter(span, turn, parent)
            is_step = kind in ("step", "workflow") or (kind == "node" and self._has_below(span, "node"))
            inner = "/".join(filter(None, [parent, conventions.step_name(span)])) if is_step else parent
            waiting += [(child, turn, inner) for child in span.children[::-1]]
        for span, turn, parent in turns:
            (self._end_node if turn.is_node else self._end_turn)(span, turn, parent)

    def _place(self, tops: Sequence[TraceSpan]) -> None:
        waiting, places = list(tops)[::-1], itertools.count()
        while waiting:
            if (span := waiting.pop()) in self._starts:
                self._ends[span] = span.end or 0, next(places)
                continue
            if self._kinds[span] and not (span.start and span.end):
                raise ValueError(f"span {span} has no start or no end, so the order of events is not known")
            self._starts[span] = span.start or 0, next(places)
            waiting += [span, *span.children[::-1]]

    def _add(self, when: When, event: _AnyEvent, parent: str | None) -> None:
        event.at, event.parent = moment(when[0]), parent
        self._timed.append((when, event))

    def _has_below(self, span: TraceSpan, *kinds: str) -> bool:
        return any(self._kinds[each] in kinds for each in doubles.nearest(span, self._kinds))

    def _enter(self, span: TraceSpan, turn: _AgentSpan | None, parent: str | None) -> None:
        kind = self._kinds[span]
        role = turn.role if turn else conventions.agent_name(span, kind)
        if kind in ("step", "workflow", "node"):
            self._add(
                self._starts[span],
                Step(name=conventions.step_name(span), fault="failed" if span.error else None),
                parent,
            )
        elif kind == "embedding" and (not span.error or any(conventions.tokens(span))):
            call = conventions.model_call(span, role)
            call.output_tokens = call.output_tokens or 0
            self._add(self._starts[span], call, parent)
        elif kind == "model":
            self._model(span, turn, role, parent)
        elif kind == "tool":
            # A node that only runs tools runs them for whoever asked.
            self._tool(span, turn, None if turn and turn.is_node and not turn.models else role, parent)
        elif kind == "unknown":
            self._unread.append(
                (f"not read: span {span}, of the kind {', '.join(conventions.stated_kinds(span))!r}", ANY_SPAN)
            )

    def _model(self, span: TraceSpan, turn: _AgentSpan | None, role: str | None, parent: str | None) -> None:
        """A request that failed counts if it used tokens."""
        call, reply = conventions.model_call(span, role), span_messages.model_reply(span)
        if turn:
            turn.models.append(span)
        if span.error and not (reply or call.input_tokens or call.output_tokens):
            return
        if call.input_tokens is None and reply and (own := reply[0].model_call):
            call.input_tokens, call.output_tokens = own.input_tokens, own.output_tokens
        call.fault = _fault(span, reply)
        self._add(self._starts[span], call, parent)
        self._replies[span] = reply
        self._take_calls(span, reply, role, parent)
        if not turn:
            self._lacks.append("message")  # with no agent's span, nothing says where a turn ends
            if role:
                for text in filter(None, self._answers(span)):
                    self._add(self._ends[span], Message(sender=role, recipient="team", content=text), parent)

    def _take_calls(self, span: TraceSpan, reply: list[ChatEntry], role: str | None, parent: str | None) -> None:
        parts = [part for entry in reply for part in entry.parts]
        results = [part for part in parts if isinstance(part, ResultPart)]
        for part in parts:
            if isinstance(part, UnknownPart):
                self._unread.append((f"not read: {part.what}, in span {span}", ANY_ACT))
            elif isinstance(part, ToolCall):
                part.role, part.parent = role, parent
                key = part.call_id or part.tool
                self._asked_ids.add(key)
                if result := next((each for each in results if (each.call_id or each.tool) == key), None):
                    results.remove(result)
                self._asked.append(span_tools.RequestedCall(part, self._ends[span], result))

    def _without_known_calls(self, reply: list[ChatEntry]) -> list[ChatEntry]:
        """The output of an agent or a node may repeat what the models within it asked for."""
        return [entry for entry in reply if not any(call.call_id in self._asked_ids for call in entry.calls)]

    def _tool(self, span: TraceSpan, turn: _AgentSpan | None, role: str | None, parent: str | None) -> None:
        call = conventions.tool_call(span, role)
        if not call.tool:
            self._unread.append((f"not read: span {span}, of a tool without a name", TOOL_KINDS))
            return
        call.parent = parent
        self._ran.append((span, call))
        if turn and not span.error and handoffs.target_of(call, self._agents):
            turn.handed_off = True

    def _answers(self, model: TraceSpan) -> list[str | None]:
        """The text of each choice that asks for no tool."""
        if not (reply := self._replies.get(model)):
            return [span_messages.plain_output(model)]
        texts = [entry.text for entry in reply if entry.role == "assistant" and not entry.asks]
        return list(dict.fromkeys(text for text in texts if text)) or texts[-1:] or [None]

    def _last_calls(self, turn: _AgentSpan) -> list[ToolCall]:
        last = (entry for model in turn.models[-1:] for entry in self._replies.get(model, ()))
        return [call for entry in last for call in entry.calls if not call.hosted]

    def _end_turn(self, span: TraceSpan, turn: _AgentSpan, parent: str | None) -> None:
        inner = next((each for each in below(span.children) if self._kinds[each] in ("agent", "model", "tool")), None)
        within = conventions.agent_name(inner, "agent") if inner and self._kinds[inner] == "agent" else None
        if within and fold(within) == fold(turn.role or "") and not (span.error or turn.models):
            return  # two instrumentations of one turn
        self._has_turns = True
        reply = span_messages.reply(span)
        if not turn.models and turn.role and conventions.is_person(span, turn.role):
            turn.role = "user"
        elif not turn.models:
            self._unseen_models = True
            self._take_calls(span, self._without_known_calls(reply), turn.role, parent)
        if span.get("final_result") is not None:  # Pydantic AI asks for structured output as a call, and runs nothing
            outputs = {id(call) for call in self._last_calls(turn) if call.tool.startswith("final_result")}
            self._asked = [each for each in self._asked if id(each.call) not in outputs] if outputs else self._asked
        hands_off = turn.handed_off or any(handoffs.target_of(call, self._agents) for call in self._last_calls(turn))
        if turn.role is None:
            self._lacks.append("message")
        elif span.error or not hands_off:
            last = reply[-1] if reply and reply[-1].role == "assistant" and not reply[-1].asks else None
            text = last.text if last else None
            fault = None if turn.models else _fault(span, reply)
            self._say(span, turn, span_messages.plain_output(span) if text is None else text, fault, parent)

    def _end_node(self, span: TraceSpan, turn: _AgentSpan, parent: str | None) -> None:
        """A node says what it adds to the state's messages, or else what its model answered."""
        if not turn.models and self._has_below(span, "node", "agent", "tool"):
            return
        self._has_turns |= bool(turn.models)
        before, written = span_messages.prompt(span), span_messages.reply(span)
        known = [(entry.role, entry.text) for entry in before]
        is_whole_state = known and [(entry.role, entry.text) for entry in written[: len(known)]] == known
        new = written[len(known) :] if is_whole_state else written
        spoken = [entry for entry in new if (entry.role == "assistant" or entry.name) and entry.role != "tool"]
        for entry in spoken:
            if not turn.models:
                self._take_calls(span, self._without_known_calls([entry]), turn.role, parent)
            if not entry.asks:
                self._say(span, turn, entry.text, None, parent)
        if turn.models and not spoken and not self._last_calls(turn):
            self._say(span, turn, None, None, parent)

    def _say(self, span: TraceSpan, turn: _AgentSpan, text: str | None, fault: str | None, parent: str | None) -> None:
        """Without a text of its own, a turn ends with its model's last."""
        texts = self._answers(turn.models[-1]) if text is None and turn.models else [text]
        if len(texts) > 1:
            self._unread.append((SEVERAL_CHOICES, ("message",)))
        failed = span.error or (turn.models and turn.models[-1].error)
        for each in texts:
            message = Message(sender=str(turn.role), recipient="team", content=each)
            message.fault = "failed" if failed else fault
            self._add(self._ends[span], message, parent)

    def _add_call(self, call: ToolCall, start: When, end: When, result: ResultPart | None) -> bool:
        """False if it is a call whose result is not known."""
        is_dropped = result is not None and handoffs.is_dropped(result.content)
        if call.role and is_dropped and (target := handoffs.named_target(call.tool)):
            self._add(start, handoff(call.role, target, fault="unrouted"), call.parent)
            return True
        if call.role and (target := handoffs.target_of(call, self._agents)):
            # OpenAI's Agents SDK marks the handoff that it takes as an error, if it drops another.
            failed = result and result.status == "error" and fold(target) not in self._agents
            self._add(start, handoff(call.role, target, fault="failed" if failed else None), call.parent)
            return True
        self._add(start, call, call.parent)
        if result:
            event = ended(call, result)
            event.status = event.status or "ok"  # it ended without an error, even if its text was not kept
            event.content = None if is_cut_short(event.content) else span_messages.kept(event.content)
            self._add(end, event, call.parent)
        return result is not None

    def _add_tools(self) -> None:
        """Having no tool's span proves that no tool ran only if each reply is known to have asked for none."""
        unseen = span_tools.without_spans(self._asked, [call for _, call in self._ran])
        for span, call in self._ran:
            self._add_call(call, self._starts[span], self._ends[span], span_messages.tool_result(span))
        sent_back = span_tools.results_in_prompts(self._replies) if unseen else {}
        for each in unseen:
            sent = sent_back.get(each.call.call_id or "", ())
            result = each.result or next((result for span, result in sent if self._starts[span] > each.when), None)
            if not self._add_call(each.call, each.when, each.when, result) and not self._ran:
                self._lacks.append("tool_result")
        unread = [conventions.endings(span) for span, reply in self._replies.items() if not reply]
        asking = sum(any("tool" in word or "function" in word for word in words) for words in unread)
        unknown = self._unseen_models or not self._replies or not all(unread)
        if (asking and len(self._asked) + asking > len(self._ran)) or (unknown and not self._ran):
            self._lacks += TOOL_KINDS

    def run(self, trace: str, stop: Stop) -> Run:
        self._add_tools()
        shown: dict[_Kind, bool] = {
            "message": self._has_turns,
            "model_call": bool(self._replies) and not self._unseen_models,
            "step": bool({"step", "node"} & set(self._kinds.values())),
        }
        lacks = list(dict.fromkeys([*self._lacks, *(kind for kind, is_shown in shown.items() if not is_shown)]))
        events = [event for _, event in sorted(self._timed, key=lambda timed: timed[0])]
        if self._has_turns:
            handoffs.mark_unrouted(events)
        prompt = span_messages.prompt(min(self._replies, key=by_time)) if self._replies else []
        if tasks := [each for each in prompt if each.role == "user" and ResultPart not in map(type, each.parts)]:
            events.insert(0, Message(sender="user", recipient="team", content=tasks[-1].text, at=events[0].at))
            self._unread += [
                (f"not read: {part.what}", ("message",)) for part in tasks[-1].parts if isinstance(part, UnknownPart)
            ]
        run = numbered(events, framework="opentelemetry", trace_id=trace, lacks=lacks, stop=stop)
        for what, kinds in self._unread:
            mark_unread(run, what, kinds)
        return run


def _fault(span: TraceSpan, reply: list[ChatEntry]) -> str | None:
    return fault_of(conventions.endings(span)) or next((entry.fault for entry in reply if entry.fault), None)
