"""An audit: the search, then the probes that compare tries, and what came of them."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.errors import RolecallError
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.search.coverage import coverage_of, maps_of
from rolecall._internal.search.faults import endless, failures, verdicts
from rolecall._internal.search.faults.fault import CODES, Fault, Probe, best, varied
from rolecall._internal.search.plan import CUT_OFF, Plan
from rolecall._internal.search.search import Search
from rolecall._internal.search.tries import Tries, Try

_SEARCH_SHARE = 0.55  # of the time that is left after the first try; the rest is for the probes


@dataclass
class Audit:
    faults: list[Fault]
    coverage: Coverage
    notes: list[str]
    searched: list[Try]  # without the probes, so with no reply that is meant to do harm
    probed: list[Try]

    @property
    def tries(self) -> int:
        return len(self.searched) + len(self.probed)


def audit(tries: Tries, seed: int) -> Audit:
    """Raises RolecallError if every try failed for a reason that is no finding."""
    search, now = Search(tries, seed), time.time()
    probed: dict[Plan, Try] = {}
    faults: list[Fault] = []
    notes: list[str] = []
    for until in (now + (tries.deadline - now) * _SEARCH_SHARE, tries.deadline - (tries.deadline - now) * 0.15):
        if not (probed and search.is_finished):
            search.run(until)
            searched = [each for plan, each in tries.done.items() if plan not in probed]
            kinds = (verdicts.probes(searched), endless.probes(searched), failures.probes(searched))
            faults += _run([*(probe for kind in kinds for probe in kind), _cut_off(searched, notes)], tries)
            probed = {plan: each for plan, each in tries.done.items() if each not in searched}
    if not any(each.result.runs and said.asker.kind == "model" for each in searched for said in each.trail.said):
        raise RolecallError(why_not_run(tries.job, tries.first.result))
    faults += [*verdicts.unheard_labels(searched), *failures.certain_crash(searched)]
    if all(each.result.failure in ("crash", "refused") for each in searched):
        furthest = max(searched, key=lambda each: len(each.trail.said))
        if not faults:
            raise RolecallError(_why_none_ended(tries, furthest))
        notes.append(f"no try ran to the end: {furthest.result.error}")
    elif (furthest := max(searched, key=lambda each: (len(each.roles), each.is_over))).result.crash and not faults:
        notes.append(f"the try that reached the most roles did not end: {furthest.result.error}")
    notes += _about(searched)
    if tries.left_out or not search.is_finished:
        notes.append("the time limit ended the search early, so there may be more to find; see --time-limit")
    if tries.lost:
        notes.append(f"some tries died, and show nothing: {next(iter(tries.lost.values()))}")
    coverage = coverage_of(list(tries.done.values()))
    return Audit(_distinct(faults), coverage, list(dict.fromkeys(notes)), searched, list(probed.values()))


def _why_none_ended(tries: Tries, furthest: Try) -> str:
    crash = furthest.result.crash
    if crash is None or crash.needs:
        return why_not_run(tries.job, furthest.result)
    return (
        f"{furthest.result.error}; no made-up reply got past this: "
        "if a real one would, write it into a script for `rolecall run`"
    )


def _run(probes: list[Probe], tries: Tries) -> Iterator[Fault]:
    """Side by side, so that their tries fill the processes."""
    waiting: dict[Probe, list[Try] | None] = dict.fromkeys(probes)
    while waiting:
        wanted: dict[Probe, list[Plan]] = {}
        for probe, answer in waiting.items():
            try:
                wanted[probe] = next(probe) if answer is None else probe.send(answer)
            except StopIteration as ended:
                yield from ended.value
        tries.run([plan for plans in wanted.values() for plan in plans])
        waiting = {
            probe: [tries.done[plan] for plan in plans]
            for probe, plans in wanted.items()
            if all(plan in tries.done for plan in plans)
        }


def _distinct(faults: Iterable[Fault]) -> list[Fault]:
    """One weakness is one finding. An outage that opens a gate is not listed as swallowed too."""
    found: dict[object, Fault] = {}
    for fault in sorted(faults, key=lambda each: CODES.index(each.code)):
        is_told = fault.code == "swallowed" and any(each.site == fault.site for each in found.values())
        is_told |= any((each.code, each.site) == (fault.code, fault.site) and fault.site for each in found.values())
        if not is_told:
            found.setdefault((fault.code, fault.weakness or fault.site), fault)
    return list(found.values())


def _cut_off(tries: list[Try], notes: list[str]) -> Probe:
    base = best(tries, lambda each: each.ends_as_done and len(each.roles) > 1)
    first = base and next((said for said in base.trail.said if said.asker.kind == "model"), None)
    if base and first and first.move.kind == "say":
        (each,) = yield [varied(base, first.asker, CUT_OFF)]
        if each.ends_as_done and len(each.roles) > 1:
            notes.append("a reply that the model's length limit cuts off is passed on as if it were whole")
    return []


def _about(tries: list[Try]) -> Iterator[str]:
    for team in maps_of(tries):
        for word in team.stop_words:
            if word.sources is None and len(team.members) > 1:
                yield f"any role can end the run by mentioning {word.text}; {word.declared_with} takes `sources`"
    yield from (note for each in tries for note in each.trail.notes())
    for warning in tries[0].result.warnings:
        if not warning.startswith(("model calls outside", "some providers would")):
            yield warning
