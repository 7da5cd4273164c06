"""Flows: their steps, routes and joins, what a person tells them, their result and their final state."""

import asyncio
from dataclasses import replace
from enum import Enum
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, as_text, crewai_data, plain
from rolecall.run import Approval, Message, Step, Stop
from rolecall_crewai import team_map, versions
from rolecall_crewai.listeners import Listeners
from rolecall_crewai.state import Assignment, Coordinator, TurnState

_BUILT_IN_FLOWS = {"AgentExecutor", "CrewAgentExecutorFlow", "EncodingFlow", "RecallFlow"}
_DECISIONS: dict[str, Any] = {
    **dict.fromkeys(("approve", "approved", "accept", "accepted", "yes"), "approved"),
    **dict.fromkeys(("reject", "rejected", "deny", "denied", "no"), "rejected"),
}


class _Running:
    def __init__(self, flow: Any) -> None:
        self.flow, self.listeners = flow, Listeners(flow)
        self.feedback_seen = len(getattr(flow, "human_feedback_history", ()))  # how much of that is recorded

    def record_feedback(self, scope: Scope, running: str | None = None, typed: str | None = None) -> Step | None:
        """Returns the step of the `running` method, if silence has chosen its route."""
        unchosen = None
        with scope.lock:
            new = getattr(self.flow, "human_feedback_history", [])[self.feedback_seen :]
            self.feedback_seen += len(new)
        for each in new:
            said, name, route = plain(each.feedback), each.method_name, each.outcome
            if said != typed:  # a provider of the app's own, or a resumed Flow, calls no `input`
                scope.record(Message(sender="user", recipient="flow", content=said))
            if said.strip() and (decision := _DECISIONS.get(kit.fold(route or ""))):
                scope.record(Approval(decision=decision, role="flow", by="user"))
            config = getattr(getattr(self.flow, name, None), "__human_feedback_config__", None)
            routed = step(self.flow, name, route)
            if route and not said.strip() and not getattr(config, "default_outcome", None):
                routed.fault = "unrouted"
                if name == running:
                    unchosen = routed
            if name != running:  # resumed, so `run_method` does not see it
                scope.record(routed)
                self.listeners.happened(name, route)
        return unchosen


def is_own(flow: Any) -> bool:
    return not any(
        kind.__name__ in _BUILT_IN_FLOWS and kind.__module__.startswith("crewai.") for kind in type(flow).__mro__
    )


def _is_pause(value: Any) -> bool:
    return any(kind.__name__ == "HumanFeedbackPending" for kind in type(value).__mro__)


def step(flow: Any, method: str, result: Any) -> Step:
    if result is None or not versions.is_router(flow, method):
        return Step(name=method)
    result = getattr(result, "outcome", result)
    label = as_text(str(result.value if isinstance(result, Enum) else result))
    has_listener = any(label in each.names() for each in versions.conditions(flow).values() if each)
    return Step(name=method, branch=label, fault=None if has_listener else "unrouted")


def result_message(result: Any) -> Message:
    data = plain(result)
    if hasattr(result, "raw") and isinstance(data, dict):  # a crew's or an agent's output, passed on
        return Message(
            sender="flow", recipient="team", content=data["raw"], data=data.get("pydantic") or data.get("json_dict")
        )
    return Message(
        sender="flow", recipient="team", content=as_text(data), data=data if isinstance(data, dict | list) else None
    )


def _given(flow: Any, original: Original, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if original.function.__name__ == "resume_async":
        return args, kwargs  # a person's feedback
    state = {**kit.fields_of(flow._state), **team_map.inputs_among(args, kwargs)}
    return [value for name, value in state.items() if name != "id"]


async def kickoff(outer: Scope, original: Original, flow: Any, *args: Any, **kwargs: Any) -> Any:
    # A streamed kickoff only starts the real one, as does one from a checkpoint.
    if outer.framework_internal or not is_own(flow) or getattr(flow, "stream", False) or kwargs.get("from_checkpoint"):
        return await original()
    name, running = type(flow).__name__, _Running(flow)
    async with kit.TeamSpan(outer, "crewai", flow.flow_id or None, name if outer.in_tool else None) as team:
        team.declare(lambda: team_map.of_flow(flow), _given(flow, original, args, kwargs))
        caller = kit.Caller("flow", stand_ins=("system", "flow"))  # the Flow's own code may call a model too
        coordinator = replace(Coordinator.of(outer), role="flow", crew=None)
        scope = team.scope.child(coordinator, running, without=(Assignment, TurnState), caller=caller)
        result = await original(scope)
        running.record_feedback(scope)
        state = plain(flow._state)
        if _is_pause(result):
            pause = Stop(reason="needs_human", detail=plain(result.context.message))
            team.finish(pause, state, Approval(decision="pending", role="flow"))
            return result
        scope.raise_if_halted()
        for dropped in running.listeners.dropped():
            scope.record(dropped)
        if result is not None:
            team.record_if_outermost(result_message(result))
        stop = crewai_data.flow_stop(state)
        is_worth_a_step = team.is_nested and stop.reason != "completed"
        team.finish(stop, state, Step(name=name, branch=stop.reason) if is_worth_a_step else None)
    return result


async def run_method(outer: Scope, original: Original, flow: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if outer.framework_internal or not is_own(flow):
        return await original()
    running, typed = outer.context(_Running), kit.Typed()
    if running is None or running.flow is not flow:
        raise kit.refuse_unseen_start(outer, f"the Flow method {name}")
    running.record_feedback(outer)
    routes = versions.is_router(flow, name)  # then its step is known only when it ends
    async with kit.StepSpan(outer, None if routes else name, inside=outer.child(typed, under=name)) as span:
        scope = span.scope
        running.listeners.started(name)
        try:
            returned = await original(scope)
        except asyncio.CancelledError:
            if not routes and versions.has_completed(flow, name):  # only CrewAI's own bookkeeping was left
                running.listeners.ended(name)
                running.listeners.happened(name)
            raise
        except Exception as error:  # CrewAI swallows it in a listener, or in a method that races others
            running.listeners.ended(name)
            if not (_is_pause(error) or isinstance(error, kit.RolecallError)):
                scope.record(Step(name=name, fault="failed"))
            raise
        running.listeners.ended(name)
        unchosen = running.record_feedback(scope, name, typed.lines[-1].strip() if typed.lines else None)
        label = returned[0] if isinstance(returned, tuple) else returned  # from 1.9 it comes with an event's id
        routed = (unchosen or step(flow, name, label)) if routes else None
        if routed and label is None:
            scope.warn(f"the router {name} returned None, so nothing followed it")
        if routed:
            scope.record(routed)
        running.listeners.happened(name, routed.branch if routed else None)
    return returned
