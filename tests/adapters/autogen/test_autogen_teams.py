import asyncio

import pytest
from autogen_agentchat import conditions as until
from autogen_agentchat.agents import SocietyOfMindAgent, UserProxyAgent
from autogen_agentchat.base import TaskResult, TerminationCondition
from autogen_agentchat.messages import HandoffMessage, StopMessage, TextMessage
from autogen_agentchat.teams import (
    DiGraphBuilder,
    GraphFlow,
    MagenticOneGroupChat,
    RoundRobinGroupChat,
    SelectorGroupChat,
    Swarm,
)
from autogen_agentchat.tools import AgentTool
from autogen_core import CancellationToken, SingleThreadedAgentRuntime
from autogen_support import agent, model, play, search

import rolecall
from support import check, codes, events, faults, only_with, results, said, senders


def pair(condition=None, **more):
    return lambda: RoundRobinGroupChat(
        [agent("a", tools=[search]), agent("b")], termination_condition=condition, **more
    )


@pytest.mark.parametrize(
    "condition, reason, by",
    [
        (lambda: until.TextMentionTermination("two"), "completed", "b"),
        (lambda: until.TextMentionTermination("Go"), "completed", "user"),
        (lambda: until.TextMentionTermination("two") | until.MaxMessageTermination(3), "completed", "b"),
        (lambda: until.SourceMatchTermination(["a"]), "completed", "a"),
        (lambda: until.TextMessageTermination("b"), "completed", "b"),
        (lambda: until.FunctionalTermination(lambda new: new[-1].source == "b"), "completed", "b"),
        (lambda: until.MaxMessageTermination(3), "max_turns", None),
        (lambda: until.TokenUsageTermination(max_total_token=1), "budget", None),
        (lambda: until.TimeoutTermination(0), "timeout", None),
    ],
)
async def test_stop_reasons_are_typed_and_name_their_cause(condition, reason, by):
    run = await play(pair(condition()), {"a": ["one"], "b": ["two"]})
    assert (run.stop.reason, run.stop.by) == (reason, by)


async def test_an_apps_own_limit_is_no_completion():
    class RoundLimit(TerminationCondition):
        terminated = False

        async def __call__(self, messages):
            return StopMessage(content="Enough.", source="RoundLimit") if messages[-1].source == "b" else None

        async def reset(self):
            pass

    assert (await play(pair(RoundLimit()), {}, default="ok")).stop.reason == "max_turns"


async def test_a_rejection_counts_although_one_of_autogens_own_conditions_is_met_with_it():
    class Verdict(until.FunctionalTermination):
        async def __call__(self, messages):
            return await super().__call__(messages) and StopMessage(content="It was rejected.", source="Verdict")

    both = until.SourceMatchTermination(["b"]) | Verdict(lambda new: new[-1].source == "b")
    assert (await play(pair(both), {}, default="ok")).stop.reason == "rejected"


async def test_a_stop_word_in_a_tool_result_is_its_callers():
    run = await play(pair(until.TextMentionTermination("DONE")), {"a": [{"call": {"search": {"q": "DONE"}}}]})
    assert run.stop.by == "a" and said(run)[-1] == ("a", "found DONE")


async def test_the_task_is_the_users_whatever_source_the_app_gives_it():
    task = TextMessage(source="reviewer", content="Looks fine.")
    assert senders(await play(pair(max_turns=1), {"a": ["ok"]}, task)) == ["user", "a"]


async def test_a_selectors_calls_are_the_systems_and_its_script_uses_contract_names():
    contract = {"roles": {"planner": {"aliases": ["lead_planner"]}, "tester": {}}}
    run = await play(
        lambda: SelectorGroupChat([agent("tester"), agent("lead_planner")], model(), max_turns=2),
        {"system": ["planner"], "planner": ["plan"], "tester": ["tests"]},
        contract=contract,
    )
    assert senders(run) == ["user", "lead_planner", "tester"]
    assert [call.role for call in events(run, "model_call")] == ["system", "lead_planner", "tester"]


def swarm():
    stop = until.HandoffTermination("customer") | until.TextMentionTermination("DONE")
    return Swarm([agent("desk", handoffs=["billing", "customer"]), agent("billing")], termination_condition=stop)


async def test_a_handoff_is_a_message_and_no_tool_call():
    run = await play(swarm, {"desk": [{"handoff": "billing", "say": "Over to you."}], "billing": ["DONE"]})
    handoff = events(run, "message")[1]
    assert (handoff.recipient, handoff.handoff, handoff.content) == ("billing", True, "Over to you.")
    assert not events(run, "tool_call") and check({"stop": "completed"}, run).passed


async def test_a_handoff_to_nobody_does_not_pass():
    run = await play(swarm, {"desk": [{"handoff": "legal"}, "DONE"]})
    assert faults(run) == ["unrouted"] and codes({}, run) == {"incomplete"}


async def test_a_team_that_waited_for_a_person_continues_its_run():
    with rolecall.capture(script={"replies": {"desk": [{"handoff": "customer"}, "DONE", "DONE"]}}) as recorder:
        team = swarm()
        await team.run(task="Refund me.")
        assert (recorder.run.stop.reason, recorder.run.stop.by) == ("needs_human", "desk")
        await team.run(task=HandoffMessage(source="customer", target="desk", content="A1"))
        assert senders(recorder.run) == ["user", "desk", "user", "desk"] and check({}, recorder.run).passed
        await team.run(task="Another thing.")
    assert len(recorder.runs) == 2


@only_with("autogen-agentchat>=0.6")
async def test_a_graph_shows_its_nodes_and_only_the_edges_taken():
    def build():
        a, b, c, d = (agent(name) for name in "abcd")
        graph = DiGraphBuilder().add_node(a).add_node(b).add_node(c).add_node(d)
        graph.add_edge(a, b, condition="left").add_edge(a, c, condition="right").add_edge(a, d, condition="left")
        return GraphFlow([a, b, c, d], graph=graph.build())

    run = await play(build, {"a": ["left"]}, default="ok")
    assert {step.name for step in events(run, "step")} == {"a", "b", "d"} == set(senders(run)[1:])
    assert run.stop.reason == "completed"


def ledger(done, reason="r"):
    answers = {"is_request_satisfied": done, "is_in_loop": False, "is_progress_being_made": True}
    answers |= {"next_speaker": "coder", "instruction_or_question": "Code it."}
    return {"json": {key: {"reason": reason, "answer": answer} for key, answer in answers.items()}}


@pytest.mark.parametrize(
    "last, turns, reason",
    [(ledger(True, "Timeout of 3 seconds reached"), 9, "completed"), (ledger(False), 1, "max_turns")],
)
async def test_magentic_one_speaks_and_its_stop_reason_is_not_the_models_to_write(last, turns, reason):
    replies = {"system": ["facts", "plan", ledger(False), last, "final"], "coder": [{"say": "done", "repeat": True}]}
    run = await play(lambda: MagenticOneGroupChat([agent("coder"), agent("tester")], model(), max_turns=turns), replies)
    lead = "MagenticOneOrchestrator"
    assert senders(run)[:4] == ["user", lead, lead, "coder"] and said(run)[-1] == (lead, "final")
    assert run.stop.reason == reason


def inner():
    return RoundRobinGroupChat([agent("writer"), agent("critic")], name="desk", max_turns=2)


@only_with("autogen-agentchat>=0.7")
async def test_a_nested_team_is_part_of_the_run_and_its_stop_is_a_step():
    stop = until.SourceMatchTermination(["boss"])
    run = await play(
        lambda: RoundRobinGroupChat([inner(), agent("boss")], termination_condition=stop), {}, default="ok"
    )
    places = [(message.sender, message.parent) for message in events(run, "message")]
    assert places == [("user", None), ("writer", "desk"), ("critic", "desk"), ("boss", None)]
    assert [(step.name, step.branch) for step in events(run, "step")] == [("desk", "max_turns")]
    assert run.stop.reason == "completed"


@only_with("autogen-agentchat>=0.7")
async def test_a_society_of_mind_answers_after_its_team():
    run = await play(lambda: SocietyOfMindAgent("society", inner(), model()), {}, default="ok")
    assert senders(run) == ["user", "writer", "critic", "society"]
    assert [call.role for call in events(run, "model_call")] == ["writer", "critic", "society"]


async def test_what_a_person_types_is_the_users():
    stop = until.TextMentionTermination("APPROVE")
    run = await play(
        lambda: RoundRobinGroupChat([agent("a"), UserProxyAgent("pat")], termination_condition=stop),
        {"a": ["draft"], "user": ["APPROVE"]},
    )
    assert said(run) == [("user", "Go."), ("a", "draft"), ("user", "APPROVE")] and run.stop.by == "user"


async def test_a_slow_consumer_of_a_stream_changes_no_order_and_is_outside_the_run():
    with rolecall.capture(script={"replies": {"a": [{"call": {"search": {"q": "x"}}}], "b": ["two"]}}) as recorder:
        async for item in pair(max_turns=2)().run_stream(task="Go."):
            await asyncio.sleep(0.01)
            if isinstance(item, TaskResult):
                break
        kinds = [event.kind for event in recorder.run.events]
    assert kinds == ["message", "model_call", "tool_call", "tool_result", "message", "model_call", "message"]
    assert recorder.run.stop.reason == "max_turns"


async def test_a_runtime_that_was_started_before_the_run():
    runtime = SingleThreadedAgentRuntime()
    runtime.start()
    run = await play(pair(max_turns=2, runtime=runtime), {"a": ["one"], "b": ["two"]})
    await runtime.stop_when_idle()
    assert senders(run) == ["user", "a", "b"]


async def test_a_cancelled_team_keeps_its_run():
    token = CancellationToken()

    def cancel(new):
        if new[-1].source == "a":
            token.cancel()
        return False

    with rolecall.capture(script={"default": "ok"}) as recorder, pytest.raises(asyncio.CancelledError):
        await pair(until.FunctionalTermination(cancel))().run(task="Go.", cancellation_token=token)
    assert (recorder.run.stop.reason, senders(recorder.run)) == ("cancelled", ["user", "a"])


async def test_a_dry_script_raises_our_error_without_a_logged_traceback(caplog):
    with (
        rolecall.capture(script={"replies": {"a": ["one"]}}) as recorder,
        pytest.raises(rolecall.RolecallError, match="for b"),
    ):
        await pair()().run(task="Go.")
    assert (recorder.run.stop.reason, senders(recorder.run)) == ("error", ["user", "a"])
    assert "Traceback" not in caplog.text


async def test_a_provider_error_stops_the_run_as_error():
    with rolecall.capture(script={"replies": {"a": [{"fail": 401}]}}) as recorder, pytest.raises(RuntimeError):
        await pair()().run(task="Go.")
    assert recorder.run.stop.reason == "error" and "Traceback" not in recorder.run.stop.detail


async def test_whole_makes_one_run_in_which_the_first_bad_stop_stays():
    with rolecall.capture(script={"default": "ok"}, whole=True) as recorder:
        await pair(max_turns=1)().run(task="One.")
        await agent("c").run(task="Two.")
    assert (senders(recorder.run), recorder.run.stop.reason) == (["user", "a", "user", "c"], "max_turns")


async def test_a_result_in_memory_reads_as_the_capture_saw_it():
    script = {"replies": {"a": [{"call": [{"search": {"q": "x"}}, {"search": {"q": "boom"}}]}], "b": ["DONE"]}}
    with rolecall.capture(script=script) as recorder:
        result = await pair(until.TextMentionTermination("DONE"))().run(task="Go.")
    read = rolecall.read(result)
    assert (said(read), sorted(results(read)), read.stop) == (
        said(recorder.run),
        sorted(results(recorder.run)),
        recorder.run.stop,
    )
    assert codes({"budget": {"tokens": 10**6}}, read) == {"unproven"}


async def test_a_selector_team_names_who_ended_it():
    stop = until.TextMentionTermination("DONE")
    run = await play(
        lambda: SelectorGroupChat([agent("a"), agent("b")], model(), termination_condition=stop),
        {"system": ["b"], "b": ["DONE"]},
    )
    assert run.stop.by == "b"


@only_with("autogen-agentchat>=0.6")
async def test_a_node_whose_answer_fits_none_of_its_edges_does_not_pass():
    def build():
        a, b, c = (agent(name) for name in "abc")
        graph = DiGraphBuilder().add_node(a).add_node(b).add_node(c)
        return GraphFlow([a, b, c], graph=graph.add_edge(a, b, condition="YES").add_edge(a, c, condition="NO").build())

    assert faults(await play(build, {"a": ["maybe"]})) == ["unrouted"]


async def test_a_person_in_a_swarm_may_end_it():
    def build():
        return Swarm(
            [agent("a", handoffs=["pat"]), UserProxyAgent("pat")],
            termination_condition=until.TextMentionTermination("BYE"),
        )

    run = await play(build, {"a": [{"handoff": "user"}], "user": ["BYE"]})
    assert senders(run) == ["user", "a", "user"] and check({}, run).passed


async def test_a_waiting_run_goes_on_in_a_team_that_loads_its_state():
    with rolecall.capture(script={"replies": {"desk": [{"handoff": "customer"}, "DONE"]}}) as recorder:
        first, second = swarm(), swarm()
        await first.run(task="Refund me.")
        await second.load_state(await first.save_state())
        await second.run(task=HandoffMessage(source="customer", target="desk", content="A1"))
    assert recorder.run.stop.reason == "completed"


async def test_the_guard_refuses_a_handoff_and_a_tool_inside_an_agent_that_is_a_tool():
    contract = {
        "roles": {"desk": {"hands_off_to": [], "tools": ["helper"]}, "helper": {}, "billing": {"optional": True}}
    }
    replies = {
        "desk": [{"handoff": "billing"}, {"call": {"helper": {"task": "t"}}}, "DONE"],
        "helper": [{"call": {"search": {"q": "x"}}}],
    }
    with rolecall.capture(script={"replies": replies}, contract=contract, guard=True) as recorder:
        desk = agent("desk", handoffs=["billing"], tools=[AgentTool(agent("helper", tools=[search]))])
        await Swarm([desk, agent("billing")], termination_condition=until.TextMentionTermination("DONE")).run(
            task="Go."
        )
    assert [status for _, _, status in results(recorder.run)] == [
        "denied",
        "denied",
        "ok",
    ] and "billing" not in senders(recorder.run)


@only_with("autogen-agentchat>=0.6.2")
@pytest.mark.slow
def test_a_port_with_one_role_needs_no_selector(shell):
    shell.write("contract.yaml", {"roles": {"writer": {}}, "stop": "completed"})
    assert shell("port", "--contract", "contract.yaml", "--to", "autogen", "new").code == 0
    assert shell("run", "new/app.py").code == 0 and "Selector" not in (shell.folder / "new/app.py").read_text()
