"""An agent's turn: in a workflow, as a tool, or by itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agent_framework import Agent, AgentResponse, BaseAgent, FunctionalWorkflowAgent, ResponseStream, WorkflowAgent

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Message, Stop
from rolecall_agent_framework import team_map
from rolecall_agent_framework.people import decisions_in, from_person, prompt_of

_WORKFLOW_AGENTS = WorkflowAgent, FunctionalWorkflowAgent  # their agents speak for themselves


def server_name(tool: Any) -> str | None:
    """The name that an MCP tool's server gave it."""
    return (tool.additional_properties or {}).get("_mcp_remote_name")


class AgentTurnSpan(kit.TurnSpan):
    def __init__(self, outer: Scope, agent: Any, task: Any = None, node: str | None = None) -> None:
        def offered_names() -> dict[str, str]:
            tools = (tool for server in getattr(agent, "mcp_tools", ()) for tool in server.functions)
            return {server_name(tool) or tool.name: tool.name for tool in tools}

        caller = kit.Caller(kit.as_text(agent.name or node or "agent"), offered_names=offered_names)
        super().__init__(outer, "agent-framework", agent, caller, key=agent, prompt=prompt_of(task), node=node)
        self.scope = self.scope.child(self)
        self.handoffs: list[str] = []
        self.fault: str | None = None
        self._rejected: set[str] = set()
        if task is not None:
            for event in from_person(task):
                self.record_if_outermost(event)

    @classmethod
    def alone(cls, outer: Scope, agent: Any, task: Any, tools: Any) -> "AgentTurnSpan":
        """Of an agent that no workflow runs."""
        turn = cls(outer, agent, task)
        turn.declare(lambda: team_map.of_agent(agent, turn.scope.role, tools), task)
        return turn

    def note_rejections(self, given: Any) -> None:
        for call in (each.function_call for each in decisions_in(given) if not each.approved):
            if call.call_id not in self._rejected:  # each layer of `run` is given the same messages
                self._rejected.add(call.call_id)
                kit.ToolSpan(self.scope, call.name, call.arguments, call.call_id).deny("A person rejected this call.")

    def respond(self, response: Any) -> None:
        """With no response, or one that asks for input, it waits for a person."""
        scope, agent = self.scope, self.scope.speaker
        if response is None or response.user_input_requests:
            self.reply(None, waits=True)
            return
        if isinstance(agent, _WORKFLOW_AGENTS):
            self.finish(Stop(reason="completed"))
            return
        if isinstance(agent, Agent):
            kit.count_model_call(scope)
        target, *passed_over = dict.fromkeys(self.handoffs) or [""]  # the framework takes the first
        for other in passed_over:
            scope.record(kit.dropped_handoff(scope.role, other))
        texts = [message.text for message in response.messages if message.role == "assistant" and message.text]
        text = kit.as_text(texts[-1]) if texts else ""
        if target:
            said = kit.handoff(scope.role, target, text)
        else:
            said = Message(sender=scope.role, recipient=self.asker or "team", content=text)
        said.type = kit.plain((getattr(agent, "additional_properties", None) or {}).get("message_type"))
        try:
            said.data, said.fault = kit.plain(response.value), self.fault
        except ValueError:
            said.fault = "unparsed"
        self.reply(said)


async def force_answer(scope: Scope, original: Original, *args: Any) -> Any:
    """The agent has reached a limit on its tool calls, and was made to answer without them."""
    if turn := scope.context(AgentTurnSpan):
        turn.fault = "max_iter"
    return await original()


async def run_in_workflow(outer: Scope, original: Original, executor: Any, *args: Any, **kwargs: Any) -> Any:
    """Also for agents that only look like a `BaseAgent`."""
    async with AgentTurnSpan(outer, executor.agent, node=executor.id) as turn:
        response = await original(turn.scope)
        turn.respond(response)
        return response


def run(outer: Scope, original: Original, agent: Any, messages: Any = None, *args: Any, **options: Any) -> Any:
    turn = outer.context(AgentTurnSpan)
    if turn and outer.speaker is agent and outer.is_in_team:
        turn.note_rejections(messages)
        return original.call()
    if outer.framework_internal or not isinstance(agent, BaseAgent) or isinstance(agent, _WORKFLOW_AGENTS):
        return original.call()
    return (_stream if options.get("stream") else _answer)(outer, original, agent, messages)


async def _answer(made_in: Scope, original: Original, agent: Any, messages: Any) -> Any:
    if (outer := kit.consumer_scope(made_in)) is None:
        return await original.call()
    async with AgentTurnSpan.alone(outer, agent, messages, original.kwargs.get("tools")) as turn:
        turn.note_rejections(messages)
        with turn.scope.entered():
            response = await original.call(turn.scope)
        turn.respond(response)
        return response


def _stream(outer: Scope, original: Original, agent: Any, messages: Any) -> Any:
    """The turn lasts from here to the stream's result, so a stream that leaves its capture is halted with it."""
    turn = AgentTurnSpan.alone(outer, agent, messages, original.kwargs.get("tools")).__enter__()

    @contextmanager
    def part_of_the_turn() -> Iterator[None]:
        try:
            with turn.scope.entered():
                yield
        except StopAsyncIteration:
            raise
        except BaseException as error:
            turn.__exit__(type(error), error, None)
            raise

    with part_of_the_turn():
        turn.note_rejections(messages)
        stream = original.call(turn.scope)
    if not isinstance(stream, ResponseStream):  # an agent of the app's own may return a plain generator of updates
        stream = ResponseStream(stream, finalizer=AgentResponse.from_updates)
    return stream.with_pull_context_manager(part_of_the_turn).with_result_hook(turn.respond)
