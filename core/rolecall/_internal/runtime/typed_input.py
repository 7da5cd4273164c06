"""What a person types at `input()`."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.journal.entries import JournalledInput
from rolecall._internal.runtime.pauses import run_blocking, sleep_through
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.shared_run import end_shared_run
from rolecall._internal.values import clean
from rolecall.run import Approval, Message

_MOST_INPUTS_AFTER_ERROR = 5


@dataclass
class Typed:
    """A context in which an adapter collects what is typed."""

    lines: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Review:
    """A context in which the framework asks whether an answer will do, and Enter means yes."""

    is_approval: bool = True  # False if the adapter records what is decided


class KeptAsking(BaseException):
    """Ends a loop around `input()` that catches every `Exception`. Its cause is the error that the app ignored."""


def install(patches: Patches) -> None:
    patches.wrap(builtins, "input", _input)


def _input(wrapped: Callable[..., str], instance: None, args: Any, kwargs: Any) -> str:
    if (scope := current()) is None:
        return wrapped(*args, **kwargs)
    _end_if_stuck(scope)
    if not (scope.runs or scope.in_tool):
        for session in scope.sessions:
            if session.owners.get("thread") and not session.open_calls:  # a question about an open call is no new turn
                end_shared_run(session)
    return run_blocking(ask(scope, str(args[0]) if args else "", lambda: wrapped(*args, **kwargs)))


def _end_if_stuck(scope: Scope) -> None:
    """Where a person really types, the app waits for them, and may go on."""
    session = scope.sessions[-1]
    error = session.errors[0] if session.errors and scope.backend.offline else scope.halted
    if error is None:
        session.inputs_since_error = 0
        return
    session.inputs_since_error += 1
    if session.inputs_since_error > 2 * _MOST_INPUTS_AFTER_ERROR and (outermost := scope.sessions[0]).on_stuck:
        outermost.on_stuck()
    if session.inputs_since_error > _MOST_INPUTS_AFTER_ERROR:
        raise KeptAsking(str(error)) from error


async def ask(scope: Scope, prompt: str, read: Callable[[], str]) -> str:
    """What the person types: from the journal or the backend if they have it, or else from `read`."""
    entry = scope.checkpoint and JournalledInput(scope.checkpoint, scope.role, prompt, scope.journalled)
    try:
        if entry:
            await sleep_through(entry.waits(lambda: scope.halted))
        scope.raise_if_halted()
        scripted = scope.backend.typed(prompt)  # also when the journal answers, so that the script moves on
        text = entry.resume() if entry else None
        if text is None:
            text = clean(read()) if scripted is None else scripted
            if entry:
                entry.answered(text)
                if failure := await scope.committed():
                    raise failure
    except RolecallError as error:
        if not scope.halted:
            scope.fail(error)
        raise
    scope.backend.observe_typed(text, scope.in_recorded_tool)
    if typed := scope.context(Typed):
        typed.lines.append(text)
    review = scope.context(Review)
    is_review = review is not None and review.is_approval
    if scope.role != "user" and (text.strip() or not is_review):  # an agent that stands for the person speaks itself
        message = Message(sender="user", recipient=scope.role if scope.role != "system" else "team", content=text)
        scope.record(message)
        if not scope.runs:
            for session in scope.sessions:
                session.add_typed(message)
    if is_review:
        scope.record(Approval(decision="rejected" if text.strip() else "approved", role=scope.role, by="user"))
    return text
