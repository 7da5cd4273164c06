"""The HTML report of `check` and `run`, in headless Chromium."""

import itertools
import re

import pytest
from pages import checked, fits_its_width, is_on_screen, map_of, texts

from support import Shell, call, run_of, say

EVIL = "</script><!--<img src=x onerror=\"document.title='hacked'\">$data"
DESK = {
    "roles": {"clerk": {"tools": ["refund", "escalate"]}, "reviewer": {}, "reviewer2": {}, "legal": {"optional": True}},
    "rules": [{"name": "no large refund", "never": {"tool": "refund", "where": {"arguments.amount": {"gt": 100}}}}],
}
ROLES = ["manager", "planner", "researcher", "writer", "risk_reviewer", "test_planner", "legal_counsel", "auditor"]

pytestmark = pytest.mark.slow


def desk_run(n):
    """Of 2,000, 124 lack `reviewer`, another 18 lack `reviewer2`, and 40 refund too much."""
    absent = "reviewer" if n < 124 else "reviewer2" if n < 142 else None
    reviews = [say(role) for role in ("reviewer", "reviewer2") if role != absent]
    refund = call("clerk", "refund", amount=500 if n % 50 == 49 else 5)
    return run_of(refund, say("clerk"), *reviews, id=f"r{n}", task_id=f"T-{n // 2}")


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return checked(Shell(tmp_path_factory.mktemp("many")), DESK, *map(desk_run, range(2000)))


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """Two Runs of 100 turns and 8 roles, with findings at turns 72 and 89."""
    words = "We should check how the export behaves on large tables. " * 4
    turns = [say(ROLES[n % 8], None, "BLOCKER " * (n in (71, 88)) + words) for n in range(100)]
    runs = [run_of(*turns, call("auditor", "search", q="x" * 300)) for _ in "ab"]
    return checked(Shell(tmp_path_factory.mktemp("long")), {"rules": [{"never": {"contains": "BLOCKER"}}]}, *runs)


def test_many_runs_open_on_their_findings_with_counts_to_click(many, visit):
    page = visit(many)
    assert texts(page, ".statuses a") == ["180 failed", "1,820 passed"]
    assert texts(page, "a.counted") == [
        "124 missing role: reviewer 6%",
        "40 no large refund 2%",
        "18 missing role: reviewer2 <1%",
    ]
    page.click("a.counted >> nth=0")
    assert texts(page, "#tally") == ["1 to 50 of 124 Runs"]
    page.click("[aria-label='Next page']")
    page.click("[aria-label='Next page']")
    assert texts(page, "#list .name") == [f"runs.jsonl:{n}" for n in range(101, 125)]
    page.click(".chip")
    assert texts(page, "#tally") == ["1 to 50 of 2,000 Runs"]
    page.click("text=1,820 passed")
    assert texts(page, "#tally") == ["1 to 50 of 1,820 Runs"]


def test_the_filter_gives_just_the_runs_of_a_finding_an_id_or_a_task(many, visit):
    page = visit(many)
    for typed, count in {
        "missing role: reviewer": "1 to 50 of 124 Runs",
        "Missing  role": "1 to 50 of 142 Runs",
        "large ref": "40 Runs",
        "role missing": "Nothing fits the filter.",
        "fail": "1 to 50 of 180 Runs",
    }.items():
        page.fill("#filter", typed)
        assert texts(page, "#tally") == [count]
    for typed, lines in {"r19": [20], "T-15": [31, 32], "runs.jsonl:7": [7]}.items():
        page.fill("#filter", typed)
        assert texts(page, "#list .name") == [f"runs.jsonl:{n}" for n in lines]


def test_the_address_keeps_the_run_the_filter_and_the_turn(many, visit):
    def state(page):
        return texts(page, "h2"), page.input_value("#filter"), texts(page, "#tally"), texts(page, ".target .head")

    page = visit(many)
    page.locator("#filter").press_sequentially("large")
    page.click("#list a >> nth=3")
    page.click(".jump")
    wanted = ["FAILruns.jsonl:200"], "large", ["40 Runs"], ["clerk calls refund"]
    assert state(page) == wanted == state(visit(many, "#" + page.url.partition("#")[2]))
    page.reload()
    assert state(page) == wanted
    page.click("#list a >> nth=5")
    assert texts(page, "h2") == ["FAILruns.jsonl:300"]
    page.go_back()
    page.wait_for_selector(".target")
    assert state(page) == wanted
    for _ in range(3):  # the jump, the Run, and all of the typing
        page.go_back()
    page.wait_for_selector("text=1 to 50 of 2,000 Runs")
    assert state(page)[:2] == (["2,000 Runs"], "")


def test_an_address_that_fits_nothing_shows_the_summary(many, visit):
    page = visit(many, "#item=99999&at=x&pin=0&status=constructor&finding=%E0%A4")
    assert (texts(page, "h2"), texts(page, "#tally")) == (["2,000 Runs"], ["Nothing fits the filter."])


def test_the_map_has_what_the_contract_declares_and_no_run_reached(many, visit):
    page = visit(many)
    drawn = map_of(page)
    assert {name for name, is_reached in drawn.items() if not is_reached} == {"legal", "escalate"}
    assert {"clerk", "refund", "clerk to reviewer", "reviewer to reviewer2"} < drawn.keys()
    assert texts(page, ".coverage dd") == ["3 of 4 reached; never: legal", "1 of 2 reached; never: escalate"]


def test_a_pinned_run_stays_beside_the_next(many, visit):
    page = visit(many, "#item=50")
    page.keyboard.press("p")
    page.keyboard.press("j")
    assert texts(page, "h2") == ["FAILruns.jsonl:50", "FAILruns.jsonl:51"]
    page.click(".pinned .jump")
    assert texts(page, "article:has(.target) h2") == ["FAILruns.jsonl:50"] and page.locator("article").count() == 2
    page.keyboard.press("p")
    assert texts(page, "h2") == ["FAILruns.jsonl:50"]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_long_run_is_readable_and_its_findings_are_one_click_away(long, visit, width):
    page = visit(long, "#item=1", width)
    assert texts(page, ".jump") == ["turn 72", "turn 89"] and is_on_screen(page, ".findings")
    assert texts(page, ".lanes li") == ROLES and fits_its_width(page)
    assert (
        page.locator(".event .text >> nth=0").bounding_box()["width"]
        > 0.75 * page.locator("main").bounding_box()["width"]
    )
    page.click("text=turn 72")
    assert is_on_screen(page, ".target") and texts(page, ".target :is(.turn, .who)") == ["72", "auditor"]
    assert "BLOCKER" in texts(page, ".target .mark")[0]
    page.click(".lanes circle.marked >> nth=1")
    assert is_on_screen(page, ".target") and texts(page, ".target .turn") == ["89"]


def test_the_keyboard_reaches_and_scrolls_the_transcript_and_leaves_the_filter(long, visit):
    page = visit(long, "#item=1")
    press = page.keyboard.press

    def focused():
        return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.id")

    press("Tab"), press("Enter")
    assert focused() == "Transcript"
    press("End")
    page.wait_for_function("() => scrollY + innerHeight >= document.documentElement.scrollHeight - 1")
    assert is_on_screen(page, ".event.tool_call")
    press("n"), press("n")
    assert is_on_screen(page, ".target") and texts(page, ".target .turn") == ["89"]
    press("N"), press("/")
    assert texts(page, ".target .turn") == ["72"] and focused() == "Filter"
    page.keyboard.type("jsonl")
    press("Escape"), press("j")
    assert (page.input_value("#filter"), texts(page, "h2")) == ("jsonl", ["FAILruns.jsonl:2"])
    press("/"), press("ArrowDown"), press("ArrowUp"), press("Enter")
    assert texts(page, "h2") == ["FAILruns.jsonl"]
    for _ in range(5):  # the way back, the pin, two findings
        press("Tab")
    assert focused() == "Transcript"
    press("?")
    assert page.is_visible("dialog >> text=Escape leaves the filter")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_enough_contrast_in_both_themes(many, visit, theme):
    page = visit(many, "#item=50", color_scheme=theme)
    lowest, paper = page.evaluate("""() => {
        const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
        function luminance(colours) {
            for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
            const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
            return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
        }
        const grounds = (element) => element ? [...grounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];
        const ratios = [...document.querySelectorAll("body :not(script, :disabled, svg *)")]
            .filter((element) => element.firstChild?.nodeType === Node.TEXT_NODE)
            .map((element) => luminance(grounds(element)) / luminance([getComputedStyle(element).color]));
        return [Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio))), luminance(grounds(document.body))];
    }""")
    assert lowest >= 4.5 and (paper > 0.5) == (theme == "light")


def test_events_are_shown_as_they_are(shell, visit):
    run = run_of(
        say("user", None, "Go.", turn=1),
        {"kind": "tool_call", "role": "Clerk", "tool": "wipe", "arguments": {}, "denied": True},
        call("clerk", "lookup", status=None, result="line\n" * 30 + "last"),
        {"kind": "tool_call", "role": "clerk", "tool": "mail"},
        {"kind": "model_call", "role": "clerk", "model": "m", "fault": "truncated"},
        {"kind": "approval", "decision": "rejected", "tool": "mail", "by": "Pat"},
        say("Clerk", "memo", "Paid.", data={"ok": True}, turn=5),
        say("clerk", None, " ", turn=6),
        {"kind": "message", "sender": "clerk", "turn": 7},
        stop={"reason": "max_turns", "by": "clerk"},
        lacks=["output"],
    )
    page = visit(checked(shell, {"stop": ["completed"], "rules": [{"never": {"tool": "mail"}}]}, run))
    assert texts(page, ".event .head") == [
        "user",
        "Clerk calls wipe denied",
        "clerk calls lookup",
        "result no status",
        "clerk calls mail no result",
        "clerk asks m fault: truncated",
        "approval of mail by Pat rejected",
        "Clerk memo",
        "clerk",
        "clerk",
        "stop: max_turns by clerk",
    ]
    assert texts(page, ".message .turn") == ["1", "5", "6", "7"] and texts(page, ".lanes li") == ["user", "Clerk"]
    assert texts(page, ".event.message :is(.text, .code, .absent)")[1:] == [
        "Paid.",
        '{"ok": true}',
        "Blank.",
        "The source did not keep the text.",
    ]
    assert texts(page, ".stop .mark") == ["unexpected stop reason: max_turns"]
    assert texts(page, ".findings li:has-text('call of mail') .jump") == ["turn 5"]
    assert "The source does not show all outputs." in texts(page, ".note")
    folded = page.locator(".tool_result .text").bounding_box()["height"]
    page.click("text=Show all >> nth=-1")
    assert page.locator(".tool_result .text").bounding_box()["height"] > 2 * folded


def test_each_finding_is_under_its_own_event(shell, visit):
    calls = [call("clerk", "refund", amount=amount) for amount in (200, 5, 300, 400, 500)]
    strangers = [say(f"stranger{n}") for n in range(12)]
    contract = DESK | {
        "rules": [*DESK["rules"], {"name": "no leak", "never": {"tool": "refund", "status": "ok", "contains": "key"}}]
    }
    page = visit(checked(shell, contract, run_of(*calls, call("clerk", "refund", result="key", amount=1), *strangers)))
    assert texts(page, ".tool_call.marked .code") == [f'{{"amount": {n}}}' for n in (200, 300, 400, 500)]
    assert texts(page, ".tool_result.marked .mark strong") == ["no leak"]
    assert [mark.split()[0] for mark in texts(page, ".message .mark")] == [f"stranger{n}" for n in range(12)]
    assert texts(page, ".findings li:has-text('2 more findings') .jump") == ["turn 11", "turn 12"]
    page.click(".findings li:has-text('no large refund') .jump >> nth=3")
    assert texts(page, ".target .code") == ['{"amount": 500}']


def test_right_to_left_text_keeps_its_own_order_and_changes_no_other(shell, visit):
    manager, clerk, first, last = "المدير", "المحاسب", "ممنوع", "أبدا"
    contract = {
        "roles": {manager: {"tools": ["refund"]}},
        "rules": [{"name": f"{first} refund {last}", "never": {"tool": "refund"}}],
    }
    run = run_of(
        call(manager, "refund", **{manager: clerk}),
        say(manager, None, f"{first} refund {last}", recipient=clerk, handoff=True),
        say(clerk, None, "a\u202eb"),
    )
    page = visit(checked(shell, contract, run))

    def from_the_left(selector, *words):
        lefts = page.locator(selector).first.evaluate(
            """(element, words) => words.map((word) => {
                const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
                while (!walker.nextNode().data.includes(word));
                const [range, start] = [new Range(), walker.currentNode.data.indexOf(word)];
                range.setStart(walker.currentNode, start);
                range.setEnd(walker.currentNode, start + word.length);
                return range.getBoundingClientRect().left;
            })""",
            words,
        )
        return lefts == sorted(lefts)

    assert from_the_left(".message .text", last, "refund", first)
    assert from_the_left(".findings li:has(.detail) strong", last, "refund", first)
    assert from_the_left(".event.message", manager, "hands off to", clerk)
    assert from_the_left(".tool_call .code", manager, clerk)
    assert from_the_left(".findings li:has-text('is not one of')", clerk, "acted", manager)
    assert texts(page, ".message .text")[-1] == "a\\u202eb"


def test_users_text_stays_text_everywhere(shell, visit):
    run = run_of(call(EVIL, EVIL, result=EVIL, x=EVIL), say(EVIL, EVIL, EVIL), id=EVIL, stop={"detail": EVIL})
    path = checked(shell, {"name": EVIL, "roles": {"a": {}}}, run)
    page = visit(path)
    assert "<img" not in path.read_text() and page.locator("img").count() == 0 and EVIL in map_of(page)
    assert page.title() == f"{EVIL} · rolecall check" and texts(page, "h1, .lanes li, .message .text") == [EVIL] * 3


def test_nothing_that_is_redacted_reaches_the_file(shell, visit):
    mail, key = "pat@example.org", "sk-" + "a1B2c3D4" * 5
    contract = {
        "name": f"desk of {mail}",
        "redact": [r"ACME-\d+", "fail"],
        "roles": {"a": {"tools": ["ACME-7"]}, mail: {}},
        "rules": [
            {"name": f"never to {mail}", "never": {"contains": mail}},
            {"never": {"matches": re.escape(mail)}},
            {"each": {"contains": "ACME-8"}, "must": {"from": "a"}},
        ],
    }
    run = run_of(
        call("a", "ACME-9", result='{"password": "hunter2"}', password="hunter2", to=mail),
        say("lee@example.org", None, f"Ask {mail}.", data={"api_key": "hunter2"}, recipient=mail, handoff=True),
        stop={"reason": "completed", "detail": "x " * 30 + key},
        tenant=mail,
        state={"secret": "hunter2"},
    )
    flags = "--contract", shell.write("c.yaml", contract), "--html", "r.html", "--junit", "r.xml"
    assert shell("check", shell.write(f"{mail}.json", run), *flags).code == 1
    for name in ("r.html", "r.xml"):
        written = (shell.folder / name).read_text()
        assert [word for word in ("example", "ACME-", "hunter2", "a1B2") if word in written] == []
    page = visit(shell.folder / "r.html")
    assert texts(page, "h2 .badge") == ["FAIL"] and texts(page, "h1")[0].startswith("desk of [redacted-email-")


def test_what_could_not_be_read_is_listed_first_with_its_reason(shell, visit):
    shell.write("runs.jsonl", run_of(say("a")).model_dump_json() + "\n{oops\n")
    assert shell("check", "runs.jsonl", "--contract", shell.write("c.yaml", {}), "--html", "r.html").code == 2
    page = visit(shell.folder / "r.html")
    page.keyboard.press("j")
    assert texts(page, "h2") == ["NOT JUDGEDruns.jsonl:2"] and "runs.jsonl:2" in texts(page, "main .note")[0]


def test_a_map_that_would_be_a_tangle_is_thinned_or_left_out(shell, visit):
    def all_pairs(count, **more):
        pairs = itertools.permutations([f"agent{n}" for n in range(count)], 2)
        return (run_of(say(one, recipient=other, **more), say(other)) for one, other in pairs)

    page = visit(checked(shell, {}, *all_pairs(8)))
    assert len(map_of(page)) <= 8 + 8 and "only the first way" in texts(page, ".legend")[0]
    page = visit(checked(shell, {}, *all_pairs(20, handoff=True)))
    assert "200 arrows" in texts(page, ".note")[-1] and texts(page, ".coverage dd") == ["20 of 20 reached"]
    page = visit(checked(shell, {}, *(run_of(say(f"agent{n}")) for n in range(400))))
    assert "300 roles, steps and tools" in texts(page, ".note")[-1]


def test_a_finding_at_the_end_of_thousands_of_events_is_one_click_away(shell, visit):
    turns = [say("ab"[n % 2], None, "Word. " * (n % 90) + "BLOCKER" * (n == 2900)) for n in range(3000)]
    page = visit(checked(shell, {"rules": [{"never": {"contains": "BLOCKER"}}]}, run_of(*turns)))
    page.click("text=turn 2901")
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
    assert is_on_screen(page, ".target") and texts(page, ".target .turn") == ["2901"]
