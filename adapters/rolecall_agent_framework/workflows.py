"""A workflow's run: its task, its executors as steps, the messages that reach nobody, and why it stopped."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from agent_framework import AgentExecutor
from agent_framework.exceptions import WorkflowConvergenceException

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Step, Stop
from rolecall_agent_framework import team_map
from rolecall_agent_framework.people import from_person, prompt_of


@dataclass
class WorkflowRun:
    joins: set[Any]  # the fan-in edges that have had a message
    stops: list[Stop] = field(default_factory=list)
    messages: dict[int, tuple[Any, bool]] = field(default_factory=dict)  # each with whether any edge took it

    def dropped(self) -> Iterator[Step]:
        for message, was_taken in self.messages.values():
            if not was_taken:
                yield Step(name=message.source_id, branch=message.target_id, fault="unrouted")
        for join in sorted(self.joins, key=lambda join: join._edges[0].target_id):
            waiting = [source for source, messages in join._buffer.items() if messages]
            yield from (Step(name=source, branch=join._edges[0].target_id, fault="unrouted") for source in waiting)


class _Joins(dict[int, set[Any]]):
    """Those of each workflow. A join may wait through a question to a person."""


@dataclass(frozen=True)
class OwnExecutor:
    """The app's own code is running, in the executor with this id."""

    id: str


def start(outer: Scope, original: Original, workflow: Any, message: Any = None, **given: Any) -> Any:
    """A workflow that is busy refuses another run before that begins, and its task then goes undone."""
    try:
        return original.call()
    except Exception:
        with kit.TeamSpan(outer, "agent-framework", name=team_map.name_of(workflow), prompt=prompt_of(message)):
            raise


async def run(
    outer: Scope, original: Original, workflow: Any, message: Any = None, **given: Any
) -> AsyncGenerator[Any, None]:
    name = team_map.name_of(workflow)
    async with kit.TeamSpan(outer, "agent-framework", workflow, name, prompt_of(message)) as team:
        team.declare(lambda: team_map.of_workflow(workflow), message)
        for said in (*([] if message is None else [message]), *(given.get("responses") or {}).values()):
            for each in from_person(said):
                team.record_if_outermost(each)
        this = WorkflowRun(team.scope.memory(_Joins).setdefault(id(workflow), set()))
        try:
            async with aclosing(original.stream(team.scope.child(this))) as stream:
                async for event in stream:
                    if event.type == "request_info":
                        this.stops.append(Stop(reason="needs_human"))
                    elif event.type == "output" and getattr(event.data, "stop_reason", None) == "rejected":
                        this.stops.append(Stop(reason="rejected"))
                    yield event
        except WorkflowConvergenceException as error:
            team.end(Stop(reason="max_turns", detail=kit.plain(str(error))), ended_well=True)
            raise
        if not this.stops:
            for step in this.dropped():
                team.scope.record(step)
        if team.is_nested and any(stop.reason == "max_turns" for stop in this.stops):  # the team around it goes on
            team.scope.record(Step(name=name, fault="max_iter"))
        team.finish(this.stops[0] if this.stops else Stop(reason="completed"))


async def execute(outer: Scope, original: Original, executor: Any, *args: Any, **kwargs: Any) -> Any:
    """An executor of the app's own is a step. One that runs an agent is a step only when the agent answers."""
    if outer.context(WorkflowRun) is None:
        raise kit.refuse_unseen_start(outer, f"the executor {executor.id}")
    if isinstance(executor, AgentExecutor) or not team_map.is_own(executor):
        return await original()
    caller = kit.Caller("system", acts_as=executor.id) if outer.role == "system" else outer.caller
    inside = outer.child(OwnExecutor(executor.id), under=executor.id, caller=caller)
    async with kit.StepSpan(outer, executor.id, inside=inside) as step:
        return await original(step.scope)


async def send(scope: Scope, original: Original, edges: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
    """A condition that says no is the app's own choice. A wrong target or type is not."""
    was_taken = await original()
    if this := scope.context(WorkflowRun):
        choices = () if was_taken or message.target_id else getattr(edges, "_target_ids", ())
        had_choice = any(edges._can_handle(target, message) for target in choices)
        taken_before = this.messages.get(id(message), (message, False))[1]
        this.messages[id(message)] = message, bool(taken_before or was_taken or had_choice)
        if hasattr(edges, "_buffer"):
            this.joins.add(edges)
    return was_taken
