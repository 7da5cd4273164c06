"""What the tries reached of all that the app declares."""

from collections.abc import Iterable

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.search.tries import Try


def maps_of(tries: Iterable[Try]) -> list[TeamMap]:
    return list({key: team for each in tries for key, team in each.trail.maps.items()}.values())


def coverage_of(tries: list[Try]) -> Coverage:
    coverage = Coverage()
    coverage.note("roles", (role for each in tries for role in each.roles), True)
    coverage.take([run for each in tries for run in each.result.runs], maps_of(tries))
    # A graph may offer tools that it never declares, and carry out the calls by itself.
    offered = (move for each in tries for question in each.trail.questions.values() for move in question.actions)
    coverage.note("tools", (tool for move in offered if move.kind == "call" for tool in move.data), False)
    coverage.note("tools", (tool for each in tries for tool in each.trail.unasked), False)
    made = (said.move for each in tries for said in each.trail.said)
    coverage.note("tools", (tool for move in made if move.kind == "call" for tool in move.data), True)
    return coverage
