"""`grounded`: a value must have come from somewhere."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._internal.contract.pattern import Pattern
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Rule
from rolecall._internal.contract.same import FieldPath
from rolecall._internal.contract.selector import Selector, is_bare
from rolecall._internal.contract.sources import Sources, scalars, words_of
from rolecall._internal.contract.view import GARBLED, NO, NOT_KEPT, UNSURE, YES, EventGroup, EventView, is_absent
from rolecall._internal.contract.where import any_of
from rolecall._internal.secrets.placeholders import PLACEHOLDER
from rolecall._internal.values import as_text, excerpt
from rolecall.redact import _could_be_removed
from rolecall.run import Run
from rolecall.verdict import Finding

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"\w{1,200}(?:[.,:@+/-]\w{1,200}){0,20}", re.ASCII)


class Grounded(Rule):
    holds_on_partial_runs = may_not_apply = per_thread = True
    remembered = ("applied", "known", "in_doubt", "doubt", "dispatched", "said", "unread", "unkept", "redacted")

    def __init__(
        self, each: Selector, paths: Sequence[FieldPath], patterns: Sequence[Pattern], sources: Sequence[Selector]
    ) -> None:
        """With no `sources`, they are the user's messages and the ok results.

        A crew hears from its user only through dispatches, which pass on what agents said as well. So wherever the
        user is a source a dispatch is too, of what no agent or tool had said before it.
        """
        self.each, self.paths, self.patterns, self.sources = each, paths, patterns, sources
        self.source_kinds = {kind for each in sources for kind in each.needed_kinds} or {"message", "tool_result"}
        self.checked_kinds = self.needed_kinds = each.kinds
        self.observed_kinds = each.kinds | self.source_kinds | {"message", "tool_result"}
        self.takes_dispatches = not sources or any(
            is_bare(each.spec) and each.spec.sender and each.may_be_from("user") for each in sources
        )
        self.origin = " or ".join(map(str, sources)) if sources else "message of the user's or ok result"
        wanted = [".".join(path) for path in paths] + [pattern.text for pattern in patterns]
        self.title = f"the rule each {each} grounded {', '.join(wanted)}"

    def cares_about(self, group: EventGroup) -> bool:
        is_relayed = self.takes_dispatches and group.kind in ("tool_result", "message")
        return is_relayed or any(selector.may_fit(group) for selector in (self.each, *self.sources))

    @property
    def kinds_needed_of_earlier_runs(self) -> set[str]:
        return self.source_kinds

    def start(self, run: Run) -> None:
        self.applied = False
        self.known, self.in_doubt = Sources(), Sources()  # in events that are sources, and in those that may be
        self.doubt: EventView | None = None  # the first of the latter
        self.dispatched, self.said = Sources(), Sources()
        self.unread: dict[EventView, None] = {}  # agents' messages and tools' results since the last dispatch
        self.unkept: EventView | None = None  # a source without its text
        self.redacted: dict[str, EventView] = {}  # a source for each placeholder
        self.lacking = next((kind for kind in run.lacks if kind in self.source_kinds), None)

    def _is_source(self, view: EventView) -> int:
        if self.sources:
            return any_of(selector.proof(view) for selector in self.sources)
        if view.kind == "tool_result":
            return UNSURE if view.event.status is None else view.event.status == "ok"
        return YES if view.kind == "message" and view.group.user else NO

    def observe(self, view: EventView) -> None:
        self.applied = self.applied or bool(self.each.match(view))
        if (answer := self._is_source(view)) in (YES, UNSURE):
            self._take(view, self.known if answer == YES else self.in_doubt)
            self.doubt = self.doubt or (view if answer == UNSURE else None)
        elif self.takes_dispatches and (view.kind == "tool_result" or (view.kind == "message" and view.agent)):
            self.unread[view] = None
        elif self.takes_dispatches and view.dispatch:
            for message in self.unread:
                self.said.add(_said_in(message), message.index)
            self.unread = {}
            self._take(view, self.dispatched)

    def _take(self, view: EventView, sources: Sources) -> None:
        sources.add(_said_in(view), view.index)
        if (texts := view.texts()) is None:
            self.unkept = self.unkept or view
        elif view.event.redacted:
            placeholders = [each for text in texts for each in PLACEHOLDER.findall(text)]
            self.redacted.update(dict.fromkeys(placeholders or [""], view))

    def check(self, view: EventView) -> Finding | None:
        if not (applies := self.each.match(view)):
            return None
        unproven = None
        for name, value, whole in self._values(view):
            if value is NOT_KEPT:
                unproven = unproven or self.not_kept(view)
            elif is_absent(value) or not (words := words_of(value)):
                how = "has a value of the wrong type at" if value is GARBLED else "has no"
                return self.violation(f"{view.what} {how} {name} to ground", view, applies)
            elif self._is_known(words) or (whole and self._is_known(words_of(whole))):
                continue
            elif why := self._why_unproven(view, as_text(value), words):
                unproven = unproven or why
            else:
                what = f'{view.what} has {name} "{excerpt(as_text(value))}", which is in no earlier {self.origin}'
                return self.violation(what, view, applies, value)
        return unproven

    def _is_known(self, words: list[str]) -> bool:
        """An agent may have said it first in a Run that is missing, so then a dispatch proves nothing."""
        return self.known.has(words) or (not self.gap and self.dispatched.first(words) < self.said.first(words))

    def _values(self, view: EventView) -> Iterator[tuple[str, Any, str]]:
        """Each with its name and, for a match, the whole words that it is part of."""
        for path in self.paths:
            yield from ((".".join(path), value, "") for value in scalars(view.get(path)))
        if not self.patterns:
            return
        texts = view.texts()
        if texts is None or view.redacted:  # what was taken out may have been a match
            yield "", NOT_KEPT, ""
        said = view.event.arguments if view.kind == "tool_call" else _said_in(view)
        for text in (PLACEHOLDER.sub("\0", as_text(each)) for each in scalars(said) if each is not None):
            yield from (("the text", *found) for pattern in self.patterns for found in _matches(pattern, text))

    def _why_unproven(self, view: EventView, value: str, words: list[str]) -> Finding | None:
        """A placeholder stands for one spelling, so the same value in another case has another."""
        if PLACEHOLDER.search(value):
            return self.not_kept(view)
        hiding = (source for placeholder, source in self.redacted.items() if _could_be_removed(value, placeholder))
        if source := self.unkept or (self.doubt if self.in_doubt.has(words) else None) or next(hiding, None):
            return self.not_kept(source)
        if self.lacking:
            gap = f"the source does not show all {self.lacking.replace('_', ' ')}s"
            return self.unproven(f'"{excerpt(value)}" was not seen, but {gap}', view)
        return self.unproven_if_gap(view)

    def settle(self, run: Run) -> FindingsAndWarnings:
        return self.warn_unless(self.applied, self.each)


def _said_in(view: EventView) -> Any:
    """JSON is read value by value, without its escapes."""
    if not isinstance(data := view.data(), dict | list):
        return view.texts()
    return data if getattr(view.event, "data", None) is None else [data, view.event.content]


def _matches(pattern: Pattern, text: str) -> Iterator[tuple[str, str]]:
    """A match that starts or ends inside a number takes all of it: "1,130 days" does not say "130 days".

    With each comes all of the words that it is in, since the 001 of a copied `acc_001` is no invention.
    """
    spans = [(start, end) for start, end in pattern.spans(text) if text[start:end].strip("\0 \t\r\n")]
    numbers, words = (_Units(unit, text if spans else "") for unit in (_NUMBER, _WORD))
    return ((numbers.around(*span), words.around(*span)) for span in spans)


class _Units:
    """The numbers, or the words, in a text. `around` widens a part of the text to whole ones."""

    def __init__(self, unit: re.Pattern[str], text: str) -> None:
        self._text = text
        self._inside = {n: each.span() for each in unit.finditer(text) for n in range(each.start() + 1, each.end())}

    def around(self, start: int, end: int) -> str:
        return self._text[self._inside.get(start, (start,))[0] : self._inside.get(end, (end,))[-1]].strip()
