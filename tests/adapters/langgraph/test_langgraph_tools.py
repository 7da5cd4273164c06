"""Calls that no `ToolNode` runs, and tools that return more than text."""

import asyncio
import contextlib
import threading
from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt
from langgraph_support import GO, SEARCH, THREAD, chain, create_agent, model, play, search, talk
from pydantic import BaseModel, field_validator

import rolecall
from apps import ledger
from support import codes, events, faults, installed, only_with, results


def test_a_call_stays_its_askers_through_an_interrupt_and_when_run_by_hand():
    def by_hand(state):
        (call,) = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(search.invoke(call["args"]), tool_call_id=call["id"])]}

    for node in (ToolNode([search]), by_hand):

        def start(node=node):
            graph = chain(a=talk, act=node, b=talk).compile(InMemorySaver(), interrupt_before=["act"])
            graph.invoke(GO, THREAD)
            graph.invoke(None, THREAD)

        run = play(start, {"a": [SEARCH], "b": ["Done."]})
        assert results(run) == [("a", "search", "ok")] and not faults(run)


def test_a_call_that_nothing_runs_is_a_fault():
    def start():
        chain(a=talk, b=talk).add_node("tools", ToolNode([search])).compile().invoke(GO)

    assert faults(play(start, {"a": [SEARCH], "b": ["Done."]})) == ["failed", "unrouted"]  # b is sent the bare call


def test_a_broken_call_beside_a_good_one_is_a_fault():
    both = {"call": [SEARCH["call"], {"search": "{broken"}]}
    run = play(lambda: create_agent(model(), [search], name="a").invoke(GO), {"a": [both, "Done."]})
    # Older versions send the broken call back with no result, which a provider refuses.
    assert faults(run) == (["unparsed", "failed"] if installed("langchain<=1.0.0") else ["unparsed"])


def plain(q):
    return "Error: no index" if q == "boom" else f"found {q}"


def answers(reply, run=plain):
    return [ToolMessage(run(call["args"]["q"]), tool_call_id=call["id"]) for call in reply.tool_calls]


def own_loop(run=plain, keep=-1):
    def node(state):
        thread = [model().invoke("x")]
        thread += answers(thread[0], run)
        return {"messages": [*thread, model().invoke(thread)][keep:]}

    return node


def next_node():
    return chain(a=talk, act=lambda state: {"messages": answers(state["messages"][-1])})


@pytest.mark.parametrize(
    "build",
    [
        next_node,
        lambda: chain(a=own_loop()),
        lambda: chain(a=own_loop(keep=0)),
        lambda: chain(a=own_loop(search.invoke, keep=0)),
        lambda: chain(a=own_loop(lambda q: search.invoke(q.upper()), keep=0)),
        lambda: chain(a=own_loop(search.func)),
    ],
)
def test_a_function_that_a_node_runs_for_its_model_is_one_call(build):
    run = play(lambda: build().compile().invoke(GO), {"a": [SEARCH, "Done."]})
    assert results(run) == [("a", "search", "ok")] and not faults(run)
    assert codes({"roles": {"a": {}}}, run) == {"tool"}


def test_a_plain_function_may_fail_and_the_guard_stops_the_run_after_it():
    script = {"replies": {"a": [{"call": {"search": {"q": "boom"}}}, "Done."]}}
    with rolecall.capture(script=script, contract={"roles": {"a": {}}}, guard=True) as recorder:
        with pytest.raises(rolecall.Blocked):
            chain(a=own_loop()).compile().invoke(GO)
    assert results(recorder.run) == [("a", "search", "error")] and len(events(recorder.run, "model_call")) == 1


def test_a_call_that_a_node_answers_in_place_of_its_tool_node_is_denied():
    run = play(lambda: next_node().add_node("tools", ToolNode([search])).compile().invoke(GO), {"a": [SEARCH]})
    assert results(run) == [("a", "search", "denied")] and not faults(run)


def test_a_handoff_that_a_node_carries_out_itself():
    def act(state):
        return Command(goto="b", update={"messages": answers(state["messages"][-1])})

    def start():
        chain(a=talk, act=act).add_node("b", talk).compile().invoke(GO)

    run = play(start, {"a": [{"call": {"transfer_to_b": {"q": "x"}}}], "b": ["Done."]})
    assert codes({"roles": {"a": {"hands_off_to": []}, "b": {}}}, run) == {"handoff"}


def test_what_a_model_inside_a_tool_asks_for_is_a_call_too():
    @tool
    def research() -> str:
        """Research."""
        search.invoke("a part of this tool")
        return own_loop(search.invoke)({})["messages"][0].content

    def start():
        create_agent(model(), [research, search], name="a").invoke(GO)

    run = play(start, {"a": [{"call": {"research": {}}}, SEARCH, "Seen.", "Done."]})
    assert results(run) == [("a", "search", "ok"), ("a", "research", "ok")]


APP = """
from typing import Annotated
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.prebuilt import InjectedState, create_react_agent
from langgraph.prebuilt.chat_agent_executor import AgentState
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import Command

class State(AgentState):
    paid: set

def note(line):
    with open("ledger", "a") as ledger:
        print(line, file=ledger)

def inner(command):
    return StateGraph(State).add_node("n", lambda state: command).add_edge(START, "n").compile().invoke({"messages": []})

@tool
def lookup(state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]):
    "Look up."
    note("lookup")
    told = ToolMessage("paid", tool_call_id=call_id, artifact={"row": 7})
    everything = {"messages": [*state["messages"], told], "paid": {40}}
    return RESULT

@tool
def refund(state: Annotated[dict, InjectedState]):
    "Pay back."
    note([state.get("paid"), state["messages"][2].artifact, len(state["messages"])])
    return "refunded"

def agent(tool):
    return create_react_agent(ChatOpenAI(model="gpt-4.1-mini"), [tool], state_schema=State)

graph = StateGraph(State).add_node("clerk", agent(lookup)).add_node("payer", agent(refund)).add_edge(START, "clerk")
graph.add_conditional_edges("clerk", lambda state: "payer" if state["messages"][-1].type == "ai" else [])
graph.compile().invoke({"messages": [("user", "Go.")]})
"""


def resumed(shell, result):
    replies = {"clerk": [{"call": {"lookup": {}}}, "Seen."], "payer": [{"call": {"refund": {}}}, "Paid."]}
    shell.env |= {"ROLECALL_STORE": "runs.db", "ROLECALL_RESUME_WAIT": "1"}
    flags, contract = ("--guard", "--store", "runs.db"), {"approvals": ["refund"]}
    done = shell.app(APP.replace("RESULT", result), *flags, contract=contract, script={"replies": replies})
    assert done.code == 3, done.err
    run = shell("runs", "list", "--json").lines[0]["id"]
    shell("runs", "approve", run, "--by", "ops")
    return shell("runs", "resume", run)


@pytest.mark.parametrize(
    ("result", "seen"),
    [
        ("told", "[None, {'row': 7}, 5]"),
        ("Command(update=everything)", "[{40}, {'row': 7}, 5]"),
        ("Command(update=everything, goto='payer', graph=Command.PARENT)", "[{40}, {'row': 7}, 4]"),
        ("inner(Command(update=everything, graph=Command.PARENT))", "[{40}, {'row': 7}, 5]"),
        pytest.param(
            "[Command(update={'paid': {40}}), told]",
            "[{40}, {'row': 7}, 5]",
            marks=only_with("langgraph-prebuilt>=1.0.2"),
        ),
    ],
)
@pytest.mark.slow
def test_a_resumed_run_gets_all_that_a_tool_returned(shell, result, seen):
    done = resumed(shell, result)
    assert done.code == 0 and ledger(shell.folder) == ["lookup", seen], done.err


@pytest.mark.slow
def test_a_command_that_cannot_be_journalled_does_not_resume_without_it(shell):
    resumed(shell, "Command(update={'messages': [told], 'paid': note})").refused("cannot resume", "lookup")
    assert ledger(shell.folder) == ["lookup"]


def test_a_command_has_the_status_and_the_text_of_its_message():
    @tool
    def search(q: str, call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Search."""
        return Command(update={"messages": [ToolMessage("down", tool_call_id=call_id, status="error")]})

    run = play(lambda: create_agent(model(), [search], name="a").invoke(GO), {"a": [SEARCH, "Done."]})
    assert [(each.status, each.content) for each in events(run, "tool_result")] == [("error", "down")]


def test_a_canned_tool_whose_validator_mends_its_arguments_does_not_execute():
    class Refund(BaseModel):
        amount: int

        @field_validator("amount", mode="before")
        @classmethod
        def unsigned(cls, value):
            return str(value).lstrip("$")

    @tool(args_schema=Refund)
    def refund(amount):
        """Pay."""
        pytest.fail("it executed")

    script = {"replies": {"a": [{"call": {"refund": {"amount": "$40"}}}, "Done."]}, "tools": {"refund": "canned"}}
    with rolecall.capture(script=script) as recorder:
        create_agent(model(), [refund], name="a").invoke({"messages": [("user", "Go.")]})
    assert events(recorder.run, "tool_result")[0].content == "canned"


def test_a_node_that_the_guard_forbids_does_not_run():
    ran = []
    graph = StateGraph(MessagesState).add_node("publish", ran.append).add_edge(START, "publish").compile()
    with pytest.raises(rolecall.Blocked):
        with rolecall.capture(contract={"rules": [{"never": {"step": "publish"}}]}, guard=True):
            graph.invoke({"messages": [("user", "Go.")]})
    assert not ran


async def test_a_node_that_a_timeout_leaves_running_stays_guarded():
    ran, (inside, closed, done) = [], [threading.Event() for _ in range(3)]

    @tool
    def wipe():
        """Wipe."""
        ran.append(True)

    def slow(state):
        inside.set()
        closed.wait(30)
        try:
            wipe.invoke({})
        finally:
            done.set()

    with pytest.raises(asyncio.CancelledError), rolecall.capture(contract={"roles": {"a": {}}}, guard=True):
        task = asyncio.create_task(chain(a=slow).compile().ainvoke(GO))
        await asyncio.to_thread(inside.wait, 30)
        task.cancel()
        await task
    closed.set()
    assert done.wait(30) and not ran


def test_a_gate_that_falls_back_does_not_fail_the_graph_around_it():
    gate = rolecall.Gate({"rules": [{"never": {"contains": "promise"}}]}, fallback=lambda: "checklist")

    def outer(state):
        return {
            "messages": [
                ("ai", gate.run(chain(a=lambda _: {"messages": [("ai", "A promise.")]}).compile().invoke, GO).value)
            ]
        }

    with rolecall.capture() as recorder:
        chain(boss=outer).compile().invoke(GO)
    assert faults(recorder.run) == [] and recorder.run.events[-1].content == "checklist"


@pytest.mark.parametrize(("second", "expected"), [("AAAA", []), ("BBBB", ["failed"])])
def test_success_with_another_image_is_no_retry(second, expected):
    def read(state):
        for page in ("AAAA", second):
            image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{page}"}}
            with contextlib.suppress(Exception):
                model().invoke([("user", [{"type": "text", "text": "Read it."}, image])])

    with rolecall.capture(script={"replies": {"a": [{"fail": 400}, "Read."]}}) as recorder:
        chain(a=read).compile().invoke(GO)
    assert faults(recorder.run) == expected


@pytest.mark.parametrize(
    "text, status",
    [
        ("Error rate is 2%", "ok"),
        ("Error: no index", "error"),
        ('{"error": "no index"}', "error"),
        ('{"rows": [], "error": true}', "error"),
        ('{"error": null, "rows": [1]}', "ok"),
        ('{"error_rate": 2}', "ok"),
    ],
)
def test_a_plain_functions_result_is_an_error_only_if_it_says_so(text, status):
    run = play(lambda: chain(a=own_loop(lambda q: text)).compile().invoke(GO), {"a": [SEARCH, "Done."]})
    assert results(run) == [("a", "search", status)]


def test_an_interrupted_call_that_is_never_resumed_has_no_result():
    @tool("search")
    def asking(q: str) -> str:
        """Search."""
        return interrupt(q)

    def start():
        graph = chain(a=talk, act=ToolNode([asking])).compile(InMemorySaver())
        graph.invoke(GO, THREAD)
        graph.update_state(THREAD, None, as_node="act")
        graph.invoke(None, THREAD)

    run = play(start, {"a": [SEARCH]})
    assert len(events(run, "tool_call")) == 1 and results(run) == [] and codes({}, run) == {"incomplete"}


@pytest.mark.parametrize("static", [False, True])
def test_a_stream_that_is_left_at_its_interrupt_waits_and_goes_on(static):
    def start():
        ask = (lambda state: None) if static else (lambda state: interrupt("May I?") and None)
        graph = chain(ask=ask, a=talk).compile(InMemorySaver(), interrupt_before=["a"] * static)
        for chunk in graph.stream(GO, THREAD):
            if "__interrupt__" in chunk:
                break
        graph.invoke(None if static else Command(resume="Yes."), THREAD)

    assert play(start, {"a": ["Done."]}).stop.reason == "completed"


def test_a_node_gets_a_canned_result_as_the_data_that_its_tool_returns():
    @tool
    def rows() -> list[dict]:
        """List."""

    got = []
    with rolecall.capture(script={"tools": {"rows": [[{"id": 1}]], "search": {"id": 2}}}):
        chain(a=lambda state: got.extend([rows.invoke({}), search.invoke("x")])).compile().invoke(GO)
    assert got == [[{"id": 1}], '{"id": 2}']
