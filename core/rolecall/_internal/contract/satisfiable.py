"""Finds parts of a contract that contradict each other outright. It does not try to find every such contract."""

from collections.abc import Iterator
from itertools import combinations, permutations

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.selector import is_bare, kinds_of
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import BUILT_IN, fits, fold
from rolecall._internal.yaml_files import Place

_Clash = tuple[Place, Place, str]


def refuse_if_unsatisfiable(contract: Contract) -> None:
    document = contract._document
    lines = [
        f"{document.source}:{document.line(one)}: no Run can satisfy this and line {document.line(other)}: {why}"
        for one, other, why in _Clashes(contract)
    ]
    if lines:
        raise RolecallError("\n".join(list(dict.fromkeys(lines))[:20]))


def _named(spec: SelectorSpec) -> str:
    return " or ".join(spec.type or spec.tool or spec.sender or spec.step or ["this"])


class _Clashes:
    def __init__(self, contract: Contract) -> None:
        self._spec, self._names = contract._spec, contract._role_names
        self._order = self._spec.order or []
        self._rules = [(("rules", n), rule) for n, rule in enumerate(self._spec.rules)]

    def __iter__(self) -> Iterator[_Clash]:
        yield from self._counts()
        yield from self._sequences()
        yield from self._budget()

    def _senders(self, spec: SelectorSpec) -> list[str]:
        entries = {fold(name): entry for name, entry in (self._spec.messages or {}).items()}
        own = [entries.get(fold(name)) for name in spec.type or ()]
        stated = [name for entry in own for name in (entry and entry.sender) or ["*"]]
        return spec.sender or stated or ["*"]

    def _covers(self, wide: SelectorSpec | None, narrow: SelectorSpec) -> bool:
        """Whether all that fits the second is sure to fit the first."""
        if wide is None or not is_bare(wide) or kinds_of(wide) != kinds_of(narrow):
            return wide == narrow
        pairs = ((wide.type, narrow.type or ["*"]), (wide.tool, narrow.tool or ["*"]))
        is_named = all(not ours or all(any(fits(a, b) for a in ours) for b in theirs) for ours, theirs in pairs)
        senders = self._senders(narrow)
        return is_named and (not wide.sender or all(any(self._names.means(a, b) for a in wide.sender) for b in senders))

    def _counts(self) -> Iterator[_Clash]:
        needed: list[tuple[Place, SelectorSpec, int]] = [(("order", n), item, 1) for n, item in enumerate(self._order)]
        needed += [(place, rule.count, rule.min) for place, rule in self._rules if rule.count and rule.min]
        for name, role in (self._spec.roles or {}).items():
            if not (role.optional or role.tools or self._spec.outputs):  # so it can act only by speaking
                needed.append((("roles", name), SelectorSpec.model_validate({"from": name}), 1))
        for place, rule in self._rules:
            most = 0 if rule.never and not rule.after else rule.most
            if most is None:
                continue
            for other, item, least in needed:
                if least > most and self._covers(rule.never or rule.count, item):
                    yield place, other, f"{_named(item)} must happen {least} or more times, and may happen {most}"

    def _sequences(self) -> Iterator[_Clash]:
        for (n, early), (m, late) in combinations(enumerate(self._order), 2):
            for place, rule in self._rules:
                if self._covers(rule.never, late) and self._covers(rule.after, early):
                    yield place, ("order", m), f"{_named(late)} must come after {_named(early)}, and may not"
                if self._covers(rule.each, early) and rule.preceded_by and self._covers(late, rule.preceded_by):
                    yield place, ("order", n), f"{_named(early)} must come both before and after {_named(late)}"
                between = [item for item in self._order[n + 1 : m] if kinds_of(item) == {"message"}]
                if between and self._covers(rule.each, early) and rule.next and self._covers(late, rule.next):
                    skipped = _named(between[0])
                    yield place, ("order", n + 1), f"{_named(late)} must follow at once, but {skipped} must come first"
        for (place, one), (other, two) in permutations(self._rules, 2):
            if not (one.each and one.next and one.next.type and two.next and two.next.type and place < other):
                continue
            is_due = any(self._covers(one.each, item) and self._covers(two.each, item) for item in self._order[:-1])
            if is_due and not {*map(fold, one.next.type)} & {*map(fold, two.next.type)}:
                yield place, other, f"both {_named(one.next)} and {_named(two.next)} must come next"

    def _budget(self) -> Iterator[_Clash]:
        budget = self._spec.budget
        typed = [item for item in self._order if item.type and kinds_of(item) == {"message"}]
        # A coordinator's messages are no turns.
        free = {self._names.resolve(name) for name in BUILT_IN}
        turns = [
            item for item in typed if not any(self._names.resolve(name) in (*free, "*") for name in self._senders(item))
        ]
        speakers = {self._names.resolve(name) for item in turns for name in self._senders(item)}
        roles = (self._spec.roles or {}).items()
        silent = [name for name, role in roles if not (role.optional or role.tools or name in speakers or name in free)]
        if budget and budget.turns is not None and (least := len(turns) + len(silent)) > budget.turns:
            yield ("budget", "turns"), ("order",) if turns else ("roles",), f"it takes at least {least} turns"
        calls = sum(bool(item.tool) for item in self._order)
        if budget and budget.tool_calls is not None and calls > budget.tool_calls:
            yield ("budget", "tool_calls"), ("order",), f"it takes at least {calls} tool calls"
