"""The backend of a try. It answers from the script if there is one, then from the plan, and makes up the rest."""

import re
import threading
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, get_type_hints

from rolecall._internal.backends.script import AnsweredRequest, Script
from rolecall._internal.backends.script_model import ReplySpec, ScriptSpec
from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import ScriptRanDry
from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.providers.api import Request
from rolecall._internal.runtime.app_tools.wire import cannot_be_intercepted
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.team_map import MappedTeam, TeamMap
from rolecall._internal.runtime.typed_input import Review
from rolecall._internal.samples import kind_of, leaves, schema_of, with_value
from rolecall._internal.search.loops import Loops
from rolecall._internal.search.marks import Origins, marked_text, without_marks
from rolecall._internal.search.plan import Asker, Move, Plan
from rolecall._internal.search.questions import declared_shape, made_up, question_in
from rolecall._internal.search.trail import Happening, Question, Said, Trail
from rolecall._internal.values import as_text
from rolecall.run import ToolCall

_ALARM = re.compile(
    r"error|fail|unavailable|unable|could ?n.t|cannot|exception|outage|missing|\bno \w+ (were|was)", re.I
)
_ENDS_A_CHAT = re.compile(r"quit|exit|bye|stop|done|q|no?", re.I)
_MOST_REQUESTS = 600  # with no loop in sight
_MOST_QUESTIONS = 5  # to a person, in the same words


class Improviser(Script):
    cut: Callable[[str], NoReturn]

    def __init__(self, script: ScriptSpec | None, role_names: RoleNames, plan: Plan, real_tools: bool) -> None:
        super().__init__(script or ScriptSpec(), role_names)
        self.trail, self.origins, self.loops = Trail(), Origins(), Loops()
        self._plan, self._executes_tools, self._has_script = plan, real_tools, script is not None
        self._asks: Counter[Asker] = Counter()
        self._trail_lock = threading.RLock()

    def _take_for(self, request: Request) -> ReplySpec:
        scope, role = current(), self.trail.declared_name(request.role)
        team = scope.context(MappedTeam) if scope else None
        unasked = self._unasked(request)
        shape, team_map = declared_shape(request, unasked), team.map if team else None
        place = re.sub(r"#\d+", "", scope.parent or "") if scope and role in BUILT_IN else ""
        asker = Asker("model", role, " ".join([place, *(shape or {}).get("properties", ())]).strip())
        with self._trail_lock:
            loop = self.loops.asked(team, role, self._plan.patience)
            if asker not in self.trail.questions:
                self.trail.questions[asker] = question_in(request, asker, shape, team_map, self.trail.said, unasked)
            spec = self._scripted(request)
            move = _move_of(spec) if spec else self._planned(asker) or self._default(asker, team_map)
            if not (loop or len(self.trail.said) >= _MOST_REQUESTS + self._plan.patience):
                entry = next(iter(request._caller.stand_ins), request.role)
                self._keep(asker, move, entry, request.text)
                return spec or ReplySpec.model_validate(move.reply)
            self.trail.loop = loop
        self.cut(f"the team had not stopped after {loop.requests if loop else len(self.trail.said)} requests")

    def _unasked(self, request: Request) -> list[str]:
        scope = current()
        tools = cannot_be_intercepted(scope, request._offer) if scope and not self._executes_tools else []
        self.trail.unasked.update(dict.fromkeys(tools))
        return tools

    def _note(self, request: Request, spec: ReplySpec) -> AnsweredRequest:
        noted, unasked = super()._note(request, spec), self._unasked(request)
        return replace(noted, offered={tool: shape for tool, shape in noted.offered.items() if tool not in unasked})

    def _scripted(self, request: Request) -> ReplySpec | None:
        with suppress(ScriptRanDry):
            return super()._take_for(request) if self._has_script else None
        return None

    def _planned(self, asker: Asker) -> Move | None:
        line, count = self._plan.line(asker), self._asks[asker]
        return line.first[count] if count < len(line.first) else line.then

    def _default(self, asker: Asker, team: TeamMap | None) -> Move:
        question, count = self.trail.questions[asker], self._asks[asker]
        if question.shape:
            data = made_up(asker, question.shape)
            for path, _ in list(leaves(data)) if question.choices else ():
                if re.search("speaker|agent|participant", " ".join(map(str, path))) and path[-1] != "reason":
                    data = with_value(data, path, question.choices[count % len(question.choices)])
            return Move.of(data)
        if question.choices:
            return Move("say", question.choices[count % len(question.choices)])
        count -= len(self._plan.line(asker).first)
        return (team and self._plan.closes and _closing(team, asker.name, count)) or Move("say", marked_text(asker))

    def _keep(self, asker: Asker, move: Move, entry: str, request: str = "") -> None:
        digest, alarms = f"{zlib.crc32(request.encode(errors='replace')):x}", len(_ALARM.findall(request))
        said = Said(asker, move, entry, len(self.trail.log), digest, alarms)
        self._asks[asker] += 1
        self.trail.said.append(said)
        self.trail.log.append(Happening("ask" if asker.kind == "model" else asker.kind, asker.name))
        self.origins.add(said)

    def tool_result(self, call: ToolCall, is_agent: bool) -> ToolOutcome | None:
        scripted = super().tool_result(call, is_agent)
        only_asks = any(call.tool in team.agent_tools for team in list(self.trail.maps.values()))
        if scripted or is_agent or only_asks or self._executes_tools:
            self.trail.log.append(Happening("tool", call.tool))
            return scripted
        asker = Asker("tool", call.tool)
        with self._trail_lock:
            self.trail.questions.setdefault(asker, Question())
            move = self._plan.line(asker).then or Move("say", marked_text(asker))
            self._keep(asker, move, call.tool, as_text(call.arguments))
        return ToolOutcome("ok", move.text)

    def result_for_code(self, call: ToolCall, function: Any) -> str | None:
        asker = Asker("tool", call.tool)
        if (question := self.trail.questions.get(asker)) is None:
            return None
        question.goes_to_code = True
        with suppress(Exception):  # it has no annotation
            question.shape = schema_of(get_type_hints(function)["return"])
        if self._plan.line(asker).then or not question.shape or kind_of(question.shape) == "string":
            return None
        move = Move.of(made_up(asker, question.shape))
        with self._trail_lock:
            for n, said in enumerate(self.trail.said):
                self.trail.said[n] = said._replace(move=move) if said.asker == asker else said
            self.origins.add(self.trail.answers(asker)[-1])
        return move.text

    def typed(self, prompt: str) -> str | None:
        self.loops.person_spoke()
        asker = Asker("person", "user", re.sub(r"\d+", "", without_marks(prompt)).strip()[-60:])
        with self._trail_lock:
            self.trail.questions.setdefault(asker, Question(prompt))
            scripted = None
            with suppress(ScriptRanDry):
                scripted = super().typed(prompt) if self._has_script else None
            move = Move("say", scripted) if scripted is not None else self._planned(asker) or self._typing(asker)
            if scripted is not None or self._asks[asker] < _MOST_QUESTIONS + len(self._plan.line(asker).first):
                self._keep(asker, move, "user")
                return move.text
            self.trail.is_idle = True
        self.cut("the app kept asking its user")

    def _typing(self, asker: Asker) -> Move:
        """Asked again, a person tries the words that the app has looked for, and first one that leaves."""
        scope, count = current(), self._asks[asker]
        if scope and scope.context(Review):
            return Move("say", "")
        checks = (each for each in self.trail.checks if each.said.asker == asker and each.is_sure)
        words = list(dict.fromkeys(each.wanted for each in checks if each.kind == "word"))
        words.sort(key=lambda word: not (len(word) > 1 and _ENDS_A_CHAT.fullmatch(word)))
        words += [word.text for team in self.trail.maps.values() for word in team.stop_words]
        return Move("say", words[(count - 1) % len(words)] if count and words else marked_text(asker))

    def warnings(self) -> list[str]:
        return []


def _closing(team: TeamMap, role: str, turns: int) -> Move | None:
    """On a second turn, whoever is meant to say the stop word says it, and others hand back to them."""
    member = team.members.get(role)
    for word in team.stop_words if member and turns >= 1 else ():
        closers = team.closers(word)
        if role in closers or not closers:
            return Move("say", word.text)
        if back := next((each for each in closers if member and fold(each) in map(fold, member.hands_off_to)), None):
            return Move("handoff", back)
        if turns >= 3:
            return Move("say", word.text)
    return None


def _move_of(spec: ReplySpec) -> Move:
    if spec.call or spec.handoff or spec.fail:
        return Move("fail", str(spec.fail)) if spec.fail else Move.of({}, "call")
    return Move("say", spec.say or "") if spec.data is None else Move("json", as_text(spec.data))
