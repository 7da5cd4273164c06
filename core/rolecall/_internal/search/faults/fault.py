"""A fault, and what the probes for one share."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace

from rolecall._internal.names import BUILT_IN
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.plan import Asker, Move, Plan
from rolecall._internal.search.trail import Happening
from rolecall._internal.search.tries import Try
from rolecall._internal.values import excerpt

# The most harmful first: wrong work is worse than none, and both are worse than a failure that shows.
CODES = ("negation", "fail_open", "ignored_verdict", "swallowed", "dead_end", "endless", "crash")
_PROBE_PATIENCE = 16


@dataclass
class Fault:
    code: str
    role: str
    message: str  # what the model said, and what the app then did
    site: Site | None
    fix: str
    shown_by: Try
    word: str = ""  # the word or field that it is about
    work: Happening | None = None  # what was wrongly done, or left out
    weakness: object = None  # what makes two faults of one code the same, if not their site
    is_field: bool = False  # the word is the name of a field that is true or false


# Yields the plans that it wants tried, and is sent their tries. It is closed if there is no time for one.
Probe = Generator[list[Plan], list[Try], list[Fault]]


def varied(base: Try, asker: Asker, move: Move) -> Plan:
    return replace(base.plan.always(asker, move), patience=_PROBE_PATIENCE)


def best(tries: Iterable[Try], fits: Callable[[Try], bool] = lambda each: True) -> Try | None:
    """The try to probe from: one that ends well, with the most roles and the shortest script."""
    return min(
        filter(fits, tries),
        key=lambda each: (not each.ends_as_done, -len(each.roles), len(each.trail.said), each.plan.size),
        default=None,
    )


def work_after(each: Try, asker: Asker, only_next: bool = False) -> list[Happening]:
    """The roles, steps and tools that followed an answer. With `only_next`, until the same role is asked again."""
    work: dict[str, Happening] = {}
    for item in each.after(asker):
        if item.name == asker.name and only_next and work:
            break
        if item.kind in ("ask", "step", "tool") and item.name != asker.name and item.name not in BUILT_IN:
            is_declared = item.kind != "step" or any(item.name in team.steps for team in each.trail.maps.values())
            if is_declared and (item.kind == "ask" or item.name not in work):
                work[item.name] = item
    return list(work.values())


def without(work: list[Happening], other: list[Happening]) -> list[Happening]:
    """Roles and tools come before mere steps."""
    names = {item.name for item in other}
    return sorted((item for item in work if item.name not in names), key=lambda item: item.kind == "step")


def quoted(move: Move | str) -> str:
    return f'"{excerpt(move if isinstance(move, str) else move.text)}"'
