"""The turns of roles that no framework runs. They go into the Run that a capture has for agents outside any team."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from types import FrameType

from rolecall._internal.names import fold
from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.exchange import Answer
from rolecall._internal.readers.build import handoff
from rolecall._internal.runtime import adapters
from rolecall._internal.runtime.failures import Failures
from rolecall._internal.runtime.live_run import LiveRun
from rolecall._internal.runtime.own_code import is_own, own_frames
from rolecall._internal.runtime.plain import agents
from rolecall._internal.runtime.plain.agents import Held
from rolecall._internal.runtime.plain.naming import role_name
from rolecall._internal.runtime.plain.state import Returned, State
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.team_map import Member, TeamMap
from rolecall._internal.values import as_text, clean, parse_arguments, parse_json
from rolecall.run import Message, Stop


@dataclass(frozen=True)
class PlainTurn:
    """The context of a model request that no framework has made."""

    handoffs: dict[str, str]  # each tool that hands off, with the role that it leads to


@dataclass
class OwnAgent:
    """The context of a call of an agent object's function, which may turn out to be a turn."""

    agent: object
    role: str
    around: "OwnAgent | None"
    has_asked: bool = False  # a model, so that the reply is the model's
    has_inner_turns: bool = False


class PlainRun:
    """What is kept for such a Run until it ends."""

    def __init__(self, live: LiveRun, session: Session) -> None:
        self._live, self._session = live, session
        self.callers: dict[str, Caller] = {}
        self.failures = Failures()
        self.state = State(self._is_here, needs_acceptance=session.is_of_gate)
        live.on_end = self._end

    @staticmethod
    def of(live: LiveRun, session: Session) -> "PlainRun":
        if PlainRun not in live.memory:
            live.memory[PlainRun] = PlainRun(live, session)
        return live.memory[PlainRun]  # type: ignore[no-any-return]

    def _is_here(self) -> bool:
        scope = current()
        return scope is not None and self._session in scope.sessions

    def _end(self, has_ended_well: bool) -> None:
        live, scope = self._live, Scope((self._session,), (self._live,), failures=self.failures)
        state, returned = self.state.end(), self.state.returned
        if not has_ended_well or live.halted:
            return
        scope.settle_failures()
        accepted = (state or {}).get("accepted")
        if returned and isinstance(accepted, bool) and fold(returned.function) not in map(fold, returned.roles):
            scope.record(Message(sender="flow", recipient="team", content=as_text(state), data=state))
        last = next((each for each in reversed(live.run.events) if isinstance(each, Message)), None)
        stop = Stop(reason="rejected" if accepted is False else "completed", by=last.sender if last else None)
        if self.state.is_unseen:
            stop = Stop(detail="a profiler is running, so what the app's functions returned was not seen")
        live.end_as(stop, state)
        if other := adapters.without_adapter(is_own):
            self._session.warn(f"{other} has no adapter, so the app was treated as one with no framework")


def note_result(session: Session, value: object) -> None:
    """Of a gate's work, which is the outermost of the app's functions."""
    for live in session.runs:
        if kept := live.memory.get(PlainRun):
            kept.state.take(Returned(value, {"", *kept.callers}, "flow"))


def turn_scope(outer: Scope, role: str, frames: Sequence[FrameType], in_reach: Callable[[], list[Held]]) -> Scope:
    """Where a turn of that role is recorded. Once a team has started, it has no Run, and its role is `system`."""
    with outer.lock:
        runs = {session: live for session in outer.sessions if (live := session.run_for_turn(role))}
        if not runs:
            return outer.child(caller=Caller("system", stand_ins=(role,), otherwise="system"))
        kept = [PlainRun.of(live, session) for session, live in runs.items()]
        if not kept[0].callers and (listener := outer.sessions[0].built_listener):
            listener(partial(_map_of, in_reach()))
        for each in kept:
            each.callers.setdefault(role, Caller(role, otherwise="system"))
            each.state.watch(frames, role)
    failures = kept[-1].failures
    return outer.child(runs=(*runs.values(),), caller=kept[-1].callers[role], failures=failures, team_failures=failures)


def _map_of(held: list[Held]) -> TeamMap:
    """Raises KeyError if the app has no agent objects."""
    members = {
        each.name: Member(instructions="\n".join(agents.instructions_of(each.agent))) for each in held if each.name
    }
    if not members:
        raise KeyError
    return TeamMap("agents", type(held[0].agent).__name__, members)


def is_outside_teams(scope: Scope) -> bool:
    return not (scope.runs or scope.framework_internal or any(each.is_written_by_recorder for each in scope.sessions))


def request_scope(outer: Scope, request: Request) -> Scope:
    """For a model request that is made outside any team."""
    frames, inside = own_frames(), outer.context(OwnAgent)
    in_reach = cache(partial(agents.in_reach, frames))
    if inside and agents.name_of(inside.agent) and not any(agents.at_work(frames)):
        role = inside.role  # a library has moved the request to a thread or task of its own
    else:
        role = role_name(frames, request._instructions, request.text, in_reach)
    while inside:
        inside.has_asked, inside = True, inside.around
    scope = turn_scope(outer, role, frames, in_reach)
    if not scope.runs:
        return scope
    with scope.lock:  # a later request may pass a tool's result or a reply on as if the user had said it
        new = tuple(live for live in scope.runs if not any(each.kind == "message" for each in live.run.events))
        if new and (task := clean(request._task)).strip() and not scope.caller.answered:
            scope.record(Message(sender="user", recipient="team", content=task), new)
    handoffs = {tool: target for peer, tool in request._handoffs.items() if (target := _agent(scope, peer, in_reach))}
    scope.caller.handoff_tools = {target: tool for tool, target in handoffs.items()}
    return scope.child(PlainTurn(handoffs), team_runs=lambda tool, offer: tool in handoffs)


def _agent(scope: Scope, peer: str, in_reach: Callable[[], list[Held]]) -> str | None:
    """The role that a tool's name leads to. A tool that moves money may have such a name too, so it must be known."""

    def is_meant(name: str | None) -> bool:
        return name is not None and fold(name).removesuffix("agent") == fold(peer).removesuffix("agent")

    if held := next((each for each in in_reach() if is_meant(each.name) or is_meant(each.under)), None):
        return held.name
    names = (session.role_names for session in scope.sessions)
    return peer if any(each.resolve(peer) in each.roles for each in names) else None


def note_reply(scope: Scope, turn: PlainTurn, answer: Answer, outputs: Sequence[str]) -> None:
    """A reply ends the turn unless it asks for a tool. `outputs` are the tools that only carry structured output."""
    if answer.endings == ("pause_turn",):
        return
    text, calls = clean(answer.text), [call for call in answer.calls if call.tool not in outputs]
    if target := next((turn.handoffs[call.tool] for call in calls if call.tool in turn.handoffs), None):
        scope.record(handoff(scope.role, target, text))
    elif not calls:
        data = parse_arguments(answer.calls[0].arguments) if answer.calls else None
        scope.record(reply_message(scope, text if data is None else as_text(data)))


def reply_message(scope: Scope, text: str, recipient: str = "team") -> Message:
    data = parse_json(text) if text.lstrip().startswith(("{", "[")) else None
    accepted = data.get("accepted") if isinstance(data, dict) else None
    fields = {"content": text, "data": data, "accepted": accepted if isinstance(accepted, bool) else None}
    return Message(sender=scope.role, recipient=scope.asker or recipient, **fields)  # type: ignore[arg-type]
