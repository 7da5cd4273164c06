"""Small teams in classic AutoGen."""

import autogen
import pytest
from autogen import AssistantAgent, GroupChat, GroupChatManager, UserProxyAgent

import rolecall

TASK = "Refund order A1."
PAY = {"call": {"refund": {"order": "A1"}}}
MODEL = {"config_list": [{"model": "gpt-4.1-mini"}]}

needs_ag2 = pytest.mark.skipif(not hasattr(autogen.agentchat, "initiate_group_chat"), reason="needs AG2's patterns")


def agent(name, **more):
    return AssistantAgent(name, "Work.", llm_config=MODEL, **more)


def proxy(**more):
    return UserProxyAgent("proxy", **{"human_input_mode": "NEVER", "code_execution_config": False} | more)


def is_done(message):
    return "DONE" in (message.get("content") or "")


def group(agents, **options):
    return GroupChatManager(GroupChat(agents, [], **options), llm_config=MODEL, is_termination_msg=is_done)


def with_refund(clerk, executor):
    """Gives the list of what was paid."""
    paid = []

    def refund(order: str) -> str:
        paid.append(order)
        return "refunded"

    autogen.register_function(refund, caller=clerk, executor=executor, description="Pays.")
    return paid


def capture(replies, tools=None, **options):
    return rolecall.capture(script={"replies": replies, "tools": tools or {}}, **options)


def stop_of(run):
    return run.stop.reason, run.stop.by
