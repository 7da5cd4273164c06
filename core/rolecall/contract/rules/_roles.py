"""Who may act, with which tools and models, and who has the last word."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from rolecall._names import BUILT_IN, fits, fold
from rolecall.contract._cast import Cast
from rolecall.contract._model import RoleSpec
from rolecall.contract._seen import Seen, Sort
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding, listed
from rolecall.run import Run
from rolecall.verdict import Finding


class Attendance(Monitor):
    """Each role acts, and nobody else does."""

    judges = ("message", "tool_call", "output")
    title = "that every role acted"

    def __init__(self, roles: Mapping[str, RoleSpec]) -> None:
        self.roles = roles
        self.known = {*roles, *BUILT_IN, None}
        self.required = [name for name, role in roles.items() if not role.optional]

    def cares(self, sort: Sort) -> bool:
        return sort.role not in self.known

    def judge(self, seen: Seen) -> Finding | None:
        if seen.blank or seen.name in self.story.actors:
            return None
        roles = listed(self.roles, "none")
        return finding("unknown_role", f"{seen.who} acted, but is not one of the contract's roles ({roles})", seen)

    def settle(self, run: Run) -> Outcomes:
        acted = set(self.story.actors.values())
        if acted.issuperset(self.required) and not run.lacks:
            return ()
        missing = [name for name in self.required if name not in acted]
        if "message" in run.lacks:
            gap = "the source does not show all messages"
            return [self.unproven(gap) if missing else f"other roles may have acted: {gap}"]
        return [Finding(code="missing_role", message=f"missing role: {name}", role=name) for name in missing]


class Tools(Monitor):
    judges = needs = ("tool_call",)
    forbids = True
    title = "the roles' tools"

    def __init__(self, roles: Mapping[str, RoleSpec]) -> None:
        self.tools = {name: list[str]() for name in BUILT_IN} | {name: role.tools for name, role in roles.items()}

    def cares(self, sort: Sort) -> bool:
        # An undeclared role is Attendance's finding.
        return sort.role is None or not any(fits(each, sort.topic or "") for each in self.tools.get(sort.role, "*"))

    def judge(self, seen: Seen) -> Finding | None:
        if seen.role is None:
            return self.unproven(f"the source does not say who called {seen.event.tool}", seen)
        allowed = f"only {', '.join(tools)}" if (tools := self.tools[seen.role]) else "no tools"
        return finding("tool", f"{seen.who} called {seen.event.tool}, but may use {allowed}", seen)

    def without(self, gap: str) -> Outcomes:
        return [f"the roles' tools were not fully checked: {gap}"]


class Models(Monitor):
    judges = needs = ("model_call",)
    forbids = True
    title = "the roles' models"

    def __init__(self, routes: Mapping[str | None, list[str]]) -> None:
        self.routes = routes

    def judge(self, seen: Seen) -> Finding | None:
        if seen.role is None:
            return self.unproven("the source does not say who made a model call", seen)
        if seen.role not in self.routes:
            return None
        model, allowed = seen.event.model, self.routes[seen.role]
        if model is None:
            return self.unproven(f"the source does not say which model {seen.who} called", seen)
        # Not folded as names are: gpt-4.1* must not cover gpt-4-1106. A provider's prefix is optional.
        spellings = (model.casefold(), model.casefold().rpartition("/")[2])
        if any(fnmatchcase(name, glob.casefold()) for glob in allowed for name in spellings):
            return None
        return finding("model", f"{seen.who} called {model}, but may use only {listed(allowed, 'no model')}", seen)


class Handoffs(Monitor):
    judges = ("message",)
    needs = ("message", "tool_call")  # frameworks delegate through tool calls, so a log without them hides it
    forbids = True
    title = "the roles' handoffs"

    def __init__(self, cast: Cast, routes: Mapping[str | None, list[str]]) -> None:
        self.cast = cast
        self.routes = routes

    def cares(self, sort: Sort) -> bool:
        return sort.role in self.routes

    def judge(self, seen: Seen) -> Finding | None:
        if not seen.event.handoff:
            return None
        target, allowed = seen.event.recipient or "team", self.routes[seen.role]
        if any(self.cast.means(each, target) for each in allowed):
            return None
        only = f"only to {', '.join(allowed)}" if allowed else "to nobody"
        return finding("handoff", f"{seen.who} handed off to {target.strip()}, but may hand off {only}", seen)


class FinalOwner(Monitor):
    title = "who had the last word"
    notes = ("message",)

    def __init__(self, cast: Cast, owner: str) -> None:
        self.cast = cast
        self.owner = owner

    def start(self, run: Run) -> None:
        self.last: Seen | None = None

    def note(self, seen: Seen) -> None:
        self.last = seen

    def settle(self, run: Run) -> Outcomes:
        last, by, owner = self.last, run.stop.by, self.owner
        if by and fold(by) != "system" and not self.cast.means(owner, by):
            message = f"{by.strip()} ended the run, but only {owner} may"
            if last and last.name == by:
                return [finding("final_owner", message, last)]
            return [Finding(code="final_owner", message=message, role=by)]
        if "message" in run.lacks and run.stop.reason == "unknown":
            return [self.unproven("the source does not show all messages")]
        if last is None:
            return [finding("final_owner", f"there is no last message, which {owner} must send")]
        if not self.cast.means(owner, last.who):
            return [finding("final_owner", f"{last.who} sent the last message, but only {owner} may", last)]
        if last.blank or last.dispatch:
            what = "is blank" if last.blank else "only starts a task"
            return [finding("final_owner", f"{last.who}'s last message {what}", last)]
        return ()
