"""Writes a try's trace: gives each text its mark, and finds the marks again in each sink."""

import re
import threading
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.samples import Path, leaves
from rolecall._internal.search.engine.plan import InputPoint, Reply
from rolecall._internal.search.lexicon import as_word
from rolecall._internal.search.observe.flows import Flows
from rolecall._internal.search.observe.marks import MARK, PLACEHOLDER, mark_for, without_samples
from rolecall._internal.search.observe.origins import Origins
from rolecall._internal.search.observe.trace import (
    Bits,
    RecordedReply,
    Sink,
    SinkKind,
    Source,
    SourceKind,
    Trace,
    TraceEvent,
)

# A history that the app has joined into one line still falls into the same pieces in each request.
_BETWEEN_LINES = re.compile(rf"\n|\\n|(?:Sample text )?{MARK.pattern}")
_LONGEST_LINE = 4000
_MOST_LINES = 50_000
_MATCHED_START = 60  # of a text without a mark: its first line up to here, since the app may cut or indent the rest
_MOST_UNMARKED = 200
_LOWER_MARK = re.compile(MARK.pattern)
_SOURCE_KINDS: dict[str, SourceKind] = {"model": "reply", "tool": "result"}  # by the kind of input point
_CODE: tuple[SinkKind, ...] = ("shell", "python", "sql")


class TraceWriter:
    def __init__(self) -> None:
        self.trace, self.origins = Trace(), Origins()
        self.lock = threading.RLock()
        self.turn, self._is_second_session = 0, False
        self._by_mark: dict[str, Bits] = {}
        self._by_text: dict[str, Bits] = {}
        self._line_numbers: dict[str, int] = {}
        self._printed: list[str] = []

    def finished(self) -> Trace:
        """A copy, since the app's threads may still be at work."""
        with self.lock:
            self._flush_printed()
            return replace(self.trace, **{name: copy(value) for name, value in vars(self.trace).items()})

    def event(self, event: TraceEvent) -> None:
        self.trace.events.append(event)

    def next_turn(self, is_second_session: bool = False) -> None:
        with self.lock:
            self._flush_printed()
            self.turn, self._is_second_session = self.turn + 1, is_second_session
            self.event(TraceEvent("turn", "user"))

    def printed(self, text: str) -> None:
        """All that is printed between two answers is one sink, since a stream comes in pieces."""
        self._printed.append(text)

    def printed_lately(self) -> str:
        """Since the last answer. A person reads it as a part of the question."""
        return without_samples("".join(self._printed)[-_LONGEST_LINE:])

    def _flush_printed(self) -> None:
        pieces, self._printed = self._printed, []
        if pieces:
            self.sink("result", "printed", "".join(pieces))

    def text_given(self, kind: SourceKind, name: str, text: str) -> None:
        """Text that comes from no answer. If it holds one, it is no source of its own."""
        with self.lock:
            marks = [mark.lower() for mark in MARK.findall(text)]
            if not any(mark in self._by_mark for mark in marks):
                self._source(kind, name, text, marks[0] if marks else None)

    def answered(
        self,
        point: InputPoint,
        number: int,
        planned: Reply,
        entry: str,
        request: Sink | None = None,
        is_planned: bool = False,
    ) -> RecordedReply:
        """The answer, with a mark of its own for each placeholder."""
        with self.lock:
            self._flush_printed()
            kind = _SOURCE_KINDS.get(point.kind, "input")
            behind = Flows(self.trace).with_origins(request.sources) if request else 0
            first, count = len(self.trace.sources), len(self.trace.answers(point))

            def marked(value: Any, path: Path) -> Any:
                if isinstance(value, dict):
                    return {key: marked(item, (*path, key)) for key, item in value.items()}
                if isinstance(value, list):
                    return [marked(item, (*path, n)) for n, item in enumerate(value)]
                if not (isinstance(value, str) and (found := [each.lower() for each in MARK.findall(value)])):
                    return value
                mark = next((each for each in found if each not in self._by_mark), found[0])  # it may quote others
                if PLACEHOLDER in value:
                    mark = mark_for((point.kind, point.name, count, path), self._by_mark)
                value = value.replace(PLACEHOLDER, mark)
                self._source(kind, point.name, value, mark, path[1:], behind)
                return value

            reply = Reply.of(**marked(planned.written, ()))
            for path, text in _unmarked(reply):
                self._source(kind, point.name, text, None, path, behind)
            own = (1 << len(self.trace.sources)) - (1 << first)
            answer = RecordedReply(
                point, number, reply, entry, len(self.trace.events), self.turn, own, request, is_planned
            )
            self.trace.replies.append(answer)
            self.event(TraceEvent("ask" if point.kind == "model" else point.kind, point.name))
            self.origins.add(answer)
            return answer

    def corrected(self, answer: RecordedReply, planned: Reply) -> RecordedReply:
        """Puts another reply in the place of one that nobody has got yet."""
        with self.lock:
            new = self.answered(answer.point, answer.number, planned, answer.entry, answer.request)
            del self.trace.replies[-1], self.trace.events[new.at]
            self.trace.replies[self.trace.replies.index(answer)] = new = new._replace(at=answer.at)
            return new

    def sink(self, kind: SinkKind, name: str, text: str, site: Site | None = None, kept: Sink | None = None) -> Sink:
        """`kept` is what the provider puts before the text."""
        with self.lock:
            sources, lines = self.sources_in(text), self._lines_in(text)
            if kept:
                sources, lines = sources | kept.sources, lines | kept.lines
            statement = text[:20_000] if kind in _CODE else ""
            place = len(self.trace.events), self.turn, self._is_second_session
            self.trace.sinks.append(sink := Sink(kind, name, sources, lines, *place, site, statement))
            return sink

    def sources_in(self, text: str) -> Bits:
        lowered, found = text.lower(), 0
        for mark in _LOWER_MARK.findall(lowered):
            found |= self._by_mark.get(mark, 0)
        for start, sources in list(self._by_text.items()):
            if start in lowered and (len(start) > 20 or _as_word(start).search(lowered)):
                found |= sources
        return found

    def _lines_in(self, text: str) -> Bits:
        found, numbers = 0, self._line_numbers
        for line in {each.strip()[:_LONGEST_LINE] for each in _BETWEEN_LINES.split(text)} - {""}:
            if line not in numbers and len(numbers) < _MOST_LINES:
                numbers[line] = len(numbers)
                self.trace.lines.append(line)
            if line in numbers:
                found |= 1 << numbers[line]
        return found

    def _source(
        self, kind: SourceKind, name: str, text: str, mark: str | None, path: Path = (), behind: Bits = 0
    ) -> None:
        start = text.strip().partition("\n")[0][:_MATCHED_START].strip().lower()
        if not (mark or start in self._by_text or (start and len(self._by_text) < _MOST_UNMARKED)):
            return
        index = self._by_mark if mark else self._by_text
        index[mark or start] = index.get(mark or start, 0) | 1 << len(self.trace.sources)
        place = len(self.trace.events), self.turn, self._is_second_session
        self.trace.sources.append(Source(kind, name, text[:2000], bool(mark), *place, path, behind))


@lru_cache(maxsize=1024)
def _as_word(text: str) -> re.Pattern[str]:
    return re.compile(as_word(re.escape(text)))


def _unmarked(reply: Reply) -> Iterator[tuple[Path, str]]:
    """Its words and numbers that cannot carry a mark, since the app may compare them whole."""
    values = dict(leaves(reply.data)) if reply.kind == "call" else reply.values
    for path, value in values.items():
        if value is not None and not MARK.search(text := str(value)):
            yield path, text
