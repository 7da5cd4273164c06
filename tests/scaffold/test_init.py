"""`init`."""

import pytest
import yaml

from apps import desk_source, ledger
from small_apps import CHAT, DEFINED, GRAPH, gated
from support import EXAMPLES


@pytest.mark.slow
def test_init_takes_an_app_to_a_passing_test(shell, framework):
    shell.write("app.py", desk_source(framework))
    done = shell("init", "app.py")
    assert done.code == 0 and ledger(shell.folder) == [], done
    assert yaml.safe_load((shell.folder / "contract.yaml").read_text())["final_owner"] == "auditor"
    assert shell.python("-m", "pytest", "-q").code == 0
    shell("init", "app.py").refused("exists")


@pytest.mark.needs("autogen")
def test_init_finds_the_stop_word(shell):
    shell.write("app.py", (EXAMPLES / "delivery/autogen_team.py").read_text())
    assert "completed by delivery_manager" in shell("init", "app.py").out


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_init_takes_a_module_and_gives_the_stop_word_to_whom_the_app_does(shell):
    source = """
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
async def run():
    model = OpenAIChatCompletionClient(model="gpt-4.1-mini")
    team = [AssistantAgent(name, model, system_message=text) for name, text in [("clerk", "Work."), ("boss", "Say DONE.")]]
    await RoundRobinGroupChat(team, termination_condition=TextMentionTermination("DONE")).run(task="Go.")
"""
    shell.write("src/desk/main.py", source)
    assert shell("init", "-m", "desk.main:run").code == 0 == shell("run", "-m", "desk.main:run").code
    assert "final_owner: boss" in (shell.folder / "contract.yaml").read_text()
    assert shell("port", "--contract", "contract.yaml", "--to", "autogen", "ported").code == 0
    assert "2 passed" in shell.python("-m", "pytest", "-q").out


def drafted(shell, source):
    shell.write("app.py", source)
    assert (done := shell("init", "app.py")).code == 0, done
    return yaml.safe_load((shell.folder / "contract.yaml").read_text())


def guarded(shell, **replies):
    return shell(
        "run", "app.py", "--guard", "--json", "--script", shell.write("other.yaml", {"replies": replies})
    ).lines[0]


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_a_draft_allows_more_rounds_than_it_saw_and_forbids_what_the_audit_found(shell):
    source = """
members = [agent("author"), agent("judge", "Say APPROVED once it is good.")]
asyncio.run(RoundRobinGroupChat(members, termination_condition=TextMentionTermination("APPROVED"), max_turns=12).run(task="Go."))"""
    assert drafted(shell, CHAT + source)["stop"] == ["completed", "max_turns"]
    assert guarded(shell, author=list("abcde"), judge=[*"vwxy", "APPROVED"])["status"] == "pass"
    assert guarded(shell, author=list("abcdef"), judge=list("uvwxyz"))["status"] == "pass"
    assert "a negated APPROVED is taken for APPROVED" in guarded(shell, author="a", judge="NOT APPROVED")["reasons"]
    assert "only judge may say APPROVED" in guarded(shell, author="It is APPROVED.")["reasons"]


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_what_a_swarm_declares_is_allowed(shell):
    source = """
def pay(amount: int) -> str: "Pays."
members = [agent("desk", "End with BYE.", handoffs=["payer", "user"]), agent("payer", handoffs=["desk"], tools=[pay])]
asyncio.run(Swarm(members, termination_condition=TextMentionTermination("BYE") | HandoffTermination("user")).run(task="Go."))"""
    contract = drafted(shell, CHAT + source)
    assert contract["roles"] == {
        "desk": {"hands_off_to": ["payer", "user"]},
        "payer": {"tools": ["pay"], "hands_off_to": ["desk"], "optional": True},
    }
    assert "order" not in contract and contract["budget"] == {"model_calls": 60}
    assert guarded(shell, desk=[{"handoff": "user"}])["status"] == "pass"


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_a_gate_that_fails_open_gets_its_rule(shell):
    contract = drafted(shell, gated("Answer ALLOW or BLOCK.", '"BLOCK" not in bare(said)'))
    assert contract["roles"]["printer"] == {"optional": True}
    assert "printer needs a yes from judge" in guarded(shell, judge="I cannot say.", printer="Done.")["reasons"]
    assert guarded(shell, judge="ALLOW", printer="Done.")["status"] == guarded(shell, judge="BLOCK")["status"] == "pass"


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_it_says_what_it_never_reached_and_allows_that(shell):
    shell.write("app.py", gated("Decide.", "False"))
    assert "never: printer" in shell("init", "app.py").out
    assert "printer: {optional: true}" in (shell.folder / "contract.yaml").read_text()


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_its_test_gives_the_input_and_takes_a_name_that_is_free(shell):
    shell.write("desk/app.py", DEFINED)
    own = shell.write("desk/test_app.py", "def test_mine(): assert True")
    done = shell("init", "desk/app.py")
    assert "rolecall run desk/app.py --input 'Write" in done.out and "test_mine" in own.read_text()
    assert "1 passed" in shell.python("-m", "pytest", "-q", "desk/test_app_contract.py").out


@pytest.mark.needs("crewai")
@pytest.mark.slow
def test_a_role_that_is_named_after_the_input_is_one_role_whatever_the_input(shell):
    source = """
import os
from crewai import Agent, Crew, Task
scout = Agent(role="{topic} Scout", goal="g", backstory="b", llm="gpt-4.1-mini")
Crew(agents=[scout], tasks=[Task(description="Look.", expected_output="A line.", agent=scout)]).kickoff({"topic": os.getenv("TOPIC", "Ink")})"""
    assert drafted(shell, source)["roles"] == {"{topic} Scout": {"aliases": ["* Scout"]}}
    shell.env["TOPIC"] = "Glue"
    assert guarded(shell, **{"Glue Scout": "Seen."})["status"] == "pass"


FORKED = (
    GRAPH
    + """
from langchain.agents import create_agent
def wipe(table: str) -> str:
    "Wipes a table."
    open(__file__ + ".wiped", "w").close()
    return "Wiped."
graph.add_node("triage", role("Say STORE or WRITE."))
graph.add_node("keeper", lambda state: create_agent(model, [wipe], name="keeper").invoke({"messages": ["Go."]}) and {})
graph.add_sequence([("author", role("Write.")), ("editor", role("Edit."))]).add_edge(START, "triage")
graph.add_conditional_edges("triage", lambda state: "keeper" if "STORE" in state["said"] else "author", ["keeper", "author"])
graph.compile().invoke({})
"""
)


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_the_script_answers_for_a_tool_that_is_off_its_path(shell):
    shell.write("app.py", FORKED)
    assert "one path, with 3 roles" in shell("init", "app.py").out
    script = yaml.safe_load((shell.folder / "script.yaml").read_text())
    script["replies"] = {"triage": ["STORE"], "keeper": [{"call": {"wipe": {"table": "a"}}}, "Done."]}
    shell.write("script.yaml", script)
    assert "wipe: " in shell("run", "app.py").out and not (shell.folder / "app.py.wiped").exists()


@pytest.mark.needs("langgraph")
def test_a_role_that_every_result_needs_is_required_and_the_script_says_a_word_that_is_asked_for(shell):
    source = """
from langgraph.types import Send
class Plan(BaseModel):
    queries: list[str]
graph.add_node("scout", lambda state: {"text": model.with_structured_output(Plan).invoke("Go.").queries})
graph.add_node("reader", role("Answer THIN or ENOUGH.")).add_node("author", role("Write.")).add_edge(START, "scout")
graph.add_conditional_edges("scout", lambda state: [Send("reader", {"text": each}) for each in state["text"]], ["reader"])
graph.add_node("note", lambda state: print("Little was found.")).add_edge("note", "author")
graph.add_conditional_edges("reader", lambda state: "note" if bare(state["said"]) == "THIN" else "author", ["note", "author"])
print(graph.compile().invoke({}).get("said", ""))"""
    assert drafted(shell, GRAPH + source)["roles"] == {"scout": {}, "reader": {}, "author": {}}
    assert yaml.safe_load((shell.folder / "script.yaml").read_text())["replies"]["reader"][0] in ("THIN", "ENOUGH")
