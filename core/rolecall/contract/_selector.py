"""Selectors: which events a rule is about."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any, get_args

from rolecall._names import fits, fold, nearest
from rolecall._patterns import compile_pattern
from rolecall._values import as_text
from rolecall._yaml import Place
from rolecall.contract._model import SelectorSpec
from rolecall.contract._seen import NO, UNSURE, YES, Seen, Sort, Test
from rolecall.contract._text import contains, matches
from rolecall.contract._vocabulary import Vocabulary
from rolecall.contract._where import all_of, any_of, condition
from rolecall.run import _AnyEvent

_FIELDS = {event.model_fields["kind"].default: set(event.model_fields) for event in get_args(_AnyEvent)}
_FIELDS["tool_result"] |= {"arguments", "data"}


class Selector:
    """`test` judges the event in hand, `match` any event, and `proof` an event that the contract requires."""

    def __init__(
        self, spec: SelectorSpec, place: Place, words: Vocabulary, within: frozenset[str] | None = None
    ) -> None:
        """`within` are the kinds of the event in hand, for a selector under `must`, `not` or `any`."""
        self.spec = spec
        self._cast = words.cast
        self.kinds = within or kinds_of(spec)
        # `any: [{tool: a}, {from: b}]` alone: each option looks at its own kind of event.
        spread = within is None and not _own_kind(spec) and not (spec.sender or spec.type)
        self._skips_asides = spread and not spec.any_of
        self._sees_denied = any("denied" in (part.status or ()) for part in (spec, *(spec.any_of or ())))
        names = list(self._name_tests(place, words))
        self._tests = [*([_once_a_sort(names)] if names else ()), *self._event_tests(place, words)]
        self._tests += self._value_tests(place, words)
        if spec.unless:
            unless = Selector(spec.unless, (*place, "not"), words, self.kinds).test
            self._tests.append(lambda seen: 1 - answer if (answer := unless(seen)) <= YES else answer)
        if spec.any_of:
            inner = None if spread else self.kinds
            options = [Selector(item, (*place, "any", n), words, inner) for n, item in enumerate(spec.any_of)]
            tests = [option._match_late if spread else option.test for option in options]
            self._tests.append(lambda seen: any_of(test(seen) for test in tests))
        self._names_status = _names_status(spec)
        if len(self._tests) == 1:
            self.test = self._tests[0]  # type: ignore[method-assign,assignment]
        self.proof_kinds = frozenset("tool_result" if kind == "tool_call" else kind for kind in self.kinds)
        self.needs = self.kinds | self.proof_kinds

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        given = self.spec.model_dump(by_alias=True, exclude_unset=True, exclude={"shape"})
        return " or ".join(given["type"]) if set(given) == {"type"} else _flow(given)

    def test(self, seen: Seen) -> int:
        worst = YES
        for test in self._tests:
            answer = test(seen)
            if not answer:
                return NO
            if answer > worst:
                worst = answer
        return worst

    def match(self, seen: Seen) -> int:
        kind = seen.sort.kind
        if kind not in self.kinds or (kind == "message" and seen.aside and self._skips_asides):
            return NO
        if kind == "tool_result" and seen.event.status == "denied" and not self._sees_denied:
            return NO
        return self.test(seen)

    def proof(self, seen: Seen) -> int:
        """A blank message proves nothing, nor does a call that did not end ok, unless a status was asked for."""
        kind = seen.sort.kind
        if kind != "tool_result":
            return NO if seen.blank or kind == "tool_call" else self.match(seen)
        status = seen.event.status
        if "tool_result" in self.kinds and self._names_status:
            return self.match(seen)
        if status not in ("ok", None):
            return NO
        answer = self.match(seen if "tool_result" in self.kinds else seen.call)
        return UNSURE if answer and status is None else answer

    def may_fit(self, sort: Sort) -> bool:
        """False if the tool or type of such events rules out that one fits, or is a proof."""
        if sort.kind not in self.needs:
            return False
        if sort.kind == "message":  # one without a type may be in doubt about it
            return not (self.spec.type and sort.topic) or fold(sort.topic) in map(fold, self.spec.type)
        return not (self.spec.tool and sort.topic) or any(fits(each, sort.topic) for each in self.spec.tool)

    def may_be_from(self, name: str | None) -> bool:
        return not self.spec.sender or name is None or any(self._cast.means(each, name) for each in self.spec.sender)

    def at_result(self, seen: Seen) -> int:
        """`match` for a rule that waits for a call's result, because another of its selectors reads it."""
        return NO if seen.kind == "tool_result" and seen.event.status == "denied" else self._match_late(seen)

    def _match_late(self, seen: Seen) -> int:
        return self.match(seen.call if seen.kind == "tool_result" and "tool_result" not in self.kinds else seen)

    def _name_tests(self, place: Place, words: Vocabulary) -> Iterable[Callable[[Sort], int]]:
        """Those that give one answer for all events of a sort."""
        spec = self.spec
        for key in ("to", "type", "task"):
            if getattr(spec, key) and "message" not in self.kinds:
                words.complain((*place, key), f"{key} is about messages, which this selector does not see")
        if sum(map(bool, (spec.step, spec.approval, spec.status))) > 1 or (spec.step and (spec.tool or spec.sender)):
            words.complain(place, "no event can fit all of this selector's keys")
        if tools := spec.tool:
            words.check_tools((*place, "tool"), tools)
            yield (
                lambda sort: (
                    sort.kind != "message" and any(fits(each, sort.topic) for each in tools if sort.topic is not None)
                )
            )
        if senders := spec.sender:
            words.check_roles((*place, "from"), senders)
            yield (
                lambda sort: (
                    UNSURE
                    if sort.name is None and sort.kind != "step"
                    else sort.name is not None and self.may_be_from(sort.name)
                )
            )

    def _event_tests(self, place: Place, words: Vocabulary) -> Iterable[Test]:
        spec = self.spec
        if spec.type:
            words.check_types((*place, "type"), spec.type)
            is_type = _memo(spec.type, lambda wanted, name: fold(wanted) == fold(name))
            yield (
                lambda seen: (
                    seen.sort.kind == "message"
                    and (UNSURE * any(map(is_type, seen.maybe)) if seen.maybe else is_type(seen.sort.topic or None))
                )
            )
        if spec.to:
            words.check_roles((*place, "to"), spec.to, also="team")
            is_recipient = _memo(spec.to, self._cast.means)
            yield lambda seen: seen.kind == "message" and is_recipient(seen.event.recipient or "team")
        if spec.task:
            is_task = _memo(spec.task, fits)
            yield lambda seen: is_task(getattr(seen.event, "task", None))
        if spec.step:
            words.note("step", spec.step)
            is_step = _memo(spec.step, fits)
            yield lambda seen: seen.kind == "step" and (is_step(seen.event.name) or is_step(seen.event.branch))

    def _value_tests(self, place: Place, words: Vocabulary) -> Iterable[Test]:
        spec = self.spec
        if statuses := spec.status:
            yield (
                lambda seen: (
                    seen.kind == "tool_result" and (seen.event.status in statuses if seen.event.status else UNSURE)
                )
            )
        if decisions := spec.approval:
            yield lambda seen: seen.kind == "approval" and seen.event.decision in decisions
        if literals := spec.contains:
            yield contains(literals)
        if spec.matches:
            patterns = [words.attempt((*place, "matches", n), compile_pattern, p) for n, p in enumerate(spec.matches)]
            yield matches(patterns)
        if spec.where:
            pairs = [
                (
                    words.attempt((*place, "where", path), self.path, path),
                    words.attempt((*place, "where", path), condition, wanted),
                )
                for path, wanted in spec.where.items()
            ]
            words.paths.append((self, [path for path, _ in pairs if path and len(path) > 1]))
            yield lambda seen: all_of(holds(seen.get(path)) for path, holds in pairs)

    def path(self, dotted: str) -> tuple[str, ...]:
        """Raises ValueError for a path that no event of this selector's can have."""
        path = tuple(dotted.split("."))
        known = sorted(set().union(*(_FIELDS[kind] for kind in self.kinds)))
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
    if spec.status or (spec.tool and reads_result(spec)):
        return "tool_result"
    return "tool_call" if spec.tool else None


def kinds_of(spec: SelectorSpec) -> frozenset[str]:
    if kind := _own_kind(spec):
        return frozenset({kind})
    kinds = frozenset[str]().union(*map(kinds_of, spec.any_of or ())) or frozenset({"message"})
    return kinds - {"tool_call"} if "tool_result" in kinds else kinds


def parts(spec: SelectorSpec) -> list[SelectorSpec]:
    inner = [*(spec.any_of or ()), *([spec.unless] if spec.unless else ())]
    return [spec, *(part for each in inner for part in parts(each))]


def _names_status(spec: SelectorSpec) -> bool:
    return any(part.status or "status" in (part.where or ()) for part in parts(spec))


def reads_result(spec: SelectorSpec) -> bool:
    """Whether it can judge a call only once the call has ended."""
    roots = {path.partition(".")[0] for part in parts(spec) for path in part.where or ()}
    return _names_status(spec) or bool(roots & {"content", "data"})


def _once_a_sort(tests: list[Callable[[Sort], int]]) -> Test:
    def test(seen: Seen) -> int:
        try:
            return seen.sort.answers[test]
        except KeyError:
            return seen.sort.answers.setdefault(test, all_of(each(seen.sort) for each in tests))

    return test


def _memo(wanted: list[str], covers: Callable[[str, str], bool]) -> Callable[[str | None], bool]:
    return lru_cache(maxsize=1024)(lambda name: name is not None and any(covers(each, name) for each in wanted))


def _flow(value: Any) -> str:
    """A selector on one line, much as it was written."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return _flow(value[0]) if len(value) == 1 else "[" + ", ".join(map(_flow, value)) + "]"
    return as_text(value)
