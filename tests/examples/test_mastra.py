"""The Mastra example, installed from npm, against `rolecall serve`."""

import re
import shutil
import subprocess

import pytest
import yaml

from support import EXAMPLES

pytestmark = pytest.mark.slow

DELIVERY = EXAMPLES / "delivery"
CONTRACT = DELIVERY / "contract.yaml"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs Node.js 22.18 or later, with npm")
    version = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (22, 18):
        pytest.skip(f"needs Node.js 22.18 or later, and this is {version}")
    folder = tmp_path_factory.mktemp("mastra") / "app"
    shutil.copytree(DELIVERY / "mastra", folder, ignore=shutil.ignore_patterns("node_modules"))
    install = ["npm", "install", "--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund"]
    done = subprocess.run(install, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return folder


def traced(shell, project, **replies):
    script = yaml.safe_load((DELIVERY / "script.yaml").read_text())
    script["replies"] |= replies
    with shell.start("serve", "--script", shell.write("script.yaml", script)) as server:
        try:
            command = ["node", "workflow.ts", server.stdout.readline().split()[-1], shell.folder / "trace.json"]
            subprocess.run(command, cwd=project, env=shell.env, timeout=120)
        finally:
            server.terminate()
    return shell("check", "trace.json", "--contract", CONTRACT, "--json").lines[0]


def test_its_trace_passes_the_contract_and_matches_the_deterministic_run(shell, project):
    assert traced(shell, project)["status"] == "pass"
    shell("run", "--reference", "--contract", CONTRACT, "--script", "script.yaml", "--out", "reference.json")
    done = shell("diff", "reference.json", "trace.json", "--contract", CONTRACT, "--content")
    assert done.code == 0, done


def test_an_ignored_blocker_fails(shell, project):
    assert traced(shell, project, risk_reviewer=["BLOCKER: it leaks data."])["reasons"] == ["blocker ignored"]


def test_a_failed_workflow_fails(shell, project):
    assert "unexpected stop reason: error" in traced(shell, project, planner=[{"fail": 400, "repeat": True}])["reasons"]
