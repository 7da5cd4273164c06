"""What a message of a given type must be."""

from collections.abc import Mapping

from rolecall._internal.contract.findings import MOST_OF_A_KIND
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor
from rolecall._internal.contract.schema import Problem, Validate
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import GARBLED, MISSING, NOT_KEPT, UNSURE, YES, EventView, known_part
from rolecall._internal.names import fold
from rolecall._internal.secrets.placeholders import PLACEHOLDER
from rolecall.run import Run
from rolecall.verdict import Finding


class Authority(Monitor):
    """A stated type must fit its entry: a worker cannot send the final by calling it one."""

    checked_kinds = observed_kinds = ("message",)
    title = "that each message may have its type"

    def __init__(self, entries: Mapping[str, Selector]) -> None:
        self.entries = {fold(name): selector for name, selector in entries.items()}

    def start(self, run: Run) -> None:
        self.unlisted: dict[str, None] = {}

    def observe(self, view: EventView) -> None:
        if view.event.type and fold(view.event.type) not in self.entries:
            self.unlisted[view.event.type] = None

    def settle(self, run: Run) -> FindingsAndWarnings:
        names = list(self.unlisted)[:MOST_OF_A_KIND]
        return [f"the type {name} is stated in the Run, but not under messages" for name in names]

    def check(self, view: EventView) -> Finding | None:
        entry = self.entries.get(fold(view.event.type)) if view.event.type else None
        if entry is None or (answer := entry.test(view)) == YES:
            return None
        if answer == UNSURE:
            return self.not_kept(view)
        message = f"{view.who} sent a message of type {view.type}, which must fit {entry}"
        return self.finding("authority", message, view, value=entry.value_in(view), within=entry.place[1:])


class Schemas(Monitor):
    checked_kinds = observed_kinds = needed_kinds = ("message",)
    holds_on_partial_runs = True
    title = "the message schemas"

    def __init__(self, schemas: Mapping[str, Validate]) -> None:
        self.schemas = {fold(name): validate for name, validate in schemas.items()}
        self.names = {fold(name): name for name in schemas}

    def start(self, run: Run) -> None:
        self.warnings: list[str] = []
        self.latest: tuple[EventView | None, Problem | None] = None, None  # `observe` asks what `check` just did

    def _problem(self, view: EventView) -> Problem | None:
        if self.latest[0] is not view:
            validate = self.schemas.get(fold(view.type)) if view.type else None
            data = view.data() if validate else None
            is_json = data is not MISSING and data is not GARBLED and data is not NOT_KEPT
            self.latest = view, validate and (validate(data) if is_json else Problem("it is not JSON"))
        return self.latest[1]

    def check(self, view: EventView) -> Finding | None:
        if any(fold(name) in self.schemas for name in view.possible_labels):
            return self.not_kept(view)
        if (problem := self._problem(view)) is None or problem.is_of_format:
            return None
        if view.redacted or view.data() is NOT_KEPT:
            return self.not_kept(view)
        rule, entry = f"{view.what} does not fit its schema", self.names[fold(view.type or "")]
        value = known_part(view.data()) or view.event.content
        return self.finding("schema", f"{rule}: {problem.text}", view, rule=rule, value=value, within=(entry, "schema"))

    def observe(self, view: EventView) -> None:
        if (problem := self._problem(view)) and problem.is_of_format and not PLACEHOLDER.search(problem.text):
            self.warnings.append(f"{view.what} breaks a format of its schema: {problem.text}")

    def settle(self, run: Run) -> FindingsAndWarnings:
        return self.warnings[:MOST_OF_A_KIND]
