"""What the tries reached of all that the app declares."""

from collections.abc import Iterable

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.search.engine.tries import Try


def maps_of(tries: Iterable[Try]) -> list[TeamMap]:
    """The teams that started, and those that the app only built."""
    started: dict[tuple[str, ...], TeamMap] = {}
    built: dict[tuple[str, ...], TeamMap] = {}
    for each in tries:
        started |= each.trace.maps
        built |= {team.key: team for team in each.trace.built}
    return [*started.values(), *(team for key, team in built.items() if key not in started)]


def coverage_of(tries: list[Try]) -> Coverage:
    coverage = Coverage()
    coverage.note("roles", (role for each in tries for role in each.roles), True)
    coverage.take([run for each in tries for run in each.result.runs], maps_of(tries))
    # A graph may offer tools that it never declares, and carry out the calls by itself.
    offered = (reply for each in tries for question in each.trace.questions.values() for reply in question.actions)
    coverage.note("tools", (tool for reply in offered for tool in reply.tools), False)
    coverage.note("tools", (tool for each in tries for tool in each.trace.unasked), False)
    coverage.note("tools", (tool for each in tries for one in each.trace.replies for tool in one.reply.tools), True)
    return coverage
