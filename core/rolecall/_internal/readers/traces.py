"""Which spans belong together, as a tree and as a Run."""

from collections.abc import Sequence
from typing import Any

from rolecall._internal.readers import conventions as says
from rolecall._internal.readers import exported
from rolecall._internal.readers.span_files import Span, below, by_time, spans_in
from rolecall._internal.readers.spans import Reading
from rolecall.run import Run, Stop


def traces(values: Sequence[Any]) -> list[list[Span]]:
    """The spans of each trace, oldest trace first. Those of a service's other work are left out."""
    spans = sorted((span for value in values for span in spans_in(value)), key=by_time)
    if not spans:
        raise ValueError("it has no spans")
    groups: dict[str, list[Span]] = {}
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
        for link in span.links if span.get("messaging.operation") else ():
            if link in leaders:
                leaders[leader(span.trace)] = leader(link)
    joined: dict[str, list[Span]] = {}
    for trace, group in groups.items():
        joined.setdefault(leader(trace), []).extend(group)
    return [group for group in joined.values() if any(map(says.kind_of, group))] or list(joined.values())


def _tree(spans: Sequence[Span]) -> list[Span]:
    """Gives each span its children, and returns those at the top."""
    known: dict[tuple[str, str | None], Span] = {}
    for span in spans:
        first = known.setdefault((span.trace, span.id), span)
        if vars(first) != vars(span):  # an exporter that retries may send the same one twice
            raise ValueError(f"two different spans have the id {span.id}")
    tops: list[Span] = []
    for span in sorted(known.values(), key=by_time):
        parent = known.get((span.trace, span.parent_id))
        (parent.children if parent else tops).append(span)
    reached = set(below(tops))
    if lost := next((span for span in known.values() if span not in reached), None):
        chain: dict[Span, int] = {}
        while lost not in chain:
            chain[lost] = len(chain)
            lost = known[lost.trace, lost.parent_id]
        cycle = [*list(chain)[chain[lost] :][:8], lost]
        raise ValueError(f"its parents form a cycle: {' -> '.join(map(str, cycle))}")
    for span in tops:
        # A workflow can be read without the span of its caller, which is often another service.
        if span.parent_id and (len(tops) > 1 or says.kind_of(span) != "workflow"):
            raise ValueError(f"the parent {span.parent_id} of span {span} is missing")
    return tops


def runs(spans: Sequence[Span]) -> list[Run]:
    """A Run for each outermost workflow, lest one supply what another lacks, and one for all outside them."""
    tops = _tree(spans)
    workflows: list[tuple[Span, str | None]] = []
    others: list[Span] = []
    waiting: list[tuple[Span, str | None]] = [(span, None) for span in tops[::-1]]
    while waiting:
        span, error = waiting.pop()
        if (kind := says.kind_of(span)) == "workflow":
            workflows.append((span, error))
        elif kind:
            others.append(span)
        else:
            waiting += [(child, error or span.error) for child in span.children[::-1]]
    found = [_workflow(span, error, span in tops) for span, error in workflows]
    if others or not found:
        others.sort(key=by_time)
        error = next((span.error for span in (*tops, *others[-1:]) if span.error), None)
        found.append(Reading(others).run(tops[0].trace, Stop(reason="error" if error else "unknown", detail=error)))
    return found


def _workflow(span: Span, error_above: str | None, is_top: bool) -> Run:
    if span.get(exported.RUN):
        return exported.run(span, list(below([span])))
    stop = Stop(reason="error", detail=error_above) if error_above else says.stop(span)
    if is_top and span.parent_id and stop.reason != "error":  # it may be one part of a run that ended otherwise
        stop = Stop(detail=f"the parent {span.parent_id} of span {span} is missing")
    return Reading(span.children).run(span.trace, stop)
