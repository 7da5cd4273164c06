"""A workflow's run: its task, its executors as steps, and why it stopped."""

from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, nullcontext
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from agent_framework import AgentExecutor, Executor
from agent_framework.exceptions import WorkflowConvergenceException

from rolecall._values import as_text, plain
from rolecall.backends._exchange import Caller
from rolecall.capture._patches import Outcome, Patches
from rolecall.capture._scope import Scope, Team, current
from rolecall.run import Approval, Message, Step, Stop
from rolecall_agent_framework import _ADAPTER, _private
from rolecall_agent_framework._failures import attempt, watched


def install(patches: Patches) -> None:
    @cache
    def rest() -> None:
        """The orchestrations are a package of their own, which may be the very import that loads the adapter."""
        if find_spec("agent_framework_orchestrations"):
            orchestrations = import_module("agent_framework_orchestrations")
            try:
                patches.around(*_private.round_limit(orchestrations), _round_limit)
                patches.around(*_private.magentic_limits(orchestrations), _magentic_limits)
                patches.around(*_private.magentic_end(orchestrations), _magentic_end)
                for owner, name in _private.choosers(orchestrations):
                    patches.around(owner, name, _choose)
            except AttributeError as error:
                raise _ADAPTER.lacking(error) from None

    patches.wrap(*_private.RUN_WORKFLOW, partial(_run, rest))
    patches.around(Executor, "execute", _execute)


def text_of(given: Any) -> str:
    """What a person gave: text, a message, or a list of those."""
    if isinstance(given, list):
        return text_of(given[-1]) if given else ""
    return as_text(given.text if isinstance(getattr(given, "text", None), str) else given)


async def _run(
    prepare: Callable[[], None], original: Callable[..., Any], workflow: Any, message: Any = None, **given: Any
) -> AsyncGenerator[Any, None]:
    outer, events = current(), original(workflow, message, **given)
    name = as_text(workflow.name if workflow.name and not workflow.name.startswith("WorkflowBuilder-") else "workflow")
    with (
        attempt(outer, name) if outer else nullcontext(),
        Team(outer, "agent-framework", workflow) if outer else nullcontext() as team,
    ):
        stops: list[Stop] = []
        if team:
            with team.scope.lock:
                prepare()
            events = team.scope.but(stops=stops, speaking=None).stream(events)
            for said in (*([] if message is None else [message]), *(given.get("responses") or {}).values()):
                for given_event in from_person(said):
                    team.record_if_outermost(given_event)
        try:
            async with aclosing(events):
                async for event in events:
                    stops += [Stop(reason="needs_human")] * (event.type == "request_info")
                    yield event
        except WorkflowConvergenceException as error:
            if team:
                team.end(Stop(reason="max_turns", detail=plain(str(error))), well=True)
            raise
        if team:
            if team.nested and any(stop.reason == "max_turns" for stop in stops):  # the team around it goes on
                team.scope.record(Step(name=name, fault="max_iter"))
            team.finish(stops[0] if stops else Stop(reason="completed"))


def from_person(said: Any) -> Iterator[Message | Approval]:
    """A decision comes by itself, or inside a message."""
    items = said if isinstance(said, list) else [said]
    # Messages before an agent's last are history.
    spoke = [index for index, item in enumerate(items) if getattr(item, "role", None) == "assistant"]
    parts = [
        part for item in items[spoke[-1] + 1 if spoke else 0 :] for part in getattr(item, "contents", None) or [item]
    ]
    decisions = [part for part in parts if getattr(part, "type", None) == "function_approval_response"]
    for each in decisions:
        call = each.function_call
        yield Approval(
            decision="approved" if each.approved else "rejected", tool=call.name, call_id=call.call_id, by="user"
        )
    if not decisions or len(decisions) < len(parts):
        yield Message(sender="user", recipient="team", content=text_of(said))


def _execute(outer: Scope, outcome: Outcome, executor: Any, message: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    """An executor of the app's own is a step. One that runs an agent is a step only when the agent answers."""
    code = getattr(executor, "_original_func", None) or type(executor)
    if (
        "stops" not in outer.notes
        or isinstance(executor, AgentExecutor)
        or str(code.__module__).startswith("agent_framework")
    ):
        yield
        return
    outer.raise_if_halted()
    with watched(outer.but(under=executor.id)) as scope, scope.entered():
        scope.record(Step(name=executor.id))
        yield


def _round_limit(scope: Scope, outcome: Outcome, orchestrator: Any) -> Iterator[None]:
    yield
    if outcome.value:
        scope.notes.get("stops", []).append(Stop(reason="max_turns", detail="max_rounds was reached"))


def _magentic_limits(scope: Scope, outcome: Outcome, orchestrator: Any, *args: Any) -> Iterator[None]:
    with scope.but(at_limit=True).entered():
        yield
    if not outcome.value:
        scope.notes.get("stops", []).append(
            Stop(reason="max_turns", detail="max_round_count or max_reset_count was reached")
        )


def _magentic_end(scope: Scope, outcome: Outcome, orchestrator: Any, context: Any, answer: Any) -> Iterator[None]:
    if not scope.notes.get("at_limit"):
        ledger = _private.ledger(orchestrator)
        # It also gives a final answer when its manager names a speaker who does not exist.
        fault = "unrouted" if ledger and not ledger.is_request_satisfied.answer else None
        scope.record(Message(sender="magentic_manager", recipient="team", content=text_of(answer), fault=fault))
    yield


def _choose(outer: Scope, outcome: Outcome, orchestrator: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    with outer.but(
        Caller("system", takes_default=False, peers=_private.members(orchestrator)), backstage=True
    ).entered():
        yield
