"""The delivery team in LangGraph: a node for each role. It does not import Rolecall."""

from typing import Any

from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph

JOBS = {
    "delivery_manager": "Assign the work. Once the plan, risks and tests are in, answer ACCEPTED and say why.",
    "delivery_planner": "Write a short plan with an owner and a rollback.",
    "risk_reviewer": "List the plan's risks. Write BLOCKER before any that must stop the release.",
    "test_planner": "List the tests that must pass before the release.",
}


def member(job: str) -> Any:
    model = ChatOpenAI(model="gpt-4.1-mini")
    return lambda state: {"messages": [model.invoke([("system", job), *state["messages"]])]}


def decide(state: MessagesState) -> str:
    return "accepted" if state["messages"][-1].text.startswith("ACCEPTED") else "more_work"


def main() -> None:
    graph = StateGraph(MessagesState)
    for name, job in JOBS.items():
        graph.add_node(name, member(job))
    graph.add_edge(START, "delivery_manager")
    graph.add_conditional_edges("delivery_manager", decide, {"accepted": END, "more_work": "delivery_planner"})
    graph.add_edge("delivery_planner", "risk_reviewer")
    graph.add_edge("risk_reviewer", "test_planner")
    graph.add_edge("test_planner", "delivery_manager")
    state = graph.compile().invoke({"messages": [("user", "Ship CSV export.")]}, {"recursion_limit": 8})
    print(state["messages"][-1].text)


if __name__ == "__main__":
    main()
