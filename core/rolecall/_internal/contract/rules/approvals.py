"""`approvals`: tools that need a person's yes, call by call."""

from collections.abc import Sequence

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.monitor import Monitor
from rolecall._internal.contract.view import EventView
from rolecall._internal.names import BUILT_IN, fold
from rolecall.run import Run
from rolecall.verdict import Finding

_Key = tuple[str | None, str | None, str | None]  # tool, role, call id; None covers any


def is_person(by: str | None, role_names: RoleNames) -> bool:
    return by is None or fold(by) == "user" or not (fold(by) in BUILT_IN or role_names.resolve(by) in role_names.roles)


class Approvals(Monitor):
    checked_kinds = needed_kinds = ("tool_call",)
    observed_kinds = ("tool_call", "approval")
    holds_on_partial_runs = True
    title = "the approvals"

    def __init__(self, role_names: RoleNames, tools: Sequence[str]) -> None:
        self.role_names = role_names
        self.tools = tools

    def start(self, run: Run) -> None:
        self.granted: dict[_Key, list[str | None]] = {}  # by whom
        self.hidden = "approval" in run.lacks

    def _grant(self, view: EventView) -> _Key | None:
        event = view.event
        keys = [
            (tool, role, call_id)
            for call_id in (event.call_id, None)
            for tool in (fold(event.tool), fold(event.alias or event.tool), None)
            for role in (view.role, None)
            if tool or call_id
        ]
        # Nobody approves their own call.
        return next((key for key in keys if any(by != view.role or not by for by in self.granted.get(key, ()))), None)

    def check(self, view: EventView) -> Finding | None:
        if not view.group.is_of_tool(self.tools) or self._grant(view):
            return None
        if self.hidden:
            return self.unproven(f"the source does not show whether {view.what} was approved", view)
        tool = view.event.tool
        message = f"{view.who} called {tool} without a person's approval"
        return self.finding("approval", message, view, value=view.event.arguments, within=(tool,))

    def observe(self, view: EventView) -> None:
        event = view.event
        if view.kind == "tool_call":
            if view.group.is_of_tool(self.tools) and (used := self._grant(view)):
                givers = self.granted[used]
                givers.pop(next(n for n in reversed(range(len(givers))) if givers[n] != view.role or not givers[n]))
                if not givers:
                    del self.granted[used]
            return
        key = (event.tool and fold(event.tool), view.role, event.call_id)
        if event.decision == "rejected":
            for other in list(self.granted):
                if all(a == b or None in (a, b) for a, b in zip(key, other, strict=True)):
                    del self.granted[other]
        elif event.decision == "approved" and is_person(event.by, self.role_names):
            givers = self.granted.setdefault(key, [])
            if not (event.call_id and givers):  # a second yes to one call is no yes to another
                givers.append(None if fold(event.by or "user") == "user" else self.role_names.resolve(event.by))
