"""The traces that stores export, and what no reader of spans may pass over. None of this needs the SDK."""

import base64
import json
from datetime import UTC, datetime

import pytest

import rolecall
from support import codes, events, faults, results, said, senders

EPOCH = 1_750_000_000
ORDER = {"order": "A1"}
SAID = [("user", "Refund A1."), ("desk", "Refunded.")]
NEVER_PAY = {"rules": [{"never": {"tool": "pay"}}]}
NEVER_SORRY = {"rules": [{"never": {"contains": "sorry"}}]}
KIND, OPERATION = "openinference.span.kind", "gen_ai.operation.name"
TEXT = {"type": "text", "content": "Refunded."}
PAY = {"type": "tool_call", "id": "c1", "name": "pay", "arguments": ORDER}
USAGE = {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5}


def span(id, parent, start, end, attributes, name="span", failed=False):
    return {
        "trace_id": "ab" * 16,
        "span_id": f"{id:016x}",
        "parent_id": parent and f"{parent:016x}",
        "name": name,
        "start_time": EPOCH + start,
        "end_time": end and EPOCH + end,
        "status_code": "ERROR" if failed else "OK",
        "attributes": attributes,
    }


def message(*parts, role="assistant", **more):
    return {"role": role, "parts": list(parts), **more}


def chat(*choices, **more):
    prompt = json.dumps([message({"type": "text", "content": "Refund A1."}, role="user")])
    return (
        {OPERATION: "chat", "gen_ai.input.messages": prompt, "gen_ai.output.messages": json.dumps(choices)}
        | USAGE
        | more
    )


def tool(name="pay", **more):
    return {OPERATION: "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": json.dumps(ORDER)} | more


def agent(*spans, name="desk"):
    return [span(1, None, 1, 99, {OPERATION: "invoke_agent", "gen_ai.agent.name": name}), *spans]


def trace(failed=False):
    ran = span(3, 1, 4, 5, tool(), failed=failed)
    return agent(span(2, 1, 2, 3, chat(message(PAY))), ran, span(4, 1, 6, 7, chat(message(TEXT))))


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def jaeger(spans):
    def one(each):
        tags = each["attributes"] | ({"error": True} if each["status_code"] == "ERROR" else {})
        parent = {"refType": "CHILD_OF", "traceID": each["trace_id"], "spanID": each["parent_id"]}
        return {
            "traceID": each["trace_id"],
            "spanID": each["span_id"],
            "operationName": each["name"],
            "references": [parent] if each["parent_id"] else [],
            "startTime": each["start_time"] * 10**6,
            "duration": (each["end_time"] - each["start_time"]) * 10**6,
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
        }

    return {"data": [{"traceID": "ab" * 16, "spans": [*map(one, spans)], "processes": {}}], "errors": None}


def tempo(spans):
    def one(each):
        names = {"traceId": "trace_id", "spanId": "span_id", "parentSpanId": "parent_id"}
        return {key: base64.b64encode(bytes.fromhex(each[name] or "")).decode() for key, name in names.items()} | {
            "name": each["name"],
            "startTimeUnixNano": str(each["start_time"] * 10**9),
            "endTimeUnixNano": str(each["end_time"] * 10**9),
            "status": {"code": f"STATUS_CODE_{each['status_code']}"},
            "attributes": [{"key": k, "value": {"stringValue": str(v)}} for k, v in each["attributes"].items()],
        }

    return {"batches": [{"resource": {}, "scopeSpans": [{"spans": [*map(one, spans)]}, {"scope": {}}]}]}


def observations(spans):
    def one(each):
        return {
            "id": each["span_id"],
            "traceId": each["trace_id"],
            "parentObservationId": each["parent_id"],
            "type": "SPAN",
            "name": each["name"],
            "startTime": iso(each["start_time"]),
            "endTime": iso(each["end_time"]),
            "level": "ERROR" if each["status_code"] == "ERROR" else "DEFAULT",
            "metadata": json.dumps({"attributes": each["attributes"]}),
        }

    return [*map(one, spans)]


def phoenix_rows(spans):
    """A data frame has every column in every row."""
    keys = {key for each in spans for key in each["attributes"]}
    return [
        {"context.trace_id": each["trace_id"], "context.span_id": each["span_id"], "span_kind": "UNKNOWN"}
        | {key: each[key] or float("nan") for key in ("name", "parent_id", "status_code")}
        | {key: each[key] * 1000 for key in ("start_time", "end_time")}
        | {f"attributes.{key}": each["attributes"].get(key, float("nan")) for key in keys}
        for each in spans
    ]


def phoenix_columns(spans):
    rows = phoenix_rows(spans)
    return {key: {row["context.span_id"]: row[key] for row in rows} for key in rows[0]}


def pending(each):
    marks = {"logfire.span_type": "pending_span", "logfire.pending_parent_id": each["parent_id"] or "0" * 16}
    ids = {"span_id": f"f{each['span_id'][1:]}", "parent_id": each["span_id"]}
    return each | ids | {"end_time": each["start_time"], "attributes": each["attributes"] | marks}


STORES = {
    "jaeger": jaeger,
    "jaeger, one trace": lambda spans: jaeger(spans)["data"][0],
    "tempo": tempo,
    "tempo's second API": lambda spans: {"trace": {"resourceSpans": tempo(spans)["batches"]}},
    "langfuse's download": lambda spans: {"trace": {"id": "t"}, "observations": observations(spans)},
    "langfuse's API": lambda spans: {"data": observations(spans), "meta": {"page": 1, "totalPages": 1}},
    "langfuse, one a line": lambda spans: "\r\n".join(map(json.dumps, observations(spans))).encode("utf-16"),
    "phoenix's API": lambda spans: {"data": spans, "next_cursor": None},
    "phoenix's rows": phoenix_rows,
    "phoenix's columns": phoenix_columns,
    "start and end": lambda spans: [each | {"end_time": None, "attributes": {}} for each in spans] + spans,
    "logfire": lambda spans: [*map(pending, spans), *spans],
    "no root": lambda spans: [spans[0] | {"parent_id": "ff"}, *spans[1:]],
}


def read(shell, value):
    (run,) = rolecall.read(shell.write("spans", value if isinstance(value, bytes) else json.dumps(value)))
    return run


def tokens(run):
    return [(call.input_tokens, call.output_tokens) for call in events(run, "model_call")]


@pytest.mark.parametrize("status", ["ok", "error"])
@pytest.mark.parametrize("store", STORES)
def test_every_store_tells_the_same(shell, store, status):
    run = read(shell, STORES[store](trace(failed=status == "error")))
    assert (said(run), results(run), tokens(run)) == (SAID, [("desk", "pay", status)], [(10, 5)] * 2)
    assert (run.trace_id, events(run, "tool_call")[0].arguments) == ("ab" * 16, ORDER)
    assert codes({"roles": {"desk": {"tools": ["pay"]}}, "budget": {"tokens": 30}} | NEVER_SORRY, run) == set()


def flattened(prefix, role, content):
    return {f"{prefix}.role": role, f"{prefix}.content": content}


def openllmetry():
    call = {"gen_ai.completion.0.tool_calls.0.name": "pay", "gen_ai.completion.0.tool_calls.0.arguments": "{}"}
    model = {"llm.request.type": "chat", **flattened("gen_ai.prompt.0", "user", "Refund A1."), **USAGE}
    ran = {"traceloop.span.kind": "tool", "traceloop.entity.name": "pay"}
    ran["traceloop.entity.input"] = json.dumps({"args": [], "kwargs": ORDER})
    return model | call, ran, model | flattened("gen_ai.completion.0", "assistant", "Refunded.")


def adk():
    def model(part):
        request = {"contents": [{"role": "user", "parts": [{"text": "Refund A1."}]}]}
        response = {"content": {"role": "model", "parts": [{"text": "Hm.", "thought": True}, part]}}
        sides = {"gcp.vertex.agent.llm_request": request, "gcp.vertex.agent.llm_response": response}
        return {key: json.dumps(value) for key, value in sides.items()} | {"gen_ai.request.model": "m"} | USAGE

    ran = {OPERATION: "execute_tool", "gen_ai.tool.name": "pay", "gcp.vertex.agent.tool_call_args": json.dumps(ORDER)}
    return model({"function_call": {"name": "pay", "args": ORDER}}), ran, model({"text": "Refunded."})


def vercel():
    prompt = json.dumps([{"role": "user", "content": "Refund A1."}])
    model = {"ai.operationId": "ai.generateText.doGenerate", "ai.prompt.messages": prompt}
    model |= {"ai.usage.promptTokens": 10, "ai.usage.completionTokens": 5}
    ran = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "pay", "ai.toolCall.args": json.dumps(ORDER)}
    calls = json.dumps([{"toolCallId": "c1", "toolName": "pay", "input": "{}"}])
    return model | {"ai.response.toolCalls": calls}, ran, model | {"ai.response.text": "Refunded."}


def langfuse():
    def own(**fields):
        return {f"langfuse.observation.{key}": value for key, value in fields.items()}

    usage = {"input": 4, "input_cache_read": 6, "output": 2, "output_reasoning": 3, "total": 15}
    model = own(type="generation", input=[{"role": "user", "content": "Refund A1."}], usage_details=usage)
    asks = {"role": "assistant", "tool_calls": [{"function": {"name": "pay", "arguments": "{}"}}]}
    ran = own(type="tool", input=ORDER) | {"tool.name": "pay"}
    return model | own(output=asks), ran, model | own(output={"role": "assistant", "content": "Refunded."})


def openinference():
    model = {KIND: "LLM", **flattened("llm.input_messages.0.message", "user", "Refund A1.")}
    model |= {"llm.token_count.prompt": 10, "llm.token_count.completion": 2, "llm.token_count.total": 15}
    out, parts = "llm.output_messages.0.message", {}
    for number, (kind, words) in enumerate([("reasoning", "Hm."), ("text", "Refunded.")]):
        parts |= {f"{out}.contents.{number}.message_content.{k}": v for k, v in (("type", kind), ("text", words))}
    ran = {KIND: "TOOL", "tool.name": "pay", "input.value": str(ORDER)}
    return model | {f"{out}.tool_calls.0.tool_call.function.name": "pay"}, ran, model | parts


@pytest.mark.parametrize("convention", [openllmetry, adk, vercel, langfuse, openinference])
def test_every_convention_tells_the_same(shell, convention):
    spans = [span(n + 2, 1, 2 * n + 2, 2 * n + 3, attributes) for n, attributes in enumerate(convention())]
    run = read(shell, agent(*spans))
    assert (said(run), results(run), tokens(run)) == (SAID, [("desk", "pay", "ok")], [(10, 5)] * 2)
    assert events(run, "tool_call")[0].arguments == ORDER
    assert "rule" in codes(NEVER_PAY, read(shell, agent(spans[0], spans[2])))


def test_messages_may_be_in_events(shell):
    choice = {"name": "gen_ai.choice", "attributes": {"message": '[{"text": "Refu"}]', "finish_reason": "max_tokens"}}
    run = read(shell, agent(span(2, 1, 2, 3, {OPERATION: "chat"}) | {"events": [choice]}))
    assert (said(run), faults(run)) == ([("desk", "Refu")], ["truncated"])


ANSWER = span(2, 1, 2, 3, chat(message(TEXT)))


@pytest.mark.parametrize(
    ("spans", "words"),
    [
        (agent(ANSWER, span(3, 1, 4, 5, {OPERATION: "wire_money"})), "wire_money"),
        (agent(ANSWER, span(3, 1, 4, 5, {KIND: "UNKNOWN"}, "wire_money")), "wire_money"),
        (agent(span(2, 1, 2, 3, chat(message(TEXT, {"type": "wire_money", "content": "9000"})))), "wire_money"),
        (agent(ANSWER, span(3, 7, 4, 5, {}, "GET")), "the parent 0000000000000007 of span"),
        ([span(3, 7, 4, 5, tool("lookup"))], "is missing"),
        ({"data": agent(ANSWER), "next_cursor": "abc"}, "one page"),
        ({"data": observations(agent(ANSWER)), "meta": {"page": 1, "totalPages": 2}}, "one page"),
    ],
)
def test_what_is_unknown_or_missing_is_named_and_proves_nothing(shell, spans, words):
    run = read(shell, spans)
    assert words in run.stop.detail and "9000" not in str(said(run))
    assert codes(NEVER_PAY, run) == codes(NEVER_SORRY, run) == {"unproven"}


def test_a_span_that_only_started_is_refused(shell):
    with pytest.raises(rolecall.RolecallError, match=r"0000000000000003 .* has no start or no end"):
        read(shell, agent(ANSWER, pending(span(3, 1, 4, 5, tool()))))


def test_a_langfuse_trace_without_its_observations_is_refused(shell):
    with pytest.raises(rolecall.RolecallError, match="export the trace with its spans"):
        read(shell, {"data": [{"id": "t", "htmlPath": "/t", "observations": ["o1"]}]})


def test_embeddings_and_failed_requests_count_their_tokens(shell):
    embeds = span(3, 1, 4, 5, {KIND: "EMBEDDING", "llm.token_count.prompt": 900})
    failures = [
        span(n, 1, n + 2, n + 3, {OPERATION: "chat"} | usage, failed=True) for n, usage in ((4, USAGE), (6, {}))
    ]
    run = read(shell, agent(ANSWER, embeds, *failures))
    assert tokens(run) == [(10, 5), (900, 0), (10, 5)]
    assert (said(run)[1], faults(run)) == (("desk", None), ["failed"])


def test_every_choice_counts(shell):
    choices = message({"type": "text", "content": "sorry"}, finish_reason="length"), message(PAY), message(TEXT)
    run = read(shell, agent(span(2, 1, 2, 3, chat(*choices))))
    assert faults(run) == ["truncated"] and "rule" in codes(NEVER_SORRY, run) & codes(NEVER_PAY, run)


RAW = {"object": "response", "status": "incomplete", "output": [{"type": "web_search_call", "id": "w"}]}
SERVER = [
    {"type": "server_tool_call", "id": "s", "name": "web_search"},
    {"type": "server_tool_call_response", "id": "s"},
]


@pytest.mark.parametrize(
    ("model", "fault"),
    [(chat(message(*SERVER, TEXT)), []), (chat(message(TEXT), **{"output.value": json.dumps(RAW)}), ["truncated"])],
)
def test_a_tool_that_the_provider_ran_is_a_call(shell, model, fault):
    run = read(shell, agent(span(2, 1, 2, 3, model)))
    assert (said(run), results(run), faults(run)) == (SAID, [("desk", "web_search", "ok")], fault)
    assert events(run, "tool_call")[0].hosted


def test_a_call_that_was_printed_as_text_is_a_call_and_the_next_prompt_has_its_result(shell):
    printed = {"type": "text", "content": "ResponseFunctionToolCall(call_id='c1', name='pay', type='function_call')"}
    sent = [message({"type": "tool_call_response", "id": "c1", "response": "Error: no"}, role="tool")]
    last = chat(message(TEXT), **{"gen_ai.input.messages": json.dumps(sent)})
    run = read(shell, agent(span(2, 1, 2, 3, chat(message(printed))), span(3, 1, 4, 5, last)))
    assert (said(run), results(run)) == (SAID, [("desk", "pay", "error")])


def test_what_an_attribute_limit_cut_is_not_kept(shell):
    cut = {"gen_ai.tool.call.arguments": '{"note": "abc", "amo', "gen_ai.tool.call.result": "It went well. We are"}
    run = read(shell, agent(span(2, 1, 2, 3, tool(**cut))))
    assert (events(run, "tool_call")[0].arguments, events(run, "tool_result")[0].content) == (None, None)


@pytest.mark.parametrize(
    "output",
    [{"content": [], "isError": True}, {"type": "tool", "content": "no", "tool_call_id": "c", "status": "error"}],
)
def test_a_failure_that_only_the_result_states_counts(shell, output):
    run = read(shell, agent(span(2, 1, 2, 3, tool(**{"gen_ai.tool.call.result": json.dumps(output)}))))
    assert results(run) == [("desk", "pay", "error")]


def test_one_call_that_two_spans_show_is_one(shell):
    server = {"mcp.method.name": "tools/call"}
    spans = agent(
        span(2, 1, 2, 9, chat(message(PAY)), "framework"),
        span(3, 2, 3, 8, {OPERATION: "chat"}, "sdk"),
        span(4, 1, 10, 19, tool("bank_pay")),
        span(5, 4, 11, 18, {}, "POST"),
        span(6, 5, 12, 17, server, "tools/call pay", failed=True),
        span(7, 1, 20, 29, chat(message(TEXT)), "framework"),
        span(8, 1, 21, 28, chat(message(TEXT)), "sdk"),
    )
    run = read(shell, spans)
    assert (said(run), results(run), tokens(run)) == (SAID, [("desk", "pay", "error")], [(10, 5)] * 2)
    assert [(call.alias, call.arguments) for call in events(run, "tool_call")] == [("bank_pay", ORDER)]


def test_calls_that_only_look_alike_are_each_counted(shell):
    retried = [span(2, 1, 2, 9, tool()), span(3, 2, 3, 4, tool(), failed=True), span(4, 2, 5, 6, tool())]
    at_once = [span(n, 1, 10, 11, chat(message(TEXT))) for n in (5, 6)]
    within = [span(7, 6, 10, 11, tool("ask")), span(8, 7, 10, 11, chat(message(TEXT)))]
    run = read(shell, agent(*retried, *at_once, *within))
    assert ([status for _, name, status in results(run) if name == "pay"], len(tokens(run))) == (["error", "ok"], 3)


def test_plumbing_is_no_agent(shell):
    names = ("RunnableAssign<agent_scratchpad>", "ToolsAgentOutputParser")
    runnables = [span(n, 1, n, n + 1, {KIND: "AGENT"}, name) for n, name in enumerate(names, 4)]
    others = [
        span(n, None, n, n + 1, {OPERATION: "invoke_agent", "gen_ai.agent.name": name})
        for n, name in enumerate(("user_proxy", "DiGraphStopAgent"), 100)
    ]
    assert senders(read(shell, agent(ANSWER, *runnables, *others))) == ["user", "desk", "user"]


def test_a_langgraph_node_speaks_for_its_subgraph_and_runs_tools_for_whoever_asked(shell):
    def node(id, parent, start, end, path, **more):
        name = path.split("|")[-1]
        metadata = json.dumps({"langgraph_node": name, "langgraph_checkpoint_ns": path})
        return span(id, parent, start, end, {KIND: "CHAIN", "metadata": metadata} | more, name)

    written = json.dumps({"messages": [{"type": "ai", "content": "Filed."}]})
    spans = [
        span(1, None, 1, 99, {KIND: "AGENT"}, "my_agent"),
        node(2, 1, 2, 20, "desk"),
        *(node(3, 2, 3, 6, "desk|model"), span(4, 3, 4, 5, chat(message(PAY)))),
        *(node(5, 2, 7, 10, "desk|tools"), span(6, 5, 8, 9, tool())),
        *(node(7, 2, 11, 14, "desk|model"), span(8, 7, 12, 13, chat(message(TEXT)))),
        node(9, 1, 21, 22, "clerk", **{"output.value": written}),
    ]
    run = read(shell, spans)
    assert (said(run), results(run)) == ([*SAID, ("clerk", "Filed.")], [("desk", "pay", "ok")])
    assert [step.name for step in events(run, "step")] == ["desk", "model", "tools", "model", "clerk"]


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({OPERATION: "agent_handoff", "gen_ai.handoff.to_agent": "billing"}, "agent_handoff"),
        ({KIND: "TOOL"}, "handoff to billing"),
        (tool("transfer_to_agent", **{"gen_ai.tool.call.arguments": '{"agent_name": "billing"}'}), "execute_tool"),
    ],
)
def test_a_handoffs_span_is_a_handoff_and_no_tool_call(shell, attributes, name):
    run = read(shell, agent(span(2, 1, 2, 3, attributes, name)))
    assert [(each.recipient, each.handoff) for each in events(run, "message")] == [("billing", True)]
    assert events(run, "tool_call") == []


def test_an_agent_that_repeats_the_calls_of_the_one_within_it_adds_none(shell):
    attributes = {OPERATION: "invoke_agent", "gen_ai.agent.name": "team"}
    outer = span(9, None, 1, 99, attributes | {"gen_ai.output.messages": json.dumps([message(PAY), message(TEXT)])})
    inner, *rest = trace()
    run = read(shell, [outer, inner | {"parent_id": outer["span_id"]}, *rest])
    assert [(call.role, call.tool) for call in events(run, "tool_call")] == [("desk", "pay")]


@pytest.mark.parametrize(
    ("change", "words"),
    [({"attributes": chat(**{"gen_ai.usage.input_tokens": "n/a"})}, "count of tokens"), ({"end_time": "noon"}, "time")],
)
def test_a_bad_number_is_refused_with_its_span(shell, change, words):
    with pytest.raises(rolecall.RolecallError, match=f"spans:1: .*0000000000000002.*{words}"):
        read(shell, agent(ANSWER | change))
