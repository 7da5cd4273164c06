import asyncio
import contextlib
import inspect

import pytest
from crewai import LLM, Crew, project
from crewai import flow as flows
from crewai.flow import Flow, listen, or_, router, start
from crewai_support import agent, play, solo, task

import rolecall
from support import check, codes, events, faults, only_with, said, senders


class Triage(Flow):
    @start()
    def ask(self):
        return solo().kickoff()

    @router(ask)
    def choose(self, output):
        self.state["accepted"] = output.raw != "bad"
        return output.raw

    @listen("good")
    def ship(self):
        return {"shipped": True}

    @listen("bad")
    def send_back(self):
        return "No."


def steps(run):
    return [(step.name, step.branch) for step in events(run, "step")]


@pytest.mark.parametrize("begin", [lambda: Triage().kickoff(), lambda: asyncio.run(Triage().kickoff_async())])
def test_a_flow_has_steps_a_result_and_a_state(begin):
    run = play(begin, {"writer": ["good"]})
    assert steps(run) == [("ask", None), ("crew", None), ("choose", "good"), ("ship", None)]
    assert senders(run) == ["flow", "Writer", "flow"] and run.events[-1].data == {"shipped": True}
    assert events(run, "message")[1].parent == "ask/crew#1"
    assert (run.stop.reason, run.state["accepted"]) == ("completed", True)


def test_a_state_that_does_not_accept_is_a_rejection():
    assert play(lambda: Triage().kickoff(), {"writer": ["bad"]}).stop.reason == "rejected"


def test_a_label_that_nobody_listens_to_does_not_pass():
    run = play(lambda: Triage().kickoff(), {"writer": ["god"]})
    assert faults(run) == ["unrouted"] and codes({}, run) == {"incomplete"}


def swallowing(after):
    class Careless(Flow):
        @start()
        def ask(self):
            with contextlib.suppress(Exception):
                solo().kickoff()

        @listen(ask)
        def ship(self):
            after.append("shipped")
            return "ACCEPTED"

    return Careless().kickoff


def test_a_crew_whose_failure_the_flow_swallows_does_not_pass():
    assert codes({}, play(swallowing([]), {"writer": [{"fail": 401, "repeat": True}]})) == {"incomplete"}


def test_a_flow_does_not_go_on_after_a_dry_script():
    after = []
    with pytest.raises(rolecall.RolecallError, match="Writer"):
        play(swallowing(after), {})
    assert after == []


def test_agents_model_calls_and_flows_inside_a_flow_are_one_run():
    class Outer(Flow):
        @start()
        async def ask(self):
            looked = agent("Scout").kickoff("Look.")
            if inspect.isawaitable(looked):  # from 1.9
                await looked
            await Triage().kickoff_async()
            return LLM(model="gpt-4.1-mini").call("Sum up.")

    run = play(lambda: Outer().kickoff(), {"scout": ["Seen."], "writer": ["good"], "flow": ["Summary."]})
    assert senders(run) == ["flow", "Scout", "flow", "Writer", "flow"] and said(run)[-1] == ("flow", "Summary.")


def reviewed(**options):
    class Reviewed(Flow):
        @start()
        @flows.human_feedback(message="Ship?", emit=["approved", "rejected"], llm="gpt-4.1-mini", **options)
        def draft(self):
            return solo().kickoff().raw

        @listen("approved")
        def ship(self):
            return "Shipped."

        @listen("rejected")
        def drop(self):
            return "Dropped."

    return Reviewed


@only_with("crewai>=1.8")
def test_empty_feedback_that_picks_the_first_outcome_does_not_pass():
    assert codes({}, play(lambda: reviewed()().kickoff(), {"writer": ["Draft."], "user": [""]})) == {"incomplete"}
    assert check(
        {}, play(lambda: reviewed(default_outcome="rejected")().kickoff(), {"writer": ["Draft."], "user": [""]})
    ).passed


@only_with("crewai>=1.8")
def test_a_flow_that_paused_for_feedback_continues_its_run():
    class Later:
        def request_feedback(self, context, flow):
            raise flows.HumanFeedbackPending(context=context)

    kind = reviewed(provider=Later())
    with rolecall.capture(
        script={"replies": {"writer": ["Draft."], "system": [{"json": {"outcome": "approved"}}]}}
    ) as recorder:
        pending = kind().kickoff()
        assert recorder.run.stop.reason == "needs_human"
        kind.from_pending(pending.context.flow_id).resume("Fine.")
    assert ("draft", "approved") in steps(recorder.run) and recorder.run.stop.reason == "completed"


@only_with("crewai>=1.15")
def test_a_finished_flow_in_memory():
    flow = Triage()
    with pytest.raises(rolecall.RolecallError, match="has not run"):
        rolecall.read(flow)
    play(flow.kickoff, {"writer": ["good"]})
    run = rolecall.read(flow)
    assert senders(run) == ["flow", "Writer", "flow"] and ("choose", "good") in steps(run)
    assert check({"roles": {"writer": {}}, "stop": "completed", "rules": [{"state": {"accepted": True}}]}, run).passed


def test_a_flow_that_crashed_half_way_does_not_read_as_completed():
    class Broken(Flow):
        @start()
        def begin(self):
            return "begun"

        @listen(begin)
        def ship(self):
            raise ValueError("no")

    flow = Broken()
    with rolecall.capture(script={"default": "good"}) as recorder, pytest.raises(ValueError):
        flow.kickoff()
    assert (recorder.run.stop.reason, rolecall.read(flow).stop.reason) == ("error", "unknown")


@only_with("crewai>=1.9")
def test_a_racing_method_whose_error_crewai_swallows_does_not_pass():
    class Race(Flow):
        @start()
        def begin(self):
            return "go"

        @listen(begin)
        def check(self):
            raise ValueError("no")

        @listen(begin)
        async def other(self):
            await asyncio.sleep(0.1)

        @listen(or_(check, other))
        def ship(self):
            return "Shipped."

    assert codes({}, play(lambda: Race().kickoff(), {})) == {"incomplete"}


@pytest.mark.parametrize(("second", "expected"), [({"fail": 400}, ["failed"]), ("Fine.", [])])
def test_a_model_error_that_a_method_catches(second, expected):
    class Careless(Flow):
        @start()
        def review(self):
            for _ in range(2):
                with contextlib.suppress(Exception):
                    LLM(model="gpt-4.1-mini").call("Review.")

    assert faults(play(lambda: Careless().kickoff(), {"flow": [{"fail": 400}, second]})) == expected


def test_a_method_that_the_guard_forbids_does_not_run():
    ran = []

    class Press(Flow):
        @start()
        def publish(self):
            ran.append(True)

    with pytest.raises(rolecall.Blocked):
        with rolecall.capture(contract={"rules": [{"never": {"step": "publish"}}]}, guard=True):
            Press().kickoff()
    assert not ran


def test_building_a_crewbase_project_in_a_method_is_no_tool_call():
    @project.CrewBase
    class Desk:
        @project.agent
        def writer(self):
            return agent("Writer")

        @project.task
        def write(self):
            return task(self.writer())

        @project.crew
        def crew(self):
            return Crew(agents=self.agents, tasks=self.tasks)

    class Outer(Flow):
        @start()
        def work(self):
            Desk().crew().kickoff()

    run = play(lambda: Outer().kickoff(), {"writer": ["Text."]})
    assert senders(run) == ["flow", "Writer"] and not events(run, "tool_call")
