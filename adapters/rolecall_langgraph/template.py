"""The app that `rolecall port --to langgraph` writes. It does not import LangGraph."""

from string import Template

from rolecall._internal.kit import Blueprint, fill_turns

HANDS_OFF = False

_APP = Template('''"""A graph with a node for each turn. Write the prompts, then fill in the tools."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

${tools}from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph

MAX_TURNS = $most_turns


class State(MessagesState):
    turns: int
    accepted: bool


${turn}

TURNS = [
$turns]


def node(turn: Turn) -> Any:
    agent = create_agent(
        ChatOpenAI(model=turn.model), turn.tools, system_prompt=turn.prompt, name=turn.speaker
    )

    def speak(state: State) -> dict[str, Any]:
        """Raises before a bad answer can reach the state."""
        if state["turns"] >= MAX_TURNS:
            raise ValueError("the team is out of turns")
        answer = agent.invoke({"messages": [*state["messages"]]})["messages"][-1]
        turn.validate(answer.text)
        return {"messages": [answer], "turns": state["turns"] + 1, "accepted": turn is TURNS[-1]}

    return speak


def build_graph() -> Any:
    graph, previous = StateGraph(State), START
    for turn in TURNS:
        graph.add_node(turn.name, node(turn), metadata={"message_type": turn.type})
        graph.add_edge(previous, turn.name)
        previous = turn.name
    graph.add_edge(previous, END)  # only the final owner's last turn leads here
    return graph.compile()


def main(request: str = "Describe the task here.") -> str:
    state = build_graph().invoke({"messages": [("user", request)], "turns": 0})
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    print(main())
''')


def app(plan: Blueprint) -> str:
    return fill_turns(_APP, plan)
