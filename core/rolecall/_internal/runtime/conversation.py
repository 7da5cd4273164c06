"""A capture's Runs in their thread, and what the contract's rules remember of the others for each."""

from collections.abc import Sequence

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.thread_state import MissingRun, ThreadState
from rolecall._internal.errors import RolecallError
from rolecall.run import Run


def thread_name(given: object) -> str | None:
    """A chat's id may well be a number or a UUID. An empty one would leave each turn to itself, unnoticed."""
    if given is not None and not str(given).strip():
        raise RolecallError("the thread is empty; give the conversation's id, or no thread")
    return None if given is None else str(given)


def thread_hint(contract: Contract, runs: Sequence[Run]) -> list[str]:
    """For several Runs that may be a chat, under a rule that would then look at all of them."""
    if not contract._per_thread or len(runs) < 2 or any(run.thread for run in runs):
        return []
    return [
        f"{contract._per_thread[0].title} looked at each of the {len(runs)} Runs alone; if they are the "
        "turns of one conversation, name it with --thread (thread=), and if not, give the rule `per: run`"
    ]


class Conversation:
    """Use it under the capture's lock. A state stays the same object for as long as it is true."""

    def __init__(self, contract: Contract, state: ThreadState, stored: Sequence[Run | MissingRun]) -> None:
        """`stored` are the Runs that follow `state`. A resumed Run takes the place of the one with its id."""
        self._contract, self._runs = contract, list(stored)
        self._positions = {run.id: n for n, run in enumerate(stored) if isinstance(run, Run)}
        self._states = [state]  # before each of the first so many Runs
        self._of_all_others: dict[int, ThreadState] = {}

    def add(self, run: Run) -> None:
        position = self._positions.setdefault(run.id, len(self._runs))
        self._runs[position : position + 1] = [run]
        self.changed(run)

    def changed(self, run: Run) -> None:
        if (position := self._positions.get(run.id)) is not None:
            del self._states[position + 1 :]
            self._of_all_others = {n: state for n, state in self._of_all_others.items() if n == position}

    def take_back(self, run: Run) -> None:
        self.add(Run(id=run.id, events=[]))

    def before(self, run: Run) -> ThreadState:
        """A Run that is not in the thread comes after all that are."""
        position, states = self._positions.get(run.id, len(self._runs)), self._states
        while len(states) <= position:
            states.append(self._contract._state_after(states[-1], [self._runs[len(states) - 1]]))
        return states[position]

    def of_all_others(self, run: Run) -> ThreadState | None:
        """None unless some began after this one: while it waited for a person, or beside it in one capture."""
        position = self._positions.get(run.id, len(self._runs))
        if position + 1 < len(self._runs) and position not in self._of_all_others:
            self._of_all_others[position] = self._contract._state_after(self.before(run), self._runs[position + 1 :])
        return self._of_all_others.get(position)
