"""Saved Runs that are turns of a thread. None can be judged until all its thread's Runs have been read."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Any, NamedTuple

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.thread_state import MissingRun
from rolecall._internal.contract.threads import in_order, start_time, thread_id
from rolecall.run import Run
from rolecall.verdict import Verdict

_NOT_THERE = MissingRun("was deleted, or cannot be read")


class Turn(NamedTuple):
    run: Run
    thread: str  # its `thread_id`
    position: int | None = None  # from 0, if it is from a store
    waits_for: str | None = None  # it then gets no verdict, but what it has done counts
    source: str = ""

    @staticmethod
    def of(run: Run) -> "Turn":
        return Turn(run, thread_id(run.tenant, run.thread or ""))


def judge_thread(contract: Contract, turns: Sequence[Turn]) -> list[Verdict]:
    """A verdict for each, in the order given. A store knows their true order, and which of them it has lost."""
    originals = _originals(turns)
    distinct = list(dict.fromkeys(originals))
    judged = dict(zip(distinct, _judge_distinct(contract, [turns[n] for n in distinct]), strict=True))
    return [judged[n].model_copy(update={"source": turn.source}) for n, turn in zip(originals, turns, strict=True)]


def _originals(turns: Sequence[Turn]) -> list[int]:
    """The place of each, or of another copy of the same Run, as when both a store and a file have it.

    Some sources give all Runs of a thread one id, so only a start time shows a copy. A store's is preferred.
    """
    keys = [(turn.run.id, time) if (time := start_time(turn.run)) else n for n, turn in enumerate(turns)]
    stored_first = sorted(range(len(turns)), key=lambda n: turns[n].position is None)
    first = {keys[n]: n for n in reversed(stored_first)}
    return [first[key] if _kinds(turns[first[key]]) == _kinds(turns[n]) else n for n, key in enumerate(keys)]


def _kinds(turn: Turn) -> list[str]:
    return [event.kind for event in turn.run.events]


def _judge_distinct(contract: Contract, turns: Sequence[Turn]) -> list[Verdict]:
    stored = {turn.position: n for n, turn in enumerate(turns) if turn.position is not None}
    if len(stored) == len(turns):
        order = [stored.get(position) for position in range(max(stored) + 1)]
    else:
        order = [*in_order([start_time(turn.run) for turn in turns])]
    judged = contract._verdicts_of_thread([_NOT_THERE if n is None else turns[n].run for n in order])
    verdicts = dict(zip((n for n in order if n is not None), judged, strict=True))
    for n, turn in enumerate(turns):
        if turn.waits_for:
            verdicts[n] = Verdict(status="waiting", warnings=[turn.waits_for], position=verdicts[n].position)
    return [verdicts[n] for n in range(len(turns))]


class HeldTurn(NamedTuple):
    """A turn on its way from the process that read it to the one that judges it."""

    thread: str
    packed: bytes

    @staticmethod
    def of(turn: Turn, run_as_json: bytes) -> "HeldTurn":
        return HeldTurn(turn.thread, pickle.dumps((run_as_json, *turn[1:])))

    def unpack(self) -> Turn:
        body, *rest = pickle.loads(self.packed)
        return Turn(Run.model_validate_json(body), *rest)


def with_turns_judged(items: Iterator[Any], contract: Contract, new_batch: Callable[[], Any]) -> Iterator[Any]:
    """`items` are batches of verdicts and held turns, and each turn becomes a batch in its place.

    From the first turn on, all of it waits in a file. So memory holds one thread at a time, and an index.
    """
    for item in items:
        if isinstance(item, HeldTurn):
            from tempfile import TemporaryFile

            with TemporaryFile() as file:
                yield from _through(file, chain([item], items), contract, new_batch)
        else:
            yield item


def _through(file: IO[bytes], items: Iterable[Any], contract: Contract, new_batch: Callable[[], Any]) -> Iterator[Any]:
    def put(item: object) -> int:
        offset = file.seek(0, 2)
        pickle.dump(item, file)
        return offset

    def get(offset: int) -> Any:
        file.seek(offset)
        return pickle.load(file)

    offsets, threads = list[int](), dict[str, list[int]]()
    for number, item in enumerate(items):
        offsets.append(put(item))
        if isinstance(item, HeldTurn):
            threads.setdefault(item.thread, []).append(number)
    for numbers in threads.values():
        turns = [get(offsets[number]).unpack() for number in numbers]
        for number, turn, verdict in zip(numbers, turns, judge_thread(contract, turns), strict=True):
            batch = new_batch()
            batch.add(None if turn.waits_for else turn.run, verdict)
            offsets[number] = put(batch)
    yield from map(get, offsets)
