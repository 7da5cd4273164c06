"""Writes a try down as a script, with which `rolecall run` does the same."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from rolecall._internal.names import fits
from rolecall._internal.search.plan import Move
from rolecall._internal.search.trail import Trail
from rolecall._internal.search.tries import Try


def script_of(each: Try) -> dict[str, Any]:
    """It has a result for every tool that was offered, so that none executes."""
    replies: dict[str, list[Move]] = {}
    for said in each.trail.said:
        if said.asker.kind != "tool":
            replies.setdefault(said.entry, []).append(said.move)
    script = {"replies": {entry: _listed(moves, each.trail.loop is None) for entry, moves in replies.items()}}
    tools = results_of(each.trail)
    if not any(team.agent_tools for team in each.trail.maps.values()):  # a glob would answer for those too
        tools = {tool: result for tool, result in tools.items() if result != "ok"} | ({"*": "ok"} if tools else {})
    return script | ({"tools": tools} if tools else {})


def results_of(trail: Trail, scripted: Iterable[str] = ()) -> dict[str, Any]:
    """A result for each tool that has none yet, and is no agent."""
    offered = (move for question in trail.questions.values() for move in question.actions if move.kind == "call")
    # A list would be taken for one result after another.
    answers = (said for said in trail.said if said.asker.kind == "tool")
    given = {said.entry: said.move.text if isinstance(said.move.data, list) else said.move.data for said in answers}
    ran = {item.name for item in trail.log if item.kind == "tool"} - given.keys()
    left_out = [*ran, *scripted, *(tool for team in trail.maps.values() for tool in team.agent_tools)]
    tools = {tool: "ok" for move in offered for tool in move.data} | given
    return {tool: result for tool, result in tools.items() if not any(fits(each, tool) for each in left_out)}


def _listed(moves: list[Move], may_repeat: bool) -> list[Any]:
    """The same reply many times at the end is written once, unless that would run for ever."""
    *earlier, (last, count) = ((move, len(list(same))) for move, same in groupby(moves))
    is_repeated = may_repeat and (count > 2 or last.kind == "fail")
    written = [move for move, times in (*earlier, (last, count * (not is_repeated))) for _ in range(times)]
    plain = [move.text if move.kind == "say" else move.reply for move in written]
    return plain + [last.reply | {"repeat": True}] * is_repeated
