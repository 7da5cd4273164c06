"""The backend of a try. It answers from the plan, then from the script if there is one, and makes up the rest."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, get_type_hints

from rolecall._internal.backends.script import Script
from rolecall._internal.backends.script_model import ReplySpec, ScriptSpec, as_written
from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError, ScriptRanDry
from rolecall._internal.names import BUILT_IN
from rolecall._internal.providers import exchange
from rolecall._internal.providers.api import Request
from rolecall._internal.providers.exchange import Response
from rolecall._internal.runtime.app_tools.wire import cannot_be_intercepted
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.team_map import MappedTeam, Member, TeamMap
from rolecall._internal.runtime.typed_input import Review
from rolecall._internal.samples import kind_of, schema_of
from rolecall._internal.search.engine.plan import BLANK, InputPoint, Plan, Reply
from rolecall._internal.search.observe import defaults
from rolecall._internal.search.observe.callers import callers
from rolecall._internal.search.observe.loops import Loops
from rolecall._internal.search.observe.marks import SAMPLE, without_samples
from rolecall._internal.search.observe.questions import declared_shape, made_up, question_in
from rolecall._internal.search.observe.sent import as_sent
from rolecall._internal.search.observe.trace import Question, RecordedReply, Sink, TraceEvent
from rolecall._internal.search.observe.writer import TraceWriter
from rolecall._internal.values import as_text
from rolecall.run import ToolCall

_MOST_REQUESTS = 600  # with no loop in sight
_MOST_KEPT = 12  # requests of one point. Each repeats all earlier turns.
_SPARE_REPLIES = 4  # how often a role says its last words of the script again, before the rest is made up
_SPARE_RESULTS = 20
_LEAVES = Reply.of(fail="disconnect")
_KEPT = re.compile("\0(\\d+)\0")  # stands for what the provider has kept up to the answer of that number


class TryEnded(BaseException):
    """Raised in the app's own code, which may catch every `Exception` and go on."""


class Improviser(Script):
    def __init__(
        self,
        script: ScriptSpec | None,
        role_names: RoleNames,
        plan: Plan,
        real_tools: bool,
        keeps_requests: bool = False,
    ) -> None:
        super().__init__(_with_spare_results(script) if script else ScriptSpec(), role_names)
        self.writer, self.loops = TraceWriter(), Loops()
        self.stop: Callable[[str], None] = lambda why: None
        self.on_new_turn: Callable[[], None] = self.writer.next_turn
        self._trace, self._plan = self.writer.trace, plan
        self._executes_tools, self._has_script = real_tools, script is not None
        self._keeps_requests = keeps_requests
        self._counts: Counter[InputPoint] = Counter()
        self._queued: dict[tuple[str, str], list[Reply]] = {}  # the rest of a schedule, by kind and role
        self._spares: dict[str, list[Reply]] = {}
        self._own_replies: dict[int, str] = {}  # of roles that ask no model, by the id of the request
        self._kept: dict[str, str] = {}
        self._answer_numbers: dict[int, int] = {}  # by the id of the request, until it is answered

    def answer(self, request: Request) -> Response:
        response = super().answer(request)
        number = self._answer_numbers.pop(id(request), None)
        if response.payload and number is not None:
            self._kept |= dict.fromkeys(request._api.keeps(request, response.payload, self._kept), f"\0{number}\0")
        return response

    def reply_without_model(self, request: Request, own: str, is_relayed: bool) -> exchange.Reply | None:
        if is_relayed:  # its own code decides what becomes of the others' replies
            return super().reply_without_model(request, own, is_relayed)
        self._own_replies[id(request)] = own
        try:
            return self.reply(request)
        finally:
            del self._own_replies[id(request)]
            self._answer_numbers.pop(id(request), None)

    def _take_for(self, request: Request) -> ReplySpec:
        scope, unasked = current(), self._unasked(request)
        team = scope.context(MappedTeam) if scope else None
        role, shape, places = self._trace.declared_name(request.role), declared_shape(request, unasked), callers()
        parent = re.sub(r"#\d+", "", scope.parent or "") if scope else ""
        topic = [*(shape or {}).get("properties", ())]
        if role in BUILT_IN:  # a manager asks all its questions from one place
            topic += [parent, "json" if "json" in request.text[-2000:].lower() else ""]
        point = InputPoint("model", role, " ".join([*topic, *(str(line) for _, line in places)]).strip())
        with self.writer.lock:
            loop = self.loops.asked(team, role, self._plan.max_loop_requests)
            if not loop and len(self._trace.replies) < _MOST_REQUESTS + self._plan.max_loop_requests:
                if point not in self._trace.questions:
                    member = (team and team.map.members.get(role)) or Member()
                    question = question_in(request, role, shape, member, self._trace.replies, unasked)
                    question.callers = tuple(Site.at(*each) for each in places)
                    question.team = team.map.key if team else None
                    question.steps, question.is_in_tool = tuple(parent.split("/")), self._is_in_tool()
                    question.own_reply = self._own_replies.get(id(request))
                    self._trace.questions[point] = question
                return ReplySpec.model_validate(self._reply_to(request, point, team).written)
            self._trace.loop = self._trace.loop or loop
        why = f"the team had not stopped after {loop.requests if loop else len(self._trace.replies)} requests"
        self.stop(why)
        raise RolecallError(why)

    def _is_in_tool(self) -> bool:
        """Whether the latest reply, of another role, has asked for this one by a call."""
        scope, replies = current(), self._trace.model_replies
        is_after_call = bool(replies) and replies[-1].reply.kind in ("call", "handoff")
        return is_after_call and scope is not None and replies[-1].point.name != self._trace.declared_name(scope.role)

    def _reply_to(self, request: Request, point: InputPoint, team: MappedTeam | None) -> Reply:
        role = next(iter(request._caller.stand_ins), request.role)

        def usual() -> Reply:
            own = self._own_replies.get(id(request))
            if (own is None or self._names(role)) and (scripted := self._scripted(request, role)):
                return scripted
            if own is not None:
                return defaults.of_function(own)
            return defaults.of_model(point, self._trace, self._plan, _nearest_chat(team))

        entry = next(iter(self._names(role)), role)
        self._answer_numbers[id(request)] = len(self._trace.replies)
        text, kept = request._api.prompt(request, self._kept), None
        earlier = self._trace.replies[int(found[1])] if (found := _KEPT.match(text)) else None
        if earlier and earlier.request:
            kept = earlier.request._replace(sources=earlier.request.sources | earlier.sources)
        sink = self.writer.sink("request", point.name, _KEPT.sub("", text, count=1), kept=kept)
        answer = self._record(point, usual, entry, sink)
        if self._keeps_requests and len(self._trace.answers(point)) <= _MOST_KEPT:
            self._trace.replies[-1] = answer._replace(sent=as_sent(request, self._trace.questions[point], earlier))
        return answer.reply

    def _record(self, point: InputPoint, usual: Callable[[], Reply], entry: str, request: Sink | None) -> RecordedReply:
        """Takes the next answer. A planned one uses up the usual one that it stands for."""
        queue, is_planned = self._queued.setdefault(point[:2], []), True
        while not queue:
            reply, planned = usual(), self._plan.replies_for(point, self._counts[point])
            self._counts[point] += 1
            is_planned = planned is not None
            condition = {"when": reply.written["when"]} if "when" in reply.written else {}
            queue += [reply] if planned is None else [Reply.of(**each.written | condition) for each in planned]
        return self.writer.answered(point, max(self._counts[point] - 1, 0), queue.pop(0), entry, request, is_planned)

    def _unasked(self, request: Request) -> list[str]:
        scope = current()
        tools = cannot_be_intercepted(scope, request._offer) if scope and not self._executes_tools else []
        tools = [tool for tool in tools if tool not in request._caller.handoff_tools.values()]
        self._trace.unasked.update(dict.fromkeys(tools))
        return tools

    def _scripted(self, request: Request, role: str) -> Reply | None:
        if not self._has_script:
            return None
        try:
            written = as_written(super()._take_for(request))
        except ScriptRanDry:
            return self._spares[role].pop() if self._spares.get(role) else None
        reply = Reply.of(**{key: value for key, value in written.items() if key != "repeat"})
        if reply.written.keys() <= {"say", "json"}:
            self._spares[role] = [reply] * _SPARE_REPLIES
        return reply

    def tool_result(self, call: ToolCall, is_agent: bool) -> ToolOutcome | None:
        scripted, point = super().tool_result(call, is_agent), InputPoint("tool", call.tool)
        with self.writer.lock:
            arguments = self.writer.sink("arguments", call.tool, as_text(call.arguments))
            if (is_agent or self._executes_tools) and not (scripted or self._plan.at(point)):
                self.writer.event(TraceEvent("tool", call.tool))
                return None
            self._trace.questions.setdefault(point, Question(callers=_calling_sites()))
            usual = Reply.of(say=SAMPLE)
            if scripted:
                usual = Reply.of(say=scripted.content) if scripted.status == "ok" else Reply.of(fail=scripted.content)
            reply = self._record(point, lambda: usual, call.tool, arguments).reply
        return ToolOutcome("error" if reply.kind == "fail" else "ok", reply.text)

    def result_for_code(self, call: ToolCall, function: Any) -> str | None:
        point = InputPoint("tool", call.tool)
        if (question := self._trace.questions.get(point)) is None:
            return None
        question.goes_to_code = True
        with suppress(Exception):  # it has no annotation
            question.shape = schema_of(get_type_hints(function)["return"])
        with self.writer.lock:
            given = self._trace.answers(point)[-1]
            is_made_up = not given.is_planned and given.reply.text and not without_samples(given.reply.text)
            if not (is_made_up and question.shape) or kind_of(question.shape) == "string":
                return None
            return self.writer.corrected(given, Reply.of(json=made_up(question.shape))).reply.text

    def typed(self, prompt: str) -> str | None:
        self._end_if_user_left()
        self.loops.person_spoke()
        point = InputPoint("person", "user", re.sub(r"\d+", "", without_samples(prompt)).strip()[-60:])
        with self.writer.lock:
            self.writer.printed(prompt)
            if self._opens_a_turn(point):
                self.on_new_turn()
            self._trace.questions.setdefault(point, Question(self.writer.printed_lately(), callers=_calling_sites()))
            reply = self._record(point, lambda: self._usually_typed(point, prompt), "user", None).reply
        if reply.kind == "fail":
            self._user_leaves()
        return reply.text

    def _opens_a_turn(self, point: InputPoint) -> bool:
        """The app asks again what it asked before its roles first worked."""
        replies = self._trace.replies
        first = next((n for n, each in enumerate(replies) if each.point.kind == "model"), 0)
        has_worked = any(each.turn == self.writer.turn for each in self._trace.model_replies)
        return has_worked and any(each.point == point for each in replies[:first])

    def _usually_typed(self, point: InputPoint, prompt: str) -> Reply:
        if self._has_script and (scripted := self._take("user", lambda: prompt)):
            return _LEAVES if scripted.fail else Reply.of(say=scripted.typed)
        scope, number = current(), self._counts[point]
        reply = defaults.of_person(point, number, self._trace, self._plan)
        if reply is None and self._plan.replies_for(point, number) is None:
            if scope and not scope.runs and self._trace.model_replies:
                return _LEAVES
            self._give_up()
        return BLANK if reply is None or (scope and scope.context(Review)) else reply

    def _give_up(self) -> NoReturn:
        self._trace.lingered = "waiting"
        self.stop("the app kept asking its user")
        raise TryEnded

    def approval(self, call: str) -> str | None:
        if (decision := super().approval(call)) is None:
            return None
        with self.writer.lock:
            point = InputPoint("approval", "user")
            self._trace.questions.setdefault(point, Question())
            return self._record(point, lambda: Reply.of(approval=decision), "user", None).reply.text

    def warnings(self) -> list[str]:
        return []


def _calling_sites() -> tuple[Site, ...]:
    return tuple(Site.at(*each) for each in callers())


def _nearest_chat(team: MappedTeam | None) -> TeamMap | None:
    """The innermost team that has a stop word."""
    while team and not team.map.stop_words:
        team = team.around
    return team.map if team else None


def _with_spare_results(script: ScriptSpec) -> ScriptSpec:
    """A changed run may call a tool more often than the good one did."""
    tools = {
        name: [*value, *value[-1:] * _SPARE_RESULTS] if isinstance(value, list) else value
        for name, value in script.tools.items()
    }
    return script.model_copy(update={"tools": tools})
