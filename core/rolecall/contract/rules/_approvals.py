"""`approvals`: tools that need a person's yes, call by call."""

from collections.abc import Sequence

from rolecall._names import BUILT_IN, fits, fold
from rolecall.contract._cast import Cast
from rolecall.contract._seen import Seen
from rolecall.contract.rules._monitor import Monitor, finding
from rolecall.run import Run
from rolecall.verdict import Finding

_Key = tuple[str | None, str | None, str | None]  # tool, role, call id; None covers any


def is_person(by: str | None, cast: Cast) -> bool:
    return by is None or fold(by) == "user" or not (fold(by) in BUILT_IN or cast.resolve(by) in cast.roles)


class Approvals(Monitor):
    judges = needs = ("tool_call",)
    notes = ("tool_call", "approval")
    forbids = True
    title = "the approvals"

    def __init__(self, cast: Cast, tools: Sequence[str]) -> None:
        self.cast = cast
        self.tools = tools

    def start(self, run: Run) -> None:
        self.granted: dict[_Key, list[str | None]] = {}  # by whom
        self.hidden = "approval" in run.lacks

    def covers(self, tool: str) -> bool:
        return any(fits(each, tool) for each in self.tools)

    def _grant(self, seen: Seen) -> _Key | None:
        event = seen.event
        keys = [
            (tool, role, call_id)
            for call_id in (event.call_id, None)
            for tool in (fold(event.tool), None)
            for role in (seen.role, None)
            if tool or call_id
        ]
        # Nobody approves their own call.
        return next((key for key in keys if any(by != seen.role or not by for by in self.granted.get(key, ()))), None)

    def judge(self, seen: Seen) -> Finding | None:
        if not self.covers(seen.event.tool) or self._grant(seen):
            return None
        if self.hidden:
            return self.unproven(f"the source does not show whether {seen.what} was approved", seen)
        return finding("approval", f"{seen.who} called {seen.event.tool} without a person's approval", seen)

    def note(self, seen: Seen) -> None:
        event = seen.event
        if seen.kind == "tool_call":
            if self.covers(event.tool) and (used := self._grant(seen)):
                givers = self.granted[used]
                givers.pop(next(n for n in reversed(range(len(givers))) if givers[n] != seen.role or not givers[n]))
                if not givers:
                    del self.granted[used]
            return
        key = (event.tool and fold(event.tool), seen.role, event.call_id)
        if event.decision == "rejected":
            for other in [
                each for each in self.granted if all(a == b or None in (a, b) for a, b in zip(key, each, strict=True))
            ]:
                del self.granted[other]
        elif event.decision == "approved" and is_person(event.by, self.cast):
            givers = self.granted.setdefault(key, [])
            if not (event.call_id and givers):  # a second yes to one call is no yes to another
                givers.append(None if fold(event.by or "user") == "user" else self.cast.resolve(event.by))
