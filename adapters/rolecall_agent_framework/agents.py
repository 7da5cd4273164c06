"""An agent's turn: in a workflow, as a tool, or by itself."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from agent_framework import Agent, FunctionalWorkflowAgent, WorkflowAgent

from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.runtime.failures import Attempt, settle, watch
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.spans import Team
from rolecall._internal.values import as_text, plain
from rolecall.run import Message, Step, Stop
from rolecall_agent_framework import private as _private
from rolecall_agent_framework.people import from_person, prompt_of


def install(patches: Patches) -> None:
    patches.wrap(Agent, "run", _run)
    patches.around(*_private.FORCE_ANSWER, _force_answer)
    for owner, name in _private.RUN_AGENT:  # also for agents that are no `Agent`
        patches.around(owner, name, _in_workflow)


class _Turn:
    def __init__(self, outer: Scope, agent: Any, task: Any = None, node: str | None = None) -> None:
        self.agent, self.team = agent, Team(outer, "agent-framework", agent)
        self.handoffs: list[str] = []
        self.faults: list[str] = []
        self.outer = outer
        self.asker = outer.notes.get("asker")
        role = as_text(agent.name or node or "agent")
        self.attempt = Attempt(role, prompt_of(task))
        self.scope = watch(self.team.scope).but(  # its middleware may catch errors
            Caller(role), node, speaking=agent, handoffs=self.handoffs, faults=self.faults, asker=None
        )
        if task is not None:
            for event in from_person(task):
                self.team.record_if_outermost(event)
        if node:
            self.scope.record(Step(name=node))

    def finish(self, response: Any) -> None:
        """With no response, or one that asks for input, it waits for a person."""
        scope = self.scope
        scope.raise_if_halted()
        self.attempt.succeed(self.outer)
        settle(scope)
        if response is None or response.user_input_requests:
            self.team.finish(Stop(reason="needs_human", by=scope.role))
            return
        if isinstance(self.agent, WorkflowAgent | FunctionalWorkflowAgent):  # its agents have spoken for themselves
            self.team.finish(Stop(reason="completed"))
            return
        if isinstance(self.agent, Agent):
            scope.count_model_call()
        target = self.handoffs[-1] if self.handoffs else None
        texts = [message.text for message in response.messages if message.role == "assistant" and message.text]
        try:
            data, fault = plain(response.value), next(iter(self.faults), None)
        except ValueError:
            data, fault = None, "unparsed"
        stated = (getattr(self.agent, "additional_properties", None) or {}).get("message_type")
        text = as_text(texts[-1]) if texts else f"Transferred to {target}." if target else ""
        recipient = target or self.asker or "team"
        scope.record(
            Message(
                sender=scope.role,
                recipient=recipient,
                type=plain(stated),
                content=text,
                data=data,
                handoff=bool(target),
                fault=fault,
            )
        )
        self.team.finish(Stop(reason="completed", by=scope.role))


def _force_answer(scope: Scope, outcome: Outcome, *args: Any) -> Iterator[None]:
    """The agent has reached a limit on its tool calls, and was made to answer without them."""
    scope.notes.get("faults", []).append("max_iter")
    yield


def _in_workflow(outer: Scope, outcome: Outcome, executor: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    outer.raise_if_halted()
    turn = _Turn(outer, executor.agent, node=executor.id)
    with turn.team, turn.scope.entered():
        yield
        turn.finish(outcome.value)


def _run(original: Callable[..., Any], agent: Any, messages: Any = None, **options: Any) -> Any:
    outer = current()
    if outer is None or outer.notes.get("speaking") is agent or outer.notes.get("backstage"):
        return original(agent, messages, **options)
    if not options.get("stream"):
        return _answer(outer, agent, messages, lambda: original(agent, messages, **options))
    turn = _Turn(outer, agent, messages)

    @contextmanager
    def pulling() -> Iterator[None]:
        try:
            with turn.scope.entered():
                yield
        except StopAsyncIteration:
            raise
        except BaseException as error:
            turn.attempt.fail(outer)
            turn.team.__exit__(type(error), error, None)
            raise

    return original(agent, messages, **options).with_pull_context_manager(pulling).with_result_hook(turn.finish)


async def _answer(outer: Scope, agent: Any, messages: Any, start: Callable[[], Awaitable[Any]]) -> Any:
    turn = _Turn(outer, agent, messages)
    with turn.attempt.running(outer), turn.team, turn.scope.entered():
        turn.scope.raise_if_halted()
        response = await start()
        turn.finish(response)
        return response
