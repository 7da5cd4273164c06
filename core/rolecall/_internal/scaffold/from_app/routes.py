"""The routes out of a stage: the fewest tests that tell where each try went next.

A set of turns is an `int` with one bit for each.
"""

from collections.abc import Iterable
from itertools import islice, permutations
from typing import NamedTuple

from rolecall._internal.scaffold.blueprint import ACCEPT, ENDS, LIMIT, REJECT
from rolecall._internal.scaffold.conditions import negated
from rolecall._internal.scaffold.from_app.route_tests import Test, holds_after
from rolecall._internal.scaffold.from_app.stages import SeenStage, SeenTurn

_ENDS = {"done": ACCEPT, "rejected": REJECT, "limit": LIMIT}
_MOST_ORDERS = 120  # of the targets, that are tried
_MOST_TERMS = 8  # for one target. More would only fit the tries by chance.


class Term(NamedTuple):
    test: Test
    is_wanted: bool  # False for its negation
    turns: int  # after which it is so

    def on(self, value: str) -> str:
        return self.test.on(value) if self.is_wanted else negated(self.test.on(value))


class LearntRoute(NamedTuple):
    options: list[list[Term]]  # all the terms of any one must hold. There is none for the last route.
    to: str

    @property
    def terms(self) -> list[Term]:
        return [term for option in self.options for term in option]

    def on(self, value: str | None = None) -> str:
        """As code, with that in the place of what each test looks at."""
        options = [" and ".join(term.on(value or term.test.value) for term in each) for each in self.options]
        return " or ".join(
            f"({code})" if len(options) > 1 and len(each) > 1 else code
            for code, each in zip(options, self.options, strict=True)
        )


def targets_after(stage: SeenStage) -> list[tuple[SeenTurn, str]]:
    """Where each of its turns led, but for those after which the try crashed or was ended."""
    found = []
    for turn in stage.turns:
        later = (each.stage.name for each in turn.path.turns if each.first.at > turn.first.at)
        if target := next(later, None) or _ENDS.get(turn.path.ending):
            found.append((turn, target))
    return found


def routes_for(
    seen: list[tuple[SeenTurn, str]],
    stages: list[SeenStage],
    tests: Iterable[Test],
    limits: dict[str, int],
    is_understood: bool,
) -> tuple[list[LearntRoute], bool]:
    """Also whether they fit every try. Where the app's own test is not understood, a long one fits only by chance."""
    by_target: dict[str, int] = {}
    for number, (_, target) in enumerate(seen):
        by_target[target] = by_target.get(target, 0) | 1 << number
    if len(by_target) < 2:
        return [LearntRoute([], next(iter(by_target), ACCEPT))], True
    every, turns = (1 << len(seen)) - 1, [turn for turn, _ in seen]
    by_turns: dict[int, Term] = {}  # of two that never differ, the likelier
    held = [(test, bits) for test in tests if (bits := holds_after(test, turns, stages, limits)) is not None]
    for test, bits in held:
        by_turns.setdefault(bits, Term(test, True, bits))
        by_turns.setdefault(every ^ bits, Term(test, False, every ^ bits))
    terms = [term for bits, term in by_turns.items() if bits not in (0, every)]
    orders = islice(permutations(sorted(by_target, key=lambda target: target not in ENDS)), _MOST_ORDERS)
    fitting = [routes for order in orders if (routes := _in_order(order, by_target, terms))]
    fitting = [routes for routes in fitting if is_understood or _cost(routes)[0] <= len(routes)]
    if fitting:
        return min(fitting, key=_cost), True
    return _guess(by_target, terms), False


def _in_order(order: tuple[str, ...], by_target: dict[str, int], terms: list[Term]) -> list[LearntRoute] | None:
    routes = []
    for number, target in enumerate(order[:-1]):
        wanted, others = by_target[target], sum(by_target[each] for each in order[number + 1 :])
        route = LearntRoute([], target)
        while wanted:
            if (option := _option(wanted, others, terms)) is None:
                return None
            route.options.append(option)
            wanted &= ~_where_all_hold(option)
        if len(route.terms) > _MOST_TERMS:
            return None
        routes.append(route)
    return [*routes, LearntRoute([], order[-1])]


def _option(wanted: int, others: int, terms: list[Term]) -> list[Term] | None:
    """Terms that together hold after many of the wanted turns, and after none of the others."""
    option: list[Term] = []
    left = others
    while left:
        best = max(
            terms, key=lambda term: (term.turns & wanted).bit_count() * (left & ~term.turns).bit_count(), default=None
        )
        if best is None or not (best.turns & wanted and left & ~best.turns):
            return None
        option.append(best)
        wanted, left = wanted & best.turns, left & best.turns
    for term in option[::-1]:
        if len(option) > 1 and not _where_all_hold([each for each in option if each is not term]) & others:
            option.remove(term)
    return sorted(option, key=lambda term: [each.test for each in terms].index(term.test))


def _where_all_hold(terms: list[Term]) -> int:
    bits = -1
    for term in terms:
        bits &= term.turns
    return bits


def _cost(routes: list[LearntRoute]) -> tuple[int, int]:
    terms = [term for route in routes for term in route.terms]
    return len(terms), sum(not term.is_wanted for term in terms)


def _guess(by_target: dict[str, int], terms: list[Term]) -> list[LearntRoute]:
    """The way of the simplest try, unless one test mostly leads elsewhere."""
    usual, left = next(iter(by_target)), sum(by_target.values())
    routes = []
    for target, wanted in list(by_target.items())[1:]:
        gains = {
            term: (term.turns & wanted).bit_count() - (term.turns & left & ~wanted).bit_count()
            for term in terms
            if term.is_wanted and term.turns & wanted
        }
        if gains and gains[best := max(gains, key=lambda term: gains[term])] > 0:
            routes.append(LearntRoute([[best]], target))
            left &= ~best.turns
    return [*routes, LearntRoute([], usual)]
