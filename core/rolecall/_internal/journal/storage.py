"""The journal: a job's true model replies, tool results and typed input, encrypted under a key kept elsewhere."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from rolecall._internal.errors import RolecallError
from rolecall._internal.store.database import Database
from rolecall._internal.store.leases import Lease
from rolecall._internal.store.schema import journal, runs

Entry = dict[str, Any]
_ADD = journal.insert()


def _key(create: bool) -> tuple[bytes, str]:
    """The key, and where it is."""
    if secret := os.environ.get("ROLECALL_JOURNAL_KEY"):
        return hashlib.sha256(secret.encode()).digest(), "ROLECALL_JOURNAL_KEY"
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "rolecall", "journal.key")
    try:
        if create and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(os.urandom(8).hex())
            with open(os.open(draft, os.O_CREAT | os.O_WRONLY, 0o600), "w") as file:
                file.write(os.urandom(32).hex())
                file.flush()
                os.fsync(file.fileno())
            try:
                os.link(draft, path)  # of several processes that make one, the first wins
            except FileExistsError:
                pass
            finally:
                draft.unlink()
        return hashlib.sha256(path.read_bytes().strip()).digest(), str(path)
    except OSError as error:
        cause = f"cannot get the journal's key: {error.strerror}; restore the file, or set ROLECALL_JOURNAL_KEY"
        raise RolecallError(f"{path}: {cause}") from None


@dataclass
class ToolState:
    """What the journal knows of one call."""

    call: Entry  # id, run, role, tool, arguments, within
    decision: Entry | None = None  # a person's, on whether it may run at all
    asked: bool = False
    started: bool = False  # and nobody has said since what to do about it
    result: Entry | None = None

    @property
    def waits_for(self) -> str | None:
        if self.started and not self.result:
            return "result"
        return "approval" if self.asked and not self.decision else None


@dataclass
class History:
    job: Entry
    answers: list[Entry] = field(default_factory=list)  # of models and of the user
    tools: dict[str, ToolState] = field(default_factory=dict)
    marks: dict[str, str | None] = field(default_factory=dict)  # where a framework's own state stood at first

    @property
    def is_of_gate(self) -> bool:
        return "gate" in self.job

    def take(self, entry: Entry) -> None:
        kind = entry["kind"]
        if kind in ("model", "typed"):
            self.answers.append(entry)
            return
        if kind == "mark":
            self.marks[entry["id"]] = entry["value"]
            return
        state = self.tools.setdefault(entry["id"], ToolState(entry))
        state.asked = state.asked or kind == "asked"
        state.started = kind == "start" or (state.started and kind != "again")
        state.decision = entry if kind == "decision" else state.decision
        state.result = entry if kind == "result" else state.result


def read_history(database: Database, job: str) -> History | None:
    """None for a job that has finished."""
    with database.reading() as connection:
        query = sa.select(journal.c.sealed).where(journal.c.job == job).order_by(journal.c.number)
        rows = list(connection.scalars(query))
    if not rows:
        return None
    key, where = _key(create=False)
    try:
        first, *rest = (json.loads(AESGCM(key).decrypt(row[:12], row[12:], job.encode())) for row in rows)
    except (InvalidTag, ValueError):
        cause = f"its journal is damaged, or the key in {where} is not the one that wrote it"
        raise RolecallError(f"{database.name}: {cause}") from None
    history = History(first)
    for entry in rest:
        history.take(entry)
    return history


class Journal:
    """Only the holder of its job's lease can write to it."""

    def __init__(self, lease: Lease, new: bool = False) -> None:
        self.lease, self.job = lease, lease.job
        self._cipher = AESGCM(_key(create=new)[0])

    def append(self, entry: Entry) -> None:
        """Returns once the entry is on disk."""
        if entry.get("kind") == "start" and self.lease.process != os.getpid():
            raise RolecallError(f"a forked process may not call {entry['tool']}: its parent goes on with the same Run")
        nonce = os.urandom(12)
        sealed = nonce + self._cipher.encrypt(nonce, json.dumps(entry).encode(), self.job.encode())
        with self.lease.writing() as connection:
            connection.execute(_ADD, {"job": self.job, "sealed": sealed})

    def history(self) -> History | None:
        return read_history(self.lease.database, self.job)

    def discard(self) -> None:
        """Nothing resumes a job that has finished, so its true values need not stay."""
        if self.lease.process != os.getpid():  # it is for a forked child's parent to say
            return
        with self.lease.writing() as connection:
            connection.execute(journal.delete().where(journal.c.job == self.job))
            connection.execute(runs.update().where(runs.c.job == self.job).values(waiting=None))
