"""The checks of `audit`. Each file here has one, and is found by itself. Those that start with `_` are shared."""

import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import Any, ClassVar

from rolecall._internal.names import nearest
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.plan import InputPoint, Reply
from rolecall._internal.search.engine.probes import Probe
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import MARK, without_samples
from rolecall._internal.values import excerpt

Findings = list[SearchFinding]


class Check:
    """One kind of finding. Its entry in the manual is made from its file's docstring, its own, and these fields.

    A check looks at each try by itself in `inspect`, or has further tries made and compares them in `probes`.
    """

    code: ClassVar[str]
    rank: ClassVar[int]  # in the report. Harm comes first, then wrong work, missing work, and a failure that shows.
    example: ClassVar[str]  # Python that has the fault
    fix: ClassVar[str]
    forbidden_by: ClassVar[str | None] = None  # the lines of a contract that fail such a run of the example
    shows_in_prompts: ClassVar[bool] = False  # and not in a transcript, so its command writes a page that has them

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus

    @classmethod
    def summary(cls) -> str:
        """What it finds, in one sentence."""
        return (import_module(cls.__module__).__doc__ or cls.code).partition("\n")[0]

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        yield from ()

    def probes(self) -> Iterator[Probe[Findings]]:
        yield from ()

    def notes(self) -> Iterator[str]:
        """What it has seen that fails nothing. It is called after the probes."""
        yield from ()

    def is_told_by(self, finding: SearchFinding, other: SearchFinding) -> bool:
        """Whether the other, of any code, reports the same weakness."""
        return False

    def finding(
        self, each: Try, point: InputPoint, message: str, site: Site | None = None, **more: Any
    ) -> SearchFinding:
        """Without a site, it is at the line that puts the point's request together."""
        more.setdefault("fix", self.fix)
        if site is None:
            site = self.corpus.site_of(point)
            more.setdefault("subject", point.name)
        return SearchFinding(self.code, point.name, message, site, shown_by=each, point=point, **more)

    def inspect_all(self) -> Iterator[SearchFinding]:
        """Those of the simplest tries come first."""
        for each in self.corpus.tries:
            for finding in self.inspect(each):
                yield finding if finding.shows else replace(finding, shows=partial(self._has, finding.key))

    def _has(self, key: object, each: Try) -> bool:
        return any(finding.key == key for finding in self.inspect(each))


@cache
def all_checks() -> dict[str, type[Check]]:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return {kind.code: kind for kind in sorted(Check.__subclasses__(), key=lambda kind: kind.rank)}


def unknown_code(ignored: Iterable[str]) -> str | None:
    """What is wrong with these `CODE[:ROLE]`, if anything."""
    codes = (each.partition(":")[0] for each in ignored)
    code = next((each for each in codes if each not in all_checks()), None)
    return None if code is None else f"there is no code {code}; {nearest(code, all_checks())}"


def quoted(reply: Reply | str) -> str:
    """For a message. Of a structured reply, it has the fields that are not made-up text."""
    if isinstance(reply, Reply) and reply.kind == "json":
        chosen = (
            f"{path[-1]}: {value}" for path, value in reply.values.items() if path and not MARK.search(str(value))
        )
        reply = ", ".join(chosen)
    text = reply if isinstance(reply, str) else reply.text
    return f'"{excerpt(short)}"' if (short := without_samples(text).strip()) else "something else"
