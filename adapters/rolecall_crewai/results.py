"""A result in memory, read as a Run."""

from typing import Any

from crewai import CrewOutput, Flow, TaskOutput
from crewai.lite_agent import LiteAgentOutput  # type: ignore[attr-defined]

from rolecall._internal.kit import RolecallError, crewai_data, numbered, plain
from rolecall.run import Run, Stop, _AnyEvent
from rolecall_crewai import flows, versions


def dump(output: Any) -> dict[str, Any]:
    """A task's or an agent's output. Only chosen fields: CrewAI's own dumps can hold the API key."""
    fields = ("name", "description", "expected_output", "raw", "pydantic", "json_dict", "output_format", "messages")
    data: dict[str, Any] = plain({name: getattr(output, name, None) for name in fields})
    return data | {"agent": getattr(output, "agent", None) or getattr(output, "agent_role", "")}


def read(result: Any) -> Run | None:
    if isinstance(result, CrewOutput):
        return crewai_data.crew_run(plain(result))
    if isinstance(result, TaskOutput | LiteAgentOutput):
        return crewai_data.crew_run({"tasks_output": [dump(result)]})
    return _read_flow(result) if isinstance(result, Flow) else None


def _read_flow(flow: Any) -> Run:
    """A Flow keeps its methods' results and its state, so it shows only the crews whose output is in one of them."""
    methods = versions.finished_methods(flow)
    if not methods:
        raise RolecallError(f"{type(flow).__name__} has not run; read it after its kickoff")
    steps = [name and flows.step(flow, name, result) for name, result in methods]
    kept = flow._state.values() if isinstance(flow._state, dict) else vars(flow._state).values()
    events: list[_AnyEvent] = []
    seen: set[int] = set()

    def add_crews(value: Any) -> None:
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, CrewOutput) and id(item) not in seen:
                seen.add(id(item))
                events.extend(crewai_data.tasks(plain(item.tasks_output), "flow"))

    for step, (_, result) in zip(steps, methods, strict=True):
        if step:
            events.append(step)
        add_crews(result)
    for value in kept:
        add_crews(value)
    state, done = plain(flow._state), {step.name for step in steps if step}
    happened = done | {step.branch for step in steps if step and step.branch}
    waiting = [condition for name, condition in versions.conditions(flow).items() if name not in done]
    if getattr(flow, "pending_feedback", None):
        stop = Stop(reason="needs_human")
    elif not all(steps):
        stop = Stop(detail="before 1.15, a Flow does not keep which of its methods have finished")
    elif any(condition is None or condition.holds(happened) for condition in waiting):
        stop = Stop(detail="a method that was due has not finished")
    else:
        stop = crewai_data.flow_stop(state)
        if flow.method_outputs[-1] is not None:
            events.append(flows.result_message(flow.method_outputs[-1]))
    lacks = ["message", *(kind for kind in crewai_data.LACKS if kind != "step" or not all(steps))]
    return numbered(events, framework="crewai", stop=stop, state=state, lacks=lacks)
