"""Work that the framework drops, or that fails inside a tool, must not pass."""

import pytest

from support import check, codes, faults, results, senders

REVIEWERS = {"legal": ["Lawful."], "auditor": ["Audited."], "merger": ["Merged."]}


def test_a_join_that_fires_passes(desk):
    run = desk.play("join", REVIEWERS | {"clerk": ["LEGAL AUDIT"]})
    assert "legal" in senders(run) and check({}, run).passed


def test_a_join_that_never_fires_is_unrouted(desk):
    run = desk.play("join", REVIEWERS | {"clerk": ["AUDIT"]})
    assert faults(run) == ["unrouted"] and codes({}, run) == {"incomplete"}


@pytest.mark.parametrize("targets", [["auditor"], ["auditor", "legal"]])
def test_a_second_handoff_is_taken_or_unrouted(desk, targets):
    run = desk.play("handoffs", REVIEWERS | {"clerk": [{"call": [desk.facts.handoff(each) for each in targets]}]})
    dropped = set(targets) - set(senders(run))
    assert len(dropped) < len(targets) and faults(run) == ["unrouted"] * len(dropped)
    assert check({}, run).passed == (not dropped)


ASK = {"call": {"helper": {"task": "Help."}}}


def test_a_team_that_fails_inside_a_tool_is_more_than_that_tools_error(desk):
    replies = {"clerk": [ASK, "Done."], "helper": [{"fail": 400, "repeat": True}], "auditor": ["Audited."]}
    run = desk.play("inner_team", replies)
    assert results(run)[-1] == ("clerk", "helper", "error")
    assert faults(run) == ["failed"] and codes({}, run) == {"incomplete"}


def test_a_tool_that_fails_by_itself_is_only_an_error(desk):
    failing = {"call": {"refund": {"order": "A1", "amount": -1}}}
    run = desk.play("plain", {"clerk": [failing, "Sorry."], "auditor": ["Audited."]})
    assert set(results(run)) == {("clerk", "refund", "error")} and check({}, run).passed


def test_an_agent_that_a_tool_asks_twice_at_once_answers_both_or_the_run_fails(desk):
    """CrewAI 1.9 executes only the first of parallel calls."""
    twice = {"call": [{"helper": {"task": task}} for task in ("Help.", "Help more.")]}
    run = desk.play("inner_team", {"clerk": [twice, "Done."], "helper": ["One.", "Two."], "auditor": ["Audited."]})
    unanswered = 2 - senders(run).count("helper")
    assert faults(run) == ["unrouted"] * unanswered and check({}, run).passed == (not unanswered)
