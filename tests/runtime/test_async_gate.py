"""An async gate's writes leave its event loop free, and still come before what depends on them."""

import asyncio
import json
import sqlite3
import threading
import time
from contextlib import closing

import aiohttp
import httpx
import pytest
import urllib3

import rolecall
from apps import REPLIES
from clerk import outage_of
from rolecall._internal.journal.storage import read_history
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.spans import TeamSpan
from rolecall._internal.runtime.tool_span import ToolSpan
from rolecall._internal.store.database import Database
from rolecall._internal.store.store import RunStore
from rolecall._internal.store.write_queue import WriteQueue
from support import served

seen, hooks = [], []


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    seen.clear()
    hooks.clear()


@pytest.fixture
async def blocked(monkeypatch):
    """Makes each write late, and each use of the store wait for a turn of the loop. Lists those that got none."""
    loop, connection, commit, found = asyncio.get_running_loop(), Database._connection, WriteQueue._commit, []

    def after_a_turn(database, turn):
        if not threading.current_thread().daemon and not getattr(database, "is_the_tests", False):
            turned = threading.Event()
            loop.call_soon_threadsafe(turned.set)
            if not (found or turned.wait(20)):
                found.append(threading.current_thread().name)
        return connection(database, turn)

    monkeypatch.setattr(Database, "_connection", after_a_turn)
    monkeypatch.setattr(WriteQueue, "_commit", lambda *given: (time.sleep(0.02), commit(*given)))
    return found


class Reader(RunStore):
    is_the_tests = True


def journalled():
    """The replies that are on disk, and how far each call is."""
    history = read_history(Reader("runs.db"), current().checkpoint.journal.job)
    calls = [
        (each.call["tool"], "ended" if each.result else "started") for each in history.tools.values() if each.started
    ]
    return len(history.answers), calls


def lookup(order: str) -> str:
    """Look an order up."""
    seen.append(journalled())
    return "it is paid"


async def refund(order: str, amount: float) -> str:
    """Pay money back."""
    seen.append(journalled())
    return "it is refunded"


async def autogen():
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    await AssistantAgent("clerk", model, tools=[lookup, refund], max_tool_iterations=9).run(task="Go.")


async def langgraph():
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_agent("openai:gpt-4.1-mini", [lookup, refund], name="clerk", checkpointer=InMemorySaver())
    await agent.ainvoke({"messages": [("user", "Go.")]}, {"configurable": {"thread_id": "1"}})


async def agent_framework():
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    client = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    await Agent(client, "Help.", name="clerk", tools=[lookup, refund]).run("Go.")


async def crewai(kickoff="kickoff_async"):
    from crewai import Agent, Crew, Task
    from crewai.tools import tool

    agent = Agent(role="clerk", goal="g", backstory="b", tools=[tool(lookup), tool(refund)], llm="gpt-4.1-mini")
    await getattr(
        Crew(agents=[agent], tasks=[Task(description="Go.", expected_output="A line.", agent=agent)]), kickoff
    )()


async def crewai_natively():
    await crewai("akickoff")


async def own_loop():
    from openai import AsyncOpenAI

    client, messages = AsyncOpenAI(), [{"role": "user", "content": "Go."}]
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("lookup", "refund")]
    while (
        reply := (await client.chat.completions.create(model="m", messages=messages, tools=tools)).choices[0].message
    ).tool_calls:
        (call,) = reply.tool_calls
        given = json.loads(call.function.arguments)
        told = await (refund(**given) if call.function.name == "refund" else asyncio.to_thread(lookup, **given))
        messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": told}]
    await pay()


TEAMS = [
    *(
        pytest.param(each, marks=pytest.mark.needs(each.__name__))
        for each in (autogen, langgraph, agent_framework, crewai)
    ),
    pytest.param(crewai_natively, marks=pytest.mark.needs("crewai")),
    own_loop,
]


@pytest.mark.parametrize("team", TEAMS)
@pytest.mark.slow
async def test_a_team_waits_for_its_writes_and_the_loop_does_not(team, blocked):
    asked = set()

    def model(request):
        turn = sum(result in request.text for result in ("it is paid", "it is refunded"))
        if turn not in asked:  # a resume moves the script past what the journal answers
            asked.add(turn)
            seen.append(journalled())
        return REPLIES["clerk"][turn]

    gate = rolecall.Gate({"approvals": ["refund"]}, store="runs.db", wait=True, script=model)
    first = await gate.arun(team)
    assert first.waiting
    await asyncio.to_thread(rolecall.Store("runs.db").approve, first.run.id, by="pat")
    assert (await gate.aresume(first.run.id, team)).verdict.passed
    looked = ("lookup", "ended")
    assert seen == [
        (0, []),
        (1, [("lookup", "started")]),
        (1, [looked]),
        (2, [looked, ("refund", "started")]),
        (2, [looked, ("refund", "ended")]),
    ]
    assert blocked == [] and Reader("runs.db").get(first.run.id).status == "pass"


async def with_httpx(url, body):
    async with httpx.AsyncClient(verify=False) as client, client.stream("POST", url, json=body) as response:
        if not body["stream"]:
            return await response.aread()
        async for line in response.aiter_lines():
            if "[DONE]" in line:
                return seen.append(journalled())


async def with_aiohttp(url, body):
    async with aiohttp.ClientSession() as client, client.post(url, json=body) as response:
        if not body["stream"]:
            return await response.read()
        async for line in response.content:
            if b"[DONE]" in line:
                return seen.append(journalled())


async def with_httpx_on_a_thread(url, body):
    await asyncio.to_thread(httpx.post, url, json=body, verify=False)


async def with_urllib3_on_a_thread(url, body):
    await asyncio.to_thread(lambda: urllib3.request("POST", url, json=body, preload_content=not body["stream"]).data)


@pytest.mark.parametrize("ask", [with_httpx, with_aiohttp, with_httpx_on_a_thread, with_urllib3_on_a_thread])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("live", [False, True])
async def test_a_reply_is_on_disk_before_the_app_has_all_of_it(ask, stream, live, blocked):
    async def work(url):
        await ask(f"{url}/v1/chat/completions", {"model": "m", "messages": [], "stream": stream})
        seen.append(journalled())

    with served({"default": "Hello."}) as url:
        options = {} if live else {"script": {"default": "Hello."}}
        await rolecall.Gate({}, fallback=lambda: None, store="runs.db", wait=True, **options).arun(work, url)
    assert (seen[0], blocked) == ((1, []), [])


async def pay(*orders):
    async with TeamSpan(current(), "any") as team:
        for order in orders:
            if order == "B":
                hooks.pop()()
            async with ToolSpan(team.scope, "pay", {"order": order}) as call:
                if not call.status:
                    seen.append(order)
                    call.finish("ok", "paid")
            team.scope.raise_if_halted()
        team.finish(rolecall.Stop(reason="completed"), last=rolecall.Message(sender="clerk", content="Done."))


@pytest.mark.parametrize("wait", [False, True])
async def test_a_store_that_hangs_stops_the_next_tool_and_runs_the_fallback(store, wait, blocked, monkeypatch):
    monkeypatch.setenv("ROLECALL_STORE_TIMEOUT", "1")
    Reader(store, create=True)
    with outage_of(store) as outage:
        hooks.append(outage.begin)
        gate = rolecall.Gate({}, fallback=lambda: "fallback", store=outage.address, wait=wait)
        outcome = await gate.arun(pay, "A", "B")
    assert (outcome.value, seen, blocked) == ("fallback", ["A"], []) and "cannot use the store" in outcome.verdict.error


async def test_no_team_starts_on_a_store_that_has_gone_down_since_the_last_request(monkeypatch):
    monkeypatch.setenv("ROLECALL_STORE_TIMEOUT", "0.2")
    gate = rolecall.Gate({}, fallback=lambda: "fallback", store="runs.db")
    assert (await gate.arun(pay, "A")).verdict.passed
    with outage_of("runs.db") as outage:
        outage.begin()
        assert (await gate.arun(seen.append, "started")).fell_back and seen == ["A"]


async def test_a_result_is_handed_over_only_once_its_run_is_stored(monkeypatch):
    monkeypatch.setenv("ROLECALL_STORE_TIMEOUT", "0.2")

    async def work():
        await pay("A")
        await asyncio.to_thread(outage.begin)

    with outage_of("runs.db") as outage:
        assert (await rolecall.Gate({}, fallback=lambda: "fallback", store="runs.db").arun(work)).fell_back


async def test_a_request_that_is_cancelled_before_its_tool_starts_leaves_nothing_in_doubt(blocked):
    gate = rolecall.Gate({}, fallback=lambda: "fallback", store="runs.db", wait=True)
    hooks.extend([int, lambda: request.cancel()])
    with pytest.raises(asyncio.CancelledError):
        await (request := asyncio.create_task(gate.arun(pay, "A", "B")))
    assert (await resumed(gate, pay, "A", "B")).verdict.passed and (seen, blocked) == (["A", "B"], [])


async def test_a_cancelled_request_leaves_its_running_tool_time_to_store_its_result(blocked):
    started, may_end = threading.Event(), threading.Event()

    def slow():
        with TeamSpan(current(), "any") as team:
            with ToolSpan(team.scope, "pay", {}) as call:
                if not call.status:
                    started.set()
                    seen.append(may_end.wait(60))
                    call.finish("ok", "paid")
            team.finish(rolecall.Stop(reason="completed"), last=rolecall.Message(sender="clerk", content="Done."))

    gate = rolecall.Gate({}, store="runs.db", wait=True)
    request = asyncio.create_task(gate.arun(asyncio.to_thread, slow))
    await asyncio.to_thread(started.wait)
    request.cancel()
    await asyncio.wait([request])
    may_end.set()
    assert (await resumed(gate, asyncio.to_thread, slow)).verdict.passed and (seen, blocked) == ([True], [])


async def resumed(gate, *work):
    """The one Run, once its lease is free."""
    with closing(sqlite3.connect("runs.db")) as store:
        async with asyncio.timeout(60):
            while store.execute("SELECT count(*) FROM rolecall_leases").fetchone()[0]:
                await asyncio.sleep(0.02)
        (run,) = store.execute("SELECT id FROM rolecall_runs").fetchone()
    return await gate.aresume(run, *work)
