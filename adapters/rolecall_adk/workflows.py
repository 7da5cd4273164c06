"""Loops and graphs: their steps and routes, and the work that they drop without a word."""

from collections import defaultdict
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from google.adk.agents import BaseAgent

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Message, Step
from rolecall_adk import team_map
from rolecall_adk.agents import Turn
from rolecall_adk.runs import Events, Invocation, text_of


@dataclass
class _GraphRun:
    nodes: list[Any]
    has_run: set[str] = field(default_factory=set)  # the others are replayed, after a pause
    arrivals: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # at joins that have yet to fire


async def loop(scope: Scope, original: Original, agent: Any, ctx: Any) -> Events:
    was_left = not agent.sub_agents
    async with aclosing(original.stream()) as events:
        async for event in events:
            was_left = was_left or event.actions.escalate or ctx.should_pause_invocation(event)
            yield event
    if not was_left and (invocation := scope.context(Invocation)):
        if agent.name == invocation.root.name:
            invocation.reason = "max_turns"
        else:  # the team around it goes on
            scope.record(Step(name=agent.name, fault="max_iter"))


async def run_node(outer: Scope, original: Original, node: Any, /, **given: Any) -> Events:
    if (invocation := outer.context(Invocation)) is None:
        raise kit.refuse_unseen_start(outer, f"the node {node.name}")
    around, this = outer.context(_GraphRun), _GraphRun(team_map.parts_of(node))
    is_step = around is not None and any(each.name == node.name for each in around.nodes)
    if around and is_step:
        around.has_run.add(node.name)
        around.arrivals.pop(node.name, None)
    inside = outer if isinstance(node, BaseAgent) else outer.child(this, without=(Turn, kit.TeamCalls))
    if is_code := not (isinstance(node, BaseAgent) or this.nodes or node.name == outer.in_tool):
        inside = inside.child(under=node.name, caller=kit.Caller(node.name), speaker=None)
    attempt = kit.Attempt(node.name, kit.as_text(given.get("node_input")))
    async with kit.StepSpan(outer, node.name if is_step or is_code else None, attempt, inside) as step:
        async with aclosing(original.stream(step.scope)) as events:
            async for event in events:
                if is_code and not event.partial and (text := text_of(event.content)):
                    invocation.taken.add(event.id)
                    step.scope.record(Message(sender=node.name, recipient="team", content=text))
                yield event
        if invocation.reason != "needs_human":
            for source, join in sorted((each, join) for join, sources in this.arrivals.items() for each in sources):
                outer.record(Step(name=source, branch=join, fault="unrouted"))


def follow_edges(scope: Scope, original: Original, graph: Any, node_name: str, routes_to_match: Any) -> Any:
    """A node that names no route has chosen to end its branch. A route that no edge has is unrouted."""
    targets = original.call()
    if this := scope.context(_GraphRun):
        for join in (each.name for each in graph.nodes if each.name in targets and team_map.is_join(each)):
            this.arrivals[join].add(node_name)
            if this.arrivals[join] >= {edge.from_node.name for edge in graph.edges if edge.to_node.name == join}:
                del this.arrivals[join]
        is_lost = not targets and any(edge.from_node.name == node_name for edge in graph.edges)
        if node_name in this.has_run:
            for route in team_map.routes_in(routes_to_match):
                scope.record(Step(name=node_name, branch=route, fault="unrouted" if is_lost else None))
    return targets
