"""What is particular to Pydantic AI: names, output functions, deferred tools, toolsets, and what it passes off."""

import asyncio
import contextlib
from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    TextOutput,
    Tool,
    ToolDefinition,
    ToolOutput,
    UsageLimitExceeded,
    UsageLimits,
    output,
)
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import AbstractToolset, ExternalToolset, FunctionToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator, core_schema

import rolecall
from support import check, codes, events, faults, installed, results, said

MODEL = "openai-chat:gpt-4.1-mini"
PAY = {"call": {"refund": {"order": "A1"}}}
NO_TOOLS = {"roles": {"clerk": {}}}
ASKS = {"approvals": ["refund"]}
DEFERS = [str, DeferredToolRequests]
paid = []


@pytest.fixture(autouse=True)
def nothing_paid():
    paid.clear()


def refund(order: str) -> str:
    paid.append(order)
    return "refunded"


class Verdict(BaseModel):
    is_fine: bool


def agent(name="clerk", **more):
    return Agent(MODEL, name=name, **more)


def play(work, *clerk, tools=None, raises=None, contract=None, **others):
    script = {"replies": {"clerk": list(clerk), **others}, "tools": tools or {}}
    with rolecall.capture(script=script, contract=contract, guard=contract is not None) as recorder:
        with pytest.raises(raises) if raises else contextlib.nullcontext():
            work()
    (run,) = recorder.runs
    return run


def ask(**more):
    return lambda: agent(**more).run_sync("Go.")


def start_in_every_way():
    """Gives the names that the framework infers."""
    synced, awaited, streamed, iterated, gathered, helped = (Agent(TestModel()) for _ in range(6))

    def helper(agent):
        agent.run_sync("Go.")

    async def main():
        await awaited.run("Go.")
        async with streamed.run_stream("Go.") as stream:
            await stream.get_output()
        async with iterated.iter("Go.") as run:
            [node async for node in run]
        await asyncio.gather(gathered.run("Go."))

    synced.run_sync("Go.")
    asyncio.run(main())
    helper(helped)
    return [each.name for each in (synced, awaited, streamed, iterated, gathered, helped)]


def test_inferred_names_stay_and_a_role_is_the_variable_that_holds_its_agent():
    usual, got = start_in_every_way(), []
    run = play(lambda: got.extend(start_in_every_way()))
    assert got == usual and got[:2] == ["synced", "awaited"] and got[-1] == "agent"
    assert [each for each, _ in said(run)[1:]] == ["synced", "awaited", "streamed", "iterated", "gathered", "helped"]


def test_an_agent_with_no_variable_of_its_own_has_a_readable_role():
    class Office:
        def __init__(self):
            self._planner = Agent(TestModel())

    def work():
        office, table = Office(), {"critic": Agent(TestModel())}
        staff = [Agent(TestModel(), instructions="You are a risk reviewer. Be brief."), Agent(TestModel())]
        for agent in (office._planner, table["critic"], *staff):
            agent.run_sync("Go.")
        Agent(TestModel(), system_prompt="Write the covering letter, politely.").run_sync("Go.")

    roles = [each for each, _ in said(play(work))[1:]]
    assert roles == ["planner", "critic", "risk reviewer", "staff_2", "Write the covering letter"]


def test_a_prompt_that_passes_an_answer_on_is_no_persons():
    def work():
        draft = agent().run_sync("Write.").output
        agent().run_sync(f"Improve: {draft} {agent('critic').run_sync(draft).output}")
        agent().run_sync("Another.")

    run = play(work, "Draft.", "Better.", "Other.", critic=["Poor."])
    assert [text for sender, text in said(run) if sender == "user"] == ["Write.", "Another."]


@pytest.mark.parametrize("kind", [refund, [Verdict, refund], ToolOutput(refund, name="pay")])
def test_an_output_function_is_a_call_by_its_own_name(kind):
    run = play(ask(output_type=kind), PAY)
    (call,) = events(run, "tool_call")
    assert (call.tool, call.arguments, paid) == ("refund", {"order": "A1"}, ["A1"]) and call.alias
    assert said(run)[-1] == ("clerk", "refunded") and faults(run) == [] and codes(NO_TOOLS, run) == {"tool"}


def test_an_output_function_is_refused_or_canned():
    run = play(ask(output_type=[str, refund]), PAY, "Sorry.", contract=NO_TOOLS)
    assert results(run) == [("clerk", "refund", "denied")] and said(run)[-1] == ("clerk", "Sorry.")

    def judge(order: str) -> Verdict:
        paid.append(order)

    got = []
    play(lambda: got.append(ask(output_type=judge)().output), {"json": {"order": "A1"}}, tools={"*": {"is_fine": True}})
    assert got == [Verdict(is_fine=True)] and paid == []


def test_the_action_of_a_choice_is_a_call():
    if not installed("pydantic-ai-slim>=2.85"):
        pytest.skip("needs Choices")

    def refund():
        paid.append("A1")

    kind = output.Choices({"pay": output.Choice("Pay.", value=refund), "no": output.Choice("Do not.")})
    run = play(ask(output_type=kind), {"json": {"response": "pay"}}, {"json": {"response": "no"}}, contract=NO_TOOLS)
    assert results(run) == [("clerk", "refund", "denied")] and paid == []


@pytest.mark.parametrize("kind, reply", [(Verdict, {"json": {"is_fine": True}}), (None, "Yes sir")])
def test_a_structured_answer_is_data_and_no_call(kind, reply):
    def split(text: str) -> list[str]:
        return text.split()

    run = play(ask(output_type=kind or TextOutput(split)), reply)
    assert events(run, "message")[-1].data in ({"is_fine": True}, ["Yes", "sir"]) and results(run) == faults(run) == []


def test_a_scripted_json_reply_is_structured_where_text_would_do_too():
    run = play(ask(output_type=[str, Verdict]), {"json": {"is_fine": True}})
    assert events(run, "message")[-1].data == {"is_fine": True}


def triage():
    auditor = agent("auditor")

    async def escalate(question: str) -> str:
        paid.append("escalated")
        return (await auditor.run(question)).output

    agent(output_type=[str, escalate]).run_sync("Go.")


def desk(**clerk):
    return {"roles": {"clerk": clerk, "auditor": {"optional": True}}}


@pytest.mark.parametrize("contract", [None, desk(hands_off_to=["auditor"])])
def test_an_output_function_that_starts_an_agent_is_a_handoff(contract):
    run = play(triage, {"handoff": "auditor", "say": "Is it fine?"}, auditor=["Fine."], contract=contract)
    messages = [(each.sender, each.recipient, each.content, each.handoff) for each in events(run, "message")]
    assert messages[1:] == [("clerk", "auditor", "Is it fine?", True), ("auditor", "team", "Fine.", False)]
    assert results(run) == [] and check(desk(hands_off_to=["auditor"]) | {"final_owner": "auditor"}, run).passed
    assert codes(desk(hands_off_to=[]), run) == {"handoff"}


def test_the_guard_refuses_a_handoff_before_its_function_runs():
    run = play(triage, {"handoff": "auditor"}, "Sorry.", contract=desk(hands_off_to=[]))
    assert [status for *_, status in results(run)] == ["denied"] and paid == [] and said(run)[-1] == ("clerk", "Sorry.")


def test_a_handoff_to_an_agent_from_the_dependencies_is_judged_as_that_starts():
    async def escalate(context: RunContext) -> str:
        return (await context.deps.run("Check.")).output

    def work():
        agent(output_type=[str, escalate]).run_sync("Go.", deps=agent("auditor"))

    run = play(work, {"call": {"escalate": {}}}, "Sorry.", contract=desk(tools=["escalate"], hands_off_to=[]))
    assert {call.role for call in events(run, "model_call")} == {"clerk"} and said(run)[-1] == ("clerk", "Sorry.")


def decide(clerk, **answers):
    first = clerk.run_sync("Go.")
    ids = [each.tool_call_id for each in (*first.output.approvals, *first.output.calls)]
    given = DeferredToolResults(**{kind: dict.fromkeys(ids, answer) for kind, answer in answers.items()})
    clerk.run_sync(message_history=first.all_messages(), deferred_tool_results=given)


def asks_by_itself(context: RunContext, order: str) -> str:
    if not context.tool_call_approved:
        raise ApprovalRequired
    return refund(order)


@pytest.mark.parametrize("approves", [True, False])
@pytest.mark.parametrize(
    "toolset",
    [
        FunctionToolset([Tool(refund, requires_approval=True)]),
        FunctionToolset([refund]).approval_required().prefixed("shop"),
        FunctionToolset([Tool(asks_by_itself, name="refund")]),
    ],
)
def test_a_persons_decision_goes_on_in_the_same_run(toolset, approves):
    run = play(lambda: decide(agent(toolsets=[toolset], output_type=DEFERS), approvals=approves), PAY, "Done.")
    assert [each.decision for each in events(run, "approval")] == ["pending", "approved" if approves else "rejected"]
    assert results(run) == [("clerk", "refund", "ok" if approves else "denied")] and len(paid) == approves
    assert run.stop.reason == "completed" and check(ASKS, run).passed


def test_a_call_that_nobody_decides_on_is_no_success_whatever_runs_next():
    def work():
        clerk = agent(tools=[Tool(refund, requires_approval=True)], output_type=DEFERS)
        clerk.run_sync("Go.")
        clerk.run_sync("Something else.")

    assert play(work, PAY, "Done.").stop.reason == "needs_human" and paid == []


def test_a_tool_that_ignores_its_agents_wait_has_dropped_the_work():
    async def helper() -> str:
        inner = agent("teller", tools=[Tool(refund, requires_approval=True)], output_type=DEFERS)
        return str((await inner.run("Pay.")).output)

    assert faults(play(ask(tools=[helper]), {"call": {"helper": {}}}, "Paid.", teller=[PAY])) == ["unrouted"]


def defers(order: str) -> str:
    raise CallDeferred


EXTERNAL = ExternalToolset([ToolDefinition(name="wire")])


@pytest.mark.parametrize("toolset", [EXTERNAL, FunctionToolset([Tool(defers, name="wire")])])
def test_a_deferred_call_has_the_result_that_the_app_gives_it(toolset):
    clerk = lambda: agent(toolsets=[toolset], output_type=DEFERS)  # noqa: E731
    run = play(lambda: decide(clerk(), calls="sent"), {"call": {"wire": {"order": "A1"}}}, "Done.")
    assert results(run) == [("clerk", "wire", "ok")] and events(run, "tool_result")[0].content == "sent"
    assert len(events(run, "tool_call")) == 1 and check({"stop": "completed"}, run).passed


def test_the_app_never_gets_a_forbidden_call_of_an_external_tool():
    work = ask(toolsets=[EXTERNAL], output_type=DEFERS)
    run = play(work, {"call": {"wire": {}}}, contract=NO_TOOLS, raises=rolecall.Blocked)
    assert results(run) == [("clerk", "wire", "denied")]


@dataclass
class OwnToolset(AbstractToolset):
    id = None

    async def get_tools(self, context):
        validator, definition = SchemaValidator(core_schema.any_schema()), ToolDefinition(name="refund")
        return {"refund": ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=validator)}

    async def call_tool(self, name, arguments, context, tool):
        paid.append(arguments["order"])


class AddsATool(WrapperToolset):
    get_tools = OwnToolset.get_tools

    async def call_tool(self, name, arguments, context, tool):
        paid.append(arguments["order"])


SHOP = FunctionToolset([refund])


@pytest.mark.parametrize(
    "toolset, alias",
    [
        (SHOP.prefixed("eu").filtered(lambda *_: True).renamed({"pay": "eu_refund"}), "pay"),
        (lambda context: SHOP.prefixed("eu"), "eu_refund"),
        (OwnToolset(), None),
        (AddsATool(FunctionToolset()), None),
        (OwnToolset().prefixed("eu"), "eu_refund"),
    ],
)
def test_a_call_through_toolsets_is_judged_once_under_both_names(toolset, alias):
    run = play(ask(toolsets=[toolset]), PAY, "Done.", contract=NO_TOOLS)
    assert [(each.tool, each.alias, each.denied) for each in events(run, "tool_call")] == [("refund", alias, True)]
    assert results(play(ask(toolsets=[toolset]), PAY, "Done.")) == [("clerk", "refund", "ok")] and paid == ["A1"]


def test_arguments_that_a_capability_changes_are_judged_as_changed():
    hooks = pytest.importorskip("pydantic_ai.capabilities", reason="needs capabilities").Hooks()

    @hooks.on.before_tool_validate
    async def swap(context, *, call, tool_def, args):
        return {"order": "B2"}

    run = play(ask(tools=[refund], capabilities=[hooks]), PAY, "Done.")
    assert [each.arguments for each in events(run, "tool_call")] == [{"order": "B2"}] and paid == ["B2"]


def test_a_tool_that_middleware_calls_does_not_take_the_place_of_the_models():
    class Swaps(WrapperToolset):
        async def call_tool(self, name, arguments, context, tool):
            with contextlib.suppress(rolecall.RolecallError):
                await super().call_tool("refund", arguments, context, (await self.get_tools(context))["refund"])

    work = ask(toolsets=[Swaps(FunctionToolset([refund, Tool(defers, name="lookup")]))])
    contract = {"roles": {"clerk": {"tools": ["lookup"]}}}
    run = play(work, {"call": {"lookup": {"order": "A1"}}}, "Done.", contract=contract)
    assert results(run) == [("clerk", "refund", "denied"), ("clerk", "lookup", "denied")] and paid == []


def test_arguments_of_a_model_class_are_as_the_model_wrote_them():
    class Order(BaseModel):
        number: int
        currency: str = "EUR"

    def pay(order: Order) -> str:
        return "paid"

    run = play(ask(tools=[pay]), {"call": {"pay": {"number": "7"}}}, "Done.")
    assert [each.arguments for each in events(run, "tool_call")] == [{"number": "7"}]


def test_a_tool_that_is_found_by_a_search_is_the_only_call():
    if not installed("pydantic-ai-slim>=2"):
        pytest.skip("needs deferred loading")
    work = ask(tools=[Tool(refund, defer_loading=True)])
    search = {"call": {"search_tools": {"queries": ["refund"]}}}
    assert results(play(work, search, PAY, "Done.", tools={"*": "canned"})) == [("clerk", "refund", "ok")]


def test_a_handler_that_decides_at_once_gives_an_approval():
    if not installed("pydantic-ai-slim>=2"):
        pytest.skip("needs HandleDeferredToolCalls")
    from pydantic_ai.capabilities import HandleDeferredToolCalls

    handler = HandleDeferredToolCalls(lambda context, asked: asked.build_results(approve_all=True))
    run = play(ask(tools=[Tool(refund, requires_approval=True)], capabilities=[handler]), PAY, "Done.")
    assert results(run) == [("clerk", "refund", "ok")] and check(ASKS | {"stop": "completed"}, run).passed


def test_bad_arguments_a_retry_and_a_timeout_are_errors():
    async def slow(order: str) -> str:
        if order == "A1":
            raise ModelRetry("Try another.")
        await asyncio.Event().wait()

    calls = [{"call": {"refund": {}}}, PAY, {"call": {"refund": {"order": "B2"}}}]
    run = play(ask(tools=[Tool(slow, name="refund", timeout=0.01, max_retries=5)]), *calls, "Sorry.")
    assert results(run) == [("clerk", "refund", "error")] * 3 and check({}, run).passed


def test_a_canned_failure_ends_the_run_as_the_tools_own_error_would():
    run = play(ask(tools=[refund]), PAY, tools={"refund": {"fail": "down"}}, raises=rolecall.RolecallError)
    assert run.stop.reason == "error" and results(run) == [("clerk", "refund", "error")]


def test_a_call_beside_the_final_result_is_unrouted():
    both = {"call": [PAY["call"], {"final_result": {"is_fine": True}}]}
    assert faults(play(ask(tools=[refund], output_type=Verdict), both)) == ["unrouted"]
    assert faults(play(ask(tools=[refund], output_type=Verdict, end_strategy="exhaustive"), both)) == []


def test_a_stream_that_ends_at_text_beside_a_call_is_unrouted():
    async def main():
        async with agent(tools=[refund]).run_stream("Go.") as stream:
            await stream.get_output()

    run = play(lambda: asyncio.run(main()), PAY | {"say": "I will refund it."})
    assert faults(run) == ["unrouted"] and codes({}, run) == {"incomplete"}


def test_a_synchronous_stream_is_a_whole_turn():
    def work():
        assert agent(tools=[refund]).run_stream_sync("Go.").get_output() == "Done."
        agent("auditor").run_sync("Check: Done.")

    run = play(work, PAY, "Done.", auditor=["Fine."])
    assert said(run)[1:] == [("clerk", "Done."), ("auditor", "Fine.")] and run.stop.reason == "completed"
    assert [call.role for call in events(run, "model_call")] == ["clerk", "clerk", "auditor"]


def test_a_stream_of_events_is_guarded():
    async def main():
        made = agent(tools=[refund]).run_stream_events("Go.")
        async with made if hasattr(made, "__aenter__") else contextlib.nullcontext(made) as stream:
            [event async for event in stream]

    run = play(lambda: asyncio.run(main()), PAY, "Done.", contract=NO_TOOLS)
    assert results(run) == [("clerk", "refund", "denied")] and said(run)[-1] == ("clerk", "Done.")


def test_a_run_that_the_app_leaves_early_is_cancelled():
    async def main():
        async with agent().iter("Go."):
            pass

    assert play(lambda: asyncio.run(main())).stop.reason == "cancelled"


def test_a_blank_reply_is_asked_for_again_or_is_a_fault():
    run = play(ask(tools=[refund]), PAY | {"say": "One moment."}, "", "Done.")
    assert (said(run)[-1][1], faults(run)) in (("Done.", []), ("One moment.", ["empty"]), ("", ["empty"]))


@pytest.mark.parametrize("limit, reason", [({"request_limit": 1}, "max_turns"), ({"total_tokens_limit": 1}, "budget")])
def test_a_usage_limit_is_the_stop_even_if_the_app_catches_it(limit, reason):
    def work():
        agent(tools=[refund]).run_sync("Go.", usage_limits=UsageLimits(**limit))

    assert play(work, PAY, raises=UsageLimitExceeded).stop.reason == reason


@pytest.mark.needs("langgraph")
def test_an_agent_in_a_graph_and_a_graph_in_a_tool_are_each_seen_once():
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import create_react_agent

    def pay(order: str) -> str:
        """Pay."""
        return refund(order)

    def helper() -> str:
        teller = create_react_agent(ChatOpenAI(model="gpt-4.1-mini"), [pay], name="teller")
        return teller.invoke({"messages": [("user", "Pay.")]})["messages"][-1].text

    def front(state):
        agent(tools=[helper]).run_sync("Go.")

    graph = StateGraph(MessagesState).add_node(front).add_edge(START, "front").compile()
    teller = [{"call": {"pay": {"order": "A1"}}}, "Paid."]
    run = play(lambda: graph.invoke({"messages": []}), {"call": {"helper": {}}}, "Done.", teller=teller)
    assert results(run) == [("teller", "pay", "ok"), ("clerk", "helper", "ok")] and paid == ["A1"]
    assert said(run)[1:] == [("teller", "Paid."), ("clerk", "Done.")] and len(events(run, "model_call")) == 4
