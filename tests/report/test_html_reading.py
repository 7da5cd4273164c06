"""What the HTML report counts, marks and keeps of the reader's place, in headless Chromium."""

import json
import re

import pytest
from pages import checked, fits_its_width, is_on_screen, map_of, save, texts

import rolecall
from support import Shell, call, run_of, say

pytestmark = pytest.mark.slow

WRITTEN = re.compile(r"Written \d{4}-\d\d-\d\d \d\d:\d\d UTC")
DESK = """\
roles:
  clerk: {tools: [refund, lookup]}
  reviewer: {}
rules:
  - {each: {tool: refund}, grounded: arguments.order}
  - {each: {tool: lookup}, must: {from: clerk}}
  - {each: {from: reviewer, contains: urgent}, must: {contains: today}}
"""


def desk_run(n):
    """Of 200, 60 refund two orders that nobody named, 12 lack the reviewer, and one looks something up."""
    orders = [f"X{n}", f"Y{n}"] if n < 60 else []
    calls = [call("clerk", "refund", order=order) for order in orders]
    if n == 100:
        calls.append(call("clerk", "lookup"))
    reviews = [] if n >= 188 else [say("reviewer")]
    return run_of(say("user", None, "Go."), *calls, say("clerk"), *reviews)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return checked(Shell(tmp_path_factory.mktemp("desk")), DESK, *map(desk_run, range(200)))


def test_a_rule_is_one_row_whatever_values_broke_it(desk, visit):
    page = visit(desk)
    assert texts(page, ".counted .count") == ["60", "12"] and WRITTEN.search(page.inner_text("header"))
    (warning,) = texts(page, ".note.warn")
    assert "urgent" in warning and "applied to no event" in warning and "No explicit" not in page.inner_text("main")
    page.click("a.counted >> nth=0")
    assert texts(page, "#tally") == ["1 to 50 of 60 Runs"]
    page.click("[aria-label='Next page']")
    page.keyboard.press("j")
    assert texts(page, "h2") == ["FAILruns.jsonl:51"] and "X50" in texts(page, ".findings strong")[0]
    lines = texts(page, ".rule-line")
    assert len(lines) == len(texts(page, ".findings strong")) and all(line.endswith("c.yaml:5") for line in lines)
    assert "No explicit" in page.inner_text("main") and "applied to no" not in page.inner_text("main")


@pytest.mark.parametrize(("width", "turns"), [(1280, 100), (390, 700)])
def test_the_address_and_the_key_n_follow_the_scrolling(shell, visit, width, turns):
    said = [say("ab"[n % 2], None, "BLOCKER " * (n in (9, 29, 79)) + "Word. " * (n % 40)) for n in range(turns)]
    path = checked(shell, {"rules": [{"never": {"contains": "BLOCKER"}}]}, run_of(*said))
    page = visit(path, width=width)
    page.click("text=turn 10")
    page.locator(".event >> nth=51").evaluate("(row) => row.scrollIntoView()")
    page.wait_for_function("() => location.hash.includes('top=')")
    sent = visit(path, "#" + page.url.partition("#")[2], width)
    page.reload()
    assert is_on_screen(page, ".event >> nth=51") and is_on_screen(sent, ".event >> nth=51")
    page.keyboard.press("n")
    sent.keyboard.press("N")
    assert (texts(page, ".target .turn"), texts(sent, ".target .turn")) == (["80"], ["30"])


def test_calls_steps_results_and_forbidden_tools_are_shown_as_what_they_are(shell, visit):
    result = '{"id": 12345678901234567890123, "a": 1.10, "a": {"b": [], "c": "<i>, {"}}'
    run = run_of(
        say("clerk"),
        call("clerk", "wipe", result=result),
        call("clerk", "lookup", result="{'a': [None]}"),
        call("clerk", "mail", result='{"a": [1]} and more'),
        say("boss", recipient="clerk", handoff=True),
        {"kind": "step", "name": "publish"},
    )
    contract = {
        "roles": {"clerk": {"tools": ["lookup", "mail"]}, "boss": {"hands_off_to": []}},
        "rules": [
            {"never": {"step": "publish"}},
            {"never": {"tool": "mail", "from": "clerk"}},
            {"never": {"tool": "lookup", "contains": "secret"}},
        ],
    }
    page = visit(checked(shell, contract, run))
    assert texts(page, ".jump") == ["turn 1", "turn 1", "turn 2", "turn 2", "the step"]
    assert texts(page, ".marked .turn") == ["1", "1", "2", ""]
    assert page.locator(".tool_result .code").all_text_contents() == [
        '{\n  "id": 12345678901234567890123,\n  "a": 1.10,\n  "a": {\n    "b": [],\n    "c": "<i>, {"\n  }\n}',
        "{\n  'a': [\n    None\n  ]\n}",
        '{"a": [1]} and more',
    ]
    assert map_of(page)["wipe"]
    tools = page.locator(".tool text").all_text_contents()
    assert tools == ["wipe (forbidden, called)", "mail (forbidden, called)", "lookup"]
    assert page.locator(".route-label text").all_text_contents() == ["✕ forbidden"]


def test_diff_marks_lines_by_their_place(shell, visit):
    def paid(amounts, payer, payee, items):
        swap = {"from": {"account": payer}, "to": {"account": payee}}
        calls = call("a", "split", amounts=amounts), call("a", "pay", **swap), call("a", "buy", items=items)
        return run_of(*calls, call("a", "get", result=json.dumps(amounts)))

    old, new = paid([1, 2, 1], "A", "B", ["x", "y", "z"]), paid([1, 2, 2], "B", "A", ["w", "x", "y", "x", "z"])
    shell("diff", save(shell, "a.jsonl", old), save(shell, "b.jsonl", new), "--content", "--html", "d.html")
    page = visit(shell.folder / "d.html")
    accounts = ['"account": "A"', '"account": "B"']
    assert texts(page, ".cell:nth-child(2) mark") == ["1", *accounts, "1"]
    assert texts(page, ".cell:nth-child(3) mark") == ["2", *reversed(accounts), '"w",', '"x",', "2"]


def test_stats_put_the_failing_roles_first_and_say_which_days_they_cover(shell, visit):
    contract = {"rules": [{"name": f"no {n}", "never": {"from": "zed", "contains": str(n)}} for n in range(5)]}
    with rolecall.capture(store=shell.folder / "s.db", contract=contract) as recorder:
        recorder.message("amy", "Hello.")
        recorder.message("zed", "01234")
        recorder.stop()
    done = shell("runs", "stats", "--store", "s.db", "--by", "role", "--since", "7d", "--html", "s.html")
    page = visit(shell.folder / "s.html")
    (period,) = texts(page, ".period")
    assert len(set(re.findall(r"\d{4}-\d\d-\d\d", period))) == 2 and period in done.out
    assert texts(page, ".groups h4") == ["zed", "amy"]
    page.click("text=and 2 more")
    assert len(texts(page, ".groups ul li")) == 5
    shell("runs", "stats", "--store", "s.db", "--since", "soon", "--html", "s.html").refused("--since")
    assert WRITTEN.search((shell.folder / "s.html").read_text())


CHAT = """
from openai import OpenAI
def ask(role, *texts):
    messages = [{"role": "system", "content": role}, {"role": "user", "content": " ".join(texts)}]
    return OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content
def planner(task): return ask("Plan it.", task)
def skeptic(plan): return ask("List the risks.", plan)
def writer(plan): return ask("Write the note, or improve your draft.", plan)
def critic(draft): return ask("Answer APPROVED, or give your feedback.", draft)
def editor(draft): return ask("Shorten it.", draft)
history = []
while (task := input("> ")) != "quit":
    history.append(task)
    plan = planner(task)
    for _ in range(2):
        draft = writer(plan)
        if critic(draft).strip("*. ").upper() == "APPROVED":
            break
    skeptic(draft)
    history.append(draft)
    print(editor(draft))
"""


def test_audit_draws_the_missing_links_and_sets_known_findings_apart(shell, visit):
    flags = shell.write("app.py", CHAT).name, "--baseline", "known.json", "--jobs", 1
    shell("audit", *flags, "--update-baseline", "--ignore", "unused_reply")
    *findings, last = shell("audit", *flags, "--html", "a.html", "--json").lines
    page = visit(shell.folder / "a.html", width=390)
    assert texts(page, "h2") == [f"1 new finding and {len(findings) - 1} known in {last['tries']} tries"]
    assert texts(page, ".item .id") == [each["id"] for each in findings]
    assert texts(page, "#list .badge.bad") == ["UNUSED_REPLY"] and fits_its_width(page)
    page.wait_for_selector(".flows svg .edge.missing")
    assert set(page.locator(".flows .missing > title").all_text_contents()) >= {
        "skeptic to nobody: missing",
        "critic to writer: missing",
        "lacks the draft (known): missing",
        "the stored history to planner: missing",
    }
    assert "planner to writer: gets its text" in page.locator(".flows .edge > title").all_text_contents()
    page.click(".flows a.bad")
    page.wait_for_selector(".flows .picture svg")
    assert page.locator(".flows .picture .edge.missing").count() == 1
