"""The calls that replies have asked for, until a request has their results, and which execution belongs to which."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from rolecall._internal.providers.api import Caller
from rolecall._internal.providers.exchange import CallResult
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.session import Session
from rolecall.run import ToolCall, _Status

_sessions = WeakSet[Session]()  # that have had such calls
_lock = threading.Lock()


@dataclass(eq=False)
class OpenCall:
    scope: Scope  # in which it is recorded and judged, unless it is executed in another
    asker: Caller
    tool: str
    arguments: Any
    id: str | None
    schema: Callable[[], Any] = dict  # gives that of its arguments, as it was offered
    functions: Sequence[Any] = ()  # behind a framework's tool, whatever their names
    earlier_results: list[CallResult] = field(default_factory=list)  # that the request which led to it had
    is_output: bool = False  # it is taken for structured output, and so for no call, unless it gets a result
    needs_result: bool = True
    recorded: ToolCall | None = None  # if it is in its Run before anything was seen to execute it
    finish: Callable[[_Status, Any], None] | None = None  # gives that its result
    executed_in: Scope | None = None
    is_suspended: bool = False  # by an interrupt, after which it is executed again
    may_have_run: bool = field(init=False)  # as a plain function, before its Run was resumed

    def __post_init__(self) -> None:
        self.may_have_run = self.asker.has_old_reply

    def is_known_as(self, call_id: str | None, arguments: Any) -> bool:
        """To a framework, which makes up ids for an API that has none."""
        return bool(self.id == call_id if self.id else self.arguments == arguments)

    def take(self, scope: Scope, arguments: Any) -> tuple[bool, str | None]:
        """For an execution. Gives whether that is in the Run already, and its id. Any other is a call of its own."""
        is_first = self.executed_in is None
        self.executed_in, self.is_suspended = scope, False
        if self.recorded is None:
            return False, self.id if is_first else None
        is_in_run = is_first and arguments == self.arguments
        if is_first and not is_in_run and self.finish:
            self.finish("denied", "The app changed its arguments.")
        return is_in_run, self.recorded.call_id if is_in_run else None

    def runs_for(self, scope: Scope) -> Scope:
        """That scope, as the role that asked, and with the Runs that it was asked in wherever it has none."""
        hosts = {live.host for live in scope.runs}
        missing = (live for live in self.scope.runs if live.host not in hosts and live.host in scope.sessions)
        caller = scope.caller if scope.role == self.scope.role else Caller(self.scope.role)
        return scope.child(caller=caller, runs=(*scope.runs, *missing))

    def close(self) -> bool:
        """False if another thread was first."""
        calls = self.scope.sessions[-1].open_calls
        with self.scope.lock:
            if was_open := self in calls:
                calls.remove(self)
        return was_open


@dataclass(frozen=True)
class TeamCalls:
    """In a scope: the calls that a team has yet to carry out. The app's code may enter their functions instead."""

    waiting: Callable[[], Iterable[OpenCall]]


def add(call: OpenCall) -> None:
    session = call.scope.sessions[-1]
    with session.lock:
        session.open_calls.append(call)
    with _lock:
        _sessions.add(session)


def everywhere() -> list[OpenCall]:
    """In all captures."""
    with _lock:
        return [call for session in _sessions if not session.closed for call in list(session.open_calls)]


def in_reach(scope: Scope) -> list[OpenCall]:
    """Oldest first, without those of a Run that is under way beside this one."""

    def is_beside(call: OpenCall) -> bool:
        hosts = {live.host for live in scope.runs}
        return any(live.has_team and live.host in hosts and live not in scope.runs for live in call.scope.runs)

    return [call for session in scope.sessions for call in list(session.open_calls) if not is_beside(call)]


def waiting_for(scope: Scope, tool: str) -> list[OpenCall]:
    """Those that an execution of the tool here may carry out."""
    return executable(scope, (call for call in in_reach(scope) if call.tool == tool))


def executable(scope: Scope, calls: Iterable[OpenCall]) -> list[OpenCall]:
    """Those of the calls that an execution here may carry out.

    What a tool calls is part of that tool, unless a model inside it asked. A call that has been executed still takes
    more executions in the same step, turn or tool, since the app may retry it, or split it into several.
    """
    return [
        call
        for call in calls
        if scope.in_tool in (None, call.scope.in_tool)
        if call.executed_in is None or call.is_suspended or call.executed_in.failures is scope.failures
    ]


def is_part_of_a_tool(scope: Scope, tool: str) -> bool:
    """Whether another tool's code is calling this one, and no model has asked for that."""
    return scope.in_tool is not None and not waiting_for(scope, tool)


def best_of(calls: list[OpenCall], scope: Scope, arguments: Callable[[OpenCall], Any]) -> OpenCall | None:
    """`arguments` gives those of the execution, were it for that call."""

    def distance(call: OpenCall) -> tuple[bool, ...]:
        is_other = call.asker is not scope.caller
        return call.executed_in is not None, arguments(call) != call.arguments, is_other

    return min(calls, key=distance, default=None)


def taken_by_framework(scope: Scope, tool: str, arguments: Any, call_id: str | None) -> OpenCall | None:
    """The call that a framework's tool is about to carry out."""
    calls = [each for each in waiting_for(scope, tool) if call_id is None or each.is_known_as(call_id, arguments)]
    return best_of(calls, scope, lambda _: arguments)
