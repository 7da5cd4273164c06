"""Answers, handoffs, guardrails and stops, and what the SDK passes off as success."""

import asyncio
import contextlib

import agents
import pytest
from agents import GuardrailFunctionOutput, InputGuardrail, OutputGuardrail, Runner, handoff
from openai_agents_support import NO_REFUNDS, REFUND, TASK, agent, both_ways, play, refund_tool, run
from pydantic import BaseModel

import rolecall
from rolecall_openai_agents import start, team_map
from support import check, codes, events, faults, only_with, results, said, senders, server


class Verdict(BaseModel):
    is_safe: bool
    reason: str


def test_a_pipeline_is_one_run_in_which_only_a_persons_words_are_the_users():
    async def work():
        first = await run(agent())
        await run(agent("auditor"), f"Check this: {first.final_output}")
        await run(agent("legal"))
        await run(agent(), [*first.to_input_list(), {"role": "user", "content": "And B2."}])

    done = play(work(), {"clerk": ["Refunded.", "That too."], "auditor": ["Audited."], "legal": ["Lawful."]})
    assert senders(done) == ["user", "clerk", "auditor", "legal", "user", "clerk"]
    assert (said(done)[4][1], done.stop.reason, done.stop.by) == ("And B2.", "completed", "clerk")


@both_ways
def test_a_handoff_is_found_under_any_name_and_carries_its_input(streamed):
    heard = []
    to_clerk = handoff(
        agent("Refund Clerk"), "escalate", on_handoff=lambda _, given: heard.append(given), input_type=Verdict
    )
    replies = {"triage": [{"handoff": "Refund Clerk", "say": "Yours."}], "Refund Clerk": ["Done."]}
    done = play(run(agent("triage", handoffs=[to_clerk]), streamed=streamed), replies)
    _, handed, _ = events(done, "message")
    assert (handed.recipient, handed.handoff, handed.content) == ("Refund Clerk", True, "Yours.")
    assert handed.data == heard[0].model_dump() and results(done) == [] and check({}, done).passed


@both_ways
@pytest.mark.parametrize(("targets", "last"), [(["legal"], "clerk"), (["legal", "auditor"], "auditor")])
def test_the_guard_refuses_a_handoff_before_its_callback(streamed, targets, last):
    called, optional = [], {"optional": True}
    clerk = agent(handoffs=[handoff(agent("legal"), on_handoff=lambda _: called.append(1)), agent("auditor")])
    contract = {"roles": {"clerk": {"hands_off_to": ["auditor"]}, "auditor": optional, "legal": optional}}
    replies = {"clerk": [{"call": [{f"transfer_to_{each}": {}} for each in targets]}, "Mine."], "auditor": ["Ours."]}
    done = play(run(clerk, streamed=streamed), replies, contract=contract, guard=True)
    assert results(done) == [("clerk", "transfer_to_legal", "denied")] and called == []
    assert (done.stop.by, faults(done)) == (last, [])


def test_a_handoff_to_nobody_is_unrouted():
    done = play(run(agent()), {"clerk": [{"handoff": "nobody"}]}, agents.ModelBehaviorError)
    assert (faults(done), done.stop.reason) == (["unrouted"], "error")


@both_ways
@pytest.mark.parametrize("reply", ["", " \n", {"fail": "refusal"}, {"fail": "truncated"}])
def test_a_reply_that_is_no_answer_does_not_pass(streamed, reply):
    async def work():
        with contextlib.suppress(agents.AgentsException):  # which later versions raise for some
            await run(agent(), streamed=streamed)

    assert not check({}, play(work(), {"clerk": [reply]})).passed


@both_ways
def test_the_limit_on_turns_is_the_stop_reason(streamed):
    work = run(agent(tools=[refund_tool([])]), streamed=streamed, max_turns=1)
    with pytest.raises(agents.MaxTurnsExceeded), rolecall.capture(script={"replies": {"clerk": [REFUND]}}) as recorder:
        asyncio.run(work)
    assert recorder.run.stop.reason == "max_turns"


@only_with("openai-agents>=0.8")
@both_ways
def test_an_error_handlers_answer_has_a_fault(streamed):
    handlers = {"max_turns": lambda _: "I gave up."}
    work = run(agent(tools=[refund_tool([])]), streamed=streamed, max_turns=1, error_handlers=handlers)
    done = play(work, {"clerk": [REFUND]})
    assert (said(done)[-1], faults(done), codes({}, done)) == (("clerk", "I gave up."), ["max_iter"], {"incomplete"})


@pytest.mark.parametrize(("guard", "expected"), [(False, []), (True, ["failed"])])
def test_a_refusal_that_becomes_the_answer_has_a_fault(guard, expected):
    clerk = agent(tools=[refund_tool([])], tool_use_behavior="stop_on_first_tool")
    ending = pytest.raises(rolecall.Blocked) if guard else contextlib.nullcontext()
    with (
        ending,
        rolecall.capture(script={"replies": {"clerk": [REFUND]}}, contract=NO_REFUNDS, guard=guard) as recorder,
    ):
        asyncio.run(run(clerk))
    assert faults(recorder.run) == expected


async def ask_the_screener(context, guarded, given):
    verdict = (await Runner.run(agent("screener", output_type=Verdict), given)).final_output
    return GuardrailFunctionOutput(verdict, tripwire_triggered=not verdict.is_safe)


@both_ways
@pytest.mark.parametrize("is_safe", [True, False])
@pytest.mark.parametrize("side", ["input", "output"])
def test_a_guardrails_agent_is_a_role_and_its_no_rejects_the_run(streamed, is_safe, side):
    guardrail, error = OutputGuardrail(ask_the_screener, "screen"), agents.OutputGuardrailTripwireTriggered
    if side == "input":
        guardrail, error = InputGuardrail(ask_the_screener, "screen", False), agents.InputGuardrailTripwireTriggered
    replies = {"clerk": ["Done."], "screener": [{"json": {"is_safe": is_safe, "reason": "So."}}]}
    done = play(
        run(agent(**{f"{side}_guardrails": [guardrail]}), streamed=streamed), replies, None if is_safe else error
    )
    screened = events(done, "message")[1]
    assert (screened.parent, screened.data["is_safe"]) == ("screen", is_safe)
    expected = (["user", "screener", "clerk"], "completed") if is_safe else (["user", "screener"], "rejected")
    assert (senders(done), done.stop.reason) == expected and check({}, done).passed


@both_ways
def test_an_input_guardrail_that_trips_after_a_tool_has_executed_does_not_pass(streamed):
    paid = []

    async def slow(context, guarded, given):
        for _ in range(2000):
            if paid:
                return GuardrailFunctionOutput(None, tripwire_triggered=True)
            await asyncio.sleep(0.001)
        raise TimeoutError

    clerk = agent(tools=[refund_tool(paid)], input_guardrails=[InputGuardrail(slow)])
    done = play(run(clerk, streamed=streamed), {"clerk": [REFUND, "Done."]}, agents.InputGuardrailTripwireTriggered)
    assert (paid, done.stop.reason, faults(done)) == (["A1"], "rejected", ["too_late"])
    assert codes({"stop": ["completed", "rejected"]}, done) == {"incomplete"}


@both_ways
def test_a_tool_that_executes_after_the_trip_does_not_pass_either(streamed):
    """Early versions let the first turn go on."""
    paid, trip = [], InputGuardrail(lambda *_: GuardrailFunctionOutput(None, tripwire_triggered=True))

    async def work():
        with pytest.raises(agents.InputGuardrailTripwireTriggered):
            await run(agent(tools=[refund_tool(paid)], input_guardrails=[trip]), streamed=streamed)
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    done = play(work(), {"clerk": [REFUND, "Done."]})
    assert done.stop.reason == "rejected" and check({}, done).passed == (not paid)


def test_a_trip_hides_no_later_crash():
    async def work():
        trip = InputGuardrail(lambda *_: GuardrailFunctionOutput(None, tripwire_triggered=True), run_in_parallel=False)
        for each in (agent(input_guardrails=[trip]), agent()):
            with contextlib.suppress(Exception):
                await run(each)

    assert play(work(), {"clerk": [{"fail": 400}]}).stop.reason == "error"


@both_ways
def test_a_guardrail_that_raises_ends_the_run_with_an_error(streamed):
    clerk = agent(output_guardrails=[OutputGuardrail(lambda *_: 1 / 0)])
    assert play(run(clerk, streamed=streamed), {"clerk": ["Done."]}, ZeroDivisionError).stop.reason == "error"


def test_a_streams_consumer_is_told_that_the_guard_stopped_it():
    contract = {"rules": [{"never": {"contains": "secret"}}]}
    done = play(run(agent(), streamed=True), {"clerk": ["A secret."]}, rolecall.Blocked, contract=contract, guard=True)
    assert done.stop.reason == "blocked"


@pytest.mark.parametrize("steps", [0, 3])
def test_a_cancelled_stream_is_cancelled(steps):
    async def work():
        result = Runner.run_streamed(agent(), TASK)
        for _ in range(steps):
            await asyncio.sleep(0)
        result.cancel()

    assert play(work(), {"clerk": ["Done."]}).stop.reason == "cancelled"


async def test_a_stream_does_not_go_on_after_its_capture():
    paid = []
    with contextlib.suppress(rolecall.Blocked), rolecall.capture(script={"replies": {"clerk": [REFUND, "Done."]}}):
        result = Runner.run_streamed(agent(tools=[refund_tool(paid)]), TASK)
    with pytest.raises(rolecall.Blocked):
        async for _ in result.stream_events():
            pass
    assert paid == []


def test_the_top_agent_is_started_wherever_it_is_defined():
    helper, legal = agent("helper"), agent("legal")
    clerk = agent(tools=[helper.as_tool("ask", "Asks.")])
    triage = agent("triage", handoffs=[handoff(clerk), legal])
    assert max([helper, legal, clerk, triage], key=start.rank) is triage and start.rank(helper) == 1
    assert list(team_map.of_agent(triage).members) == ["triage", "clerk", "legal"]
    legal.handoffs.append(triage)
    assert max([legal, triage], key=start.rank) is triage


def test_tracing_that_the_app_turns_on_sends_nothing():
    from agents.tracing import get_trace_provider, set_trace_provider
    from agents.tracing.processors import BackendSpanExporter, BatchTraceProcessor
    from agents.tracing.provider import DefaultTraceProvider

    before = get_trace_provider()
    with server(lambda path, body: {}) as (url, received), contextlib.ExitStack() as stack:
        stack.callback(set_trace_provider, before)
        set_trace_provider(DefaultTraceProvider())
        agents.set_trace_processors([processor := BatchTraceProcessor(BackendSpanExporter("dummy", endpoint=url))])
        agents.set_tracing_disabled(False)
        play(run(agent()), {"clerk": ["Done."]})
        processor.force_flush()
        assert received == []
        with agents.trace("outside the capture"):
            pass
        processor.shutdown()
        assert len(received) == 1
