"""What an app is given when it starts, turn by turn, and which way in was taken."""

import asyncio
import inspect
import tempfile
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.kit.task import Task
from rolecall._internal.runner.job import Job, Observer
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.shared_run import end_shared_run
from rolecall._internal.values import shorten


@dataclass
class Turn:
    """One input. The observer is told of it when its text is first put into something of the app's."""

    text: str
    observer: Observer | None
    session: Session
    is_first: bool = False
    is_second_session: bool = False
    uses: int = 0

    @property
    def task(self) -> Task:
        return Task(self.text, self._on_use)

    def _on_use(self) -> None:
        self.uses += 1
        if self.uses == 1 and not self.is_first:
            end_shared_run(self.session)
        if self.is_second_session:  # another user's
            self.session.owners = self.session.owners | {"thread": None}
        if self.observer and self.uses == 1:
            self.observer.turn_begins(self.text, self.is_second_session)


class Entry:
    def __init__(self, job: Job, session: Session, patches: Patches) -> None:
        app, observer = job.app, job.observer
        self.may_approve = bool(observer or job.access.isolate)  # elsewhere, what a person holds back would happen
        self.arguments, self.patches, self.warn = app.arguments, patches, session.warn
        self.failures = app.failures
        self.has_more_to_give = False  # whether another start would give it arguments that this one has not
        self.roots: list[Path] = []  # the folders that it may be meant to run in
        self.is_offline = session.backend.sealed
        self._session, self._observer = session, observer
        self._turns = [Turn(text, observer, session, n == 0) for n, text in enumerate(app.inputs)]
        self.second_session = (
            None if app.second_session is None else Turn(app.second_session, observer, session, is_second_session=True)
        )
        self.input = next(iter(app.inputs), None)  # only with it do we look for a team that the app does not start
        self.taken: str | None = None  # what we started, in words
        self.takes_input = False  # whether that had a place for the input
        self.tried: dict[str, str] = {}  # what we started in vain, each with what the app said to it
        self.served: list[Any] = []  # the web apps, pages and teams that the app has asked a server to run

    def first_turn(self, what: str) -> Turn:
        if not self._turns:
            raise RolecallError(f"{what} needs something to work on: give it with --input TEXT-OR-JSON")
        self.taken = what
        return self._turns[0]

    @property
    def later_turns(self) -> list[Turn]:
        return self._turns[1:] if self.takes_input else []

    @property
    def turns_given(self) -> int:
        """With the second session's."""
        given = [turn for turn in (*self._turns, self.second_session) if turn and turn.uses]
        return len(given) if self.takes_input else 0

    @property
    def unused(self) -> list[str]:
        """The options whose text the app had no place for. The first input is not among them."""
        options = ["a further --input"] if any(not turn.uses for turn in self._turns[1:]) else []
        if self.second_session and not self.second_session.uses:
            options.append("--second-session")
        return options

    def gave(self, kind: Literal["returned", "shown", "responded"], value: Any) -> None:
        if self._observer:
            self._observer.turn_gave(kind, value)

    def failed(self, outcome: str = "") -> None:
        """What was last started has run no team."""
        if self.taken:
            self.tried[self.taken] = shorten(outcome, 100) or self.tried.get(self.taken, "")
        self.taken, self.takes_input = None, False

    def has_run_team(self) -> bool:
        return bool(self._session.sure_runs)

    def is_team_running(self) -> bool:
        return self._session.is_busy

    def paused_state(self) -> dict[str, Any] | None:
        """The latest team's state, if it has stopped to ask a person."""
        runs = [live.run for live in self._session.runs]
        return (runs[-1].state or {}) if runs and runs[-1].stop.reason == "needs_human" else None

    def progress(self) -> int:
        """A number that grows whenever a team starts or does something."""
        return sum(1 + len(live.run.events) for live in self._session.sure_runs)

    def finish(self, result: Any) -> Any:
        """Runs what a call has handed back unfinished. All turns share one loop, since a team may be bound to it."""
        if inspect.isawaitable(result):
            return self._runner.run(_awaited(result))
        if inspect.isasyncgen(result):
            return self._runner.run(_drained(result))
        return list(result) if inspect.isgenerator(result) else result

    @cached_property
    def scratch(self) -> str:
        """A folder for made-up files, which is thrown away."""
        return self.patches.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))

    @cached_property
    def _runner(self) -> asyncio.Runner:
        return asyncio.Runner()

    def close(self) -> None:
        if "_runner" in vars(self):
            self._runner.close()


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


async def _drained(items: Any) -> list[Any]:
    return [item async for item in items]
