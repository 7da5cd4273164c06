"""The tightest sensible contract that some good Runs pass. It looks at who did what, never at wording."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.analysis.diff import Act, Acts
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.rules.budget import tokens
from rolecall._internal.contract.view import EventView
from rolecall._internal.names import BUILT_IN, fold
from rolecall.run import Run

HEADROOM = 1.5
_COMMENTS = {
    "roles": "Each must act, unless it is optional. Nobody else may, and a role has no tools but these.",
    "messages": "Who may send each type.",
    "order": "First appearances, as they came in every Run.",
    "final_owner": "Sends the last message, and nobody else ends the run.",
    "stop": "Why the team may stop.",
    "approvals": "A person approved every call of these.",
    "budget": f"The most that was seen, times {HEADROOM}.",
    "outputs": "What every Run delivered.",
}


def plain_name(text: str) -> str:
    return " ".join(text.replace("*", " ").replace("?", " ").split()) or "*"


def infer(runs: Sequence[Run]) -> dict[str, Any]:
    bare = Contract.load({})
    timelines = [[view for view in bare._view_events(run) if _happened(view)] for run in runs]
    everything = [view for timeline in timelines for view in timeline]
    spelling = {view.role: plain_name(view.name or view.role) for view in reversed(everything) if view.role}
    typed = [view for view in everything if view.kind == "message" and view.event.type]
    parts = {
        "roles": _roles(timelines, spelling),
        "messages": {
            plain_name(kind): {"from": _one_or_all([spelling[view.role or ""] for view in typed if view.type == kind])}
            for kind in dict.fromkeys(view.event.type for view in typed)
        },
        "order": [] if any("message" in run.lacks for run in runs) else _order(runs, timelines, spelling),
        "final_owner": _final_owner(runs, timelines, spelling),
        "stop": [] if any(run.stop.reason == "unknown" for run in runs) else sorted({run.stop.reason for run in runs}),
        "approvals": sorted(
            {view.event.tool for view in everything if view.kind == "approval" and view.event.tool}
            & {view.event.tool for view in everything if view.kind == "tool_call"}
        ),
        "budget": dict(_budget(runs, timelines)),
        "outputs": _outputs(timelines),
    }
    return {"name": "inferred", **{key: value for key, value in parts.items() if value}}


def _happened(view: EventView) -> bool:
    if view.kind == "message":
        return not view.blank
    return not (view.kind == "tool_call" and view.event.denied)


def _one_or_all(names: list[str]) -> Any:
    unique = list(dict.fromkeys(names))
    return unique[0] if len(unique) == 1 else unique


def _roles(timelines: list[list[EventView]], spelling: Mapping[str, str]) -> dict[str, Any]:
    acts = [
        [view for view in timeline if view.kind in ("message", "tool_call", "output") and view.role]
        for timeline in timelines
    ]
    everything = [view for timeline in acts for view in timeline]
    hands_off = any(getattr(view.event, "handoff", False) for view in everything)
    roles = {}
    for role in dict.fromkeys(view.role or "" for view in everything):
        own = [view.event for view in everything if view.role == role]
        tools = [event.tool for event in own if event.kind == "tool_call"]
        entry: dict[str, Any] = {"tools": list(dict.fromkeys(map(plain_name, tools)))} if tools else {}
        if hands_off and role not in BUILT_IN:
            targets = [fold(event.recipient or "") for event in own if event.kind == "message" and event.handoff]
            entry["hands_off_to"] = [
                spelling.get(each, each) for each in dict.fromkeys(targets) if each in spelling or each in BUILT_IN
            ]
        if not all(any(view.role == role for view in timeline) for timeline in acts):
            entry["optional"] = True
        if tools or role not in BUILT_IN:
            roles[spelling[role]] = entry
    return roles


def _order(runs: Sequence[Run], timelines: list[list[EventView]], spelling: Mapping[str, str]) -> list[Any]:
    """The longest chain of first appearances that holds in every Run, leaving out acts that are concurrent."""
    firsts: list[dict[tuple[str, ...], int]] = []
    for run, timeline in zip(runs, timelines, strict=True):
        first: dict[tuple[str, ...], int] = {}
        for view in timeline:
            if view.kind == "message" and (view.event.type or view.agent):
                first.setdefault(
                    ("type", view.event.type) if view.event.type else ("from", view.role or ""), view.index
                )
                first.setdefault(("spoke", view.role or ""), view.index)
            elif (
                view.kind == "tool_result" and view.event.status == "ok" and view.role and "tool_call" not in run.lacks
            ):
                first.setdefault(("tool", view.role, view.event.tool), view.call.index)
        firsts.append(
            {key: first["spoke", key[1]] if key[0] == "from" else n for key, n in first.items() if key[0] != "spoke"}
        )
    all_acts = [Acts(run, Contract.load({}), hidden=set(), typed=False, content=False) for run in runs]
    by_index: list[dict[int | None, Act]] = [{act.index: act for act in acts.acts} for acts in all_acts]

    def precedes(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
        for first, acts, act_at in zip(firsts, all_acts, by_index, strict=True):
            one, other = act_at.get(first[a]), act_at.get(first[b])
            if first[a] >= first[b] or (one and other and acts.concurrent(one, other)):
                return False
        return True

    chains: list[list[tuple[str, ...]]] = []
    for key in sorted((key for key in firsts[0] if all(key in first for first in firsts)), key=firsts[0].__getitem__):
        chains.append([*max((chain for chain in chains if precedes(chain[-1], key)), key=len, default=[]), key])
    return [_order_item(key, spelling) for key in max(chains, key=len, default=[])]


def _order_item(key: tuple[str, ...], spelling: Mapping[str, str]) -> Any:
    if key[0] == "type":
        return plain_name(key[1])
    if key[0] == "tool":
        return {"from": spelling[key[1]], "tool": plain_name(key[2])}
    return {"from": spelling[key[1]]}


def _final_owner(runs: Sequence[Run], timelines: list[list[EventView]], spelling: Mapping[str, str]) -> str | None:
    owners = {
        next((view.role for view in reversed(timeline) if view.kind == "message"), None) for timeline in timelines
    }
    owners |= {fold(run.stop.by) for run in runs if run.stop.by}
    return spelling.get(owners.pop() or "") if len(owners) == 1 else None


def _budget(runs: Sequence[Run], timelines: list[list[EventView]]) -> Iterator[tuple[str, int]]:
    lacks = {kind for run in runs for kind in run.lacks}
    spent = {
        "turns": ("message", [[view.agent for view in timeline if view.kind == "message"] for timeline in timelines]),
        "tool_calls": ("tool_call", [[1 for view in timeline if view.kind == "tool_call"] for timeline in timelines]),
        "tokens": (
            "model_call",
            [[tokens(view.event) for view in timeline if view.kind == "model_call"] for timeline in timelines],
        ),
    }
    if any(run.backend == "script" for run in runs):
        del spent["tokens"]  # an estimate from made-up replies says nothing of a real model
    for measure, (kind, amounts) in spent.items():
        every: Any = amounts
        if kind not in lacks and any(every) and not any(None in each for each in every):
            yield measure, math.ceil(max(map(sum, every)) * HEADROOM)


def _outputs(timelines: list[list[EventView]]) -> dict[str, str]:
    forms = set.intersection(
        *({view.event.form for view in timeline if view.kind == "output"} for timeline in timelines)
    )
    return {"fallback": min(forms - {"answer"})} if forms - {"answer"} else {}


def render(contract: Mapping[str, Any], origin: str, comments: Mapping[str, str] = {}) -> str:
    """The contract as short, commented YAML."""
    text = f"# {origin}, loosen and add.\n"
    for key, value in contract.items():
        if comment := comments.get(key) or _COMMENTS.get(key):
            text += f"\n# {comment}\n"
        if key in ("roles", "messages"):
            text += f"{key}:\n" + "".join(
                f"  {yaml_files.inline({name: entry})[1:-1]}\n" for name, entry in value.items()
            )
        elif key in ("order", "rules"):
            text += f"{key}:\n" + "".join(f"  - {yaml_files.inline(item)}\n" for item in value)
        else:
            text += f"{key}: {yaml_files.inline(value)}\n"
    return text
