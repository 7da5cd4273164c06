import asyncio
import threading
from importlib import import_module

import pytest
from crewai import Crew, Process, Task
from crewai.tasks.conditional_task import ConditionalTask
from crewai.tools import BaseTool
from crewai_support import agent, play, searcher, solo, task
from pydantic import BaseModel

import rolecall
from support import check, codes, events, faults, only_with, results, said, senders

both_ways = pytest.mark.parametrize("react", [False, True], ids=["native", "react"])


class Vote(BaseModel):
    ship: bool


def search(q):
    return {"call": {"search": {"q": q}}}


def two(**more):
    a, b = agent("Planner\n"), agent("Tester")
    return Crew(agents=[a, b], tasks=[task(a, "Plan.", name="plan"), task(b, "Test.")], **more)


@pytest.mark.parametrize(
    "start",
    [
        lambda: two().kickoff(),
        lambda: asyncio.run(two().kickoff_async()),
        pytest.param(lambda: asyncio.run(two().akickoff()), marks=only_with("crewai>=1.7")),
        pytest.param(lambda: list(two(stream=True).kickoff()), marks=only_with("crewai>=1.6.1")),
    ],
    ids=["kickoff", "kickoff_async", "akickoff", "stream"],
)
def test_each_task_is_a_dispatch_and_its_own_answer(start):
    run = play(start, {"planner": ["A plan."], "tester": ["Tests."]})
    assert said(run) == [("crew", "Plan."), ("Planner", "A plan."), ("crew", "Test.\n\nA plan."), ("Tester", "Tests.")]
    assert [message.task for message in events(run, "message")] == ["plan", "plan", None, None]
    assert [call.role for call in events(run, "model_call")] == ["Planner", "Tester"]
    assert run.stop.reason == "completed"


def managed(ran=None):
    clerk = agent("Refund clerk", tools=[searcher([] if ran is None else ran)])
    return Crew(agents=[clerk], tasks=[task(clerk)], process=Process.hierarchical, manager_llm="gpt-4.1-mini")


def test_a_manager_delegates_by_handoff_and_may_be_seen_using_its_workers_tool():
    contract = {"roles": {"crew_manager": {}, "clerk": {"aliases": ["Refund clerk"], "tools": ["search"]}}}
    replies = {
        "crew_manager": [{"handoff": "clerk", "say": "Look."}, search("m"), "Done."],
        "clerk": [search("c"), "Seen."],
    }
    run = play(lambda: managed().kickoff(), replies, contract)
    assert [(m.sender, m.recipient, m.handoff) for m in events(run, "message")] == [
        ("crew", "Crew Manager", False),
        ("Crew Manager", "Refund clerk", True),
        ("Refund clerk", "Crew Manager", False),
        ("Crew Manager", "crew", False),
    ]
    assert check(contract, run).reasons == ["Crew Manager called search, but may use no tools"]


@both_ways
@pytest.mark.parametrize("coworker, found", [("helper", set()), ("nobody", {"incomplete"})])
def test_delegation_between_peers(react, coworker, found):
    def start():
        lead = agent("Lead", react, allow_delegation=True)
        Crew(agents=[lead, agent("Helper")], tasks=[task(lead)]).kickoff()

    run = play(start, {"lead": [{"handoff": coworker}, "Done."], "helper": ["Helped."]})
    assert codes({}, run) == found and not events(run, "tool_call")
    assert ("Helper" in senders(run)) == (not found)


def test_a_coworkers_swallowed_failure_does_not_pass():
    replies = {"crew_manager": [{"handoff": "refund clerk"}, "Done."], "refund_clerk": [{"fail": 401, "repeat": True}]}
    assert check({}, play(lambda: managed().kickoff(), replies)).reasons == [
        "Crew Manager's handoff to Refund clerk got no reply"
    ]


def test_a_dry_script_in_a_coworker_is_not_swallowed():
    with pytest.raises(rolecall.RolecallError, match="Refund clerk"):
        play(lambda: managed().kickoff(), {"crew_manager": [{"handoff": "refund clerk"}, "Done."]})


@both_ways
def test_tool_calls_are_recorded_as_often_as_they_execute(react):
    ran = []
    calls = [search("x"), search("boom"), {"call": {"nothing_like_it": {}}}]
    run = play(lambda: solo(worker=agent("A", react, tools=[searcher(ran)])).kickoff(), {"a": [*calls, "Done."]})
    assert sorted(call.arguments["q"] for call in events(run, "tool_call") if call.tool == "search") == sorted(ran)
    assert set(results(run)) == {("A", "search", "ok"), ("A", "search", "error"), ("A", "nothing_like_it", "error")}
    assert said(run)[-1] == ("A", "Done.")


@both_ways
def test_canned_tools_do_not_execute(react):
    ran = []
    run = play(
        lambda: solo(worker=agent("A", react, tools=[searcher(ran)])).kickoff(),
        {"a": [search("x"), search("y"), "Done."]},
        tools={"search": ["canned", {"fail": "down"}]},
    )
    assert ran == [] and [(r.status, r.content) for r in events(run, "tool_result")] == [
        ("ok", "canned"),
        ("error", "down"),
    ]


@only_with("crewai>=1.9")
def test_a_tool_that_overrides_run_and_a_cached_result_are_calls_too():
    ran = []

    class Search(BaseTool):
        name: str = "search"
        description: str = "Search."

        def run(self, q):
            ran.append(q)
            return "found"

        def _run(self, q: str):
            raise NotImplementedError

    def start():
        a, b = agent("A", tools=[Search()]), agent("B", tools=[Search()])
        Crew(agents=[a, b], tasks=[task(a), task(b)], cache=True).kickoff()

    run = play(start, {role: [search("x"), "Done."] for role in "ab"})
    assert ran == ["x"] and results(run) == [("A", "search", "ok"), ("B", "search", "ok")]


@both_ways
@only_with("crewai>=1.5")
def test_a_call_that_the_apps_own_hook_blocks_is_denied(react):
    def block(context):
        return False

    hooks = import_module("crewai.hooks")
    hooks.register_before_tool_call_hook(block)
    try:
        run = play(
            lambda: solo(worker=agent("A", react, tools=[searcher([])])).kickoff(), {"a": [search("x"), "Done."]}
        )
    finally:
        hooks.unregister_before_tool_call_hook(block)
    assert results(run) == [("A", "search", "denied")] and check({"roles": {"a": {}}}, run).passed


def test_async_tasks_keep_their_roles_and_outputs_apart():
    def start():
        a, b, c = agent("A"), agent("B"), agent("C")
        Crew(agents=[a, b, c], tasks=[task(a, async_execution=True), task(b, async_execution=True), task(c)]).kickoff()

    run = play(start, {role: [f"by {role}"] for role in "abc"})
    assert {pair for pair in said(run) if pair[0] != "crew"} == {("A", "by a"), ("B", "by b"), ("C", "by c")}
    assert check({}, run).passed


def test_crews_on_the_apps_own_threads_are_runs():
    with rolecall.capture(script={"default": "ok"}) as recorder:
        threads = [threading.Thread(target=solo(role).kickoff) for role in "AB"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert sorted(senders(run) for run in recorder.runs) == [["crew", "A"], ["crew", "B"]]


def test_a_guardrail_retry_is_a_step_and_its_tools_run_again():
    def long_enough(output):
        return len(output.raw) > 3, output.raw

    run = play(
        lambda: solo(worker=agent("A", tools=[searcher([])]), guardrail=long_enough).kickoff(),
        {"a": [search("x"), "no", search("y"), "Better."]},
    )
    assert said(run)[1:] == [("A", "Better.")] and len(results(run)) == 2
    assert codes({"rules": [{"never": {"step": "guardrail"}}]}, run) == {"rule"}


def test_crewais_own_judge_is_the_system():
    replies = {"writer": ["Text."], "system": [{"json": {"valid": True, "feedback": None}}]}
    run = play(lambda: solo(guardrail="Must be polite.").kickoff(), replies)
    assert senders(run) == ["crew", "Writer"] and {c.role for c in events(run, "model_call")} == {"Writer", "system"}


def test_a_skipped_conditional_task_leaves_its_role_missing():
    def start():
        a, b = agent("A"), agent("B")
        skipped = ConditionalTask(description="Review.", expected_output="x", agent=b, condition=lambda output: False)
        results.append(Crew(agents=[a, b], tasks=[task(a), skipped]).kickoff())

    results = []
    assert senders(play(start, {}, default="ok")) == ["crew", "A"] == senders(rolecall.read(results[0]))


def test_a_forced_answer_does_not_pass():
    run = play(
        lambda: solo(worker=agent("A", tools=[searcher([])], max_iter=2)).kickoff(),
        {"a": [search("x"), search("y"), {"say": "Forced.", "repeat": True}]},
    )
    assert faults(run) == ["max_iter"] and codes({}, run) == {"incomplete"}
    assert {call.role for call in events(run, "model_call")} == {"A"}


def test_a_reply_that_was_cut_off_does_not_pass():
    assert faults(play(lambda: solo().kickoff(), {"writer": [{"fail": "truncated"}]})) == ["truncated"]


@pytest.mark.parametrize("option", ["output_pydantic", "output_json"])
def test_structured_output_is_data(option):
    run = play(lambda: solo(**{option: Vote}).kickoff(), {"writer": [{"json": {"ship": True}}]})
    assert run.events[-1].data == {"ship": True} and not faults(run)


@only_with("crewai>=1.15.30")
def test_structured_output_that_never_parses_does_not_pass():
    run = play(
        lambda: solo(worker=agent("A", tools=[searcher([])]), output_pydantic=Vote).kickoff(), {}, default="Prose."
    )
    assert faults(run) == ["unparsed"] and codes({}, run) == {"incomplete"}


@pytest.mark.parametrize("name, form", [("report.md", "document"), ("rows.csv", "table")])
def test_a_tasks_file_is_an_output_while_it_exists(tmp_path, monkeypatch, name, form):
    monkeypatch.chdir(tmp_path)
    contract = {"outputs": {"fallback": form}}
    assert check(contract, play(lambda: solo(output_file=name).kickoff(), {}, default="a,b\n1,2")).passed
    removed = play(lambda: (solo(output_file=name).kickoff(), (tmp_path / name).write_text("")), {}, default="a,b")
    assert codes(contract, removed) == {"output"}


@pytest.mark.parametrize(
    "start", [lambda a: a.kickoff("Vote.", response_format=Vote), lambda a: asyncio.run(a.kickoff_async("Vote.", Vote))]
)
def test_an_agent_kicked_off_alone(start):
    run = play(lambda: start(agent("Judge")), {"judge": [{"json": {"ship": False}}]})
    assert (
        senders(run) == ["user", "Judge"] and run.events[-1].data == {"ship": False} and run.stop.reason == "completed"
    )


def test_a_task_executed_alone():
    run = play(
        lambda: Task(description="Work.", expected_output="x", agent=agent("A")).execute_sync(), {}, default="ok"
    )
    assert senders(run) == ["crew", "A"] and run.stop.reason == "completed"


@pytest.mark.parametrize(
    "start",
    [
        lambda crew: crew.kickoff(),
        pytest.param(lambda crew: asyncio.run(crew.akickoff()), marks=only_with("crewai>=1.7")),
    ],
)
def test_a_persons_feedback_is_the_users_message(start):
    run = play(lambda: start(solo(human_input=True)), {"writer": ["Draft.", "Shorter."], "user": ["Cut it.", ""]})
    assert said(run)[1:] == [("user", "Cut it."), ("Writer", "Shorter.")]
    assert [each.decision for each in events(run, "approval")] == ["rejected", "approved"]


@only_with("crewai>=1.9")
def test_a_crew_output_in_memory_proves_no_tool_rule():
    with rolecall.capture(script={"replies": {"a": [search("x"), {"json": {"ship": True}}]}}):
        output = solo(worker=agent("A", tools=[searcher([])]), output_pydantic=Vote).kickoff()
    run = rolecall.read(output)
    assert run.events[-1].data == {"ship": True} and codes({"roles": {"a": {}}}, run) == {"tool"}
    assert codes({"rules": [{"never": {"tool": "pay"}}]}, run) == {"unproven"}


@pytest.mark.slow
def test_a_crewbase_project_by_its_entry_point(shell):
    shell.write(
        "src/desk/config/agents.yaml",
        "analyst:\n  role: >\n    {topic} Analyst\n  goal: g\n  backstory: b\n  llm: gpt-4.1-mini\n",
    )
    shell.write(
        "src/desk/config/tasks.yaml", "study:\n  description: Study {topic}.\n  expected_output: e\n  agent: analyst\n"
    )
    shell.write(
        "src/desk/main.py",
        """
from crewai import Agent, Crew, Task
from crewai.project import CrewBase, agent, crew, task

@CrewBase
class Desk:
    @agent
    def analyst(self): return Agent(config=self.agents_config["analyst"])
    @task
    def study(self): return Task(config=self.tasks_config["study"])
    @crew
    def crew(self): return Crew(agents=self.agents, tasks=self.tasks, verbose=True)

def run():
    Desk().crew().kickoff(inputs={"topic": "Tax"})
""",
    )
    shell.write("contract.yaml", {"roles": {"analyst": {"aliases": ["* analyst"]}}, "order": [{"task": "study"}]})
    shell.write("script.yaml", {"replies": {"analyst": ["Findings."]}})
    done = shell("run", "-m", "desk.main:run", "--json", "--out", "out.json")
    assert done.lines[0]["status"] == "pass", done
    assert said(shell.saved()[0]) == [("crew", "Study Tax."), ("Tax Analyst", "Findings.")]


@only_with("crewai>=1.15.30")
def test_on_openais_own_host_crewai_counts_tokens_first(monkeypatch, caplog):
    monkeypatch.setattr("crewai.llms.providers.openai.completion._OPENAI_API_HOST", "127.0.0.1")
    with rolecall.capture(script={"replies": {"a": [search("x"), "Done."]}}) as recorder:
        solo(worker=agent("A", tools=[searcher([])])).kickoff()
    assert len(events(recorder.run, "model_call")) == 2 and recorder.warnings == [] and "approximate" not in caplog.text


def test_a_canned_tool_keeps_its_usage_limit():
    limited = searcher([])
    limited.max_usage_count = 1
    run = play(
        lambda: solo(worker=agent("A", tools=[limited])).kickoff(),
        {"a": [search("x"), search("y"), "Done."]},
        tools={"search": "ok"},
    )
    assert [status for _, _, status in results(run)] == ["ok", "error"]


def test_a_lone_agents_guardrail_retry_is_a_step():
    run = play(
        lambda: agent("A", guardrail=lambda output: (output.raw != "no", output.raw)).kickoff("Go."),
        {"a": ["no", "Yes."]},
    )
    assert [step.name for step in events(run, "step")] == ["guardrail"] and said(run)[1:] == [("A", "Yes.")]


def test_the_guard_reaches_a_manager_its_coworker_and_the_apps_own_thread():
    ran, contract = [], {"roles": {"crew_manager": {"hands_off_to": ["refund_clerk"]}, "refund_clerk": {}}}
    replies = {
        "crew_manager": [search("m"), {"handoff": "legal"}, {"handoff": "refund clerk"}, "Done."],
        "refund_clerk": [search("c"), "No."],
    }
    with rolecall.capture(script={"replies": replies}, contract=contract, guard=True) as recorder:
        thread = threading.Thread(target=managed(ran).kickoff)
        thread.start()
        thread.join()
    assert ran == [] and [status for _, _, status in results(recorder.run)] == ["denied"] * 3


@both_ways
@only_with("crewai>=1.15.10")
def test_a_refusal_does_not_become_the_answer(react):
    ran = []
    final = searcher(ran)
    final.result_as_answer = True
    with rolecall.capture(script={"replies": {"a": [search("x"), "Mine."]}}, contract={"roles": {"a": {}}}, guard=True):
        assert solo(worker=agent("A", react, tools=[final])).kickoff().raw == "Mine." and ran == []


@only_with("crewai<1.15.10")
@both_ways
def test_a_refusal_that_an_older_version_makes_the_answer_does_not_pass(react):
    final = searcher(ran := [])
    final.result_as_answer = True
    with pytest.raises(rolecall.Blocked, match="failed"):
        with rolecall.capture(script={"replies": {"a": [search("x")]}}, contract={"roles": {"a": {}}}, guard=True):
            solo(worker=agent("A", react, tools=[final])).kickoff()
    assert ran == []


@pytest.mark.parametrize("asks_again", [False, True])
def test_a_parallel_call_is_executed_or_unrouted(asks_again):
    ran, both = [], {"call": [{"search": {"q": "x"}}, {"search": {"q": "y"}}]}
    replies = {"a": [both, *[search("y")] * asks_again, "Done."]}
    run = play(lambda: solo(worker=agent("A", tools=[searcher(ran)])).kickoff(), replies)
    assert faults(run) == ([] if "y" in ran else ["unrouted"]) and ("y" in ran or not asks_again)
