"""Flows: their steps and routes, their result and their final state."""

import itertools
from collections.abc import Iterator
from enum import Enum
from typing import Any

from crewai.flow.async_feedback import HumanFeedbackPending

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.names import fold
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.readers import crewai as _crewai
from rolecall._internal.runtime.failures import watched
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.spans import Team
from rolecall._internal.values import as_text, plain
from rolecall.run import Approval, Message, Step, Stop
from rolecall_crewai import private as _private

_DECISIONS: dict[str, Any] = {
    **dict.fromkeys(("approve", "approved", "accept", "accepted", "yes"), "approved"),
    **dict.fromkeys(("reject", "rejected", "deny", "denied", "no"), "rejected"),
}


def install(patches: Patches) -> None:
    patches.around(_private.Flow, "kickoff_async", _kickoff)
    patches.around(_private.Flow, "resume_async", _kickoff)
    patches.around(*_private.RUN_METHOD, _run_method)
    patches.around(*_private.SETTLE_FEEDBACK, _settle_feedback)


def is_backstage(scope: Scope) -> bool:
    """Whether this is CrewAI working for itself, of which only the model calls are recorded."""
    return bool(scope.notes.get("backstage"))


def enter(outer: Scope, key: Any = None) -> Team:
    team = Team(outer, "crewai", key)
    if "numbers" not in outer.notes:
        team.scope = team.scope.but(numbers=itertools.count(1))  # to tell like crews apart in `parent`
    return team


def step(flow: Any, method: str, result: Any) -> Step:
    if result is None or not _private.is_router(flow, method):
        return Step(name=method)
    label = as_text(str(result.value if isinstance(result, Enum) else result))
    return Step(name=method, branch=label, fault=None if _private.is_heard(flow, label) else "unrouted")


def result_message(result: Any) -> Message:
    data = plain(result)
    if hasattr(result, "raw") and isinstance(data, dict):  # a crew's or an agent's output, passed on
        return Message(
            sender="flow", recipient="team", content=data["raw"], data=data.get("pydantic") or data.get("json_dict")
        )
    return Message(
        sender="flow", recipient="team", content=as_text(data), data=data if isinstance(data, dict | list) else None
    )


def _kickoff(outer: Scope, outcome: Outcome, flow: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    # A streamed kickoff only starts the real one, as does one from a checkpoint.
    if is_backstage(outer) or isinstance(flow, _private.OWN_FLOWS) or flow.stream or kwargs.get("from_checkpoint"):
        yield
        return
    with enter(outer, flow.flow_id or None) as team:
        caller = Caller("flow", stand_ins=("system", "flow"))  # the Flow's own code may call a model too
        with team.scope.but(caller, coordinator="flow", task=None, method=None).entered() as scope:
            yield
        result, state = outcome.value, plain(flow.state)
        if isinstance(result, HumanFeedbackPending):
            scope.record(Approval(decision="pending", role="flow"))
            team.finish(Stop(reason="needs_human", detail=plain(result.context.message)), state)
            return
        scope.raise_if_halted()
        if result is not None:
            team.record_if_outermost(result_message(result))
        stop = _crewai.flow_stop(state)
        if team.nested and stop.reason != "completed":
            scope.record(Step(name=type(flow).__name__, branch=stop.reason))
        team.finish(stop, state)


def _run_method(outer: Scope, outcome: Outcome, flow: Any, name: str, /, *args: Any, **kwargs: Any) -> Iterator[None]:
    if is_backstage(outer) or isinstance(flow, _private.OWN_FLOWS):
        yield
        return
    outer.raise_if_halted()  # even if an earlier method swallowed the error
    routes = _private.is_router(flow, name)
    with watched(outer.but(under=name, method=name, heard=[])) as scope, scope.entered():
        if not routes:
            scope.begin(name)
        try:
            yield
        except Exception as error:  # CrewAI swallows it if the method is one of several that race
            if not isinstance(error, HumanFeedbackPending | RolecallError):
                scope.record(Step(name=name, fault="failed"))
            raise
        if routes and outcome.value[0] is None:
            scope.sessions[-1].warn(f"the router {name} returned None, so nothing followed it")
        if routes:  # its route is known only now
            scope.record(step(flow, name, outcome.value[0]))


def _settle_feedback(outer: Scope, outcome: Outcome, flow: Any, **given: Any) -> Iterator[None]:
    said = plain(given["raw_feedback"])
    typed = [text.strip() for text in outer.notes.get("heard", [])[-1:]]
    if said not in typed:  # a provider of the app's own, or a resumed Flow, calls no `input`
        outer.record(Message(sender="user", recipient="flow", content=said))
    with outer.but(Caller("system")).entered():  # a model sorts the feedback into an outcome
        yield
    name, route = given["method_name"], outcome.value.outcome
    if said.strip() and (decision := _DECISIONS.get(fold(route or ""))):
        outer.record(Approval(decision=decision, role="flow", by="user"))
    if given["emit"] and not given["raw_feedback"].strip() and not given["default_outcome"]:
        outer.record(Step(name=name, branch=route, fault="unrouted"))  # silence picked the first outcome
    elif outer.notes.get("method") != name:  # resumed, so `_run_method` does not see it
        outer.record(step(flow, name, route))
