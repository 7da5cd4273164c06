"""What the tries reached of all that the app declares."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.search.tries import Try


class Part(NamedTuple):
    reached: list[str]
    missed: list[str]


class Coverage(NamedTuple):
    roles: Part
    tools: Part
    routes: Part


def maps_of(tries: Iterable[Try]) -> list[TeamMap]:
    return list({key: team for each in tries for key, team in each.trail.maps.items()}.values())


def coverage_of(tries: list[Try]) -> Coverage:
    teams, log = maps_of(tries), dict.fromkeys(item for each in tries for item in each.trail.log)
    ran = ([item.name for item in each.trail.log if item.kind == "step"] for each in tries)
    steps = {name for each, names in zip(tries, ran, strict=True) for name in names[: None if each.is_over else -1]}
    # A node that never ran may be a role. One that ran to its end and never spoke is none.
    declared = [name for team in teams for name, member in team.members.items() if member.is_agent or name not in steps]
    tools = [tool for team in teams for member in team.members.values() for tool in member.tools]
    offers = (move for each in tries for question in each.trail.questions.values() for move in question.actions)
    tools += [tool for move in offers if move.kind == "call" for tool in move.data]
    called = [tool for each in tries for said in each.trail.said if said.move.kind == "call" for tool in said.move.data]
    routes = dict(_routes(teams, tries))
    return Coverage(
        _part([role for each in tries for role in each.roles], [name for name in declared if name not in BUILT_IN]),
        _part([*called, *(item.name for item in log if item.kind == "tool")], tools),
        Part([name for name in routes if routes[name]], [name for name in routes if not routes[name]]),
    )


def _part(reached: list[str], declared: list[str]) -> Part:
    names = {fold(name): name for name in reached}
    return Part(list(names.values()), [name for name in dict.fromkeys(declared) if fold(name) not in names])


def _routes(teams: list[TeamMap], tries: list[Try]) -> Iterator[tuple[str, bool]]:
    """Each choice and handoff, with whether it was taken. Some frameworks show only which step came next."""
    taken: set[tuple[str, str]] = set()
    for each in tries:
        earlier: set[str] = set()
        for item in each.trail.log:
            if item.kind == "route":
                taken |= {(item.name, item.detail), ("", item.detail)}
            elif item.kind in ("step", "ask"):
                taken |= {(name, item.name) for name in earlier}
                earlier.add(item.name)
    events = (event for each in tries for run in each.result.runs for event in run.events)
    handed = {
        (fold(each.sender), fold(each.recipient or "")) for each in events if each.kind == "message" and each.handoff
    }
    for team in teams:
        for source, label in team.routes:
            yield f"{source} -> {label}" if source else label, (source, label) in taken
        for name, member in team.members.items():
            for peer in member.hands_off_to:
                yield f"{name} -> {peer}", (fold(name), fold(peer if peer in team.members else "user")) in handed
