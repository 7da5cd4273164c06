"""What the SDK calls a turn: one model request, and the tools and the handoff that its reply asks for."""

import sys
from typing import Any

from agents import Agent, ItemHelpers, ToolCallOutputItem

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, as_text
from rolecall.run import Approval
from rolecall_openai_agents.calls import STRUCTURED_OUTPUT, Calls, outputs_in
from rolecall_openai_agents.runs import AgentRun


async def take(outer: Scope, original: Original, *args: Any, **given: Any) -> Any:
    """Also the rest of a turn that has waited for a person."""
    agents = (getattr(each, "public_agent", each) for each in (*args, *given.values()))
    agent, run, calls = next(each for each in agents if isinstance(each, Agent)), outer.context(AgentRun), Calls()
    if run is None or outer.in_tool:
        raise kit.refuse_unseen_start(outer, f"the agent {agent.name}")
    scope = run.begin_turn(agent, calls)
    if reply := given.get("processed_response"):
        calls.expect(scope, reply, outputs_in(given["original_pre_step_items"]))
    try:
        step = await original(scope)
    except Exception as error:
        calls.deny_unexecuted(scope, dict.fromkeys(calls.requests, str(error)))
        raise
    finally:
        run.judge_guardrail()
    calls.deny_unexecuted(scope, outputs_in(step.new_step_items))
    if type(step.next_step).__name__ == "NextStepFinalOutput":
        # With `tool_use_behavior` a tool's result is the answer, even if that is an error or a refusal.
        has_failed = any(each.latest and each.latest.status != "ok" for each in calls.requests.values())
        run.note_answer(step.next_step.output, "failed" if has_failed else None)
    scope.raise_if_halted()
    return step


async def read_reply(scope: Scope, original: Original, *owner: Any, response: Any, **given: Any) -> Any:
    if (calls := scope.context(Calls)) is None or calls.is_read:
        return await original()
    kit.count_model_call(scope, response.usage.input_tokens or None, response.usage.output_tokens or None)
    scope.caller.answered = 0
    known = {*(each.name for each in given["all_tools"]), *(each.tool_name for each in given["handoffs"])}
    for call in response.output:
        if getattr(call, "type", None) != "function_call" or call.name in (*known, STRUCTURED_OUTPUT):
            continue
        if call.name.startswith("transfer_to_"):
            scope.record(kit.dropped_handoff(scope.role, call.name.removeprefix("transfer_to_")))
        else:
            with kit.ToolSpan(scope, call.name, call.arguments, call.call_id, executes=False) as span:
                span.finish("error", f"Tool {call.name} not found.")
    calls.expect(scope, reply := await original())
    return reply


async def read_decision(scope: Scope, original: Original, context: Any, tool_name: str, call_id: str, **_: Any) -> Any:
    """A person may have decided in another process, or once for all calls. The SDK asks for each."""
    is_approved, calls = await original(), scope.context(Calls)
    if is_approved is not None and calls and call_id in calls.requests.keys() - calls.decided:
        calls.decided.add(call_id)
        decision: Any = "approved" if is_approved else "rejected"
        tool = calls.requests[call_id].tool
        scope.record(Approval(decision=decision, role=scope.role, tool=tool, call_id=call_id, by="user"))
        if not is_approved:
            calls.deny_unexecuted(scope, {call_id: "A person rejected this call."})
    return is_approved


async def hand_off(scope: Scope, original: Original, *owner: Any, run_handoffs: Any, **given: Any) -> Any:
    """The SDK takes the first of those that the guard leaves. With none, the same agent goes on."""
    items, response, allowed = given["new_step_items"], given["new_response"], []
    if calls := scope.context(Calls):
        calls.deny_unexecuted(scope, outputs_in(items))  # a handoff's filter may remove them
    for each in run_handoffs:
        call = each.tool_call
        with kit.HandoffSpan(scope, call.name, as_text(each.handoff.agent_name), call.call_id) as span:
            if span.refusal:
                told = ItemHelpers.tool_call_output_item(call, span.refusal)
                items.append(ToolCallOutputItem(given.get("public_agent") or given["agent"], told, span.refusal))
            else:
                allowed.append(each)
    if not allowed:
        sdk, earlier = sys.modules[original.function.__module__], given["pre_step_items"]
        return sdk.SingleStepResult(given["original_input"], response, earlier, items, sdk.NextStepRunAgain(), [], [])
    original.replace(run_handoffs, allowed)
    step, taken = await original(), allowed[0]
    target = getattr(step.next_step, "new_agent", None)  # None if the handoff's `failure_error_function` has answered
    for name in dict.fromkeys(each.handoff.agent_name for each in allowed):
        if target is None or name != taken.handoff.agent_name:
            scope.record(kit.dropped_handoff(scope.role, as_text(name)))
    if target:
        text = next(filter(None, map(ItemHelpers.extract_last_text, response.output[::-1])), None)
        said = kit.handoff(scope.role, as_text(target.name), as_text(text or ""))
        said.data = kit.parse_arguments(taken.tool_call.arguments) or None
        scope.record(said)
    return step
