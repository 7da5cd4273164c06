"""Teams, turns and steps: the stretches of a Run that an adapter marks, with `with` or `async with`.

A span does what every adapter would otherwise have to remember. It raises if the Run is halted. It collects the errors
that code inside it catches, and records those that no retry made up for. An error that leaves it is noted in the span
around it, in case that one catches it. Its `scope` is for the code inside; it does not enter that scope itself, since a
generator may be left between the two ends of a `with`.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self

from rolecall._internal.errors import describe
from rolecall._internal.providers.api import Caller
from rolecall._internal.runtime.app_tools.wire import settle
from rolecall._internal.runtime.failures import Attempt, Failures
from rolecall._internal.runtime.given_texts import texts_in
from rolecall._internal.runtime.live_run import PendingWork
from rolecall._internal.runtime.pauses import is_blocking, sleep_through
from rolecall._internal.runtime.protection import refuse_if_unguarded
from rolecall._internal.runtime.scope import Scope, no_tool
from rolecall._internal.runtime.team_map import MappedTeam, TeamMap
from rolecall._internal.values import clean
from rolecall._internal.waiting import Waiting
from rolecall.run import Message, ModelCall, Step, Stop, _AnyEvent
from rolecall.verdict import Blocked


class Span:
    """Code that may catch errors. With an `attempt`, it is one try at some work, which a later try may make up for."""

    def __init__(self, outer: Scope, attempt: Attempt | None = None, inside: Scope | None = None) -> None:
        self._outer, self._attempt = outer, attempt
        self.scope = self._watched = (inside or outer).child(failures=Failures())

    def __enter__(self) -> Self:
        __tracebackhide__ = True
        try:
            self._begin()
        except BaseException as error:
            self._end(error)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        __tracebackhide__ = True
        self._end(error)

    async def __aenter__(self) -> Self:
        __tracebackhide__ = True
        try:
            self._begin()
        except BaseException as error:
            await self.__aexit__(None, error, None)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Frameworks cancel the branches beside one that raises, so first their tools get to journal their results."""
        __tracebackhide__ = True
        scope = self.scope
        try:
            is_raising = scope.halted and isinstance(error, Exception | None)
            if is_raising and scope.checkpoint and not (scope.journalled or is_blocking()):
                await sleep_through(scope.checkpoint.waits_for_running_tools())
        finally:
            self._end(error)

    def _begin(self) -> None:
        pass

    def _end(self, error: BaseException | None) -> None:
        signals = self.scope.signals
        if error is None or isinstance(error, signals.ends):
            self._succeed()
            return
        is_failure = isinstance(error, Exception | asyncio.CancelledError)  # the app's own timeout cancels
        if self._attempt and is_failure and not isinstance(error, signals.suspends):
            self._outer.failed(self._attempt)

    def _succeed(self) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt:
            self._outer.succeeded(attempt)
        self._watched.settle_failures()


class StepSpan(Span):
    """A node, a Flow method or an executor. A `name` is recorded before its code runs, so the guard can forbid it."""

    def __init__(
        self, outer: Scope, name: str | None, attempt: Attempt | None = None, inside: Scope | None = None
    ) -> None:
        super().__init__(outer, attempt, inside)
        self._name = name

    def _begin(self) -> None:
        __tracebackhide__ = True
        self.scope.raise_if_halted()  # even if an earlier step swallowed the error
        if self._name is not None:
            self.scope.record(Step(name=self._name))
            self.scope.raise_if_halted()

    def _end(self, error: BaseException | None) -> None:
        __tracebackhide__ = True
        super()._end(error)
        if error is None:
            self.scope.raise_if_halted()


class TeamSpan(Span):
    """One `run` or `kickoff`. It starts a Run for each capture in which it is the outermost.

    Call `finish` when the team has ended by itself. If an exception ends it, that is its stop, and the Run's halt is
    raised in the exception's place. A team with the same `key` goes on with a Run that stopped for a person. With a
    `name`, its failure counts even if the app catches it, unless a team of that name then succeeds with that `prompt`.
    With `shares_run` it is no team, but an agent that the app's own code starts. All of those write to one Run.
    """

    def __init__(
        self,
        outer: Scope,
        framework: str | None,
        key: Hashable = None,
        name: str | None = None,
        prompt: str = "",
        shares_run: bool = False,
    ) -> None:
        if framework is not None:
            refuse_if_unguarded(outer)
        joined = {live.host for live in outer.runs}
        self._own = {each: each.join(framework, key, shares_run) for each in outer.sessions if each not in joined}
        inside = outer.child(runs=(*outer.runs, *self._own.values()), in_tool=None, speaker=None)
        inside = inside.child(frameworks=outer.frameworks | {framework}, team_runs=no_tool)
        super().__init__(outer, None if name is None else Attempt(name, prompt, by_team=True), inside)
        if self._own:
            self.scope = self.scope.child(team_failures=self.scope.failures)
        self.is_outermost, self.is_nested = bool(self._own), bool(outer.runs)  # both, between two captures
        self._key = key
        self._work: PendingWork | None = self.scope.start_work()

    def declare(self, read_map: Callable[[], TeamMap], given: Any) -> None:
        """Before `scope` is used. The map, and the input that the team is `given`, are read only for a listener."""
        if listener := self.scope.sessions[0].map_listener:
            listener(team := MappedTeam(read_map(), self.scope.context(MappedTeam), texts_in(given)))
            self.scope = self.scope.child(team)

    def record_if_outermost(self, event: _AnyEvent) -> None:
        """For the task and the result, which a nested team has only in a capture that starts with it."""
        self.scope.record(event, tuple(self._own.values()))

    def record_task(self, text: str, recipient: str) -> None:
        """For an agent that shares a Run. Its input is no person's if the app passes on an answer or another's task."""
        for live in self._own.values():
            earlier = [each for each in list(live.run.events) if isinstance(each, Message)]
            answers = (texts_in(each.data or each.content) for each in earlier if each.sender != "user")
            anothers = (each.content for each in earlier if each.sender == "user" and each.recipient != recipient)
            if text not in anothers and not any(each in text for texts in answers for each in texts):
                self.scope.record(Message(sender="user", recipient=recipient, content=text), (live,))

    def finish(self, stop: Stop, state: dict[str, Any] | None = None, last: _AnyEvent | None = None) -> None:
        """`last` is recorded after the failures inside the team, and not if the Run is halted."""
        __tracebackhide__ = True
        self._count_left_streams()
        if not self.scope.halted:
            self._succeed()
            if last:
                self.scope.record(last)
        self.end(stop, state, ended_well=True)
        self._raise_if_halted()

    def end(self, stop: Stop, state: dict[str, Any] | None = None, ended_well: bool = False) -> None:
        """Gives the stop of a team that an exception is ending. With `ended_well`, the guard judges its end."""
        if self._work:
            self._work = None
            self._count_left_streams()
            for session, live in self._own.items():
                if not (live.is_shared or stop.reason == "needs_human"):
                    settle(session, live)
                session.leave(live, self._key, stop, state, ended_well)

    def _begin(self) -> None:
        __tracebackhide__ = True
        self.scope.raise_if_halted()

    def _end(self, error: BaseException | None) -> None:
        __tracebackhide__ = True
        super()._end(error)
        if isinstance(error, self.scope.signals.ends):
            self.end(Stop(reason="completed"))
        elif isinstance(error, self.scope.signals.suspends):
            self.end(Stop(reason="needs_human"))
            for session in self._own:
                session.suspension = error
        else:
            halted = self.scope.halted  # the framework may have put its own error in place of ours
            self.end(stop_for(halted if error and isinstance(halted, Waiting) else error))
        if isinstance(error, Exception):
            self._raise_if_halted()

    def _count_left_streams(self) -> None:
        for session, live in self._own.items():
            session.count_left_replies(live)

    def _raise_if_halted(self) -> None:
        __tracebackhide__ = True
        for session, live in self._own.items():
            if live.halted:
                session.raised.append(live.halted)
        self.scope.raise_if_halted()


class TurnSpan(TeamSpan):
    """An agent's turn, in which the model calls are the `caller`'s. An agent that works alone is a team of one.

    A `node` is recorded as a step. With `retries`, the framework itself asks the model again in other words after an
    error, and gives no answer if it gives up, so errors inside the turn do not count.
    """

    def __init__(
        self,
        outer: Scope,
        framework: str,
        agent: object,
        caller: Caller,
        *,
        key: Hashable = None,
        prompt: str | None = None,
        node: str | None = None,
        retries: bool = False,
        shares_run: bool = False,
    ) -> None:
        super().__init__(outer, framework, key, None if prompt is None else caller.role, prompt or "", shares_run)
        self.asker, self._node = outer.asker, node
        self._watched = self.scope.child(under=node)
        failures = Failures() if retries else self.scope.failures
        self.scope = self._watched.child(caller=caller, speaker=agent, asker=None, failures=failures)

    def _begin(self) -> None:
        __tracebackhide__ = True
        super()._begin()
        if self._node:
            self.scope.record(Step(name=self._node))
            self.scope.raise_if_halted()

    def reply(self, message: Message | None, waits: bool = False) -> None:
        """Ends the turn. With `waits`, the agent needs a person before it can go on."""
        __tracebackhide__ = True
        self.finish(Stop(reason="needs_human" if waits else "completed", by=self.scope.role), last=message)


def count_model_call(scope: Scope, input_tokens: int | None = None, output_tokens: int | None = None) -> None:
    """At the end of a turn that needed a model. If none was seen on the wire, budgets must still know."""
    if not (scope.caller.answered or scope.halted):
        scope.miss_in_recording("did not come through an HTTP client that Rolecall reads")
        scope.record(ModelCall(role=scope.role, input_tokens=input_tokens, output_tokens=output_tokens))


def note_offered_tools(scope: Scope, names: Iterable[str]) -> None:
    """For the map, if one is wanted: tools that a team declares nowhere, and only hands to a model."""
    if team := scope.context(MappedTeam):
        team.map.tools += [name for name in names if name not in team.map.tools]


def note_listed_tools(scope: Scope, names: Iterable[str]) -> None:
    """A server's tools, whose calls the adapter sees even if the app's own loop makes them."""
    scope.sessions[-1].listed_tools.update(names)


def stop_for(error: BaseException | None) -> Stop:
    if error is None:
        return Stop()
    detail = clean(describe(error))
    if isinstance(error, KeyboardInterrupt | GeneratorExit | asyncio.CancelledError):
        return Stop(reason="cancelled", detail=detail)
    if isinstance(error, Blocked):
        return Stop(reason="needs_human" if isinstance(error, Waiting) else "blocked", detail=detail)
    return Stop(reason="timeout" if isinstance(error, TimeoutError) else "error", detail=detail)
