"""Whole apps on Pydantic AI, each in a process of its own."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from small_apps import audit

pytestmark = pytest.mark.slow

START = """
from pydantic_ai import Agent
def ask(agent, text):
    return agent.run_sync(text).output
MODEL = "openai:gpt-4.1-mini"
"""
SOUND = """
from dataclasses import dataclass
from typing import Literal
from pydantic import BaseModel
from pydantic_ai import RunContext
@dataclass
class Customer:
    name: str
class Receipt(BaseModel):
    order: str
def refund(order: str) -> Receipt:
    raise SystemExit("it executed")
spare = Agent(MODEL, instructions="Stand by.")
researchers = {topic: Agent(MODEL, instructions="Find out.") for topic in ("law", "tax")}
clerk = Agent(MODEL, instructions="Pay or explain.", output_type=[str, refund])
async def to_clerk(request: str) -> str:
    return str((await clerk.run(request)).output)
triage = Agent(MODEL, instructions="Route it.", deps_type=Customer, output_type=[str, to_clerk])
@triage.tool
async def research(context: RunContext[Customer], topic: Literal["law", "tax"], question: str) -> str:
    return (await researchers[topic].run(f"{context.deps.name}: {question}")).output
"""
FAULTY = """
writer, critic, judge = (Agent(MODEL, instructions=each) for each in ("Write.", "Answer PASS or REDO.", "Answer VALID or INVALID."))
draft = ask(writer, "Tides.")
while ask(critic, draft).strip("*. ").upper() != "PASS":
    draft = ask(writer, f"Improve: {draft}")
print(ask(Agent(MODEL, name="sender"), draft) if "VALID" in ask(judge, draft).upper() else "Held.")
"""
PING_PONG = """
async def to_sales(question: str) -> str:
    return (await sales.run(question)).output
async def to_support(question: str) -> str:
    return (await support.run(question)).output
sales = Agent(MODEL, instructions="Sell.", output_type=[str, to_support])
support = Agent(MODEL, instructions="Help.", output_type=[str, to_sales])
print(ask(support, "Tides."))
"""


def test_audit_finds_handoffs_that_go_round_and_round(shell):
    shell.write("app.py", START + PING_PONG)
    assert [each["code"] for each in audit(shell, "app.py")[0]] == ["endless"]


def test_audit_starts_the_last_agent_reaches_those_behind_it_and_misses_one_that_nothing_starts(shell):
    shell.write("app.py", START + SOUND)
    findings, summary = audit(shell, "app.py")
    roles, tools = summary["coverage"]["roles"], summary["coverage"]["tools"]
    assert findings == [] and (set(roles["reached"]), roles["missed"]) == ({"triage", "clerk", "law", "tax"}, ["spare"])
    assert {"refund", "research"} <= set(tools["reached"]) and tools["missed"] == summary["coverage"]["routes"][
        "missed"
    ] == []


def test_audit_finds_faults_in_the_code_between_agents(shell):
    shell.write("app.py", START + FAULTY)
    found = {(each["code"], each["role"]) for each in audit(shell, "app.py")[0]}
    assert found == {("endless", "critic"), ("negation", "judge")}


CONFIGURE = """
import logfire
logfire.configure(send_to_logfire=True, token="dummy", console=False, advanced=logfire.AdvancedOptions(base_url=URL))
logfire.instrument_pydantic_ai()
"""
WORK = START + 'ask(Agent("test", name="clerk"), "Go.")\nlogfire.force_flush()\n'


@pytest.fixture
def collector():
    """Its address on loopback, and the paths that it is asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(200 if self.command == "POST" else 404)
            self.end_headers()

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", paths
        server.shutdown()


def test_logfire_sends_nothing_of_a_scripted_run(shell, collector):
    pytest.importorskip("logfire")
    url, paths = collector
    shell.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = url
    assert shell.app(f"URL = {url!r}{CONFIGURE}{WORK}", script={"default": "Done."}).code == 0 and paths == []


def test_logfire_from_before_a_capture_sends_only_the_spans_outside_it(shell, collector):
    pytest.importorskip("logfire")
    url, paths = collector
    source = f"""URL = {url!r}{CONFIGURE}
import rolecall, urllib.request
with rolecall.capture(script={{"default": "Done."}}):
    exec({WORK!r})
urllib.request.urlopen(URL + "/over", b"")
logfire.info("Unscripted.")
logfire.force_flush()
"""
    assert shell.python("-c", source).code == 0 and paths.index("/over") < paths.index("/v1/traces")
