"""One small team in several forms, for `snapshot`, `compare` and `port --from`."""

# On a provider's SDK: a writer and a critic in a loop, and a mailer with a tool.
ON_SDK = '''
from openai import OpenAI
client = OpenAI(max_retries=0)
STAMP = {"type": "function", "function": {"name": "stamp", "description": "Stamp a letter.", "parameters": {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}}}
def stamp(cents):
    """Stamp a letter."""
    return "stamped"
def ask(orders, text, **more):
    messages = [{"role": "system", "content": orders}, {"role": "user", "content": text}]
    return client.chat.completions.create(model="gpt-4.1-mini", messages=messages, **more).choices[0].message.content or ""
def writer(text):
    return ask("You are the writer. Be brief. The shop opens at 9:30.", text, temperature=0.2)
def critic(draft):
    return ask("You are the critic. Say GOOD, or what to mend.", f"The draft: {draft}")
def mailer(draft):
    return ask("You are the mailer.", draft)
draft = writer("A note on ink.")
for _ in range(3):
    verdict = critic(draft)
    if verdict.strip("*. ") == "GOOD":
        print(mailer(draft))
        break
    draft = writer(f"Mend it: {verdict}")
'''
ON_LANGGRAPH = """
from typing import TypedDict
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph
class State(TypedDict, total=False):
    task: str
    draft: str
    verdict: str
    rounds: int
    letter: str
def ask(orders, text, **more):
    return ChatOpenAI(model="gpt-4.1-mini", **more).invoke([("system", orders), ("user", text)]).content
def write(state):
    text = f"Mend it: {state['verdict']}" if "verdict" in state else state["task"]
    return {"draft": ask("Be brief. You are the writer.\\nThe shop opens at 9:30.", text, temperature=0.2)}
def judge(state):
    verdict = ask("You are the critic. Say GOOD, or what to mend.", f"The draft:\\n{state['draft']}")
    return {"verdict": verdict, "rounds": state.get("rounds", 0) + 1}
graph = StateGraph(State).add_node("Writer", write).add_node("Critic", judge).add_edge(START, "Writer")
graph.add_node("Mailer", lambda state: {"letter": ask("You are the mailer.", state["draft"])})
graph.add_conditional_edges("Writer", lambda state: END if state.get("rounds", 0) >= 3 else "Critic", [END, "Critic"])
graph.add_conditional_edges("Critic", lambda state: "Mailer" if state["verdict"].strip("*. ") == "GOOD" else "Writer", ["Mailer", "Writer"])
print(graph.compile().invoke({"task": "A note on ink."}).get("letter", ""))
"""
SLICE = """
from collections.abc import Callable
from dataclasses import dataclass
@dataclass
class Agent:
    role: str
    goal: str
    run: Callable[[str], str]
@dataclass
class Case:
    facts: str = ""
    draft: str = ""
    accepted: bool = False
finder = Agent("finder", "Quote the rule. Never guess.", lambda text: "the rule says that we have ten days")
writer = Agent("writer", "Draft a reply.", lambda text: "we are sorry, and will look into it")
def handle(request):
    case = Case()
    case.facts = finder.run(request)
    case.draft = writer.run(case.facts)
    case.accepted = "ten days" in case.facts and "sorry" in case.draft
    return case
print(handle("a late parcel").draft)
"""
CHAT = '''
import asyncio
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
def weigh(parcel: str) -> str:
    """Weigh a parcel."""
    return "2 kg"
model = OpenAIChatCompletionClient(model="gpt-4o", temperature=0)
clerk = AssistantAgent("clerk", model, tools=[weigh], max_tool_iterations=2, system_message="Price the parcel.")
boss = AssistantAgent("boss", model, system_message="Say DONE if the price is right.")
stop = TextMentionTermination("DONE", sources=["boss"]) | MaxMessageTermination(6)
print(asyncio.run(RoundRobinGroupChat([clerk, boss], termination_condition=stop).run(task="A parcel for Rome.")).messages[-2].to_text())
'''


def changed(source, *pairs):
    for before, after in pairs:
        assert before in source, before
        source = source.replace(before, after)
    return source
