"""An agent at work: on a task, for a coworker, or kicked off by itself."""

import asyncio
import json
import re
from dataclasses import dataclass, replace
from typing import Any

from crewai import Agent

from rolecall._internal import kit
from rolecall._internal.kit import Call, Original, Reply, Scope, as_text, crewai_data
from rolecall.run import Stop
from rolecall_crewai import requests, team_map, versions
from rolecall_crewai.results import dump
from rolecall_crewai.state import Assignment, Coordinator, TurnState

_DELEGATE = versions.offered_name("Delegate work to coworker")


@dataclass
class _Worker(kit.Caller):
    def adapt(self, reply: Reply, request: kit.Request, role_names: kit.RoleNames) -> list[Reply]:
        if reply.handoff:
            coworker = self.peer(reply.handoff, role_names)
            arguments = {"task": reply.text or "Take this over.", "context": "", "coworker": coworker}
            reply = replace(reply, text=None, calls=(*reply.calls, Call(_DELEGATE, arguments)), handoff=None)
        is_react = not request.tools and ("Action Input:" in request.text or "Final Answer:" in request.text)
        if not (is_react and reply.calls):
            return [reply]
        # Without function calling, a model writes its calls as text, one at a time.
        return [replace(reply, text=_react(reply.text, call), calls=()) for call in reply.calls]


def _react(thought: str | None, call: Call) -> str:
    arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)
    return f"Thought: {thought or 'I need a tool.'}\nAction: {call.tool}\nAction Input: {arguments}"


async def _take_turn(outer: Scope, original: Original, agent: Any, work: Assignment, shape: Any = None) -> Any:
    turn = TurnState(agent, work)
    worker = _Worker(
        crewai_data.role(agent.role),
        peers=[crewai_data.role(peer.role) for peer in getattr(getattr(agent, "crew", None), "agents", ())],
        offered_names=lambda: {versions.server_name(tool) or name: name for name, tool in turn.tools.items()},
        output_type=shape or getattr(work.task, "output_pydantic", None) or getattr(work.task, "output_json", None),
        own_texts=lambda: _own_texts(agent, work),
    )
    async with kit.TurnSpan(outer, "crewai", agent, worker, retries=True) as span:
        scope = span.scope.child(turn, work)
        requests.offer(scope, [*(getattr(work.task, "tools", None) or ()), *(agent.tools or ())])
        result = await original(scope)
        requests.close(scope, turn)
        kit.count_model_call(scope)
        span.reply(None)  # it raises if the Run is halted: an agent that was refused everything may make up an answer
    return result


def _own_texts(agent: Any, work: Assignment) -> dict[str, str]:
    templates = (getattr(agent, f"{part}_template", None) or "" for part in ("system", "prompt", "response"))
    pieces = (piece for each in templates for piece in re.split(r"\{+.*?\}+", each))
    texts = dict.fromkeys([agent.backstory, *pieces, *work.given], "")
    texts[agent.goal] = "Your goal" if agent.backstory else ""
    if work.task is not None:
        texts |= {work.task.expected_output: "Expected output", work.task.description: ""}
    return {text.strip(): heading for text, heading in texts.items() if text and text.strip()}


async def execute_task(
    outer: Scope, original: Original, agent: Any, task: Any, context: Any = None, tools: Any = None
) -> Any:
    work, turn = outer.context(Assignment), outer.context(TurnState)
    if outer.framework_internal or (turn and turn.work.task is task):  # it calls itself again after an error
        return await original()
    if work and work.task is task:
        work.attempt(outer)
        return await _take_turn(outer, original, agent, work)
    text = crewai_data.brief(task.description, context)
    return await _work_alone(outer, original, agent, Assignment(task), text, [task.description, context])


async def _work_alone(
    outer: Scope, original: Original, agent: Any, work: Assignment, text: str, given: Any, shape: Any = None
) -> Any:
    """Work that no `Task` frames: a coworker's, or that of an agent which the app calls itself."""
    role, delegation = crewai_data.role(agent.role), outer.context(_Delegation)
    work.given = kit.texts_in(given)
    async with kit.TeamSpan(outer.child(without=(_Delegation,)), "crewai") as team:
        if delegation:
            sender = delegation.sender
        else:
            sender = Coordinator.of(outer).role if team.is_nested else "user"
            team.declare(lambda: team_map.of_agent(agent, work.task), given)
            team.scope.record(crewai_data.dispatch(sender, role, None, text))
        result = await _take_turn(team.scope, original, agent, work, shape)
        if hasattr(result, "raw"):
            output = dump(result) | {"output_format": "pydantic" if shape else "raw"}
        else:
            output = {"raw": as_text(result), "pydantic": None if isinstance(result, str) else result}
        reply = crewai_data.answer(output | {"agent": role}, sender)
        reply.fault = work.fault or reply.fault
        team.finish(Stop(reason="completed"), last=reply)
    return result


async def kickoff(
    outer: Scope, original: Original, agent: Any, messages: Any, response_format: Any = None, *args: Any, **kwargs: Any
) -> Any:
    turn = outer.context(TurnState)
    # Before 1.9, an agent's kickoff goes on in a LiteAgent of the same role.
    goes_on = turn and turn.work.task is None and turn.agent.role == agent.role and not outer.in_tool
    if outer.framework_internal or goes_on or kwargs.get("from_checkpoint") or _only_makes_a_coroutine(agent, original):
        return await original()
    text = messages if isinstance(messages, str) else "\n\n".join(as_text(each.get("content")) for each in messages)
    return await _work_alone(outer, original, agent, Assignment(None), as_text(text), messages, response_format)


def _only_makes_a_coroutine(agent: Any, original: Original) -> bool:
    """From 1.9, `Agent.kickoff` inside an event loop hands back the coroutine of `kickoff_async`."""
    if original.is_async or not (isinstance(agent, Agent) and hasattr(agent, "_execute_and_build_output")):
        return False
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


async def attempt_kickoff(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    if not scope.framework_internal and (turn := scope.context(TurnState)):
        turn.work.attempt(scope)
    return await original()


@dataclass(frozen=True)
class _Delegation:
    sender: str


async def delegate(outer: Scope, original: Original, tool: Any, agent_name: Any, task: str, context: Any = None) -> Any:
    """The coworker's reply is recorded where it works, so a failure that the tool swallows leaves no reply."""
    wanted = tool.sanitize_agent_name(agent_name or "")
    coworker = next((each.role for each in tool.agents if tool.sanitize_agent_name(each.role) == wanted), None)
    message = crewai_data.handoff(outer.role, {"task": task, "context": context, "coworker": coworker or agent_name})
    message.fault = None if coworker else "unrouted"
    with kit.HandoffSpan(outer, versions.offered_name(tool.name), message.recipient or "") as handoff:
        if handoff.refusal:
            return handoff.refusal
        outer.record(message)
        return await original(handoff.scope.child(_Delegation(outer.role)))


async def take_planned_step(scope: Scope, original: Original, executor: Any, todo: Any, *args: Any, **more: Any) -> Any:
    """CrewAI goes on to the next step of a plan whether or not this one failed."""
    result = await original(scope.child(team_runs=kit.every_tool))
    attempt = kit.Attempt(scope.role, todo.description)
    if scope.team_failures and not scope.framework_internal:
        if result.success:
            scope.team_failures.succeeded(attempt)
        else:
            scope.team_failures.failed(attempt)
    return result


async def review(outer: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    """A task with `human_input=True` asks a person about the agent's answer."""
    return await original(outer.child(kit.Review()))


async def read_line(scope: Scope, original: Original) -> str:
    """It reads standard input directly, past the `input` that a capture answers."""
    return await asyncio.to_thread(input)


async def force_answer(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    if not scope.framework_internal and (turn := scope.context(TurnState)):
        requests.settle(scope, turn)
        turn.work.fault = "max_iter"
    return await original()
