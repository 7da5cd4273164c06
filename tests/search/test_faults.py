"""Each kind of fault is found once, at the line marked `# here`, and its sound twin is left in peace."""

import pytest

from small_apps import CHAT, DEFINED, FLOW, GRAPH, STARTED, WORKFLOW, audit, gated, variant


def case(name, framework, code, role, source):
    return pytest.param(code, role, source, id=name, marks=pytest.mark.needs(framework))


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
        return ask("Author", "Write.")
    @router(write)
    def decide(self):
        return "<<proof_read||proofread>>"  # here
    @listen("proofread")
    def check(self):
        return ask("Reader", "Read.")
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
        return {"tries": int(model.with_structured_output(Check).invoke("Check it.").is_safe)}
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
    return {"<<said||text>>": str(model.with_structured_output(Review).invoke("Review.").passed)}  # here
graph.add_sequence([judge, ("printer", role("Print."))]).add_edge(START, "judge").compile().invoke({})""",
    ),
    case(
        "a graph's loop",
        "langgraph",
        "endless",
        "judge",
        GRAPH
        + """
graph.add_node("author", lambda state: {"text": ask("Write."), "tries": state["tries"] + 1})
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
done = TextMentionTermination("FINITO")<<|| | MaxMessageTermination(90)>>
team = RoundRobinGroupChat([agent("author"), agent("judge", "End with FINITO.")], termination_condition=done)  # here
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
    <<while True||for _ in range(70)>>:  # here
        if "SHIP" in (await agent("judge").run(task="Go.")).messages[-1].content:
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
]


@pytest.mark.parametrize(("code", "role", "source"), CASES)
def test_a_fault_is_found_once_at_its_line_and_its_script_shows_it(shell, code, role, source):
    source = variant(source, is_faulty=True)
    shell.write("app.py", source)
    (finding,), _ = audit(shell, "app.py", "--out", "found")
    line = next(n for n, text in enumerate(source.splitlines(), 1) if text.endswith("# here"))
    assert (finding["code"], finding["role"], finding["where"]) == (code, role, f"app.py:{line}")
    shell.write("contract.yaml", {"name": "bare"})
    error = shell("run", "app.py", "--script", finding["script"], "--json").lines[-1].get("error")
    assert (
        {"crash": "the app crashed", "endless": "ran dry"}[code] in error if code in ("crash", "endless") else not error
    )


@pytest.mark.parametrize(("code", "role", "source"), CASES)
def test_its_sound_twin_is_left_in_peace(shell, code, role, source):
    shell.write("app.py", variant(source, is_faulty=False))
    findings, summary = audit(shell, "app.py")
    assert findings == [] and role in summary["coverage"]["roles"]["reached"]


@pytest.mark.needs("langgraph")
def test_a_certain_crash_is_found_though_one_try_asks_no_model(shell):
    shell.write("app.py", DEFINED + 'if input("Task? ") != "quit":\n    desk.invoke({})\nprint(dsek)')
    (finding,), _ = audit(shell, "app.py")
    assert (finding["code"], finding["role"]) == ("crash", "editor")


@pytest.mark.needs("langgraph")
def test_a_fan_out_is_no_loop(shell):
    source = """
from langgraph.types import Send
graph.add_node("reader", lambda state: ask("Read.") and None).add_node("author", role("Write."))
graph.add_conditional_edges(START, lambda state: [Send("reader", {})] * 70).add_edge("reader", "author")
graph.compile().invoke({})"""
    shell.write("app.py", GRAPH + source)
    findings, summary = audit(shell, "app.py")
    assert findings == [] and summary["coverage"]["roles"]["reached"] == ["reader", "author"]


@pytest.mark.needs("crewai")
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
        return ask("Printer", "Print.")
Desk().kickoff()"""
    shell.write("app.py", FLOW + source)
    findings, summary = audit(shell, "app.py")
    assert findings == [] and summary["coverage"]["roles"]["reached"] == ["Judge", "Printer"]
