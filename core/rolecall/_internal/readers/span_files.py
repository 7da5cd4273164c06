"""Spans as files hold them (OTLP JSON, an SDK's dump, a store's export), brought into one shape."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from rolecall._internal.readers import jaeger, langfuse
from rolecall._internal.values import parse_json

When = tuple[int, int]  # a time, and a place in the tree for what a coarse clock gives the same time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TRACE = ("traceId", "trace_id", "context.trace_id", "context.traceId")
_ID = ("spanId", "span_id", "context.span_id", "context.spanId")
_PARENT = ("parentSpanId", "parent_span_id", "parentId", "parent_id", "parentSpanContext.spanId", "parent.span_id")
# The keys under which OTLP, Tempo, Jaeger, Phoenix and Langfuse keep spans, or more of these keys.
_HOLDERS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "instrumentationLibrarySpans"),
    *("spans", "observations", "data", "trace", "traces", "result"),
)
# Phoenix gives any span that is not OpenInference's the kind UNKNOWN.
_TRANSPORT_KIND = re.compile(
    r"(?:span_?kind[._])?(?:internal|client|server|producer|consumer|unspecified|unknown)", re.I
)
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


@dataclass(eq=False)
class TraceSpan:
    trace: str
    id: str
    parent_id: str | None
    name: str
    start: int | None  # nanoseconds
    end: int | None
    error: str | None
    attributes: dict[str, Any]
    links: list[str]  # the ids of other traces
    events: list[tuple[str, dict[str, Any]]]  # the name and the attributes of each
    alias: str | None = None  # of a tool, if another span of the same call named it otherwise
    children: list["TraceSpan"] = field(default_factory=list, repr=False)

    def get(self, *keys: str) -> Any:
        """The first of these attributes that the span has."""
        return next((value for key in keys if (value := self.attributes.get(key)) is not None), None)

    def __str__(self) -> str:
        return f"{self.id} ({self.name})"


def by_time(span: TraceSpan) -> tuple[int, int, str]:
    return span.start or 0, span.end or 0, span.id


def below(tops: Iterable[TraceSpan]) -> Iterator[TraceSpan]:
    waiting = list(tops)[::-1]
    while waiting:
        yield (span := waiting.pop())
        waiting += span.children[::-1]


def moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


def nanoseconds(at: datetime) -> int:
    return ((at if at.tzinfo else at.replace(tzinfo=UTC)) - _EPOCH) // timedelta(microseconds=1) * 1000


def _pick(dump: dict[str, Any], *paths: str) -> Any:
    for path in paths:
        outer, _, inner = path.partition(".")
        within = dump.get(outer)
        value = dump.get(path, within.get(inner) if inner and isinstance(within, dict) else None)
        if value is not None and value == value:  # a table has NaN where a cell is empty
            return value
    return None


def _is_span(value: dict[str, Any]) -> bool:
    """Records of many kinds have a name, an id and a trace id. A span has a span id, or attributes."""
    if jaeger.is_span(value) or langfuse.is_observation(value):
        return True
    has_id = _pick(value, *_ID) is not None or ("id" in value and "attributes" in value)
    return "name" in value and has_id and _pick(value, *_TRACE) is not None


def _held(value: Any) -> list[Any]:
    """What an envelope holds. A data frame that pandas wrote by columns holds its rows."""
    if isinstance(columns := value.get("context.trace_id"), dict):
        return [{name: cells.get(row) for name, cells in value.items() if isinstance(cells, dict)} for row in columns]
    inner: Any = next((value[key] for key in _HOLDERS if value.get(key) and isinstance(value[key], list | dict)), [])
    return inner if isinstance(inner, list) else [inner]


def holds_spans(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_marked = "resourceSpans" in value or "resource_spans" in value or langfuse.is_trace(value)
    return is_marked or _is_span(value) or any(map(holds_spans, _held(value)))


def has_more_pages(values: Sequence[Any]) -> bool:
    """Whether these answers of Phoenix's or Langfuse's API leave a page of their list out."""
    pages = _pick(values[-1], "meta.totalPages", "meta.total_pages") or 1
    return bool(_pick(values[-1], "next_cursor", "meta.cursor")) or int(pages) > len(values)


def spans_in(value: Any) -> Iterator[TraceSpan]:
    if not isinstance(value, dict):
        raise ValueError(f"it has {value!r:.40} where a span should be; export the trace with its spans")
    if jaeger.is_span(value):
        yield _span(jaeger.flat(value))
    elif langfuse.is_observation(value):
        yield _span(langfuse.flat(value))
    elif held := _held(value):
        # Langfuse's download has the trace beside its observations.
        session = langfuse.session_of(value["trace"] if isinstance(value.get("trace"), dict) else value)
        for span in (span for each in held for span in spans_in(each)):
            span.attributes |= session
            yield span
    elif _pick(value, *_ID, "name") is not None and not ("spans" in value or "observations" in value):
        yield _span(value)
    elif value and not value.keys() & {*_HOLDERS, "resource", "scope", "instrumentationLibrary"}:
        raise ValueError(f"an object with the keys {', '.join(value):.80} stands where a span should be")


def _span(dump: dict[str, Any]) -> TraceSpan:
    trace, own = _identifier(_pick(dump, *_TRACE)), _identifier(_pick(dump, *_ID, "id"))
    if not (trace and own):
        raise ValueError(f"the span {dump.get('name')!r} has no trace id or no span id")
    attributes = _attributes(dump)
    events = [(str(_pick(each, "name", "event_name")), _given(each)) for each in _listed(dump, "events", "span_events")]
    for _, fields in events:  # where the GenAI conventions may put the messages
        attributes = {key: value for key, value in fields.items() if key.startswith("gen_ai.")} | attributes
    try:
        start = _time(_pick(dump, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp"))
        end = _time(_pick(dump, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    except (ValueError, TypeError, OverflowError) as cause:
        raise ValueError(f"the start or end of span {own} is not a time ({cause})") from None
    if end is None and start and "timestamp" in dump and "duration" in dump:  # the JavaScript console exporter
        end = start + round(float(dump["duration"]) * 1000)
    code = str(_pick(dump, "status.code", "status.status_code", "status_code", "statusCode", "status")).upper()
    error = None
    if code == "2" or code.endswith("ERROR") or attributes.get("error.type"):
        words = _pick(dump, "status.message", "status.description", "status_message", "statusMessage")
        error = str(words or attributes.get("error.type") or "error")
    links = [link for each in _listed(dump, "links") if (link := _identifier(_pick(each, *_TRACE)))]
    parent = _identifier(_pick(dump, *_PARENT))
    if attributes.get("logfire.span_type") == "pending_span" and parent:  # it stands for its parent, which has begun
        own, parent, end = parent, _identifier(attributes.get("logfire.pending_parent_id")), None
    return TraceSpan(trace, own, parent, str(dump.get("name", "")), start, end, error, attributes, links, events)


def _listed(dump: dict[str, Any], *keys: str) -> list[dict[str, Any]]:
    value = _pick(dump, *keys)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _identifier(value: Any) -> str | None:
    text = "" if value is None else str(value).removeprefix("0x")
    if _BASE64_ID.fullmatch(text):  # as protobuf writes bytes, and so Tempo
        text = base64.b64decode(text).hex()
    return text if text.strip("0") else None  # all zeros stands for no span


def _time(value: Any) -> int | None:
    if isinstance(value, list):  # JavaScript's seconds and nanoseconds
        return int(value[0]) * 10**9 + int(value[1])
    if isinstance(value, str) and value:
        if not value.isdigit():
            return nanoseconds(datetime.fromisoformat(value))
        value = int(value)
    if not value:
        return None
    # Seconds, milliseconds, microseconds or nanoseconds: for any date since 1973, the size tells which.
    scale = next((10**power for power in (9, 6, 3) if value < 10 ** (20 - power)), 1)
    return int(value * scale)


def _given(dump: dict[str, Any]) -> dict[str, Any]:
    given = dump.get("attributes") or {}
    if isinstance(given, str) and not isinstance(given := parse_json(given), dict):
        raise ValueError(f"the attributes of the span {dump.get('name')!r} are not a JSON object")
    return _pairs(given) if isinstance(given, list) else dict(given)


def _attributes(dump: dict[str, Any]) -> dict[str, Any]:
    found = _given(dump)
    found |= {key.removeprefix("attributes."): value for key, value in dump.items() if key.startswith("attributes.")}
    found = {key: value for key, value in found.items() if value is not None and value == value}
    if isinstance(kind := _pick(dump, "span_kind", "spanKind"), str) and not _TRANSPORT_KIND.fullmatch(kind):
        found.setdefault("openinference.span.kind", kind)  # where Phoenix keeps it
    for key in ("metadata", "llm.input_messages", "llm.output_messages"):
        if isinstance(found.get(key), str):
            found[key] = parse_json(found[key], found[key])
    nested = list(found.items())
    while nested:  # some stores turn dotted names into objects
        key, value = nested.pop()
        found.setdefault(key, value)
        if isinstance(value, dict | list) and not key.endswith((".value", ".input", ".output")):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            nested += [(f"{key}.{name}", item) for name, item in items]
    return found


def _pairs(pairs: list[Any]) -> dict[str, Any]:
    return {pair["key"]: _typed(pair.get("value")) for pair in pairs}


def _typed(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    kind, inner = next(((key, item) for key, item in value.items() if item is not None), ("", None))
    if kind.startswith("array"):
        return [_typed(each) for each in (inner or {}).get("values") or ()]
    if kind.startswith("kvlist"):
        return _pairs((inner or {}).get("values") or [])
    return int(str(inner)) if kind.startswith("int") else inner
