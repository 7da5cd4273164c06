"""The HTML report, in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from support import call, run_of, say

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
EVIL = "</script><!--<img src=x onerror=\"document.title='hacked'\">"
QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


def visit(page, probe=None):
    """The page as it is rendered or, with `probe`, what that script returns."""
    if probe:
        text = re.sub("<meta http-equiv[^>]*>", "", page.read_text())  # its policy allows no script but its own
        helpers = "const $ = (s) => [...document.querySelectorAll(s)], press = (key) => document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));"
        page = page.with_name("probed.html")
        page.write_text(f"{text}<script>{helpers} document.title = JSON.stringify((() => {{{probe}}})())</script>")
    flags = [*QUIET.split(), "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    dom = subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1])) if probe else dom


def report(shell, *runs):
    shell.write("runs.jsonl", "".join(run.model_dump_json() + "\n" for run in runs))
    shell(
        "check",
        "runs.jsonl",
        "--contract",
        shell.write("c.yaml", {"roles": {"a": {}, "b": {}}}),
        "--html",
        "report.html",
    )
    return shell.folder / "report.html"


def test_findings_are_pinned_calls_unfold_and_text_stays_text(shell):
    page = report(
        shell,
        run_of(say("a", None, EVIL + " pat@example.org", recipient="b"), call("b", "pay", result=EVIL), say(EVIL)),
    )
    dom = visit(page)
    assert "<img" not in dom and "<title>Rolecall" in dom and 'class="arrow"' in dom and "pat@" not in dom
    probe = "return [$('.lanes b').map(e => e.textContent), $('details.marked summary')[0].textContent, $('.row .finding').length]"
    assert visit(page, probe) == [["a", "b", EVIL], "pay: ok", 2]


def test_ten_thousand_runs_are_filtered_and_compared_from_the_keyboard(shell):
    page = report(shell, *(run_of(say("a"), say("b" if n % 1000 else f"stranger{n}")) for n in range(10_000)))
    probe = """
        const seen = [$('#list button').length, $('#tally')[0].textContent];
        press('p'); press('j'); seen.push($('section').length, $('h2')[1].textContent.includes(':1001'));
        press('/'); seen.push(document.activeElement.id);
        document.activeElement.value = 'stranger7000'; document.activeElement.oninput();
        return [...seen, $('#list button').length];"""
    assert visit(page, probe) == [100, "10 fail, 9990 pass", 2, True, "filter", 1]


def test_a_diff_shows_two_runs_side_by_side(shell):
    shell(
        "diff",
        shell.write("a.json", run_of(say("a"), say("b"))),
        shell.write("b.json", run_of(say("a"), say("c"))),
        "--html",
        "d.html",
    )
    assert visit(shell.folder / "d.html", "return $('section .marked b').map(e => e.textContent)") == ["2  b", "2  c"]
