"""A team as a graph: all that it declares, and the paths that some Runs took through it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rolecall._internal.analysis.coverage import Coverage, route_name
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.names import fits, fold, is_glob
from rolecall._internal.runtime.team_map import TeamMap, declared_name
from rolecall.run import Message, ModelCall, Run, Step, ToolCall

MOST_NAMES = 300  # of roles, steps and tools; Runs with more are not of one team
_TERMINALS = {"__start__": "start", "__end__": "end"}  # LangGraph's

NodeKind = Literal["role", "step", "terminal", "label", "tools"]


@dataclass(eq=False)
class DrawnNode:
    kind: NodeKind
    name: str
    is_reached: bool
    tools: dict[str, bool] = field(default_factory=dict)  # each with whether it was called
    forbidden_tools: set[str] = field(default_factory=set)


@dataclass
class DrawnEdge:
    kind: Literal["route", "next"]  # a choice or a handoff, or else only what was seen to follow
    source: DrawnNode
    target: DrawnNode
    is_reached: bool
    label: str = ""
    is_forbidden: bool = False


@dataclass
class TeamGraph:
    """Takes in Runs, also from other processes. Names are kept as the Runs spell them, in the order first seen."""

    coverage: Coverage = field(default_factory=Coverage)
    teams: dict[tuple[str, ...], TeamMap] = field(default_factory=dict)
    visited: dict[str, None] = field(default_factory=dict)  # roles and steps
    moves: dict[tuple[str, str], bool] = field(default_factory=dict)  # what followed what, and whether by a handoff
    calls: dict[tuple[str, str], None] = field(default_factory=dict)  # (role, tool)
    tool_aliases: dict[str, str] = field(default_factory=dict)  # the frameworks' own names for MCP tools
    routers: dict[str, str] = field(default_factory=dict)  # for each label, a step that chose it

    @property
    def is_too_large(self) -> bool:
        return len(self.visited) + len(self.coverage.parts["tools"]) > MOST_NAMES

    def take(self, runs: Sequence[Run], teams: Sequence[TeamMap], contract: Contract | None = None) -> None:
        self.teams |= {team.key: team for team in teams}
        self.coverage.take(runs, teams, contract)
        for run in runs:
            self._follow(run, contract._role_names if contract else RoleNames({}))

    def merge(self, other: "TeamGraph") -> None:
        """Once it is too large to draw it takes no more, so that any number of Runs fit in memory."""
        if not self.is_too_large:
            self.coverage.merge(other.coverage.parts, other.coverage.nodes)
            self.teams |= other.teams
            self.visited |= other.visited
            self.moves |= {move: by_handoff or self.moves.get(move, False) for move, by_handoff in other.moves.items()}
            self.calls |= other.calls
            self.tool_aliases |= other.tool_aliases
            self.routers |= other.routers

    def _follow(self, run: Run, role_names: RoleNames) -> None:
        declared_steps = {step for team in self.teams.values() for step in team.steps}
        last = None
        for event in run.events:
            name = None
            match event:
                case Message():
                    name = event.sender
                    if event.handoff and event.recipient and not event.fault:
                        self.moves[name, event.recipient] = True
                case ModelCall():
                    name = event.role
                case ToolCall() if not event.denied:
                    self.calls[event.role or "", event.tool] = None
                    if event.alias:
                        self.tool_aliases[event.tool] = event.alias
                case Step() if event.name in declared_steps:
                    name = event.name
                    if event.branch:
                        self.routers[event.branch] = name
            # Those who only hand out the work would stand between every two roles, unless the contract makes them one.
            if name and role_names.resolve(name) not in ("flow", "crew", "system"):
                self.visited[name] = None
                if last:
                    self.moves.setdefault((last, name), False)
                last = name


class Drawing:
    """The nodes and edges of a graph. A role is one node, however the app, the Runs and the contract spell it."""

    def __init__(self, graph: TeamGraph, contract: Contract) -> None:
        self._graph, self._contract = graph, contract
        self._nodes: dict[str, DrawnNode] = {}
        self._add_nodes()
        self._add_tools()
        self.edges = list(self._declared_routes())
        self._add_moves()
        order = {key: n for n, key in enumerate(dict.fromkeys(map(self._key, ["__start__", *graph.visited])))}
        self.nodes = [self._nodes[key] for key in sorted(self._nodes, key=lambda key: order.get(key, len(order)))]

    def _key(self, name: str) -> str:
        if name in _TERMINALS:
            return name
        declared = declared_name(name, self._graph.teams.values())
        return self._contract._role_names.resolve(declared)

    def _node(self, kind: NodeKind, name: str, is_reached: bool = False) -> DrawnNode:
        new = DrawnNode(kind, name, is_reached)
        if name in _TERMINALS:
            new.kind, new.name = "terminal", _TERMINALS[name]
        return self._nodes.setdefault(self._key(name), new)

    def _add_nodes(self) -> None:
        graph = self._graph
        visited = set(map(self._key, graph.visited))
        for name, is_reached in graph.coverage.parts["roles"].items():
            self._node("role", name, is_reached)
        for name in (step for team in graph.teams.values() for step in team.steps if step not in team.unseen_steps):
            self._node("step", name, self._key(name) in visited)
        if "user" in visited:
            self._node("terminal", "user", True)

    def _add_tools(self) -> None:
        graph = self._graph
        members = [pair for team in graph.teams.values() for pair in team.members.items()]
        owned = [(name, tool) for name, member in members for tool in member.tools]
        roles = self._contract._spec.roles or {}
        owned += [(name, tool) for name, role in roles.items() for tool in role.tools if not is_glob(tool)]
        called = {(self._key(role), fold(tool)) for role, tool in graph.calls}
        for tool, is_reached in graph.coverage.parts["tools"].items():
            owners = {self._key(role) for role, each in (*owned, *graph.calls) if fold(each) == fold(tool)}
            for key in owners & self._nodes.keys():
                self._nodes[key].tools[tool] = (key, fold(tool)) in called
                if self._forbids_tool(key, tool):
                    self._nodes[key].forbidden_tools.add(tool)
            if not any((key, fold(tool)) in called or not is_reached for key in owners & self._nodes.keys()):
                others = self._nodes.setdefault(" tools", DrawnNode("tools", "tools of no one role", False))
                others.tools[tool] = is_reached
                others.is_reached |= is_reached
                if self._forbids_tool(None, tool):
                    others.forbidden_tools.add(tool)

    def _forbids_tool(self, role: str | None, tool: str) -> bool:
        """Whether the role's `tools` lack it, or a `never` rules out every call of it, whatever the arguments."""
        spec, names = self._contract._spec, (tool, self._graph.tool_aliases.get(tool, tool))

        def is_among(patterns: Sequence[str]) -> bool:
            return any(fits(pattern, name) for pattern in patterns for name in names)

        def is_by(senders: Sequence[str]) -> bool:
            return role is not None and any(self._contract._role_names.means(each, role) for each in senders)

        if spec.roles and role in spec.roles and not is_among(spec.roles[role].tools):
            return True
        nevers = (rule.never for rule in spec.rules if rule.never and not rule.after)
        outright = (never for never in nevers if never.model_fields_set <= {"tool", "sender"})
        return any(is_among(never.tool or ()) and (not never.sender or is_by(never.sender)) for never in outright)

    def _forbids_handoff(self, source: str, target: str) -> bool:
        role = (self._contract._spec.roles or {}).get(self._key(source))
        if role is None or role.hands_off_to is None:
            return False
        return not any(self._contract._role_names.means(each, target) for each in role.hands_off_to)

    def _declared_routes(self) -> Iterator[DrawnEdge]:
        taken = self._graph.coverage.parts["routes"]
        for team in self._graph.teams.values():
            for (step, label), leads_to in team.routes.items():
                is_taken = taken.get(route_name(step, label), False)
                target = self._node("step", leads_to)
                target.is_reached |= is_taken and target.kind == "terminal"
                if chooser := step or self._graph.routers.get(label):
                    source = self._node("step", chooser, chooser in _TERMINALS)
                    yield DrawnEdge("route", source, target, is_taken, "" if label == leads_to else label)
                else:  # a Flow does not declare which of its routers may choose a label
                    source = self._nodes.setdefault(f" label {label}", DrawnNode("label", label, is_taken))
                    yield DrawnEdge("route", source, target, is_taken)
            for name, member in team.members.items():
                for peer in member.hands_off_to:
                    is_taken = taken.get(route_name(name, peer), False)
                    target = self._nodes.get(self._key(peer)) or self._node("terminal", "user", is_taken)
                    is_forbidden = self._forbids_handoff(name, peer)
                    yield DrawnEdge("route", self._node("role", name), target, is_taken, is_forbidden=is_forbidden)

    def _add_moves(self) -> None:
        """Where anybody may follow anybody, only the first way to each node is drawn, with all handoffs."""
        seen: dict[tuple[DrawnNode, DrawnNode], bool] = {}
        for names, by_handoff in self._graph.moves.items():
            source, target = (self._nodes.get(self._key(name)) for name in names)
            if source and target and source is not target:
                seen[source, target] = by_handoff or seen.get((source, target), False)
        drawn = {(edge.source, edge.target) for edge in self.edges}
        entered = {edge.target for edge in self.edges if edge.is_reached}
        self.is_thinned = len(seen.keys() - drawn) > 2 * len(self._nodes)
        for (source, target), by_handoff in seen.items():
            if (source, target) not in drawn and (by_handoff or not (self.is_thinned and target in entered)):
                edge = DrawnEdge("route" if by_handoff else "next", source, target, True)
                edge.is_forbidden = by_handoff and self._forbids_handoff(source.name, target.name)
                self.edges.append(edge)
                entered.add(target)
