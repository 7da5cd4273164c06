"""What came with ADK 2: graphs, generator tools, and sub-agents that take tasks."""

import pytest
from adk_support import Chat, agent, call, capture, play
from google.adk import events as adk_events
from google.adk.tools import FunctionTool

import rolecall
from support import check, codes, events, faults, results, said

workflow = pytest.importorskip("google.adk.workflow", reason="ADK 1 has no graphs")
paid = []


@pytest.fixture(autouse=True)
def nothing_is_paid_yet():
    paid.clear()


def refund(order: str) -> str:
    paid.append(order)
    return "refunded"


def graph(*edges):
    return workflow.Workflow(name="desk", edges=list(edges))


def steps(run):
    return [(each.name, each.branch) for each in events(run, "step")]


def routed():
    def choose(node_input: str):
        return adk_events.Event(route=node_input or None)

    def decline():
        yield adk_events.Event(message="We cannot.")

    return graph(("START", agent("triage"), choose), (choose, {"PAY": agent("clerk"), "NO": decline}))


def test_nodes_are_steps_and_a_route_is_a_branch():
    run = play(routed(), {"triage": ["NO"]})
    assert steps(run) == [("triage", None), ("choose", None), ("choose", "NO"), ("decline", None)]
    assert said(run)[1:] == [("triage", "NO"), ("decline", "We cannot.")] and check({}, run).passed


def test_a_route_that_no_edge_has_is_unrouted():
    run = play(routed(), {"triage": ["MAYBE"]})
    assert faults(run) == ["unrouted"] and codes({}, run) == {"incomplete"}


def test_the_guard_stops_a_forbidden_step_before_it_runs():
    def pay():
        refund("A1")

    contract = {"rules": [{"never": {"step": "pay"}}]}
    run = play(graph(("START", pay)), {}, contract=contract, guard=True, raises=rolecall.Blocked)
    assert (run.stop.reason, paid) == ("blocked", [])


def test_a_tool_as_a_node_is_guarded():
    def order():
        return {"order": "A1"}

    root, contract = graph(("START", order, FunctionTool(refund))), {"rules": [{"never": {"tool": "refund"}}]}
    run = play(root, {}, contract=contract, guard=True, raises=rolecall.RolecallError)
    assert (results(run), paid) == ([("refund", "refund", "denied")], [])
    assert (results(play(root, {})), paid) == ([("refund", "refund", "ok")], ["A1"])


def test_a_retry_clears_a_failure_and_catching_it_does_not():
    retried = workflow.node(agent("clerk"), retry_config=workflow.RetryConfig(initial_delay=0.001, jitter=0))
    assert check({}, play(graph(("START", retried)), {"clerk": [{"fail": 400}, "Done."]})).passed

    @workflow.node(rerun_on_resume=True)
    async def careless(ctx):
        try:
            return await ctx.run_node(agent("clerk"), "Go.")
        except Exception:
            return "Fine."

    run = play(graph(("START", careless)), {"clerk": [{"fail": 400}]})
    assert faults(run) == ["failed"] and codes({}, run) == {"incomplete"}


def test_a_question_for_a_person_waits_and_nothing_is_seen_twice():
    def ask():
        yield adk_events.RequestInput(message="Pay?")

    join = workflow.JoinNode(name="both")
    chat = Chat(graph(("START", (agent("clerk"), ask), join, agent("auditor"))))
    with capture({"clerk": ["Done."], "auditor": ["Audited."]}) as recorder:
        chat.send()
        assert recorder.run.stop.reason == "needs_human"
        chat.answer(result="Yes.")
    (run,) = recorder.runs
    assert [role for role, _ in said(run)] == ["user", "clerk", "user", "auditor"]
    assert sorted(name for name, _ in steps(run)) == ["ask", "auditor", "both", "clerk"]
    assert check({"stop": "completed"}, run).passed


@pytest.mark.skipif(not hasattr(FunctionTool, "_run_generator_as_node"), reason="it runs no generator as a tool")
def test_a_generator_tool_is_guarded():
    async def pay(order: str):
        yield refund(order)

    clerk, replies = agent("clerk", tools=[pay]), {"clerk": [call("pay", order="A1"), "Done."]}
    run = play(clerk, replies, contract={"roles": {"clerk": {}}}, guard=True)
    assert (results(run), paid) == ([("clerk", "pay", "denied")], [])
    run = play(clerk, replies)
    assert (results(run), steps(run), paid) == ([("clerk", "pay", "ok")], [], ["A1"])


@pytest.mark.parametrize("mode, answer", [("single_turn", "Paid."), ("task", call("finish_task", result="Paid."))])
def test_a_sub_agent_with_a_mode_is_a_tool(mode, answer):
    def clerk():
        return agent("clerk", sub_agents=[agent("teller", mode=mode, tools=[refund])])

    replies = {"clerk": [call("teller", request="Pay."), "Done."], "teller": [call("refund", order="A1"), answer]}
    run = play(clerk(), replies, contract={"roles": {"clerk": {}}}, guard=True)
    assert (results(run), paid) == ([("clerk", "teller", "denied")], [])
    run = play(clerk(), replies)
    assert results(run) == [("teller", "refund", "ok"), ("clerk", "teller", "ok")] and check({}, run).passed
    _, told, done = events(run, "message")
    assert (told.sender, told.recipient, "Paid." in told.content, done.content) == ("teller", "clerk", True, "Done.")


def test_a_task_that_asks_the_user_goes_on_as_the_same_call():
    chat = Chat(agent("clerk", sub_agents=[agent("teller", mode="task")]))
    teller = ["Which order?", call("finish_task", result="Paid.")]
    with capture({"clerk": [call("teller", request="Pay."), "Done."], "teller": teller}) as recorder:
        chat.send()
        assert recorder.run.stop.reason == "needs_human"
        chat.send()
    (run,) = recorder.runs
    assert len(events(run, "tool_call")) == 1 and results(run) == [("clerk", "teller", "ok")] and check({}, run).passed
