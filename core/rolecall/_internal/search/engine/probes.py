"""A probe asks for tries and draws a conclusion from them. It is a generator, so that many can wait side by side."""

from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import TypeVar

from rolecall._internal.search.engine.plan import InputPoint, Plan, Reply
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.tries import Try

_T = TypeVar("_T")
# It yields the plans that it wants tried, and is sent their tries. It is dropped if one of them shows nothing.
Probe = Generator[list[Plan], list[Try], _T]


def varied(base: Try, point: InputPoint, reply: Reply) -> Plan:
    """The plan of that try, with this reply for every request at the point."""
    return replace(base.plan.always(point, reply), max_loop_requests=base.loop_limit)


def run_probes(probes: Iterable[Probe[_T]], pool: Pool, takes_late_tries: bool = False) -> list[_T]:
    """What each has concluded, in their order. One that there was no time for is left out."""
    numbered = dict(enumerate(probes))
    waiting: dict[int, list[Try] | None] = dict.fromkeys(numbered)
    conclusions: dict[int, _T] = {}
    while waiting:
        wanted: dict[int, list[Plan]] = {}
        for number, tries in waiting.items():
            try:
                wanted[number] = next(numbered[number]) if tries is None else numbered[number].send(tries)
            except StopIteration as ended:
                conclusions[number] = ended.value
            for plan in wanted.get(number, ()):
                pool.submit(plan)
        waiting = {}
        for number, plans in wanted.items():
            tries = [
                each for each in pool.run(plans) if each and (takes_late_tries or not (each.is_late or each.is_lost))
            ]
            if len(tries) == len(plans):
                waiting[number] = tries
    return [conclusions[number] for number in sorted(conclusions)]
