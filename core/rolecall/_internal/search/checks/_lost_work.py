"""Compares the results of two tries, for work that one delivers and the other drops in silence."""

import re
from typing import NamedTuple

from rolecall._internal.names import BUILT_IN
from rolecall._internal.search import lexicon
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import LAST_MESSAGE, Bits, Sink

_MESSAGES = "state.messages"
_PLACES = {
    "responded": "its response",
    "shown": "its page",
    "printed": "what it prints",
    "returned": "what it returns",
    "written": "its files",
    _MESSAGES: "its messages",
}
_NOTHING = {"None", "null"}


class LostWork(NamedTuple):
    role: str  # whose it is
    place: str  # from which it is missing, in words


def lost_work(each: Try, other: Try, point: InputPoint) -> LostWork | None:
    """They differ in an answer at that point. Only work that both have done counts, or that an empty list skips."""
    replies = each.flows.sources(lambda source: source.kind == "reply")  # a bare word may be all that a role said
    mine, theirs = _delivered(each, replies), _delivered(other, other.flows.work)
    if any(work & each.flows.work and not theirs.get(name) for name, work in mine.items()):
        return None  # it has only gone elsewhere
    if any(work & ~each.flows.work for work in mine.values()):
        theirs.pop("written", None)  # only marks are found in files, and a bare word has none
    may_count = {one.point.name for one in (other if is_emptied(each, other, point) else each).trace.model_replies}
    may_count -= {point.name, *BUILT_IN}
    for name, work in sorted(theirs.items(), key=lambda pair: (pair[0] not in _PLACES, -pair[1].bit_length())):
        behind = other.flows.listed(other.flows.with_origins(work) & other.flows.work)
        roles = [source.name for source in behind if source.name in may_count]
        if roles and not mine.get(name) and not _says_something_else(each, other, point, name):
            return LostWork(roles[-1], _PLACES.get(name) or f"the field {name.removeprefix('state.')}")
    return None


def is_emptied(each: Try, other: Try, point: InputPoint) -> bool:
    """Whether its answer there has an empty list where the other's has none."""
    mine, theirs = each.first(point), other.first(point)
    return bool(mine and theirs and mine.reply.has_empty_list and not theirs.reply.has_empty_list)


def _results(each: Try) -> list[Sink]:
    """Since the last turn with a reply: what the user gets, and the state's fields that are named as results."""
    turn = max((one.turn for one in each.trace.model_replies), default=0)
    sinks = (sink for sink in each.flows.sinks("result") if sink.turn >= turn)
    return [sink for sink in sinks if sink.name in _PLACES or lexicon.RESULT_NAME.search(sink.name)]


def _delivered(each: Try, sources: Bits) -> dict[str, Bits]:
    """Those of the sources that are in each result."""
    work: dict[str, Bits] = {}
    for sink in _results(each):
        work[sink.name] = work.get(sink.name, 0) | sink.sources & sources
    return work


def _says_something_else(each: Try, other: Try, point: InputPoint, lost: str) -> bool:
    """Whether a result has words that the other's lacks, or any field has a new word of failure."""
    usual = other.flows.lines(other.flows.sinks("result"))
    later = [sink for sink in each.sinks_after(point, "result") if sink.name != LAST_MESSAGE]
    if any(map(lexicon.FAILURE.search, each.flows.lines(later) - usual)):
        return True
    results = (sink for sink in _results(each) if sink in later and sink.name != _MESSAGES)
    lines = each.flows.lines(results)
    empty_field = rf"""['"]{re.escape(lost.removeprefix("state."))}['"]: ?(""|''|null|None)"""
    is_passed_on_empty = any(re.search(empty_field, line) for line in lines)  # whatever the other fields say
    return not is_passed_on_empty and bool(_words(lines) - _words(usual) - _NOTHING)


def _words(lines: set[str]) -> set[str]:
    return set(re.findall(r"[^\W\d]+", " ".join(lines)))
