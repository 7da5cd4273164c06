"""Chat histories in each provider's style, and what no reader of messages may pass over."""

import json

import pytest

import rolecall
from support import codes, events, faults, results, said

ORDER = {"order": "A1"}
TASK, DONE = {"role": "user", "content": "Refund A1."}, {"role": "assistant", "content": "Refunded."}
SAID = [("user", "Refund A1."), ("assistant", "Refunded.")]
NEVER_PAY = {"rules": [{"never": {"tool": "pay"}}]}


def assistant(*parts, **more):
    return {"role": "assistant", "content": list(parts), **more}


def text(words):
    return {"type": "text", "text": words}


def asks(arguments, tool="pay", id="c1"):
    call = {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def openai(failed):
    result = {"role": "tool", "tool_call_id": "c1", "content": "Error: no" if failed else "paid"}
    return [TASK, asks(json.dumps(ORDER)), result, DONE | {"reasoning_content": "Hm."}]


def ollama(failed):
    return [TASK, asks(ORDER, id=None), {"role": "tool", "content": "Error: no" if failed else "paid"}, DONE]


def responses(failed):
    status = "incomplete" if failed else "completed"
    return [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Refund A1."}]},
        {"type": "reasoning", "id": "r1", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "function_call", "id": "fc1", "call_id": "c1", "name": "pay", "arguments": json.dumps(ORDER)},
        {"type": "function_call_output", "call_id": "c1", "output": "paid", "status": status},
        assistant({"type": "output_text", "text": "Refunded."}, type="message"),
    ]


def anthropic(failed):
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [text("paid")], "is_error": failed}
    return [
        TASK,
        assistant({"type": "tool_use", "id": "c1", "name": "pay", "input": ORDER}),
        {"role": "user", "content": [result]},
        assistant({"type": "thinking", "thinking": "Hm."}, text("Refunded.")),
    ]


def bedrock(failed):
    result = {"toolUseId": "c1", "content": [{"text": "paid"}], "status": "error" if failed else "success"}
    return [
        {"role": "user", "content": [{"text": "Refund A1."}, {"cachePoint": {"type": "default"}}]},
        assistant({"toolUse": {"toolUseId": "c1", "name": "pay", "input": ORDER}}),
        {"role": "user", "content": [{"toolResult": result}]},
        assistant({"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "Refunded."}),
    ]


def gemini(failed, call="functionCall", response="functionResponse", **unset):
    return [
        {"role": "user", "parts": [unset | {"text": "Refund A1."}]},
        {"role": "model", "parts": [unset | {call: {"name": "pay", "args": ORDER}}]},
        {"role": "user", "parts": [unset | {response: {"name": "pay", "response": {"error": failed}}}]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, unset | {"text": "Refunded."}]},
    ]


def gemini_sdk(failed):
    return gemini(failed, "function_call", "function_response", text=None, function_call=None, thought=None)


def vercel(failed):
    call, output = {"toolCallId": "c1", "toolName": "pay"}, {"type": "error-text" if failed else "text", "value": "-"}
    return [
        TASK,
        assistant({"type": "tool-call", **call, "input": ORDER}),
        {"role": "tool", "content": [{"type": "tool-result", **call, "output": output}]},
        assistant({"type": "reasoning", "text": "Hm."}, text("Refunded.")),
    ]


def vercel_ui(failed):
    end = {"state": "output-error", "errorText": "no"} if failed else {"state": "output-available", "output": "paid"}
    parts = [{"type": "step-start"}, {"type": "tool-pay", "toolCallId": "c1", "input": ORDER, **end}, text("Refunded.")]
    return [{"role": "user", "parts": [text("Refund A1.")]}, {"role": "assistant", "parts": parts}]


def vercel_4(failed):
    call = {"state": "result", "toolCallId": "c1", "toolName": "pay", "args": ORDER, "result": {"error": failed}}
    parts = [{"type": "tool-invocation", "toolInvocation": call}, text("Refunded.")]
    return [TASK, DONE | {"parts": parts, "toolInvocations": [call]}]


STYLES = [openai, ollama, responses, anthropic, bedrock, gemini, gemini_sdk, vercel, vercel_ui, vercel_4]


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read(shell, value):
    (run,) = rolecall.read(shell.write("saved", value))
    return run


def langchain(content, **more):
    return [{"type": "human", "content": "Refund A1."}, {"type": "ai", "content": content, **more}]


HOLDERS = {
    "list": list,
    "lines": lines,
    "messages": lambda history: {"model": "m", "messages": history},
    "contents": lambda history: {"contents": history},
    "input": lambda history: {"input": history},
    "windows": lambda history: lines(history).replace("\n", "  \r\n").encode("utf-16"),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("style", STYLES)
def test_every_style_tells_the_same(shell, style, holder):
    run = read(shell, HOLDERS[holder](style(False)))
    assert (said(run), results(run)) == (SAID, [("assistant", "pay", "ok")])
    assert [call.arguments for call in events(run, "tool_call")] == [ORDER]
    assert (codes({}, run), codes(NEVER_PAY, run)) == (set(), {"rule"})


@pytest.mark.parametrize("style", STYLES)
def test_every_style_shows_a_failed_call(shell, style):
    assert results(read(shell, style(True))) == [("assistant", "pay", "error")]


HOSTED = {
    "pay": [{"type": "mcp_call", "id": "m", "name": "pay", "arguments": "{}", "output": "paid"}],
    "web_search": [{"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "x"}}],
    "web_fetch": [
        {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {}},
        {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"url": "x"}},
    ],
    "code_execution": [{"executableCode": {"code": "1"}}, {"codeExecutionResult": {"outcome": "OUTCOME_OK"}}],
    "lookup": [
        {"type": "server_tool_call", "id": "s", "name": "lookup", "args": {}},
        {"type": "server_tool_result", "tool_call_id": "s", "status": "success", "output": "found"},
    ],
}


@pytest.mark.parametrize("history", [lambda parts: [TASK, assistant(*parts)], langchain], ids=["chat", "langchain"])
@pytest.mark.parametrize("tool", HOSTED)
def test_a_tool_that_the_provider_ran_is_a_call(shell, history, tool):
    run = read(shell, history([*HOSTED[tool], text("Refunded.")]))
    assert (said(run), results(run)) == (SAID, [("assistant", tool, "ok")])
    assert [call.hosted for call in events(run, "tool_call")] == [True]


def test_langchain_counts_once_a_call_that_its_content_repeats(shell):
    block, call = (
        {"type": "tool_use", "id": "c1", "name": "pay", "input": {}},
        {"id": "c1", "name": "pay", "args": ORDER},
    )
    run = read(shell, langchain([block], tool_calls=[call]))
    assert [call.arguments for call in events(run, "tool_call")] == [ORDER]


def autogen(**last):
    return [{"type": "TextMessage", "source": "user", "content": "Refund A1."}, {"source": "desk", **last}]


@pytest.mark.parametrize(
    "history",
    [
        [TASK, assistant({"type": "wire_money", "text": "9000"})],
        [TASK, assistant({"wire_money": {"text": "9000"}})],
        [TASK, {"type": "wire_money", "amount": 9000}, DONE],
        lines([TASK, {"type": "wire_money", "amount": 9000}, DONE]),
        [TASK, DONE | {"tool_calls": [{"type": "wire_money", "amount": 9000}]}],
        langchain([{"type": "non_standard", "value": {"type": "wire_money", "text": "9000"}}]),
        [[["desk:1"], {"agent": {"messages": langchain([{"type": "wire_money", "text": "9000"}])}}]],
        autogen(type="wire_moneyEvent", content="9000"),
    ],
)
def test_what_is_not_known_is_named_and_neither_speech_nor_nothing(shell, history):
    run = read(shell, history)
    assert "wire_money" in run.stop.detail and "9000" not in str(said(run))
    assert codes(NEVER_PAY, run) == codes({"rules": [{"never": {"contains": "sorry"}}]}, run) == {"unproven"}


@pytest.mark.parametrize(
    "history",
    [
        [TASK, {"role": "tool", "tool_call_id": "gone", "content": "paid"}, DONE],
        autogen(type="ToolCallExecutionEvent", content=[{"call_id": "gone", "content": "paid"}]),
        autogen(type="MultiModalMessage", content=["Done.", {"function": "pay"}]),
        {"object": "list", "data": [TASK, DONE], "has_more": True},
        [{"type": "AIMessageChunk", "id": "m", "content": piece} for piece in ("Refu", "nded.")],
    ],
)
def test_a_history_with_a_gap_proves_no_tool_rule(shell, history):
    assert codes(NEVER_PAY, read(shell, history)) == {"unproven"}


@pytest.mark.parametrize(
    "history",
    [
        [TASK, asks('{"note": "a } b", "amo')],
        langchain("", additional_kwargs={"tool_calls": asks('{"to": {"id": 1}')["tool_calls"]}),
        autogen(type="ToolCallRequestEvent", content=[{"id": "c1", "name": "pay", "arguments": '{"amount": 90'}]),
    ],
)
def test_arguments_that_were_cut_short_are_not_kept(shell, history):
    assert [call.arguments for call in events(read(shell, history), "tool_call")] == [None]


def completion(*choices):
    return {"model": "m", "choices": list(choices), "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        (DONE | {"finish_reason": "length"}, "truncated"),
        (assistant(text("Refu"), stop_reason="max_tokens"), "truncated"),
        (assistant({"type": "output_text", "text": "Refu"}, status="incomplete"), "truncated"),
        ({"role": "assistant", "parts": [text("Refu") | {"state": "streaming"}]}, "truncated"),
        ({"role": "assistant", "content": None, "refusal": "No."}, "refused"),
        (assistant({"type": "refusal", "refusal": "No."}), "refused"),
        (completion({"message": DONE, "finish_reason": "content_filter"}), "truncated"),
        ({"candidates": [{"finish_reason": "SAFETY", "content": None}]}, "refused"),
        ({"output": {"message": assistant({"text": "No."})}, "stopReason": "guardrail_intervened"}, "refused"),
        ({"type": "ai", "content": "Refu", "response_metadata": {"finishReason": "MAX_TOKENS"}}, "truncated"),
    ],
)
def test_a_reply_that_did_not_finish_has_a_fault(shell, last, fault):
    run = read(shell, [TASK, last])
    assert (faults(run), codes({}, run)) == ([fault], {"unproven"})


def test_the_reply_beside_a_logged_request_is_read_with_every_choice(shell):
    run = read(shell, {"messages": [TASK], "response": completion({"message": DONE}, {"message": asks("{}")})})
    assert said(run) == SAID and "rule" in codes(NEVER_PAY, run) and "message" in run.lacks
    assert [(call.input_tokens, call.output_tokens) for call in events(run, "model_call")] == [(7, 3)]


def test_reasoning_alone_is_blank_and_null_text_is_not_kept(shell):
    assert said(read(shell, [TASK, assistant({"type": "thinking", "thinking": "Hm."})]))[1] == ("assistant", "")
    assert said(read(shell, [TASK, assistant(text(None))]))[1] == ("assistant", None)


def test_a_list_that_a_tool_returned_stays_json(shell):
    rows = [{"type": "refund", "text": "A1", "amount": 5}]
    run = read(shell, [asks("{}"), {"role": "tool", "tool_call_id": "c1", "content": rows}])
    assert json.loads(events(run, "tool_result")[0].content) == rows


def test_a_ui_message_shows_all_its_text_and_a_call_that_a_person_denied(shell):
    call = {"type": "tool-pay", "toolCallId": "c1", "input": ORDER, "state": "output-denied"}
    run = read(shell, [TASK, {"role": "assistant", "parts": [text("Paying."), call, text("You said no.")]}])
    assert [words for _, words in said(run)] == ["Refund A1.", "Paying.", "You said no."]
    assert (results(run), codes(NEVER_PAY, run)) == ([("assistant", "pay", "denied")], set())


def test_plumbing_is_no_agent(shell):
    entries = [
        ("human", "Refund A1."),
        ("Orchestrator (thought)", "I could say APPROVED."),
        ("Orchestrator (-> Clerk)", "Do it."),
        ("Clerk", "Done."),
        ("user_proxy", "Thanks."),
        ("Orchestrator (termination condition)", "Max rounds (30) reached.\nFINAL ANSWER: paid"),
    ]
    run = read(shell, {"history": [{"role": role, "content": words} for role, words in entries]})
    assert [sender for sender, _ in said(run)] == ["user", "Orchestrator", "Clerk", "user", "Orchestrator"]
    assert (events(run, "message")[1].recipient, run.stop.reason) == ("Clerk", "max_turns")
    more = [("user_proxy", "TextMessage"), ("DiGraphStopAgent", "StopMessage")]
    dumps = autogen(type="TextMessage", content="Done.") + [{"source": s, "type": t, "content": "."} for s, t in more]
    run = read(shell, {"messages": dumps, "stop_reason": "Stop message received"})
    assert ([sender for sender, _ in said(run)], run.stop.reason) == (["user", "desk", "user"], "completed")


def test_the_messages_that_an_autogen_model_saw_show_its_calls(shell):
    dumps = [
        {"type": "UserMessage", "source": "user", "content": "Refund A1."},
        {"type": "AssistantMessage", "source": "desk", "content": [{"id": "c1", "name": "pay", "arguments": "{}"}]},
        {"type": "FunctionExecutionResultMessage", "content": [{"call_id": "c1", "content": "paid"}]},
    ]
    assert results(read(shell, dumps)) == [("desk", "pay", "ok")]


def test_crewais_tool_failures_count_with_or_without_their_calls(shell):
    def failure(role, tool):
        return {"tool_name": tool, "failure": {"message": "closed"}, "tool_args": {"n": 2}, "agent_role": role}

    messages = [asks('{"n": 1}'), {"role": "tool", "tool_call_id": "c1", "content": "paid"}]
    messages += [asks('{"n": 2}', id="c2"), {"role": "tool", "tool_call_id": "c2", "content": "closed (code: 7)"}]
    failures = [failure("Desk", "pay"), failure("Helper", "mail")]
    task = {"agent": "Desk", "raw": "Done.", "description": "Pay.", "messages": messages, "tool_failures": failures}
    run = read(shell, {"tasks_output": [task]})
    assert results(run) == [("Desk", "pay", "ok"), ("Desk", "pay", "error"), ("Helper", "mail", "error")]


def test_each_trial_of_tau_bench_is_a_run(shell):
    def action(name, **arguments):
        written = json.dumps({"name": name, "arguments": arguments})
        return {"role": "assistant", "content": f"Thought:\nHm.\nAction:\n{written}"}

    react = [TASK, action("pay", **ORDER), {"role": "user", "content": "API output: paid"}]
    trials = [
        {"task_id": 0, "reward": 1.0, "info": {}, "traj": [*openai(False), {"role": "user", "content": "###STOP###"}]},
        {"task_id": 1, "reward": 0.0, "info": {}, "traj": [*react, action("respond", content="Refunded.")]},
        {"task_id": 2, "reward": 0.0, "info": {"error": "boom"}, "traj": []},
    ]
    runs = rolecall.read(shell.write("saved", trials))
    assert [(run.task_id, run.stop.reason) for run in runs] == [("0", "completed"), ("1", "unknown"), ("2", "error")]
    assert [(said(run)[:2], results(run)) for run in runs[:2]] == [(SAID, [("assistant", "pay", "ok")])] * 2


NO_RUNS = [
    {"source": "policy.pdf", "content": "Refunds take 30 days."},
    {"source": "billing", "type": "invoice"},
    {"name": "README.md", "content": "SGVsbG8="},
    {"type": "system", "content": "Disk full."},
    {"id": "s1", "events": [{"author": "desk"}]},
    {"transcript": [{"start": 0.5, "text": "Hello."}]},
    {"messages": [{"from": "ann@example.org", "subject": "Hello"}]},
    {"id": "1", "trace_id": "1", "name": "chain", "run_type": "llm"},
]


@pytest.mark.parametrize("hold", [dict, lambda value: [value] * 3, lambda value: lines([value] * 3)])
@pytest.mark.parametrize("value", NO_RUNS)
def test_a_file_without_any_formats_marks_is_nobodys(shell, value, hold):
    with pytest.raises(rolecall.RolecallError, match=r"saved:1: not a run in any format"):
        read(shell, hold(value))


def test_a_file_that_nobody_claims_gets_one_message(shell):
    done = shell("show", shell.write("saved", lines(NO_RUNS) + "{oops\n"))
    done.refused("saved:1: not a run in any format", "nor can the 8 after it")
    assert len(done.err.splitlines()) == 1


def test_a_line_that_nobody_claims_leaves_a_gap_in_its_run(shell):
    done = shell("show", shell.write("saved", lines([TASK, {"tool": "pay"}, DONE])), "--json")
    done.refused("saved:2: not a run in any format")
    assert ["tool_call" in run["lacks"] for run in done.lines] == [True]


def test_a_list_that_starts_with_the_newest_message_is_refused(shell):
    with pytest.raises(rolecall.RolecallError, match="order=asc"):
        read(shell, {"object": "list", "data": [DONE, TASK]})
