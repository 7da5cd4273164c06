"""The turns that a contract expects, in order: what the deterministic run plays, and what `port` builds."""

from dataclasses import dataclass

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.selector import kinds_of
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fold, is_glob


@dataclass(frozen=True)
class PlannedTurn:
    role: str
    type: str | None
    selectors: tuple[SelectorSpec, ...] = ()  # what its message must fit


def turns(contract: Contract) -> list[PlannedTurn]:
    """Each message in `order`. Without one, each role once, with the final owner last."""
    spec, role_names = contract._spec, contract._role_names
    entries = {fold(name): (name, entry) for name, entry in (spec.messages or {}).items()}
    planned = []
    for index, item in enumerate(spec.order or ()):
        if kinds_of(item) != {"message"}:
            continue
        name, entry = entries.get(fold(item.type[0]), (item.type[0], None)) if item.type else (None, None)
        senders = [each for each in item.sender or (entry and entry.sender) or () if not is_glob(each)]
        if not senders:
            where = f"{contract._document.source}:{contract._document.line(('order', index))}"
            raise RolecallError(f"{where}: the contract does not say who sends {name or 'this'}; give it a `from`")
        role = role_names.resolve(senders[0])
        planned.append(
            PlannedTurn(role if role in role_names.roles else senders[0], name, (item, entry) if entry else (item,))
        )
    if not planned:
        roles = [name for name, role in (spec.roles or {}).items() if not role.optional]
        owner = role_names.resolve(spec.final_owner or "")
        planned = [PlannedTurn(role, None) for role in sorted(roles, key=lambda role: role == owner)]
    elif spec.final_owner and not role_names.means(
        spec.final_owner, planned[-1].role
    ):  # order has only first appearances
        owner = role_names.resolve(spec.final_owner)
        planned += [PlannedTurn(owner, None)] if owner in role_names.roles else []
    if not planned:
        raise RolecallError(
            f"{contract._document.source}: the contract has no order and no roles, so nobody has a turn"
        )
    return planned
