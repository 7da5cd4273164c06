"""Turns each part of a contract into its monitors."""

from collections.abc import Iterator, Sequence

from rolecall._internal.contract.declared_names import DeclaredNames
from rolecall._internal.contract.imports import find
from rolecall._internal.contract.model import BudgetSpec, ContractSpec, RuleSpec, SelectorSpec
from rolecall._internal.contract.pattern import Pattern
from rolecall._internal.contract.rules.approvals import Approvals
from rolecall._internal.contract.rules.basics import Complete, Numbering, StopReason
from rolecall._internal.contract.rules.budget import BUDGETS, Prices
from rolecall._internal.contract.rules.custom import Custom
from rolecall._internal.contract.rules.grounded import Grounded
from rolecall._internal.contract.rules.messages import Authority, Schemas
from rolecall._internal.contract.rules.monitor import Monitor, Rule
from rolecall._internal.contract.rules.order import Order
from rolecall._internal.contract.rules.outputs import Outputs
from rolecall._internal.contract.rules.prompts import PromptsKept
from rolecall._internal.contract.rules.roles import Attendance, FinalOwner, Handoffs, Models, Tools
from rolecall._internal.contract.rules.sequence import FollowedBy, Must, Never, NeverAfterSame, Next, PrecededBy
from rolecall._internal.contract.rules.state import State
from rolecall._internal.contract.rules.tally import Agree, AtLeast, AtMost, Distinct, NoLoop
from rolecall._internal.contract.rules.total import Sum
from rolecall._internal.contract.rules.typos import NameTypos, PathTypos, PriceTypos
from rolecall._internal.contract.same import FieldPath, Keys
from rolecall._internal.contract.schema import validator
from rolecall._internal.contract.selector import Selector, is_of_result, kinds_of, reads_result
from rolecall._internal.contract.where import condition
from rolecall._internal.patterns import compile_pattern
from rolecall._internal.yaml_files import Place

_Placed = Iterator[tuple[Place, Monitor]]


def build(spec: ContractSpec, declared: DeclaredNames) -> tuple[list[tuple[str, Selector]], list[Monitor]]:
    """The selectors that label messages, and the monitors. Faults go to `declared.complain`."""
    labels = {name: Selector(entry, ("messages", name), declared) for name, entry in (spec.messages or {}).items()}
    placed = [*_roles(spec, declared), *_messages(spec, labels, declared), *_run(spec, declared)]
    monitors = [_put(monitor, place, declared) for place, monitor in placed]
    for index, pattern in enumerate(spec.redact):
        declared.attempt(("redact", index), compile_pattern, pattern)
    for index, entry in enumerate(spec.rules):
        for rule in _rule(entry, ("rules", index), declared):
            rule.name = entry.name or rule.name
            if entry.per and (rule.remembered or rule.needs_the_end):  # the others look at one event at a time
                rule.per_thread = entry.per == "thread"
            monitors.append(_put(rule, ("rules", index), declared))
            rule.key = rule.title
            if rule.name:
                rule.title = f'the rule "{rule.name}"'
    if declared.prompted:
        monitors.append(_put(PromptsKept(declared.role_names, declared.prompted), ("rules",), declared))
    if declared.undeclared:
        monitors.append(NameTypos(declared.undeclared))
    if spec.prices:
        monitors.append(PriceTypos(list(spec.prices)))
    monitors += [PathTypos(selector, paths) for selector, paths in declared.paths if paths]
    return list(labels.items()), monitors


def _put(monitor: Monitor, place: Place, declared: DeclaredNames) -> Monitor:
    monitor.document, monitor.place, monitor.key = declared.document, place, ".".join(map(str, place))
    return monitor


def _roles(spec: ContractSpec, declared: DeclaredNames) -> _Placed:
    if spec.roles is None:
        return
    yield ("roles",), Attendance(spec.roles)
    yield ("roles",), Tools(spec.roles)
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
        yield ("roles",), Models(models)
    if routes:
        yield ("roles",), Handoffs(declared.role_names, routes)


def _messages(spec: ContractSpec, labels: dict[str, Selector], declared: DeclaredNames) -> _Placed:
    schemas = {}
    for name, entry in (spec.messages or {}).items():
        if labels[name].kinds != {"message"} or entry.type:
            declared.complain(("messages", name), f"{name} names messages by from, to, task and their text or data")
        if entry.shape is not None:
            schemas[name] = declared.attempt(("messages", name, "schema"), validator, entry.shape, declared.folder)
    if labels:
        yield ("messages",), Authority(labels)
    if schemas:
        yield ("messages",), Schemas(schemas)
    if spec.order:
        items = _selectors(spec.order, ("order",), declared)
        for index, item in enumerate(spec.order):
            if item in spec.order[:index]:
                declared.complain(
                    ("order", index), f"{items[index]} is listed twice, but order is about first appearances"
                )
        yield ("order",), Order(items)


def _run(spec: ContractSpec, declared: DeclaredNames) -> _Placed:
    if spec.final_owner:
        declared.check_roles(("final_owner",), [spec.final_owner])
        yield ("final_owner",), FinalOwner(declared.role_names, spec.final_owner)
    yield ("stop",), StopReason(spec.stop)
    yield (), Numbering()
    yield (), Complete(spec.stop)
    yield from _budget(spec.budget, None, spec.prices)
    if spec.approvals:
        declared.check_tools(("approvals",), spec.approvals)
        yield ("approvals",), Approvals(declared.role_names, spec.approvals)
    if spec.outputs:
        for tool in spec.outputs.tools:
            declared.check_tools(("outputs", "tools", tool), [tool])
        yield ("outputs",), Outputs(spec.outputs)


def _budget(spec: BudgetSpec | None, role: str | None, prices: Prices) -> _Placed:
    for measure, limit in spec or ():
        if spec and measure in BUDGETS and limit is not None:
            place = ("roles", role, "budget", measure) if role else ("budget", measure)
            yield place, BUDGETS[measure](measure, limit, role, prices, spec.per == "thread")


def _selectors(specs: list[SelectorSpec], place: Place, declared: DeclaredNames) -> list[Selector]:
    return [Selector(spec, (*place, index), declared) for index, spec in enumerate(specs)]


def _rule(spec: RuleSpec, place: Place, declared: DeclaredNames) -> Iterator[Rule]:
    def pick(key: str, paths: Sequence[str] = ()) -> Selector:
        """A tool's calls are taken at their ok results, if the rule reads those."""
        picked = getattr(spec, key)
        declared.check_not_tools((*place, key), picked.type or ())
        if kinds_of(picked) == {"tool_call"} and any(map(is_of_result, paths)):
            picked = picked.model_copy(update={"status": ["ok"]})
        return Selector(picked, (*place, key), declared)

    def paths(key: str, selector: Selector, dotted: Sequence[str], of_proof: bool = False) -> list[FieldPath]:
        found = [declared.attempt((*place, key), selector.path, each, of_proof) or () for each in dotted]
        declared.paths.append((selector, [path for path in found if len(path) > 1]))
        return found

    ours, theirs = [pair[0] for pair in spec.same_pairs], [pair[1] for pair in spec.same_pairs]
    if spec.never and spec.same:
        never, after = pick("never", ours), pick("after", theirs)
        never_keys = Keys(paths("same", never, ours), never.conditions, is_lenient=True)
        after_keys = Keys(paths("same", after, theirs), after.conditions, is_lenient=True)
        yield NeverAfterSame(never, after, (never_keys, after_keys))
    elif spec.never:
        yield Never(pick("never"), pick("after") if spec.after else None)
    elif spec.each:
        if spec.must:
            each = pick("each")
            kinds = each.proof_kinds if reads_result(spec.must) else each.kinds
            yield Must(each, Selector(spec.must, (*place, "must"), declared, kinds, of_all_items=True))
        for key, kind in (("preceded_by", PrecededBy), ("followed_by", FollowedBy)):
            if getattr(spec, key):
                each, other = pick("each", ours), pick(key)
                first = paths("same", each, ours)
                second = paths("same", other, theirs, of_proof=True) if isinstance(spec.same, dict) else first
                yield kind(each, key, other, (Keys(first, each.conditions), Keys(second, other.conditions)))
        if spec.next:
            yield Next(pick("each"), pick("next"))
        if spec.grounded:
            dotted, texts = (spec.grounded, []) if isinstance(spec.grounded, list) else ([], spec.grounded.matches)
            each = pick("each", dotted)
            patterns = [declared.attempt((*place, "grounded", "matches"), Pattern, text) for text in texts]
            for source in spec.sources or ():
                declared.check_not_tools((*place, "in"), source.type or ())
                if "user" in (source.type or ()) and "user" not in (declared.spec.messages or ()):
                    declared.complain(
                        (*place, "in"), "a bare word is a message's type; for the user, write {from: user}"
                    )
            sources = _selectors(spec.sources or [], (*place, "in"), declared)
            yield Grounded(each, paths("grounded", each, dotted), list(filter(None, patterns)), sources)
    elif spec.sum and spec.field and spec.max is not None:
        summed = pick("sum", [spec.field])
        yield Sum(summed, paths("field", summed, [spec.field])[0], spec.max)
    elif spec.count:
        counted = pick("count")
        if spec.min is not None:
            yield AtLeast(counted, spec.min)
        if spec.most is not None:
            yield AtMost(counted, spec.most)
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
