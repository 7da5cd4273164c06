"""What an app is given when it starts, and which way in was taken."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.kit.task import Task


@dataclass
class Entry:
    arguments: tuple[str, ...]
    input: str | None  # text or JSON. Only with it do we look for a team that the app does not start itself.
    has_run_team: Callable[[], bool]
    is_team_running: Callable[[], bool]
    warn: Callable[[str], None]
    taken: str | None = None  # what we started with the input, in words
    served: list[Any] = field(default_factory=list)  # the web apps that the app has asked a server to run

    def task(self, what: str) -> Task:
        if self.input is None:
            raise RolecallError(f"{what} needs something to work on: give it with --input TEXT-OR-JSON")
        self.taken = what
        return Task(self.input)


def finish(result: Any) -> Any:
    """Runs what a call has handed back unfinished."""
    if inspect.isawaitable(result):
        return asyncio.run(_awaited(result))
    if inspect.isasyncgen(result):
        return asyncio.run(_drained(result))
    return list(result) if inspect.isgenerator(result) else result


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


async def _drained(items: Any) -> list[Any]:
    return [item async for item in items]
