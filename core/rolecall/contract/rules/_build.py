"""Turns each part of a contract into its monitors."""

from collections.abc import Iterator

from rolecall._patterns import compile_pattern
from rolecall._yaml import Place
from rolecall.contract._imports import find
from rolecall.contract._model import BudgetSpec, ContractSpec, RuleSpec, SelectorSpec
from rolecall.contract._schema import validator
from rolecall.contract._selector import Selector, reads_result
from rolecall.contract._vocabulary import Vocabulary
from rolecall.contract._where import condition
from rolecall.contract.rules._approvals import Approvals
from rolecall.contract.rules._basics import Complete, Numbering, StopReason
from rolecall.contract.rules._budget import BUDGETS
from rolecall.contract.rules._custom import Custom
from rolecall.contract.rules._messages import Authority, Schemas
from rolecall.contract.rules._monitor import Monitor, Rule
from rolecall.contract.rules._order import Order
from rolecall.contract.rules._outputs import Outputs
from rolecall.contract.rules._roles import Attendance, FinalOwner, Handoffs, Models, Tools
from rolecall.contract.rules._sequence import FollowedBy, Must, Never, Next, PrecededBy
from rolecall.contract.rules._state import State
from rolecall.contract.rules._tally import Agree, AtLeast, AtMost, Distinct, NoLoop
from rolecall.contract.rules._typos import NameTypos, PathTypos


def build(spec: ContractSpec, words: Vocabulary) -> tuple[list[tuple[str, Selector]], list[Monitor]]:
    """The selectors that label messages, and the monitors. Faults go to `words.complain`."""
    labels = {name: Selector(entry, ("messages", name), words) for name, entry in (spec.messages or {}).items()}
    monitors = [*_roles(spec, words), *_messages(spec, labels, words), *_run(spec, words)]
    for index, pattern in enumerate(spec.redact):
        words.attempt(("redact", index), compile_pattern, pattern)
    for index, entry in enumerate(spec.rules):
        for rule in _rule(entry, ("rules", index), words):
            rule.name = entry.name or rule.name
            if rule.name:
                rule.title = f'the rule "{rule.name}"'
            monitors.append(rule)
    monitors += [NameTypos(words.undeclared)] if words.undeclared else []
    monitors += [PathTypos(selector, paths) for selector, paths in words.paths if paths]
    return list(labels.items()), monitors


def _roles(spec: ContractSpec, words: Vocabulary) -> Iterator[Monitor]:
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
            words.check_roles(("roles", name, "hands_off_to"), role.hands_off_to)
            routes[name] = role.hands_off_to
        yield from _budget(role.budget, name)
    if models:
        yield Models(models)
    if routes:
        yield Handoffs(words.cast, routes)


def _messages(spec: ContractSpec, labels: dict[str, Selector], words: Vocabulary) -> Iterator[Monitor]:
    schemas = {}
    for name, entry in (spec.messages or {}).items():
        if labels[name].kinds != {"message"} or entry.type:
            words.complain(("messages", name), f"{name} names messages by from, to, task and their text or data")
        if entry.shape is not None:
            schemas[name] = words.attempt(("messages", name, "schema"), validator, entry.shape, words.folder)
    if labels:
        yield Authority(labels)
    if schemas:
        yield Schemas(schemas)
    if spec.order:
        items = _selectors(spec.order, ("order",), words)
        for index, item in enumerate(spec.order):
            if item in spec.order[:index]:
                words.complain(
                    ("order", index), f"{items[index]} is listed twice, but order is about first appearances"
                )
        yield Order(items)


def _run(spec: ContractSpec, words: Vocabulary) -> Iterator[Monitor]:
    if spec.final_owner:
        words.check_roles(("final_owner",), [spec.final_owner])
        yield FinalOwner(words.cast, spec.final_owner)
    yield from (StopReason(spec.stop), Numbering(), Complete(), *_budget(spec.budget, None))
    if spec.approvals:
        words.check_tools(("approvals",), spec.approvals)
        yield Approvals(words.cast, spec.approvals)
    if spec.outputs:
        for tool in spec.outputs.tools:
            words.check_tools(("outputs", "tools", tool), [tool])
        yield Outputs(spec.outputs)


def _budget(spec: BudgetSpec | None, role: str | None) -> Iterator[Monitor]:
    for measure, limit in spec or ():
        if limit is not None:
            yield BUDGETS[measure](measure, limit, role)


def _selectors(specs: list[SelectorSpec], place: Place, words: Vocabulary) -> list[Selector]:
    return [Selector(spec, (*place, index), words) for index, spec in enumerate(specs)]


def _rule(spec: RuleSpec, place: Place, words: Vocabulary) -> Iterator[Rule]:
    def pick(key: str) -> Selector:
        words.check_not_tools((*place, key), getattr(spec, key).type or ())
        return Selector(getattr(spec, key), (*place, key), words)

    if spec.never:
        yield Never(pick("never"), pick("after") if spec.after else None)
    elif spec.each:
        each = pick("each")
        if spec.must:
            kinds = each.proof_kinds if reads_result(spec.must) else each.kinds
            yield Must(each, Selector(spec.must, (*place, "must"), words, kinds))
        for key, kind in (("preceded_by", PrecededBy), ("followed_by", FollowedBy), ("next", Next)):
            if getattr(spec, key):
                same = [words.attempt((*place, "same"), each.path, path) or () for path in spec.same or ()]
                yield kind(each, key, pick(key), same)
    elif spec.count:
        counted = pick("count")
        if spec.min is not None:
            yield AtLeast(counted, spec.min)
        if spec.max is not None:
            yield AtMost(counted, spec.max)
    elif spec.distinct:
        yield Distinct(_selectors(spec.distinct, (*place, "distinct"), words))
    elif spec.agree:
        items = _selectors(spec.agree, (*place, "agree"), words)
        yield Agree(items, words.attempt((*place, "field"), items[0].path, spec.field) or ())
    elif spec.no_loop:
        yield NoLoop(spec.no_loop)
    elif spec.state:
        for path, wanted in spec.state.items():
            yield State(path, wanted, words.attempt((*place, "state", path), condition, wanted))
    elif custom := words.attempt((*place, "python"), _custom, spec.python, words):
        yield custom


def _custom(check: object, words: Vocabulary) -> Rule:
    return Custom(find(check, words.folder) if isinstance(check, str) else check)
