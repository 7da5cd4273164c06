import json
from datetime import UTC, datetime

import pytest

import rolecall
from support import codes, events, faults, installed, results, said, senders

EPOCH = 1_750_000_000
SAID = [("user", "Refund A1."), ("desk", "Refunded.")]
NEVER_PAY = {"rules": [{"never": {"tool": "pay"}}]}
NEVER_SORRY = {"rules": [{"never": {"contains": "sorry"}}]}


def span(id, parent, name, start, end, attributes):
    times = {"start_time": (EPOCH + start) * 10**9, "end_time": (EPOCH + end) * 10**9}
    return {"trace_id": "t1", "span_id": id, "parent_span_id": parent, "name": name, **times, "attributes": attributes}


def genai():
    def does(operation, **more):
        return {"gen_ai.operation.name": operation} | {f"gen_ai.{k.replace('_', '.')}": v for k, v in more.items()}

    def one(role, **part):
        return json.dumps([{"role": role, "parts": [part]}])

    task = one("user", type="text", content="Refund A1.")
    asks, done = one("assistant", type="tool_call", name="pay"), one("assistant", type="text", content="Refunded.")
    return [
        span("a1", None, "invoke_workflow refund", 0, 9, does("invoke_workflow")),
        span("a2", "a1", "invoke_agent desk", 1, 8, does("invoke_agent", agent_name="desk")),
        span("a3", "a2", "chat", 2, 3, does("chat", input_messages=task, output_messages=asks)),
        span("a4", "a2", "execute_tool pay", 4, 5, does("execute_tool", tool_call_arguments='{"order": "A1"}')),
        span("a5", "a2", "chat", 6, 7, does("chat", output_messages=done)),
    ]


def openinference():
    kind, out = "openinference.span.kind", "llm.output_messages.0.message"
    task = {"llm": {"input_messages": [{"message": {"role": "user", "content": "Refund A1."}}]}}
    return [
        span("a1", None, "refund", 0, 9, {kind: "AGENT"}),
        span("a2", "a1", "desk", 1, 8, {kind: "AGENT"}),
        span("a3", "a2", "llm", 2, 3, {kind: "LLM", **task, f"{out}.tool_calls.0.tool_call.function.name": "pay"}),
        span("a4", "a2", "pay", 4, 5, {kind: "TOOL", "input.value": '{"order": "A1"}'}),
        span("a5", "a2", "llm", 6, 7, {kind: "LLM", f"{out}.content": "Refunded."}),
    ]


def otlp(spans):
    def typed(value):
        if isinstance(value, dict):
            return {"kvlistValue": {"values": [{"key": key, "value": typed(item)} for key, item in value.items()]}}
        return {"arrayValue": {"values": [*map(typed, value)]}} if isinstance(value, list) else {"stringValue": value}

    spans = [
        {"traceId": each["trace_id"], "spanId": each["span_id"], "parentSpanId": each["parent_span_id"] or ""}
        | {"startTimeUnixNano": str(each["start_time"]), "endTimeUnixNano": str(each["end_time"])}
        | {"name": each["name"], "attributes": typed(each["attributes"])["kvlistValue"]["values"]}
        for each in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def python_sdk(each):
    times = {key: datetime.fromtimestamp(each[key] / 1e9, UTC).isoformat() for key in ("start_time", "end_time")}
    ids = {"context": {key: each[key] for key in ("trace_id", "span_id")}, "parent_id": each["parent_span_id"]}
    return json.dumps({"name": each["name"], **ids, **times, "attributes": each["attributes"], "events": []}, indent=4)


def javascript_sdk(each):
    ids = {"traceId": each["trace_id"], "id": each["span_id"], "parentSpanContext": {"spanId": each["parent_span_id"]}}
    times = {"timestamp": each["start_time"] / 1000, "duration": (each["end_time"] - each["start_time"]) / 1000}
    return {"name": each["name"], **ids, **times, "attributes": each["attributes"]}


FORMS = {
    "flat": list,
    "backwards, and sent twice": lambda spans: {"spans": spans[::-1] * 2},
    "otlp": otlp,
    "otlp batches": lambda spans: "\n".join(json.dumps(otlp([each])) for each in spans[::-1]),
    "python": lambda spans: "\n".join(map(python_sdk, spans)),
    "javascript": lambda spans: [*map(javascript_sdk, spans)],
}


def read(shell, value):
    return rolecall.read(shell.write("spans", value))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("spans", [genai, openinference])
def test_every_form_and_convention_tells_the_same(shell, spans, form):
    (run,) = read(shell, FORMS[form](spans()))
    assert (said(run), results(run)) == (SAID, [("desk", "pay", "ok")])
    assert [each.arguments for each in events(run, "tool_call")] == [{"order": "A1"}]
    assert codes({"roles": {"desk": {"tools": ["pay"]}}} | NEVER_SORRY, run) == set()
    assert codes({"stop": ["completed"]}, run) == {"unproven"}


def test_each_trace_and_each_outermost_workflow_is_a_run(shell):
    other = [each | {"trace_id": "t2"} for each in genai()]
    noise = span("a1", None, "GET /health", 0, 1, {}) | {"trace_id": "t3"}
    assert [run.trace_id for run in read(shell, [*genai(), noise, *other])] == ["t1", "t2"]
    twice = [
        each | {"span_id": n + each["span_id"], "parent_span_id": n + up if (up := each["parent_span_id"]) else "top"}
        for n in "12"
        for each in genai()
    ]
    assert [said(run) for run in read(shell, [span("top", None, "POST", 0, 9, {}), *twice])] == [SAID, SAID]


def test_spans_without_content_prove_no_text_rule(shell):
    spans = genai()
    del spans[4]["attributes"]["gen_ai.output.messages"]
    assert codes(NEVER_SORRY, read(shell, spans)[0]) == {"unproven"}


@pytest.mark.parametrize("contract", [NEVER_SORRY, {"roles": {"desk": {}}}])
def test_spans_without_agents_prove_nothing_about_them(shell, contract):
    spans = genai()
    spans[1]["attributes"] = {}
    assert codes(contract, read(shell, spans)[0]) == {"unproven"}


@pytest.mark.parametrize("attributes", [{}, {"acme.span.kind": "TOOL"}, {"gen_ai.operation.name": "ponder"}])
@pytest.mark.parametrize("kept", [0, 1])
def test_spans_in_an_unknown_convention_are_refused(shell, attributes, kept):
    spans = [*genai()[:kept], *(each | {"attributes": attributes} for each in genai()[kept:])]
    with pytest.raises(rolecall.RolecallError, match=r"invoke_agent desk.* in a convention that Rolecall knows"):
        read(shell, spans)


def test_a_span_in_an_unknown_convention_among_known_ones_proves_nothing(shell):
    (run,) = read(shell, [*genai(), span("a6", "a2", "wire", 5, 6, {"mlflow.spanType": '"TOOL"'})])
    assert "a6 (wire)" in run.stop.detail and codes({"rules": [{"never": {"tool": "wire"}}]}, run) == {"unproven"}


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([("desk", "billing"), ("billing", None)], [None]),
        ([("desk", "billing")], ["unrouted"]),
        ([("desk", "user")], [None]),
        ([("desk", "ghost"), ("billing", None)], ["unrouted"]),
        ([("billing", None), ("desk", "billing"), ("legal", None)], ["unrouted"]),
        ([("desk", "billing"), ("legal", "billing"), ("billing", None)], ["unrouted", None]),
    ],
)
def test_a_handoff_in_spans_that_nobody_took_up_is_unrouted(shell, turns, expected):
    spans = genai()[:1]
    for number, (agent, target) in enumerate(turns):
        start, operation = 3 * number, "gen_ai.operation.name"
        spans.append(span(f"b{number}", "a1", f"invoke_agent {agent}", start, start + 2, {operation: "invoke_agent"}))
        if target:
            tool = {operation: "execute_tool", "gen_ai.tool.call.arguments": "{}"}
            spans.append(span(f"c{number}", f"b{number}", f"transfer_to_{target}", start + 1, start + 2, tool))
    (run,) = read(shell, spans)
    assert [message.fault for message in events(run, "message") if message.handoff] == expected


def test_a_tool_without_a_span_does_not_escape(shell):
    spans = genai()
    assert codes(NEVER_PAY, read(shell, spans[:2])[0]) == {"unproven"}
    assert "rule" in codes(NEVER_PAY, read(shell, [*spans[:3], spans[4]])[0])
    assert codes(NEVER_PAY, read(shell, [*spans[:2], spans[4]])[0]) == set()


def test_errors(shell):
    (run,) = read(shell, [each | {"status": {"code": 2, "message": "boom"}} for each in genai()])
    assert (run.stop.reason, results(run), faults(run)) == ("error", [("desk", "pay", "error")], ["failed"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"parent_span_id": "a4"}, "cycle: a2 (invoke_agent desk) -> a4 (execute_tool pay) -> a2"),
        ({"span_id": "a3"}, "two different spans have the id a3"),
        ({"end_time": None}, "a2 (invoke_agent desk) has no start or no end"),
    ],
)
def test_a_broken_trace_is_named_and_hides_no_other(shell, change, words):
    spans = genai()
    spans[1] |= change
    done = shell("show", shell.write("spans", spans + [each | {"trace_id": "t2"} for each in genai()]), "--json")
    done.refused(words)
    assert [run["trace_id"] for run in done.lines if "events" in run] == ["t2"]


def test_a_workflow_without_its_caller_has_no_stop_reason(shell):
    spans = genai()
    spans[0]["attributes"]["mastra.workflow_run.status"] = "success"
    assert read(shell, spans)[0].stop.reason == "completed"
    spans[0]["parent_span_id"] = "gone"
    stop = read(shell, spans)[0].stop
    assert stop.reason == "unknown" and "parent gone" in stop.detail


AUTOGEN = """
import asyncio
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter()))
trace.set_tracer_provider(provider)
for _ in range(2):
    agents = [AssistantAgent(name, ReplayChatCompletionClient(["Yes."])) for name in ("desk", "billing")]
    asyncio.run(RoundRobinGroupChat(agents, max_turns=2).run(task="Go."))
"""


@pytest.mark.needs("autogen")
def test_the_many_traces_of_one_autogen_run_are_one_run(shell):
    if not installed("autogen-agentchat>=0.7"):
        pytest.skip("0.5.7 writes its spans in another convention")
    shell.env.pop("OTEL_SDK_DISABLED", None)  # the spans go to standard output alone
    assert [senders(run) for run in read(shell, shell.python("-c", AUTOGEN).out)] == [["desk", "billing"]] * 2
