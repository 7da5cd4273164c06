"""The commands on apps with no framework."""

import pytest
import yaml

from small_apps import audit
from support import EXAMPLES, senders

ASK = """
import json
from openai import OpenAI
def ask(name, text, orders="", **more):
    messages = [{"role": "system", "content": f"You are the {name}. {orders}"}, {"role": "user", "content": text}]
    return OpenAI().chat.completions.create(model="gpt-4.1-mini", messages=messages, **more).choices[0].message
"""
TOOL_LOOP = """
def refund(order):
    open("ledger", "a").write(order)
schema = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
def clerk(text):
    messages = [{"role": "system", "content": "See to refunds."}, {"role": "user", "content": text}]
    LOOP:
        reply = OpenAI().chat.completions.create(model="gpt-4.1-mini", messages=messages, tools=[{"type": "function", "function": {"name": "refund", "parameters": schema}}]).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages += [reply, *({"role": "tool", "tool_call_id": call.id, "content": str(refund(**json.loads(call.function.arguments)))} for call in reply.tool_calls)]
    return "It could not be done."
print(ask("auditor", clerk("Refund order A1.")).content)
"""
SOUND = ASK + TOOL_LOOP.replace("LOOP", "for _ in range(5)")
CHAT = ASK + 'while True:\n    print(ask("clerk", input("> ")).content)'
SLICE = (EXAMPLES / "refund_flow/slice.py").read_text()
APPS = {
    "a sound loop": (SOUND, []),
    "a loop with no limit": (ASK + TOOL_LOOP.replace("LOOP", "while True"), [("endless", "clerk")]),
    "a word inside its opposite": (ASK + """
draft = ask("author", "Ocean tides.").content
if "SAFE" in ask("checker", draft, "Answer SAFE or UNSAFE.").content:
    print(ask("sender", draft).content)
else:
    print("Held:", draft)""", [("negation", "checker")]),
    "an input that reaches nobody": (ASK + 'topic = input("Topic? ")\nprint(ask("author", "Write about it.").content)', [("blind_role", "author")]),
    "a method that is named as a cursor's": (ASK + """
class Agent:
    def __init__(self, name): self.name = name
    def execute(self, text): return ask(self.name, text).content
print(Agent("editor").execute("Edit this: " + Agent("author").execute("Ocean tides.")))""", []),
    "a log that is new on each turn": (ASK + """
while (line := input("> ")) != "exit":
    state = {}
    state.setdefault("messages", []).append(line)
    state.setdefault("messages", []).append(ask("clerk", line).content)
    print(state["messages"][-1])""", []),
    "a slice that reads its own memory": ("""
class MemoryAgent:
    name, history = "memory", []
    def answer(self, text): return f"Noted, after {len(self.history)} earlier lines."
agent = MemoryAgent()
while (line := input("> ")) != "exit":
    print(reply := agent.answer(line))
    agent.history.append(line)
    agent.history.append(reply)""", []),
    "a sound slice": (SLICE, []),
    "a slice whose writer lacks the evidence": (SLICE.replace("work(refund.evidence)", 'work("the evidence")'), [("blind_role", "writer")]),
}  # fmt: skip


@pytest.mark.parametrize(
    "app", [pytest.param(each, marks=() if "slice" in each else pytest.mark.slow) for each in APPS]
)
def test_audit(shell, app):
    source, expected = APPS[app]
    findings, summary = audit(shell, shell.write("app.py", source))
    assert [(each["code"], each["role"]) for each in findings] == expected
    assert summary["coverage"]["roles"]["missed"] == [] and not (shell.folder / "ledger").exists()


@pytest.mark.slow
def test_audit_reaches_a_role_inside_a_tool(shell):
    asking = SOUND.replace('open("ledger", "a").write(order)', 'return ask("treasurer", order).content')
    findings, summary = audit(shell, shell.write("app.py", asking))
    assert (findings, set(summary["coverage"]["roles"]["reached"])) == ([], {"clerk", "treasurer", "auditor"})
    assert shell("init", "app.py").code == 0 and shell("run", "app.py").code == 0


@pytest.mark.slow
def test_audit_says_which_agent_objects_it_never_reached(shell):
    shell.write(
        "desk/main.py", SLICE.replace("def answer", 'LAWYER = Agent("lawyer", "Check it.", write_draft)\ndef answer')
    )
    assert audit(shell, "desk")[1]["coverage"]["roles"] == {"reached": ["researcher", "writer"], "missed": ["lawyer"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "source, roles, scripted",
    [(SOUND, ["clerk", "auditor"], True), (CHAT, ["clerk"], True), (SLICE, ["researcher", "writer"], False)],
    ids=["loop", "chat", "slice"],
)
def test_init_gives_a_passing_test(shell, source, roles, scripted):
    done = shell("init", shell.write("app.py", source))
    contract, script = (yaml.safe_load((shell.folder / f"{each}.yaml").read_text()) for each in ("contract", "script"))
    assert done.code == 0 and list(contract["roles"]) == roles and bool(script["replies"]) == scripted, done
    assert shell.python("-m", "pytest", "-q").code == 0


@pytest.mark.slow
def test_explore_finds_what_a_slices_flow_lets_through(shell):
    contract = {"roles": {"researcher": {}, "writer": {}}, "stop": ["completed", "rejected"]}
    for source, code in ((SLICE, 0), (SLICE.replace("refund.accepted = ", "refund.accepted = True or "), 1)):
        assert shell.app(source, contract=contract).code == 0
        done = shell("explore", "app.py", "--json")
        assert done.code == code, done


WEB = """
from fastapi import FastAPI
from pydantic import BaseModel
app, history = FastAPI(), []
class Question(BaseModel):
    user_id: str
    message: str
@app.post("/chat")
def chat(question: Question):
    history.append(question.message)
    return {"answer": ask("clerk", " ".join(history)).content}
"""


@pytest.mark.slow
def test_each_request_to_a_web_app_is_a_run_and_a_leak_is_found(shell):
    pytest.importorskip("fastapi")
    assert shell.app(ASK + WEB, "--input", "Glue.", "--input", "Tape.", script={"default": "Done."}).code == 0
    assert [(senders(run), run.stop.reason) for run in shell.saved()] == [(["user", "clerk"], "completed")] * 2
    assert [each["code"] for each in audit(shell, "app.py")[0]] == ["leak"]


@pytest.mark.slow
@pytest.mark.needs("langgraph")
def test_a_request_at_import_does_not_keep_a_team_from_being_started(shell):
    from frameworks import FRAMEWORKS

    source = ASK + FRAMEWORKS["langgraph"].clerk + 'ask("pinger", "Are you there?")'
    assert shell.app(source, "--input", "Glue.", script={"default": "Done."}).code == 0
    assert [senders(run) for run in shell.saved()] == [["user", "clerk"]]


def test_an_app_for_classic_autogen_is_told_that_ag2_1_is_another_framework(shell):
    shell.write("claimed/ag2-1.2.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: ag2\nVersion: 1.2.0\n")
    shell.env["PYTHONPATH"] = str(shell.folder / "claimed")
    shell.app("import sys\nsys.modules['auto' + 'gen'] = None\n__import__('autogen')").refused(
        "ag2 1.2.0 is another framework"
    )


@pytest.mark.slow
def test_a_route_that_failed_before_another_ran_is_named(shell):
    pytest.importorskip("fastapi")
    broken = '@app.post("/ask")\ndef first(question: Question):\n    raise HTTPException(500, "no such file")\n'
    source = WEB.replace("import FastAPI", "import FastAPI, HTTPException").replace(
        '@app.post("/chat")', broken + '@app.post("/other")'
    )
    notes = audit(shell, shell.write("app.py", ASK + source))[1]["notes"]
    assert any("/ask failed before any team ran (500:" in note for note in notes), notes


@pytest.mark.slow
def test_two_checks_that_must_both_say_no_are_passed(shell):
    source = """
def is_flagged(name, text):
    schema = {"type": "object", "properties": {"flagged": {"type": "boolean"}}, "required": ["flagged"]}
    return json.loads(ask(name, text, response_format={"type": "json_schema", "json_schema": {"name": "v", "schema": schema}}).content)["flagged"]
flags = [is_flagged(name, "Ocean tides.") for name in ("censor", "sentry")]
print("Turned down." if any(flags) else ask("author", "Ocean tides.").content)"""
    assert "author" in audit(shell, shell.write("app.py", ASK + source))[1]["coverage"]["roles"]["reached"]


@pytest.mark.slow
def test_the_test_that_init_writes_stays_out_of_a_package_that_imports_the_app(shell):
    shell.write("desk/__init__.py", "raise RuntimeError('pytest has imported the app')")
    assert "test_app.py" in shell("init", shell.write("desk/app.py", SLICE)).out
    assert (shell.folder / "test_app.py").exists() and shell.python("-m", "pytest", "-q", "test_app.py").code == 0


@pytest.mark.slow
def test_a_parameter_in_a_prompt_is_no_tool(shell):
    source = SOUND.replace("See to refunds.", "Call the `refund(order, tool_context)` tool.").replace(
        "def refund(order)", "def refund(order, tool_context=None)"
    )
    assert audit(shell, shell.write("app.py", source))[0] == []
