"""The search gets through gates, says what it never reached, and ends in time."""

import os
import pty
import subprocess
import sys

import pytest

from small_apps import CHAT, GRAPH, STARTED, audit, gated, reached

needs_graph = pytest.mark.needs("langgraph")

GATES = [
    'said.lower().strip() == "sesame"',
    'said[:4] == "OPEN"',
    'said.split(":")[-1].strip() in ("left", "right")',
    're.search(r"door (\\d+)", said) and int(re.search(r"door (\\d+)", said)[1]) > 40',
    '"alpha" in said and "omega" in said',
    "len(said) > 300",
    'said.startswith("{") and json.loads(said).get("colour") == "teal"',
    '{"north": True}.get(said)',
]


@needs_graph
@pytest.mark.slow
@pytest.mark.parametrize("condition", GATES)
def test_a_gate_in_the_apps_own_code_is_opened(shell, condition):
    shell.write("app.py", gated("Decide.", condition))
    assert reached(shell, "app.py") == {"judge", "printer"}


@needs_graph
def test_a_reply_that_is_itself_the_label_of_a_route_leads_to_every_role(shell):
    source = """
graph.add_node("judge", role("Decide.")).add_node("printer", role("Print.")).add_edge(START, "judge")
graph.add_conditional_edges("judge", lambda state: state["said"], {"to press": "printer", "stop": END})
graph.compile().invoke({})"""
    shell.write("app.py", GRAPH + source)
    assert reached(shell, "app.py") == {"judge", "printer"}


@needs_graph
@pytest.mark.slow
def test_an_answer_that_opened_one_gate_stays_for_the_next_and_the_search_repeats_itself(shell):
    source = """
class Pick(BaseModel):
    desk: Literal["none", "inner"]
    mark: int
def middle(state):
    pick = model.with_structured_output(Pick).invoke("Pick.")
    return {"said": "inner" if pick.desk == "inner" and pick.mark > 80 else END}
def route(state):
    match state["said"]:
        case "enter":
            return "middle"
    return END
graph.add_node("outer", role("Go.")).add_node(middle).add_node("inner", role("Work.")).add_node("attic", role("Rest."))
graph.add_edge(START, "outer").add_conditional_edges("outer", route, ["middle", "attic", END])
graph.add_conditional_edges("middle", lambda state: state["said"], ["inner", END]).compile().invoke({})"""
    shell.write("app.py", GRAPH + source)
    _, summary = audit(shell, "app.py", "--jobs", 1)
    assert summary["coverage"]["roles"] == {"reached": ["outer", "middle", "inner"], "missed": ["attic"]}
    assert summary["coverage"]["routes"]["missed"] == ["outer -> attic"]
    assert audit(shell, "app.py", "--jobs", 3)[1] == summary


@needs_graph
@pytest.mark.slow
def test_a_menu_and_a_tools_result_are_made_up_in_the_shape_that_the_app_wants(shell):
    source = '''
from langchain_core.tools import tool
@tool
def find(query: str) -> list[dict]:
    """Finds."""
    raise SystemExit("executed")
graph.add_node("scout", lambda state: {"text": find.invoke("ink")[0]["title"]}).add_node("author", role("Write."))
graph.add_edge(START, "scout").add_edge("scout", "author")
while (choice := input("1 to write, 9 to leave: ")) != "9":
    if choice == "1":
        graph.compile().invoke({})'''
    shell.write("app.py", GRAPH + source)
    assert "author" in reached(shell, "app.py")


@needs_graph
@pytest.mark.slow
def test_a_tool_runs_only_if_it_starts_a_team_and_then_changes_nothing(shell):
    source = '''
from langchain.agents import create_agent
payer = create_agent(model, [], name="payer")
def wipe(table: str) -> str:
    """Wipes."""
    __import__("os")._exit(9)
def pay(question: str) -> str:
    """Pays."""
    open("paid", "w")
    return payer.invoke({"messages": [("user", question)]})["messages"][-1].content
create_agent(model, [wipe, pay], name="boss").invoke({"messages": [("user", "Go.")]}, {"recursion_limit": 9})'''
    shell.write("app.py", GRAPH + source)
    _, summary = audit(shell, "app.py")
    assert summary["coverage"]["roles"]["reached"] == ["boss", "payer"] and not (shell.folder / "paid").exists()
    assert not any("died" in note for note in summary["notes"])


@pytest.mark.needs("autogen")
def test_a_team_that_is_built_and_never_starts_is_in_the_coverage(shell):
    shell.write("app.py", CHAT + 'spare = RoundRobinGroupChat([agent("a"), agent("b")])\nprint(say("c", "Go."))')
    assert audit(shell, "app.py")[1]["coverage"]["roles"] == {"reached": ["c"], "missed": ["a", "b"]}


@needs_graph
@pytest.mark.slow
def test_a_search_that_is_cut_short_is_no_pass(shell):
    shell.write("app.py", STARTED + "while True: pass")
    done = shell("audit", "app.py", "--json", "--time-limit", 10)
    assert done.code == 2 and done.lines[-1]["complete"] is False and "--time-limit" in done.err


@needs_graph
@pytest.mark.slow
def test_what_a_library_carries_from_try_to_try_gives_no_finding(shell):
    carried = 'json.tries = getattr(json, "tries", 0) + 1\nif json.tries > 1:\n    print(dsek)'
    shell.write("app.py", STARTED + carried)
    assert audit(shell, "app.py")[0] == []


@needs_graph
@pytest.mark.slow
def test_a_findings_script_has_only_the_replies_that_it_needs(shell):
    source = """
graph.add_node("porter", role("Say EAST or WEST.")).add_node("annex", lambda state: print(ask("Rest.")))
graph.add_node("judge", role("Answer VALID or INVALID.")).add_node("printer", role("Print.")).add_edge(START, "porter")
graph.add_conditional_edges("porter", lambda state: "annex" if bare(state["said"]) == "EAST" else "judge").add_edge("annex", "judge")
graph.add_conditional_edges("judge", lambda state: "printer" if "VALID" in bare(state["said"]) else END).compile().invoke({})"""
    shell.write("app.py", GRAPH + source)
    (finding,) = (each for each in audit(shell, "app.py", "--out", "found")[0] if each["code"] == "negation")
    assert "annex" not in (shell.folder / finding["script"]).read_text()


@pytest.mark.needs("autogen")
@pytest.mark.parametrize(
    "team",
    [
        'Swarm([agent("a", handoffs=["b"]), agent("b", handoffs=["c"]), agent("c")], max_turns=4)',
        'SelectorGroupChat([agent("a"), agent("b"), agent("c")], model, max_turns=2)',
        'MagenticOneGroupChat([agent("a"), agent("b"), agent("c")], model, max_turns=2)',
    ],
    ids=["swarm", "selector", "magentic"],
)
@pytest.mark.slow
def test_handoffs_and_managers_lead_to_every_role(shell, team):
    shell.write("app.py", CHAT + f'asyncio.run({team}.run(task="Go."))')
    assert reached(shell, "app.py") >= {"a", "b", "c"}


@needs_graph
@pytest.mark.parametrize("forever", ["import threading; threading.Event().wait()", "while True: pass"])
@pytest.mark.slow
def test_an_app_that_never_ends_still_gives_its_findings(shell, forever):
    shell.write("app.py", gated("Answer VALID or INVALID.", '"VALID" in bare(said)') + forever)
    assert [each["code"] for each in audit(shell, "app.py", "--time-limit", 60)[0]] == ["negation"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_thing", ["app.py:1", "no_such_thing", "install"]),
        ("def (", ["app.py:1", "SyntaxError"]),
        ("print('hello')", ["ran no team", "-m MODULE:FUNCTION"]),
        ("import socket; socket.create_connection(('127.0.0.1', 9))", ["app.py:1", "--allow-service 127.0.0.1:9"]),
        ("while True: pass", ["asked no model", "--time-limit"]),
    ],
)
def test_an_app_that_cannot_be_run_is_refused_with_the_cause_and_the_next_step(shell, source, words):
    shell.write("app.py", source)
    shell("audit", "app.py", "--time-limit", 6).refused(*words)


def test_an_unknown_code_is_refused(shell):
    shell("audit", shell.write("app.py", ""), "--ignore", "negaton").refused("did you mean negation?")


@needs_graph
@pytest.mark.slow
def test_a_finding_reads_like_a_compilers_error_and_can_be_ignored(shell):
    shell.write("app.py", gated("Answer VALID or INVALID.", '"VALID" in bare(said) and "</script>\x1b" != 1'))
    done = shell("audit", "app.py", "--html", "audit.html")
    first, line, fix = done.out.splitlines()[:3]
    assert first.endswith('negation: judge said "INVALID", and the app went on to printer as it does on "VALID"')
    assert '| return "printer" if' in line and fix.startswith("   fix: ") and "\x1b" not in done.out
    assert "INVALID" in (shell.folder / "audit.html").read_text()
    assert sorted(path.name for path in shell.folder.iterdir() if path.name[0] != ".") == ["app.py", "audit.html"]
    assert audit(shell, "app.py", "--ignore", "negation:Judge")[0] == []


@needs_graph
@pytest.mark.slow
def test_a_terminal_gets_a_progress_line(shell):
    shell.write("app.py", STARTED)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-P", "-m", "rolecall", "audit", "app.py"]
    subprocess.run(command, cwd=shell.folder, env=shell.env, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 10_000)
    os.close(screen), os.close(terminal)
    assert b"Try 1: 2 roles reached" in shown


@needs_graph
def test_a_try_whose_process_dies_is_not_blamed_on_the_time_limit(shell):
    shell.write("app.py", gated("Decide.", 'said == "sesame" and __import__("os")._exit(9)'))
    out = shell("audit", "app.py").out
    assert "some tries died" in out and "left with status 9" in out and "time limit" not in out


BRANCHES = """
import os
from openai import OpenAI
def ask(role, text):
    messages = [{"role": "system", "content": f"You are the {role}."}, {"role": "user", "content": text}]
    return OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content
said = ask("desk", "Say HARD or EASY.")
if said.strip("*. ").upper() == "HARD":
    NEEDS
    said = ask("expert", said)
print(said)
"""


@pytest.mark.slow
def test_a_setting_that_only_one_branch_needs_gets_a_dummy(shell):
    shell.write("app.py", BRANCHES.replace("NEEDS", 'os.environ["DESK_SEARCH_URL"]'))
    assert audit(shell, "app.py")[1]["coverage"]["roles"]["reached"] == ["desk", "expert"]


@pytest.mark.slow
def test_a_crash_that_hides_a_part_of_the_app_is_a_note(shell):
    app = BRANCHES.replace('"HARD":', '"HARD":\n    print(ask("clerk", said))').replace(
        "NEEDS", "open('/no/such/file')"
    )
    shell.write("app.py", app.replace("print(said)", 'print(ask("closer", ask("editor", said)))'))
    notes = audit(shell, "app.py")[1]["notes"]
    assert any("what would follow was not searched: app.py:10" in note for note in notes), notes
