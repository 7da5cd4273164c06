"""A search's part in a try's process: it sets up all that answers and watches the app, and takes it down again."""

import getpass
import json
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rolecall._internal.backends.script_file import load_script
from rolecall._internal.backends.script_model import ScriptSpec
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.team_map import MappedTeam, TeamMap
from rolecall._internal.search.engine.plan import INPUT, Plan, Reply
from rolecall._internal.search.observe import callers, clock, programs, results, rewrite, sent
from rolecall._internal.search.observe.improviser import Improviser, TryEnded
from rolecall._internal.search.observe.trace import Question, Trace, TraceEvent
from rolecall._internal.search.observe.tracer import Tracer
from rolecall._internal.values import as_text
from rolecall.run import Run, _AnyEvent

_MOST_BUILT = 200


@dataclass(frozen=True)
class TrySettings:
    plan: Plan
    limits: clock.Limits
    arguments: tuple[str, ...] = ()  # the app's, which are the user's input too
    real_tools: bool = False
    keeps_requests: bool = False


class TryObserver:
    def __init__(self, settings: TrySettings) -> None:
        self._settings = settings

    def backend(self, script: ScriptSpec | None, role_names: RoleNames) -> Improviser:
        settings = self._settings
        if settings.plan.script:
            script = load_script(json.loads(settings.plan.script))
        self._improviser = Improviser(script, role_names, settings.plan, settings.real_tools, settings.keeps_requests)
        self._writer, self._trace = self._improviser.writer, self._improviser.writer.trace
        self._patches, self._has_ended = Patches(), False
        self._built: list[Callable[[], TeamMap]] = []
        self._earlier_runs = 0  # those of the turns before this one
        return self._improviser

    def watch(self, session: Session, stop: Callable[[str], None]) -> None:
        def end(why: str) -> None:
            self._has_ended = True
            stop(why)

        self._session, patches = session, self._patches
        self._improviser.stop, self._improviser.on_new_turn = end, self._next_turn
        session.listener, session.map_listener, session.built_listener = self._changed, self._started, self._was_built
        session.runs_team_tools = True
        for argument in self._settings.arguments:
            self._writer.text_given("input", "user", argument)
        rewrite.install(patches, Tracer(self._writer, self._improviser.loops, self._raise_if_ended), self._trace.files)
        callers.carry_into_tasks(patches)
        programs.watch(patches, self._writer)
        results.watch_printing(patches, self._writer)
        if self._settings.keeps_requests:
            sent.watch_reading(patches, self._trace)
        patches.wrap(getpass, "getpass", lambda *_: DUMMY_KEY)  # it would read the terminal
        for method in ("load_verify_locations", "load_default_certs"):  # two thirds of a try's time, and of no use
            patches.wrap(ssl.SSLContext, method, lambda *_: None)
        clock.keep_time(patches, self._settings.limits, session, self._trace, end)

    def turn_begins(self, text: str, is_second_session: bool) -> None:
        if self._trace.model_replies or is_second_session:
            self._next_turn(is_second_session)
        self._trace.questions.setdefault(INPUT, Question())
        number = len(self._trace.answers(INPUT))
        is_planned = self._settings.plan.replies_for(INPUT, number) is not None
        self._writer.answered(INPUT, number, Reply.of(say=text), "user", is_planned=is_planned)

    def turn_gave(self, kind: str, value: Any) -> None:
        self._writer.sink("result", kind, "" if value is None else as_text(value))

    def report(self) -> Trace:
        self._note_last_run()
        results.note_files(self._writer)
        for read in self._built:
            with suppress(Exception):  # the app has not finished building it
                self._trace.built.append(read())
        return self._writer.finished()

    def close(self) -> None:
        self._patches.close()

    def _next_turn(self, is_second_session: bool = False) -> None:
        self._improviser.loops.person_spoke()
        self._note_last_run()
        self._writer.next_turn(is_second_session)

    def _note_last_run(self) -> None:
        runs = [live.run for live in self._session.runs]
        results.note_last_run(self._writer, runs[self._earlier_runs :])
        self._earlier_runs = len(runs) - any(live.is_shared for live in self._session.runs[-1:])  # that one goes on

    def _raise_if_ended(self) -> None:
        if self._has_ended:
            raise TryEnded

    def _changed(self, run: Run, event: _AnyEvent | None) -> None:
        if event and event.kind == "step" and (event.branch or not event.fault):
            scope = current()
            self._improviser.loops.stepped(scope.context(MappedTeam) if scope else None, event)
            self._writer.event(TraceEvent("route" if event.branch else "step", event.name, event.branch or ""))

    def _started(self, team: MappedTeam) -> None:
        if team.map.key not in self._trace.maps:
            self._trace.maps[team.map.key] = team.map
            if places := callers.callers():
                self._trace.starts[team.map.key] = Site.at(*places[0])
        for text in team.given:
            self._writer.text_given("given", team.map.name, text)

    def _was_built(self, read: Callable[[], TeamMap]) -> None:
        if len(self._built) < _MOST_BUILT:
            self._built.append(read)
