"""The turns that a contract expects, in order: what the deterministic run plays, and what `port` builds."""

from dataclasses import dataclass

from rolecall._errors import RolecallError
from rolecall._names import fold, is_glob
from rolecall.contract._contract import Contract
from rolecall.contract._model import SelectorSpec
from rolecall.contract._selector import kinds_of


@dataclass(frozen=True)
class Turn:
    role: str
    type: str | None
    selectors: tuple[SelectorSpec, ...] = ()  # what its message must fit


def turns(contract: Contract) -> list[Turn]:
    """Each message in `order`. Without one, each role once, with the final owner last."""
    spec, cast = contract._spec, contract._cast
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
        role = cast.resolve(senders[0])
        planned.append(Turn(role if role in cast.roles else senders[0], name, (item, entry) if entry else (item,)))
    if not planned:
        roles = [name for name, role in (spec.roles or {}).items() if not role.optional]
        owner = cast.resolve(spec.final_owner or "")
        planned = [Turn(role, None) for role in sorted(roles, key=lambda role: role == owner)]
    elif spec.final_owner and not cast.means(spec.final_owner, planned[-1].role):  # order has only first appearances
        owner = cast.resolve(spec.final_owner)
        planned += [Turn(owner, None)] if owner in cast.roles else []
    if not planned:
        raise RolecallError(
            f"{contract._document.source}: the contract has no order and no roles, so nobody has a turn"
        )
    return planned
