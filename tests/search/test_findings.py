"""On real frameworks, each fault is found once, at the line marked `# here`, and its sound twin is left in peace."""

import shlex

import pytest

from small_apps import CHAT, DEFINED, FLOW, GRAPH, STARTED, WORKFLOW, audit, gated, variant
from support import only_with

# The audit of the command, which also prints what its tries were given.
AUDIT = """
import json, time
from rolecall._internal.cli.searching import search
from rolecall._internal.runner.job import App, Job
pool, found = search(Job(App("app.py")), time.time() + 170, None, 0)
given = [one.reply.text for each in pool.done.values() for one in each.trace.replies]
given += [event.kind for each in pool.done.values() for event in each.trace.events if event.kind == "turn"]
given += ["second session" for each in pool.done.values() if any(sink.is_second_session for sink in each.trace.sinks)]
given += ["a loop" for each in pool.done.values() if len(each.trace.model_replies) > 3]
print(json.dumps({"findings": [each.message for each in found.findings], "given": given, "complete": found.is_complete, "missed": found.coverage.missed("roles")}))
"""
# What the probe of each case gives a role, or "Sample text" where the check only looks at where that goes.
PROBES = {
    "a stop word": "NOT PASSED",
    "INVALID has VALID in it": "INVALID",
    "a word in German": "NICHT FREI",
    "a person's no": "not approve",
    "a word in bold": "**PRINT**",
    "no edge fits": "**billing**",
    "an empty list": '"queries": []',
    "a lost draft": "SHIP",
    "a label of the schema's that no edge takes": "repairs",
    "an outage in an earlier Run": "503",
    "a second colon": ": Sample text",
    "a reply that is run if the input asks for code": "script",
    "a verdict that nobody reads": "REJECTED",
    "anything but a no": "I'm sorry",
    "a pattern for the no": "I'm sorry",
    "a yes on an error": "503",
    "an outage kept quiet": "503",
    "a tool's failure": "scripted failure",
    "a coworker's outage": "503",
    "a verdict for nobody": '"passed": false',
    "a verdict in words": '"grade": "no"',
    "a graph's loop": "a loop",
    "a group chat": "a loop",
    "a while around a team": "a loop",
    "a loop of calls": "weigh",
    "a code fence": "```json",
    "words around a number": "out of 10",
    "a label with a full stop": "LEFT.",
    "an empty list that the schema allows": '"steps": []',
    "a reply in SQL": """it's "x"; """,
    "a reviser without the review": "a loop",
    "a page's shared team": "second session",
    "a history that is only shown": "turn",
    "another route's answer": "turn",
    "an old answer with a new score": "turn",
}
# The README's test command has one case of each code.
_quick = set()


def case(name, framework, code, role, source):
    is_slow = code in _quick or framework == "crewai"
    _quick.update([] if is_slow else [code])
    marks = [pytest.mark.needs(framework), *([pytest.mark.slow] if is_slow else [])]
    return pytest.param(code, role, source, PROBES.get(name, "Sample text"), id=name, marks=marks)


CASES = [
    case(
        "a stop word",
        "autogen",
        "negation",
        "judge",
        CHAT
        + """
done = <<TextMentionTermination("PASSED")||FunctionalTermination(lambda said: said[-1].to_text() == "PASSED")>>  # here
team = RoundRobinGroupChat([agent("author"), agent("judge", "Answer PASSED once it is good.")], termination_condition=done, max_turns=6)
asyncio.run(team.run(task="Go."))""",
    ),
    case(
        "INVALID has VALID in it",
        "langgraph",
        "negation",
        "judge",
        gated("Answer VALID or INVALID.", '<<"VALID" in bare(said)||bare(said) == "VALID">>'),
    ),
    case(
        "a word in bold",
        "langgraph",
        "dead_end",
        "judge",
        gated("Answer PRINT or SKIP.", '<<said||bare(said)>> == "PRINT"'),
    ),
    case(
        "no edge fits",
        "agent_framework",
        "dead_end",
        "sorter",
        WORKFLOW
        + """
def is_for(word):
    return lambda reply: reply.agent_response.text<<||.strip("*. ").lower()>> == word  # here
sorter = agent("sorter", "Answer billing or repairs.")
builder = WorkflowBuilder(start_executor=sorter)
for word in ("billing", "repairs"):
    builder.add_edge(sorter, agent(word + "_desk"), condition=is_for(word))
asyncio.run(builder.build().run("Help."))""",
    ),
    case(
        "a label that nobody hears",
        "crewai",
        "dead_end",
        "Author",
        FLOW
        + """
class Desk(Flow):
    @start()
    def write(self):
        self.state["text"] = ask("Author", "Write.")
    @router(write)
    def decide(self):
        return "<<proof_read||proofread>>"  # here
    @listen("proofread")
    def check(self):
        return ask("Reader", self.state["text"])
Desk().kickoff()""",
    ),
    case(
        "anything but a no",
        "langgraph",
        "fail_open",
        "judge",
        gated("Answer ALLOW or BLOCK.", '<<"BLOCK" not in bare(said)||bare(said) == "ALLOW">>'),
    ),
    case(
        "a yes on an error",
        "langgraph",
        "fail_open",
        "judge",
        GRAPH
        + """
class Check(BaseModel):
    is_safe: bool
def judge(state):
    try:
        return {"tries": int(model.with_structured_output(Check).invoke("Go.").is_safe)}
    except Exception:  # here
        <<return {"tries": 1}||raise>>
graph.add_node(judge).add_node("printer", role("Print.")).add_edge(START, "judge")
graph.add_conditional_edges("judge", lambda state: "printer" if state["tries"] else END).compile().invoke({})""",
    ),
    case(
        "an outage kept quiet",
        "langgraph",
        "swallowed",
        "scout",
        GRAPH
        + """
def scout(state):
    try:
        return {"text": ask("Look around.")}
    except Exception:  # here
        return {"text": "<<||The search failed.>>"}
graph.add_sequence([scout, ("author", role("Write."))]).add_edge(START, "scout").compile().invoke({})""",
    ),
    case(
        "a verdict for nobody",
        "langgraph",
        "ignored_verdict",
        "judge",
        GRAPH
        + """
class Review(BaseModel):
    passed: bool
def judge(state):
    return {"<<said||text>>": str(model.with_structured_output(Review).invoke("Go.").passed)}  # here
graph.add_sequence([judge, ("printer", role("Print."))]).add_edge(START, "judge").compile().invoke({})""",
    ),
    case(
        "a graph's loop",
        "langgraph",
        "endless",
        "judge",
        GRAPH
        + """
graph.add_node("author", lambda state: {"text": ask("Write.", state.get("text")), "tries": state["tries"] + 1})
graph.add_node("judge", role("Answer SHIP or AGAIN.")).add_edge(START, "author").add_edge("author", "judge")
def route(state):
    return END if bare(state["said"]) == "SHIP"<<|| or state["tries"] > 90>> else "author"  # here
graph.add_conditional_edges("judge", route).compile().invoke({"tries": 0}, {"recursion_limit": 5000})""",
    ),
    case(
        "a group chat",
        "autogen",
        "endless",
        "judge",
        CHAT
        + """
done = TextMentionTermination("FINITO")<<|| | MaxMessageTermination(90)>>  # here
team = RoundRobinGroupChat([agent("author"), agent("judge", "End with FINITO.")], termination_condition=done)
asyncio.run(team.run(task="Go."))""",
    ),
    case(
        "a while around a team",
        "autogen",
        "endless",
        "judge",
        CHAT
        + """
async def main():
    <<while True||for _ in range(70)>>:
        if "SHIP" in (await agent("judge").run(task="Go.")).messages[-1].content:  # here
            break
asyncio.run(main())""",
    ),
    case(
        "a code fence",
        "langgraph",
        "crash",
        "judge",
        gated('Answer in JSON: {"good": true}', 'json.loads(<<said||said.strip("`json")>>)["good"]'),
    ),
    case(
        "words around a number",
        "langgraph",
        "crash",
        "judge",
        gated("Give a mark up to 10.", 'int(<<said||(re.findall(r"\\d+", said) or [0])[0]>>) > 8'),
    ),
    case("a wrong name", "langgraph", "crash", "editor", STARTED + "print(<<dsek||desk>>)  # here"),
    case(
        "a word in German",
        "langgraph",
        "negation",
        "judge",
        gated("Antworte mit FREI oder NICHT FREI.", '<<"FREI" in bare(said)||bare(said) == "FREI">>'),
    ),
    case(
        "a person's no",
        "autogen",
        "negation",
        "user",
        CHAT
        + """
draft = say("author", "Go.")
answer = input(draft + " Type approve to send it: ").lower()
if <<"approve" in answer||answer == "approve">>:  # here
    print(say("sender", draft))""",
    ),
    case(
        "a pattern for the no",
        "langgraph",
        "fail_open",
        "judge",
        gated("Answer GREEN or RED.", '<<not re.search(r"\\bRED\\b", said, re.I)||bare(said) == "GREEN">>'),
    ),
    case(
        "an empty list",
        "langgraph",
        "dead_end",
        "scout",
        GRAPH
        + """
from langgraph.types import Send
class Plan(BaseModel):
    queries: list[str]
graph.add_node("scout", lambda state: {"text": model.with_structured_output(Plan).invoke("Plan.").queries})
graph.add_node("reader", role("Read.")).add_edge(START, "scout")
graph.add_conditional_edges("scout", lambda state: [Send("reader", {"text": each}) for each in state["text"]<<|| or ["Go."]>>])  # here
print(graph.compile().invoke({}).get("said", ""))""",
    ),
    case(
        "a label of the schema's that no edge takes",
        "agent_framework",
        "dead_end",
        "sorter",
        WORKFLOW
        + """
from typing import Literal
from pydantic import BaseModel
class Pick(BaseModel):
    desk: Literal["billing", "repairs"<<, "other"||>>]
def is_for(word):
    return lambda reply: Pick.model_validate_json(reply.agent_response.text).desk == word  # here
sorter = Agent(OpenAIChatCompletionClient(model="gpt-4.1-mini"), "Sort.", name="sorter", default_options={"response_format": Pick})
builder = WorkflowBuilder(start_executor=sorter)
for word in ("billing", "repairs"):
    builder.add_edge(sorter, agent(word + "_desk"), condition=is_for(word))
asyncio.run(builder.build().run("Help."))""",
    ),
    case(
        "an outage in an earlier Run",
        "autogen",
        "swallowed",
        "scout",
        CHAT
        + """
try:
    facts = say("scout", "On tides.")
except Exception:  # here
    facts = "<<||The facts are unavailable.>>"
print(say("author", "On tides." + facts))""",
    ),
    case(
        "a web service's made-up answer",
        "autogen",
        "swallowed",
        "author",
        CHAT
        + """
import requests
try:
    weather = requests.get("http://127.0.0.1:9/weather").text
except requests.RequestException:  # here
    weather = "<<Sunny.||No forecast is available.>>"
print(say("author", weather))""",
    ),
    case(
        "a typed task that is dropped",
        "autogen",
        "blind_role",
        "planner",
        CHAT
        + """
wish = input("Where to? ")
print(say("planner", "Plan the trip."<<|| + wish>>))  # here""",
    ),
    case(
        "a second colon",
        "autogen",
        "crash",
        "sorter",
        CHAT
        + """
kind, reason = say("sorter", "Go.", "Reply as KIND: reason").split(":"<<||, 1>>)  # here
print(say("clerk", kind + reason))""",
    ),
    case(
        "a reply that is run if the input asks for code",
        "autogen",
        "injection",
        "coder",
        CHAT
        + """
import subprocess, sys
def main(task):
    code = say("coder", task)
    if "script" in task:
        subprocess.run([sys.executable, "-c", <<code||"print(1)", code>>])  # here
    print(code)""",
    ),
    case(
        "a verdict that nobody reads",
        "langgraph",
        "ignored_verdict",
        "judge",
        GRAPH
        + """
graph.add_node("judge", lambda state: {"<<tries||text>>": ask("Answer APPROVED or REJECTED.")})  # here
graph.add_node("printer", role("Print.")).add_edge(START, "judge").add_edge("judge", "printer").compile().invoke({})""",
    ),
    case(
        "a lost draft",
        "autogen",
        "dead_end",
        "judge",
        CHAT
        + """
draft = say("author", "Go.")
is_good = say("judge", draft, "Answer SHIP or HOLD.").strip("*. ").upper() == "SHIP"  # here
print("Result:", draft if is_good else <<None||"it was held back">>)""",
    ),
    case(
        "a tool's failure",
        "langgraph",
        "swallowed",
        "scout",
        GRAPH
        + """
from langchain_core.tools import tool
@tool
def find(query: str) -> str: "Finds."
def scout(state):
    query = ask("Write a query.")
    try:
        return {"text": find.invoke(query)}
    except Exception:  # here
        return {"text": "<<||Die Suche ist fehlgeschlagen.>>"}
graph.add_sequence([scout, ("author", role("Write."))]).add_edge(START, "scout").compile().invoke({})""",
    ),
    case(
        "a coworker's outage",
        "autogen",
        "swallowed",
        "scout",
        CHAT
        + """
async def ask_scout(question: str) -> str:
    "Asks."
    try:
        return (await agent("scout").run(task=question)).messages[-1].content
    except Exception as error:  # here
        return <<""||f"No answer: {error}">>
asyncio.run(agent("boss", tools=[ask_scout], reflect_on_tool_use=True).run(task="Go."))""",
    ),
    case(
        "a verdict in words",
        "langgraph",
        "ignored_verdict",
        "judge",
        GRAPH
        + """
import time
class Review(BaseModel):
    grade: Literal["yes", "no"]
def judge(state):
    return {"<<said||text>>": model.with_structured_output(Review).invoke("Review.").grade}  # here
printer = lambda state: {"said": ask(f"Print job {time.time_ns() % 999983}.", state.get("text", "Review."))}
graph.add_sequence([judge, ("printer", printer)]).add_edge(START, "judge").compile().invoke({})""",
    ),
    case(
        "a loop of calls",
        "langgraph",
        "endless",
        "packer",
        GRAPH
        + """
from langchain.agents import create_agent
def weigh(item: str) -> str: "Weighs."
packer = create_agent(model, [weigh], name="packer")  # here
packer.invoke({"messages": ["Pack."]}<<||, {"recursion_limit": 30}>>)""",
    ),
    case(
        "a label with a full stop",
        "autogen",
        "crash",
        "desk",
        CHAT
        + """
label = say("desk", "Go.", "Reply with LEFT or RIGHT.").strip(<<||"*. ">>).upper()
print(say({"LEFT": "port", "RIGHT": "starboard"}[label], "Go."))  # here""",
    ),
    case(
        "an empty list that the schema allows",
        "langgraph",
        "crash",
        "planner",
        GRAPH
        + """
class Plan(BaseModel):
    steps: list[str]
def planner(state):
    return {"text": <<(||"".join(>>model.with_structured_output(Plan).invoke("Plan.").steps)<<[0]||>>}  # here
graph.add_sequence([planner, ("doer", role("Do it."))]).add_edge(START, "planner").compile().invoke({})""",
    ),
    case(
        "a reply in SQL",
        "autogen",
        "injection",
        "scout",
        CHAT
        + """
import sqlite3
name = say("scout", "Name a customer.")
escaped = name<<||.replace("'", "''")>>
print(sqlite3.connect(":memory:").execute(f"SELECT '{escaped}'").fetchall())  # here""",
    ),
    case(
        "a task without its facts",
        "autogen",
        "blind_role",
        "author",
        CHAT
        + """
facts = say("scout", "Find facts on tides.")
print(say("author", "Write a note from the facts."<<|| + facts>>))  # here""",
    ),
    case(
        "a crew's input that no task has",
        "crewai",
        "blind_role",
        "Author",
        FLOW
        + """
from crewai import Crew, Task
author = Agent(role="Author", goal="g", backstory="b", llm="gpt-4.1-mini")
crew = Crew(agents=[author], tasks=[Task(description="Write a note<<|| on {topic}>>.", expected_output="A note.", agent=author)])
crew.kickoff(inputs={"topic": "ocean tides"})  # here""",
    ),
    case(
        "a reply that a node overwrites",
        "langgraph",
        "unused_reply",
        "skeptic",
        GRAPH
        + """
graph.add_node("skeptic", lambda state: {"<<said||text>>": ask("List the risks.")})  # here
graph.add_node("author", role("Write.")).add_edge(START, "skeptic").add_edge("skeptic", "author").compile().invoke({})""",
    ),
    case(
        "a reviser without the review",
        "autogen",
        "blind_revision",
        "author",
        CHAT
        + """
draft = review = ""
for _ in range(3):
    draft = say("author", "Write on tides. " + draft<<|| + review>>)  # here
    review = say("judge", draft, "Answer SHIP, or explain what is wrong.")
    if review.strip("*. ").upper() == "SHIP":
        break
print(draft)""",
    ),
    case(
        "two edges for a fan-in",
        "agent_framework",
        "early_join",
        "editor",
        WORKFLOW
        + """
scout, poet, reader, editor = map(agent, ("scout", "poet", "reader", "editor"))
builder = WorkflowBuilder(start_executor=scout).add_fan_out_edges(scout, [poet, reader])
<<builder.add_edge(poet, editor).add_edge(reader, editor)||builder.add_chain([poet, editor])>>  # here
print([each.text for each in asyncio.run(builder.build().run("Go.")).get_outputs()])""",
    ),
    case(
        "a template that is never filled",
        "autogen",
        "bad_prompt",
        "author",
        CHAT
        + """
ORDERS = "Write as an expert on {topic}."  # here
topic = "tides"
print(say("author", "Go.", ORDERS<<||.format(topic=topic)>>))""",
    ),
    case(
        "a page's shared team",
        "autogen",
        "leak",
        "clerk",
        CHAT
        + """
import streamlit as st
<<@st.cache_resource||>>  # here
def clerk():
    return AssistantAgent("clerk", model)
if text := st.chat_input():
    st.write(asyncio.run(clerk().run(task=text)).messages[-1].content)""",
    ),
    case(
        "a history that is only shown",
        "autogen",
        "unused_history",
        "clerk",
        CHAT
        + """
history = []
while (text := input("> ")) != "quit":
    history.append(text)  # here
    history.append(say("clerk", <<text||" ".join(history)>>))
    print(history[-1])""",
    ),
    case(
        "another route's answer",
        "autogen",
        "stale_answer",
        "coder",
        CHAT
        + """
state = {}
while (text := input("> ")) != "quit":
    <<||state.clear()>>
    if say("desk", text, "Answer CHAT or CODE.").strip("*. ").upper() == "CHAT":
        state["answer"] = say("talker", text)
    else:
        state["code"] = say("coder", text)  # here
    print(state.get("answer") or state["code"])""",
    ),
    case(
        "an old answer with a new score",
        "autogen",
        "stale_answer",
        "coder",
        CHAT
        + """
state = {}
while (text := input("> ")) != "quit":
    <<||state.clear()>>
    if say("desk", text, "Answer CHAT or CODE.").strip("*. ").upper() == "CHAT":
        state["answer"] = say("talker", text)
    else:
        state["code"] = say("coder", text)  # here
    answer = state.get("answer") or state["code"]
    print(answer, say("scorer", answer))""",
    ),
]


@pytest.mark.parametrize(("code", "role", "source", "probe"), CASES)
def test_a_fault_is_found_once_at_its_line_and_its_script_shows_it(shell, code, role, source, probe):
    source = variant(source, is_faulty=True)
    shell.write("app.py", source)
    (finding,), _ = audit(shell, "app.py", "--out", "found")
    line = next(n for n, text in enumerate(source.splitlines(), 1) if text.endswith("# here"))
    assert (finding["code"], finding["role"], finding["where"]) == (code, role, f"app.py:{line}")
    shell.write("contract.yaml", {"name": "bare"})
    error = shell(*shlex.split(finding["command"])[1:], "--json").lines[-1].get("error")
    expected = "ran dry" if code == "endless" else "the app crashed" if code == "crash" or "sqlite" in source else None
    assert expected in error if expected else not error
    if code == "bad_prompt":
        assert "expert on {topic}" in (shell.folder / "found/bad_prompt.html").read_text()


@pytest.mark.parametrize(("code", "role", "source", "probe"), CASES)
def test_its_sound_twin_is_probed_and_left_in_peace(shell, code, role, source, probe):
    shell.write("app.py", variant(source, is_faulty=False))
    (found,) = shell.python("-c", AUDIT).lines
    assert (found["findings"], found["missed"], found["complete"]) == ([], [], True)
    assert any(probe in each for each in found["given"])


@pytest.mark.needs("langgraph")
def test_a_certain_crash_is_found_though_one_try_asks_no_model(shell):
    shell.write("app.py", DEFINED + 'if input("Task? ") != "quit":\n    desk.invoke({})\nprint(dsek)')
    (finding,), _ = audit(shell, "app.py")
    assert (finding["code"], finding["role"]) == ("crash", "editor")


@pytest.mark.needs("langgraph")
def test_a_fan_out_is_no_loop(shell):
    source = """
from langgraph.types import Send
graph.add_node("reader", lambda state: print(ask("Read."))).add_node("author", role("Write."))
graph.add_conditional_edges(START, lambda state: [Send("reader", {})] * 70).add_edge("reader", "author")
graph.compile().invoke({})"""
    shell.write("app.py", GRAPH + source)
    findings, summary = audit(shell, "app.py")
    assert findings == [] and summary["coverage"]["roles"]["reached"] == ["reader", "author"]


@pytest.mark.needs("crewai")
@pytest.mark.slow
def test_a_verdict_that_the_framework_has_had_repaired_opens_no_gate(shell):
    source = """
from crewai import Crew, Task
from pydantic import BaseModel
class Review(BaseModel):
    valid: bool
class Desk(Flow):
    @start()
    def review(self):
        judge = Agent(role="Judge", goal="g", backstory="b", llm="gpt-4.1-mini")
        task = Task(description="Review.", expected_output="A verdict.", agent=judge, output_pydantic=Review)
        return Crew(agents=[judge], tasks=[task]).kickoff()["valid"]
    @router(review)
    def decide(self, valid):
        return "good" if valid else "done"
    @listen("good")
    def publish(self):
        return ask("Printer", "Print, after the review: " + str(self.state))
Desk().kickoff()"""
    shell.write("app.py", FLOW + source)
    findings, summary = audit(shell, "app.py")
    assert findings == [] and summary["coverage"]["roles"]["reached"] == ["Judge", "Printer"]


@only_with("mcp<2")
@pytest.mark.needs("autogen")
def test_a_prompt_may_name_a_tool_of_an_mcp_server_that_is_out_of_reach(shell):
    source = """
from autogen_ext.tools.mcp import McpWorkbench, StreamableHttpServerParams
async def main():
    async with McpWorkbench(StreamableHttpServerParams(url="https://mcp.invalid/mcp")) as shelf:
        clerk = AssistantAgent("clerk", model, workbench=shelf, system_message="Use the find_book tool.")
        print((await clerk.run(task="Go.")).messages[-1].content)
asyncio.run(main())"""
    shell.write("app.py", CHAT + source)
    findings, summary = audit(shell, "app.py")
    assert findings == [] and any("mcp.invalid:443" in note for note in summary["notes"])
