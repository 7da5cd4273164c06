"""Which spans belong together, as a tree and as a Run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rolecall._internal.readers import conventions, exported
from rolecall._internal.readers.build import ONE_PAGE, is_cut_short, mark_unread
from rolecall._internal.readers.span_files import TraceSpan, below, by_time, spans_in
from rolecall._internal.readers.spans import ANY_SPAN, SpanReader
from rolecall._internal.values import shorten
from rolecall.run import Run, Stop

_TEXT_KEYS = (".value", ".content", ".text", ".messages", ".arguments", ".result")


def traces(values: Sequence[Any]) -> list[list[TraceSpan]]:
    """The spans of each trace, oldest trace first. Those of a service's other work are left out."""
    spans = sorted((span for value in values for span in spans_in(value)), key=by_time)
    if not spans:
        raise ValueError("it has no spans")
    groups: dict[str, list[TraceSpan]] = {}
    for span in spans:
        groups.setdefault(span.trace, []).append(span)
    # AutoGen's runtime starts a trace for each message that it passes on, and links it to the sender's.
    leaders = {trace: trace for trace in groups}

    def leader(trace: str) -> str:
        while leaders[trace] != trace:
            leaders[trace] = leaders[leaders[trace]]
            trace = leaders[trace]
        return trace

    for span in spans:
        if not span.get("messaging.operation"):
            continue
        for link in span.links:
            if link in leaders:
                leaders[leader(span.trace)] = leader(link)
    joined: dict[str, list[TraceSpan]] = {}
    for trace, group in groups.items():
        joined.setdefault(leader(trace), []).extend(group)
    return [group for group in joined.values() if any(map(conventions.kind_of, group))] or list(joined.values())


def _later_record(one: TraceSpan, other: TraceSpan) -> TraceSpan:
    """An exporter that retries sends a span twice, and some write each span when it starts and again when it ends."""
    begun, ended = sorted((one, other), key=lambda span: (span.end or 0, len(span.attributes)))
    if vars(one) != vars(other) and (begun.start != ended.start or begun.end not in (None, begun.start)):
        raise ValueError(f"two different spans have the id {one.id}")
    ended.attributes = begun.attributes | ended.attributes
    return ended


def _forget_cut_texts(spans: Sequence[TraceSpan]) -> None:
    """JSON without its end shows the length at which attributes were cut, and so that texts of that length were too."""
    texts = [
        (span, key, value)
        for span in spans
        for key, value in span.attributes.items()
        if isinstance(value, str) and key.endswith(_TEXT_KEYS)
    ]
    limit = max((len(value) for _, _, value in texts), default=0)
    longest = [(span, key, value) for span, key, value in texts if len(value) == limit]
    if any(is_cut_short(value) for _, _, value in longest):
        for span, key, value in longest:
            span.attributes[key] = value if is_cut_short(value) else f"{value}[truncated]"


def _tree(spans: Sequence[TraceSpan]) -> list[TraceSpan]:
    """Gives each span its children, and returns those at the top."""
    known: dict[tuple[str, str | None], TraceSpan] = {}
    for span in spans:
        key = span.trace, span.id
        known[key] = _later_record(known[key], span) if key in known else span
    tops: list[TraceSpan] = []
    for span in sorted(known.values(), key=by_time):
        parent = known.get((span.trace, span.parent_id))
        (parent.children if parent else tops).append(span)
    reached = set(below(tops))
    if lost := next((span for span in known.values() if span not in reached), None):
        chain: dict[TraceSpan, int] = {}
        while lost not in chain:
            chain[lost] = len(chain)
            lost = known[lost.trace, lost.parent_id]
        cycle = [*list(chain)[chain[lost] :][:8], lost]
        raise ValueError(f"its parents form a cycle: {' -> '.join(map(str, cycle))}")
    return tops


def runs(spans: Sequence[TraceSpan], is_paged: bool = False) -> list[Run]:
    """A Run for each outermost workflow, lest one supply what another lacks, and one for all outside them."""
    tops = _tree(spans)
    outermost = _outermost(tops)
    ours = [span for span in outermost if span.get(exported.RUN)]  # these know by themselves if they are whole
    outermost = {span: error for span, error in outermost.items() if not span.get(exported.RUN)}
    own_runs = [exported.run(span, list(below([span]))) for span in ours]
    if ours and not outermost:
        return own_runs
    _forget_cut_texts(list(below(outermost)))
    if not any(conventions.kind_of(span) not in (None, "unknown") for span in below(tops)):
        raise ValueError(_not_known(below(tops)))
    orphan = next((span for span in tops if span.parent_id), None)
    has_holes = orphan is not None and _has_holes(tops, outermost)
    found = [_loose(outermost, tops)] if has_holes else _split(outermost, tops)
    for run in found:
        if orphan:
            if run.stop.reason != "error":  # it may be one part of a run that ended otherwise
                run.stop.reason = "unknown"
            missing = f"the parent {orphan.parent_id} of span {orphan} is missing"
            mark_unread(run, missing, (*ANY_SPAN, "step") if has_holes else ())
        if is_paged:
            mark_unread(run, ONE_PAGE, (*ANY_SPAN, "step"))
    if not (own_runs or any(run.events or run.stop.reason == "error" for run in found)):
        raise ValueError(_not_known(below(tops)))
    return own_runs + found


def _not_known(spans: Iterable[TraceSpan]) -> str:
    names = shorten(", ".join(dict.fromkeys(span.name for span in spans)), 80)
    return f"its spans ({names}) show no agent, model call, tool or step in a convention that Rolecall knows"


def _outermost(tops: list[TraceSpan]) -> dict[TraceSpan, str | None]:
    """The spans with only plumbing above them, each with the error of that plumbing."""
    found: dict[TraceSpan, str | None] = {}
    waiting: list[tuple[TraceSpan, str | None]] = [(span, None) for span in tops[::-1]]
    while waiting:
        span, error = waiting.pop()
        if conventions.kind_of(span):
            found[span] = error
        else:
            waiting += [(child, error or span.error) for child in span.children[::-1]]
    return found


def _has_holes(tops: list[TraceSpan], outermost: Iterable[TraceSpan]) -> bool:
    """One whole tree may hang from a span of another service. Several pieces show that spans were lost."""
    pieces = Counter(span.trace for span in tops)
    orphans = {span for span in tops if span.parent_id}
    is_fragment = any(conventions.kind_of(span) in ("model", "tool") and span in orphans for span in outermost)
    return is_fragment or any(pieces[span.trace] > 1 for span in orphans)


def _split(outermost: dict[TraceSpan, str | None], tops: list[TraceSpan]) -> list[Run]:
    found, others = [], {}
    for span, error in outermost.items():
        if conventions.kind_of(span) == "workflow":
            stop = Stop(reason="error", detail=error) if error else conventions.stop(span)
            found.append(SpanReader(span.children).run(span.trace, stop))
            found[-1].thread = conventions.thread([*tops, *below([span])])
        else:
            others[span] = error
    strays = [span for span in others if conventions.kind_of(span) == "unknown" and not span.children]
    if found and strays and len(strays) == len(others):  # they make no Run of their own
        for run in found:
            mark_unread(run, f"not read: span {strays[0]}", ANY_SPAN)
    elif others or not found:
        found.append(_loose(others, tops))
    return found


def _loose(outermost: dict[TraceSpan, str | None], tops: list[TraceSpan]) -> Run:
    """The Run of spans that no one workflow holds."""
    spans = sorted(outermost, key=by_time)
    errors = [*(span.error for span in tops), *(span.error or outermost[span] for span in spans[-1:])]
    error = next(filter(None, errors), None)
    run = SpanReader(spans).run(tops[0].trace, Stop(reason="error" if error else "unknown", detail=error))
    run.thread = conventions.thread([*tops, *below(spans)])
    return run
