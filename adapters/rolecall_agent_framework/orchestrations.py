"""Group chats and Magentic: what their orchestrators say, and the limits that they pass off as an end."""

from dataclasses import dataclass
from typing import Any

from rolecall._internal.kit import Caller, Original, Scope, as_text, unchosen_speaker
from rolecall.run import Message, Stop
from rolecall_agent_framework.people import text_of
from rolecall_agent_framework.workflows import WorkflowRun


@dataclass
class _Ending:
    """Magentic is about to give its final answer."""

    is_satisfied: bool


async def choose(outer: Scope, original: Original, orchestrator: Any, *args: Any, **kwargs: Any) -> Any:
    """An orchestrator asks its own agent."""
    registry = getattr(orchestrator, "_participant_registry", None)
    caller = Caller("system", takes_default=False, peers=list(registry.participants) if registry else [])
    return await original(outer.child(caller=caller, framework_internal=True))


def _at_limit(scope: Scope, detail: str) -> None:
    if run := scope.context(WorkflowRun):
        run.stops.append(Stop(reason="max_turns", detail=detail))


async def round_limit(scope: Scope, original: Original, orchestrator: Any) -> Any:
    if is_reached := await original():
        _at_limit(scope, "max_rounds was reached")
    return is_reached


async def chat_end(scope: Scope, original: Original, orchestrator: Any, decision: Any, *args: Any) -> Any:
    if decision.terminate and decision.final_message:  # without one, the framework posts a stock phrase
        chair = as_text(orchestrator._agent.name or "orchestrator")
        scope.record(Message(sender=chair, recipient="team", content=as_text(decision.final_message)))
    return await original()


async def magentic_limits(scope: Scope, original: Original, orchestrator: Any, *args: Any) -> Any:
    if not (is_within := await original()):
        _at_limit(scope, "max_round_count or max_reset_count was reached")
    return is_within


async def ask_speaker(
    scope: Scope, original: Original, orchestrator: Any, target: str, *args: Any, **kwargs: Any
) -> Any:
    """If Magentic's ledger has no text for the next speaker, the first participant speaks."""
    ledger = getattr(orchestrator, "_progress_ledger", None)
    if ledger and not isinstance(ledger.next_speaker.answer, str):
        scope.record(unchosen_speaker(target))
    return await original()


async def magentic_end(scope: Scope, original: Original, orchestrator: Any, *args: Any) -> Any:
    ledger = orchestrator._progress_ledger
    return await original(scope.child(_Ending(not ledger or bool(ledger.is_request_satisfied.answer))))


async def magentic_answer(scope: Scope, original: Original, manager: Any, *args: Any, **kwargs: Any) -> Any:
    answer = await original(scope.child(without=(_Ending,)))
    if ending := scope.context(_Ending):  # it also ends when its manager names a speaker who does not exist
        fault = None if ending.is_satisfied else "unrouted"
        scope.record(Message(sender="magentic_manager", recipient="team", content=text_of(answer), fault=fault))
    return answer
