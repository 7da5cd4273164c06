"""A store of 100,000 Runs: listing it, deleting from it beside a writer, and many writers at once.

It uses SQLite, or the empty database whose URL is its argument.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from _measure import ROLECALL, command, compare
from _runs import write_tool_runs

import rolecall

RUNS = 100_000


def request(store: str, tenant: str = "stays") -> float:
    """The seconds that it took. It raises if the store failed."""

    def work() -> None:
        with rolecall.capture() as recorder:
            recorder.tool_call("look", role="clerk", arguments={"order": "A1"})
            recorder.tool_result("look", f"paid by the tenant that {tenant}")
            recorder.message("clerk", "Done.")
            recorder.stop()

    start = time.perf_counter()
    rolecall.Gate({}, store=store, tenant=tenant).run(work)
    return time.perf_counter() - start


def many_requests(store: str) -> list[float]:
    rolecall.protect()
    with ThreadPoolExecutor(50) as pool:
        return list(pool.map(request, [store] * 150))


def beside_a_writer(store: str, *words: str) -> None:
    start, took = time.perf_counter(), []
    with subprocess.Popen([ROLECALL, "runs", *words, "--store", store], stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            took.append(request(store))
            time.sleep(0.02)
        said = process.stdout.read().strip()
    assert process.returncode == 0
    longest = f"the longest of {len(took)} requests took {max(took):.2f} s (target: 1 s)"
    print(f"{words[0]}: {said} In its {time.perf_counter() - start:.0f} s, {longest}")


def main(folder: Path) -> None:
    store, small = (sys.argv[1:] or [str(folder / "runs.db")])[0], str(folder / "small.db")
    write_tool_runs(folder / "runs.jsonl", RUNS)
    command(ROLECALL, "runs", "import", folder / "runs.jsonl", "--store", store)
    imported = time.time()
    time.sleep(2)
    rolecall.protect()
    for address in [store, small] * 20:
        request(address, "leaves")
    since = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(imported + 1))
    for option in (("--limit", 20), ("--since", since)):
        listed = partial(command, ROLECALL, "runs", "list", *option, "--store")
        compare(
            f"runs list {option[0]}, {RUNS:,} Runs against 20", partial(listed, store), partial(listed, small), "1x"
        )

    beside_a_writer(store, "delete", "--tenant", "leaves", "--yes")
    # In another process, since closing the store's files here would drop this one's locks on them.
    assert subprocess.run(["grep", "-rq", "--include=runs.db*", "tenant that leaves", folder]).returncode == 1
    beside_a_writer(store, "prune", "--older-than", f"{round(time.time() - imported)}s", "--yes")

    with multiprocessing.get_context("spawn").Pool(8) as pool:
        took = [seconds for each in pool.map(many_requests, [store] * 8) for seconds in each]
    print(f"8 processes of 50 threads: all {len(took):,} requests passed, the longest in {max(took):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
