"""A survey: the search, and then the tries that show just how each gate and limit of the app works."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.errors import RolecallError
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.search.describe.course import Course
from rolecall._internal.search.describe.gates import MOST_WORDS, Gate, gates_of, late_plans, words_at
from rolecall._internal.search.describe.templates import task_of
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.coverage import coverage_of
from rolecall._internal.search.engine.plan import BLANK, OUTAGE, InputPoint, Plan
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.probes import varied
from rolecall._internal.search.engine.search import Search
from rolecall._internal.search.engine.starting import begin, notes_on, require_a_run
from rolecall._internal.search.engine.tries import Try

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
    if all(each.result.failure in ("crash", "refused") for each in corpus.tries):
        furthest = max(corpus.tries, key=lambda each: len(each.trace.replies))
        raise RolecallError(f"no try ran to the end: {why_not_run(pool.job, furthest.result)}")
    is_complete = search.is_finished and not any(each.is_unfinished for each in pool.done.values())
    found = Survey(pool, corpus, is_complete, list(gates_of(corpus)))
    probed = found._run(_unstopped(corpus))
    for _round in ("alone", "in other forms"):
        wanted = [(gate, name, plan) for gate in found.gates for name, plan in gate.next_plans().items()]
        for (gate, name, _), each in zip(wanted, found._run(plan for _, _, plan in wanted), strict=True):
            gate.tries |= {name: each} if each else {}
    probed += [each for gate in found.gates for each in gate.tries.values()]
    probed += found._run(plan for gate in found.gates for plan in late_plans(gate))
    found.tries = list(dict.fromkeys([*corpus.tries, *filter(None, probed)]))
    looping = dict(_tool_loops(corpus))
    found.tool_loops = {role: each for role, each in zip(looping, found._run(looping.values()), strict=True) if each}
    if with_troubles:
        points = _one_for_each_role(corpus.points("model"))
        plans = (varied(corpus.reaching(point), point, reply) for point in points for reply in (BLANK, OUTAGE))
        found.troubles = list(filter(None, found._run(plans)))
    return found


def _unstopped(corpus: Corpus) -> list[Plan]:
    """Plans in which nobody says a chat's stop word, so that only its limit ends it."""
    teams = (team for team in corpus.teams.values() if team.stop_words)
    bases = ((team, corpus.best(lambda each, key=team.key: key in each.trace.maps)) for team in teams)  # type: ignore[misc]
    return [replace(base.plan, never_stops=team.key, max_loop_requests=base.loop_limit) for team, base in bases if base]


def _tool_loops(corpus: Corpus) -> Iterator[tuple[str, Plan]]:
    agent_tools = {tool for team in corpus.teams.values() for tool in team.agent_tools}
    for point in _one_for_each_role(corpus.points("model")):
        calls = (each for each in corpus.questions[point].actions if each.kind == "call")
        if call := next((each for each in calls if each.tools[0] not in agent_tools), None):
            yield point.name, varied(corpus.reaching(point), point, call)


def _one_for_each_role(points: list[InputPoint]) -> list[InputPoint]:
    return list({point.name: point for point in reversed(points)}.values())[::-1]
