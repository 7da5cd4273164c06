"""A first script for a contract: for each turn, the least that fits."""

import json
from typing import Any

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.plan import PlannedTurn, turns
from rolecall._internal.names import fits, fold, is_glob
from rolecall._internal.samples import text_for, value_for


def demands(contract: Contract, turn: PlannedTurn) -> list[SelectorSpec]:
    """The turn's own selectors, and each `must` that is plainly about it."""
    found = list(turn.selectors)
    for rule in contract._spec.rules:
        if rule.each and rule.must and rule.each.model_fields_set <= {"type", "sender"}:
            typed = not rule.each.type or fold(turn.type or "") in map(fold, rule.each.type)
            if typed and any(contract._role_names.means(name, turn.role) for name in rule.each.sender or [turn.role]):
                found.append(rule.must)
    return found


def script_for(contract: Contract) -> dict[str, Any]:
    spec, replies = contract._spec, dict[str, list[Any]]()
    needed = [item for item in spec.order or () if item.tool]
    needed += [rule.count for rule in spec.rules if rule.count and rule.count.tool for _ in range(rule.min or 0)]
    for item in needed:
        tool = (item.tool or [""])[0]
        owners = [name for name, role in (spec.roles or {}).items() if any(fits(each, tool) for each in role.tools)]
        if not is_glob(tool) and (owner := next(iter(item.sender or owners), None)):
            replies.setdefault(contract._role_names.resolve(owner), []).append({"call": {tool: {}}})
            if any(fits(each, tool) for each in spec.approvals):
                replies.setdefault("user", []).append({"approval": "approved"})
    for number, turn in enumerate(turns(contract), 1):
        replies.setdefault(turn.role, []).append(_reply(contract, turn, number))
    return {"replies": replies}


def _reply(contract: Contract, turn: PlannedTurn, number: int) -> Any:
    wanted = demands(contract, turn)
    words = [text_for(each.matches[0]) for each in wanted if each.matches] + [
        each.contains[0] for each in wanted if each.contains
    ]
    shape = next((shape for each in wanted if (shape := getattr(each, "shape", None))), None)
    if isinstance(shape, str) and (file := contract._document.folder / shape).suffix == ".json":
        shape = json.loads(file.read_bytes())
    data = value_for(shape) if isinstance(shape, dict) else {}
    paths = [(path, want) for each in wanted for path, want in (each.where or {}).items()]
    paths += [
        (rule.field, True)
        for rule in contract._spec.rules
        if rule.field and any(turn.type in (item.type or ()) for item in rule.agree or ())
    ]
    for path, want in paths if isinstance(data, dict) else ():
        key = path.removeprefix("data.")
        data[key] = data.get(key, want) if want is True and key != "accepted" and shape else _meeting(want)
    if data or shape:
        return {"json": data | {"note": " ".join([*words, f"Turn {number}."])} if not shape else data}
    return " ".join([*words, f"Turn {number}: the {turn.type or 'work'} of {turn.role}."])


def _meeting(want: Any) -> Any:
    if isinstance(want, dict):
        name, bound = next(iter(want.items()))
        return bound[0] if name == "in" else bound + {"lt": -1, "gt": 1}.get(name, 0)
    return want[0] if isinstance(want, list) and want else want
