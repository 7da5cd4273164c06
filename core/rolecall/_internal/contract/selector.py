"""Selectors: which events a rule is about."""

from collections.abc import Callable, Container, Iterable
from functools import cached_property, lru_cache
from typing import Any, get_args

from rolecall._internal.contract.declared_names import DeclaredNames
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.pattern import Pattern
from rolecall._internal.contract.text import contains, matches
from rolecall._internal.contract.view import NO, UNSURE, YES, EventGroup, EventView, Test
from rolecall._internal.contract.where import all_of, any_of, condition
from rolecall._internal.names import fits, fold, nearest
from rolecall._internal.values import as_text
from rolecall._internal.yaml_files import Place
from rolecall.run import _AnyEvent

_FIELDS = {event.model_fields["kind"].default: set(event.model_fields) for event in get_args(_AnyEvent)}
_FIELDS["tool_result"] |= {"arguments", "data"}


class Selector:
    """`test` judges the event in hand, `match` any event, and `proof` an event that the contract requires."""

    def __init__(
        self,
        spec: SelectorSpec,
        place: Place,
        declared: DeclaredNames,
        within: frozenset[str] | None = None,
        of_all_items: bool = False,
    ) -> None:
        """`within` are the kinds of the event in hand, for a selector under `must`, `not` or `any`.

        With `of_all_items`, a path with `*` must hold for all items, and not just for any. `not` turns that round, so
        that it speaks of the same items: "all are not" is "not any is".
        """
        self.spec, self.place = spec, place
        self._of_all_items = of_all_items
        self.conditions: list[tuple[Any, Any]] = []  # each path under `where`, with its test
        self._role_names = declared.role_names
        self.kinds = within or kinds_of(spec)
        # `any: [{tool: a}, {from: b}]` alone: each option looks at its own kind of event.
        spread = within is None and not _own_kind(spec) and not (spec.sender or spec.type)
        self._skips_tasks = spread and not spec.any_of
        self._sees_denied = any("denied" in (part.status or ()) for part in (spec, *(spec.any_of or ())))
        names = list(self._name_tests(place, declared))
        self._tests = [*([_once_a_group(names)] if names else ()), *self._event_tests(place, declared)]
        self._tests += self._value_tests(place, declared)
        if spec.unless:
            unless = Selector(spec.unless, (*place, "not"), declared, self.kinds, not of_all_items).test
            self._tests.append(_negated(unless))
        if spec.any_of:
            inner = None if spread else self.kinds
            options = [
                Selector(item, (*place, "any", n), declared, inner, of_all_items) for n, item in enumerate(spec.any_of)
            ]
            tests = [option._match_late if spread else option.test for option in options]
            self._tests.append(lambda view: any_of(test(view) for test in tests))
        self._names_status = _names_status(spec)
        if len(self._tests) == 1:
            self.test = self._tests[0]  # type: ignore[method-assign,assignment]
        self.proof_kinds = frozenset("tool_result" if kind == "tool_call" else kind for kind in self.kinds)
        self.needed_kinds = self.kinds | self.proof_kinds

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        given = self.spec.model_dump(by_alias=True, exclude_unset=True, exclude={"shape"})
        return " or ".join(given["type"]) if set(given) == {"type"} else _on_one_line(given)

    def test(self, view: EventView) -> int:
        worst = YES
        for test in self._tests:
            answer = test(view)
            if not answer:
                return NO
            if answer > worst:
                worst = answer
        return worst

    def match(self, view: EventView) -> int:
        kind = view.group.kind
        if kind not in self.kinds or (kind == "message" and view.is_task and self._skips_tasks):
            return NO
        if kind == "tool_result" and view.event.status == "denied" and not self._sees_denied:
            return NO
        return self.test(view)

    def proof(self, view: EventView) -> int:
        """A blank message proves nothing, nor does a call that did not end ok, unless a status was asked for."""
        kind = view.group.kind
        if kind != "tool_result":
            return NO if view.blank or kind == "tool_call" else self.match(view)
        status = view.event.status
        if "tool_result" in self.kinds and self._names_status:
            return self.match(view)
        if status not in ("ok", None):
            return NO
        answer = self.match(view if "tool_result" in self.kinds else view.call)
        return UNSURE if answer and status is None else answer

    def value_in(self, view: EventView) -> Any:
        """What it tests in that event, for a finding."""
        return view.values_at([path for path, _ in self.conditions])

    def may_fit(self, group: EventGroup) -> bool:
        """False if the tool or type of such events rules out that one fits, or is a proof."""
        if group.kind not in self.needed_kinds:
            return False
        if group.kind == "message":  # one without a type may be in doubt about it
            return not (self.spec.type and group.topic) or fold(group.topic) in map(fold, self.spec.type)
        return not (self.spec.tool and group.topic) or group.is_of_tool(self.spec.tool)

    def may_be_from(self, name: str | None) -> bool:
        return (
            not self.spec.sender or name is None or any(self._role_names.means(each, name) for each in self.spec.sender)
        )

    def at_result(self, view: EventView) -> int:
        """`match` for a rule that waits for a call's result, because another of its selectors reads it."""
        return NO if view.kind == "tool_result" and view.event.status == "denied" else self._match_late(view)

    def _match_late(self, view: EventView) -> int:
        return self.match(view.call if view.kind == "tool_result" and "tool_result" not in self.kinds else view)

    def _name_tests(self, place: Place, declared: DeclaredNames) -> Iterable[Callable[[EventGroup], int]]:
        """Those that give one answer for all events of a group."""
        spec = self.spec
        for key in ("to", "type", "task"):
            if getattr(spec, key) and "message" not in self.kinds:
                declared.complain((*place, key), f"{key} is about messages, which this selector does not see")
        kinds_named = sum(map(bool, (spec.step, spec.approval, spec.status, spec.prompt)))
        if kinds_named > 1 or (spec.step and spec.sender) or (spec.tool and (spec.step or spec.prompt)):
            declared.complain(place, "no event can fit all of this selector's keys")
        if tools := spec.tool:
            declared.check_tools((*place, "tool"), tools)
            yield lambda group: group.kind != "message" and group.is_of_tool(tools)
        if prompted := spec.prompt:
            if "model_call" not in self.kinds:
                declared.complain((*place, "prompt"), "prompt is about model calls, which this selector does not see")
            declared.check_roles((*place, "prompt"), prompted)
            declared.prompted += prompted
            yield self._is_prompt_of_role
        if senders := spec.sender:
            declared.check_roles((*place, "from"), senders)
            yield self._is_from_sender

    def _is_prompt_of_role(self, group: EventGroup) -> int:
        if group.kind != "model_call":
            return NO
        if group.name is None:
            return UNSURE
        return any(self._role_names.means(each, group.name) for each in self.spec.prompt or ())

    def _is_from_sender(self, group: EventGroup) -> int:
        if group.name is None:
            return NO if group.kind == "step" else UNSURE
        return self.may_be_from(group.name)

    def _event_tests(self, place: Place, declared: DeclaredNames) -> Iterable[Test]:
        spec = self.spec
        if spec.type:
            declared.check_types((*place, "type"), spec.type)
            yield _has_type(spec.type)
        if spec.to:
            declared.check_roles((*place, "to"), spec.to, also="team")
            is_recipient = _memo(spec.to, self._role_names.means)
            yield lambda view: view.kind == "message" and is_recipient(view.event.recipient or "team")
        if spec.task:
            is_task = _memo(spec.task, fits)
            yield lambda view: is_task(getattr(view.event, "task", None))
        if spec.step:
            declared.add_undeclared("step", spec.step)
            is_step = _memo(spec.step, fits)
            yield lambda view: view.kind == "step" and (is_step(view.event.name) or is_step(view.event.branch))

    def _value_tests(self, place: Place, declared: DeclaredNames) -> Iterable[Test]:
        spec = self.spec
        if spec.status:
            yield _has_status(spec.status)
        if decisions := spec.approval:
            yield lambda view: view.kind == "approval" and view.event.decision in decisions
        if literals := spec.contains:
            yield contains(literals)
        if spec.matches:
            patterns = [declared.attempt((*place, "matches", n), Pattern, p) for n, p in enumerate(spec.matches)]
            yield matches(patterns)
        if spec.where:
            pairs = [
                (
                    declared.attempt((*place, "where", path), self.path, path),
                    declared.attempt((*place, "where", path), condition, wanted, self._of_all_items),
                )
                for path, wanted in spec.where.items()
            ]
            self.conditions = [(path, holds) for path, holds in pairs if path]
            declared.paths.append((self, [path for path, _ in pairs if path and len(path) > 1]))
            yield lambda view: all_of(holds(view.get(path)) for path, holds in pairs)

    def path(self, dotted: str, of_proof: bool = False) -> tuple[str, ...]:
        """Raises ValueError for a path that no event of this selector's can have. A call's proof is its result."""
        path = tuple(dotted.split("."))
        known = sorted(set().union(*(_FIELDS[kind] for kind in (self.proof_kinds if of_proof else self.kinds))))
        if path[0] not in known:
            if path[0] == "arguments":
                raise ValueError("only a call has arguments; name its `tool`")
            hint = "start with data. or arguments." if len(path) == 1 else "check the path"
            raise ValueError(f"these events have no field {path[0]} ({hint}); {nearest(path[0], known)}")
        if "" in path or (len(path) > 1 and path[0] not in ("data", "arguments")):
            raise ValueError(f"{dotted} is no path; only data and arguments have parts")
        return path


def _own_kind(spec: SelectorSpec) -> str | None:
    if spec.approval:
        return "approval"
    if spec.step:
        return "step"
    if spec.prompt:
        return "model_call"
    if spec.status or (spec.tool and reads_result(spec)):
        return "tool_result"
    return "tool_call" if spec.tool else None


def kinds_of(spec: SelectorSpec) -> frozenset[str]:
    if kind := _own_kind(spec):
        return frozenset({kind})
    kinds = frozenset[str]().union(*map(kinds_of, spec.any_of or ())) or frozenset({"message"})
    return kinds - {"tool_call"} if "tool_result" in kinds else kinds


def is_bare(spec: SelectorSpec) -> bool:
    """Whether it picks by name alone."""
    return spec.model_fields_set <= {"type", "sender", "tool"}


def parts(spec: SelectorSpec) -> list[SelectorSpec]:
    inner = [*(spec.any_of or ()), *([spec.unless] if spec.unless else ())]
    return [spec, *(part for each in inner for part in parts(each))]


def _names_status(spec: SelectorSpec) -> bool:
    return any(part.status or "status" in (part.where or ()) for part in parts(spec))


def reads_result(spec: SelectorSpec) -> bool:
    """Whether it can judge a call only once the call has ended."""
    return _names_status(spec) or any(is_of_result(path) for part in parts(spec) for path in part.where or ())


def is_of_result(path: str) -> bool:
    return path.partition(".")[0] in ("content", "data")


def _has_type(types: list[str]) -> Test:
    is_type = _memo(types, lambda wanted, name: fold(wanted) == fold(name))

    def test(view: EventView) -> int:
        if view.group.kind != "message":
            return NO
        if view.possible_labels:
            return UNSURE if any(map(is_type, view.possible_labels)) else NO
        return is_type(view.group.topic or None)

    return test


def _has_status(statuses: Container[str]) -> Test:
    def test(view: EventView) -> int:
        if view.kind != "tool_result":
            return NO
        return view.event.status in statuses if view.event.status else UNSURE

    return test


def _negated(inner: Test) -> Test:
    def test(view: EventView) -> int:
        answer = inner(view)
        if answer == NO:
            return YES
        return NO if answer == YES else answer  # a doubt stays one

    return test


def _once_a_group(tests: list[Callable[[EventGroup], int]]) -> Test:
    def test(view: EventView) -> int:
        try:
            return view.group.answers[test]
        except KeyError:
            return view.group.answers.setdefault(test, all_of(each(view.group) for each in tests))

    return test


def _memo(wanted: list[str], covers: Callable[[str, str], bool]) -> Callable[[str | None], bool]:
    return lru_cache(maxsize=1024)(lambda name: name is not None and any(covers(each, name) for each in wanted))


def _on_one_line(value: Any) -> str:
    """A selector in YAML's flow style, much as it was written."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_on_one_line(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return _on_one_line(value[0]) if len(value) == 1 else "[" + ", ".join(map(_on_one_line, value)) + "]"
    return as_text(value)
