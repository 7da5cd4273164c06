"""`audit` on classic AutoGen. `<<faulty||sound>>` marks what differs between twins."""

import pytest
from ag2_support import needs_ag2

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
BEHIND_A_PERSON_AND_A_TOOL = """
from autogen.agentchat import initiate_group_chat
from autogen.agentchat.group import AgentTarget, ReplyResult
from autogen.agentchat.group.patterns import DefaultPattern
def log_in(name: str) -> ReplyResult:
    raise SystemExit(ReplyResult(message="It executed.", target=AgentTarget(clerk)))
porter, clerk, writer = agent("porter", functions=[log_in]), agent("clerk"), agent("writer")
initiate_group_chat(DefaultPattern(porter, [porter, clerk]), "Let me in.")
person = UserProxyAgent("person", code_execution_config=False)
person.register_nested_chats([{"recipient": agent("critic"), "max_turns": 1}], trigger=writer)
person.initiate_chat(writer, message="Write on tides.", max_turns=2)
"""


@pytest.mark.parametrize("code", APPS)
def test_audit_finds_the_fault(shell, code):
    findings, _ = audit(shell, shell.write("app.py", START + variant(APPS[code], True)))
    assert [each["code"] for each in findings] == [code]


def test_audit_finds_nothing_in_their_sound_twins(shell):
    findings, summary = audit(shell, shell.write("app.py", START + variant("".join(APPS.values()), False)))
    assert (findings, summary["coverage"]["roles"]["missed"]) == ([], [])


@needs_ag2
def test_audit_presses_enter_for_a_person_and_follows_a_tools_target(shell):
    findings, summary = audit(shell, shell.write("app.py", START + BEHIND_A_PERSON_AND_A_TOOL))
    assert (findings, {*summary["coverage"]["roles"]["reached"]}) == ([], {"writer", "critic", "porter", "clerk"})


def test_init_leaves_a_stop_word_in_any_case_to_the_role_that_is_told_it(shell):
    source = """
chat = GroupChat([agent("writer"), agent("boss", "Say TERMINATE at the end."), agent("tester")], [], 9, speaker_selection_method="round_robin")
user.initiate_chat(GroupChatManager(chat, is_termination_msg=lambda said: "terminate" in said["content"].lower()), message="Write on tides.")"""
    assert shell("init", shell.write("app.py", START + source)).code == 0
    script = shell.write(
        "early.yaml", {"replies": {"writer": ["A draft."], "boss": ["Go on."], "tester": ["TERMINATE"]}}
    )
    assert shell("run", "app.py", "--script", script).code == 1
