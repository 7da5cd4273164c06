"""The room that a long Run's journal takes, beside the first release, which kept every request whole."""

import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from _measure import QUIET, install_release

APP = """
import asyncio, os
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
team = RoundRobinGroupChat([AssistantAgent(name, model) for name in "ab"], max_turns=int(os.environ["TURNS"]))
asyncio.run(team.run(task="Go."))
raise RuntimeError("a finished Run would have no journal")
"""
REPLY_BYTES = 1000


def megabytes(turns: int, **env: str) -> float:
    chance = random.Random(1)
    replies = {role: [chance.randbytes(REPLY_BYTES // 3).hex(" ") for _ in range(turns // 2)] for role in "ab"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(APP)
        Path(folder, "script.json").write_text(json.dumps({"replies": replies}))
        command = [sys.executable, "-m", "rolecall", "run", "app.py", "--script", "script.json", "--store", "runs.db"]
        env = os.environ | QUIET | env | {"TURNS": str(turns), "ROLECALL_JOURNAL_KEY": "benchmark"}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert "a finished Run" in done.stderr, done.stderr
        with closing(sqlite3.connect(Path(folder, "runs.db"))) as store:
            entries, size = store.execute("SELECT count(*), sum(length(sealed)) FROM rolecall_journal").fetchone()
        assert entries == turns + 1
        return size / 1e6


with tempfile.TemporaryDirectory() as scratch:
    before = megabytes(200, PYTHONPATH=str(install_release(Path(scratch))))
short, long = megabytes(200), megabytes(400)
print(f"200 turns, {200 * REPLY_BYTES / 1e6:.1f} MB said: {short:.2f} MB against {before:.1f} = {short / before:.3f}x")
print(f"400 turns against 200: {long:.2f} MB against {short:.2f} = {long / short:.2f}x (target: 2x)")
