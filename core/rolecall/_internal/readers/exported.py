"""The attributes by which an exported Run comes back as it was. Text lives in the GenAI attributes alone."""

import json
from collections.abc import Sequence
from typing import Any

from rolecall._internal.readers.span_files import TraceSpan
from rolecall._internal.values import as_text, parse_json
from rolecall.run import Run, _AnyEvent

RUN = "rolecall.run"

_BODIES = {
    "message": ("content", "gen_ai.output.messages"),
    "tool_call": ("arguments", "gen_ai.tool.call.arguments"),
    "tool_result": ("content", "gen_ai.tool.call.result"),
}
_ENDINGS = {None: "stop", "truncated": "length", "refused": "content_filter"}  # by a message's fault


def run_attributes(run: Run) -> dict[str, Any]:
    return {RUN: run.model_dump_json(exclude={"events"}), "rolecall.events": len(run.events)}


def event_attributes(index: int, event: _AnyEvent) -> dict[str, Any]:
    fields, attributes = event.model_dump(mode="json"), {}
    name, key = _BODIES.get(event.kind, ("", ""))
    if (body := fields.pop(name, None)) is not None:
        if event.kind == "message":
            role = "user" if fields["sender"] == "user" else "assistant"
            ending = _ENDINGS.get(event.fault, "error")
            body = [{"role": role, "parts": [{"type": "text", "content": body}], "finish_reason": ending}]
        attributes[key] = json.dumps(body, ensure_ascii=False) if event.kind == "tool_call" else as_text(body)
        fields["length"] = len(attributes[key])
    return attributes | {f"rolecall.event.{index}": as_text(fields)}


def _event(span: TraceSpan, text: str) -> dict[str, Any]:
    if not isinstance(fields := parse_json(text), dict):
        raise ValueError(f"an attribute of span {span} was cut short")
    if (length := fields.pop("length", None)) is not None:
        name, key = _BODIES[fields["kind"]]
        # A collector may drop or shorten the text, and then what is left of it proves nothing.
        if isinstance(body := span.get(key), str) and len(body) == length:
            value: Any = body if fields["kind"] == "tool_result" else json.loads(body)
            fields[name] = value[0]["parts"][0]["content"] if fields["kind"] == "message" else value
    return fields


def run(root: TraceSpan, spans: Sequence[TraceSpan]) -> Run:
    if not isinstance(fields := parse_json(root.get(RUN)), dict):
        raise ValueError(f"an attribute of span {root} was cut short")
    events = {
        int(key.rpartition(".")[2]): _event(span, text)
        for span in spans
        for key, text in span.attributes.items()
        if key.startswith("rolecall.event.")
    }
    if len(events) != (count := int(root.get("rolecall.events"))):
        raise ValueError(f"trace {root.trace} has {len(events)} of the {count} events that were exported")
    fields["trace_id"] = fields.get("trace_id") or root.trace
    return Run.model_validate({**fields, "events": [events[index] for index in range(count)]})
