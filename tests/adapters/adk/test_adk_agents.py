"""Turns, transfers and stops, and what ADK passes off as success."""

import asyncio
import contextlib

import pytest
from adk_support import Chat, agent, call, capture, play
from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, RunConfig, SequentialAgent
from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.agents.run_config import StreamingMode
from google.adk.events import Event, EventActions
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import exit_loop
from google.genai.types import ModelContent
from pydantic import BaseModel

import rolecall
from support import check, codes, events, faults, results, said

AT_THE_ANSWER = {"until": lambda event: event.is_final_response()}


def pipeline(*agents):
    return SequentialAgent(name="desk", sub_agents=list(agents) or [agent("clerk"), agent("auditor")])


def triage(*others, **more):
    return agent("triage", sub_agents=list(others) or [agent("clerk"), agent("legal")], **more)


def handoffs(run):
    return [(each.sender, each.recipient, each.fault) for each in events(run, "message") if each.handoff]


def lookup(order: str) -> str:
    return "paid"


def test_lone_agents_share_a_run_and_a_team_has_its_own():
    with capture({"clerk": ["One.", "Three."], "auditor": ["Two.", "Four."]}) as recorder:
        for root in (agent("clerk"), agent("auditor"), pipeline()):
            Chat(root).send()
    assert [[text for role, text in said(run) if role != "user"] for run in recorder.runs] == [
        ["One.", "Two."],
        ["Three.", "Four."],
    ]


def test_an_output_key_is_state_and_fills_a_placeholder():
    class Verdict(BaseModel):
        ship: bool

    root = pipeline(agent("clerk", output_key="verdict", output_schema=Verdict), agent("auditor", "Check {verdict}."))
    contract = {"rules": [{"each": {"prompt": "auditor"}, "must": {"contains": "Check {'ship': True}"}}]}
    run = play(root, {"clerk": ['{"ship": true}'], "auditor": ["Audited."]}, contract=contract)
    assert run.state == {"verdict": {"ship": True}} and events(run, "message")[1].data == {"ship": True}
    assert check(contract, run).passed


@pytest.mark.parametrize("fault", ["refusal", "truncated"])
def test_a_pipeline_that_goes_on_after_an_unfinished_reply_is_incomplete(fault):
    run = play(pipeline(), {"clerk": [{"fail": fault}], "auditor": ["Audited."]})
    assert said(run)[-1] == ("auditor", "Audited.") and len(faults(run)) == 1 and codes({}, run) == {"incomplete"}


def test_a_blank_answer_is_a_fault_unless_the_agent_has_left_its_loop():
    def leave(tool_context):
        tool_context.actions.escalate = True

    assert faults(play(pipeline(), {"clerk": [""], "auditor": ["Audited."]})) == ["empty"]
    rounds = LoopAgent(name="rounds", sub_agents=[agent("critic", tools=[leave])])
    assert check({}, play(rounds, {"critic": [call("leave"), ""]})).passed


def test_an_outage_that_a_callback_answers_for_is_a_fault():
    clerk = agent("clerk", on_model_error_callback=lambda **_: LlmResponse(content=ModelContent("All is well.")))
    run = play(clerk, {"clerk": [{"fail": 400}]})
    assert said(run)[-1] == ("clerk", "All is well.") and faults(run) == ["failed"]


def test_an_outage_that_the_sync_runner_may_swallow_is_the_stop():
    chat = Chat(pipeline())
    with capture({"clerk": [{"fail": 400}]}) as recorder, contextlib.suppress(Exception):
        list(chat.runner.run(**chat.given()))
    assert recorder.run.stop.reason == "error" and not check({}, recorder.run).passed


def test_a_model_off_the_wire_counts_and_a_callback_in_its_place_does_not():
    class Blocking(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            yield LlmResponse(error_code="SAFETY")

    cached = agent("clerk", before_model_callback=lambda **_: LlmResponse(content=ModelContent("As before.")))
    run = play(pipeline(cached, LlmAgent(name="auditor", model=Blocking(model="own"))), {})
    assert [each.role for each in events(run, "model_call")] == ["auditor"] and faults(run) == ["failed"]


def loop():
    return LoopAgent(name="rounds", sub_agents=[agent("critic", tools=[exit_loop])], max_iterations=2)


@pytest.mark.parametrize("tools", [{}, {"*": "canned"}])
def test_a_loop_that_is_left_is_completed(tools):
    run = play(loop(), {"critic": ["Again.", call("exit_loop")]}, tools)
    assert (run.stop.reason, faults(run), results(run)) == ("completed", [], [("critic", "exit_loop", "ok")])


def test_a_loop_at_its_limit_is_not():
    assert play(loop(), {"critic": ["Again."] * 2}).stop.reason == "max_turns"
    run = play(pipeline(loop(), agent("auditor")), {"critic": ["Again."] * 2, "auditor": ["Audited."]})
    assert faults(run) == ["max_iter"] and codes({}, run) == {"incomplete"}


def test_the_limit_on_model_calls_is_max_turns():
    sending = {"run_config": RunConfig(max_llm_calls=1)}
    run = play(pipeline(), {"clerk": ["Done."]}, raises=LlmCallsLimitExceededError, sending=sending)
    assert run.stop.reason == "max_turns"


def test_an_app_may_stop_reading_at_the_answer_but_not_in_the_middle():
    replies = {"triage": [{"handoff": "clerk"}], "clerk": ["Done."]}
    for root in (agent("clerk"), triage()):
        assert play(root, replies, sending=AT_THE_ANSWER).stop.reason == "completed"
    assert play(pipeline(), replies, sending=AT_THE_ANSWER).stop.reason == "cancelled"


def test_a_callback_after_the_answer_is_still_part_of_the_run():
    clerk = agent("clerk", after_agent_callback=lambda callback_context: 1 / 0)
    assert play(clerk, {"clerk": ["Done."]}, raises=ZeroDivisionError).stop.reason == "error"
    root = pipeline(agent("clerk"))
    root.after_agent_callback = lambda callback_context: callback_context.state.update({"accepted": False})
    assert play(root, {"clerk": ["Done."]}).stop.reason == "rejected"


@pytest.mark.parametrize("mode", [StreamingMode.NONE, StreamingMode.SSE])
def test_words_beside_a_call_are_no_message_but_are_a_handoffs(mode):
    replies = {
        "triage": [call("lookup", order="A1") | {"say": "Looking."}, {"handoff": "clerk", "say": "Yours."}],
        "clerk": [{"handoff": "triage"}],
    }
    replies["triage"].append("All done.")
    run = play(triage(tools=[lookup]), replies, sending={"run_config": RunConfig(streaming_mode=mode)})
    assert said(run)[1:] == [("triage", "Yours."), ("clerk", "Transferred to triage."), ("triage", "All done.")]
    assert results(run) == [("triage", "lookup", "ok")] and check({}, run).passed


def test_a_transfer_to_a_pipeline_reaches_its_first_agent():
    run = play(triage(pipeline()), {"triage": [{"handoff": "clerk"}], "clerk": ["Done."], "auditor": ["Audited."]})
    assert handoffs(run) == [("triage", "clerk", None)] and check({"final_owner": "auditor"}, run).passed


def test_a_transfer_to_nobody_is_unrouted():
    assert handoffs(play(triage(), {"triage": [{"handoff": "boss"}]}, raises=ValueError)) == [
        ("triage", "boss", "unrouted")
    ]


ONLY_TO_CLERK = {
    "roles": {
        "triage": {"tools": ["*"], "hands_off_to": ["clerk"]},
        "clerk": {"optional": True},
        "legal": {"optional": True},
    }
}


def test_the_guard_refuses_a_transfer_and_the_agent_goes_on():
    run = play(triage(), {"triage": [{"handoff": "legal"}, "Then no."]}, contract=ONLY_TO_CLERK, guard=True)
    assert results(run) == [("triage", "transfer_to_agent", "denied")] and said(run)[1:] == [("triage", "Then no.")]


def test_the_guard_stops_a_transfer_that_a_tool_makes():
    def sue(tool_context):
        tool_context.actions.transfer_to_agent = "legal"

    replies = {"triage": [call("sue")], "legal": ["Sued."]}
    run = play(triage(tools=[sue]), replies, contract=ONLY_TO_CLERK, guard=True, raises=rolecall.Blocked)
    assert handoffs(run) == [("triage", "legal", None)] and {each.role for each in events(run, "model_call")} == {
        "triage"
    }


class Boss(BaseAgent):
    async def _run_async_impl(self, ctx):
        with contextlib.suppress(Exception):
            async for event in self.sub_agents[0].run_async(ctx):
                yield event
        yield Event(
            author="somebody", content=ModelContent("No."), actions=EventActions(state_delta={"accepted": False})
        )


def test_an_agent_class_of_the_apps_own_says_only_its_own_words():
    run = play(Boss(name="boss", sub_agents=[agent("clerk")]), {"clerk": ["Done."]})
    assert said(run)[1:] == [("clerk", "Done."), ("boss", "No.")] and run.stop.reason == "rejected"


def test_an_error_that_it_catches_after_a_transfer_is_a_fault():
    run = play(Boss(name="boss", sub_agents=[triage()]), {"triage": [{"handoff": "clerk"}], "clerk": [{"fail": 400}]})
    assert [(each.name, each.fault) for each in events(run, "step") if each.fault] == [("clerk", "failed")]


def test_a_live_session_is_refused():
    async def talk():
        async for _ in Chat(agent("clerk")).runner.run_live(user_id="pat", session_id="one", live_request_queue=None):
            pass

    with pytest.raises(rolecall.RolecallError, match="WebSocket"), capture({}):
        asyncio.run(talk())


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_inside_langgraph_and_around_it_each_call_is_seen_once():
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import create_react_agent

    def consult(question: str) -> str:
        teller = create_react_agent("openai:gpt-4.1-mini", tools=[lookup_order], name="teller")
        return teller.invoke({"messages": [question]})["messages"][-1].content

    def lookup_order(order: str) -> str:
        """Looks an order up."""
        return "paid"

    def desk(state):
        Chat(agent("clerk", tools=[consult])).send()

    replies = {
        "clerk": [call("consult", question="A1?"), "Done."],
        "teller": [call("lookup_order", order="A1"), "Paid."],
    }
    with capture(replies) as recorder:
        StateGraph(MessagesState).add_node(desk).add_edge(START, "desk").compile().invoke({"messages": []})
    (run,) = recorder.runs
    assert results(run) == [("teller", "lookup_order", "ok"), ("clerk", "consult", "ok")]
    assert [pair for pair in said(run) if pair[0] != "user"] == [("teller", "Paid."), ("clerk", "Done.")]
    assert [each.role for each in events(run, "model_call")] == ["clerk", "teller", "teller", "clerk"]
