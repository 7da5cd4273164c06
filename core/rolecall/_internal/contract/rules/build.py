"""Turns each part of a contract into its monitors."""

from collections.abc import Iterator

from rolecall._internal.contract.declared_names import DeclaredNames
from rolecall._internal.contract.imports import find
from rolecall._internal.contract.model import BudgetSpec, ContractSpec, RuleSpec, SelectorSpec
from rolecall._internal.contract.rules.approvals import Approvals
from rolecall._internal.contract.rules.basics import Complete, Numbering, StopReason
from rolecall._internal.contract.rules.budget import BUDGETS, Prices
from rolecall._internal.contract.rules.custom import Custom
from rolecall._internal.contract.rules.messages import Authority, Schemas
from rolecall._internal.contract.rules.monitor import Monitor, Rule
from rolecall._internal.contract.rules.order import Order
from rolecall._internal.contract.rules.outputs import Outputs
from rolecall._internal.contract.rules.roles import Attendance, FinalOwner, Handoffs, Models, Tools
from rolecall._internal.contract.rules.sequence import FollowedBy, Must, Never, Next, PrecededBy
from rolecall._internal.contract.rules.state import State
from rolecall._internal.contract.rules.tally import Agree, AtLeast, AtMost, Distinct, NoLoop
from rolecall._internal.contract.rules.typos import NameTypos, PathTypos, PriceTypos
from rolecall._internal.contract.schema import validator
from rolecall._internal.contract.selector import Selector, reads_result
from rolecall._internal.contract.where import condition
from rolecall._internal.patterns import compile_pattern
from rolecall._internal.yaml_files import Place


def build(spec: ContractSpec, declared: DeclaredNames) -> tuple[list[tuple[str, Selector]], list[Monitor]]:
    """The selectors that label messages, and the monitors. Faults go to `declared.complain`."""
    labels = {name: Selector(entry, ("messages", name), declared) for name, entry in (spec.messages or {}).items()}
    monitors = [*_roles(spec, declared), *_messages(spec, labels, declared), *_run(spec, declared)]
    for index, pattern in enumerate(spec.redact):
        declared.attempt(("redact", index), compile_pattern, pattern)
    for index, entry in enumerate(spec.rules):
        for rule in _rule(entry, ("rules", index), declared):
            rule.name = entry.name or rule.name
            if rule.name:
                rule.title = f'the rule "{rule.name}"'
            monitors.append(rule)
    monitors += [NameTypos(declared.undeclared)] if declared.undeclared else []
    monitors += [PriceTypos(list(spec.prices))] if spec.prices else []
    monitors += [PathTypos(selector, paths) for selector, paths in declared.paths if paths]
    return list(labels.items()), monitors


def _roles(spec: ContractSpec, declared: DeclaredNames) -> Iterator[Monitor]:
    if spec.roles is None:
        return
    yield Attendance(spec.roles)
    yield Tools(spec.roles)
    models: dict[str | None, list[str]] = {}
    routes: dict[str | None, list[str]] = {}
    for name, role in spec.roles.items():
        if role.models is not None:
            models[name] = role.models
        if role.hands_off_to is not None:
            declared.check_roles(("roles", name, "hands_off_to"), role.hands_off_to)
            routes[name] = role.hands_off_to
        yield from _budget(role.budget, name, spec.prices)
    if models:
        yield Models(models)
    if routes:
        yield Handoffs(declared.role_names, routes)


def _messages(spec: ContractSpec, labels: dict[str, Selector], declared: DeclaredNames) -> Iterator[Monitor]:
    schemas = {}
    for name, entry in (spec.messages or {}).items():
        if labels[name].kinds != {"message"} or entry.type:
            declared.complain(("messages", name), f"{name} names messages by from, to, task and their text or data")
        if entry.shape is not None:
            schemas[name] = declared.attempt(("messages", name, "schema"), validator, entry.shape, declared.folder)
    if labels:
        yield Authority(labels)
    if schemas:
        yield Schemas(schemas)
    if spec.order:
        items = _selectors(spec.order, ("order",), declared)
        for index, item in enumerate(spec.order):
            if item in spec.order[:index]:
                declared.complain(
                    ("order", index), f"{items[index]} is listed twice, but order is about first appearances"
                )
        yield Order(items)


def _run(spec: ContractSpec, declared: DeclaredNames) -> Iterator[Monitor]:
    if spec.final_owner:
        declared.check_roles(("final_owner",), [spec.final_owner])
        yield FinalOwner(declared.role_names, spec.final_owner)
    yield from (StopReason(spec.stop), Numbering(), Complete(spec.stop), *_budget(spec.budget, None, spec.prices))
    if spec.approvals:
        declared.check_tools(("approvals",), spec.approvals)
        yield Approvals(declared.role_names, spec.approvals)
    if spec.outputs:
        for tool in spec.outputs.tools:
            declared.check_tools(("outputs", "tools", tool), [tool])
        yield Outputs(spec.outputs)


def _budget(spec: BudgetSpec | None, role: str | None, prices: Prices) -> Iterator[Monitor]:
    for measure, limit in spec or ():
        if limit is not None:
            yield BUDGETS[measure](measure, limit, role, prices)


def _selectors(specs: list[SelectorSpec], place: Place, declared: DeclaredNames) -> list[Selector]:
    return [Selector(spec, (*place, index), declared) for index, spec in enumerate(specs)]


def _rule(spec: RuleSpec, place: Place, declared: DeclaredNames) -> Iterator[Rule]:
    def pick(key: str) -> Selector:
        declared.check_not_tools((*place, key), getattr(spec, key).type or ())
        return Selector(getattr(spec, key), (*place, key), declared)

    if spec.never:
        yield Never(pick("never"), pick("after") if spec.after else None)
    elif spec.each:
        each = pick("each")
        if spec.must:
            kinds = each.proof_kinds if reads_result(spec.must) else each.kinds
            yield Must(each, Selector(spec.must, (*place, "must"), declared, kinds))
        for key, kind in (("preceded_by", PrecededBy), ("followed_by", FollowedBy), ("next", Next)):
            if getattr(spec, key):
                same = [declared.attempt((*place, "same"), each.path, path) or () for path in spec.same or ()]
                yield kind(each, key, pick(key), same)
    elif spec.count:
        counted = pick("count")
        if spec.min is not None:
            yield AtLeast(counted, spec.min)
        if spec.max is not None:
            yield AtMost(counted, spec.max)
    elif spec.distinct:
        yield Distinct(_selectors(spec.distinct, (*place, "distinct"), declared))
    elif spec.agree:
        items = _selectors(spec.agree, (*place, "agree"), declared)
        yield Agree(items, declared.attempt((*place, "field"), items[0].path, spec.field) or ())
    elif spec.no_loop:
        yield NoLoop(spec.no_loop)
    elif spec.state:
        for path, wanted in spec.state.items():
            yield State(path, wanted, declared.attempt((*place, "state", path), condition, wanted))
    elif custom := declared.attempt((*place, "python"), _custom, spec.python, declared):
        yield custom


def _custom(check: object, declared: DeclaredNames) -> Rule:
    return Custom(find(check, declared.folder) if isinstance(check, str) else check)
