"""Spans as files hold them (OTLP JSON, an SDK's dump, a flat list), brought into one shape."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TRACE = ("traceId", "trace_id", "context.trace_id")
_ID = ("spanId", "span_id", "context.span_id", "id")
_PARENT = ("parentSpanId", "parent_span_id", "parentId", "parent_id", "parentSpanContext.spanId")


@dataclass(eq=False)
class Span:
    trace: str
    id: str
    parent_id: str | None
    name: str
    start: int | None  # nanoseconds
    end: int | None
    error: str | None
    attributes: dict[str, Any]
    links: list[str]  # the ids of other traces
    children: list["Span"] = field(default_factory=list, repr=False)

    def get(self, *keys: str) -> Any:
        """The first of these attributes that the span has."""
        return next((value for key in keys if (value := self.attributes.get(key)) is not None), None)

    def __str__(self) -> str:
        return f"{self.id} ({self.name})"


def by_time(span: Span) -> tuple[int, int, str]:
    return span.start or 0, span.end or 0, span.id


def below(tops: Iterable[Span]) -> Iterator[Span]:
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
        if value is not None:
            return value
    return None


def is_span(value: Any) -> bool:
    if not (isinstance(value, dict) and "name" in value):
        return False
    return _pick(value, *_TRACE) is not None and _pick(value, *_ID) is not None


def holds_spans(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    listed = isinstance(value.get("spans"), list) and any(map(is_span, value["spans"]))
    return listed or "resourceSpans" in value or "resource_spans" in value or is_span(value)


def spans_in(value: dict[str, Any]) -> Iterator[Span]:
    if (resources := _pick(value, "resourceSpans", "resource_spans")) is None:
        yield from map(_span, value.get("spans", [value]))
        return
    for resource in resources:
        for scope in _pick(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans") or ():
            yield from map(_span, scope.get("spans") or ())


def _span(dump: dict[str, Any]) -> Span:
    trace, own = _identifier(_pick(dump, *_TRACE)), _identifier(_pick(dump, *_ID))
    if not (trace and own):
        raise ValueError(f"the span {dump.get('name')!r} has no trace id or no span id")
    attributes = _attributes(dump)
    start = _time(_pick(dump, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp"))
    end = _time(_pick(dump, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    if end is None and start and "timestamp" in dump and "duration" in dump:  # the JavaScript console exporter
        end = start + round(float(dump["duration"]) * 1000)
    code = str(_pick(dump, "status.code", "status.status_code", "status_code", "status")).upper()
    error = None
    if code == "2" or code.endswith("ERROR") or attributes.get("error.type"):
        words = _pick(dump, "status.message", "status.description", "status_message")
        error = str(words or attributes.get("error.type") or "error")
    links = [link for each in dump.get("links") or () if (link := _identifier(_pick(each, *_TRACE, "context.traceId")))]
    parent = _identifier(_pick(dump, *_PARENT))
    return Span(trace, own, parent, str(dump.get("name", "")), start, end, error, attributes, links)


def _identifier(value: Any) -> str | None:
    text = "" if value is None else str(value).removeprefix("0x")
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


def _attributes(dump: dict[str, Any]) -> dict[str, Any]:
    given = dump.get("attributes") or {}
    found = _pairs(given) if isinstance(given, list) else dict(given)
    found |= {key.removeprefix("attributes."): value for key, value in dump.items() if key.startswith("attributes.")}
    if isinstance(dump.get("span_kind"), str):  # where a table of OpenInference spans keeps it
        found.setdefault("openinference.span.kind", dump["span_kind"])
    nested = list(found.items())
    while nested:  # some stores turn dotted names into objects
        key, value = nested.pop()
        found.setdefault(key, value)
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            nested += [(f"{key}.{name}", item) for name, item in items]
    return found


def _pairs(pairs: list[Any]) -> dict[str, Any]:
    return {pair["key"]: _typed(pair.get("value")) for pair in pairs}


def _typed(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    kind, inner = next(iter(value.items()), ("", None))
    if kind.startswith("array"):
        return [_typed(each) for each in (inner or {}).get("values", ())]
    if kind.startswith("kvlist"):
        return _pairs((inner or {}).get("values", []))
    return int(str(inner)) if kind.startswith("int") else inner
