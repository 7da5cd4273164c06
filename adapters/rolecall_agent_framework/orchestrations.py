"""Group chats and Magentic: what their orchestrators say, and the limits that they pass off as an end."""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import as_text
from rolecall.run import Message, Stop
from rolecall_agent_framework import _ADAPTER
from rolecall_agent_framework import private as _private
from rolecall_agent_framework.people import text_of


def install(patches: Patches) -> None:
    if not find_spec("agent_framework_orchestrations"):
        return
    module = import_module("agent_framework_orchestrations")
    try:
        for (owner, name), hook in (
            (_private.ROUND_LIMIT, _round_limit),
            (_private.CHAT_CHOICE, _choose),
            (_private.CHAT_END, _chat_end),
            (_private.MAGENTIC_LIMITS, _magentic_limits),
            (_private.MAGENTIC_CHOICE, _choose),
            (_private.MAGENTIC_END, _magentic_end),
        ):
            patches.around(getattr(module, owner), name, hook)
    except AttributeError as error:
        raise _ADAPTER.lacking(error) from None


def _choose(outer: Scope, outcome: Outcome, orchestrator: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    """An orchestrator asks its own agent."""
    caller = Caller("system", takes_default=False, peers=_private.members(orchestrator))
    with outer.but(caller, backstage=True).entered():
        yield


def _round_limit(scope: Scope, outcome: Outcome, orchestrator: Any) -> Iterator[None]:
    yield
    if outcome.value:
        scope.notes.get("stops", []).append(Stop(reason="max_turns", detail="max_rounds was reached"))


def _chat_end(scope: Scope, outcome: Outcome, orchestrator: Any, decision: Any, *args: Any) -> Iterator[None]:
    if decision.terminate and decision.final_message:  # without one, the framework posts a stock phrase
        chair, text = as_text(_private.chair(orchestrator)), as_text(decision.final_message)
        scope.record(Message(sender=chair, recipient="team", content=text))
    yield


def _magentic_limits(scope: Scope, outcome: Outcome, orchestrator: Any, *args: Any) -> Iterator[None]:
    with scope.but(at_limit=True).entered():
        yield
    if not outcome.value:
        stop = Stop(reason="max_turns", detail="max_round_count or max_reset_count was reached")
        scope.notes.get("stops", []).append(stop)


def _magentic_end(scope: Scope, outcome: Outcome, orchestrator: Any, context: Any, answer: Any) -> Iterator[None]:
    if not scope.notes.get("at_limit"):
        ledger = _private.ledger(orchestrator)
        # It also gives a final answer when its manager names a speaker who does not exist.
        fault = "unrouted" if ledger and not ledger.is_request_satisfied.answer else None
        scope.record(Message(sender="magentic_manager", recipient="team", content=text_of(answer), fault=fault))
    yield
