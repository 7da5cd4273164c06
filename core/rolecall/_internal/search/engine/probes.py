"""A probe asks for tries and draws a conclusion from them. It is a generator, so that many can wait side by side."""

from collections import deque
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
    """What each has concluded, in their order. Few are under way at once, so that if time runs out, most have ended."""
    unstarted, conclusions = enumerate(probes), dict[int, _T]()
    waiting: deque[tuple[int, Probe[_T], list[Plan]]] = deque()

    def advance(number: int, probe: Probe[_T], tries: list[Try] | None) -> None:
        try:
            plans = next(probe) if tries is None else probe.send(tries)
        except StopIteration as ended:
            conclusions[number] = ended.value
            return
        for plan in plans:
            pool.submit(plan)
        waiting.append((number, probe, plans))

    while True:
        while len(waiting) < 2 * pool.width and (following := next(unstarted, None)):
            advance(*following, None)
        if not waiting:
            return [conclusions[number] for number in sorted(conclusions)]
        number, probe, plans = waiting.popleft()
        tries = [each for each in pool.run(plans) if each and (takes_late_tries or not each.shows_nothing)]
        if len(tries) == len(plans):
            advance(number, probe, tries)
