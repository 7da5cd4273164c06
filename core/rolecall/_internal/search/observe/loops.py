"""Tells a loop from work that is only long, such as one crew for each of a hundred leads."""

from collections import Counter
from dataclasses import dataclass, field

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.team_map import MappedTeam
from rolecall._internal.search.engine.plan import LOOP_REQUESTS
from rolecall._internal.search.observe.callers import Place
from rolecall._internal.search.observe.trace import Loop
from rolecall.run import Step

_ROUNDS = 4  # This many rounds make a loop.


@dataclass
class _Stretch:
    """The part of a team's run, or of a `while`, since a person last spoke."""

    requests: int = 0
    rounds: Counter[str] = field(default_factory=Counter)
    roles: Counter[str] = field(default_factory=Counter)
    last_step: str | None = None
    last_round: int = -1  # the count of requests when the latest round began

    @property
    def is_loop(self) -> bool:
        return max(self.rounds.values(), default=0) >= _ROUNDS


class Loops:
    def __init__(self) -> None:
        self._teams: dict[MappedTeam, _Stretch] = {}
        self._whiles: dict[Place, _Stretch] = {}
        self._gaps: dict[Place, list[tuple[int, float]]] = {}  # between two numbers that a site compares, and when
        self._requests = 0

    def person_spoke(self) -> None:
        self._teams, self._whiles = {}, {}

    def went_round(self, place: Place) -> None:
        stretch = self._whiles.setdefault(place, _Stretch())
        if stretch.last_round < stretch.requests:
            stretch.last_round = stretch.requests
            stretch.rounds["while"] += 1

    def stepped(self, team: MappedTeam | None, step: Step) -> None:
        """One step many times in a row is a fan-out, unless it routes to itself."""
        if team and step.name in team.map.steps:
            stretch, routes = self._teams.setdefault(team, _Stretch()), team.map.routes
            target = routes.get((step.name, step.branch or "")) or routes.get(("", step.branch or ""), step.branch)
            stretch.rounds[step.name] += stretch.last_step != step.name or target == step.name
            stretch.last_step = step.name

    def compared(self, place: Place, left: float, right: float) -> None:
        gaps = self._gaps.setdefault(place, [])
        if not gaps or gaps[-1][0] < self._requests:
            gaps.append((self._requests, abs(left - right)))

    def asked(self, team: MappedTeam | None, role: str, most_requests: int) -> Loop | None:
        """The innermost loop, if it has gone on for longer than that."""
        self._requests += 1
        found: list[Loop | None] = []
        for place, stretch in reversed(list(self._whiles.items())):
            is_running = stretch.requests - stretch.last_round <= stretch.requests // _ROUNDS
            if self._is_too_long(stretch, role, most_requests) and is_running:
                found.append(self._to_cut(stretch, None, Site.at(*place)))
        while team:
            stretch = self._teams.setdefault(team, _Stretch())
            is_one_agent = len(team.map.members) == 1 and not team.map.steps
            stretch.rounds[role] += (team.map.is_conversation or is_one_agent) and role in team.map.members
            if self._is_too_long(stretch, role, most_requests):
                found.append(self._to_cut(stretch, team, None))
            team = team.around
        return min(filter(None, found), key=lambda loop: loop.requests, default=None)

    def _to_cut(self, stretch: _Stretch, team: MappedTeam | None, site: Site | None) -> Loop | None:
        """One with a limit goes on for longer, since more may follow it."""
        is_bounded = self._has_limit(stretch, team)
        if is_bounded and stretch.requests <= LOOP_REQUESTS:
            return None
        return Loop(team.map if team else None, site, _roles(stretch), stretch.requests - 1, is_bounded)

    @staticmethod
    def _is_too_long(stretch: _Stretch, role: str, most_requests: int) -> bool:
        stretch.requests += 1
        stretch.roles[role] += 1
        return stretch.requests > most_requests and stretch.is_loop

    def _has_limit(self, stretch: _Stretch, team: MappedTeam | None) -> bool:
        """A counter shows as two numbers that the app compares in each round, and that keep coming closer."""
        since = self._requests - stretch.requests // 2
        series = ([gap for at, gap in gaps if at >= since] for gaps in list(self._gaps.values()))
        is_counted = any(len(gaps) > 1 and gaps[-1] < gaps[0] and gaps == sorted(gaps)[::-1] for gaps in series)
        return is_counted or bool(team and team.map.has_limit)


def _roles(stretch: _Stretch) -> tuple[str, ...]:
    return tuple(role for role, count in stretch.roles.items() if count >= _ROUNDS - 1)
