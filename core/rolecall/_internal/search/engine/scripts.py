"""Writes a try down as a script, with which `rolecall run` does the same."""

from itertools import groupby
from typing import Any

from rolecall._internal.names import fits, fold
from rolecall._internal.search.engine.mutations import planned
from rolecall._internal.search.engine.plan import Reply
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Trace

_UNCALLED = "ok"  # the result of a tool that the try did not call


def script_of(each: Try, real_tools: bool = False) -> dict[str, Any]:
    """Unless the tools are real, it has a result for every tool that was offered, so that none executes."""
    questions = each.trace.questions
    needed = {one.entry for one in each.trace.replies if one.is_planned or questions[one.point].own_reply is None}
    # A role that asks no model answers by itself.
    replies = {entry: own for entry, own in said_in(each).items() if entry in needed}
    script = {"replies": {entry: _listed(own, each.trace.loop is None) for entry, own in replies.items()}}
    tools = _given_results(each.trace) if real_tools else results_of(each.trace)
    # A glob would answer for the tools that start a team too.
    has_agent_tools = any(team.agent_tools for team in each.trace.maps.values()) or _executed(each.trace)
    if tools and not (real_tools or has_agent_tools):
        tools = {tool: result for tool, result in tools.items() if result != _UNCALLED} | {"*": _UNCALLED}
    return script | ({"tools": tools} if tools else {})


def said_in(each: Try) -> dict[str, list[Reply]]:
    """By the entry under which a script would list it."""
    replies: dict[str, list[Reply]] = {}
    for answer in each.trace.replies:
        if answer.point.kind not in ("tool", "input"):
            replies.setdefault(answer.entry, []).append(answer.reply)
    return replies


def script_for_both(one: Try, other: Try) -> dict[str, Any]:
    """For two apps that were given the same replies, of which one may have asked for more."""
    longest: dict[str, tuple[str, list[Reply]]] = {}
    for entry, own in (*said_in(one).items(), *said_in(other).items()):
        if len(own) > len(longest.get(fold(entry), ("", []))[1]):
            longest[fold(entry)] = entry, own
    may_repeat = not (one.trace.loop or other.trace.loop)
    tools = script_of(other).get("tools", {}) | script_of(one).get("tools", {})
    script = {"replies": {entry: _listed(own, may_repeat) for entry, own in longest.values()}}
    return script | ({"tools": tools} if tools else {})


def results_of(trace: Trace) -> dict[str, Any]:
    """A result for each tool that was offered or called, and starts no team."""
    given = _given_results(trace)
    offered = (tool for question in trace.questions.values() for reply in question.actions for tool in reply.tools)
    left_out = [*_executed(trace), *(tool for team in trace.maps.values() for tool in team.agent_tools)]
    return {tool: _UNCALLED for tool in offered if not any(fits(each, tool) for each in left_out)} | given


def _executed(trace: Trace) -> set[str]:
    return {event.name for event in trace.events if event.kind == "tool"} - _given_results(trace).keys()


def _given_results(trace: Trace) -> dict[str, Any]:
    results: dict[str, list[Reply]] = {}
    for answer in trace.replies:
        if answer.point.kind == "tool":
            results.setdefault(answer.entry, []).append(answer.reply)
    return {
        tool: _result(own[0]) if len({*map(planned, own)}) == 1 else [*map(_result, own)]
        for tool, own in results.items()
    }


def _result(reply: Reply) -> Any:
    """A list is written as text, or it would be taken for one result after another."""
    if reply.kind == "fail":
        return reply.written
    return reply.text if isinstance(reply.data, list) else reply.data


def _listed(replies: list[Reply], may_repeat: bool) -> list[Any]:
    """The same reply many times at the end is written once, unless that would run for ever."""
    *earlier, (last, count) = ((reply, len(list(same))) for reply, same in groupby(replies))
    is_repeated = may_repeat and (count > 2 or last.kind == "fail")
    runs = earlier if is_repeated else [*earlier, (last, count)]
    written = [
        reply.text if reply.written.keys() == {"say"} else reply.written for reply, times in runs for _ in range(times)
    ]
    return [*written, last.written | {"repeat": True}] if is_repeated else written
