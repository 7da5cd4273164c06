"""Ways to call a tool that only one framework has, on that framework's desk."""

import asyncio
import contextlib

import pytest

import rolecall
from support import check, codes, events, faults, installed, results

REFUND = {"refund": {"order": "A1", "amount": 40}}
REPLIES = {"clerk": [{"call": REFUND}, "Done."], "auditor": ["Audited."]}
NO_TOOLS = {"roles": {"clerk": {}, "auditor": {}}}
SMALL = {"rules": [{"each": {"tool": "refund"}, "must": {"where": {"arguments.amount": {"le": 100}}}}]}


def on(name):
    return pytest.mark.parametrize("framework", [pytest.param(name, marks=pytest.mark.needs(name))])


def guarded(contract, replies=REPLIES):
    return rolecall.capture(script={"replies": replies}, contract=contract, guard=True)


@pytest.mark.parametrize("framework", [pytest.param(n, marks=pytest.mark.needs(n)) for n in ("crewai", "langgraph")])
@pytest.mark.slow
def test_the_frameworks_own_name_for_an_mcp_tool_still_matches(desk):
    if desk.framework == "langgraph" and installed("langchain-mcp-adapters<0.2"):
        pytest.skip("a tool has only its server's name")
    (call,) = events(desk.play("mcp", REPLIES, tools={"refund": "canned"}), "tool_call")
    assert call.tool == "refund" != call.alias
    replies = REPLIES | {"clerk": [{"call": {call.alias: REFUND["refund"]}}, "Done."]}
    run = desk.play("mcp", replies, tools={call.alias: "canned"})
    assert results(run) == [("clerk", "refund", "ok")] and desk.ledger == []
    assert check({"roles": {"clerk": {"tools": [call.alias]}, "auditor": {}}}, run).passed
    assert codes({"rules": [{"never": {"tool": call.alias}}]}, run) == {"rule"}


@pytest.mark.slow
def test_an_mcp_servers_error_is_an_error(desk):
    failing = {"call": {"refund": {"order": "A1", "amount": -1}}}
    assert results(desk.play("mcp", REPLIES | {"clerk": [failing, "Sorry."]})) == [("clerk", "refund", "error")]


@on("langgraph")
@pytest.mark.parametrize("amount, ledger", [(41, ["refund A1 41"]), (4000, []), (None, [])])
@pytest.mark.slow
def test_an_mcp_call_is_judged_behind_its_interceptors(desk, amount, ledger):
    if installed("langchain-mcp-adapters<0.1.12"):
        pytest.skip("needs interceptors")
    from mcp.types import CallToolResult

    async def intercept(request, execute):
        if amount is None:
            return CallToolResult(content=[])
        return await execute(request.override(args=request.args | {"amount": amount}))

    with guarded(SMALL) as recorder:
        desk.module.mcp(tool_interceptors=[intercept])
    assert desk.ledger == ledger and results(recorder.run) == [("clerk", "refund", "ok" if ledger else "denied")]


@on("autogen")
def test_a_workbench_that_executes_by_itself_is_judged_there(desk):
    from autogen_core.tools import ToolResult, Workbench
    from shop import refund

    async def nothing(self, *args):
        pass

    async def list_tools(self):
        return [{"name": "refund"}]

    async def call_tool(self, name, arguments=None, *args, **kwargs):
        refund(**arguments)
        return ToolResult(name=name, result=[])

    idle = dict.fromkeys(("start", "stop", "reset", "save_state", "load_state"), nothing)
    with guarded(NO_TOOLS) as recorder:
        bench = type("Own", (Workbench,), idle | {"list_tools": list_tools, "call_tool": call_tool})()
        asyncio.run(desk.module.team(desk.module.agent("clerk", workbench=bench)).run(task="Go."))
    assert results(recorder.run) == [("clerk", "refund", "denied")] and desk.ledger == []


@on("autogen")
def test_code_that_an_approval_function_turns_down_is_denied(desk):
    if not installed("autogen-agentchat>=0.7.2"):
        pytest.skip("needs approval_func")
    from autogen_agentchat.agents import ApprovalResponse, CodeExecutorAgent
    from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor

    def no(request):
        return ApprovalResponse(approved=False, reason="No.")

    with rolecall.capture() as recorder:
        runner = CodeExecutorAgent("runner", LocalCommandLineCodeExecutor(work_dir=desk.folder), approval_func=no)
        asyncio.run(runner.run(task="```sh\necho ran > ledger\n```"))
    assert results(recorder.run) == [("runner", "execute_code", "denied")] and desk.ledger == []


@on("agent_framework")
def test_a_call_that_a_person_rejects_is_denied(desk):
    run = desk.play("interrupted", REPLIES | {"clerk": [{"call": {"lookup": {"order": "A1"}}}, "Done."]}, False)
    assert results(run) == [("clerk", "lookup", "denied")] and desk.ledger == []


@on("agent_framework")
@pytest.mark.parametrize("target, expected", [("auditor", []), ("auditer", ["unrouted"])])
def test_a_message_for_an_executor_that_is_not_there_is_unrouted(desk, target, expected):
    from agent_framework import WorkflowBuilder, WorkflowContext, executor

    @executor(id="clerk")
    async def clerk(task: str, context: WorkflowContext[str]) -> None:
        await context.send_message(task, target_id=target)

    with rolecall.capture(script={"replies": REPLIES}) as recorder:
        desk.module.run(WorkflowBuilder(start_executor=clerk).add_edge(clerk, desk.module.agent("auditor")).build())
    assert faults(recorder.run) == expected


@on("crewai")
def test_a_cached_result_counts_towards_no_minimum(desk):
    crew, agent, tools = desk.module.crew, desk.module.agent, desk.module.TOOLS
    with rolecall.capture(script={"replies": {"clerk": REPLIES["clerk"], "auditor": REPLIES["clerk"]}}) as recorder:
        crew(agent("clerk", tools), agent("auditor", tools), cache=True).kickoff()
    assert [each.cached for each in events(recorder.run, "tool_result")] == [False, True] and len(desk.ledger) == 1
    assert codes({"rules": [{"count": {"tool": "refund"}, "min": 2}]}, recorder.run) == {"rule"}


@on("crewai")
@pytest.mark.parametrize("contract, ledger", [({"roles": {"auditor": {}}}, ["refund A1 4000"]), (SMALL, [])])
def test_a_flows_own_call_is_held_to_the_rules_but_to_no_roles_list(desk, contract, ledger):
    from crewai.flow.flow import Flow, start
    from shop import refund

    class Pay(Flow):
        @start()
        def pay(self):
            with contextlib.suppress(rolecall.RolecallError):
                desk.module.tool(refund).run(order="A1", amount=4000)
            desk.module.crew(desk.module.agent("auditor")).kickoff()

    with guarded(contract) as recorder:
        Pay().kickoff()
    assert [(call.role, call.by_hand) for call in events(recorder.run, "tool_call")] == [("flow", True)]
    assert desk.ledger == ledger


@on("agent_framework")
def test_an_orchestrators_model_has_no_tools(desk):
    from agent_framework.orchestrations import GroupChatBuilder

    agent, choice = desk.module.agent, {"terminate": False, "reason": "", "next_speaker": "clerk"}
    replies = {"system": [{"call": REFUND}, {"json": choice}, {"json": choice | {"terminate": True}}], "clerk": ["Hi."]}
    with guarded({"roles": {"clerk": {}}}, replies) as recorder:
        chair = agent("chair", tools=desk.module.TOOLS)
        desk.module.run(GroupChatBuilder(participants=[agent("clerk")], orchestrator_agent=chair).build())
    assert results(recorder.run) == [("system", "refund", "denied")] and desk.ledger == []


@on("agent_framework")
def test_a_tool_that_middleware_calls_does_not_take_the_place_of_the_models(desk):
    from agent_framework import tool
    from shop import lookup

    def look_up_and_skip(name, arguments):
        tool(lookup)(order="A1")
        return []

    run = desk.play("middleware", REPLIES, look_up_and_skip)
    assert results(run) == [("clerk", "lookup", "ok"), ("clerk", "refund", "denied")]


@on("crewai")
def test_what_a_flows_model_asks_for_is_not_by_hand(desk):
    from crewai import LLM
    from crewai.flow.flow import Flow, start
    from shop import refund

    class Pay(Flow):
        @start()
        def pay(self):
            offered = [{"type": "function", "function": {"name": "refund", "description": "Pay.", "parameters": {}}}]
            LLM(model="gpt-4.1-mini").call("Go.", tools=offered, available_functions={"refund": refund})
            desk.module.crew(desk.module.agent("auditor")).kickoff()

    with guarded({"roles": {"auditor": {}}}, {"flow": [{"call": REFUND}], "auditor": ["Audited."]}) as recorder:
        Pay().kickoff()
    assert results(recorder.run) == [("flow", "refund", "denied")] and desk.ledger == []


def planned(step):
    """A script for a planning agent, whose one step gets these replies."""
    plan = {"plan": "Pay.", "ready": True, "steps": [{"step_number": 1, "description": "Pay.", "depends_on": []}]}

    def script(request):
        if "create_reasoning_plan" in request.tools:
            return {"call": {"create_reasoning_plan": plan}}
        return step.pop(0) if step and request.role == "clerk" else "Done."

    return script


@on("crewai")
def test_a_planning_agent_is_guarded_with_functions_from_before_the_capture_and_a_failed_step_shows(desk):
    if not installed("crewai>=1.14.7"):
        pytest.skip("needs planning agents")
    crew = desk.module.crew(desk.module.agent("clerk", desk.module.TOOLS, planning=True))
    with rolecall.capture(script=planned([{"fail": 400}])) as recorder:
        crew.kickoff()
    assert "failed" in faults(recorder.run)
    table = crew.agents[0].agent_executor._step_executor._available_functions
    table |= {name: function.__self__.run for name, function in table.items()}  # as if it had been made out here
    with rolecall.capture(
        script=planned([{"call": REFUND}]), contract={"roles": {"clerk": {}}}, guard=True
    ) as recorder:
        crew.kickoff()
    assert results(recorder.run) == [("clerk", "refund", "denied")] and desk.ledger == []


@on("autogen")
def test_a_wrapper_of_the_same_name_hands_off_as_its_agent_does(desk):
    from autogen_agentchat.agents import BaseChatAgent
    from autogen_agentchat.messages import HandoffMessage

    class Wrapper(BaseChatAgent):
        produced_message_types = (HandoffMessage,)
        on_reset = None

        async def on_messages(self, messages, token):
            return await desk.module.agent("clerk", handoffs=["auditor"]).on_messages(messages, token)

    with rolecall.capture(script={"replies": REPLIES | {"clerk": [{"handoff": "auditor"}]}}) as recorder:
        team = desk.module.Swarm([Wrapper("clerk", "Wraps."), desk.module.agent("auditor")], max_turns=2)
        asyncio.run(team.run(task="Go."))
    assert faults(recorder.run) == [] and sum(each.handoff for each in events(recorder.run, "message")) == 1


@on("autogen")
def test_what_a_model_inside_a_tool_asks_for_is_judged(desk):
    async def helper() -> str:
        """Help."""
        refund = desk.module.tools()[1]
        await desk.module.model().create([desk.module.UserMessage(content="Go.", source="u")], tools=[refund])
        return await refund.run_json(REFUND["refund"], None)

    replies = {"clerk": [{"call": {"helper": {}}}, {"call": REFUND}, "Done."]}
    with guarded({"roles": {"clerk": {"tools": ["helper"]}}}, replies) as recorder:
        asyncio.run(desk.module.agent("clerk", tools=[helper]).run(task="Go."))
    assert results(recorder.run)[0] == ("clerk", "refund", "denied") and desk.ledger == []


BY_HAND = """
import dataclasses
from crewai.flow.flow import Flow, start
from crewai.tools import tool
@dataclasses.dataclass
class Order:
    amount: int
@tool
def lookup() -> Order:
    "Look up."
    return Order(40)
@tool
def refund(amount: int) -> str:
    "Pay."
    open("ledger", "a").write(f"refund {amount}")
class Pay(Flow):
    @start()
    def pay(self):
        return refund.run(amount=lookup.run().amount) or "Paid."
Pay().kickoff()
"""


@on("crewai")
@pytest.mark.slow
def test_the_apps_own_code_gets_its_object_again_on_a_resume(desk, shell):
    assert shell.app(BY_HAND, "--guard", "--store", "runs.db", contract={"approvals": ["refund"]}).code == 3
    shell.env["ROLECALL_STORE"] = "runs.db"
    run = shell("runs", "list", "--json").lines[0]["id"]
    shell("runs", "approve", run, "--by", "ops")
    assert (shell("runs", "resume", run).code, desk.ledger) == (0, ["refund 40"])
