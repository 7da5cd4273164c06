"""An agent's run, which is one turn: by itself, inside a tool, or taking over from an output function."""

import asyncio
import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import DeferredToolRequests, ModelRetry, UsageLimitExceeded
from pydantic_ai.messages import ModelResponse, UserPromptPart

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Approval, Message, Stop
from rolecall_pydantic_ai import team_map
from rolecall_pydantic_ai.names import role_of
from rolecall_pydantic_ai.offered import AgentCaller


@dataclass
class OutputCall:
    """An output function is running. An agent that it starts takes over."""

    scope: Scope
    tool: str
    call_id: str | None
    targets: list[str] = field(default_factory=list)

    def check(self, target: str) -> None:
        with kit.HandoffSpan(self.scope, self.tool, target, self.call_id) as handoff:
            if handoff.refusal:
                raise ModelRetry(handoff.refusal)


class AgentTurnSpan(kit.TurnSpan):
    def __init__(self, outer: Scope, agent: Any, prompt: str, results: Any) -> None:
        """`results` are for the deferred calls of an earlier run, whose Run then goes on."""
        self.caller = AgentCaller(role_of(agent))
        self.key = frozenset([*results.approvals, *results.calls]) if results else object()
        super().__init__(outer, "pydantic-ai", agent, self.caller, key=self.key, prompt=prompt, shares_run=True)
        self.scope = self.scope.child(self, without=(OutputCall, kit.ToolRequest), team_runs=self.caller.runs_itself)
        self.seen: set[str | None] = set()  # the ids of the calls that have got as far as their tools
        self.taken_over_by: str | None = None
        if results:
            outer.succeeded(self._wait_for(self.key))

    def respond(self, run: Any, *streamed: Any) -> None:
        scope, output = self.scope, run.result.output
        replies = [each for each in (*run.new_messages(), *streamed) if isinstance(each, ModelResponse)]
        if replies:
            kit.count_model_call(scope)
        if isinstance(output, DeferredToolRequests):
            return self._wait(output)
        if replies:
            for call in replies[-1].tool_calls:
                self._check_last_call(call, run)
        if self.taken_over_by:
            return self.finish(Stop(reason="completed", by=self.taken_over_by))
        said = Message(sender=scope.role, recipient=self.asker or "team", content=kit.as_text(output))
        said.data = None if isinstance(output, str) else kit.plain(output)
        if replies and not any(str(getattr(part, "content", part)).strip() for part in replies[-1].parts):
            said.fault = "empty" if output is not None else None  # 1.x puts an earlier text in a blank reply's place
        self.reply(said)

    def _check_last_call(self, call: Any, run: Any) -> None:
        """Beside the final answer, a call is dropped, or else no model sees its result."""
        name, scope = call.tool_name, self.scope
        function = self.caller.output_functions.get(name)
        is_meant = function or name == run.result._output_tool_name or run.ctx.deps.end_strategy == "exhaustive"
        if name in self.caller.answer_tools or (is_meant and call.tool_call_id in self.seen):
            return
        if function and (targets := team_map.handoff_targets(function)):
            scope.record(kit.dropped_handoff(scope.role, targets[0]))
        else:
            scope.record(kit.dropped_call(scope.role, team_map.name_of(function) if function else name))

    def _wait(self, asked: Any) -> None:
        scope, key = self.scope, frozenset(call.tool_call_id for call in (*asked.approvals, *asked.calls))
        for call in asked.approvals:
            self.record_approval(call, "pending")
        self.reply(None, waits=True)
        scope.alias_waiting_team(self.key, key)
        if self.asker:  # the tool around it may return as if the work was done
            self._outer.failed(self._wait_for(key))

    def _wait_for(self, call_ids: Any) -> kit.Attempt:
        return kit.Attempt(self.scope.role, " ".join(sorted(call_ids)), "unrouted")

    def record_approval(self, call: Any, decision: Any) -> None:
        scope, tool, by = self.scope, self.caller.own_name(call.tool_name), None if decision == "pending" else "user"
        scope.record(Approval(decision=decision, role=scope.role, tool=tool, call_id=call.tool_call_id, by=by))


def tether_stream(scope: Scope, original: Original, /, *args: Any, **kwargs: Any) -> Any:
    """Ties a stream to the capture in which it is made."""
    made = kit.tether(scope, original)
    return made if hasattr(made, "__aiter__") else _tethered(scope, made)


@asynccontextmanager
async def _tethered(made_in: Scope, manager: Any) -> AsyncIterator[Any]:
    scope = kit.consumer_scope(made_in)
    with scope.entered() if scope else nullcontext():
        async with manager as stream:
            task = asyncio.current_task()
            if not inspect.iscoroutine(task and task.get_coro()):
                _end_with_the_stream(stream, task)
            yield stream


def _end_with_the_stream(stream: Any, task: Any) -> None:
    """An early `run_stream_sync` drops its generator, which `task` keeps, and never leaves the `with` block."""
    complete, scope = getattr(stream, "_on_complete", None), kit.current()
    turn = scope.context(AgentTurnSpan) if scope else None

    async def complete_the_turn(kept: Any = task) -> None:
        assert turn and complete
        with turn.scope.entered():
            await complete()
        turn.respond(turn.caller.run, stream.response)

    if turn and complete:
        stream._on_complete = complete_the_turn


@asynccontextmanager
async def iterate(made_in: Scope, original: Original, agent: Any, /, user_prompt: Any = None, **options: Any) -> Any:
    """Every way of running an agent goes through `iter`."""
    __tracebackhide__ = True
    if (outer := kit.consumer_scope(made_in)) is None:
        async with original.function(*original.args, **original.kwargs) as run:
            yield run
        return
    latest_parts = [part for message in (options.get("message_history") or [])[-1:] for part in message.parts]
    task = user_prompt or [part.content for part in latest_parts if isinstance(part, UserPromptPart)]
    parts = task if isinstance(task, list | tuple) else [task]
    prompt = kit.as_text("\n".join(part for part in parts if isinstance(part, str)))
    if (output := outer.context(OutputCall)) and outer.in_tool == output.tool:
        output.check(role := role_of(agent))
        output.targets.append(role)
        output.scope.record(Message(sender=outer.role, recipient=role, content=prompt, handoff=True))
        outer = outer.child(asker=None)
    async with AgentTurnSpan(outer, agent, prompt, options.get("deferred_tool_results")) as turn:
        turn.declare(lambda: team_map.of_agent(agent, options.get("toolsets"), options.get("usage_limits")), prompt)
        if prompt:
            turn.record_task(prompt, turn.scope.role)
        try:
            with turn.scope.entered():
                async with original.call(turn.scope) as run:
                    turn.caller.watch(run)
                    yield run
        except UsageLimitExceeded as error:
            turn.end(Stop(reason="max_turns" if "request_limit" in str(error) else "budget", detail=str(error)))
            raise
        if run.result:
            turn.respond(run)
        else:
            outer.failed(kit.Attempt(turn.scope.role, prompt, by_team=True))  # for a team around it
            turn.finish(Stop(reason="cancelled", detail=f"the app left {turn.scope.role}'s run before its result"))
