"""A first script for a contract's state machine."""

from typing import Any

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.machine import Machine, Turn
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.turn_reply import data_path, schema_for, value_meeting, vetoes_of
from rolecall._internal.names import fits, fold, is_glob
from rolecall._internal.samples import leaves, text_for, value_for, with_value
from rolecall._internal.values import as_text
from rolecall.run import Message


def script_for(contract: Contract, machine: Machine) -> dict[str, Any]:
    """It takes no loop, and a branch only where the contract cannot be kept without one."""
    spec, replies = contract._spec, dict[str, list[Any]]()
    needed = [item for item in spec.order or () if item.tool]
    needed += [rule.count for rule in spec.rules if rule.count and rule.count.tool for _ in range(rule.min or 0)]
    due = {fold(name) for item in spec.order or () for name in item.type or ()}
    earlier = (rule.preceded_by for rule in spec.rules if rule.each and due & {*map(fold, rule.each.type or ())})
    needed += [item for item in earlier if item and item.tool and item not in needed]
    for item in needed:
        tool = (item.tool or [""])[0]
        owners = [name for name, role in (spec.roles or {}).items() if any(fits(each, tool) for each in role.tools)]
        if not is_glob(tool) and (owner := next(iter(item.sender or owners), None)):
            replies.setdefault(contract._role_names.resolve(owner), []).append(
                {"call": {tool: _arguments(contract, tool)}}
            )
            if any(fits(each, tool) for each in spec.approvals):
                replies.setdefault("user", []).append({"approval": "approved"})
    turn: Turn | None = machine.turns[0]
    path: list[Turn] = []
    while turn and turn not in path:
        path.append(turn)
        reply, following = _best_reply(contract, machine, turn, len(path))
        replies.setdefault(turn.role, []).append(reply if isinstance(reply, str) else {"json": reply})
        turn = following
    return {"replies": replies}


def _arguments(contract: Contract, tool: str) -> Any:
    """The arguments that the rules ask of a call of this tool."""
    arguments: Any = {}
    for rule in contract._spec.rules:
        sides = [each for each in (rule.each, rule.preceded_by, rule.followed_by) if each]
        if any(fits(name, tool) for side in filter(None, (*sides, rule.sum)) for name in side.tool or ()):
            wanted: dict[str, Any] = dict.fromkeys((path for pair in rule.same_pairs for path in pair), "text")
            wanted |= (rule.must and rule.must.where) or {}
            if rule.sum and rule.field:
                wanted[rule.field] = 0
            for root, *path in (dotted.split(".") for dotted in wanted):
                if root == "arguments" and path:
                    arguments = with_value(arguments, tuple(path), value_meeting(wanted[".".join([root, *path])]))
    return arguments


def _best_reply(contract: Contract, machine: Machine, turn: Turn, number: int) -> tuple[Any, Turn | None]:
    vetoes = vetoes_of(machine, turn)
    conditions = [edge.when for edge in turn.edges if edge.when] + [each.unless for each in vetoes if each.unless]
    options = [_reply(contract, machine, turn, number, chosen) for chosen in ([], *([each] for each in conditions))]
    if isinstance(plainest := options[0], dict):
        for path, value in leaves(plainest):
            options += [with_value(plainest, path, other) for other in _other_values(value)]
    required = [name for name, role in (contract._spec.roles or {}).items() if not role.optional]
    branches = {*map(fold, (contract._spec.outputs and contract._spec.outputs.branches) or ())}
    scored = []
    for reply in options:
        message = Message(sender=turn.role, recipient="team", type=turn.type, content=as_text(reply))
        edge = next(each for each in turn.edges if each.when is None or machine.fits(each.when, message))
        is_unfit = not all(machine.fits(each, message) for each in turn.demands)
        is_vetoed = any(machine.fits(each, message) for each in vetoes)
        leads_to_required = bool(
            edge.when and edge.to and edge.to.role in required and edge.to is not turn.edges[-1].to
        )
        skips_ahead = edge.to in _default_path(turn.edges[-1].to)[1:]
        takes_two = sum(fold(each.type or "") in branches for each in _default_path(edge.to)) > 1
        scored.append(
            ((is_unfit, is_vetoed, takes_two, edge.is_back, skips_ahead, not leads_to_required), reply, edge.to)
        )
    return min(scored, key=lambda each: each[0])[1:]


def _other_values(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    return [0, 100] if isinstance(value, int | float) else ["other"]


def _default_path(turn: Turn | None) -> list[Turn]:
    path: list[Turn] = []
    while turn and turn not in path:
        path.append(turn)
        turn = turn.edges[-1].to
    return path


def _reply(contract: Contract, machine: Machine, turn: Turn, number: int, conditions: list[SelectorSpec]) -> Any:
    wanted = [*turn.demands, *conditions]
    if not conditions:
        wanted += [each.any_of[0] for each in wanted if each.any_of]
    words = [text_for(each.matches[0]) for each in wanted if each.matches]
    words += [each.contains[0] for each in wanted if each.contains]
    text = " ".join([*words, f"Turn {number}: the {turn.type or 'work'} of {turn.role}."])
    if (shape := schema_for(contract, machine, turn)) is not None:
        data = value_for(shape, lambda path: text, whole=True)
        for dotted, want in (pair for each in wanted for pair in (each.where or {}).items()):
            data = with_value(data, tuple(data_path(dotted)), value_meeting(want)) if data_path(dotted) else data
        return data
    if (table := turn.delivers) and table.form == "table":
        columns = table.columns or ["item", "value"]
        rows = [columns, ["---"] * len(columns), *([str(n + 1)] * len(columns) for n in range(table.min_rows or 1))]
        markdown = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return f"{text}\n\n{markdown}" if words else markdown
    return text
