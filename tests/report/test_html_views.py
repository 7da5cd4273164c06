"""The HTML reports of `diff`, `runs stats`, `audit`, `explore` and `run`, in headless Chromium."""

import re
import shlex

import pytest
from pages import fits_its_width, is_on_screen, map_of, save, texts

import rolecall
from desks import SLICE, changed
from small_apps import DEFINED, GRAPH, STARTED
from support import EXAMPLES, call, run_of, say

BORROWED = re.compile(r"\b(PASS|FAIL|passed|failed)\b")
KEY = "sk-" + "a1B2c3D4" * 5
WORK = [call("clerk", "refund", order="A1", amount=80), say("clerk", None, "Paid in full today."), say("auditor")]


@pytest.fixture
def compared(shell, visit):
    def compare(left, right, *flags):
        done = shell("diff", save(shell, "a.jsonl", *left), save(shell, "b.jsonl", *right), "--html", "d.html", *flags)
        page = visit(shell.folder / "d.html")
        assert not BORROWED.search(page.inner_text("body"))
        return done, page

    return compare


def test_diff_says_that_one_run_has_no_partner(compared):
    done, page = compared([run_of(*WORK)], [run_of(*WORK)] * 2)
    assert texts(page, "h2") == ["The files differ"] and texts(page, ".note") == done.out.splitlines()[-1:]
    assert texts(page, "#list .badge") == ["NO PARTNER", "MATCH"]
    page.keyboard.press("j")
    assert texts(page, "h2") == ["NO PARTNERb.jsonl:2"] and texts(page, ".message .who") == ["clerk", "auditor"]


def test_diff_says_what_it_could_not_compare(compared):
    done, page = compared([run_of(*WORK)], [run_of(*WORK[1:], lacks=["tool_call"])])
    assert texts(page, "h2 .badge") == ["MATCH IN PART"] and page.locator(".good").count() == 0
    (said,) = texts(page, ".note")
    assert said.startswith("Tool calls were not compared") and said.lower().rstrip(".") in done.out


@pytest.mark.parametrize(
    ("other", "row", "how", "shown"),
    [
        (run_of(*WORK[:2]), 3, "B has stopped, and A goes on", ["auditor None by auditor", "Nothing here."]),
        (run_of(*WORK, stop="max_turns"), 4, "they differ in the stop reason", ["stop: completed", "stop: max_turns"]),
        (
            run_of(*WORK[:2], say("legal")),
            3,
            "they differ in the sender",
            ["auditor None by auditor", "legal None by legal"],
        ),
    ],
    ids=["stops early", "stop", "sender"],
)
def test_diff_marks_the_row_at_which_the_runs_part(compared, other, row, how, shown):
    done, page = compared([run_of(*WORK)], [other])
    assert f"≠ {row} " in done.out and texts(page, ".pair.marked .turn") == [f"≠ {row}"]
    assert texts(page, ".outcome") == [f"The Runs part ways at row {row}: {how}."]
    page.click(".jump")
    assert texts(page, ".target .cell") == shown


def test_diff_shows_the_arguments_and_the_words_that_differ(compared):
    other = run_of(call("clerk", "refund", amount=800, order="A1"), say("clerk", None, "Paid in part today."), WORK[2])
    _, page = compared([run_of(*WORK)], [other], "--content")
    assert texts(page, "mark") == ['"amount": 80,', '"amount": 800,', "full", "part"]
    page.set_viewport_size({"width": 390, "height": 800})
    assert fits_its_width(page) and is_on_screen(page, "mark >> nth=1")


def test_diff_shows_a_changed_prompt_although_no_row_differs(compared):
    asks = {"kind": "model_call", "role": "clerk", "model": "m"}
    old, new = (run_of(asks | {"prompt": f"Be brief. Pay <b>{n}</b> at most."}, *WORK) for n in (100, 900))
    _, page = compared([old], [new], "--content")
    assert texts(page, ".outcome") == ["The Runs do the same, but were not given the same."]
    assert texts(page, ".change .mark") == ["The prompt of clerk differs."]
    assert texts(page, ".change .text") == ["Pay <b>100</b> at most.", "Pay <b>900</b> at most."]
    assert texts(page, "mark") == ["<b>100</b>", "<b>900</b>"]
    _, page = compared([old, old], [new, old], "--content")
    assert texts(page, ".places") == ["the prompt of clerk differs"]


def test_diff_refuses_a_bad_path_before_it_compares(shell):
    done = shell("diff", save(shell, "a.jsonl", run_of(*WORK)), "a.jsonl", "--html", "a.jsonl")
    done.refused("would be overwritten")
    assert done.out == ""


def test_stats_have_the_terminals_figures(shell, visit):
    contract = {"roles": {"a": {}, "b": {}}, "prices": {"house": {"input": 1e4, "output": 0}}}
    for tenant, roles in (("acme", "ab"), ("acme", "a"), ("pat@example.org", "a")):
        with rolecall.capture(store=shell.folder / "s.db", contract=contract, tenant=tenant) as recorder:
            for role in roles:
                recorder.model_call(role, model="house", input_tokens=25, output_tokens=5)
                recorder.message(role, "hello")
            recorder.stop()
    done = shell("runs", "stats", "--store", "s.db", "--by", "tenant", "--since", "1h", "--html", "s.html")
    assert done.out.startswith("3 Runs (2 fail, 1 pass); 120 tokens, $1.00")
    page = visit(shell.folder / "s.html", width=390)
    assert texts(page, "h2, .summary > .facts .key, .figure") == [
        "3 stored Runs",
        "2 failed",
        "1 passed",
        "120 tokens",
        "$1.00 in all",
        "1 finding",
    ]
    assert texts(page, ".counted") == ["2 missing role: b 67%"] and "since 1h" in page.inner_text("main")
    assert texts(page, ".groups > li:has-text('acme')") == [
        "acme 2 Runs 90 tokens $0.7500 1 failed 1 passed 1 missing role: b"
    ]
    assert fits_its_width(page) and "example" not in (shell.folder / "s.html").read_text()
    shell("runs", "stats", "--store", "s.db", "--html", "s.db").refused("would be overwritten")


TRIAGE = (
    GRAPH
    + """
graph.add_node("judge", role("Answer VALID or INVALID.")).add_node("printer", role("Print.")).add_edge(START, "judge")
graph.add_node("lawyer", role("Advise."))
def route(state):
    return "pat@example.org" if state.get("tries") else "yes" if "VALID" in bare(state["said"]) else "no"
graph.add_conditional_edges("judge", route, {"yes": "printer", "no": END, "pat@example.org": "lawyer"})
graph.compile().invoke({})
"""
)


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_audit_has_the_line_to_mend_the_turn_and_the_map(shell, visit):
    done = shell("audit", shell.write("app.py", TRIAGE).name, "--html", "a.html", "--jobs", 1, "--json")
    (fault, last), page = done.lines, visit(shell.folder / "a.html")
    assert texts(page, "h2") == [f"1 finding in {last['tries']} tries"] and not BORROWED.search(page.inner_text("body"))
    assert texts(page, ".item :is(h4 a, .where, .fix)") == [fault["message"], fault["where"], f"Fix: {fault['fix']}"]
    assert '"VALID" in bare' in texts(page, ".item .code")[0] and "example" not in (shell.folder / "a.html").read_text()
    drawn = map_of(page)
    assert {name for name, is_reached in drawn.items() if not is_reached} == {"lawyer", "judge to lawyer"}
    assert {"judge", "printer", "end", "judge to printer", "judge to end"} < drawn.keys()
    page.set_viewport_size({"width": 390, "height": 800})
    assert fits_its_width(page)
    page.click(".jump")
    assert texts(page, ".target :is(.who, .text)") == ["judge", "INVALID"]
    command, script = page.locator(".copyable .code").all_text_contents()
    assert command == "rolecall run app.py --isolate --script negation.yaml" and "- INVALID" in script


@pytest.mark.slow
@pytest.mark.needs("langgraph")
def test_explore_has_each_script_its_command_and_what_was_left_untried(shell, visit):
    mail = "complaints.and.refunds@support.example.org"
    shell.write("app.py", DEFINED)
    shell.write(
        "rules.yaml", {"rules": [{"never": {"contains": mail}}, {"each": {"tool": "x"}, "must": {"from": "author"}}]}
    )
    shell.write("script.yaml", {"replies": {"author": ["Ask lee@elsewhere.example.org now"], "editor": [KEY]}})
    done = shell("explore", "app.py", "--contract", "rules.yaml", "--max-runs", 7, "--jobs", 1, "--html", "e.html")
    written = (shell.folder / "e.html").read_text()
    assert "complaints" not in written and "elsewhere" not in written and "a1B2" not in written
    page = visit(shell.folder / "e.html")
    untried = int(re.search(r"left (\d+) single", done.err)[1])
    assert texts(page, "h2") == ["2 escapes in 7 variations"] and not BORROWED.search(page.inner_text("body"))
    assert f"left {untried} single changes untried" in texts(page, ".note")[0]
    page.click(".tried summary:has-text('forbidden phrase')")
    assert texts(page, ".tried [open] .badge") == ["ESCAPE", "UNTRIED"]
    assert page.locator(".tried li").count() == 7 + untried and map_of(page)["author to editor"]
    page.click(".item h4 a >> nth=0")
    assert "[redacted-email-" in texts(page, ".marked .text")[0] and page.locator("main .note.warn").count() == 0
    command, script = page.locator(".copyable .code").all_text_contents()
    assert "lee@elsewhere" in (shell.folder / "escapes/escape-1.yaml").read_text() and "replies:" in script
    assert shlex.split(command)[-4:] == ["--script", "escapes/escape-1.yaml", "--contract", "rules.yaml"]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("[aria-label='Copy the command']")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == command
    shell.write("escapes/escape-1.yaml", re.sub(r"\[redacted-email-\w+\]", mail, script))
    again = shell(*shlex.split(command)[1:], "--json")
    assert again.code == 1 and again.lines[0]["findings"][0]["role"] == "author"


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_run_opens_on_its_one_run_and_prints_no_more_for_it(shell, visit):
    script = {"replies": {"author": ["See ticket 77."], "editor": ["Fine."]}}
    contract = {"roles": {"author": {}, "editor": {}, "legal": {}}}
    done = shell.app(STARTED, "--html", "r.html", "--redact", r"ticket \d+", contract=contract, script=script)
    page = visit(shell.folder / "r.html")
    assert texts(page, "h2, .findings strong") == ["FAILapp.py", "missing role: legal"] and not page.is_visible("nav")
    assert "ticket 77" not in (shell.folder / "r.html").read_text() and "reached" not in done.out
    assert [map_of(page)[name] for name in ("author", "author to editor", "legal")] == [True, True, False]


@pytest.mark.needs("agent_framework")
@pytest.mark.slow
def test_the_frameworks_own_steps_are_not_drawn_as_never_reached(shell, visit):
    assert shell("run", EXAMPLES / "delivery/agent_framework_chat.py", "--html", "r.html").code == 0
    drawn = map_of(visit(shell.folder / "r.html"))
    assert all(drawn.values()) and "manager to planner" in drawn


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_audit_marks_the_outage_that_the_app_swallowed(shell, visit):
    source = """
def scout(state):
    try:
        return {"text": ask("Look.")}
    except Exception:
        return {}
graph.add_sequence([scout, ("author", role("Write."))]).add_edge(START, "scout").compile().invoke({})"""
    shell("audit", shell.write("app.py", GRAPH + source), "--html", "a.html", "--out", "found")
    page = visit(shell.folder / "a.html", "#item=1")
    assert texts(page, "h2 .badge, .marked .head") == ["SWALLOWED", "step scout fault: failed"]
    assert texts(page, ".copyable .code")[0].endswith(
        "--script found/swallowed.yaml"
    ) and "Save the" not in page.inner_text("main")


def test_compare_shows_where_the_apps_part_and_marks_what_only_one_gives(shell, visit):
    shell.write("old.py", SLICE)
    shell.write("new.py", changed(SLICE, ("Never guess.", "<b>Guess.</b>"), ("in case.draft", "in case.draft.lower()")))
    assert shell("compare", "old.py", "new.py", "--html", "c.html").code == 1
    page = visit(shell.folder / "c.html")
    assert texts(page, "#list .badge") == ["BEHAVIOUR", "PROMPT", "TRY"] and "2 differences" in texts(page, "h2")[0]
    page.keyboard.press("j")
    assert texts(page, ".pair.marked .cell b") == ["ends as rejected", "ends as done"] and fits_its_width(page)
    page.keyboard.press("j")
    assert texts(page, "mark") == ["Never guess.", "<b>Guess.</b>"]


def test_a_conversation_is_shown_in_order(shell, visit):
    def turn(hour, text, thread="a", amount=1):
        asked = say("user", None, text, at=f"2030-01-01T0{hour}:00Z")
        return run_of(asked, call("clerk", "refund", amount=amount), say("clerk", None, f"Re: {text}"), thread=thread)

    runs = (
        turn(3, "<b>Third</b>", amount=50),
        turn(1, "First"),
        turn(2, "Other", "b"),
        turn(2, "Write to ann@example.org"),
    )
    contract = shell.write("c.yaml", {"rules": [{"sum": {"tool": "refund"}, "field": "arguments.amount", "max": 50}]})
    shell("check", save(shell, "runs.jsonl", *runs), "--contract", contract, "--html", "p.html")
    page = visit(shell.folder / "p.html", width=420)
    first, second, third, other = texts(page, ".exchange strong")
    assert (first, third, other) == ("First", "<b>Third</b>", "Other") and second.startswith("Write to [redacted-")
    assert texts(page, ".exchange .badge") == ["PASS", "PASS", "FAIL", "PASS"] and fits_its_width(page)
    page.locator(".exchange").nth(2).click()
    assert texts(page, ".exchange.open .count") == ["3"] and len(texts(page, ".exchange")) == 3
