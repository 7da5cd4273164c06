"""A result in memory, read as a Run."""

from typing import Any

from crewai import CrewOutput, TaskOutput
from crewai.lite_agent_output import LiteAgentOutput

from rolecall._internal.errors import RolecallError
from rolecall._internal.readers import crewai as _crewai
from rolecall._internal.readers.build import numbered
from rolecall._internal.values import plain
from rolecall.run import Run, Stop, _AnyEvent
from rolecall_crewai import agents as _agents
from rolecall_crewai import flows as _flows
from rolecall_crewai import private as _private


def read(result: Any) -> Run | None:
    if isinstance(result, CrewOutput):
        return _crewai.crew_run(plain(result))
    if isinstance(result, TaskOutput | LiteAgentOutput):
        return _crewai.crew_run({"tasks_output": [_agents.dump(result)]})
    return _read_flow(result) if isinstance(result, _private.Flow) else None


def _read_flow(flow: Any) -> Run:
    """A Flow keeps its methods' results and its state, so it shows only the crews whose output is in one of them."""
    methods = _private.finished_methods(flow)
    if not methods:
        raise RolecallError(f"{type(flow).__name__} has not run; read it after its kickoff")
    steps = [_flows.step(flow, name, result) for name, result in methods]
    kept = flow.state.values() if isinstance(flow.state, dict) else vars(flow.state).values()
    events: list[_AnyEvent] = []
    seen: set[int] = set()

    def add_crews(value: Any) -> None:
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, CrewOutput) and id(item) not in seen:
                seen.add(id(item))
                events.extend(_crewai.tasks(plain(item.tasks_output), "flow"))

    for step, (_, result) in zip(steps, methods, strict=True):
        events.append(step)
        add_crews(result)
    for value in kept:
        add_crews(value)
    state = plain(flow.state)
    if flow.pending_feedback:
        stop = Stop(reason="needs_human")
    elif _private.is_due(flow, {step.name for step in steps}, {step.branch for step in steps if step.branch}):
        stop = Stop(detail="a method that was due has not finished")
    else:
        stop = _crewai.flow_stop(state)
        if flow.method_outputs[-1] is not None:
            events.append(_flows.result_message(flow.method_outputs[-1]))
    lacks = ["message", *(kind for kind in _crewai.LACKS if kind != "step")]
    return numbered(events, framework="crewai", stop=stop, state=state, lacks=lacks)
