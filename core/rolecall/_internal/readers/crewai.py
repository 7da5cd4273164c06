"""CrewAI's results, as plain data. The adapter uses the same functions on a live crew."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.readers.build import arguments_of, numbered, result_of
from rolecall._internal.values import as_text, plain
from rolecall.run import Message, Output, Run, Stop, ToolCall, ToolResult, _AnyEvent, _Kind

Dump = Mapping[str, Any]

DELEGATION = {fold("delegate_work_to_coworker"), fold("ask_question_to_coworker")}
# A result shows an agent's own native calls of its last attempt, but not its coworkers', nor ReAct ones.
LACKS: list[_Kind] = ["tool_call", "tool_result", "model_call", "approval", "step", "output"]
_FAILURES = ("Error executing tool", "Error: ", "Tool not found", "Tool execution blocked")


def role(name: Any) -> str:
    """Roles that come from YAML end with a newline."""
    return as_text(name).strip()


def task_name(name: str | None, description: str | None) -> str | None:
    """CrewAI names a task that has no name after its description."""
    return None if name in (None, "None", description) else as_text(name)


def brief(description: Any, context: Any) -> str:
    return "\n\n".join(as_text(part).strip() for part in (description, context) if part)


def dispatch(coordinator: str, agent: str, task: str | None, text: str | None) -> Message:
    return Message(sender=coordinator, recipient=agent, task=task, content=text)


def answer(output: Dump, coordinator: str) -> Message:
    """A task's output, as a message back."""
    data = plain(output.get("pydantic") or output.get("json_dict")) or None
    structured = output.get("pydantic") is not None or output.get("json_dict") is not None
    accepted = data.get("accepted") if isinstance(data, dict) else None
    return Message(
        sender=role(output["agent"]),
        recipient=coordinator,
        task=task_name(output.get("name"), output.get("description")),
        content=plain(output.get("raw")),
        data=data,
        accepted=accepted if isinstance(accepted, bool) else None,
        fault="unparsed" if output.get("output_format") in ("json", "pydantic") and not structured else None,
    )


def file_output(agent: str, path: str) -> Output:
    is_table = PurePath(path).suffix.lower() in (".csv", ".tsv", ".xlsx", ".xlsm")
    return Output(form="table" if is_table else "document", role=agent, path=plain(path))


def flow_stop(state: Any) -> Stop:
    """By convention, a Flow whose state ends with `accepted` false was rejected."""
    return Stop(reason="rejected" if isinstance(state, dict) and state.get("accepted") is False else "completed")


def tasks(outputs: Iterable[Dump], coordinator: str) -> Iterator[_AnyEvent]:
    for output in outputs:
        if output.get("raw") == "" and not output.get("expected_output") and not output.get("messages"):
            continue  # a conditional task that was skipped
        reply = answer(output, coordinator)
        yield dispatch(coordinator, reply.sender, reply.task, plain(output.get("description")))
        yield from _calls(output.get("messages") or (), reply.sender, list(output.get("tool_failures") or ()))
        yield reply


def _calls(messages: Iterable[Dump], agent: str, failures: list[Dump]) -> Iterator[_AnyEvent]:
    """The tool calls and delegations in an agent's conversation with its model."""
    asked: dict[str | None, tuple[str, Any]] = {}
    for entry in messages:
        for call in entry.get("tool_calls") or ():
            tool, arguments = call["function"]["name"], arguments_of(call["function"].get("arguments"))
            asked[call.get("id")] = tool, arguments
            if fold(tool) in DELEGATION:
                yield handoff(agent, arguments)
            else:
                yield ToolCall(role=agent, tool=tool, call_id=call.get("id"), arguments=arguments)
        if entry.get("role") == "tool" and entry.get("tool_call_id") in asked:
            tool, arguments = asked.pop(entry["tool_call_id"])
            content = as_text(entry.get("content"))
            failed = _take_failure(failures, agent, tool, arguments, content) or content.lstrip().startswith(_FAILURES)
            if fold(tool) not in DELEGATION:
                status: Any = "error" if failed else "ok"
                yield ToolResult(role=agent, tool=tool, call_id=entry["tool_call_id"], status=status, content=content)
            elif not failed and not content.lstrip().startswith("Error executing task"):
                yield Message(sender=handoff(agent, arguments).recipient or "", recipient=agent, content=content)
    for record in failures:  # of a coworker, of an earlier attempt, or of a call that the model wrote as text
        if fold(record["tool_name"]) not in DELEGATION:
            caller = role(record.get("agent_role") or agent)
            call = ToolCall(role=caller, tool=record["tool_name"], arguments=arguments_of(record.get("tool_args")))
            yield call
            yield result_of(call, as_text(record["failure"]["message"]), True)


def _take_failure(failures: list[Dump], agent: str, tool: str, arguments: Any, content: str) -> bool:
    """Removes the record of this call's failure, if there is one. A record has no call id.

    Its words are in the result, unless a hook changed that, and then only its arguments tell.
    """
    for record in failures:
        if fold(record["tool_name"]) == fold(tool) and fold(record.get("agent_role") or agent) == fold(agent):
            words = record["failure"]["message"]
            if (words and words in content) or arguments_of(record.get("tool_args")) == arguments:
                failures.remove(record)
                return True
    return False


def handoff(agent: str, arguments: Any) -> Message:
    given = arguments if isinstance(arguments, dict) else {"task": arguments}
    text = brief(given.get("task") or given.get("question"), given.get("context"))
    return Message(sender=agent, recipient=role(given.get("coworker") or "nobody"), content=text, handoff=True)


def is_output(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tasks_output"), list)


def crew_run(dump: Dump) -> Run:
    """A `CrewOutput`. One exists only if the crew ran to its end."""
    events = list(tasks(dump["tasks_output"], "crew"))
    return numbered(events, framework="crewai", stop=Stop(reason="completed"), lacks=LACKS)
