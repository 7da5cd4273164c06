"""A workflow's run: its task, its executors as steps, and why it stopped."""

from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from functools import partial
from typing import Any

from agent_framework import AgentExecutor, Executor
from agent_framework.exceptions import WorkflowConvergenceException

from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.runtime.failures import Attempt, watched
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.spans import Team
from rolecall._internal.values import as_text, plain
from rolecall.run import Step, Stop
from rolecall_agent_framework import private as _private
from rolecall_agent_framework.people import from_person, prompt_of


def install(patches: Patches, prepare: Callable[[], None]) -> None:
    for owner, name in _private.RUN_WORKFLOW:
        patches.wrap(owner, name, partial(_run, prepare))
    patches.around(Executor, "execute", _execute)


async def _run(
    prepare: Callable[[], None], original: Callable[..., Any], workflow: Any, message: Any = None, **given: Any
) -> AsyncGenerator[Any, None]:
    outer, events = current(), original(workflow, message, **given)
    if outer is None:
        async with aclosing(events):
            async for event in events:
                yield event
        return
    name = as_text(workflow.name if workflow.name and not workflow.name.startswith("WorkflowBuilder-") else "workflow")
    with Attempt(name, prompt_of(message)).running(outer), Team(outer, "agent-framework", workflow) as team:
        with outer.lock:
            prepare()
        for said in (*([] if message is None else [message]), *(given.get("responses") or {}).values()):
            for each in from_person(said):
                team.record_if_outermost(each)
        stops: list[Stop] = []
        try:
            # The framework's own executors run the app's callbacks, such as an aggregator, which may catch errors.
            with watched(team.scope.but(stops=stops, speaking=None)) as scope:
                async with aclosing(scope.stream(events)) as stream:
                    async for event in stream:
                        if event.type == "request_info":
                            stops.append(Stop(reason="needs_human"))
                        yield event
        except WorkflowConvergenceException as error:
            team.end(Stop(reason="max_turns", detail=plain(str(error))), well=True)
            raise
        if team.nested and any(stop.reason == "max_turns" for stop in stops):  # the team around it goes on
            team.scope.record(Step(name=name, fault="max_iter"))
        team.finish(stops[0] if stops else Stop(reason="completed"))


def _execute(outer: Scope, outcome: Outcome, executor: Any, message: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    """An executor of the app's own is a step. One that runs an agent is a step only when the agent answers."""
    if "stops" not in outer.notes or isinstance(executor, AgentExecutor) or _private.is_built_in(executor):
        yield
        return
    outer.raise_if_halted()
    with watched(outer.but(under=executor.id)) as scope, scope.entered():
        scope.begin(executor.id)
        yield
