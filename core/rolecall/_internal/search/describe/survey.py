"""A survey: the search, and then the tries that show just how each gate and limit of the app works."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.errors import RolecallError
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.search.describe.conditions import Conditions
from rolecall._internal.search.describe.course import Course
from rolecall._internal.search.describe.gates import MOST_WORDS, Gate, gates_of, late_plans, words_at
from rolecall._internal.search.describe.long_replies import REPEATS
from rolecall._internal.search.describe.templates import task_of
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.coverage import coverage_of
from rolecall._internal.search.engine.plan import BLANK, OUTAGE, InputPoint, Plan, Reply, ReplySchedule
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.probes import varied
from rolecall._internal.search.engine.search import Search
from rolecall._internal.search.engine.starting import begin, notes_on, require_a_run
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import SAMPLE, as_planned

_SEARCH_SHARE = 0.65  # of the time


@dataclass(eq=False)
class Survey:
    pool: Pool
    corpus: Corpus
    is_complete: bool  # time did not run out
    gates: list[Gate] = field(default_factory=list)
    tries: list[Try] = field(default_factory=list)  # the simplest first
    # Those in which a role never stops calling a tool, by that role.
    tool_loops: dict[str, Try] = field(default_factory=dict)
    troubles: list[Try] = field(default_factory=list)  # those in which a reply is blank, or a request fails
    long_tries: list[Try] = field(default_factory=list)  # those in which replies are long
    sizes: list[Gate] = field(default_factory=list)  # a short reply against a long one

    @property
    def name(self) -> str:
        return self.pool.job.app.name

    @cached_property
    def framework(self) -> str | None:
        return next(run.framework for each in self.tries for run in each.result.runs)

    @cached_property
    def task(self) -> str | None:
        return task_of(self.pool.first)

    @cached_property
    def single_tries(self) -> list[Try]:
        """Those with one request from the user."""
        return [each for each in self.tries if each.plan.turns == 1 and not each.plan.has_second_session]

    @cached_property
    def coverage(self) -> Coverage:
        return coverage_of(self.tries)

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.corpus, self.single_tries)

    def tool_rounds(self, role: str) -> int | None:
        """How often it may call tools in one turn. None if that has no limit, or it has no tools."""
        if (each := self.tool_loops.get(role)) is None or each.trace.loop:
            return None
        steps = Course.of(each).steps
        starts = [n for n, step in enumerate(steps) if step.kind == "turn" and step.name == role]
        turn = takewhile(lambda step: step.kind != "turn", steps[starts[0] + 1 :]) if starts else ()
        return sum(step.kind == "tool" for step in turn) or None

    def answers_after_tools(self, role: str) -> bool:
        """Whether it is asked once more after its last round of calls. If not, their result is its reply."""
        steps = Course.of(self.tool_loops[role]).steps if role in self.tool_loops else []
        asked = takewhile(lambda step: step.kind == "again", [step for step in steps if step.name == role][1:])
        return sum(1 for _ in asked) >= (self.tool_rounds(role) or 0)

    def remembers_calls(self, role: str) -> bool:
        """Whether a turn of that role is given what its tools returned in an earlier one."""
        for each in self.single_tries:
            own = [step for step in Course.of(each).steps if step.name == role]
            requests = [(step.kind, step.answer.request) for step in own if step.answer and step.answer.request]
            starting = each.flows.into(sink for kind, sink in requests if kind == "turn")
            later = each.flows.into(sink for kind, sink in requests if kind == "again")
            if starting & later & each.flows.marked & each.flows.sources(lambda source: source.kind == "result"):
                return True
        return False

    def notes(self) -> Iterator[str]:
        yield from dict.fromkeys(notes_on(self.pool, self.corpus))
        for point in self.corpus.points("model", "person"):
            if left := list(words_at(point, self.corpus))[MOST_WORDS:]:
                yield f"only the exact form of these words of {point.name}'s was tried: {', '.join(w for _, w in left)}"

    def _run(self, plans: Iterable[Plan]) -> list[Try | None]:
        tries = [each if each and not each.is_lost else None for each in self.pool.run(list(plans))]
        self.is_complete &= all(each and not each.is_unfinished for each in tries)
        return [each if each and not each.is_late else None for each in tries]


def survey(pool: Pool, seed: int, with_troubles: bool = False) -> Survey:
    """It ends by `pool.until`. Raises RolecallError if the app cannot be run."""
    begin(pool)
    search = Search(pool, seed)
    search.run(time.time() + (pool.until - time.time()) * _SEARCH_SHARE)
    corpus = search.corpus()
    require_a_run(pool, corpus)
    if furthest := corpus.furthest_if_all_failed():
        raise RolecallError(f"no try ran to the end: {why_not_run(pool.job, furthest.result)}")
    is_complete = search.is_finished and not any(each.is_unfinished for each in pool.done.values())
    found = Survey(pool, corpus, is_complete, list(gates_of(corpus)))
    probed = found._run(_unstopped(corpus))
    for _round in ("alone", "in other forms"):
        wanted = [(gate, name, plan) for gate in found.gates for name, plan in gate.next_plans().items()]
        for (gate, name, _), each in zip(wanted, found._run(plan for _, _, plan in wanted), strict=True):
            if each:
                gate.tries[name] = each
    probed += [each for gate in found.gates for each in gate.tries.values()]
    probed += found._run(plan for gate in found.gates for plan in late_plans(gate))
    found.tries = list(dict.fromkeys([*corpus.tries, *filter(None, probed)]))
    looping = dict(_tool_loops(corpus))
    found.tool_loops = {role: each for role, each in zip(looping, found._run(looping.values()), strict=True) if each}
    _try_long_replies(found)
    if with_troubles:
        points = _one_for_each_role(corpus.points("model"))
        plans = (varied(corpus.reaching(point), point, reply) for point in points for reply in (BLANK, OUTAGE))
        found.troubles = list(filter(None, found._run(plans)))
    return found


def _unstopped(corpus: Corpus) -> Iterator[Plan]:
    """Plans in which nobody says a chat's stop word, so that only its limit ends it."""
    for team in (team for team in corpus.teams.values() if team.stop_words):
        base = next(each for each in corpus.tries if team.key in each.trace.maps)
        outside = (each for each in base.plan.schedules if each.point.name not in team.members)
        yield replace(base.plan.with_only(outside), never_stops=team.key, max_loop_requests=base.loop_limit)


def _try_long_replies(found: Survey) -> None:
    """They show where the app cuts a text off or turns it down. Only if that changes its course is each tried alone."""
    base = found.corpus.best()
    assert base
    firsts = (base.first(point) for point in found.corpus.points("model"))
    texts = {one.point: as_planned(one.reply.text) for one in firsts if one and one.reply.kind == "say"}
    texts = {point: text for point, text in texts.items() if text.endswith(SAMPLE)}

    def saying(points: Iterable[InputPoint], repeats: int) -> Plan:
        replies = {point: Reply.of(say=texts[point] + f" {SAMPLE}" * (repeats - 1)) for point in points}
        schedules = (ReplySchedule(point, 0, (reply,)) for point, reply in replies.items())
        return replace(base.plan.having(*schedules), max_loop_requests=base.loop_limit)

    found.long_tries = list(filter(None, found._run([saying(texts, REPEATS)] if texts else [])))
    if found.long_tries and Course.of(found.long_tries[0]).outline != Course.of(base).outline:
        for point in texts:
            short, long = found._run(saying([point], repeats) for repeats in (1, REPEATS))
            if short and long:
                found.long_tries.append(long)
                found.sizes.append(
                    Gate(point, (), None, base, {}, is_length=True, tries={"short": short, "long": long})
                )


def _tool_loops(corpus: Corpus) -> Iterator[tuple[str, Plan]]:
    agent_tools = {tool for team in corpus.teams.values() for tool in team.agent_tools}
    for point in _one_for_each_role(corpus.points("model")):
        calls = (each for each in corpus.questions[point].actions if each.kind == "call")
        if call := next((each for each in calls if each.tools[0] not in agent_tools), None):
            yield point.name, varied(corpus.reaching(point), point, call)


def _one_for_each_role(points: list[InputPoint]) -> list[InputPoint]:
    return list({point.name: point for point in reversed(points)}.values())[::-1]
