"""Crews and their tasks: a task's start is a dispatch, and its output a message back."""

from dataclasses import replace
from typing import Any

from crewai import Agent

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, crewai_data
from rolecall.run import Stop
from rolecall_crewai import team_map
from rolecall_crewai.results import dump
from rolecall_crewai.state import Assignment, Coordinator, TurnState


async def kickoff(outer: Scope, original: Original, crew: Any, *args: Any, **kwargs: Any) -> Any:
    coordinator = Coordinator.of(outer)
    is_running = coordinator.crew is crew and outer.is_in_team
    # A streamed kickoff only starts the real one, as does one from a checkpoint.
    if outer.framework_internal or is_running or getattr(crew, "stream", False) or kwargs.get("from_checkpoint"):
        return await original()
    name = team_map.name_of(crew)
    place = f"{name}#{next(coordinator.numbers)}"
    async with kit.TeamSpan(outer, "crewai", name=name if outer.in_tool else None) as team:
        team.declare(lambda: team_map.of_crew(crew), team_map.inputs_among(args, kwargs))
        inside = team.scope.child(
            replace(coordinator, crew=crew), without=(Assignment, TurnState), caller=kit.Caller("system"), under=place
        )
        async with kit.StepSpan(team.scope, name, inside=inside) as step:
            result = await original(step.scope.child(failures=None))  # CrewAI does without its own failed calls
        team.finish(Stop(reason="completed"))
    return result


async def run_task(outer: Scope, original: Original, task: Any, agent: Any, context: Any, tools: Any) -> Any:
    agent, around, coordinator = agent or task.agent, outer.context(Assignment), Coordinator.of(outer)
    if (
        outer.framework_internal or agent is None or (around and around.task is task)
    ):  # old guardrails retry by recursion
        return await original()
    role, name = crewai_data.role(agent.role), crewai_data.task_name(task.name, task.description)
    place = f"{name or role}#{next(coordinator.numbers)}" if task.async_execution else None
    # Guardrails and callbacks are not the agent's turn. `Agent.execute_task` marks that, where there is one.
    caller, work = kit.Caller("system" if isinstance(agent, Agent) else role), Assignment(task)
    async with kit.TeamSpan(outer, "crewai") as team:  # a task that the app executes by itself is a Run
        if coordinator.crew is None or outer.in_tool:
            team.declare(lambda: team_map.of_agent(agent, task), [task.description, context])
        scope = team.scope.child(coordinator, work, without=(TurnState,), caller=caller, under=place, failures=None)
        scope.record(crewai_data.dispatch(coordinator.role, role, name, crewai_data.brief(task.description, context)))
        output = await original(scope)
        scope.raise_if_halted()
        reply = crewai_data.answer(dump(output) | {"agent": role}, coordinator.role)
        reply.fault, reply.type = work.fault or reply.fault, kit.plain(getattr(task, "message_type", None))
        scope.record(reply)
        if task.output_file:
            scope.record(crewai_data.file_output(role, task.output_file))
        team.finish(Stop(reason="completed"))
    return output


async def run_task_in_thread(
    scope: Scope, original: Original, task: Any, agent: Any, context: Any, tools: Any, future: Any
) -> None:
    """Older versions leave the crew waiting for ever for a task that raised."""
    try:
        await original()
    except Exception as error:
        if future.done():
            raise
        future.set_exception(error)
