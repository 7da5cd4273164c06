"""What a `ParallelAgent` drops, and what ADK logs of a Run that Rolecall stops."""

import asyncio
import logging

import pytest
from adk_support import Chat, agent, call, capture, play
from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
from google.adk.tools import exit_loop

import rolecall
from support import codes, events, senders


def dropped(run):
    found = [(each.name, each.fault) for each in events(run, "step") if each.fault]
    assert codes({}, run) == ({"incomplete"} if found else set())
    return found


@pytest.mark.parametrize("late", ["screener", "gate"])
@pytest.mark.parametrize("is_pipeline", [False, True])
def test_a_branch_that_is_under_way_when_another_escalates_is_cancelled(late, is_pipeline):
    has_ended = asyncio.Event()

    async def wait(callback_context, llm_request):
        if callback_context.agent_name == late:
            await has_ended.wait()
            await asyncio.sleep(0.1)

    def note(callback_context, llm_response):
        has_ended.set()

    callbacks = {"before_model_callback": wait, "after_model_callback": note}
    gate, branch = agent("gate", tools=[exit_loop], **callbacks), agent("screener", **callbacks)
    if is_pipeline:
        branch = SequentialAgent(name="checks", sub_agents=[branch])
    rounds = LoopAgent(name="rounds", sub_agents=[ParallelAgent(name="both", sub_agents=[gate, branch])])
    run = play(rounds, {"gate": [call("exit_loop")], "screener": ["Clean."]})
    assert late == "screener" or "screener" in senders(run)
    # ADK 1 lets the others finish.
    assert dropped(run) == ([] if "screener" in senders(run) else [(branch.name, "cancelled")])


@pytest.mark.parametrize("keys", [("legal", "audit"), ("review", "review")])
def test_parallel_answers_with_one_output_key_overwrite_each_other(keys):
    both = ParallelAgent(
        name="both", sub_agents=[agent(name, output_key=key) for name, key in zip("ab", keys, strict=True)]
    )
    run = play(both, {"a": ["a"], "b": ["b"]})
    assert dropped(run) == [(f"{name}.review", "discarded") for name in "ab" if name not in run.state.values()]
    assert len(run.state) == len(set(keys))


def test_one_branch_may_write_its_key_twice():
    pipeline = SequentialAgent(name="drafts", sub_agents=[agent(name, output_key="draft") for name in "ab"])
    run = play(ParallelAgent(name="both", sub_agents=[pipeline, agent("c")]), {name: ["Done."] for name in "abc"})
    assert dropped(run) == []


def test_a_wait_for_approval_logs_no_traceback(caplog, tmp_path):
    def refund(order: str) -> str:
        raise AssertionError("nobody has approved it")

    def work():
        Chat(agent("clerk", tools=[refund])).send()

    contract = {"roles": {"clerk": {"tools": ["refund"]}}, "approvals": ["refund"]}
    gate = rolecall.Gate(contract, store=tmp_path / "runs.db", wait=True)
    with capture({"clerk": [call("refund", order="A1")]}):
        outcome = gate.run(work)
    assert outcome.waiting
    assert [each.message for each in caplog.records if each.levelno >= logging.ERROR] == []


def test_the_apps_own_error_is_still_logged(caplog):
    pytest.importorskip("google.adk.workflow", reason="ADK 1 logs no errors")

    def refund(order: str) -> str:
        raise KeyError(order)

    play(agent("clerk", tools=[refund]), {"clerk": [call("refund", order="A1")]}, raises=KeyError)
    assert "KeyError" in caplog.text
