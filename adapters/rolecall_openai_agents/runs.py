"""One `Runner.run`: its task, its guardrails, its answer, and why it stopped."""

from asyncio import CancelledError
from contextlib import ExitStack
from typing import Any

from agents import InputGuardrail, InputGuardrailTripwireTriggered, MaxTurnsExceeded, OutputGuardrailTripwireTriggered

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, as_text
from rolecall.run import Approval, Message, Step, Stop
from rolecall_openai_agents import team_map
from rolecall_openai_agents.calls import Calls
from rolecall_openai_agents.tools import AgentTool


class AgentRun(kit.TeamSpan):
    def __init__(self, outer: Scope, agent: Any, given: Any, options: dict[str, Any]) -> None:
        waiting = given.get_interruptions() if hasattr(given, "get_interruptions") else []  # of a `RunState`
        self._waiting_key, prompt = waiting[0].call_id if waiting else object(), "\n".join(kit.texts_in(given))
        super().__init__(outer, "openai-agents", self._waiting_key, as_text(agent.name), prompt, shares_run=True)
        self.declare(lambda: team_map.of_agent(agent, options.get("max_turns", 10)), given)
        self.scope = self.scope.child(self, without=(Calls,), asker=None)
        self._asker, self._as_tool, self._speaking = outer.asker, outer.context(AgentTool), self.scope
        self.tools: set[str] = set()
        self._turns: list[Calls] = []
        self.answer: Message | None = None
        self.fault: str | None = None  # of an answer that an error handler gave
        self.guardrail_error: Exception | None = None  # which a stream raises only to its consumer
        self.tripped_input_guardrail: str | None = None
        last = given[-1] if isinstance(given, list) and given else given
        if isinstance(last, str) or (isinstance(last, dict) and last.get("role") == "user"):
            self.record_task("\n".join(kit.texts_in(last)), as_text(agent.name))

    def _runs_tool(self, tool: str, offer: kit.Offer) -> bool:
        """The app's own code may offer a model other tools, in a hook or a `Model` class."""
        return tool in self.tools or tool not in offer.tools or tool.startswith("transfer_to_")

    def begin_turn(self, agent: Any, calls: Calls) -> Scope:
        if self.answer:  # input that was queued meanwhile makes the agent go on
            self.scope.record(self.answer)
        self.answer = None
        self.scope.raise_if_halted()
        if self._speaking.speaker is not agent:
            handoffs = {each.agent_name: each.tool_name for each in agent.handoffs if hasattr(each, "tool_name")}
            caller = kit.Caller(as_text(agent.name), handoff_tools=handoffs)
            self._speaking = self.scope.child(caller=caller, speaker=agent, team_runs=self._runs_tool)
            self.tools.update(handoffs.values())
        self._turns.append(calls)
        return self._speaking.child(calls, kit.TeamCalls(calls.of_functions.values))

    def note_answer(self, output: Any, fault: str | None = None) -> None:
        text, data = as_text(output), None if isinstance(output, str) else kit.plain(output)
        self.answer = Message(sender=self._speaking.role, recipient=self._asker or "team", content=text, data=data)
        self.answer.fault = self.fault or fault or (None if text.strip() else "empty")

    def judge_guardrail(self) -> None:
        """Input guardrails run beside the first turn, which some versions finish even after one has tripped."""
        spans = (each.latest for calls in self._turns for each in calls.requests.values())
        executed = next((each.call.tool for each in spans if each and each.status != "denied"), None)
        if executed and self.tripped_input_guardrail:
            self.scope.record(Step(name=self.tripped_input_guardrail, branch=executed, fault="too_late"))
            self.tripped_input_guardrail = None

    async def follow(self, original: Original, stream: Any = None) -> Any:
        try:
            result = await original(self.scope)
        except BaseException as error:
            await self._fail(error)
            raise
        has_ended = self.answer or self.fault or getattr(stream, "interruptions", None)
        if stream and (self.guardrail_error or stream._stored_exception or not has_ended):
            is_at_limit = stream.max_turns is not None and stream.current_turn > stream.max_turns
            silent = MaxTurnsExceeded(f"Max turns ({stream.max_turns}) exceeded") if is_at_limit else CancelledError()
            await self._fail(stream._stored_exception or silent)
        else:
            async with self:
                self._finish(stream or result)
        return result

    async def _fail(self, error: BaseException) -> None:
        error = self.guardrail_error or error
        if isinstance(error, MaxTurnsExceeded):
            self.end(Stop(reason="max_turns", detail=as_text(str(error))), ended_well=True)
        elif type(error).__name__.endswith("GuardrailTripwireTriggered"):
            self.end(Stop(reason="rejected", detail=as_text(str(error))), ended_well=True)
        await self.__aexit__(None, error, None)

    def _finish(self, result: Any) -> None:
        if self.fault:
            self.note_answer(result.final_output)
        waiting = getattr(result, "interruptions", None) or []
        for each in waiting:
            call: Any = {"role": as_text(each.agent.name), "tool": each.name, "call_id": each.call_id}
            self.record_if_outermost(Approval(decision="pending", **call))
        self.finish(Stop(reason="needs_human" if waiting else "completed", by=self._speaking.role), last=self.answer)
        if waiting:
            self.scope.alias_waiting_team(self._waiting_key, waiting[0].call_id)
            if self._as_tool:
                self._as_tool.waits = True


async def run(outer: Scope, original: Original, runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
    return await AgentRun(outer, starting_agent, input, options).__enter__().follow(original)


def run_streamed(outer: Scope, original: Original, runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
    """The run begins here and goes on in a task, so one that leaves its capture is halted with it."""
    with ExitStack() as unless_started:
        this = unless_started.enter_context(AgentRun(outer, starting_agent, input, options))
        result = original.call(this.scope)
        unless_started.pop_all()
    task = getattr(result, "run_loop_task", None) or result._run_impl_task
    task.add_done_callback(lambda task: this.end(Stop(reason="cancelled")))  # if that was before its first step
    return result


async def stream(scope: Scope, original: Original, *args: Any, streamed_result: Any, **kwargs: Any) -> Any:
    if (this := scope.context(AgentRun)) is None or scope.in_tool:
        return await original()  # its first turn is refused
    try:
        return await this.follow(original, streamed_result)
    except kit.RolecallError as error:
        streamed_result._stored_exception = error  # its consumer may have had the last event already
        raise


async def offer(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    tools = await original()
    if this := scope.context(AgentRun):
        this.tools.update(each.name for each in tools)
    return tools


async def check(scope: Scope, original: Original, guardrail: Any, *args: Any, **kwargs: Any) -> Any:
    """An agent that a guardrail runs speaks as itself, under the guardrail's name."""
    if (this := scope.context(AgentRun)) is None:
        return await original()
    name, is_input = as_text(guardrail.get_name()), isinstance(guardrail, InputGuardrail)
    try:
        result = await original(scope.child(under=name))
    except Exception as error:
        this.guardrail_error = error
        raise
    if result.output.tripwire_triggered:
        scope.record(Step(name=name, branch="tripped"))
        kind = InputGuardrailTripwireTriggered if is_input else OutputGuardrailTripwireTriggered
        this.guardrail_error, this.tripped_input_guardrail = kind(result), name if is_input else None
        this.judge_guardrail()
    return result


async def handle_error(scope: Scope, original: Original, *, error: Any, **kwargs: Any) -> Any:
    """The app's `error_handlers` turn an error into a normal result."""
    if (result := await original()) is not None and (this := scope.context(AgentRun)):
        faults = {"MaxTurnsExceeded": "max_iter", "ModelRefusalError": "refused", "ModelBehaviorError": "unparsed"}
        this.fault = faults.get(type(error).__name__, "failed")
    return result


async def realtime_call(outer: Scope, original: Original, session: Any, *args: Any, **given: Any) -> Any:
    """Of a realtime session, only the tools are seen."""
    agent = given.get("agent_snapshot") or session._current_agent
    async with kit.TurnSpan(outer, "openai-agents", agent, kit.Caller(as_text(agent.name)), shares_run=True) as turn:
        await original(turn.scope)
        turn.reply(None)


async def trace(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    """An app's `set_tracing_disabled(False)` wins over the environment."""
    if scope.backend.sealed:
        original.kwargs["disabled"] = True
    return await original()
