"""A contract as a state machine: what `--reference` plays, and what `port` writes out.

`order` is the main line, and each `each`/`next` rule about messages is an edge, of which the first that fits wins. A
turn that is off the main line is followed by whatever would have followed the turn that led to it. The machine rejects
the work rather than take a turn that `count`, the budget or a `never … after` forbids.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.declared_names import DeclaredNames
from rolecall._internal.contract.model import MessageSpec, OutputSpec, SelectorSpec
from rolecall._internal.contract.satisfiable import refuse_if_unsatisfiable
from rolecall._internal.contract.selector import Selector, is_bare, kinds_of
from rolecall._internal.contract.view import YES
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fold, is_glob
from rolecall._internal.yaml_files import Place
from rolecall.run import Message, Run

_ROUNDS = 3  # how many a loop gets if neither `count` nor the budget bounds it


@dataclass(eq=False)
class Turn:
    role: str
    type: str | None
    demands: list[SelectorSpec]  # what its message must fit
    edges: list["Edge"] = field(default_factory=list)  # the last has no condition
    most: int | None = None  # how often it may be taken
    vetoes: list[tuple["Turn", SelectorSpec]] = field(default_factory=list)  # it may not come once one of these has
    delivers: OutputSpec | None = None


@dataclass(eq=False)
class Edge:
    when: SelectorSpec | None
    to: Turn | None  # None is the end
    is_back: bool = False
    most_before: int | None = None  # turns that may have been taken, so that the rest still fits into the budget


class Taken(NamedTuple):
    turn: Turn
    message: Message


class Rejected(Exception):
    """The work cannot be finished within the contract."""


class Machine:
    """Raises RolecallError for a contract that no Run can satisfy."""

    def __init__(self, contract: Contract, owner_opens: bool = False) -> None:
        """With `owner_opens`, a final owner whose only turn is the closing one gets the first as well."""
        refuse_if_unsatisfiable(contract)
        self._contract, self._spec, self._names = contract, contract._spec, contract._role_names
        self._declared = DeclaredNames(self._spec, contract._document)
        self.notes: list[str] = []  # what of the contract it leaves out
        self._closing: Turn | None = None  # the final owner's, if `order` does not end with one
        self.turns = self._main_line()
        following: dict[Turn, Turn | None] = dict(zip(self.turns, [*self.turns[1:], None], strict=True))
        for turn in self.turns:  # `_edges` adds the turns that only an edge leads to
            turn.edges = list(self._edges(turn, following))
        self._add_missing_roles()
        self.turns = self._reached(self.turns[0], [], [])
        if owner_opens:
            self._add_opening()
        for turn in self.turns:
            self._add_rules(turn)
        self.most_turns = self._spec.budget.turns if self._spec.budget else None
        self._bound_loops()

    def after(self, taken: Sequence[Taken]) -> Turn | None:
        """The next turn, or None at the end. Raises Rejected."""
        turn, message = taken[-1]
        edge = next(each for each in turn.edges if each.when is None or self.fits(each.when, message))
        if (target := edge.to) is None:
            return None
        if target.most is not None and sum(each.turn is target for each in taken) >= target.most:
            raise Rejected(f"{target.type or target.role} may come only {target.most} times")
        if edge.most_before is not None and len(taken) > edge.most_before:
            raise Rejected(f"another round would take more than {self.most_turns} turns")
        for source, when in target.vetoes:
            if any(each.turn is source and self.fits(when, each.message) for each in taken):
                raise Rejected(f"{source.type or source.role} rules out {target.type or target.role}")
        return target

    def fits(self, spec: SelectorSpec, message: Message) -> bool:
        (view,) = self._contract._view_events(Run(events=[message]))
        return Selector(spec, (), self._declared).test(view) == YES

    def _is_about(self, spec: SelectorSpec, turn: Turn) -> bool:
        """Whether its `type` and `from` let it pick that turn."""
        is_of_type = not spec.type or fold(turn.type or "") in map(fold, spec.type)
        is_from = not spec.sender or any(self._names.means(name, turn.role) for name in spec.sender)
        return kinds_of(spec) == {"message"} and is_of_type and is_from

    def _turn_for(self, spec: SelectorSpec, place: Place) -> Turn:
        entries = {fold(name): (name, entry) for name, entry in (self._spec.messages or {}).items()}
        name, entry = entries.get(fold(spec.type[0]), (spec.type[0], None)) if spec.type else (None, None)
        senders = [each for each in spec.sender or (entry and entry.sender) or () if not is_glob(each)]
        if not senders:
            document = self._contract._document
            where = f"{document.source}:{document.line(place)}"
            raise RolecallError(f"{where}: the contract does not say who sends {name or 'this'}; give it a `from`")
        role = self._names.resolve(senders[0])
        return Turn(role if role in self._names.roles else senders[0], name, [spec, entry] if entry else [spec])

    def _main_line(self) -> list[Turn]:
        """Each message in `order`. Without one, each role once, with the final owner last."""
        spec, owner = self._spec, self._names.resolve(self._spec.final_owner or "")
        items = [(n, item) for n, item in enumerate(spec.order or ()) if kinds_of(item) == {"message"}]
        line = [self._turn_for(item, ("order", n)) for n, item in items]
        if not line:
            roles = [name for name, role in (spec.roles or {}).items() if not role.optional]
            line = [self._turn_of(role) for role in sorted(roles, key=lambda role: role == owner)]
        elif owner in self._names.roles and not self._names.means(owner, line[-1].role):
            self._closing = Turn(owner, None, [])  # `order` has only first appearances
            line.append(self._closing)
        if not line:
            source = self._contract._document.source
            raise RolecallError(f"{source}: the contract has no order and no roles, so nobody has a turn")
        return line

    def _turn_of(self, role: str) -> Turn:
        """It has a type if the role sends only one."""
        entries: dict[str, MessageSpec] = self._spec.messages or {}
        own = [
            name for name, entry in entries.items() if any(self._names.means(each, role) for each in entry.sender or ())
        ]
        return Turn(role, own[0], [entries[own[0]]]) if len(own) == 1 else Turn(role, None, [])

    def _edges(self, turn: Turn, following: dict[Turn, Turn | None]) -> Iterator[Edge]:
        branches = {*map(fold, (self._spec.outputs and self._spec.outputs.branches) or ())}
        # Nothing is left to close if the final owner has just spoken, or if the turn must pick a branch.
        needs_closing = not (self._closing and self._closing.role == turn.role)
        for number, rule in enumerate(self._spec.rules):
            if rule.each and rule.next and self._is_about(rule.each, turn) and kinds_of(rule.next) == {"message"}:
                if not (rule.next.type or rule.next.sender):
                    continue
                target = next((each for each in self.turns if self._is_about(rule.next, each)), None)
                if target is None:
                    self.turns.append(target := self._turn_for(rule.next, ("rules", number, "next")))
                    following[target] = following[turn]
                needs_closing &= fold(target.type or "") not in branches or fold(turn.type or "") in branches
                yield Edge(None if is_bare(rule.each) else rule.each, target)
                if is_bare(rule.each):
                    return
        yield Edge(None, following[turn] if needs_closing or following[turn] is not self._closing else None)

    def _add_missing_roles(self) -> None:
        """One that must act, and that nothing leads to, speaks before the last turn of the main line."""
        for name, role in (self._spec.roles or {}).items():
            if any(turn.role == name for turn in self.turns):
                continue
            if role.optional:
                self.notes.append(f"no edge leads to {name}, so it has no turn; an each/next rule would make one")
                continue
            *before, last = self._default_path()
            self.turns.append(new := self._turn_of(name))
            if self._spec.final_owner and before:
                new.edges, before[-1].edges[-1].to = [Edge(None, last)], new
            elif self._spec.final_owner:
                new.edges = [Edge(None, last)]
                self.turns.insert(0, self.turns.pop())
            else:
                new.edges, last.edges[-1].to = [Edge(None, last.edges[-1].to)], new

    def _add_opening(self) -> None:
        """It is left out where the contract says more of the owner's turns than that one comes last."""
        owner, budget = self._names.resolve(self._spec.final_owner or ""), self._spec.budget
        own = [turn for turn in self.turns if turn.role == owner]
        if len(own) != 1 or own[0] is self.turns[0] or own[0].demands or len(own[0].edges) > 1:
            return
        subjects = [rule.each or rule.count or rule.never for rule in self._spec.rules]
        if any(subject and self._is_about(subject, own[0]) and subject.sender for subject in subjects):
            return
        if not (budget and budget.turns is not None and budget.turns <= len(self._default_path())):
            self.turns.insert(0, Turn(owner, None, [], [Edge(None, self.turns[0])]))

    def _default_path(self) -> list[Turn]:
        path = [self.turns[0]]
        while (turn := path[-1].edges[-1].to) and turn not in path:
            path.append(turn)
        return path

    def _reached(self, turn: Turn, path: list[Turn], done: list[Turn]) -> list[Turn]:
        """Each before those that it leads on to. It marks the edges that go back."""
        for edge in reversed(turn.edges):
            edge.is_back = edge.to in (*path, turn)
            if edge.to and not edge.is_back and edge.to not in done:
                self._reached(edge.to, [*path, turn], done)
        done.insert(0, turn)
        return done

    def _add_rules(self, turn: Turn) -> None:
        for rule in self._spec.rules:
            subject = rule.each or rule.count or rule.never
            if not (subject and self._is_about(subject, turn)):
                continue
            # Where the work may be rejected, a rule against some wording of the last turn rules that turn out.
            is_last = all(edge.to is None for edge in turn.edges)
            if not (is_bare(subject) or (rule.after and is_last and "rejected" in (self._spec.stop or ()))):
                continue
            if rule.must:
                turn.demands.append(rule.must)
            elif rule.most is not None:
                turn.most = min(rule.most, turn.most or rule.most)
            elif rule.after and not rule.same:
                turn.vetoes += [(each, rule.after) for each in self.turns if self._is_about(rule.after, each)]
        if outputs := self._spec.outputs:
            branches = {fold(name): wanted for name, wanted in (outputs.branches or {}).items()}
            later = turn.edges[-1].to
            if fold(turn.type or "") in branches and later and later is not self._closing:
                self.notes.append(f"after the branch {turn.type} comes {later.type or later.role}, as `order` has it")
            is_last = any(edge.to is None for edge in turn.edges)
            turn.delivers = branches.get(fold(turn.type or "")) or (outputs.fallback if is_last else None)
            choices = [
                edge.when for edge in turn.edges if edge.when and edge.to and fold(edge.to.type or "") in branches
            ]
            if choices and not turn.delivers and turn.edges[-1].to is None:  # it must pick a branch
                turn.demands.append(SelectorSpec.model_construct(any_of=choices))

    def _bound_loops(self) -> None:
        longest: dict[Turn | None, int] = {None: 0}
        for turn in reversed(self.turns):
            longest[turn] = 1 + max((longest[edge.to] for edge in turn.edges if not edge.is_back), default=0)
        loops = [(turn, edge) for turn in self.turns for edge in turn.edges if edge.is_back and edge.to]
        for turn, edge in loops:
            assert edge.to
            if self.most_turns is not None:
                edge.most_before = self.most_turns - longest[edge.to]
            elif turn.most is None and edge.to.most is None:
                edge.to.most = _ROUNDS
                self.notes.append(
                    f"nothing bounds the loop to {edge.to.type or edge.to.role}, so it gets {_ROUNDS} rounds"
                )
