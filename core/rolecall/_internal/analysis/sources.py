"""The Runs at some paths, be they files or stores."""

from collections.abc import Iterable, Iterator
from typing import Any

from rolecall._internal.analysis.turns import Turn
from rolecall._internal.errors import RolecallError
from rolecall._internal.readers.sources import Found, expand, read_file
from rolecall._internal.readers.stream import Advance
from rolecall._internal.store.address import is_store, is_url, public
from rolecall._internal.waiting import Waiting
from rolecall.run import Run


def places(paths: Iterable[str]) -> Iterator[str | RolecallError]:
    for path in paths:
        yield from [path] if is_url(path) else expand([path])


def unreadable(error: RolecallError) -> Iterator[Found]:
    """The error in the place of a Run. Its text begins with the path that it is about."""
    yield str(error).partition(": ")[0], error


def read_paths(paths: Iterable[str], advance: Advance = lambda count: None) -> Iterator[Found]:
    for place in places(paths):
        if isinstance(place, RolecallError):
            yield from unreadable(place)
        else:
            yield from read_store(place) if is_store(place) else read_file(place, advance)


def read_store(address: str, share: range | None = None, name: str = "", judging: bool = False) -> Iterator[Any]:
    """Gives `Found`. But when `judging`, a Run in a thread is a `Turn`, and another that waits is `Waiting`."""
    from rolecall._internal.store.store import RunStore

    name, count = public(name or address), 0
    try:
        store = RunStore(address)
        for run, found in store.find(share=share):
            count += 1
            if isinstance(found, RolecallError):
                yield f"{name}#{run}", found
            elif found.turn and judging:
                yield f"{name}#{run}", Turn(found.as_read(), *found.turn, found.waits_for)
            elif found.waits_for and judging:
                yield f"{name}#{run}", Waiting(found.waits_for)
            else:
                yield f"{name}#{run}", found.as_read()
        store.disconnect()
    except RolecallError as error:
        yield name, error
    else:
        if not count and share is None:
            yield name, RolecallError(f"{name}: holds no runs")


def read_all(paths: Iterable[str]) -> list[tuple[str, Run]]:
    """For work that needs every Run: raises at the first that cannot be read."""
    runs = []
    for source, item in read_paths(paths):
        if isinstance(item, RolecallError):
            raise item
        runs.append((source, item))
    return runs
