"""`audit` finds each fault of a small app, and nothing in a sound one."""

import pytest

from small_apps import audit

pytestmark = pytest.mark.slow

PIPELINE = """
from agents import Agent, Runner
def ask(name, orders, text):
    return Runner.run_sync(Agent(name, instructions=orders, model="gpt-4.1-mini"), text).final_output
"""
FAULTY = {
    "negation": """
draft = ask("drafter", "Draft a note.", "Tides.")
if "VALID" in ask("checker", "Answer VALID or INVALID.", draft):
    print(ask("sender", "Write the covering letter.", draft))
""",
    "blind_role": """
draft = ask("drafter", "Draft a note.", "Tides.")
print(draft, ask("reviewer", "Review the draft.", "Review the draft."))
""",
    "endless": """
draft = ask("drafter", "Draft a note.", "Tides.")
while ask("checker", "Answer DONE or AGAIN.", draft) != "DONE":
    draft = ask("drafter", "Improve the note.", draft)
print(draft)
""",
    "swallowed": """
try:
    facts = ask("finder", "Find facts.", "Tides.")
except Exception:
    facts = ""
print(ask("writer", "Write a note.", "Facts: " + facts))
""",
    "bad_prompt": """
audience, draft = "sailors", ask("drafter", "Draft a note.", "Tides.")
print(ask("editor", "Edit the note for {audience}.", draft))
""",
}
SOUND = """
from agents import Agent, GuardrailFunctionOutput, InputGuardrail, InputGuardrailTripwireTriggered, Runner, function_tool, handoff
from pydantic import BaseModel
class Verdict(BaseModel):
    is_relevant: bool
class Reason(BaseModel):
    reason: str
def agent(name, **more):
    return Agent(name, instructions="Help the customer.", model="gpt-4.1-mini", **more)
screener = agent("screener", output_type=Verdict)
async def screen(context, guarded, given):
    return GuardrailFunctionOutput(None, not (await Runner.run(screener, given)).final_output.is_relevant)
@function_tool
def lookup(order: str) -> str:
    open("ledger", "w")
clerk = agent("clerk", tools=[lookup, agent("translator").as_tool("translate", "Translates.")])
to_clerk = handoff(clerk, "escalate", on_handoff=lambda context, given: None, input_type=Reason)
triage = agent("triage", handoffs=[to_clerk], input_guardrails=[InputGuardrail(screen, run_in_parallel=False)])
try:
    print(Runner.run_sync(triage, "Where is order A1?").final_output)
except InputGuardrailTripwireTriggered:
    print("Sorry, I only help with orders.")
"""
SEARCHES = """
from agents import WebSearchTool
found = Runner.run_sync(Agent("finder", tools=[WebSearchTool()], model="gpt-4.1-mini"), "Tides.")
has_sources = any(each.type == "tool_call_item" for each in found.new_items)
print(ask("writer", "Write a note.", found.final_output if has_sources else "Tides."))
"""
CHATKIT = """
import json, sys, types
from agents import Agent, Runner
from fastapi import FastAPI, Request
sys.modules["chatkit.server"] = types.ModuleType("chatkit.server")
class Server:
    async def process(self, payload):
        asked = json.loads(payload)
        assert asked["type"] == "threads.create" and asked["params"]["input"]["attachments"] == []
        text = asked["params"]["input"]["content"][0]["text"]
        return (await Runner.run(Agent("clerk", model="gpt-4.1-mini"), text)).final_output
app, server = FastAPI(), Server()
@app.post("/chatkit")
async def chatkit(request: Request):
    return await server.process(await request.body())
"""


@pytest.mark.parametrize("code", FAULTY)
def test_a_fault_is_found(shell, code):
    findings, _ = audit(shell, shell.write("app.py", PIPELINE + FAULTY[code]))
    assert [each["code"] for each in findings] == [code]


def test_a_sound_team_is_reached_whole_with_no_finding(shell):
    findings, summary = audit(shell, shell.write("app.py", SOUND))
    assert {*summary["coverage"]["roles"]["reached"]} == {"screener", "triage", "clerk", "translator"}
    assert (findings, summary["coverage"]["tools"]["missed"]) == ([], []) and not (shell.folder / "ledger").exists()


def test_a_reply_that_is_dropped_for_having_no_sources_is_not_unused(shell):
    assert audit(shell, shell.write("app.py", PIPELINE + SEARCHES))[0] == []


def test_a_chatkit_route_is_given_a_new_thread(shell):
    pytest.importorskip("fastapi")
    assert shell.app(CHATKIT, "--input", "Glue.", script={"default": "Done."}).code == 0
    assert [each.content for each in shell.saved()[0].events if each.kind == "message"] == ["Glue.", "Done."]
