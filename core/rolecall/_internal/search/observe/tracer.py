"""What the rewritten code calls. Each method gives the result of the code that it stands for."""

import operator
import re
import sys
from collections import Counter
from collections.abc import Callable
from enum import Enum
from typing import Any

from rolecall._internal.runtime.own_code import Site, is_own, needs_service
from rolecall._internal.runtime.plain.turns import OwnAgent
from rolecall._internal.runtime.scope import current
from rolecall._internal.samples import Path
from rolecall._internal.search.observe import rewrite
from rolecall._internal.search.observe.callers import Place
from rolecall._internal.search.observe.loops import Loops
from rolecall._internal.search.observe.marks import MARK
from rolecall._internal.search.observe.trace import (
    Catch,
    Comparison,
    ComparisonKind,
    Condition,
    RecordedReply,
    SinkKind,
    TraceEvent,
)
from rolecall._internal.search.observe.writer import TraceWriter
from rolecall._internal.values import as_text

__stands_in_for_app__ = True  # for whoever looks at who calls it


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}
_CONTAINERS: tuple[Any, ...] = (list, tuple, set, frozenset, dict, type({}.keys()), type({}.values()))
_WEB_ADDRESS = re.compile(r"https?://|HTTPS?Connection|:443\b")
_MOST_CATCHES = 500
_MOST_WANTED = 16  # at one site, or a look-up in a large table would take every try
_MOST_VISITS = 400  # to one site between two answers; after that it is a hot loop, and costs only this count


def _text(value: Any) -> str | None:
    value = value.value if isinstance(value, Enum) else value
    return str(value) if isinstance(value, str) else None


def _texts(values: Any) -> list[str]:
    """Of a container of the built-in kinds. Looking into any other could have effects."""
    if not isinstance(values, _CONTAINERS) or len(values) > 1000:
        return []
    texts = [text for each in list(values) if (text := _text(each)) is not None]
    return sorted(texts) if isinstance(values, set | frozenset) else texts


class Tracer:
    def __init__(self, writer: TraceWriter, loops: Loops, raise_if_ended: Callable[[], None]) -> None:
        self._writer, self._trace, self._origins = writer, writer.trace, writer.origins
        self._loops, self._raise_if_ended = loops, raise_if_ended
        self._known: set[tuple[Any, ...]] = set()
        self._wanted: Counter[Place] = Counter()
        self._visits: Counter[Place] = Counter()
        self._callees: dict[Place, Any] = {}
        self._latest: RecordedReply | None = None

    def compare(self, place: Place, name: str, left: Any, right: Any, literal: str | None) -> Any:
        result = _OPERATORS[name](left, right)
        if type(result) is not bool or not self._is_of_interest(place):
            return result
        self._tested(place)
        held = result != (name in ("ne", "not in"))
        if type(left) in (int, float) and type(right) in (int, float):
            self._numbers(place, left, right, literal)
        elif name in ("in", "not in") and _text(right) is None:
            self._look_up(place, right, left, is_literal=literal == "right")
        elif (one := _text(left)) is not None and (other := _text(right)) is not None:
            kind: ComparisonKind = "part" if name in ("in", "not in") else "word"
            is_right_subject = literal == "left" or (literal is None and name in ("in", "not in"))
            likelier = (other, one) if is_right_subject else (one, other)
            pairs = [likelier] if literal else [likelier, likelier[::-1]]  # a literal is from no answer
            for subject, wanted in pairs:
                if self._note(place, kind, subject, wanted, held, may_guess=literal is not None):
                    break
        return result

    def item(self, place: Place, container: Any, key: Any, other_keys: tuple[str, ...]) -> Any:
        """The others are read from the same variable, which the app will not come to if it lacks this key."""
        if isinstance(container, dict) and self._is_of_interest(place):
            self._look_up(place, container, key)
            if isinstance(key, str) and key not in container and self._holder(container):
                for other in other_keys:
                    self._look_up(place, container, other)
        return container[key]

    def match(self, place: Place, subject: Any, words: tuple[Any, ...]) -> Any:
        if self._is_of_interest(place):
            self._look_up(place, words, subject, is_literal=True)
        return subject

    def function(self, place: Place, name: str, function: Any) -> Any:
        def traced(*args: Any, **kwargs: Any) -> Any:
            result = None
            try:
                result = function(*args, **kwargs)
                return result
            finally:
                if args and self._is_of_interest(place):
                    self._called(place, name, getattr(function, "__self__", None), args, result)

        return traced

    def branch(self, place: Place, test: Any) -> bool:
        is_taken = bool(test)
        if self._is_of_interest(place) and self._visits[place] < 8:
            self._tested(place)
            self._trace.events.append(TraceEvent("branch", f"{place[0].rpartition('/')[2]}:{place[1]}", str(is_taken)))
        return is_taken

    def round(self, place: Place) -> None:
        self._raise_if_ended()
        self._loops.went_round(place)
        if self._origins.latest:
            self._tested(place)

    def caught(self, place: Place) -> None:
        if len(self._trace.catches) < _MOST_CATCHES and (error := sys.exception()):
            is_of_web_service = needs_service(error) and bool(_WEB_ADDRESS.search(str(error)))
            self._trace.catches.append(Catch(len(self._trace.events), Site.at(*place), is_of_web_service))

    def callee(self, place: Place, function: Any) -> Any:
        """Of the call whose arguments are `passed` or `stored` next."""
        self._callees[place] = function
        return function

    def passed(self, place: Place, kind: SinkKind, name: str, value: Any) -> Any:
        """An argument of a call that runs it as code."""
        code = getattr(self._callees.get(place), "__code__", None)
        # The app's own function, such as an agent's `execute`, is traced too, and reports any SQL that it runs.
        if kind == "sql" and code and is_own(code.co_filename):
            return value
        if self._is_of_interest(place) and isinstance(value, str) and MARK.search(value):
            self._writer.sink(kind, name, value, Site.at(*place))
        return value

    def stored(self, place: Place, name: str, value: Any) -> Any:
        """An argument of a call that adds it to a history. A list may be made anew for each turn."""
        if self._is_of_interest(place) and MARK.search(text := as_text(value)):
            self._writer.sink("stored", name, text, Site.at(*place))
            if isinstance(receiver := getattr(self._callees.get(place), "__self__", None), list):
                self._writer.sink("history", name, " ".join(MARK.findall(as_text(receiver[:_MOST_WANTED]))))
        return value

    def returned(self, place: Place, value: Any) -> Any:
        if isinstance(value, str) and len(self._trace.labels) < 500:
            self._trace.labels[value] = Site.at(*place)
        return value

    def _is_of_interest(self, place: Place) -> bool:
        if self._latest is not self._origins.latest:
            self._latest, self._visits = self._origins.latest, Counter()
        self._visits[place] += 1
        return self._latest is not None and self._visits[place] < _MOST_VISITS

    def _tested(self, place: Place) -> None:
        """What an agent of a slice tests is its own work, which a model does in any other app."""
        if place not in self._trace.conditions and not ((scope := current()) and scope.context(OwnAgent)):
            self._trace.conditions[place] = Condition(len(self._trace.events), bool(scope and scope.runs))

    def _called(self, place: Place, name: str, owner: Any, args: tuple[Any, ...], result: Any) -> None:
        subject, first = _text(owner), _text(args[0])
        if name == "get" and isinstance(owner, dict):
            self._look_up(place, owner, args[0])
        elif subject is not None and name in rewrite.WORD_METHODS:
            for wanted in _texts(args[0]) if first is None else [first]:
                held = getattr(subject, name)(wanted) if name.endswith("with") else wanted in subject
                self._note(place, "ending" if name == "endswith" else "part", subject, wanted, held)
        elif subject is not None and name in rewrite.SEPARATOR_METHODS and first and first.strip():
            self._note(place, "separator", subject, first, first in subject)
        elif name in rewrite.PATTERN_METHODS:
            pattern, text, *_ = (owner, *args) if isinstance(owner, re.Pattern) else (*args, None)
            pattern = pattern.pattern if isinstance(pattern, re.Pattern) else pattern
            if isinstance(pattern, str) and isinstance(text, str):
                self._note(place, "pattern", text, pattern, bool(result))
        elif first is not None and name in rewrite.JSON_PARSERS | rewrite.NUMBER_PARSERS:
            kind: ComparisonKind = "parse_json" if name in rewrite.JSON_PARSERS else "parse_number"
            self._note(place, kind, first, None, result is not None, may_guess=result is None)

    def _look_up(self, place: Place, container: Any, given: Any, is_literal: bool = False) -> None:
        """The key may be from an answer, or what is searched for it."""
        if (key := _text(given)) is None:
            return
        entries = _texts(container)
        if marked := next((each for each in entries if MARK.search(each)), None):
            self._note(place, "entry" if isinstance(container, dict) else "word", marked, key, key in entries)
        elif isinstance(container, dict) and (origin := self._holder(container)):
            if key not in entries:
                self._add(place, origin[0], origin[1], "key", key, "", False, True)
        elif is_literal or MARK.search(key) or (key in entries and not isinstance(container, dict)):
            for wanted in entries[:_MOST_WANTED]:
                self._note(place, "word", key, wanted, key == wanted, may_guess=is_literal)

    def _holder(self, fields: dict[Any, Any]) -> tuple[RecordedReply, Path] | None:
        """The structured answer, or the part of one, that a dictionary is."""
        for key, value in list(fields.items())[:20]:
            origin = self._origins.by_mark(value) if isinstance(value, str) else None
            if origin and origin[1][-1:] == (key,):
                answer, path = origin[0], origin[1][:-1]
                own = {each[len(path)] for each in answer.reply.values if each[: len(path)] == path}
                return (answer, path) if fields.keys() <= own else None
        return None

    def _numbers(self, place: Place, left: float, right: float, literal: str | None) -> None:
        self._loops.compared(place, left, right)
        subject, wanted = (right, left) if literal == "left" else (left, right)
        if origin := self._origins.of_number(subject):
            answer, path, is_length = origin
            self._add(place, answer, path, "length" if is_length else "number", wanted, f"{subject:g}", False, True)

    def _note(
        self, place: Place, kind: ComparisonKind, subject: str, wanted: Any, held: bool, may_guess: bool = False
    ) -> bool:
        """False if the subject is from no answer."""
        if isinstance(wanted, str) and (not wanted or len(wanted) > 200 or MARK.search(wanted)):
            return False
        if origin := self._origins.of_text(subject):
            self._add(place, *origin, kind, wanted, subject[:300], held, True)
        elif may_guess and self._latest and self._latest.reply.kind == "say":
            self._add(place, self._latest, (), kind, wanted, subject[:300], held, False)
        return origin is not None

    def _add(
        self,
        place: Place,
        answer: RecordedReply,
        path: Path,
        kind: ComparisonKind,
        wanted: Any,
        subject: str,
        held: bool,
        is_sure: bool,
    ) -> None:
        key = (place, answer.point, path, kind, wanted, held, is_sure)
        if key not in self._known and (held or self._wanted[place] < (2 if kind == "entry" else _MOST_WANTED)):
            self._known.add(key)
            self._wanted[place] += 1
            self._trace.comparisons.append(
                Comparison(Site.at(*place), answer, path, kind, wanted, subject, held, is_sure)
            )
