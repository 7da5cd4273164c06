"""The commands that isolate an app, on a real framework."""

import shlex
import shutil
import socket

import pytest

from support import EXAMPLES, completion, server

pytestmark = pytest.mark.needs("autogen")

ASK = """
import asyncio, os, socket, subprocess
from pathlib import Path
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
def ask():
    clerk = AssistantAgent("clerk", OpenAIChatCompletionClient(model="gpt-4.1-mini"), system_message="Say APPROVED if it is good.")
    team = RoundRobinGroupChat([clerk], termination_condition=TextMentionTermination("APPROVED") | MaxMessageTermination(3))
    return asyncio.run(team.run(task="Check the report.")).messages[-1].content
"""
WRITES = ASK + "Path('report.md').write_text(ask())\nsubprocess.run(['rm', 'kept.txt'], check=True)"


@pytest.mark.slow
def test_the_command_that_an_audit_prints_changes_nothing(shell):
    report, kept = shell.write("report.md", "real"), shell.write("kept.txt", "real")
    shell.write("app.py", WRITES)
    finding, *_, summary = shell("audit", "app.py", "--json", "--out", "found").lines
    assert "isolation did not start rm, and made up the output" in summary["notes"]
    assert "NOT APPROVED" in shell(*shlex.split(finding["command"])[1:]).out
    assert (report.read_text(), kept.read_text()) == ("real", "real")


def test_an_app_that_stops_quietly_for_lack_of_a_service_is_told_the_flag(shell):
    with socket.create_server(("127.0.0.1", 0), backlog=100) as service:
        address = f"localhost:{service.getsockname()[1]}"
        shell.write(
            "app.py", ASK + f"if socket.socket().connect_ex(('localhost', {service.getsockname()[1]})) == 0: ask()"
        )
        shell("audit", "app.py").refused("ran no team", f"--allow-service {address}")
        finding = shell("audit", "app.py", "--json", "--out", "found", "--allow-service", address).lines[0]
        assert f"--allow-service {address} --isolate" in finding["command"]


def test_a_file_that_an_isolated_app_delivers_is_judged(shell):
    contract = {"outputs": {"files": ["out/*.csv"], "fallback": "table"}}
    app = ASK + "ask(); os.mkdir('out'); Path('out/a.csv').write_text('order,amount\\nA1,40\\n')"
    done = shell.app(app, "--isolate", "--whole", contract=contract, script={"default": "APPROVED"})
    assert done.code == 0, done
    assert [(each.path, each.rows) for each in shell.saved()[0].events if each.kind == "output"] == [("out/a.csv", 1)]
    assert not (shell.folder / "out").exists()


def test_a_live_run_reaches_its_model_and_keeps_its_recording(shell):
    shell.write("kept.txt", "real")
    with server(lambda path, body: completion("APPROVED")) as (url, received):
        shell.env |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy"}
        assert shell.app(WRITES, "--isolate", "--live", "--record", "recording.yaml").code == 0
    assert len(received) == 1 and shell.app(WRITES, "--isolate", "--replay", "recording.yaml").code == 0
    assert not (shell.folder / "report.md").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--isolate", "--allow-service", "5432"], "expected HOST:PORT"),
        (["--allow-service", "db:1"], "needs --isolate"),
        (["--isolate", "--store", "runs.db"], "takes no --store"),
    ],
)
def test_options_that_do_not_fit_are_refused(shell, flags, words):
    shell.app("raise SystemExit(9)", *flags).refused(words)


@pytest.mark.slow
@pytest.mark.needs("crewai")
def test_what_a_framework_writes_as_it_is_imported_and_runs_stays_out_of_the_home_folder(shell):
    shell.is_cold = True
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        del shell.env[name]
    project = shutil.copytree(EXAMPLES / "delivery", shell.folder / "project")
    before = sorted(shell.folder.rglob("*"))
    assert "roles: 3 of 3 reached" in shell("audit", project / "crewai_flow.py", "--time-limit", 170).out
    assert sorted(shell.folder.rglob("*")) == before


@pytest.mark.parametrize("command", [["audit", "--time-limit", 3], ["run", "--isolate", "--timeout", 1]])
def test_an_app_that_waits_for_a_service_until_the_time_is_up_is_told_the_flag(shell, command):
    shell.write("app.py", "import socket, time\nwhile socket.socket().connect_ex(('localhost', 9)): time.sleep(0.05)")
    shell(*command, "app.py").refused("--allow-service localhost:9")


@pytest.mark.slow
def test_every_try_can_start_its_mcp_server(shell, needs_package):
    needs_package("mcp")
    shell.write(
        "server.py",
        "from mcp.server.fastmcp import FastMCP\nserver = FastMCP()\nserver.tool('look')(lambda: 'Seen.')\nserver.run()",
    )
    shell.write(
        "app.py",
        ASK
        + """
import sys
from autogen_ext.tools.mcp import StdioServerParams, mcp_server_tools
async def main():
    tools = await mcp_server_tools(StdioServerParams(command=sys.executable, args=["server.py"]))
    await AssistantAgent("clerk", OpenAIChatCompletionClient(model="gpt-4.1-mini"), tools=tools).run(task="Look.")
asyncio.run(main())""",
    )
    assert "tools: 1 of 1 reached" in shell("audit", "app.py", "--time-limit", 170).out
