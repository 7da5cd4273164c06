"""A role runs before its branches are in."""

import ast
from collections import Counter
from collections.abc import Iterator

from rolecall._internal.names import fold
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.finding import MissingLink, SearchFinding
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.rewrite import called_name

_EDGES = ("add_edge", "or_")


class EarlyJoin(Check):
    """Several branches lead to one role, each by an edge of its own. The role runs before they are all in, and then
    again.
    """

    code, rank = "early_join", 23
    example = """
        for role in ("poet", "scout", "reader", "editor"):
            graph.add_node(role, agent_node(role))
        graph.add_edge(START, "poet").add_edge(START, "scout").add_edge("scout", "reader")
        graph.add_edge("poet", "editor").add_edge("reader", "editor")
        graph.compile().invoke({"messages": [task]})
    """
    fix = "Have it wait for all: one edge from a list of nodes, a fan-in, `and_`, or the activation `all`."
    forbidden_by = "rules: [{count: {from: editor}, max: 1}]"

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        if len(each.result.runs) != 1:
            return
        ran = Counter(event.name for event in each.trace.events if event.kind == "step")
        ran |= Counter(one.point.name for one in each.trace.model_replies if one.reply.kind != "call")
        for team in each.trace.maps.values():
            for step in dict.fromkeys(target for _, target in team.edges):
                reachable = _reachable(team, without=step)
                branches = [source for source, to in team.edges if to == step and source in reachable and ran[source]]
                if len(branches) > 1 and ran[step] > max(ran[source] for source in branches):
                    yield from self._with_late_reply(each, step, branches)

    def _with_late_reply(self, each: Try, step: str, branches: list[str]) -> Iterator[SearchFinding]:
        """If the step's role gets a reply only when it is asked again."""
        flows, questions = each.flows, each.trace.questions
        for point in each.trace.questions:
            if point.kind == "model" and step in (point.name, *questions[point].steps):
                first, *later = (one.request for one in each.trace.answers(point) if one.request)
                if late := flows.listed(flows.into(later) & ~first.sources & flows.work & ~flows.of_role(point.name)):
                    why = f"{' and '.join(branches)} each lead to it"
                    message = f"{point.name} ran without {late[-1].name}'s reply, and then again: {why}"
                    authors = dict.fromkeys(source.name for source in late)
                    links = tuple(MissingLink(author, point.name, "the late reply") for author in authors)
                    site = self._edge(branches, step)
                    yield self.finding(each, point, message, site, subject=step, missing_links=links)

    def _edge(self, branches: list[str], step: str) -> Site | None:
        """The last that names the step, by its name or by a variable that is like it, or else all the branches."""
        edges = [
            (fold(ast.unparse(call)), site) for call, site in self.corpus.code.calls if called_name(call) in _EDGES
        ]
        to_it = [site for text, site in edges if fold(step).removesuffix("agent") in text]
        from_all = [site for text, site in edges if all(fold(each) in text for each in branches)]
        return next(reversed(to_it or from_all), None)


def _reachable(team: TeamMap, without: str) -> set[str]:
    """A step that is reached only through the other closes a loop, and is no branch."""
    reached = [step for step in team.entries if step != without]
    for step in reached:
        reached += {target for source, target in (*team.edges, *team.joins) if source == step} - {without, *reached}
    return set(reached)
