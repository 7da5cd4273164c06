"""An audit: the search, the checks on what it has reached, and each finding shrunk and confirmed."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.errors import RolecallError
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.search import checks
from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.coverage import coverage_of
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.probes import Probe, run_probes
from rolecall._internal.search.engine.search import Search
from rolecall._internal.search.engine.shrinker import shrink_plan
from rolecall._internal.search.engine.starting import begin, notes_on, require_a_run
from rolecall._internal.search.engine.tries import Try

_TRIES_TO_CONFIRM = 2
# Each round searches, probes, and then shrinks and confirms, until these shares of the time are used up. There is a
# second only if the search has not finished in the first.
_ROUNDS = ((0.45, 0.8, 0.9), (0.85, 0.93, 0.97))


@dataclass
class Audit:
    findings: list[SearchFinding]
    coverage: Coverage
    notes: list[str]
    corpus: Corpus
    probed: list[Try]
    is_complete: bool  # time did not run out

    @property
    def tries(self) -> int:
        return len(self.corpus.tries) + len(self.probed)


def audit(pool: Pool, seed: int) -> Audit:
    """Raises RolecallError if the app cannot be run, or every try failed for a reason that is no finding."""
    deadline = pool.until
    begin(pool)
    search, began = Search(pool, seed), time.time()
    # The rest is kept for confirming, however slow a try is.
    seconds = max(deadline - began - _TRIES_TO_CONFIRM * pool.seconds_a_try, (deadline - began) / 2)
    confirmed: list[SearchFinding] = []
    inspected: list[SearchFinding] = []
    for shares in _ROUNDS:
        search_until, probe_until, shrink_until = (began + seconds * share for share in shares)
        pool.is_cut_short, pool.until = False, probe_until
        search.run(search_until)
        corpus = search.corpus()
        running = [kind(corpus) for kind in checks.all_checks().values()]
        seen = {each.key for each in inspected}
        inspected = [finding for check in running for finding in check.inspect_all()]
        refuted = seen - {each.key for each in inspected}  # by the tries that this round has added
        confirmed = [each for each in confirmed if each.key not in refuted]
        found = _distinct([*confirmed, *inspected, *_probed(running, pool)], running)
        was_cut_short, pool.until = pool.is_cut_short, shrink_until
        new = _shrunk([each for each in found if each not in confirmed], pool)
        pool.is_cut_short, pool.until = was_cut_short, deadline
        confirmed = _distinct([*confirmed, *_confirmed(new, pool)], running)
        if search.is_finished and not pool.is_cut_short:
            break
    require_a_run(pool, corpus)
    tries = list(pool.done.values())
    is_complete = search.is_finished and not (pool.is_cut_short or any(each.is_unfinished for each in tries))
    notes = [*_endings(pool, corpus, confirmed), *(note for check in running for note in check.notes())]
    notes += notes_on(pool, corpus)
    if not is_complete:
        notes.append("the time limit ended the search early, so there may be more to find; see --time-limit")
    probed = [each for each in tries if each not in corpus.tries]
    return Audit(confirmed, coverage_of(tries), list(dict.fromkeys(notes)), corpus, probed, is_complete)


def _probed(running: list[Check], pool: Pool) -> Iterator[SearchFinding]:
    in_turns = zip_longest(*(check.probes() for check in running))  # so that each check has its share of the time
    for findings in run_probes((probe for some in in_turns for probe in some if probe), pool):
        yield from findings


def _distinct(findings: Iterable[SearchFinding], running: list[Check]) -> list[SearchFinding]:
    """One for each weakness, the most harmful first."""
    by_code = {check.code: check for check in running}
    by_key: dict[object, SearchFinding] = {}
    for finding in findings:
        by_key.setdefault(finding.key, finding)
    found = sorted(by_key.values(), key=lambda each: by_code[each.code].rank)
    return [each for each in found if not any(by_code[each.code].is_told_by(each, other) for other in found)]


def _shrunk(findings: list[SearchFinding], pool: Pool) -> list[SearchFinding]:
    """One that there is no time for stays as it is."""

    def shrinking(finding: SearchFinding) -> Probe[tuple[SearchFinding, Try]]:
        return finding, (yield from shrink_plan(finding.shown_by, finding.is_shown_by))

    smaller = dict(run_probes(map(shrinking, findings), pool))
    return [replace(each, shown_by=smaller.get(each, each.shown_by)) for each in findings]


def _confirmed(findings: list[SearchFinding], pool: Pool) -> list[SearchFinding]:
    """Those that a fresh worker shows too, so that none comes from what an earlier try has left behind."""
    plans = list(dict.fromkeys(each.shown_by.plan for each in findings))
    again = dict(zip(plans, pool.run_afresh(plans), strict=True))
    return [each for each in findings if (other := again[each.shown_by.plan]) and each.is_shown_by(other)]


def _endings(pool: Pool, corpus: Corpus, findings: list[SearchFinding]) -> Iterator[str]:
    """Raises RolecallError if no try has ended, and no finding says why."""
    if failed := corpus.furthest_if_all_failed():
        result = failed.result
        if not findings:
            if result.crash is None or result.crash.needs:
                raise RolecallError(why_not_run(pool.job, result))
            raise RolecallError(
                f"{result.error}; no made-up reply got past this: "
                "if a real one would, write it into a script for `rolecall run`"
            )
        yield f"no try ran to the end: {result.error}"
        return
    told = {each.site for each in findings}
    furthest = max(corpus.tries, key=lambda each: (len(each.roles), each.is_over))
    ended = {event.name for each in corpus.tries if each.is_over for event in each.course()}
    for each in (furthest, *corpus.tries):
        if (crash := each.result.crash) is None or crash.site in told:
            continue
        if each is furthest:
            yield f"the try that reached the most roles did not end: {each.result.error}"
        elif each is pool.first or any(event.name not in ended for event in each.course()):
            yield f"a try crashed, and what would follow was not searched: {each.result.error}"
        else:
            continue
        told.add(crash.site)
