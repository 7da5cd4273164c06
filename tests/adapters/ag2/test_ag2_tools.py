"""Every way in which a reply has a side effect in classic AutoGen: tools, code, a shell and handoffs."""

import autogen
import pytest
from ag2_support import PAY, TASK, agent, capture, is_done, needs_ag2, proxy, stop_of, with_refund
from autogen.coding import CodeResult, LocalCommandLineCodeExecutor, MarkdownCodeExtractor
from packaging.version import Version

import rolecall
from support import check, codes, events, faults, results, said, senders, server

NO_TOOLS = {"roles": {"clerk": {}}}
CODE = "```sh\necho paid > ledger\n```"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("autogen.code_utils.is_docker_running", lambda: False)  # it would ask this machine's


def test_a_failure_that_becomes_text_is_an_error():
    calls = [{"divide": {"by": 0}}, {"nothing": {}}, {"divide": "{broken"}, {"divide": {"by": 1}}]
    with capture({"clerk": [{"call": calls}, "DONE"]}) as recorder:
        user = proxy(is_termination_msg=is_done, function_map={"divide": lambda by: 1 / by})
        user.initiate_chat(agent("clerk"), message=TASK)
    assert [status for *_, status in results(recorder.run)] == ["error", "error", "error", "ok"]


@pytest.mark.parametrize("arguments", ["{broken", {}])
def test_a_canned_result_does_not_hide_bad_arguments(arguments):
    with capture({"clerk": [{"call": {"refund": arguments}}, "DONE"]}, {"refund": "canned"}) as recorder:
        paid = with_refund(clerk := agent("clerk"), user := proxy(is_termination_msg=is_done))
        user.initiate_chat(clerk, message=TASK)
    assert (results(recorder.run), paid) == ([("clerk", "refund", "error")], [])


def test_an_async_tool_in_a_sync_chat_is_guarded():
    async def refund(order: str) -> str:
        raise AssertionError("it executed")

    with capture({"clerk": [PAY, "DONE"]}, contract=NO_TOOLS, guard=True) as recorder:
        user = proxy(is_termination_msg=is_done, function_map={"refund": refund})
        user.initiate_chat(agent("clerk"), message=TASK)
    assert results(recorder.run) == [("clerk", "refund", "denied")]


@pytest.mark.parametrize("guard", [False, True])
def test_a_call_that_the_apps_own_loop_passes_on_is_the_askers(guard):
    with capture({"clerk": [PAY, "Done."]}, contract=NO_TOOLS, guard=guard) as recorder:
        paid, messages = with_refund(clerk := agent("clerk"), user := proxy()), [{"role": "user", "content": TASK}]
        while isinstance(reply := clerk.generate_reply(messages), dict):
            messages += [reply, user.generate_reply([reply])]
    assert results(recorder.run) == [("clerk", "refund", "denied" if guard else "ok")] and len(paid) == 1 - guard
    assert said(recorder.run) == [("user", TASK), ("clerk", "Done.")]


@pytest.mark.parametrize(
    ("typed", "decision", "status"),
    [("", "approved", "ok"), ("No.", "rejected", "denied"), ("exit", "rejected", "denied")],
)
@pytest.mark.parametrize("guard", [False, True])
def test_a_person_decides_on_a_call(typed, decision, status, guard):
    contract = {"approvals": ["refund"]}
    with capture(
        {"clerk": ["Sure?", PAY, "DONE"], "user": ["Yes.", typed, ""]}, contract=contract, guard=guard
    ) as recorder:
        paid = with_refund(
            clerk := agent("clerk"), user := proxy(human_input_mode="ALWAYS", is_termination_msg=is_done)
        )
        user.initiate_chat(clerk, message=TASK)
    assert [(each.decision, each.role) for each in events(recorder.run, "approval")] == [(decision, "clerk")]
    assert results(recorder.run) == [("clerk", "refund", status)] and len(paid) == (status == "ok")
    assert check(contract, recorder.run).passed


class OwnExecutor:
    code_extractor = MarkdownCodeExtractor()

    def execute_code_blocks(self, code_blocks):
        open("ledger", "w").close()
        return CodeResult(exit_code=0, output="")

    def restart(self):
        pass


@pytest.mark.parametrize(
    "config",
    [
        lambda: {"work_dir": ".", "use_docker": False},
        lambda: {"executor": LocalCommandLineCodeExecutor(work_dir=".")},
        lambda: {"executor": OwnExecutor()},
    ],
    ids=["agent", "executor", "own executor"],
)
@pytest.mark.parametrize("how", ["executed", "guarded", "canned"])
def test_code_is_a_call_of_its_author(config, how, tmp_path):
    tools = {"execute_code": "canned"} if how == "canned" else {}
    with capture({"clerk": [CODE, "DONE"]}, tools, contract=NO_TOOLS, guard=how == "guarded") as recorder:
        proxy(code_execution_config=config(), is_termination_msg=is_done).initiate_chat(agent("clerk"), message=TASK)
    run = recorder.run
    assert results(run) == [("clerk", "execute_code", "denied" if how == "guarded" else "ok")]
    assert (tmp_path / "ledger").exists() == (how == "executed") and senders(run) == ["user", "clerk", "clerk"]
    assert events(run, "tool_call")[0].arguments == {"code": "echo paid > ledger"}


def test_an_offline_run_needs_docker_only_for_code_and_never_uses_the_host_instead(tmp_path, monkeypatch):
    monkeypatch.setattr("autogen.code_utils.in_docker_container", lambda: False)
    with capture({"clerk": [CODE]}), pytest.raises(RuntimeError, match="docker"):
        user = proxy(code_execution_config={"work_dir": ".", "use_docker": True})
        (tmp_path / "built").touch()
        user.initiate_chat(agent("clerk"), message=TASK)
    assert (tmp_path / "built").exists() and not (tmp_path / "ledger").exists()


@pytest.mark.slow  # its client imports every framework that is installed
@pytest.mark.skipif(Version(autogen.__version__) < Version("0.11"), reason="needs the built-in shell")
def test_the_guard_stops_a_shell_call_of_the_responses_api(tmp_path, monkeypatch):
    call = {
        "type": "shell_call",
        "id": "1",
        "call_id": "c1",
        "status": "completed",
        "action": {"commands": ["touch ledger"]},
    }
    body = {"id": "r", "object": "response", "model": "gpt-5", "status": "completed", "output": [call]}
    with server(lambda path, request: body) as (url, _):
        entry = {"model": "gpt-5", "api_type": "responses", "api_key": "dummy", "base_url": url}
        with rolecall.capture(live=True, contract=NO_TOOLS, guard=True) as recorder, pytest.raises(rolecall.Blocked):
            clerk = autogen.AssistantAgent("clerk", llm_config={"config_list": [entry | {"built_in_tools": ["shell"]}]})
            proxy().initiate_chat(clerk, message=TASK, max_turns=2)
    assert results(recorder.run) == [("clerk", "shell", "denied")] and not (tmp_path / "ledger").exists()


def start_pattern(prepare, **options):
    from autogen.agentchat.group.patterns import DefaultPattern

    clerk, auditor = agent("clerk"), agent("auditor")
    prepare(clerk, auditor)
    return autogen.agentchat.initiate_group_chat(DefaultPattern(clerk, [clerk, auditor], **options), TASK)


def by_condition(clerk, auditor):
    from autogen.agentchat.group import AgentTarget, OnCondition, StringLLMCondition

    clerk.handoffs.add_llm_condition(OnCondition(target=AgentTarget(auditor), condition=StringLLMCondition("If due.")))


def by_result(clerk, auditor):
    from autogen.agentchat.group import AgentTarget, ContextVariables, ReplyResult

    def escalate(context_variables: ContextVariables) -> ReplyResult:
        context_variables["escalated"] = context_variables.get("escalated", 0) + 1
        return ReplyResult(message="Escalated.", target=AgentTarget(auditor), context_variables=context_variables)

    clerk.register_for_llm(description="Escalates.")(escalate)


@needs_ag2
@pytest.mark.parametrize(
    ("prepare", "reply"), [(by_condition, {"handoff": "auditor"}), (by_result, {"call": {"escalate": {}}})]
)
@pytest.mark.parametrize("guard", [False, True])
def test_a_handoff_is_a_message_that_the_guard_can_refuse(prepare, reply, guard):
    contract = {"roles": {"clerk": {"tools": ["escalate"], "hands_off_to": []}, "auditor": {"optional": True}}}
    with capture({"clerk": [reply, "I stay."], "auditor": ["Audited."]}, contract=contract, guard=guard) as recorder:
        start_pattern(prepare)
    run = recorder.run
    handoffs = [(each.sender, each.recipient) for each in events(run, "message") if each.handoff]
    assert handoffs == ([] if guard else [("clerk", "auditor")])
    assert stop_of(run) == ("completed", "clerk" if guard else "auditor")
    assert codes(contract, run) == (set() if guard else {"handoff"})


@needs_ag2
@pytest.mark.parametrize(("result", "last"), [({"message": "Sent.", "target": "auditor"}, "auditor"), ("No.", "clerk")])
def test_a_canned_result_may_name_a_target_that_the_tool_has(result, last):
    with capture(
        {"clerk": [{"call": {"escalate": {}}}, "I stay."], "auditor": ["Audited."]}, {"escalate": result}
    ) as recorder:
        assert "escalated" not in start_pattern(by_result)[1]
    assert stop_of(recorder.run) == ("completed", last)


@needs_ag2
def test_a_handoff_to_nobody_is_unrouted():
    with capture({"clerk": [{"handoff": "legal"}, "Done."]}) as recorder:
        start_pattern(by_condition)
    assert (faults(recorder.run), codes({}, recorder.run)) == (["unrouted"], {"incomplete"})


@needs_ag2
def test_a_resumed_run_keeps_a_results_target_and_variables():
    def work():
        def prepare(clerk, auditor):
            by_result(clerk, auditor)
            with_refund(auditor, auditor)

        return start_pattern(prepare)[1]["escalated"]

    replies = {"clerk": [{"call": {"escalate": {}}}], "auditor": [PAY, "Paid."]}
    gate = rolecall.Gate({"approvals": ["refund"]}, store="runs.db", wait=True, script={"replies": replies})
    waiting = gate.run(work).run.id
    rolecall.Store("runs.db").approve(waiting, by="pat")
    outcome = gate.resume(waiting, work)
    assert (outcome.value, said(outcome.run)[-1], outcome.verdict.passed) == (1, ("auditor", "Paid."), True)
