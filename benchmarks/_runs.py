"""The Runs that the checking benchmarks use: 20 events each, of which some break the contract."""

import json
import random
from pathlib import Path
from typing import Any

from _peer import TOOLS

OWNERS = dict(zip(TOOLS, ["clerk"] * 3 + ["writer"] * 2 + ["auditor"], strict=True))
# These six tools in this order and no other, and also who may call each.
CONTRACT = {
    "roles": {role: {"tools": [tool for tool in TOOLS if OWNERS[tool] == role]} for role in OWNERS.values()},
    "order": [{"tool": tool} for tool in TOOLS],
    "budget": {"tool_calls": 6},
}


def _line(number: int, events: list[dict[str, Any]]) -> str:
    return json.dumps({"format": 1, "id": f"r{number}", "events": events, "stop": {"reason": "completed"}}) + "\n"


def _say(turn: int, sender: str, text: str) -> dict[str, Any]:
    return {"kind": "message", "turn": turn, "sender": sender, "recipient": "team", "content": text}


def write_tool_runs(path: Path, count: int) -> list[bool]:
    """Returns the truth. One Run in five has two calls swapped, one repeated, or a tool that is not on the list."""
    chance, truth = random.Random(0), []
    with path.open("w") as file:
        for number in range(count):
            tools, fault, at = list(TOOLS), chance.randrange(15), chance.randrange(5)
            if fault < 3:
                tools[at : at + 2] = [tools[at : at + 2][::-1], [tools[at]] * 2, [tools[at], "wipe_ledger"]][fault]
            events = [_say(1, "user", f"Refund order A{number}.")]
            for n, tool in enumerate(tools):
                call = {"role": OWNERS.get(tool, "clerk"), "tool": tool, "call_id": f"c{n}"}
                events.append({"kind": "tool_call", **call, "arguments": {"order": f"A{number}"}})
                events.append({"kind": "tool_result", **call, "status": "ok", "content": "done"})
                events.append(_say(n + 2, call["role"], f"Step {n} is done."))
            file.write(_line(number, [*events, _say(8, "auditor", "Closed.")]))
            truth.append(tools == TOOLS)
    return truth


def write_delivery_runs(path: Path, count: int) -> None:
    roles = ["user", "delivery_manager", "delivery_planner", "risk_reviewer", "test_planner", "delivery_manager"]
    with path.open("w") as file:
        for number in range(count):
            events: list[dict[str, Any]] = []
            for turn, role in enumerate(roles, 1):
                asked = {"kind": "model_call", "role": role, "model": "m", "input_tokens": 90, "output_tokens": 9}
                events += [asked] * (0, 2, 3, 3, 3, 3)[turn - 1]
                events.append(_say(turn, role, f"{'ACCEPTED: ' * (turn == 6)}{role} on request {number}."))
            file.write(_line(number, events))
