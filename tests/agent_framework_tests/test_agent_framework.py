import pytest
from agent_framework import Agent, Message
from agent_framework.openai import OpenAIChatClient
from agent_framework.orchestrations import ConcurrentBuilder, GroupChatBuilder, HandoffBuilder, SequentialBuilder

import rolecall
from support import check, events, results, said, senders

SEARCH = {"call": {"search": {"q": "x"}}}
both_ways = pytest.mark.parametrize("stream", [False, True])


def search(q: str) -> str:
    """Search."""
    return f"found {q}"


def agent(name, **more):
    return Agent(OpenAIChatClient(model="gpt-4.1-mini"), "Help.", name=name, **more)


async def play(build, replies, stream=False, **options):
    with rolecall.capture(script={"replies": replies, "default": "ok"}, **options) as recorder:
        if stream:
            async for _ in build().run("Go.", stream=True):
                pass
        else:
            await build().run("Go.")
    return recorder.run


@both_ways
async def test_a_sequence(stream):
    run = await play(
        lambda: SequentialBuilder(participants=[agent("a", tools=[search]), agent("b")]).build(),
        {"a": [SEARCH, "One."]},
        stream,
    )
    assert said(run) == [("user", "Go."), ("a", "One."), ("b", "ok")] and results(run) == [("a", "search", "ok")]
    assert run.stop.reason == "completed"


@both_ways
async def test_a_lone_agent_with_another_as_its_tool(stream):
    replies = {"boss": [{"call": {"helper": {"task": "Look."}}}, "Done."], "helper": [SEARCH, "Seen."]}
    run = await play(lambda: agent("boss", tools=[agent("helper", tools=[search]).as_tool()]), replies, stream)
    assert said(run) == [("user", "Go."), ("helper", "Seen."), ("boss", "Done.")] and run.stop.reason == "completed"
    assert results(run) == [("helper", "search", "ok"), ("boss", "helper", "ok")]


async def test_concurrent_agents_match_in_any_order_and_sequential_ones_do_not():
    async def run(builder, names):
        return await play(lambda: builder(participants=[agent(name) for name in names]).build(), {})

    assert not rolecall.diff(await run(ConcurrentBuilder, "abc"), await run(ConcurrentBuilder, "cba"))
    assert rolecall.diff(await run(SequentialBuilder, "abc"), await run(SequentialBuilder, "cba"))


async def test_a_group_chats_orchestrator_is_the_system_and_its_round_limit_no_completion():
    def build():
        return GroupChatBuilder(
            participants=[agent("a"), agent("b")], orchestrator_agent=agent("chair"), max_rounds=1
        ).build()

    run = await play(build, {"system": [{"json": {"terminate": False, "reason": "r", "next_speaker": "b"}}]})
    assert senders(run) == ["user", "b"] and [call.role for call in events(run, "model_call")] == ["system", "b"]
    assert run.stop.reason == "max_turns"


def handoffs():
    members = [agent(name, require_per_service_call_history_persistence=True) for name in ("desk", "billing")]
    return (
        HandoffBuilder(participants=members, termination_condition=lambda said: "DONE" in said[-1].text)
        .with_start_agent(members[0])
        .build()
    )


async def test_a_handoff_then_a_wait_for_the_user_is_one_run():
    with rolecall.capture(
        script={"replies": {"desk": [{"handoff": "billing"}], "billing": ["Which order?", "DONE"]}}
    ) as recorder:
        workflow = handoffs()
        (request,) = (await workflow.run("Go.")).get_request_info_events()
        assert recorder.run.stop.reason == "needs_human"
        await workflow.run(responses={request.request_id: [Message("user", ["A1"])]})
    assert (
        senders(recorder.run) == ["user", "desk", "billing", "user", "billing"]
        and events(recorder.run, "message")[1].handoff
    )
    assert check({"stop": "completed", "roles": {"desk": {}, "billing": {}}}, recorder.run).passed


async def test_the_guard_refuses_a_handoff():
    contract = {"roles": {"desk": {"hands_off_to": []}, "billing": {"optional": True}}}
    run = await play(handoffs, {"desk": [{"handoff": "billing"}, "DONE"]}, contract=contract, guard=True)
    assert senders(run) == ["user", "desk"] and results(run) == [("desk", "handoff_to_billing", "denied")]
