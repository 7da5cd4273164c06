"""Which of a Flow's methods are due or under way, and so which ones it ends without."""

from collections.abc import Iterator
from typing import Any

from rolecall.run import Step
from rolecall_crewai import versions


class Listeners:
    """Those of one kickoff."""

    def __init__(self, flow: Any) -> None:
        self._flow = flow
        self._triggers: dict[str, set[str]] = {}  # that each listener has had since it last started
        self._started: set[str] = set()
        self._unfinished: list[str] = []  # a method may be under way twice at once

    def started(self, method: str) -> None:
        self._triggers.pop(method, None)
        self._started.add(method)
        self._unfinished.append(method)

    def ended(self, method: str) -> None:
        self._unfinished.remove(method)

    def happened(self, *names: str | None) -> None:
        """A method has returned, perhaps with a label."""
        for method, condition in versions.conditions(self._flow).items():
            if condition and (triggers := {name for name in condition.names() if name in names}):
                self._triggers.setdefault(method, set()).update(triggers)

    def dropped(self) -> Iterator[Step]:
        """As the Flow ends. Of methods that race for an `or_`, CrewAI cancels all but the first, without waiting."""
        for method in sorted(set(self._unfinished)):
            yield Step(name=method, fault="cancelled")
        conditions = versions.conditions(self._flow)
        for method, triggers in self._triggers.items():
            condition = conditions[method]
            assert condition
            if not condition.holds(triggers):
                # A join that lacks only a router's label is a gate, which the router has closed.
                if (set(condition.names()) - triggers) & conditions.keys():
                    yield from (Step(name=source, branch=method, fault="unrouted") for source in sorted(triggers))
            elif not self._had_its_turn(method, condition, has_new_label=bool(triggers - conditions.keys())):
                yield Step(name=method, fault="skipped")

    def _had_its_turn(self, method: str, condition: versions.Condition, has_new_label: bool) -> bool:
        if method not in self._started:
            return versions.has_completed(self._flow, method)  # before the Flow was restored
        # An `or_` fires for the first of its methods only.
        return not (condition.needs_all or has_new_label) and len(condition.parts) > 1
