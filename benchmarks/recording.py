"""What it costs to record a team of 200 turns, against running it live on an instant provider."""

import json
import subprocess
import tempfile
from pathlib import Path

from _measure import ROLECALL, command, compare

APP = """
import asyncio
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
asyncio.run(RoundRobinGroupChat([AssistantAgent(name, model) for name in "ab"], max_turns=200).run(task="Go."))
"""
ROUNDS = 3
REPLIES = [f"Turn {turn}. " + "word " * 200 for turn in range(200)] * 2 * (ROUNDS + 1)

with tempfile.TemporaryDirectory() as folder:
    app, script, recording = (Path(folder, name) for name in ("app.py", "provider.json", "recording.yaml"))
    app.write_text(APP)
    script.write_text(json.dumps({"replies": {"system": REPLIES}}))
    Path(folder, "contract.yaml").write_text("name: any")
    with subprocess.Popen([ROLECALL, "serve", "--script", script], stdout=subprocess.PIPE, text=True) as provider:
        try:
            url = provider.stdout.readline().split()[-1] + "/v1"
            compare(
                "recording 200 turns, CPU time",
                lambda: command(ROLECALL, "run", app, "--live", "--record", recording, cpu=True, OPENAI_BASE_URL=url),
                lambda: command(ROLECALL, "run", app, "--live", cpu=True, OPENAI_BASE_URL=url),
                "1.3x",
                ROUNDS,
            )
        finally:
            provider.terminate()
    print(
        f"the recording: {recording.stat().st_size / 1e6:.2f} MB, for {len(''.join(REPLIES[:200])) / 1e6:.2f} MB said"
    )
