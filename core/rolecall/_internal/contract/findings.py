"""The findings about one Run: each once, and no more than a few of a kind."""

from collections.abc import Sequence
from itertools import chain

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.monitor import Monitor
from rolecall.run import Run
from rolecall.verdict import Finding, _with_repeats

MOST_OF_A_KIND = 10


class Findings:
    def __init__(self) -> None:
        self._kept: dict[tuple[Monitor, str], dict[str, Finding]] = {}  # by who found it, code and message
        self._repeats: dict[str, list[Finding]] = {}  # of a message that is kept already
        self._unlisted: dict[tuple[Monitor, str], list[Finding]] = {}

    def clear(self) -> None:
        if self._kept or self._repeats or self._unlisted:
            self._kept, self._repeats, self._unlisted = {}, {}, {}

    def keep(self, monitor: Monitor, finding: Finding) -> None:
        key = (monitor, finding.code)
        kept = self._kept.setdefault(key, {})
        if finding.message in kept:
            self._repeats.setdefault(finding.message, []).append(finding)
        elif len(kept) < MOST_OF_A_KIND:
            kept[finding.message] = finding
        else:
            self._unlisted.setdefault(key, []).append(finding)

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
                first = placed.setdefault(message, (*place, len(placed), finding))[-1]
                if first is not finding:  # two rules have one name
                    first.repeats += (finding,)
                elif message in self._repeats:
                    first.repeats = tuple(self._repeats[message])
            if unlisted := self._unlisted.get((monitor, code)):
                message = f"and {len(unlisted):,} more findings of the kind {code}"
                first = unlisted[0]
                rest = Finding(
                    code=code, message=message, rule=first.rule, where=first.where, id=first.id, repeats=tuple(unlisted)
                )
                placed.setdefault(message, (2, 0, len(placed), rest))
        return [entry[-1] for entry in sorted(placed.values())]


def set_own_turns(findings: Sequence[Finding], run: Run, role_names: RoleNames) -> None:
    """A call or a step is part of the turn of whoever made it, which only the whole Run shows. Some are in none."""
    events, resolve = run.events, role_names.resolve
    messages = [event for event in events if event.kind == "message"]
    for finding in _with_repeats(findings):
        if finding.event is None or finding.turn is None or events[finding.event].kind == "message":
            continue
        role = resolve(finding.role or getattr(events[finding.event], "name", ""))
        following, turn = finding.turn - 1, None
        # The role's message comes right after it, right before it, or after those of roles that it has called on.
        for n in chain((following, following - 1), range(following + 1, len(messages))):
            if 0 <= n < len(messages) and resolve(messages[n].sender) == role:
                turn = messages[n].turn or n + 1
                break
        if turn != finding.turn:
            finding.turn = turn
