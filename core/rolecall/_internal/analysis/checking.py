"""`check`, in shares that any process can take: a stretch of a large file, some small files, a range of a store."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from rolecall._internal.analysis.sources import places, read_store, unreadable
from rolecall._internal.analysis.turns import HeldTurn, Turn
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.readers.sources import Found, read_file, read_stretch, stretches
from rolecall._internal.store.address import is_store
from rolecall._internal.waiting import Waiting
from rolecall.run import Run
from rolecall.verdict import Verdict

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

SHARE_BYTES = 2 << 20
SHARE_RUNS = 500  # of a store, and about as many in one batch
_CHUNK_EVENTS = 400


class VerdictSink(Protocol):
    """What the reports keep of some verdicts. It is made where they are, so that little has to travel."""

    def add(self, run: Run | None, verdict: Verdict) -> None: ...


@dataclass(frozen=True)
class Share:
    read: Callable[..., Iterator[Found]]
    arguments: tuple[Any, ...]
    size: int
    local: bool = False  # It is read in this process: a pipe, or a file that cannot be split and may be of any length.


def _files(paths: tuple[str, ...], folder: str, twins: bool) -> Iterator[Found]:
    for path in paths:
        yield from read_file(path, folder=folder, twins=twins)


def shares(paths: Iterable[str], split: bool, twins: bool, advance: Callable[[int], None]) -> Iterator[Share]:
    small: list[str] = []
    size, folder = 0, os.getcwd()
    for place in places(paths):
        length = os.path.getsize(place) if isinstance(place, str) and os.path.isfile(place) else None
        if isinstance(place, str) and length is not None and length < SHARE_BYTES and not is_store(place):
            small.append(place)
            size += length * (10 if place.endswith(".gz") else 1) + 2000  # opening a file costs about as much
            if size < SHARE_BYTES:
                continue
            place = ""  # It is among the small files, which now fill a share.
        if small:
            yield Share(_files, (tuple(small), folder, twins), size)
            small, size = [], 0
        if isinstance(place, RolecallError):
            yield Share(unreadable, (place,), 0, local=True)
        elif place:
            yield from _large(place, split, twins, folder, advance)
    if small:
        yield Share(_files, (tuple(small), folder, twins), size)


def _large(place: str, split: bool, twins: bool, folder: str, advance: Callable[[int], None]) -> Iterator[Share]:
    if is_store(place):
        from rolecall._internal.store.store import RunStore

        try:
            store = RunStore(place)
            span = store.span()
            store.disconnect()
        except RolecallError:
            span = range(0)  # reading it says why
        if split and len(span) > SHARE_RUNS:
            yield from (
                Share(read_store, (store.address, span[n : n + SHARE_RUNS], place, True), SHARE_BYTES)
                for n in range(0, len(span), SHARE_RUNS)
            )
        else:
            yield Share(read_store, (place, None, "", True), 0, local=True)
        return
    found = False
    if split:
        for start, end, line in stretches(place, SHARE_BYTES):
            found, size = True, end - start
            yield Share(read_stretch, (place, folder, start, end, line, twins), size, local=size > 16 * SHARE_BYTES)
    if not found:
        yield Share(read_file, (place, advance, "", twins), 0, local=True)


def _chunks(found: Iterator[Found]) -> Iterator[list[Found]]:
    """Reading a few small Runs and then judging them is a tenth faster than one by one: the code stays in cache."""
    chunk, room = list[Found](), _CHUNK_EVENTS
    for each in found:
        chunk.append(each)
        room -= 10 + len(getattr(each[1], "events", ()))
        if room < 0:
            yield chunk
            chunk, room = [], _CHUNK_EVENTS
    yield chunk


def _unjudged(source: str, error: RolecallError) -> Verdict:
    if isinstance(error, Waiting):
        return Verdict(source=source, status="waiting", warnings=[str(error)])
    return Verdict(source=source, status="error", error=str(error))


def _as_json(run: Any) -> bytes:
    """Of a Run or its twin."""
    return run.model_dump_json().encode() if isinstance(run, Run) else msgspec.json.encode(run)


def _held(source: str, found: Any) -> HeldTurn:
    turn = found if isinstance(found, Turn) else Turn.of(found)
    return HeldTurn.of(turn._replace(source=source), _as_json(turn.run))


def batches(share: Share, contract: Contract, new_batch: Callable[[], VerdictSink]) -> Iterator[Any]:
    """Between them, each in its place, come the Runs that have a thread, unjudged."""
    batch, count, judge = new_batch(), 0, contract._verdict
    for chunk in _chunks(share.read(*share.arguments)):
        judged: list[tuple[Any, Any]] = []
        for source, run in chunk:
            if isinstance(run, RolecallError):
                judged.append((None, _unjudged(source, run)))
            elif run.thread:
                judged.append((_held(source, run), None))
            else:
                judged.append((run, judge(run, source)))
        for run, verdict in judged:
            if verdict is not None:
                batch.add(run, verdict)
                count += 1
                continue
            if count:
                yield batch
                batch, count = new_batch(), 0
            yield run
        if count >= SHARE_RUNS:
            yield batch
            batch, count = new_batch(), 0
    yield batch


def _batches_in_worker(share: Share, contract: Contract, new_batch: Callable[[], VerdictSink]) -> list[Any]:
    return list(batches(share, contract, new_batch))


def spread(
    every: Iterable[Share],
    contract: Contract,
    new_batch: Callable[[], VerdictSink],
    pool: Executor | None,
    width: int,
    advance: Callable[[int], None],
) -> Iterator[Any]:
    """The batches of every share, in order, with only a few shares under way at a time."""
    under_way: deque[tuple[Future[list[Any]], int]] = deque()

    def collect(keep: int) -> Iterator[Any]:
        while len(under_way) > keep:
            future, size = under_way.popleft()
            yield from future.result()
            advance(size)

    for share in every:
        if pool is None or share.local:
            yield from collect(0)
            yield from batches(share, contract, new_batch)
            advance(share.size)
        else:
            under_way.append((pool.submit(_batches_in_worker, share, contract, new_batch), share.size))
            yield from collect(width * 3)
    yield from collect(0)
