"""The calls in a journal that wait for a person, and what that person's answer adds to it."""

from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.storage import Entry, History, Journal


def waiting_calls(history: History, run: str) -> list[Entry]:
    """What `runs list` shows, and `runs approve` decides."""
    return [
        {"call": key, "for": state.waits_for, **{name: state.call[name] for name in ("role", "tool", "arguments")}}
        for key, state in history.tools.items()
        if state.waits_for and state.call["run"] == run
    ]


def answer(journal: Journal, history: History, waiting: Entry, decision: str, by: str, result: str | None) -> str:
    """Writes the answer to one of `waiting_calls`, and returns what it means."""
    entry = history.tools[waiting["call"]].call | {"by": by}
    if waiting["for"] == "approval":
        if result is not None:
            raise RolecallError(f"--result is for a call that has started, and {waiting['tool']} has not")
        entry |= {"kind": "decision", "decision": decision}
        meaning = f"is {decision}"
    elif decision == "approved" and result is None:
        entry, meaning = entry | {"kind": "again"}, "will run again"
    else:
        told = "A person says that this call did not complete." if result is None else result
        entry |= {"kind": "result", "status": "error" if result is None else "ok", "content": told}
        meaning = "is recorded as failed" if result is None else "is recorded as done"
    journal.append(entry)
    history.take(entry)
    return f"{waiting['role']}'s call of {waiting['tool']} {meaning}"
