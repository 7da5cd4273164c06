"""What only one framework declares: its kinds of input, edges and limits."""

import asyncio
import contextlib
from typing import Literal

import pytest
from listening import listening
from pydantic import BaseModel

from rolecall._internal.runtime.given_texts import texts_in
from rolecall._internal.runtime.team_tools.detect import starts_team
from support import installed

LOOKUP = {"call": {"lookup": {"order": "A1"}}}


def only(framework):
    return pytest.mark.parametrize("framework", [pytest.param(framework, marks=pytest.mark.needs(framework))])


def test_the_given_texts_are_bounded():
    endless = ["x" * 10**6]
    endless += [endless, endless]
    assert texts_in(endless) == ("x" * 20_000,)
    assert texts_in([str(n) for n in range(1000)]) == tuple(str(n) for n in range(800, 1000))


@only("langgraph")
def test_a_graphs_input_and_declared_edges(desk):
    from langchain_core.documents import Document
    from langchain_core.messages import HumanMessage
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Command

    def sort(state) -> Command[Literal["file"]]:
        return Command(goto="file")

    blocks = [{"type": "text", "text": "c"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    messages = [("user", "a"), {"role": "user", "content": "b", "name": "ann"}, HumanMessage(blocks, id="7")]
    given = {"messages": messages, "job": {"role": "baker", "count": 3, "note": ""}, "docs": [Document("d", id="8")]}
    with listening() as heard:
        graph = (
            StateGraph(dict)
            .add_node(sort)
            .add_node("read", lambda state: state)
            .add_node("file", lambda state: state)
            .add_edge(START, "read")
        )
        graph.add_conditional_edges("read", lambda state: "on", {"on": "sort", "off": END})
        graph.add_edge("file", END).compile().invoke(given)
    (team,) = heard.started
    assert team.given == ("a", "b", "c", "baker", "d")
    assert (team.map.entries, team.map.edges) == (["read"], [("read", "sort"), ("sort", "file")])


def ends_by_itself(run):
    """With a model that asks for a tool twelve times. Gives that, and what the innermost map says."""
    from langgraph.errors import GraphRecursionError

    with listening({"clerk": [*[LOOKUP] * 12, "Done."]}, {"lookup": "paid"}) as heard:
        last = None
        with contextlib.suppress(GraphRecursionError):
            last = run()["messages"][-1].content
    return last != "Done.", heard.started[-1].map.has_limit


@only("langgraph")
@pytest.mark.parametrize("way", ["node", "invoked", "invoked with the config"])
@pytest.mark.parametrize("maker", ["create_agent", "create_react_agent"])
def test_an_inner_agent_has_a_limit_if_it_inherits_one(desk, way, maker):
    module = desk.module
    agent = getattr(module, maker)(module.model(), module.TOOLS, name="clerk")
    node = {
        "node": agent,
        "invoked": lambda state: agent.invoke(state),
        "invoked with the config": lambda state, config: agent.invoke(state, config),
    }[way]
    graph = module.StateGraph(module.MessagesState).add_node("a", node).add_node("b", lambda state: {})
    graph = graph.add_edge(module.START, "a").compile()
    ends, has_limit = ends_by_itself(lambda: graph.invoke(module.GO, {"recursion_limit": 6}))
    assert has_limit == ends and (ends or (maker, way) == ("create_agent", "invoked"))


@only("langgraph")
@pytest.mark.parametrize(
    ("kind", "options", "is_limit"),
    [
        ("ModelCallLimitMiddleware", {}, True),
        ("ToolCallLimitMiddleware", {"exit_behavior": "end"}, True),
        ("ToolCallLimitMiddleware", {"exit_behavior": "end", "tool_name": "refund"}, False),
        ("ToolCallLimitMiddleware", {"exit_behavior": "continue"}, False),  # it only refuses the calls
    ],
)
def test_middleware_is_a_limit_if_it_ends_the_loop(desk, kind, options, is_limit):
    desk.needs("middleware")
    from langchain.agents import middleware

    if options.get("exit_behavior") == "continue" and "continue" not in middleware.ToolCallLimitMiddleware.__doc__:
        pytest.skip("this version always ends the loop")
    module, limit = desk.module, getattr(middleware, kind)(run_limit=2, **options)
    agent = module.create_agent(module.model(), module.TOOLS, name="clerk", middleware=[limit])
    assert ends_by_itself(lambda: agent.invoke(module.GO, {"recursion_limit": 5000})) == (is_limit, is_limit)


@only("autogen")
@pytest.mark.parametrize(("rounds", "is_limit"), [(20, True), (10**6, False)])
def test_a_tool_loop_that_is_as_good_as_endless_is_no_limit(desk, rounds, is_limit):
    if installed("autogen-agentchat<0.6.2"):
        pytest.skip("an agent has no tool loop yet")
    with listening() as heard:
        clerk = desk.module.agent("clerk", max_tool_iterations=rounds)
        asyncio.run(clerk.run(task="Go."))
        asyncio.run(desk.module.RoundRobinGroupChat([clerk], max_turns=1).run(task="Go."))
        desk.module.RoundRobinGroupChat([clerk])
    assert [each.map.has_limit for each in heard.started] == [is_limit, is_limit]
    assert not heard.built[-1].has_limit  # it does not limit the turns


@only("autogen")
def test_an_agents_method_that_only_reads_its_name_starts_nothing(desk):
    class Clerk(desk.module.AssistantAgent):
        def search(self, engine):
            return engine.run(self.name)

    assert not starts_team(Clerk("clerk", desk.module.model()).search)


@only("autogen")
def test_a_node_that_any_parent_activates_is_no_join(desk):
    with listening() as heard:
        a, b, c = agents = [desk.module.agent(name) for name in "abc"]
        graph = desk.module.DiGraphBuilder().add_node(a).add_node(b).add_node(c, activation="any")
        options = {"activation_condition": "any"} if installed("autogen-agentchat>=0.6.2") else {}
        desk.module.GraphFlow(agents, graph.add_edge(a, c, **options).add_edge(b, c, **options).build())
    (found,) = heard.built
    assert (found.entries, found.edges, found.joins) == (["a", "b"], [("a", "c"), ("b", "c")], [])


@only("crewai")
@pytest.mark.parametrize("process", ["sequential", "hierarchical"])
def test_a_kickoff_does_not_change_a_crews_key(desk, process):
    with listening() as heard:
        agents = desk.module.agent("{topic} clerk"), desk.module.agent("auditor")
        crew = desk.module.crew(*agents, process=process, manager_llm="gpt-4.1-mini")
        before = heard.built[0].key
        crew.kickoff({"topic": "Tea", "count": 3})
    (team,) = heard.started
    assert team.given == ("Tea",) and "{topic} clerk" in before
    assert [each.key for each in heard.built] == [team.map.key] == [before]


@only("crewai")
def test_a_flow_is_given_its_inputs_and_its_first_state(desk):
    from crewai.flow.flow import Flow, listen, or_, start

    class State(BaseModel):
        id: str = "flow-1"
        topic: str = "Coffee"
        tone: str = "Warm"
        draft: str = ""

    class Writing(Flow[State]):
        @start()
        def plan(self):
            pass

        @start()
        def read(self):
            pass

        @listen(or_(plan, read))
        def write(self):
            pass

    with listening() as heard:
        Writing().kickoff(inputs={"topic": "Tea"})
    (team,) = heard.started
    assert sorted(team.given) == ["Tea", "Warm"]
    assert (team.map.entries, team.map.edges) == (["plan", "read"], [("plan", "write"), ("read", "write")])


@only("crewai")
def test_a_tool_may_start_a_crew_class_and_may_share_a_flow(desk):
    from crewai import project

    module = desk.module

    @project.CrewBase
    class Kitchen:
        @project.crew
        def crew(self):
            return module.crew()

    class Counting(module.Desk):
        def count(self, text):
            self.state["count"] = len(text)
            return self.state.get("count")

    assert starts_team(lambda dish: Kitchen().crew().kickoff())
    assert starts_team(lambda dish: Counting().kickoff()) and not starts_team(Counting().count)


@only("agent_framework")
def test_an_agent_is_given_its_messages_and_the_tools_of_the_run(desk):
    from agent_framework import Message

    async def main():
        messages = [Message("user", ["a"], author_name="ann"), "b"]
        await desk.module.agent("clerk").run(messages, tools=desk.module.lookup, stream=True).get_final_response()

    with listening() as heard:
        asyncio.run(main())
    (team,) = heard.started
    assert team.given == ("a", "b") and list(team.map.members["clerk"].tools) == ["lookup"]
