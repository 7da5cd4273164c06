"""Who gets whose text in an audit's tries, and the links that its findings say are missing."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rolecall._internal.report.html.encoder import Data
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.finding import Endpoint, SearchFinding
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Sink, Source


class _Node(NamedTuple):
    kind: Literal["role", "tools", "step", "terminal", "nobody"]  # the shapes of the team's map
    name: str


_INPUT = _Node("terminal", "the input")
_RESULT = _Node("terminal", "the result")
_CONDITION = _Node("step", "a condition")
_ENDPOINTS = {
    Endpoint.INPUT: _INPUT,
    Endpoint.HISTORY: _Node("step", "the stored history"),
    Endpoint.RESULT: _RESULT,
    Endpoint.NOBODY: _Node("nobody", "nobody"),
}


def text_flows(corpus: Corpus, findings: Sequence[SearchFinding]) -> Data:
    """Each missing link has the number of its finding, from 1."""
    links = dict.fromkeys(link for each in corpus.tries for link in _links(each))
    links |= {(_role(point.name), _CONDITION): None for point in corpus.points("model") if corpus.comparisons[point]}
    missing = [
        (_node(link.source), _node(link.target), link.what, number)
        for number, finding in enumerate(findings, 1)
        for link in finding.missing_links
    ]
    ends = [node for link in (*links, *(each[:2] for each in missing)) for node in link]
    first = [_INPUT] if _INPUT in ends else []
    nodes = dict.fromkeys([*first, *(_role(point.name) for point in corpus.points("model")), *ends])
    index = {node: number for number, node in enumerate(nodes)}
    return {
        "nodes": [node._asdict() for node in nodes],
        "links": [{"source": index[source], "target": index[target]} for source, target in links],
        "missing": [
            {"source": index[source], "target": index[target], "what": what, "item": number}
            for source, target, what, number in missing
        ],
    }


def _role(name: str) -> _Node:
    return _Node("role", name)


def _node(end: str | Endpoint) -> _Node:
    return _role(end) if isinstance(end, str) else _ENDPOINTS[end]


def _links(each: Try) -> Iterator[tuple[_Node, _Node]]:
    """From the author of each text to each place that it reached."""
    for sink in each.trace.sinks:
        if target := _receiver(sink):
            for source in each.flows.listed(sink.sources):
                if (author := _author(source, each)) and author != target:
                    yield author, target


def _receiver(sink: Sink) -> _Node | None:
    """A history only holds text until somebody gets it."""
    match sink.kind:
        case "request":
            return _role(sink.name)
        case "result":
            return _RESULT
        case "stored" | "history":
            return None
        case _:
            return _Node("tools", sink.name)


def _author(source: Source, each: Try) -> _Node | None:
    """None for a bare word, which may stand somewhere for another reason, and for a later team's own task."""
    if source.kind == "input":
        return _INPUT
    if source.kind == "given":
        return _INPUT if all(source.at <= reply.at for reply in each.trace.model_replies) else None
    if not source.has_mark:
        return None
    return _role(source.name) if source.kind == "reply" else _Node("tools", source.name)
