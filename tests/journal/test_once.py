"""No tool twice, whatever dies: on SQLite, on PostgreSQL, and through pgbouncer."""

import json
import sys

import pytest

pytestmark = [pytest.mark.needs("autogen"), pytest.mark.skipif(sys.platform != "linux", reason="forks")]

# A clerk pays A and then B, once a person has approved A. `during` is called inside each payment, and `between` as the
# model is asked what comes after A. Each scenario leaves a Run that has finished.
DESK = """
import asyncio, contextvars, json, os, pathlib, signal, sys, time, rolecall
from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
address, ledger, seen = sys.argv[1], pathlib.Path("ledger"), []
store, during, between = rolecall.Store(address), lambda: None, lambda: None
async def pay(order: str) -> str:
    with ledger.open("a") as file:
        file.write(order)
    during()
    return f"paid {order}"
async def pay_more(order: str) -> str:
    return await pay(order)
def model(request):
    if "paid B" in request.text:
        return "Done."
    if "paid A" in request.text:
        between()
        return {"call": {"pay_more": {"order": "B"}}}
    return {"call": {"pay": {"order": "A"}}}
def work():
    clerk = AssistantAgent("clerk", OpenAIChatCompletionClient(model="gpt-4.1-mini"), tools=[pay, pay_more], max_tool_iterations=9)
    return asyncio.run(clerk.run(task="Pay.")).messages[-1].content
gate = rolecall.Gate({"approvals": ["pay"]}, fallback=lambda: ledger.write_text("fallback"), store=address, wait=True, script=model)
def resume():
    try:
        outcome = gate.resume(run, work)
    except rolecall.RolecallError as error:
        return str(error).replace(run, "R")
    return "waiting" if outcome.waiting else outcome.value
def elsewhere(**hooks):
    if (child := os.fork()) == 0:
        globals().update(hooks)
        pathlib.Path("child").write_text(str(resume()))
        os._exit(0)
    return child
def to_self(number):
    return lambda: os.kill(os.getpid(), number)
def start():
    global run
    ledger.write_text("")
    run = gate.run(work).run.id
    store.approve(run, by="pat")
def report(name):
    print(json.dumps([name, ledger.read_text(), store.get(run).stop.reason, *seen]), flush=True)
    seen.clear()

start()
os.waitpid(elsewhere(between=to_self(signal.SIGKILL)), 0)
seen += [len(store.runs(status="interrupted")), resume()]
report("killed between two tools")

start()
os.waitpid(elsewhere(during=to_self(signal.SIGKILL)), 0)
seen += [resume(), store.waiting()[0].waits_for]
store.approve(run, by="pat", call=store.waiting()[0].call, result="paid A")
seen += [resume()]
report("killed inside a tool")

start()
os.environ["ROLECALL_LEASE_SECONDS"] = "2"
child = elsewhere(between=to_self(signal.SIGSTOP))
os.waitpid(child, os.WUNTRACED)
del os.environ["ROLECALL_LEASE_SECONDS"]
while "in the hands" in (answer := resume()):
    time.sleep(0.1)
os.kill(child, signal.SIGCONT)
os.waitpid(child, 0)
seen += [answer, pathlib.Path("child").read_text()]
report("paused, and woken after another took over")

def leave_a_child():
    if (child := os.fork()) == 0:
        time.sleep(60)
        os._exit(0)
    pathlib.Path("orphan").write_text(str(child))
    to_self(signal.SIGKILL)()
start()
os.waitpid(elsewhere(between=leave_a_child), 0)
seen += [resume()]
os.kill(int(pathlib.Path("orphan").read_text()), signal.SIGKILL)
report("killed, with a forked child alive")

def rival():
    global between
    between = lambda: None
    if "://" in address:
        import psycopg
        with psycopg.connect(os.environ["ROLECALL_TEST_POSTGRES"] + "/postgres", autocommit=True) as server:
            ended = "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE datname = %s"
            assert server.execute(ended, [address.rpartition("/")[2]]).fetchone()[0]
    time.sleep(2.5)  # past the lease, if nothing renewed it
    seen.append(contextvars.Context().run(resume))
start()
os.environ["ROLECALL_LEASE_SECONDS"], between = "2", rival
seen.append(resume())
report("slow, with its connections lost")
"""


@pytest.mark.slow
def test_no_tool_runs_twice(shell, store):
    done = shell.python("-c", DESK, store)
    assert done.code == 0, done.err[-3000:]
    assert {name: rest for name, *rest in map(json.loads, done.out.splitlines())} == {
        name: ["AB", "completed", *seen]
        for name, seen in {
            "killed between two tools": [1, "Done."],
            "killed inside a tool": ["waiting", "result", "Done."],
            "paused, and woken after another took over": [
                "Done.",
                "another process has taken over the Run R, so this one goes no further",
            ],
            "killed, with a forked child alive": ["Done."],
            "slow, with its connections lost": ["the Run R is in the hands of another process or request", "Done."],
        }.items()
    }


FORKS = """
import os, rolecall
def work():
    with rolecall.capture() as recorder:
        if child := os.fork():
            os.waitpid(child, 0)
        recorder.tool_call("pay", role="clerk")
        print("paid by the", "parent" if child else "child", flush=True)
        recorder.tool_result("pay", "ok")
        recorder.stop()
gate, parent = rolecall.Gate({"approvals": ["pay"]}, store="runs.db", wait=True), os.getpid()
def ask():
    with rolecall.capture() as recorder:
        recorder.tool_call("pay", role="clerk")
run = gate.run(ask).run.id
rolecall.Store("runs.db").approve(run, by="pat")
try:
    print(gate.resume(run, work).verdict.status)
except rolecall.RolecallError as error:
    print(error)
"""


def test_a_forked_child_that_goes_on_with_the_run_calls_no_tool(shell):
    assert shell.python("-c", FORKS).out.splitlines() == [
        "a forked process may not call pay: its parent goes on with the same Run",
        "paid by the parent",
        "pass",
    ]
