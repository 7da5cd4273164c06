"""A Run as OpenTelemetry spans."""

import json
import sys
import time
from datetime import datetime

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import rolecall
from support import FIXTURES, call, check, codes, run_of, say

NEVER_PAY = {"rules": [{"never": {"tool": "pay"}}]}
NEVER_SORRY = {"rules": [{"never": {"contains": "sorry"}}]}


def read(shell, spans):
    return rolecall.read(shell.write("spans.json", json.dumps(spans)))


@pytest.fixture
def export(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)  # the spans stay in memory

    def spans(run, verdict=None, longest=None, **options):
        provider, memory = TracerProvider(span_limits=SpanLimits(max_attribute_length=longest)), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(memory))
        rolecall.export(run, verdict, provider, **options)
        return [json.loads(each.to_json()) for each in memory.get_finished_spans()]

    return spans


@pytest.mark.parametrize(
    "path", [*sorted((FIXTURES / "saved").iterdir()), FIXTURES / "format1/run.json"], ids=lambda path: path.name
)
def test_an_exported_run_reads_back_as_it_was(shell, export, path):
    (run,) = rolecall.read(path)
    (back,) = read(shell, export(run))
    assert back.model_dump(exclude={"trace_id"}) == run.model_dump(exclude={"trace_id"})


def test_the_exported_tree_has_the_verdict_and_no_secret(export):
    inside = [{"kind": "model_call", "role": "desk", "model": "m"}, *call("desk", "pay", to="ann@example.com")]
    inside.append(say("desk", content="Paid ORDER-7 for ann@example.com."))
    run = run_of({"kind": "step", "name": "crew"}, [each | {"parent": "crew#1"} for each in inside])
    spans = export(run, check(NEVER_PAY, run), redact=[r"ORDER-\d"])
    names = {each["context"]["span_id"]: each["name"] for each in spans}
    assert {each["name"]: names.get(each["parent_id"]) for each in spans} == {
        "invoke_workflow run": None,
        "workflow_step crew": "invoke_workflow run",
        "invoke_agent desk": "workflow_step crew",
        "chat m": "invoke_agent desk",
        "execute_tool pay": "invoke_agent desk",
    }
    assert spans[-1]["attributes"]["rolecall.verdict"] == "fail"
    assert "ann@" not in json.dumps(spans) and "ORDER-7" not in json.dumps(spans)


def test_an_export_that_lost_something_does_not_pass(shell, export):
    run = run_of(call("desk", "pay"), say("desk", content="Well. " * 200 + "sorry"))
    assert codes(NEVER_SORRY, read(shell, export(run, longest=600))[0]) == {"unproven"}
    with pytest.raises(rolecall.RolecallError, match="1 of the 3 events"):
        read(shell, [each for each in export(run) if each["name"] != "execute_tool pay"])


def test_export_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    with pytest.raises(rolecall.RolecallError, match=r"rolecall\[otel\]"):
        rolecall.export(run_of(say("desk")))


def test_no_global_telemetry_is_changed(shell):
    source = """
import sys, rolecall
export = rolecall.export
print("opentelemetry" in sys.modules)
export(rolecall.Run(events=[]))
from opentelemetry import trace
print(type(trace.get_tracer_provider()).__name__)
"""
    assert shell.python("-c", source).out.split() == ["False", "ProxyTracerProvider"]


@pytest.mark.parametrize("form", [lambda span: span, lambda span: span.get_span_context(), trace.set_span_in_context])
def test_runs_join_the_requests_trace_and_read_back_apart(shell, export, form):
    runs = [run_of(say(role), id=role) for role in ("desk", "billing")]
    with TracerProvider().get_tracer("web").start_as_current_span("POST /refunds") as request:
        spans = [each for run in runs for each in export(run, parent=form(request))]
        (alone, _) = export(runs[0])
    ids = json.loads(request.to_json())["context"]
    assert {each["context"]["trace_id"] for each in spans} == {ids["trace_id"]} != {alone["context"]["trace_id"]}
    assert [each["parent_id"] for each in spans if each["name"] == "invoke_workflow run"] == [ids["span_id"]] * 2
    for file in (spans, [*spans, json.loads(request.to_json())]):
        assert [(run.id, run.stop.reason) for run in read(shell, file)] == [(run.id, "completed") for run in runs]
    with pytest.raises(rolecall.RolecallError, match="parent is an OpenTelemetry span or context, not str"):
        export(runs[0], parent="0af7")


def test_spans_have_the_provider_the_true_duration_the_ending_the_tenant_and_the_cost(export):
    from openai import OpenAI

    def slow(request):
        time.sleep(0.2)
        return {"fail": "truncated"}

    with rolecall.capture(script=slow, tenant="acme", whole=True) as recorder:
        recorder.step("start")
        OpenAI(base_url="http://127.0.0.1:9/v1").chat.completions.create(
            model="gpt-4.1-mini", messages=[{"role": "user", "content": "Go."}]
        )
        recorder.message("desk", "Half a", fault="truncated")
        recorder.stop("error")
    (asked,) = [event for event in recorder.run.events if event.kind == "model_call"]
    asked.usd = 0.25
    spans = {each["name"]: each for each in export(recorder.run)}
    chat, root = spans["chat gpt-4.1-mini"], spans["invoke_workflow run"]
    took = datetime.fromisoformat(chat["end_time"]) - datetime.fromisoformat(chat["start_time"])
    assert took.total_seconds() == pytest.approx(asked.seconds, abs=1e-3) and asked.seconds >= 0.2
    assert (chat["kind"], chat["attributes"]["gen_ai.response.finish_reasons"]) == ("SpanKind.CLIENT", ["length"])
    assert chat["attributes"]["gen_ai.provider.name"] == "openai"
    (message,) = json.loads(spans["invoke_agent desk"]["attributes"]["gen_ai.output.messages"])
    assert message["finish_reason"] == "length"
    assert [root["attributes"][key] for key in ("rolecall.tenant", "rolecall.usd")] == ["acme", 0.25]


@pytest.mark.parametrize(
    ("stop", "contract", "error"),
    [("completed", None, None), ("error", None, "error"), ("completed", NEVER_PAY, "contract"), ("budget", {}, None)],
)
def test_a_failed_run_has_an_error_status(export, stop, contract, error):
    run = run_of(call("desk", "pay"), say("desk"), stop=stop)
    root = export(run, None if contract is None else check(contract | {"stop": [stop]}, run))[-1]
    assert (root["status"]["status_code"], root["attributes"].get("error.type")) == (
        "ERROR" if error else "UNSET",
        error,
    )


def test_a_batch_processor_drops_no_span_of_a_long_run():
    from threading import Event

    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    class Slow(InMemorySpanExporter):
        def export(self, spans):
            Event().wait(0.05)
            return super().export(spans)

    provider, collector = TracerProvider(), Slow()
    provider.add_span_processor(BatchSpanProcessor(collector, max_queue_size=600))
    rolecall.export(rolecall.Run(events=[rolecall.Message(sender="clerk", content="Hi.")] * 2000), None, provider)
    provider.shutdown()
    assert len(collector.get_finished_spans()) == 2001
