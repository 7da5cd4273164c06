"""How long the HTML report of 10,000 Runs takes to open and to filter, in the chromium on PATH."""

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from _measure import ROLECALL, compare
from _runs import CONTRACT, write_tool_runs
from playwright.sync_api import Browser, sync_playwright

PAINTED = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"
TYPED = ("w", "wipe_ledger", "r42", "no such words", "fail")


def report(folder: Path, count: int) -> Path:
    runs, contract, page = (folder / name for name in (f"{count}.jsonl", "contract.json", f"{count}.html"))
    write_tool_runs(runs, count)
    contract.write_text(json.dumps(CONTRACT))
    done = subprocess.run([ROLECALL, "check", runs, "--contract", contract, "--html", page], capture_output=True)
    assert done.returncode == 1, done.stderr
    return page


def without_script(page: Path) -> Path:
    """The same bytes of data, which the browser must read whatever a page does with them."""
    bare = page.with_name("bare.html")
    bare.write_text(page.read_text("utf-8").rpartition("<script>")[0], "utf-8")
    return bare


def opening(browser: Browser, path: Path) -> Callable[[], float]:
    def once() -> float:
        with browser.new_page() as page:
            began = time.perf_counter()
            page.goto(path.as_uri())
            page.evaluate(PAINTED)
            return time.perf_counter() - began

    return once


def filtering(browser: Browser, path: Path) -> Callable[[], float]:
    """The first filter of a fresh page, which is its slowest, until the list is painted."""
    texts = itertools.cycle(TYPED)

    def once() -> float:
        with browser.new_page() as page:
            page.goto(path.as_uri())
            page.focus("#filter")
            page.evaluate(PAINTED)
            began = time.perf_counter()
            page.keyboard.insert_text(next(texts))
            page.evaluate(PAINTED)
            seconds = time.perf_counter() - began
            assert "q=" in page.evaluate("location.hash")
            return seconds

    return once


chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("there is no chromium on PATH")
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    large, small = (report(Path(folder), count) for count in (10_000, 100))
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = playwright.chromium.launch(executable_path=chromium, args=flags)
    print(f"10,000 Runs of 20 events: {large.stat().st_size / 1e6:.0f} MB, in Chromium {browser.version}")
    bare = without_script(large)
    compare("opening, against the same file with no script", opening(browser, large), opening(browser, bare), "1.5x")
    compare("filtering, against 100 Runs", filtering(browser, large), filtering(browser, small), "3x", 2 * len(TYPED))
