"""A loop has no limit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.search.checks import Check, Findings, quoted
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.plan import LOOP_REQUESTS, Plan, Reply
from rolecall._internal.search.engine.probes import Probe
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.engine.triggers import stop_site
from rolecall._internal.search.observe.marks import without_samples
from rolecall._internal.search.observe.trace import Loop, RecordedReply


class Endless(Check):
    """A loop with no person in it has no limit, and is still going after 60 requests: a chat, a cycle in a graph, a
    `while`, or a role that keeps calling its tools.

    A counter in the app's own code is a limit, and a framework's default of thousands of steps is none. The finding's
    line is the loop's exit. Its script runs dry after its 60 replies.
    """

    code, rank = "endless", 60
    example = """
        while ask("critic", "Answer PASS or REDO.", draft).strip("*. ").upper() != "PASS":
            draft = ask("writer", "Improve it.", draft)
    """
    fix = "Set a limit: count the rounds, and leave the loop after a few."
    forbidden_by = "budget: {model_calls: 30}"

    def probes(self) -> Iterator[Probe[Findings]]:
        met: dict[object, dict[str | None, Plan]] = {}  # for each team or `while`, by who steers the loop
        for each in self.corpus.tries:
            if (loop := each.trace.loop) and not loop.is_bounded:
                met.setdefault(_identity(loop), {}).setdefault(_router(each, loop), each.plan)
        unlimited = (team for team in self.corpus.teams.values() if not team.has_limit)
        for team in sorted(unlimited, key=lambda team: team.key not in met):
            plans = list(met.pop(team.key, {}).values())
            yield self._probe([*self._in_team(team), *plans[:1]])
            yield from (self._probe([plan]) for plan in plans[1:])
        yield from (self._probe([plan]) for plans in met.values() for plan in plans.values())
        yield from (self._probe([plan]) for plan in self._tool_loops())

    def is_told_by(self, finding: SearchFinding, other: SearchFinding) -> bool:
        """A loop that no reply is seen to steer may be a part of one that is."""
        return (
            other.code == self.code and other.anchor == finding.anchor and bool(other.subject) and not finding.subject
        )

    def _in_team(self, team: TeamMap) -> Iterator[Plan]:
        """Nobody says the stop word, and then they hand the work round and round."""
        base = self.corpus.best(lambda each: team.key in each.trace.maps)
        assert base
        outside = base.plan.with_only(each for each in base.plan.schedules if each.point.name not in team.members)
        plan = silent = replace(outside, never_stops=team.key)
        if team.is_conversation:
            yield silent
        for point, question in self.corpus.questions.items():
            peers = [reply for reply in question.actions if reply.kind == "handoff" and reply.text in team.members]
            if peers and point.name in team.members:
                plan = plan.always(point, peers[0])
        if plan != silent:
            yield plan

    def _tool_loops(self) -> Iterator[Plan]:
        """Only a role that is asked again after its call can go on calling."""
        for point in self.corpus.points("model"):
            team = self.corpus.teams.get(self.corpus.questions[point].team or ())
            if team and (team.has_limit or team.is_conversation):
                continue
            for parent, each, change in self.corpus.mutations_at(point):
                call = change.replies[0]
                if call.kind == "call" and len(each.trace.answers(point)) > len(parent.trace.answers(point)):
                    yield parent.plan.always(point, Reply.of(call=call.data[:1]))
                    break

    def _probe(self, plans: list[Plan]) -> Probe[Findings]:
        for plan in plans:
            (each,) = yield [replace(plan, max_loop_requests=LOOP_REQUESTS)]
            if (loop := each.trace.loop) and loop.roles and not loop.is_bounded:
                return [self._finding(each, loop)]
        return []

    def _finding(self, each: Try, loop: Loop) -> SearchFinding:
        answer, team, code = _keeping_it_going(each, loop), loop.team, self.corpus.code
        role, word = answer.point.name, _stop_word(team)
        did = f"nobody said {quoted(word)}" if word and not answer.is_planned else f"{role} kept {_doing(answer.reply)}"
        who = f" of {', '.join(loop.roles)}" if len(loop.roles) > 1 else ""
        message = f"{did}, and after {loop.requests} requests the loop{who} was still going"
        compared = [one.site for one in each.trace.comparisons if one.is_sure and one.answer.point == answer.point]
        router = _router(each, loop)
        exits = [stop_site(self.corpus, word) if word else None, code.route_exit(router) if router else None]
        exits += reversed(compared)
        if team:
            exits += [code.route_exit(role) if team.steps else None, self.corpus.team_site(team)]
        elif loop.site:
            exits.append(code.loop_exit(loop.site))
        fix, shows = f"Set a limit: {team.how_to_limit}." if team else self.fix, partial(_has_loop, _identity(loop))
        finding = self.finding(each, answer.point, message, next(filter(None, exits), None), fix=fix, shows=shows)
        if anchor := self.corpus.team_site(team) if team else loop.site:
            return replace(finding, anchor=anchor, subject=router)
        return finding


def _stop_word(team: TeamMap | None) -> str | None:
    """One that a role is told to say, or else the only way to end the chat."""
    if team is None:
        return None
    return next((word.text for word in team.stop_words if team.closers(word) or not team.routes), None)


def _has_loop(identity: object, each: Try) -> bool:
    return each.trace.loop is not None and _identity(each.trace.loop) == identity


def _identity(loop: Loop) -> object:
    return loop.team.key if loop.team else loop.site


def _router(each: Try, loop: Loop) -> str | None:
    """A graph may have several cycles. Each is known by its first role whose reply chooses a route."""
    if loop.team is None or loop.team.is_conversation:
        return None
    choosers = {source for source, _ in loop.team.routes}
    compared = {one.answer.point.name for one in each.trace.comparisons if one.is_sure}
    return next((role for role in loop.team.members if role in loop.roles and role in choosers & compared), None)


def _keeping_it_going(each: Try, loop: Loop) -> RecordedReply:
    """The router's reply, or else one that was planned, that the app looks at, or of whoever should end the loop."""
    recent = each.trace.model_replies[-LOOP_REQUESTS // 2 :]
    router = _router(each, loop)
    recent = [one for one in recent if one.point.name == router] or recent
    compared = {one.answer.point for one in each.trace.comparisons if one.is_sure}
    closers = [name for word in loop.team.stop_words for name in loop.team.closers(word)] if loop.team else []
    return min(recent, key=lambda one: (not one.is_planned, one.point not in compared, one.point.name not in closers))


def _doing(reply: Reply) -> str:
    if reply.kind == "handoff":
        return f"handing off to {reply.text}"
    if reply.kind == "call":
        return f"calling {reply.tools[0]}"
    if reply.kind == "json":
        return f"answering {quoted(reply)}"
    return f"saying {quoted(reply)}" if without_samples(reply.text).strip() else "giving a reply that does not end it"
