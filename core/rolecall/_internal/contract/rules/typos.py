"""Typos that only a Run can show: the contract names one thing, and the Run has nearly that."""

from collections.abc import Iterable, Mapping, Sequence

from rolecall._internal.contract.findings import MOST_OF_A_KIND
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import MISSING, EventGroup, EventView
from rolecall._internal.names import fold, is_model, near_miss
from rolecall.run import Run


class _Typos(Monitor):
    def start(self, run: Run) -> None:
        self.warnings: dict[str, str] = {}  # with the name that each is about

    def suspect(self, noun: str, named: str, found: str) -> None:
        if len(self.warnings) < MOST_OF_A_KIND:
            self.warnings[f"the contract names the {noun} {named}, but the Run has {found}: is it a typo?"] = named

    def settle(self, run: Run) -> FindingsAndWarnings:
        if not self.warnings:
            return ()
        fields = ("sender", "role", "tool", "alias", "type", "name", "branch")
        present = {fold(name) for event in run.events for key in fields if (name := getattr(event, key, None))}
        return [warning for warning, named in self.warnings.items() if fold(named) not in present]


class NameTypos(_Typos):
    """Of the names that the contract uses without declaring them."""

    observed_kinds = ("message", "tool_call", "step")

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self.names = names

    def _misses(self, found: Iterable[tuple[str, str | None]]) -> list[tuple[str, str, str]]:
        return [
            (noun, named, name)
            for noun, name in found
            if name and noun in self.names and (named := near_miss(name, self.names[noun]))
        ]

    def _of_group(self, group: EventGroup) -> list[tuple[str, str, str]]:
        return self._misses(
            [("role", group.name), ("message type" if group.kind == "message" else "tool", group.topic)]
        )

    def cares_about(self, group: EventGroup) -> bool:
        return "step" in self.names if group.kind == "step" else bool(self._of_group(group))

    def observe(self, view: EventView) -> None:
        steps = [("step", view.event.name), ("step", view.event.branch)] if view.kind == "step" else ()
        for miss in self._misses(steps) if steps else self._of_group(view.group):
            self.suspect(*miss)


class PriceTypos(Monitor):
    """A price that fits no model leaves the list price in force."""

    def __init__(self, globs: Sequence[str]) -> None:
        self.globs = globs

    def settle(self, run: Run) -> FindingsAndWarnings:
        models = {event.model for event in run.events if event.kind == "model_call" and event.model}
        unpriced = sorted(model for model in models if not any(is_model(glob, model) for glob in self.globs))
        unused = [glob for glob in self.globs if not any(is_model(glob, model) for model in models)]
        if not (unpriced and unused):
            return ()
        return [f"the contract prices {', '.join(unused)}, but the Run has {', '.join(unpriced)}: is it a typo?"]


class PathTypos(_Typos):
    """Of a selector's `where`. A value that is absent fits nothing, so a `never` with a typo forbids nothing."""

    def __init__(self, selector: Selector, paths: Sequence[tuple[str, ...]]) -> None:
        self.selector, self.paths = selector, paths
        self.observed_kinds = selector.kinds

    def cares_about(self, group: EventGroup) -> bool:
        return self.selector.may_fit(group)

    def observe(self, view: EventView) -> None:
        for path in self.paths:
            value = view.get(path[:1])
            for part in path[1:]:
                if not isinstance(value, dict):
                    break
                keys, value = list(value)[:100], value.get(part, MISSING)
                if value is MISSING:
                    for key in keys:
                        if fold(key) == fold(part) or near_miss(key, [part]):
                            self.suspect("field", ".".join(path), key)
