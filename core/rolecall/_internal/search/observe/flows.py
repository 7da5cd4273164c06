"""Where a try's texts went: the questions that a check asks of a trace."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

from rolecall._internal.search.observe.trace import Bits, Sink, SinkKind, Source, Trace, positions

# What is known to differ between two runs of one plan: a UUID or another id, a time, an address, a duration.
# Unlike `without_ids_and_times`, it also takes a number such as 1.25, since apps print how long they took.
_VARYING = re.compile(r"\b(?:[0-9a-f]{8,}(?:-[0-9a-f]{4,}){0,4}|0x[0-9a-f]+|\d\d:\d\d(?::\d\d)?|\d+\.\d{2,})\w*", re.I)


class Flows:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def sources(self, fits: Callable[[Source], object]) -> Bits:
        return sum(1 << position for position, source in enumerate(self._trace.sources) if fits(source))

    def of_role(self, role: str) -> Bits:
        return self.sources(lambda source: source.kind == "reply" and source.name == role)

    def of_turn(self, turn: int) -> Bits:
        return self.sources(lambda source: source.turn == turn)

    @cached_property
    def marked(self) -> Bits:
        """Only these are sure to have gone where they are found. A word may stand there for another reason."""
        return self.sources(lambda source: source.has_mark)

    @cached_property
    def work(self) -> Bits:
        """The marked replies."""
        return self.marked & self.sources(lambda source: source.kind == "reply")

    def listed(self, sources: Bits) -> list[Source]:
        return [self._trace.sources[position] for position in positions(sources)]

    def sinks(self, *kinds: SinkKind, name: str | None = None) -> list[Sink]:
        return [sink for sink in self._trace.sinks if sink.kind in kinds and name in (None, sink.name)]

    def into(self, sinks: Iterable[Sink]) -> Bits:
        """The sources that these hold."""
        held = 0
        for sink in sinks:
            held |= sink.sources
        return held

    def with_origins(self, sources: Bits) -> Bits:
        """These, and all that reached them through a model or a tool."""
        for source in self.listed(sources):
            sources |= source.behind
        return sources

    def lines(self, sinks: Iterable[Sink]) -> set[str]:
        held = 0
        for sink in sinks:
            held |= sink.lines
        return {_VARYING.sub("#", self._trace.lines[position]) for position in positions(held)}

    def words(self, sinks: Iterable[Sink]) -> Counter[tuple[str, str]]:
        """Each word with the name of its sink, so that two tries can be compared."""
        return Counter(
            (sink.name, word) for sink in sinks for line in self.lines([sink]) for word in re.findall(r"\w+|\S", line)
        )
