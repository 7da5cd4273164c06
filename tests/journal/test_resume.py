"""Approval and resume across processes, and the faults that they must survive."""

import json
import sys

import pytest

from apps import CONTRACT, LOOKUP, REFUND, REPLIES, TOOLS, desk_source, ledger
from support import completion, server

ASKS = CONTRACT | {"approvals": ["refund"]}
autogen, crewai = pytest.mark.needs("autogen"), pytest.mark.needs("crewai")


def begin(shell, source, *flags, store="runs.db", replies=REPLIES, contract=ASKS):
    shell.env |= {"ROLECALL_STORE": store, "ROLECALL_RESUME_WAIT": "1"}
    done = shell.app(source, "--guard", "--store", store, *flags, contract=contract, script={"replies": replies})
    return done, shell("runs", "list", "--json").lines[0]


@autogen
@pytest.mark.slow
def test_two_resume_at_once_and_only_one_pays(shell, store):
    done, row = begin(shell, desk_source("autogen"), store=store)
    assert (done.code, row["status"], row["waiting"][0]["arguments"]) == (3, "waiting", {"order": "A1", "amount": 40})
    assert shell("runs", "resume", row["id"]).code == 3
    assert shell("runs", "approve", row["id"], "--by", "ops").code == 0
    with shell.start("runs", "resume", row["id"]) as one, shell.start("runs", "resume", row["id"]) as other:
        assert sorted([one.wait(), other.wait()]) == [0, 2]
    assert ledger(shell.folder) == ["lookup A1", "refund A1", "shipped"]
    approvals = [
        event for event in shell("runs", "show", row["id"], "--json").lines[0]["events"] if event["kind"] == "approval"
    ]
    assert [(each["decision"], each["by"]) for each in approvals] == [("approved", "ops")]


# Kills the app after its nth step: an event, a write to the journal, or a tool's side effect.
FUSE = """
import os, signal
from rolecall._internal.runtime.live_run import LiveRun
from rolecall._internal.journal.storage import Journal
left = [int(os.environ["FUSE"])]
def burning(function):
    def step(*args):
        function(*args)
        left[0] -= 1
        if left[0] == 0:
            os.kill(os.getpid(), signal.SIGKILL)
    return step
LiveRun.add, Journal.append, note = burning(LiveRun.add), burning(Journal.append), burning(note)
"""
# One process imports the framework, and each run forks from it.
EVERY_POINT = """
import itertools, json, os, pathlib, sys, time
from rolecall import Contract
from rolecall._internal.runner.isolated import isolation_of
from rolecall._internal.runner.worker import libraries
from rolecall._internal.runner.workers import Workers
from rolecall._internal.backends.script_file import load_script
from rolecall._internal.runner import stored
from rolecall._internal.runner.job import App, Checking, Job, Replies, Reporting
from rolecall._internal.store.store import RunStore
from rolecall import Store
store, ledger, contract = sys.argv[1], pathlib.Path("ledger"), Contract.load("contract.yaml")
job = Job(App("app.py"), Replies(load_script("script.yaml")), Checking(contract, guard=True), reporting=Reporting(quiet_stdout=True), timeout=60)
os.environ["FUSE"] = "0"
with Workers(1) as workers:
    libraries.load(workers.first(job, time.time() + 120).libraries, isolation_of(job))
for point in itertools.count(1):
    ledger.write_text("")
    os.environ["FUSE"] = str(point)
    result = stored.start(job, store)
    if not result.error:
        break
    os.environ["FUSE"] = "0"
    run = result.runs[0].id
    result = stored.resume(store, run, True)[1]
    if result.waiting:  # a person looks at the ledger
        tool = Store(store).waiting()[0].tool
        Store(store).approve(run, by="ops", **{"result": "done"} if tool in ledger.read_text() else {"again": True})
        result = stored.resume(store, run, True)[1]
    print(json.dumps([result.error, contract.check(RunStore(store).get(run).run).reasons, ledger.read_text().replace("shipped\\n", "")]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.slow
def test_killed_at_every_point_it_resumes_and_no_tool_runs_twice(shell, framework):
    failing = {"call": {"refund": {"order": "B2", "amount": -1}}}
    shell.write("app.py", desk_source(framework).replace(TOOLS, TOOLS + FUSE))
    shell.write("contract.yaml", CONTRACT)
    shell.write("script.yaml", {"replies": REPLIES | {"clerk": [LOOKUP, {"fail": 429}, failing, "Refunded."]}})
    done = shell.python("-c", EVERY_POINT, "runs.db", timeout=900)
    assert done.code == 0 and len(done.lines) >= 20, done.err[-3000:]
    assert all(line == [None, [], "lookup A1\nrefund B2\n"] for line in done.lines), done.out


@autogen
@pytest.mark.slow
def test_killing_rolecall_itself_frees_the_run_at_once(shell, store):
    shell.write(
        "app.py",
        desk_source("autogen").replace('    return "refunded"', '    print("paying"); import time; time.sleep(99)'),
    )
    shell.write("contract.yaml", CONTRACT)
    shell.write("script.yaml", {"replies": REPLIES})
    shell.env["ROLECALL_STORE"] = store
    with shell.start("run", "app.py", "--store", store) as process:
        process.stdout.readline()
        (row,) = shell("runs", "list", "--json").lines
        shell("runs", "resume", row["id"]).refused("another process")
        process.kill()
    assert shell("runs", "list", "--json").lines[0]["status"] == "interrupted"
    assert shell("runs", "approve", row["id"], "--by", "ops", "--result", "it went through").code == 0
    assert shell("runs", "resume", row["id"]).code == 0 and ledger(shell.folder) == [
        "lookup A1",
        "refund A1",
        "shipped",
    ]


@autogen
@pytest.mark.slow
def test_a_changed_app_and_a_lost_key_execute_nothing_and_lose_nothing(shell):
    shell.env["TASK"] = "Refund A1 at 10:00."
    _, row = begin(shell, desk_source("autogen"), "--mask", r"\d\d:\d\d")
    shell("runs", "approve", row["id"], "--by", "ops")
    shell.env["TASK"] = "Refund B2 at 10:00."
    changed = shell("runs", "resume", row["id"])
    changed.refused("diverged")
    assert (
        "+" in changed.err and "B2" in changed.err and shell("runs", "list", "--json").lines[0]["status"] == "waiting"
    )
    key = shell.folder / ".config/rolecall/journal.key"
    key.rename(key.with_name("kept"))
    shell("runs", "resume", row["id"]).refused("journal.key")
    key.write_text("another")
    shell("runs", "resume", row["id"]).refused("not the one that wrote it")
    key.with_name("kept").replace(key)
    shell.env["TASK"] = "Refund A1 at 11:30."
    assert ledger(shell.folder) == ["lookup A1"] and shell("runs", "resume", row["id"]).code == 0


@autogen
def test_on_a_full_disk_no_tool_runs_unrecorded(shell):
    fill = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    source = desk_source("autogen").replace('    return {"order"', f'    {fill}\n    return {{"order"')
    done, row = begin(shell, source, contract=CONTRACT)
    done.refused("cannot use the store")
    assert ledger(shell.folder) == ["lookup A1"] and row["waiting"][0]["for"] == "result"


@autogen
def test_a_live_run_asks_its_provider_only_for_what_is_new(shell):
    def respond(path, body):
        reply = completion("Done.")
        if len(body["messages"]) == 2:
            function = {"name": "refund", "arguments": json.dumps(REFUND["call"]["refund"])}
            reply["choices"][0]["message"] |= {
                "content": None,
                "tool_calls": [{"id": "c", "type": "function", "function": function}],
            }
        return reply

    with server(respond) as (shell.env["OPENAI_BASE_URL"], received):
        shell.env["OPENAI_API_KEY"] = "none"
        _, row = begin(shell, desk_source("autogen"), "--live")
        shell("runs", "approve", row["id"], "--by", "ops")
        assert (shell("runs", "resume", row["id"]).code, len(received)) == (0, 3)


CREWS = """
import asyncio, openai, random, time
from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, start
from crewai.tools import tool
@tool
def summarise(order: str) -> str:
    "Summarise."
    note(f"summarise {order}")
    return openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": f"sum {order}"}]).choices[0].message.content
def work(order):
    time.sleep(random.random() / 5)
    clerk = Agent(role="clerk", goal="g", backstory="b", tools=[summarise, tool(refund)], llm="gpt-4.1-mini")
    Crew(agents=[clerk], tasks=[Task(description=f"Order <{order}>.", expected_output="A line.", agent=clerk)]).kickoff()
class Desk(Flow):
    @start()
    async def all(self):
        await asyncio.gather(*(asyncio.to_thread(work, order) for order in "ABC"))
        await asyncio.to_thread(work, "D")
Desk().kickoff()
"""


@crewai
@pytest.mark.slow
def test_concurrent_crews_of_one_role_and_a_model_call_inside_a_tool_resume(shell):
    replies = [
        {"when": when, **reply}
        for order in "ABC"
        for when, reply in [
            (f"<{order}>", {"call": {"summarise": {"order": order}}}),
            (f"sum {order}", {"say": "short"}),
            (f"<{order}>", {"say": "Done."}),
        ]
    ]
    replies += [{"when": "<D>", **REFUND}, {"when": "<D>", "say": "Paid."}]
    done, row = begin(shell, TOOLS + CREWS, replies={"clerk": replies}, contract={"approvals": ["refund"]})
    assert done.code == 3, done
    shell("runs", "approve", row["id"], "--by", "ops")
    shell.env["ROLECALL_RESUME_WAIT"] = "30"
    resumed = shell("runs", "resume", row["id"], "--json")
    assert (resumed.code, resumed.lines[0]["warnings"]) == (0, []), resumed
    assert sorted(ledger(shell.folder)) == ["refund A1", "summarise A", "summarise B", "summarise C"]


PLAIN = """
import os, rolecall
with rolecall.capture() as r:
    input(os.environ.get("ASK", "Go?"))
    for order in os.environ.get("ORDERS", "A1").split():
        r.tool_call("refund", role="clerk", arguments={"order": order})
        print("refund", order, file=open("ledger", "a"))
        r.tool_result("refund", "ok")
    r.stop()
"""
PLAIN_OPTIONS = {"replies": {"user": ["yes"]}, "contract": {"approvals": ["refund"]}}


def test_only_a_named_person_decides_and_a_waiting_run_is_checked_as_such(shell):
    done, row = begin(shell, PLAIN, **PLAIN_OPTIONS)
    assert f"runs approve {row['id']} --call {row['waiting'][0]['call']} --by NAME" in done.out
    for name in (" ", "Clerk", "system"):
        shell("runs", "approve", row["id"], "--by", name).refused("--by")
    checked = shell("check", "runs.db", "--contract", "contract.yaml")
    assert checked.code == 3 and "1 waiting" in checked.out


def test_one_approval_is_one_execution_in_plain_python_too(shell):
    shell.env["ORDERS"] = "A1 B2"
    _, row = begin(shell, PLAIN, **PLAIN_OPTIONS)
    shell("runs", "approve", row["id"], "--by", "ops")
    assert shell("runs", "resume", row["id"]).code == 3
    waiting = shell("runs", "list", "--json").lines[0]["waiting"]
    shell("runs", "approve", row["id"], "--by", "ops", "--call", waiting[1]["call"])
    assert (shell("runs", "resume", row["id"]).code, ledger(shell.folder)) == (3, ["refund A1"])


@pytest.mark.parametrize("change", [{"ORDERS": "A2"}, {"ASK": "Delete all?"}])
def test_an_approval_and_an_answer_do_not_go_to_another_question(shell, change):
    _, row = begin(shell, PLAIN, "--mask", r"\d", **PLAIN_OPTIONS)
    shell("runs", "approve", row["id"], "--by", "ops")
    shell.env |= change
    shell("runs", "resume", row["id"]).refused("diverged")
    assert ledger(shell.folder) == []


@autogen
@pytest.mark.slow
def test_a_resumed_run_has_spent_the_time_that_it_took_before(shell):
    source = desk_source("autogen").replace('    note(f"lookup {order}")', "    import time; time.sleep(2)")
    _, row = begin(shell, source)
    shell("runs", "approve", row["id"], "--by", "ops")
    assert shell("runs", "resume", row["id"]).code == 0
    call, result = [event for event in shell.saved("runs.db")[0].events if getattr(event, "tool", "") == "lookup"]
    assert (result.at - call.at).total_seconds() > 1


@pytest.mark.slow
def test_a_run_that_timed_out_is_stored_as_such(shell):
    source = "import rolecall, time\nwith rolecall.capture() as r:\n    r.message('a', 'hi'); time.sleep(99)"
    _, row = begin(shell, source, "--timeout", "5", contract={"name": "bare"})
    assert (row["status"], row["stop"]) == ("error", "timeout")
