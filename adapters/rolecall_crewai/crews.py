"""Crews and their tasks: a task's start is a dispatch, and its output a message back."""

from collections.abc import Iterator
from typing import Any

from crewai import Agent, Crew
from crewai.utilities.converter import Converter

from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.readers import crewai as _crewai
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import plain
from rolecall.run import Stop
from rolecall_crewai import agents as _agents
from rolecall_crewai import private as _private
from rolecall_crewai.flows import enter, is_backstage


def install(patches: Patches) -> None:
    for name in ("kickoff", "akickoff", "replay"):
        patches.around(Crew, name, _kickoff)
    patches.around(*_private.RUN_TASK, _run_task)
    patches.around(*_private.RUN_TASK_ASYNC, _run_task)
    for name in ("to_pydantic", "ato_pydantic", "to_json", "ato_json"):
        patches.around(Converter, name, _convert)
    for owner, name in _private.OWN_AGENTS:
        patches.around(owner, name, _backstage)


def _kickoff(outer: Scope, outcome: Outcome, crew: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    # A streamed kickoff only starts the real one, as does one from a checkpoint.
    if is_backstage(outer) or crew.stream or kwargs.get("from_checkpoint"):
        yield
        return
    with enter(outer) as team:
        name = _crewai.role(crew.name or "crew")
        place = f"{name}#{next(team.scope.notes['numbers'])}"
        with team.scope.but(Caller("system"), place, task=None).entered() as scope:
            scope.raise_if_halted()
            scope.begin(name)
            yield
        team.finish(Stop(reason="completed"))


def _run_task(outer: Scope, outcome: Outcome, task: Any, agent: Any, context: Any, tools: Any) -> Iterator[None]:
    agent = agent or task.agent
    if is_backstage(outer) or agent is None:
        yield
        return
    role, name = _crewai.role(agent.role), _crewai.task_name(task.name, task.description)
    with enter(outer) as team:  # a task that the app executes by itself is a Run
        place = f"{name or role}#{next(team.scope.notes['numbers'])}" if task.async_execution else None
        work = _agents.Work(task)
        # Guardrails and callbacks are not the agent's turn. `Agent.execute_task` marks that, where there is one.
        caller = Caller("system") if isinstance(agent, Agent) else Caller(role)
        with team.scope.but(caller, place, task=work).entered() as scope:
            coordinator = scope.notes.get("coordinator", "crew")
            scope.raise_if_halted()
            scope.record(_crewai.dispatch(coordinator, role, name, _crewai.brief(task.description, context)))
            yield
            scope.raise_if_halted()
            reply = _crewai.answer(_agents.dump(outcome.value) | {"agent": role}, coordinator)
            reply.fault = work.fault or reply.fault
            reply.type = plain(getattr(task, "message_type", None))
            scope.record(reply)
            if task.output_file:
                scope.record(_crewai.file_output(role, task.output_file))
            scope.raise_if_halted()
        team.finish(Stop(reason="completed"))


def _convert(outer: Scope, outcome: Outcome, converter: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    """CrewAI asks the agent's model to repair an answer that does not parse."""
    role = _crewai.role(converter.agent.role) if getattr(converter, "agent", None) else outer.role
    with outer.but(Caller("system", stand_ins=("system", role))).entered():
        yield


def _backstage(outer: Scope, outcome: Outcome, *args: Any, **kwargs: Any) -> Iterator[None]:
    """CrewAI's own agents, which plan or judge a guardrail, are no members of the team."""
    with outer.but(Caller("system", takes_default=False), backstage=True).entered():
        yield
