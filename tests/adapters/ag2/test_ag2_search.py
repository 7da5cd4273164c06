"""`audit`, `init` and `explore` on classic AutoGen. `<<faulty||sound>>` marks what differs between twins."""

import pytest

from small_apps import audit, variant

pytestmark = pytest.mark.slow

START = """
from autogen import AssistantAgent, GroupChat, GroupChatManager, UserProxyAgent
def agent(name, orders="Work.", **more):
    return AssistantAgent(name, orders, llm_config={"config_list": [{"model": "gpt-4.1-mini"}]}, **more)
user = UserProxyAgent("proxy", human_input_mode="NEVER", code_execution_config=False)
def ask(name, text, orders="Work."):
    return user.initiate_chat(agent(name, orders), message=text, max_turns=1, silent=True).summary
"""
APPS = {
    "negation": """
def is_approved(message):
    return <<"APPROVED" in message["content"]||message["content"].strip("*. ").upper() == "APPROVED">>
chat = GroupChat([agent("writer"), agent("critic", "Answer APPROVED or NOT APPROVED.")], [], 6, speaker_selection_method="round_robin")
user.initiate_chat(GroupChatManager(chat, is_termination_msg=is_approved), message="Write on tides.")
""",
    "blind_role": """
draft = ask("writer", "Write on tides.")
print(draft, ask("reviewer", <<"Review the draft."||"Review this: " + draft>>, "Review the draft."))
""",
    "endless": """
user.initiate_chat(agent("writer", "Write, and then say TERMINATE."), message="Write on tides."<<||, max_turns=3>>)
""",
    "swallowed": """
try:
    facts = ask("researcher", "Find facts on tides.")
except Exception:
    <<facts = ""||raise>>
print(ask("writer", "Write on tides. " + facts))
""",
    "bad_prompt": """
facts = ask("researcher", "Find facts on tides.")
print(ask("writer", <<||f>>"Write on tides from {facts}." + facts))
""",
}


@pytest.mark.parametrize("is_faulty", [True, False])
@pytest.mark.parametrize("code", APPS)
def test_audit_finds_the_fault_and_none_in_its_twin(shell, code, is_faulty):
    findings, summary = audit(shell, shell.write("app.py", START + variant(APPS[code], is_faulty)))
    assert [each["code"] for each in findings] == ([code] if is_faulty else [])
    assert summary["coverage"]["roles"]["missed"] == []
