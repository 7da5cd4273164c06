"""Ways to write an app that were usual before LangGraph 1 and LangChain 1."""

import asyncio

import langgraph.graph
import pytest
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.types import interrupt
from langgraph_support import GO, SEARCH, chain, model, play, search, talk

from rolecall._internal.kit import Task
from rolecall_langgraph.start import start as start_graph
from support import faults, only_with, results, said

with_executor = only_with("langchain<1")
NO_TOOLS = {"contract": {"roles": {"a": {}}}, "guard": True}
ACT = "Action: search\nAction Input: x"


def executor(kind, tools=(search,), **options):
    from langchain import agents

    if kind == "react":
        prompt = ChatPromptTemplate.from_template("{tools} {tool_names} {input} {agent_scratchpad}")
    else:
        prompt = ChatPromptTemplate([("user", "{input}"), ("placeholder", "{agent_scratchpad}")])

    def node(state):
        agent = getattr(agents, f"create_{kind}_agent")(model(), tools, prompt)
        answer = agents.AgentExecutor(agent=agent, tools=tools, **options).invoke({"input": "Go."})
        return {"messages": [("ai", answer["output"])]}

    return lambda: chain(a=node).compile().invoke(GO)


@with_executor
@pytest.mark.parametrize(
    ("kind", "replies"), [("tool_calling", [SEARCH, "Done."]), ("react", [ACT, "Final Answer: Done."])]
)
def test_an_agent_executors_call_is_seen_once_and_guarded(kind, replies):
    ran = []

    @tool
    def search(q: str) -> str:
        """Search."""
        ran.append(q)
        return "found"

    run = play(executor(kind, [search]), {"a": replies}, **NO_TOOLS)
    assert results(run) == [("a", "search", "denied")] and ran == []
    run = play(executor(kind, [search]), {"a": replies})
    assert results(run) == [("a", "search", "ok")] and ran == ["x"]
    assert said(run)[1:] == [("a", "Done.")] and not faults(run)


@with_executor
@pytest.mark.parametrize(("kind", "reply"), [("tool_calling", SEARCH), ("react", ACT)])
def test_an_agent_executor_at_its_limit_has_not_answered(kind, reply):
    assert faults(play(executor(kind, max_iterations=2), {"a": [reply] * 2})) == ["max_iter"]


@with_executor
def test_an_agent_executors_own_tools_for_bad_replies_are_not_the_apps():
    run = play(executor("react", handle_parsing_errors=True), {"a": ["Hm.", "Final Answer: Done."]}, **NO_TOOLS)
    assert results(run) == [] and not faults(run)
    run = play(executor("tool_calling"), {"a": [{"call": {"nothing": {"q": "x"}}}, "Done."]})
    assert results(run) == [("a", "nothing", "error")]


@only_with("langgraph<0.5")
def test_a_graph_without_a_state():
    def start():
        graph = langgraph.graph.Graph()
        for name in "ab":
            graph.add_node(name, lambda text: model().invoke(text).content)
        graph.set_entry_point("a").set_finish_point("b")
        graph.add_conditional_edges("a", lambda text: "b").compile().invoke("Go.")

    run = play(start, {"a": ["One."], "b": ["Two."]})
    assert said(run) == [("user", "Go."), ("a", "One."), ("b", "Two.")] and not faults(run)


@pytest.mark.filterwarnings("ignore:MessageGraph is deprecated")
def test_a_graph_whose_state_is_a_list_of_messages():
    def start():
        graph = langgraph.graph.MessageGraph().add_sequence([("a", model()), ("b", model())])
        graph.set_entry_point("a").compile().invoke(GO["messages"])

    assert said(play(start, {"a": ["One."], "b": ["Two."]})) == [("user", "Go."), ("a", "One."), ("b", "Two.")]


def test_a_graph_whose_state_is_a_bare_dict():
    def start():
        chain(dict, a=talk, b=lambda state: {"draft": model().invoke("x").content}).compile().invoke(GO)

    assert said(play(start, {"a": ["One."], "b": ["Two."]})) == [("user", "Go."), ("a", "One."), ("b", "Two.")]


def test_a_prebuilt_agent_that_runs_out_of_steps_has_not_answered():
    from langgraph.prebuilt import create_react_agent

    def start():
        create_react_agent(model(), [search], name="a").invoke(GO, {"recursion_limit": 4})

    assert faults(play(start, {"a": [SEARCH] * 2})) == ["max_iter"]


@only_with("langchain<1")
@pytest.mark.slow
def test_port_says_which_version_its_app_needs(shell):
    shell.write("contract.yaml", {"roles": {"clerk": {}}})
    done = shell("port", "--contract", "contract.yaml", "--to", "langgraph", "new")
    assert done.code == 0 and "it was not run, since it needs langchain>=1" in done.out


def started(graph):
    return lambda: asyncio.run(start_graph(graph, is_served=True)(Task("Go.")))


def test_a_graph_that_an_app_only_defines_goes_on_after_an_interrupt():
    graph = chain(ask=lambda state: {"messages": [("user", interrupt("May I?"))]}, a=talk)
    run = play(started(graph), {"user": ["Yes."], "a": ["One."]})
    assert said(run)[-2:] == [("user", "Yes."), ("a", "One.")] and run.stop.reason == "completed"


@pytest.mark.parametrize("kind", ["MessageGraph", pytest.param("Graph", marks=only_with("langgraph<0.5"))])
@pytest.mark.filterwarnings("ignore:MessageGraph is deprecated")
def test_a_graph_without_fields_that_an_app_only_defines_gets_the_task(kind):
    graph = getattr(langgraph.graph, kind)().add_node("a", lambda given: model().invoke(given))
    graph.set_entry_point("a").set_finish_point("a")
    assert said(play(started(graph), {"a": ["One."]})) == [("user", "Go."), ("a", "One.")]
