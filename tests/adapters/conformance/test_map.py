"""A team that is only defined is found and started, and its map is read. A listener hears what a search needs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from listening import listening

from apps import TOOLS, ledger
from frameworks import FRAMEWORKS
from small_apps import audit

TASK = "Refund order A1."


@pytest.mark.slow
def test_audit_reaches_its_roles_and_tools_and_none_executes(shell, framework):
    source, edits = FRAMEWORKS[framework].desk, FRAMEWORKS[framework].to_define
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        source = source.replace(old, new)
    shell.write("app.py", TOOLS + source)
    findings, summary = audit(shell, "app.py")
    assert findings == [] and ledger(shell.folder) == [] and "started the" in summary["notes"][0]
    assert summary["coverage"]["roles"] == {"reached": ["clerk", "auditor"], "missed": []}
    assert sorted(summary["coverage"]["tools"]["reached"]) == ["lookup", "refund"]


def whole_team(desk):
    """The plain desk may be two agents with no team around them."""
    return getattr(desk.module, "as_team", desk.module.plain)


def in_a_thread(work, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *args).result()


def test_a_team_is_heard_with_its_task_and_its_agents_declare_nothing(desk):
    desk.needs("teams")
    with listening() as heard:
        whole_team(desk)()
    team, *inner = heard.started
    assert list(team.map.members) == ["clerk", "auditor"]
    assert team.given == (() if desk.framework == "crewai" else (TASK,))  # that crew has no inputs
    assert len(inner) == (2 if desk.framework == "langgraph" else 0)  # each of its agents is a graph


def test_an_agent_that_runs_alone_is_a_team_of_one(desk):
    with listening() as heard:
        desk.module.alone()
    (team,) = heard.started
    assert (team.given, team.around, list(team.map.members)) == ((TASK,), None, ["clerk"])
    if desk.facts.agent_class:
        clerk = team.map.members["clerk"]
        assert list(clerk.tools) == ["lookup", "refund"] and "Help." in clerk.instructions
        assert team.map.has_limit
        assert team.map.declared_with == desk.facts.agent_class


def test_an_agent_that_a_steps_own_code_runs_is_a_team_inside_the_other(desk):
    desk.needs("own_code")

    async def work():
        await asyncio.to_thread(desk.module.alone)
        return "Done."

    with listening() as heard, pytest.MonkeyPatch.context() as patch:
        agent = desk.module.agent
        if desk.framework == "autogen":  # a namesake inside an agent is that agent
            patch.setattr(desk.module, "agent", lambda name, **more: agent(name.replace("clerk", "aide"), **more))
        desk.module.own_code(work)
    outer, inner = heard.started[:2]
    assert inner.around is outer and inner.given == (TASK,) and len(inner.map.members) == 1


def test_edges_are_told_from_joins(desk):
    desk.needs("join")
    with listening() as heard:
        desk.module.join()
    found = heard.started[0].map
    merger = "merge" if desk.framework in ("crewai", "agent_framework") else "merger"
    assert sorted(found.joins) == [("auditor", merger), ("legal", merger)] and found.entries == ["clerk"]
    assert sorted(found.edges) == {
        "crewai": [("both", "legal"), ("clerk", "auditor"), ("clerk", "choose"), ("one", "skip_legal")],
        "langgraph": [],  # its conditional edge declares no targets
    }.get(desk.framework, [("clerk", "auditor"), ("clerk", "legal")])


@pytest.mark.parametrize("way", ["plain", "join", "inner_team"])
def test_a_built_team_has_the_key_that_it_runs_with(desk, way):
    desk.needs(way)
    with listening() as heard:
        getattr(desk.module, way)()
    assert {each.key for each in heard.built} == {each.map.key for each in heard.started}


def test_a_team_that_never_starts_is_heard_of(desk):
    with listening() as idle:
        getattr(desk.module, desk.facts.builder)()
    with listening() as running:
        whole_team(desk)()
    assert idle.started == [] and {each.key for each in idle.built} == {each.map.key for each in running.started}


@pytest.mark.parametrize("is_search", [True, False])
def test_a_search_executes_only_the_tool_that_starts_a_team(desk, is_search):
    executed, plain = [], desk.module.plain

    def consult(question: str) -> str:
        """Asks the desk."""
        executed.append("consult")
        in_a_thread(plain)
        return "Asked."

    def archive(question: str) -> str:
        """Files it."""
        executed.append("archive")
        return "Filed."

    calls = [{"call": {name: {"question": "Why?"}}} for name in ("consult", "archive")]
    replies = {"clerk": [calls[0], *["Done."] * 8]}, {"clerk": [calls[1], "Done."]}
    for each in replies:
        with listening(each, {"*": "Canned."}, is_search) as heard:
            desk.module.alone([consult, archive])
        assert heard.started[0].map.agent_tools == ["consult"]
    assert executed == (["consult"] if is_search else [])


def test_a_search_executes_such_a_tool_in_the_apps_own_loop(desk):
    desk.needs("own_code")
    from openai import AsyncOpenAI

    alone = desk.module.alone

    def seek_advice(question):
        in_a_thread(alone, [])
        return "Asked."

    async def work():
        schema = {"name": "seek_advice", "parameters": {"type": "object", "properties": {"question": {}}}}
        asked = {"messages": [{"role": "user", "content": TASK}], "tools": [{"type": "function", "function": schema}]}
        async with AsyncOpenAI() as client:
            await client.chat.completions.create(model="gpt-4.1-mini", **asked)
        results.append(seek_advice("Why?"))
        return "Done."

    results, call = [], {"call": {"seek_advice": {"question": "Why?"}}}
    asker = "flow" if desk.framework == "crewai" else desk.facts.own_code[1]
    with listening({asker: [call]}, {"*": "Canned."}) as heard:
        desk.module.own_code(work)
    assert results == ["Asked."] and heard.started[0].map.agent_tools == ["seek_advice"]
