"""What a message of a given type must be."""

from collections.abc import Mapping

from rolecall._names import fold
from rolecall.contract._schema import Validate
from rolecall.contract._seen import GARBLED, MISSING, UNKEPT, UNSURE, YES, Seen
from rolecall.contract._selector import Selector
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding
from rolecall.run import Run
from rolecall.verdict import Finding


class Authority(Monitor):
    """A stated type must fit its entry: a worker cannot send the final by calling it one."""

    judges = notes = ("message",)
    title = "that each message may have its type"

    def __init__(self, entries: Mapping[str, Selector]) -> None:
        self.entries = {fold(name): selector for name, selector in entries.items()}

    def start(self, run: Run) -> None:
        self.unlisted: dict[str, None] = {}

    def note(self, seen: Seen) -> None:
        if seen.event.type and fold(seen.event.type) not in self.entries:
            self.unlisted[seen.event.type] = None

    def settle(self, run: Run) -> Outcomes:
        return [f"the type {name} is stated in the Run, but not under messages" for name in list(self.unlisted)[:10]]

    def judge(self, seen: Seen) -> Finding | None:
        entry = self.entries.get(fold(seen.event.type)) if seen.event.type else None
        if entry is None or (answer := entry.test(seen)) == YES:
            return None
        if answer == UNSURE:
            return self.unkept(seen)
        return finding("authority", f"{seen.who} sent a message of type {seen.type}, which must fit {entry}", seen)


class Schemas(Monitor):
    judges = needs = ("message",)
    forbids = True
    title = "the message schemas"

    def __init__(self, schemas: Mapping[str, Validate]) -> None:
        self.schemas = {fold(name): validate for name, validate in schemas.items()}

    def judge(self, seen: Seen) -> Finding | None:
        if any(fold(name) in self.schemas for name in seen.maybe):
            return self.unkept(seen)
        validate = self.schemas.get(fold(seen.type)) if seen.type else None
        if validate is None:
            return None
        data = seen.data()
        if data is UNKEPT:
            return self.unkept(seen)
        problem = "it is not JSON" if data is MISSING or data is GARBLED else validate(data)
        if problem and seen.redacted:
            return self.unkept(seen)
        return finding("schema", f"{seen.what} does not fit its schema: {problem}", seen) if problem else None
