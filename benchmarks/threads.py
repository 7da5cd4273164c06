"""Conversations: what a turn costs late in a thread, and that Runs without a thread pay nothing for it."""

import itertools
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from _measure import LAST_RELEASE, ROLECALL, command, compare, install_release

import rolecall
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.spans import TeamSpan
from rolecall._internal.runtime.tool_span import ToolSpan
from rolecall._internal.store import held_thread

PAY, LOOK = {"tool": "pay"}, {"tool": "look"}
RULES = [
    {"each": PAY, "preceded_by": LOOK, "same": "arguments.order"},
    {"each": PAY, "grounded": "arguments.order"},
    {"never": PAY, "after": {"tool": "close"}, "same": "arguments.order"},
    {"sum": PAY, "field": "arguments.amount", "max": 1e9},
]
CONTRACT = rolecall.Contract.load({"rules": RULES})
orders = (f"A{n}" for n in itertools.count())


def team() -> None:
    """No framework and no model, so that nearly all of a turn's time is Rolecall's."""
    order, scope = next(orders), current()
    assert scope
    with TeamSpan(scope, "any") as span:
        span.scope.record(rolecall.Message(sender="user", content=f"Please refund order {order}, which came broken."))
        for tool in ("look", "pay"):
            with ToolSpan(span.scope, tool, {"order": order, "amount": 40}) as call:
                assert not call.status
                call.finish(
                    "ok", json.dumps({"order": order, "note": f"It left the depot on Monday as parcel P{order}."})
                )
        span.finish(rolecall.Stop(reason="completed"), last=rolecall.Message(sender="clerk", content="Refunded."))


def turn(store: str, thread: str | None, is_cached: bool = True) -> float:
    if not is_cached:
        held_thread._cache.clear()
    gate, start = rolecall.Gate(CONTRACT, store=store, thread=thread, script={}), time.perf_counter()
    gate.run(team)
    return time.perf_counter() - start


def turns(count: int, one: Callable[[], float]) -> float:
    return sum(one() for _ in range(count))


def around_turn_10(store: str, count: int, is_cached: bool = True) -> float:
    thread = os.urandom(8).hex()
    turns(9 - count // 2, partial(turn, store, thread))
    return turns(count, partial(turn, store, thread, is_cached))


with tempfile.TemporaryDirectory() as scratch:
    os.environ["XDG_CONFIG_HOME"] = scratch
    store = sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/runs.db"
    rolecall.protect()
    late = partial(turn, store, os.urandom(8).hex())
    turns(980, late)
    compare(
        "10 turns near 1,000 against 10 near 10", partial(turns, 10, late), partial(around_turn_10, store, 10), "1.5x"
    )
    compare(
        "one that its process has not cached", partial(late, False), partial(around_turn_10, store, 1, False), "1.5x"
    )
    compare(
        "10 turns near 10 against 10 without a thread",
        partial(around_turn_10, store, 10),
        partial(turns, 10, partial(turn, store, None)),
        "none",
    )

    outcome = rolecall.Gate(CONTRACT, script={}).run(team)
    assert outcome.run
    contract, plain, threaded = (Path(scratch, name) for name in ("contract.json", "plain.jsonl", "threads.jsonl"))
    contract.write_text(json.dumps({"rules": RULES}))
    plain.write_text(f"{outcome.run.model_dump_json()}\n" * 20_000)
    threaded.write_text(
        "".join(
            f"{outcome.run.model_copy(update={'thread': str(n % 2000)}).model_dump_json()}\n" for n in range(20_000)
        )
    )

    def check(path: Path, **env: str) -> float:
        return command(ROLECALL, "check", path, "--contract", contract, "--jobs", 1, cpu=True, **env)

    released = partial(check, plain, PYTHONPATH=str(install_release(Path(scratch, "release"), LAST_RELEASE)))
    compare("check, 20,000 Runs without a thread, against the last release", partial(check, plain), released, "1x", 5)
    compare("the same Runs in 2,000 threads, against none", partial(check, threaded), partial(check, plain), "none", 3)
