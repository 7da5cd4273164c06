"""A comparison: each app's tries are played on the other, to see what each does and gives its roles."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from rolecall._internal.search.compare import behaviour
from rolecall._internal.search.compare.difference import KINDS, Difference
from rolecall._internal.search.compare.given import Given
from rolecall._internal.search.compare.pairs import Pair, Sides
from rolecall._internal.search.engine.plan import INPUT, Plan
from rolecall._internal.search.engine.probes import run_probes
from rolecall._internal.search.engine.shrinker import shrink_plan
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import as_planned


@dataclass
class Comparison:
    sides: Sides
    pairs: list[Pair]
    differences: list[Difference]
    notes: list[str]
    is_complete: bool  # time did not run out
    ignored: int = 0


def compare(sides: Sides, is_ignored: Callable[[str, str], bool] = lambda kind, role: False) -> Comparison:
    """It ends by the pools' `until`. `is_ignored` gets a difference's kind and role."""
    pairs, is_complete = _pairs(sides)
    given = Given(sides)
    for pair in pairs:
        if pair.tries[pair.origin] in sides.surveys[pair.origin].long_tries:
            given.take_cuts(pair)
        else:
            given.take(pair)
    _take_unpaired(given, sides)
    parted = [behaviour.difference_in(_shrunk(pair)) for pair in behaviour.one_for_each_cause(pairs, sides)]
    found = [*parted, *sorted(given.differences(), key=lambda each: KINDS.index(each.kind))]
    kept = [each for each in found if not is_ignored(each.kind, each.role)]
    is_complete &= all(each.is_complete for each in sides.surveys)
    notes = list(dict.fromkeys(_notes(sides, pairs, is_complete)))
    return Comparison(sides, pairs, _merged(kept), notes, is_complete, len(found) - len(kept))


def _pairs(sides: Sides) -> tuple[list[Pair], bool]:
    """Also whether there was time for all. What both apps were told in tries of their own is not played again."""
    wanted: dict[object, tuple[int, Try]] = {}
    own: list[dict[object, Try]] = [{}, {}]
    for origin, found in enumerate(sides.surveys):
        tries = found.tries if _both_take_turns(sides) else found.single_tries
        for each in (*tries, *found.tool_loops.values(), *found.troubles, *found.long_tries):
            if not _needs_input(each) or sides.surveys[1 - origin].pool.first.first(INPUT):
                wanted.setdefault(_said(each, sides, as_planned), (origin, each))
                own[origin].setdefault(_said(each, sides, str), each)
    twins = {each: own[1 - origin].get(_said(each, sides, str)) for origin, each in wanted.values()}
    plans = {each: sides.plan_on(1 - origin, each) for origin, each in wanted.values() if not twins[each]}
    for origin, each in wanted.values():
        if each in plans:
            sides.surveys[1 - origin].pool.submit(plans[each])
    played = [
        (origin, each, twins[each] or _played(sides, 1 - origin, plans[each])) for origin, each in wanted.values()
    ]
    pairs = [_pair(sides, origin, each, other) for origin, each, other in played if other]
    return pairs, len(pairs) == len(played)


def _said(each: Try, sides: Sides, form: Callable[[str], str]) -> object:
    said = ((sides.role_names.resolve(one.point.name), form(one.reply.text)) for one in each.trace.replies)
    return tuple(said), each.plan.turns, bool(each.trace.loop)


def _needs_input(each: Try) -> bool:
    return bool(each.plan.at(INPUT))


def _both_take_turns(sides: Sides) -> bool:
    return all(len(found.single_tries) < len(found.tries) for found in sides.surveys)


def _played(sides: Sides, side: int, plan: Plan) -> Try | None:
    each = sides.surveys[side].pool.result(plan)
    return each if each and not (each.is_unfinished or each.is_lost) else None


def _pair(sides: Sides, origin: int, each: Try, other: Try) -> Pair:
    return Pair(sides, (other, each) if origin else (each, other), origin)


def _shrunk(pair: Pair) -> Pair:
    """If there is no time, it stays as it is."""
    sides, origin, pairs = pair.sides, pair.origin, {pair.tries[pair.origin]: pair}

    def shows(each: Try) -> bool:
        if (other := _played(sides, 1 - origin, sides.plan_on(1 - origin, each))) is None:
            return False
        pairs[each] = smaller = _pair(sides, origin, each, other)
        if not behaviour.one_for_each_cause([smaller], sides):
            return False
        return behaviour.cause_of(smaller) == behaviour.cause_of(pair)

    smallest = run_probes([shrink_plan(pair.tries[origin], shows)], sides.surveys[origin].pool)
    return pairs[smallest[0]] if smallest else pair


def _take_unpaired(given: Given, sides: Sides) -> None:
    """The apps may part before they come to a role that both have. Its first request in each is compared then."""
    old, new = (
        {
            sides.role_names.resolve(one.point.name): (each, one)
            for each in found.tries[::-1]
            for one in each.trace.model_replies[::-1]
        }
        for found in sides.surveys
    )
    for role in [role for role in old if role in new and role not in given.compared][::-1]:
        pair = Pair(sides, (old[role][0], new[role][0]), 0)
        given.take_turns(pair, (old[role][1], new[role][1]), has_same_replies=False)


def _merged(differences: list[Difference]) -> list[Difference]:
    """The same change to several roles, as of a model or a sentence that they share, has one cause."""
    found: dict[object, Difference] = {}
    for each in differences:
        key = each if each.kind == "behaviour" else (each.kind, each.what)
        found[key] = replace(found[key], roles=[*found[key].roles, *each.roles]) if key in found else each
    return list(found.values())


def _notes(sides: Sides, pairs: list[Pair], is_complete: bool) -> Iterator[str]:
    yield from filter(None, map(behaviour.framework_note, pairs))
    if sides.has_any_order and any(pair.is_reordered for pair in pairs):
        yield "some roles work side by side, so the order of turns was not compared"
    if any(course.ending == "cut" for pair in pairs for course in pair.courses):
        yield "a loop has too high a limit to reach, so only its start was compared"
    resolve = sides.role_names.resolve
    for one, other in (sides.surveys, sides.surveys[::-1]):
        theirs = {resolve(role): role for role in other.tool_loops}
        for role in (role for role in one.tool_loops if resolve(role) in theirs and one.remembers_calls(role)):
            if not other.remembers_calls(theirs[resolve(role)]):
                yield f"only {one.name} gives {role} the tool calls of its earlier turns, so the other may repeat one"
    for found in sides.surveys:
        if len(found.single_tries) < len(found.tries) and not _both_take_turns(sides):
            yield f"only {found.name} was given a second request, so only first requests were compared"
        if lines := [f"{os.path.basename(each.site.file)}:{each.site.line}" for each in found.conditions.unexplained]:
            places = ", ".join(dict.fromkeys(lines))
            yield f"{found.name}: made-up replies may not show all that these conditions do, so read them: {places}"
        yield from (f"{found.name}: {note}" for note in found.notes())
    if not is_complete:
        yield "the time limit ended the search early, so there may be more differences; see --time-limit"
