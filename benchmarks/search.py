"""The search: a try's CPU time and memory, an audit with no fork, the time limit, `snapshot` and `compare`.

Name the parts to run, and perhaps the frameworks: `python benchmarks/search.py tries crewai`. The default is all.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from _measure import EXAMPLES, LAST_RELEASE, QUIET, install_release

APPS = {
    "autogen": EXAMPLES / "delivery/autogen_team.py",
    "crewai": EXAMPLES / "delivery/crewai_flow.py",
    "langgraph": EXAMPLES / "delivery/langgraph_graph.py",
    "agent-framework": EXAMPLES / "delivery/agent_framework_chat.py",
}
FEW, MANY = 2, 62
LONG_CHAT = """
import asyncio
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
agents = [AssistantAgent(name, OpenAIChatCompletionClient(model="gpt-4.1-mini")) for name in ("writer", "editor")]
asyncio.run(RoundRobinGroupChat(agents, max_turns={turns}).run(task="Write."))
"""


class Cost(NamedTuple):
    cpu: float
    clock: float
    megabytes: float  # of the largest process
    printed: str


def rolecall(*words: object, **variables: str) -> Cost:
    environment = os.environ | QUIET | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    command, began = [sys.executable, "-m", "rolecall", *map(str, words)], time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process,
    ):
        printed = process.stdout.read()
        used = os.wait4(process.pid, 0)[2]
    return Cost(used.ru_utime + used.ru_stime, time.perf_counter() - began, used.ru_maxrss / 1024, printed)


def one_more_try(app: Path, **variables: str) -> float:
    """Its CPU time, so without start-up."""
    few, many = (rolecall("explore", app, "--max-runs", count, "--jobs", 1, **variables) for count in (FEW, MANY))
    counts = [int(re.findall(r"(\d+) variations", each.printed)[0]) for each in (few, many)]
    return (many.cpu - few.cpu) / (counts[1] - counts[0])


def tries(apps: dict[str, Path], scratch: Path) -> None:
    release = str(install_release(scratch / "release", LAST_RELEASE))
    subprocess.run([sys.executable, "-m", "compileall", "-q", release], check=True)
    for name, app in apps.items():
        now, then = one_more_try(app), one_more_try(app, PYTHONPATH=release)
        print(f"{name}: a try takes {now:.3f} s of CPU against {then:.3f} s = {now / then:.2f}x (target: 0.5x)")


def spawn(apps: dict[str, Path], scratch: Path) -> None:
    for name, app in apps.items():
        forked, spawned = (rolecall("audit", app, ROLECALL_START_METHOD=method) for method in ("", "spawn"))
        assert "tries" in forked.printed and "tries" in spawned.printed, (forked.printed, spawned.printed)
        print(
            f"{name}: an audit with no fork takes {spawned.cpu:.1f} s of CPU against {forked.cpu:.1f} s "
            f"= {spawned.cpu / forked.cpu:.2f}x (target: 2x), and {spawned.clock:.1f} s against {forked.clock:.1f} s"
        )


def limit(apps: dict[str, Path], scratch: Path) -> None:
    for name, app in apps.items():
        (scratch / "crew_gate.yaml").write_bytes(app.with_name("crew_gate.yaml").read_bytes())
        (endless := scratch / "endless.py").write_text(app.read_text() + "\nwhile True: pass\n")
        for seconds in (3, 10):
            clock = rolecall("audit", endless, "--time-limit", seconds).clock
            print(f"{name}: audit --time-limit {seconds}, on an app that never ends: {clock:.1f} s (target: +2)")


def memory(apps: dict[str, Path], scratch: Path) -> None:
    """Of a chat whose replies have 1,000 characters each, beyond that of a short one."""

    def megabytes(turns: int) -> float:
        replies = [f"Part {number}. ".ljust(1000, "x") for number in range(turns // 2)]
        (scratch / "chat.py").write_text(LONG_CHAT.format(turns=turns))
        (scratch / "contract.yaml").write_text("name: chat")
        (scratch / "script.yaml").write_text(json.dumps({"replies": {"writer": replies, "editor": replies}}))
        cost = rolecall("explore", scratch / "chat.py", "--max-runs", 1, "--jobs", 1)
        assert "1 variation" in cost.printed, cost.printed
        return cost.megabytes

    short = megabytes(4)
    figures = ", ".join(f"{megabytes(turns) - short:.0f} MB at {turns}" for turns in (100, 200, 400))
    print(f"a try's memory by its turns: {figures} (target: in proportion)")


def comparing(apps: dict[str, Path], scratch: Path) -> None:
    """Each app is compared with the next, which is the same team on another framework but for its gates."""
    audits = {name: rolecall("audit", app, "--time-limit", 300) for name, app in apps.items()}
    for name, other in zip(apps, [*apps][1:] + [*apps][:1], strict=True):
        snapshot, compare = rolecall("snapshot", apps[name], "--json"), rolecall("compare", apps[name], apps[other])
        assert '"roles"' in snapshot.printed and "tries of each" in compare.printed, (snapshot.printed, compare.printed)
        both = audits[name].cpu + audits[other].cpu
        print(
            f"{name}: a snapshot takes {snapshot.cpu:.1f} s of CPU against an audit's {audits[name].cpu:.1f} s "
            f"= {snapshot.cpu / audits[name].cpu:.2f}x (target: 1x), and compare with {other} {compare.cpu:.1f} s "
            f"against {both:.1f} s = {compare.cpu / both:.2f}x (target: 1.3x)"
        )


PARTS = {each.__name__: each for each in (tries, spawn, limit, memory, comparing)}
if unknown := set(sys.argv[1:]) - {*PARTS, *APPS}:
    sys.exit(f"unknown: {', '.join(sorted(unknown))}; expected any of {', '.join([*PARTS, *APPS])}")
chosen = {name: app for name, app in APPS.items() if name in sys.argv} or APPS
for part in [part for name, part in PARTS.items() if name in sys.argv] or PARTS.values():
    with tempfile.TemporaryDirectory() as folder:
        part(chosen, Path(folder))
