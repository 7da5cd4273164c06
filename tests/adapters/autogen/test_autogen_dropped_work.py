"""A speaker that no model chose, and a task for a team that is busy."""

import asyncio

import pytest
from autogen_agentchat.conditions import SourceMatchTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat
from autogen_agentchat.tools import TeamTool
from autogen_support import agent, model, play

import rolecall
from support import codes, faults, results, senders


@pytest.mark.parametrize(
    ("choices", "speakers", "expected"),
    [
        (["b"], ["b"], []),
        (["nobody", "a or b", "b"], ["b"], []),
        (["nobody"] * 3, ["a"], ["unrouted"]),
        (["a or b"] * 3, ["a"], ["unrouted"]),
        (["c", "c", "b"], ["c", "b"], []),
        (["c", "c", "c", "c"], ["c", "c"], ["unrouted"]),  # it may not speak twice in a row, and does
    ],
)
async def test_a_selector_must_choose_one_speaker(choices, speakers, expected):
    def build():
        agents = [agent(name) for name in "abc"]
        return SelectorGroupChat(agents, model(), termination_condition=TextMentionTermination("DONE"))

    run = await play(build, {"system": choices, "a": ["DONE"], "b": ["DONE"], "c": ["More.", "DONE"]})
    assert (senders(run)[1:], faults(run)) == (speakers, expected)
    assert codes({}, run) == ({"incomplete"} if expected else set())


def desk():
    return RoundRobinGroupChat([agent("translator")], termination_condition=SourceMatchTermination(["translator"]))


FRENCH, GERMAN = ({"translate": {"task": each}} for each in ("French", "German"))


@pytest.mark.parametrize(
    ("calls", "statuses", "expected"),
    [
        ([FRENCH, GERMAN], ["ok", "ok"], []),
        ([[FRENCH, GERMAN]], ["error", "ok"], ["failed"]),
        ([[FRENCH, GERMAN], GERMAN], ["error", "ok", "ok"], []),
    ],
    ids=["in turn", "at once", "tried again"],
)
async def test_a_team_tool_that_is_busy(calls, statuses, expected):
    def build():
        lead = agent("lead", tools=[TeamTool(desk(), "translate", "Translates.")])
        return RoundRobinGroupChat([lead], max_turns=len(calls))

    run = await play(build, {"lead": [{"call": each} for each in calls]}, default="Translated.")
    assert ([status for *_, status in results(run)], faults(run)) == (statuses, expected)


async def test_a_task_that_the_app_gives_a_busy_team_is_a_run_that_failed():
    with rolecall.capture(script={"default": "Translated."}) as recorder:
        team = desk()
        await asyncio.gather(team.run(task="French"), team.run(task="German"), return_exceptions=True)
    assert [run.stop.reason for run in recorder.runs] == ["completed", "error"]
