"""An agent at work: on a task, for a coworker, or kicked off by itself."""

import asyncio
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from crewai import Agent
from crewai.lite_agent import LiteAgent

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.providers.exchange import Call, Caller, Reply, Request
from rolecall._internal.readers import crewai as _crewai
from rolecall._internal.runtime.failures import watch
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.tool_span import refuse_handoff
from rolecall._internal.values import as_text, plain
from rolecall.run import Step, Stop
from rolecall_crewai import private as _private
from rolecall_crewai.flows import enter, is_backstage


@dataclass
class Work:
    """One task, over all of its attempts."""

    task: Any
    attempts: int = 0
    fault: str | None = None

    def attempt(self, scope: Scope) -> None:
        self.attempts, self.fault = self.attempts + 1, None
        if self.attempts > 1:  # only the attempt that the guardrail lets through is the task's message
            scope.record(Step(name="guardrail", branch="retry"))


@dataclass
class _Worker(Caller):
    def adapt(self, reply: Reply, request: Request, role_names: RoleNames) -> list[Reply]:
        if reply.handoff:
            arguments = {
                "task": reply.text or "Take this over.",
                "context": "",
                "coworker": self.peer(reply.handoff, role_names),
            }
            reply = replace(
                reply, text=None, calls=(*reply.calls, Call("delegate_work_to_coworker", arguments)), handoff=None
            )
        if request.tools or "Action Input:" not in request.text or not reply.calls:
            return [reply]
        # A model without function calling writes its calls as ReAct text, one at a time.
        return [replace(reply, text=_react(reply.text, call), calls=()) for call in reply.calls]


def _react(thought: str | None, call: Call) -> str:
    arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)
    return f"Thought: {thought or 'I need a tool.'}\nAction: {call.tool}\nAction Input: {arguments}"


def install(patches: Patches) -> None:
    patches.around(Agent, "execute_task", _execute_task)
    patches.around(Agent, "aexecute_task", _execute_task)
    patches.around(Agent, "kickoff", _kickoff_unless_async)
    patches.around(Agent, "kickoff_async", _kickoff)
    patches.around(LiteAgent, "kickoff", _kickoff)
    patches.around(*_private.DELEGATE, _delegate)
    patches.wrap(*_private.READ_LINE, _read_line)
    for executor, name in _private.REVIEWS:
        patches.around(executor, name, _review)
    for owner, name in _private.KICKOFF_ATTEMPTS:
        patches.around(owner, name, _kickoff_attempt)
    for module, name in _private.FORCE_ANSWER:
        patches.around(module, name, _force_answer)


def dump(output: Any) -> dict[str, Any]:
    """A task's or an agent's output. Only chosen fields: CrewAI's own dumps can hold the API key."""
    fields = ("name", "description", "expected_output", "raw", "pydantic", "json_dict", "output_format", "messages")
    data: dict[str, Any] = plain({name: getattr(output, name, None) for name in fields})
    return data | {"agent": getattr(output, "agent", None) or getattr(output, "agent_role", "")}


def _turn(outer: Scope, agent: Any, work: Work) -> Iterator[None]:
    peers = [_crewai.role(peer.role) for peer in getattr(getattr(agent, "crew", None), "agents", ())]
    worker = _Worker(_crewai.role(agent.role), peers=peers)
    for tool in (*(getattr(work.task, "tools", None) or ()), *(agent.tools or ())):
        worker.tools[_private.sanitize_tool_name(tool.name)] = None
    # Never settled: CrewAI tries again with other prompts, and if it gives up there is no reply.
    with watch(outer).but(worker, task=work, working=work, asker=None, attempt=None).entered() as scope:
        scope.raise_if_halted()
        yield
        scope.raise_if_halted()  # an agent that was refused everything may still make up an answer
        scope.count_model_call()


def _execute_task(
    outer: Scope, outcome: Outcome, agent: Any, task: Any, context: Any = None, tools: Any = None
) -> Iterator[None]:
    work: Any = outer.notes.get("task")
    own = work is not None and work.task is task
    if is_backstage(outer) or (own and outer.notes.get("working") is work):  # it calls itself again after an error
        yield
    elif own:
        work.attempt(outer)
        yield from _turn(outer, agent, work)
    else:
        yield from _alone(outer, outcome, agent, Work(task), _crewai.brief(task.description, context))


def _alone(outer: Scope, outcome: Outcome, agent: Any, work: Work, text: str, shape: Any = None) -> Iterator[None]:
    """Work that no `Task` frames: a coworker's, or that of an agent which the app calls itself."""
    role, asker = _crewai.role(agent.role), outer.notes.get("asker")
    with enter(outer) as team:
        sender = asker or (outer.notes.get("coordinator", "crew") if team.nested else "user")
        if not asker:
            team.scope.record(_crewai.dispatch(sender, role, None, text))
        yield from _turn(team.scope, agent, work)
        result = outcome.value
        if hasattr(result, "raw"):
            output = dump(result) | {"output_format": "pydantic" if shape else "raw"}
        else:
            output = {"raw": as_text(result), "pydantic": None if isinstance(result, str) else result}
        reply = _crewai.answer(output | {"agent": role}, sender)
        reply.fault = work.fault or reply.fault
        team.scope.record(reply)
        team.finish(Stop(reason="completed"))


def _kickoff(
    outer: Scope, outcome: Outcome, agent: Any, messages: Any, response_format: Any = None, *args: Any, **kwargs: Any
) -> Iterator[None]:
    if is_backstage(outer) or kwargs.get("from_checkpoint"):
        yield
        return
    text = messages if isinstance(messages, str) else "\n\n".join(as_text(each.get("content")) for each in messages)
    yield from _alone(outer, outcome, agent, Work(None), as_text(text), response_format)


def _kickoff_attempt(outer: Scope, outcome: Outcome, *args: Any, **kwargs: Any) -> Iterator[None]:
    if not is_backstage(outer) and (work := outer.notes.get("working")):
        work.attempt(outer)
    yield


def _kickoff_unless_async(outer: Scope, outcome: Outcome, *args: Any, **kwargs: Any) -> Iterator[None]:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        in_loop = False
    else:
        in_loop = True  # it only hands back the coroutine of `kickoff_async`
    yield from [None] if in_loop else _kickoff(outer, outcome, *args, **kwargs)


def _delegate(
    outer: Scope, outcome: Outcome, tool: Any, agent_name: Any, task: str, context: Any = None
) -> Iterator[None]:
    """The coworker's reply is recorded where it works, so a failure that the tool swallows leaves no reply."""
    wanted = tool.sanitize_agent_name(agent_name or "")
    coworker = next((each.role for each in tool.agents if tool.sanitize_agent_name(each.role) == wanted), None)
    message = _crewai.handoff(outer.role, {"task": task, "context": context, "coworker": coworker or agent_name})
    message.fault = None if coworker else "unrouted"
    if why := refuse_handoff(outer, _private.sanitize_tool_name(tool.name), message.recipient or ""):
        outcome.value = why
    else:
        outer.record(message)
    with outer.but(asker=outer.role).entered():
        yield


def _review(outer: Scope, outcome: Outcome, *args: Any) -> Iterator[None]:
    """`human_input=True`."""
    with outer.but(reviews=True).entered():
        yield


def _force_answer(outer: Scope, outcome: Outcome, *args: Any, **kwargs: Any) -> Iterator[None]:
    if work := outer.notes.get("working"):
        work.fault = "max_iter"
    yield


async def _read_line(original: Callable[[], Any]) -> Any:
    """It reads standard input directly, past the `input` that a capture answers."""
    return await (asyncio.to_thread(input) if current() else original())
