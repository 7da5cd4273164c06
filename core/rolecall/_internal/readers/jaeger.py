"""The traces that Jaeger's UI downloads and its query API returns."""

from typing import Any


def is_span(value: dict[str, Any]) -> bool:
    return {"traceID", "spanID"} <= value.keys()


def flat(span: dict[str, Any]) -> dict[str, Any]:
    """The same span with OpenTelemetry's names. Jaeger counts microseconds, and keeps the status among the tags."""
    tags = _fields(span.get("tags"))
    references = sorted(span.get("references") or (), key=lambda each: each.get("refType") != "CHILD_OF")
    parents = [each["spanID"] for each in references if each.get("traceID", span["traceID"]) == span["traceID"]]
    failed = str(tags.get("error")).lower() == "true"
    start, duration = span.get("startTime"), span.get("duration")
    if not all(isinstance(each, int | None) for each in (start, duration)):
        raise ValueError(f"the startTime or duration of span {span['spanID']} is not a whole number")
    logs = [_fields(log.get("fields")) for log in span.get("logs") or ()]
    return {
        "trace_id": span["traceID"],
        "span_id": span["spanID"],
        "parent_id": parents[0] if parents else span.get("parentSpanID"),
        "name": span.get("operationName", ""),
        "start_time": start,
        "end_time": None if start is None or duration is None else start + duration,
        "status_code": "ERROR" if failed else tags.get("otel.status_code"),
        "status_message": tags.get("otel.status_description"),
        "attributes": tags,
        "events": [{"name": fields.get("event"), "attributes": fields} for fields in logs],
        "links": [{"trace_id": each.get("traceID")} for each in references],
    }


def _fields(pairs: list[dict[str, Any]] | None) -> dict[str, Any]:
    return {pair["key"]: pair.get("value") for pair in pairs or ()}
