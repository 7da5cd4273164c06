"""Who may act, with which tools and models, and who has the last word."""

from collections.abc import Mapping

from rolecall._internal.contract.model import RoleSpec
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor, listed
from rolecall._internal.contract.view import EventGroup, EventView
from rolecall._internal.names import BUILT_IN, fold, is_model
from rolecall.run import Run
from rolecall.verdict import Finding


class Attendance(Monitor):
    """Each role acts, and nobody else does."""

    checked_kinds = ("message", "tool_call", "output")
    title = "that every role acted"

    def __init__(self, roles: Mapping[str, RoleSpec]) -> None:
        self.roles = roles
        self.known = {*roles, *BUILT_IN, None}
        self.required = [name for name, role in roles.items() if not role.optional]

    def cares_about(self, group: EventGroup) -> bool:
        return group.role not in self.known

    def check(self, view: EventView) -> Finding | None:
        if view.blank or view.name in self.timeline.actors:
            return None
        roles = listed(self.roles, "none")
        return self.finding(
            "unknown_role", f"{view.who} acted, but is not one of the contract's roles ({roles})", view, value=view.name
        )

    def settle(self, run: Run) -> FindingsAndWarnings:
        acted = set(self.timeline.actors.values())
        if acted.issuperset(self.required) and not run.lacks:
            return ()
        missing = [name for name in self.required if name not in acted]
        if "message" in run.lacks:
            gap = "the source does not show all messages"
            return [self.unproven(gap) if missing else f"other roles may have acted: {gap}"]
        return [self.finding("missing_role", f"missing role: {name}", role=name, within=(name,)) for name in missing]


class _Permissions(Monitor):
    def about_role(self, code: str, view: EventView, what: str, key: str, name: str) -> Finding:
        """`key` is the list in the role's entry, and `name` what that lacks."""
        message, rule = f"{view.who} {what}", f"{view.role} {what}"
        return self.finding(code, message, view, rule=rule, value=name, within=(view.role or "", key, name))


class Tools(_Permissions):
    checked_kinds = needed_kinds = ("tool_call",)
    holds_on_partial_runs = True
    title = "the roles' tools"

    def __init__(self, roles: Mapping[str, RoleSpec]) -> None:
        self.tools = {name: list[str]() for name in BUILT_IN} | {name: role.tools for name, role in roles.items()}

    def cares_about(self, group: EventGroup) -> bool:
        # An undeclared role is Attendance's finding.
        return group.role is None or not group.is_of_tool(self.tools.get(group.role, ["*"]))

    def check(self, view: EventView) -> Finding | None:
        if view.role is None:
            return self.unproven(f"the source does not say who called {view.event.tool}", view)
        if view.event.by_hand and not view.group.agent:  # the app's own code was never handed tools
            return None
        allowed = f"only {', '.join(tools)}" if (tools := self.tools[view.role]) else "no tools"
        tool = view.event.tool
        return self.about_role("tool", view, f"called {tool}, but may use {allowed}", "tools", tool)

    def settle_unproven(self, gap: str) -> FindingsAndWarnings:
        return [f"the roles' tools were not fully checked: {gap}"]


class Models(_Permissions):
    checked_kinds = needed_kinds = ("model_call",)
    holds_on_partial_runs = True
    title = "the roles' models"

    def __init__(self, models: Mapping[str | None, list[str]]) -> None:
        self.models = models

    def check(self, view: EventView) -> Finding | None:
        if view.role is None:
            return self.unproven("the source does not say who made a model call", view)
        if view.role not in self.models:
            return None
        model, allowed = view.event.model, self.models[view.role]
        if model is None:
            return self.unproven(f"the source does not say which model {view.who} called", view)
        if any(is_model(glob, model) for glob in allowed):
            return None
        return self.about_role(
            "model", view, f"called {model}, but may use only {listed(allowed, 'no model')}", "models", model
        )


class Handoffs(_Permissions):
    checked_kinds = ("message",)
    needed_kinds = ("message", "tool_call")  # frameworks delegate through tool calls, so a log without them hides it
    holds_on_partial_runs = True
    title = "the roles' handoffs"

    def __init__(self, role_names: RoleNames, routes: Mapping[str | None, list[str]]) -> None:
        self.role_names = role_names
        self.routes = routes

    def cares_about(self, group: EventGroup) -> bool:
        return group.role in self.routes

    def check(self, view: EventView) -> Finding | None:
        if not view.event.handoff:
            return None
        target, allowed = view.event.recipient or "team", self.routes[view.role]
        if any(self.role_names.means(each, target) for each in allowed):
            return None
        only = f"only to {', '.join(allowed)}" if allowed else "to nobody"
        return self.about_role(
            "handoff", view, f"handed off to {target.strip()}, but may hand off {only}", "hands_off_to", target.strip()
        )


class FinalOwner(Monitor):
    title = "who had the last word"
    observed_kinds = ("message",)

    def __init__(self, role_names: RoleNames, owner: str) -> None:
        self.role_names = role_names
        self.owner = owner

    def start(self, run: Run) -> None:
        self.last: EventView | None = None

    def observe(self, view: EventView) -> None:
        self.last = view

    def settle(self, run: Run) -> FindingsAndWarnings:
        last, by, owner = self.last, run.stop.by, self.owner
        if by and fold(by) != "system" and not self.role_names.means(owner, by):
            message = f"{by.strip()} ended the run, but only {owner} may"
            return [self.finding("final_owner", message, last if last and last.name == by else None, role=by)]
        if "message" in run.lacks and run.stop.reason == "unknown":
            return [self.unproven("the source does not show all messages")]
        if last is None:
            return [self.finding("final_owner", f"there is no last message, which {owner} must send")]
        if not self.role_names.means(owner, last.name or ""):
            return [self.finding("final_owner", f"{last.who} sent the last message, but only {owner} may", last)]
        if last.blank or last.dispatch:
            what = "is blank" if last.blank else "only starts a task"
            return [self.finding("final_owner", f"{last.who}'s last message {what}", last)]
        return ()
