"""The commands, on apps that only define `root_agent`."""

import pytest

from small_apps import audit
from support import said, server

pytestmark = pytest.mark.slow

HEAD = """
from google.adk.agents import LlmAgent, LoopAgent, SequentialAgent
from google.adk.tools import AgentTool
def agent(name, instruction, **more):
    return LlmAgent(name=name, model="gemini-2.5-flash", instruction=instruction, include_contents="none", **more)
"""


def test_a_package_starts_at_its_root_agent_and_a_json_task_is_its_state(shell):
    shell.write("shop/__init__.py", "from . import agent")
    shell.write("shop/staff.py", HEAD + 'clerk = agent("clerk", "Help {customer}.")')
    root = 'root_agent = agent("triage", "Sort.", tools=[AgentTool(desk)])'
    imports = "from .staff import *\ndesk = SequentialAgent(name='desk', sub_agents=[clerk])\n"
    shell.write("shop/agent.py", imports + root)
    replies = {"triage": [{"call": {"desk": {"request": "Pay."}}}, "Done."], "clerk": ["Paid."]}
    shell.write("shop/contract.yaml", {"final_owner": "triage"})
    shell.write("script.yaml", {"replies": replies})
    done = shell(
        "run",
        "shop",
        "--input",
        '{"task": "Refund A1.", "customer": "Pat"}',
        "--script",
        "script.yaml",
        "--out",
        "out.json",
    )
    assert done.code == 0, done
    assert said(shell.saved()[0]) == [("user", "Refund A1."), ("clerk", "Paid."), ("triage", "Done.")]


def test_audit_finds_a_loop_with_no_limit(shell):
    agents = 'agent("writer", "Write.", output_key="draft"), agent("critic", "Judge {draft}.")'
    shell.write("app.py", HEAD + f'root_agent = LoopAgent(name="rounds", sub_agents=[{agents}])')
    findings, _ = audit(shell, "app.py", "--time-limit", 300)
    assert [each["code"] for each in findings] == ["endless"] and "max_iterations" in findings[0]["fix"]


def test_a_scripted_run_exports_no_traces_though_the_app_asks(shell):
    source = """
from google.adk.telemetry.setup import OTelHooks, maybe_set_otel_providers
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter
import os, urllib.request
class Exporter(SpanExporter):
    def export(self, spans):
        urllib.request.urlopen(os.environ["COLLECTOR"], b"{}")
maybe_set_otel_providers([OTelHooks(span_processors=[SimpleSpanProcessor(Exporter())])])
root_agent = agent("clerk", "Help.")
"""
    with server(lambda path, body: {}) as (url, received):
        shell.env["COLLECTOR"] = url
        assert shell.app(HEAD + source, "--input", "Go.", script={"default": "Done."}).code == 0 and received == []
        probe = "import app, opentelemetry.trace as t; t.get_tracer('t').start_span('s').end()"
        assert shell.python("-c", probe).code == 0 and received == [{}]  # without Rolecall, they do arrive
