"""`--jobs` and `--scheduler` give what one process gives, in the same order."""

import json
import re
import subprocess
import sys

import pytest

from support import EXAMPLES

CONTRACT = {"roles": {"clerk": {}, "auditor": {}}}


def line(number):
    senders = ["clerk", "auditor"][: 1 + bool(number % 7)]
    events = [{"kind": "message", "sender": sender, "content": "word " * 100} for sender in senders]
    return json.dumps({"format": 1, "id": f"r{number}", "events": events, "stop": {"reason": "completed"}}) + "\n"


def checked(shell, *words):
    return shell("check", *words, "--contract", shell.write("contract.yaml", CONTRACT).name, "--json")


def test_a_large_file_and_many_small_ones_keep_their_order_and_their_errors(shell):
    shell.write("large.jsonl", "".join('{"events": [\n' if n == 5000 else line(n) for n in range(9000)))
    for n in range(300):
        shell.write(f"small/{n:03}.json", line(n))
    alone, spread = (
        checked(shell, "small", "large.jsonl", "absent.json", "--jobs", jobs, "--junit", f"{jobs}.xml")
        for jobs in (1, 3)
    )
    assert (alone.code, len(alone.lines)) == (2, 9301) and "large.jsonl:5001" in alone.err
    assert (spread.code, spread.err) == (alone.code, alone.err) and spread.lines == alone.lines
    assert (shell.folder / "1.xml").read_bytes() == (shell.folder / "3.xml").read_bytes()


@pytest.fixture
def cluster(shell):
    """A scheduler's address and its two workers, which do not start in the folder of the files."""
    pytest.importorskip("distributed")
    started, elsewhere = [], shell.folder / "cluster"
    elsewhere.mkdir()

    def start(program, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--host=127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0", *words]
        started.append(subprocess.Popen(command, cwd=elsewhere, env=shell.env, stderr=subprocess.PIPE, text=True))
        return started[-1]

    def wait_for(process, pattern):
        return next(found for text in process.stderr if (found := re.search(pattern, text)))

    try:
        address = wait_for(start("scheduler", "--port=0"), r"Scheduler at: +(\S+)")[1]
        workers = [start("worker", address, "--no-nanny", "--nthreads=1") for _ in range(2)]
        for worker in workers:
            wait_for(worker, "Registered to")
        yield address, workers
    finally:
        for process in started:
            process.kill()
            process.communicate()


@pytest.mark.slow
def test_a_worker_that_is_killed_loses_no_verdict_and_repeats_none(shell, cluster):
    address, workers = cluster
    shell.write("large.jsonl", "".join(map(line, range(40_000))))
    alone = checked(shell, "large.jsonl", "--jobs", 1)
    with shell.start("check", "large.jsonl", "--contract", "contract.yaml", "--json", "--scheduler", address) as check:
        lines = [check.stdout.readline() for _ in range(10_000)]
        workers[0].kill()
        lines += check.stdout
    assert (check.returncode, len(lines)) == (1, 40_000) and list(map(json.loads, lines)) == alone.lines


@pytest.mark.slow
def test_workers_read_their_own_share_of_a_store(shell, cluster, store):
    shell.write("runs.jsonl", "".join(map(line, range(1200))))
    assert shell("runs", "import", "runs.jsonl", "--store", store).code == 0
    spread = checked(shell, store, "--scheduler", cluster[0])
    assert len(spread.lines) == 1200 and spread.lines == checked(shell, store, "--jobs", 1).lines


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_explore_finds_the_same_on_a_cluster(shell, cluster):
    words = ["explore", EXAMPLES / "delivery/autogen_team.py", "--max-runs", 20, "--json"]
    alone, spread = shell(*words), shell(*words, "--scheduler", cluster[0])
    assert (spread.code, spread.lines) == (1, alone.lines) and alone.lines, spread


@pytest.mark.parametrize("address", ["nonsense://127.0.0.1:9", "127.0.0.1", "127.0.0.1:x"])
def test_a_bad_address_is_named(shell, address):
    pytest.importorskip("distributed")
    shell.write("run.json", line(1))
    checked(shell, "run.json", "--scheduler", address).refused(address)
