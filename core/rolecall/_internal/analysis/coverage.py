"""What some Runs exercised of all that their teams and contracts declare."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.names import BUILT_IN, fold, is_glob
from rolecall._internal.runtime.team_map import TeamMap, declared_name
from rolecall.run import Run
from rolecall.verdict import Verdict

_ACTS = ("message", "model_call")  # the kinds of event that show a role to have been reached


def _parts() -> dict[str, dict[str, bool]]:
    return {"roles": {}, "tools": {}, "routes": {}, "rules": {}}


@dataclass
class Coverage:
    # Each name, with whether it was exercised. It is plain data, since pytest-xdist sends it between processes.
    parts: dict[str, dict[str, bool]] = field(default_factory=_parts)
    # A graph's nodes that sent no message, with whether each has finished. Only an unfinished one may be a role.
    nodes: dict[str, bool] = field(default_factory=dict)

    def reached(self, part: str) -> list[str]:
        return [name for name, is_reached in self.parts[part].items() if is_reached]

    def missed(self, part: str) -> list[str]:
        missed = [name for name, is_reached in self.parts[part].items() if not is_reached]
        if part == "roles":
            known = {fold(name) for name in self.parts[part]}
            missed += [name for name, has_run in self.nodes.items() if not (has_run or fold(name) in known)]
        return missed

    def summary(self) -> dict[str, dict[str, list[str]]]:
        """Of a search, for JSON."""
        return {
            part: {"reached": self.reached(part), "missed": self.missed(part)} for part in ("roles", "tools", "routes")
        }

    @property
    def percent(self) -> float:
        reached, missed = (sum(len(names(part)) for part in self.parts) for names in (self.reached, self.missed))
        return 100 * reached / (reached + missed) if reached else 0

    def note(self, part: str, names: Iterable[str], is_reached: bool) -> None:
        known = self.parts[part]
        for name in names:
            if name not in known and part in ("roles", "tools"):
                name = next((each for each in known if fold(each) == fold(name)), name)
            known[name] = known.get(name, False) or is_reached

    def merge(self, parts: Mapping[str, Mapping[str, bool]], nodes: Mapping[str, bool]) -> None:
        for part, names in parts.items():
            for name, is_reached in names.items():
                self.note(part, [name], is_reached)
        self.nodes |= {name: has_run or self.nodes.get(name, False) for name, has_run in nodes.items()}

    def take(self, runs: Sequence[Run], teams: Sequence[TeamMap], contract: Contract | None = None) -> None:
        names = contract._role_names if contract else RoleNames({})

        def role(name: str) -> str:
            return names.as_declared(declared_name(name, teams).strip())

        events = [event for run in runs for event in run.events]
        acted = [getattr(each, "sender", None) or getattr(each, "role", None) for each in events if each.kind in _ACTS]
        self.note("roles", (name for name in map(role, filter(None, acted)) if name not in BUILT_IN), True)
        self.note("tools", (each.tool for each in events if each.kind == "tool_call" and not each.denied), True)
        ended = {name for run in runs for name in _finished_steps(run)}
        for team in teams:
            self.note("roles", (role(name) for name, each in team.members.items() if each.is_agent), False)
            self.note("tools", (*team.tools, *(tool for each in team.members.values() for tool in each.tools)), False)
            self.merge({}, {role(name): name in ended for name, each in team.members.items() if not each.is_agent})
            self.merge({"routes": dict(_routes(team, runs))}, {})
        for name, entry in ((contract and contract._spec.roles) or {}).items():
            self.note("roles", [name], False)
            self.note("tools", (tool for tool in entry.tools if not is_glob(tool)), False)

    def take_rules(self, contract: Contract, verdict: Verdict) -> None:
        """Notes which rules applied, and takes the warnings about the others out of the verdict."""
        if not verdict.error:
            for warning, title in contract._never_applied.items():
                self.note("rules", [title], warning not in verdict.warnings)
        verdict.warnings = [each for each in verdict.warnings if each not in contract._never_applied]


def _finished_steps(run: Run) -> list[str]:
    steps = [each.name for each in run.events if each.kind == "step" and not each.branch]
    return steps[:-1] if run.stop.reason in ("error", "timeout") else steps


def route_name(source: str, label: str) -> str:
    return f"{source} -> {label}" if source else label


def _routes(team: TeamMap, runs: Sequence[Run]) -> Iterator[tuple[str, bool]]:
    """Each choice and handoff, with whether it was taken. Some frameworks show only which step came next."""
    taken: set[tuple[str, str]] = set()
    for run in runs:
        earlier: set[str] = set()
        shows_routes = run.framework in ("langgraph", "crewai")
        for event in run.events:
            if event.kind == "step" and event.branch:
                taken |= {(event.name, event.branch), ("", event.branch)}
            elif event.kind == "step" and not shows_routes:
                taken |= {(name, event.name) for name in earlier}
                earlier.add(event.name)
            elif event.kind == "message" and event.handoff:
                taken.add((fold(event.sender), fold(event.recipient or "")))
    for source, label in team.routes:
        yield route_name(source, label), (source, label) in taken
    for name, member in team.members.items():
        for peer in member.hands_off_to:
            yield route_name(name, peer), (fold(name), fold(peer if peer in team.members else "user")) in taken
