"""The findings about one Run: each once, and no more than a few of a kind."""

from collections.abc import Sequence

from rolecall._internal.contract.rules.monitor import Monitor
from rolecall.verdict import Finding

MOST_OF_A_KIND = 10


class Findings:
    def __init__(self) -> None:
        self._kept: dict[tuple[Monitor, str], dict[str, Finding]] = {}  # by who found it, code and message
        self._unlisted: dict[tuple[Monitor, str], int] = {}

    def clear(self) -> None:
        if self._kept or self._unlisted:
            self._kept, self._unlisted = {}, {}

    def keep(self, monitor: Monitor, finding: Finding) -> None:
        key = (monitor, finding.code)
        kept = self._kept.setdefault(key, {})
        if finding.message not in kept:
            if len(kept) < MOST_OF_A_KIND:
                kept[finding.message] = finding
            else:
                self._unlisted[key] = self._unlisted.get(key, 0) + 1

    def has(self, monitor: Monitor) -> bool:
        return any(owner is monitor for owner, _ in self._kept)

    def drop(self, monitor: Monitor) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if key[0] is not monitor}

    @property
    def first(self) -> Finding | None:
        return next((finding for kept in self._kept.values() for finding in kept.values()), None)

    def in_order(self, monitors: Sequence[Monitor]) -> list[Finding]:
        """In the order of their events, then those about the whole Run in the contract's order."""
        if not self._kept:
            return []
        placed: dict[str, tuple[int, int, int, Finding]] = {}  # the third number keeps ties in their order
        for (monitor, code), kept in self._kept.items():
            for message, finding in kept.items():
                place = (1, monitors.index(monitor)) if finding.event is None else (0, finding.event)
                placed.setdefault(message, (*place, len(placed), finding))
            if count := self._unlisted.get((monitor, code)):
                message = f"and {count:,} more findings of the kind {code}"
                placed.setdefault(message, (2, 0, len(placed), Finding(code=code, message=message)))
        return [entry[-1] for entry in sorted(placed.values())]
