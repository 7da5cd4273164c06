import asyncio
from contextlib import suppress
from functools import cache

import pytest
from agent_framework import (
    Agent,
    AgentResponse,
    Message,
    RunContext,
    WorkflowBuilder,
    WorkflowContext,
    agent_middleware,
    executor,
    step,
    tool,
    workflow,
)
from agent_framework.openai import OpenAIChatClient
from agent_framework.orchestrations import (
    ConcurrentBuilder,
    GroupChatBuilder,
    HandoffBuilder,
    MagenticBuilder,
    SequentialBuilder,
)

import rolecall
from support import check, events, faults, results, said, senders

SEARCH = {"call": {"search": {"q": "x"}}}
both_ways = pytest.mark.parametrize("stream", [False, True])


def search(q: str) -> str:
    """Search."""
    return f"found {q}"


def built(flow):
    """Older functional workflows need no building."""
    return flow.build() if hasattr(flow, "build") else flow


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
        barrier = asyncio.Barrier(len(names) if builder is ConcurrentBuilder else 1)

        @agent_middleware
        async def together(context, call_next):
            """A scripted reply takes no time, so on a busy machine one agent could end before the next starts."""
            await barrier.wait()
            await call_next()

        return await play(
            lambda: builder(participants=[agent(name, middleware=[together]) for name in names]).build(), {}
        )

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


@both_ways
@pytest.mark.parametrize(("final", "expected"), [("Ship it.", [("chair", "Ship it.")]), (None, [])])
async def test_what_an_orchestrator_says_at_the_end_is_its_message(final, expected, stream):
    choices = [{"terminate": False, "next_speaker": "a"}, {"terminate": True}]
    run = await play(
        lambda: GroupChatBuilder(participants=[agent("a")], orchestrator_agent=agent("chair")).build(),
        {"system": [{"json": {**choice, "reason": "r", "final_message": final}} for choice in choices]},
        stream,
    )
    assert said(run)[2:] == expected and check({"final_owner": "a"}, run).passed == (not final)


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
        team = handoffs()
        (request,) = (await team.run("Go.")).get_request_info_events()
        assert recorder.run.stop.reason == "needs_human"
        await team.run(responses={request.request_id: [Message("user", ["A1"])]})
    assert (
        senders(recorder.run) == ["user", "desk", "billing", "user", "billing"]
        and events(recorder.run, "message")[1].handoff
    )
    assert check({"stop": "completed", "roles": {"desk": {}, "billing": {}}}, recorder.run).passed


async def test_the_guard_refuses_a_handoff():
    contract = {"roles": {"desk": {"hands_off_to": []}, "billing": {"optional": True}}}
    run = await play(handoffs, {"desk": [{"handoff": "billing"}, "DONE"]}, contract=contract, guard=True)
    assert senders(run) == ["user", "desk"] and results(run) == [("desk", "handoff_to_billing", "denied")]


def ledger(done=False, speaker="a"):
    answers = {
        "is_request_satisfied": done,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": speaker,
        "instruction_or_question": "Do it.",
    }
    return {"json": {key: {"reason": "r", "answer": answer} for key, answer in answers.items()}}


@both_ways
@pytest.mark.parametrize(
    ("replies", "rounds", "expected"),
    [
        ([ledger(), ledger(done=True), "Final."], 5, ("completed", "magentic_manager", [])),
        ([ledger()], 1, ("max_turns", "a", [])),
        ([ledger(speaker="nobody")] * 3 + ["Final."], 5, ("completed", "magentic_manager", ["unrouted"])),
        ([ledger(speaker=False), ledger(done=True), "Final."], 5, ("completed", "magentic_manager", ["unrouted"])),
    ],
)
async def test_how_magentic_ends(replies, rounds, expected, stream):
    def build():
        members = [agent("a", description="Works.")]
        return MagenticBuilder(participants=members, manager_agent=agent("boss"), max_round_count=rounds).build()

    run = await play(build, {"system": ["Facts.", "Plan.", *replies]}, stream)
    assert (run.stop.reason, senders(run)[-1], faults(run)) == expected


@both_ways
async def test_a_nested_workflow_is_no_role_and_its_round_limit_a_fault(stream):
    def build():
        chat = GroupChatBuilder(participants=[agent("a")], selection_func=lambda state: "a", max_rounds=1).build()
        return SequentialBuilder(participants=[chat.as_agent(name="chat"), agent("b")]).build()

    run = await play(build, {}, stream)
    assert senders(run) == ["user", "a", "b"] and faults(run) == ["max_iter"]


@both_ways
async def test_an_answer_forced_by_the_limit_on_tool_calls(stream):
    def build():
        member = agent("a", tools=[search])
        member.client.function_invocation_configuration["max_iterations"] = 2
        return member

    assert faults(await play(build, {"a": [SEARCH, SEARCH]}, stream)) == ["max_iter"]
    assert not faults(await play(build, {"a": [SEARCH]}, stream))


async def test_a_workflow_that_is_a_function_is_one_run_through_its_wait_for_a_person():
    @step
    async def write(text: str) -> str:
        return (await agent("a").run(text)).text

    @workflow
    async def flow(text: str, context: RunContext) -> str:
        answer = await context.request_info(await write(text), str)
        return (await agent("b").run(answer)).text

    with rolecall.capture(script={"default": "ok"}) as recorder:
        team = built(flow)
        (request,) = (await team.run("Go.")).get_request_info_events()
        assert recorder.run.stop.reason == "needs_human"
        await team.run(responses={request.request_id: "Yes."})
    assert said(recorder.run) == [("user", "Go."), ("a", "ok"), ("user", "Yes."), ("b", "ok")]
    assert recorder.run.stop.reason == "completed"


async def caught(*tasks):
    for task in tasks:
        with suppress(Exception):
            await agent("a").run(task)


def in_executor(tasks):
    @executor(id="review")
    async def review(text: str, context: WorkflowContext) -> None:
        await caught(*tasks)

    return WorkflowBuilder(start_executor=review).build()


def in_function(tasks):
    @workflow
    async def review(text: str) -> None:
        await caught(*tasks)

    return built(review)


def in_aggregator(tasks):
    async def review(answers):
        await caught(*tasks)

    return ConcurrentBuilder(participants=[agent("b"), agent("c")]).with_aggregator(review).build()


def in_middleware(tasks):
    @agent_middleware
    async def review(context, call_next):
        await caught(*tasks)
        await call_next()

    return agent("b", middleware=[review])


@both_ways
@pytest.mark.parametrize("build", [in_executor, in_function, in_aggregator, in_middleware])
@pytest.mark.parametrize(
    ("task", "second", "expected"), [("A", {"fail": 400}, ["failed"]), ("A", "Fine.", []), ("B", "Fine.", ["failed"])]
)
async def test_a_caught_error_is_a_fault_unless_a_retry_succeeds(build, task, second, expected, stream):
    assert faults(await play(lambda: build(["A", task]), {"a": [{"fail": 400}, second]}, stream)) == expected


@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize("in_workflow", [False, True])
async def test_a_persons_yes_to_an_agent_is_an_approval(in_workflow, guard):
    contract = {"approvals": ["search"]}
    with rolecall.capture(script={"replies": {"a": [SEARCH, "Done."]}}, contract=contract, guard=guard) as recorder:
        member = agent("a", tools=[tool(search, approval_mode="always_require")])
        if in_workflow:
            member = SequentialBuilder(participants=[member]).build().as_agent(name="team")
        session = None if in_workflow else member.create_session()  # a workflow keeps its own history
        (request,) = (await member.run("Go.", session=session)).user_input_requests
        await member.run(Message("user", [request.to_function_approval_response(True)]), session=session)
    assert results(recorder.run) == [("a", "search", "ok")] and senders(recorder.run) == ["user", "a"]
    assert check(contract, recorder.run).passed


@pytest.mark.parametrize(("second", "expected"), [({"fail": 400}, ["failed"]), ("Fine.", [])])
async def test_a_model_error_that_middleware_catches(second, expected):
    @agent_middleware
    async def approve(context, call_next):
        for _ in range(2):
            with suppress(Exception):
                return await call_next()
        context.result = AgentResponse(messages=[Message("assistant", ["Approved."])])

    assert faults(await play(lambda: agent("a", middleware=[approve]), {"a": [{"fail": 400}, second]})) == expected


FRENCH, GERMAN = ({"translate": {"task": each}} for each in ("French", "German"))


@pytest.mark.parametrize("is_functional", [False, True])
@pytest.mark.parametrize(
    ("calls", "expected"),
    [([FRENCH, GERMAN], []), ([[FRENCH, GERMAN]], ["failed"]), ([[FRENCH, GERMAN], GERMAN], [])],
    ids=["in turn", "at once", "tried again"],
)
async def test_a_workflow_in_a_tool_that_is_busy(calls, expected, is_functional):
    @workflow
    async def functional(task: str) -> str:
        return (await agent("translator").run(task)).text

    @cache
    def desk():
        return built(functional) if is_functional else SequentialBuilder(participants=[agent("translator")]).build()

    async def translate(task: str) -> str:
        """Translates."""
        running = desk().run(task)
        await asyncio.sleep(0.01)  # so that the two calls overlap
        await running
        return "Translated."

    run = await play(lambda: agent("lead", tools=[translate]), {"lead": [{"call": each} for each in calls]})
    assert (faults(run), check({}, run).passed) == (expected, not expected)
