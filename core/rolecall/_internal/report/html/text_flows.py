"""Who gets whose text in an audit's tries, and the links that its findings say are missing."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from rolecall._internal.names import BUILT_IN
from rolecall._internal.report.html.encoder import Data
from rolecall._internal.search.checks.blind_revision import BlindRevision
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Sink, Source


class _Node(NamedTuple):
    kind: Literal["role", "tools", "step", "terminal", "nobody"]  # the shapes of the team's map
    name: str


class _MissingLink(NamedTuple):
    source: _Node
    target: _Node
    what: str


_INPUT = _Node("terminal", "the input")
_RESULT = _Node("terminal", "the result")
_CONDITION = _Node("step", "a condition")
_NOBODY = _Node("nobody", "nobody")


def text_flows(corpus: Corpus, findings: Sequence[SearchFinding]) -> Data:
    """Each missing link has the number of its finding, from 1."""
    links = dict.fromkeys(link for each in corpus.tries for link in _links(each))
    links |= {(_role(point.name), _CONDITION): None for point in corpus.points("model") if corpus.comparisons[point]}
    missing = [
        (number, link)
        for number, finding in enumerate(findings, 1)
        if finding.code in _MISSING_LINKS
        for link in _MISSING_LINKS[finding.code](finding, corpus)
    ]
    ends = [node for link in (*links, *(link[:2] for _, link in missing)) for node in link]
    first = [_INPUT] if _INPUT in ends else []
    nodes = dict.fromkeys([*first, *(_role(point.name) for point in corpus.points("model")), *ends])
    index = {node: number for number, node in enumerate(nodes)}
    return {
        "nodes": [node._asdict() for node in nodes],
        "links": [{"source": index[source], "target": index[target]} for source, target in links],
        "missing": [
            {"source": index[link.source], "target": index[link.target], "what": link.what, "item": number}
            for number, link in missing
        ],
    }


def _role(name: str) -> _Node:
    return _Node("role", name)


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


def _blind_role(finding: SearchFinding, corpus: Corpus) -> Iterator[_MissingLink]:
    role = _role(finding.role)
    if finding.subject == "input":
        yield _MissingLink(_INPUT, role, "the input")
        return
    asked = [reply.point.name for reply in finding.shown_by.trace.model_replies]
    if earlier := [name for name in asked[: asked.index(finding.role)] if name not in BUILT_IN]:
        yield _MissingLink(_role(earlier[-1]), role, "the reply")


def _blind_revision(finding: SearchFinding, corpus: Corpus) -> Iterator[_MissingLink]:
    check, flows = BlindRevision(corpus), finding.shown_by.flows
    for revision in check._revisions(finding.shown_by):
        if revision.answer.point != finding.point or revision.review.request is None:
            continue
        reviewer, reviser = revision.roles
        alike = check._by_roles.get(revision.roles, [revision])
        if not any(one.has_draft for one in alike):
            drafts = flows.listed(revision.review.request.sources & flows.work & ~flows.of_role(reviewer))
            authors = [draft.name for draft in drafts]
            yield _MissingLink(_role(reviser if reviser in authors else authors[-1]), _role(reviser), "the draft")
        if revision.has_words is False and not any(one.has_words for one in alike):
            yield _MissingLink(_role(reviewer), _role(reviser), "the review")


def _unused_reply(finding: SearchFinding, corpus: Corpus) -> Iterator[_MissingLink]:
    yield _MissingLink(_role(finding.role), _NOBODY, "the reply")


def _unused_history(finding: SearchFinding, corpus: Corpus) -> Iterator[_MissingLink]:
    yield _MissingLink(_Node("step", "the stored history"), _role(finding.role), "earlier turns")


def _early_join(finding: SearchFinding, corpus: Corpus) -> Iterator[_MissingLink]:
    each, flows = finding.shown_by, finding.shown_by.flows
    first, *later = (reply.request for reply in each.trace.replies if reply.point == finding.point and reply.request)
    late = flows.listed(flows.into(later) & ~first.sources & flows.work & ~flows.of_role(finding.role))
    for name in dict.fromkeys(source.name for source in late):
        yield _MissingLink(_role(name), _role(finding.role), "the late reply")


def _stale_answer(finding: SearchFinding, corpus: Corpus) -> Iterator[_MissingLink]:
    yield _MissingLink(_role(finding.role), _RESULT, "the second answer")


_MISSING_LINKS: dict[str, Callable[[SearchFinding, Corpus], Iterator[_MissingLink]]] = {
    "blind_role": _blind_role,
    "blind_revision": _blind_revision,
    "unused_reply": _unused_reply,
    "unused_history": _unused_history,
    "early_join": _early_join,
    "stale_answer": _stale_answer,
}
