"""Rules about values: that they stay linear, and what the guard pays for them."""

import json
import time
from functools import partial

from _measure import compare

import rolecall
from rolecall._internal.runtime.guard import Guard

PAY, LOOK = {"tool": "pay"}, {"tool": "look"}
RULES = {
    "grounded": [{"each": PAY, "grounded": ["arguments.order", "arguments.street"]}],
    "same": [
        {"each": PAY, "preceded_by": LOOK, "same": {"arguments.order": "data.id"}},
        {"never": PAY, "after": LOOK | {"where": {"data.shut": True}}, "same": {"arguments.order": "data.other"}},
    ],
    "sum": [{"sum": PAY, "field": "arguments.amount", "max": 1e9}],
}


def run_of(events: int) -> rolecall.Run:
    listed: list[dict[str, object]] = []
    for n in range(events // 4):
        street = f"{n % 97} High Street, Flat {n // 97}"  # every word is common
        found = json.dumps({"id": f"A{n}", "other": f"B{n}", "shut": True, "note": f"It went to {street} on Monday."})
        paid = {"order": f"A{n}", "street": street, "amount": 40}
        listed += [
            {"kind": "tool_call", "role": "clerk", **LOOK, "arguments": {}},
            {"kind": "tool_result", "role": "clerk", **LOOK, "status": "ok", "content": found},
            {"kind": "tool_call", "role": "clerk", **PAY, "arguments": paid},
            {"kind": "tool_result", "role": "clerk", **PAY, "status": "ok", "content": "Paid."},
        ]
    return rolecall.Run.model_validate({"events": listed, "stop": {"reason": "completed"}})


def check(contract: rolecall.Contract, run: rolecall.Run) -> float:
    start = time.process_time()
    assert contract.check(run).passed
    return time.process_time() - start


short, long = run_of(1_000), run_of(10_000)
for name in ("grounded", "same"):
    loaded = rolecall.Contract.load({"rules": RULES[name]})
    compare(f"{name}, 10,000 events against 1,000", partial(check, loaded, long), partial(check, loaded, short), "10x")

everything = rolecall.Contract.load({"rules": [rule for rules in RULES.values() for rule in rules]})
for run in (short, long):
    guard, call = Guard(everything, run), run.events[-2]
    assert not any(guard.take(event) for event in run.events)
    start = time.process_time()
    assert not any(guard.objections(call) for _ in range(5_000))
    took = (time.process_time() - start) / 5_000 * 1e6
    print(f"a guard decision with all four rules, after {len(run.events):,} events: {took:.0f} µs (target: 100)")
