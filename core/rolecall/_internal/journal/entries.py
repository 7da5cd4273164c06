"""What the journal keeps of a model request, of typed input and of a tool call, and what each is told on a resume.

The keys of the entries are a stored format: add keys, and never change one.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

from rolecall._internal.backends.backend import Backend
from rolecall._internal.errors import RolecallError
from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.detect import APIS
from rolecall._internal.providers.exchange import Response, Usage
from rolecall._internal.values import clean, plain
from rolecall.run import Run, ToolCall, _AnyEvent, _Status

if TYPE_CHECKING:  # they import the store's libraries, which a capture without a store does not pay for
    from rolecall._internal.journal.checkpoint import Checkpoint
    from rolecall._internal.journal.storage import Entry, ToolState

_Stopped = Callable[[], object]  # whether there is no point in waiting any longer


class JournalledTool:
    def __init__(
        self, checkpoint: Checkpoint, call: ToolCall, run: str | None, within: Sequence[JournalledTool]
    ) -> None:
        self._checkpoint, self._call = checkpoint, call
        # By the framework's name for the tool, which is the only one that older journals know.
        self.id = checkpoint.tool_id(call.role or "system", call.alias or call.tool, call.arguments)
        called = {"role": call.role or "system", "tool": call.tool, "arguments": call.arguments}
        self._entry = {"id": self.id, "run": run, "within": _ids(within), **called}
        self._events: list[_AnyEvent] = []
        self.is_open = False  # its start is in the journal, and its end must follow
        self.has_inner_work = False  # which a halt may have cut short

    @property
    def state(self) -> ToolState | None:
        return self._checkpoint.tool(self.id)

    def waits(self, stopped: _Stopped) -> Iterator[float]:
        return self._checkpoint.waits(lambda: bool(self.state), stopped, self._entry)

    def decision(self) -> tuple[str, str] | None:
        """What a person has decided about it, and who."""
        state = self.state
        if not (state and state.decision):
            return None
        decision = state.decision["decision"]
        # A mask lets a call with other arguments find this decision.
        if decision == "approved" and not state.result and state.decision["arguments"] != self._call.arguments:
            raise RolecallError(
                f"the app has diverged from its journal: {self._call.tool} was approved with other arguments"
            )
        return decision, state.decision["by"]

    def decided(self, decision: str, by: str) -> None:
        self._write("decision", decision=decision, by=by)

    def asked(self) -> None:
        self._write("asked")

    def resume(self, backend: Backend) -> ToolOutcome | None:
        """How it ended before the run was resumed. The backend moves past what it asked then."""
        if (state := self.state) is None:
            return None
        for entry in self._checkpoint.use_tool(state):
            if entry["kind"] == "model":
                backend.skip(
                    Request(APIS[entry["api"]], Caller(entry["role"]), "", entry["request"]), entry["response"]
                )
            elif entry["kind"] == "typed":
                backend.typed("")
            else:
                backend.tool_result([entry["tool"]], is_agent=False)
        return ToolOutcome(state.result, self._checkpoint) if state.result else None

    @property
    def is_in_doubt(self) -> bool:
        """It has started before, and nobody knows whether it finished."""
        return self.state is not None and self.state.waits_for == "result"

    def started(self) -> None:
        self._write("start")
        self.is_open = True
        self._checkpoint.running_tools.add(self.id)

    def stopped_running(self) -> None:
        self._checkpoint.running_tools.discard(self.id)

    def happened_inside(self, event: _AnyEvent | None) -> None:
        """None stands for a model request, which may never become an event."""
        self.has_inner_work = True
        self._events += [event] if event else []

    def will_start_again(self) -> None:
        self._write("again")

    def ended(self, status: _Status, content: str, error: Exception | None, team_failed: bool, value: Any) -> None:
        events = [event.model_dump(mode="json") for event in self._events]
        raised = error and {"module": type(error).__module__, "name": type(error).__name__, "args": plain(error.args)}
        more = {"events": events, "raises": error is not None, "error": raised, "team_failed": team_failed}
        self._write("result", status=status, content=content, value=value, **more)

    def _write(self, kind: str, **more: Any) -> None:
        self._checkpoint.write({"kind": kind, **self._entry, **more})


class ToolOutcome:
    """A tool call's end, as the journal has it."""

    def __init__(self, entry: Entry, checkpoint: Checkpoint) -> None:
        self._entry, self._clock = entry, checkpoint.clock
        self.status: _Status = entry["status"]
        self.content: str = entry["content"]
        self.value = entry.get("value")  # what the adapter kept beside the text
        self.team_failed = bool(entry.get("team_failed"))

    def replay_events(self) -> list[_AnyEvent]:
        """What happened inside it. The clock moves on to its end."""
        self._clock.catch_up(self._entry)
        return [event.model_copy(update={"at": None}) for event in Run(events=self._entry.get("events", [])).events]

    @property
    def error(self) -> Exception | None:
        """What it raised. The app may catch it by type and tell its model, so it is of that type where possible."""
        if not self._entry.get("raises"):
            return None
        raised = self._entry.get("error") or {}
        kind: Any = getattr(sys.modules.get(raised.get("module", "")), raised.get("name", ""), None)
        with suppress(Exception):
            if issubclass(kind, Exception) and str(error := kind(*raised["args"])) == self.content:
                return error  # type: ignore[no-any-return]
        return RolecallError(self.content)


class JournalledRequest:
    def __init__(self, checkpoint: Checkpoint, request: Request, within: Sequence[JournalledTool]) -> None:
        self._checkpoint, self._request = checkpoint, request
        self._id = checkpoint.model_id(request.role, request.body)
        asked = {"role": request.role, "api": request._api.name, "request": request.body}
        self._entry = {"kind": "model", "id": self._id, "within": _ids(within), **asked}

    def waits(self, stopped: _Stopped) -> Iterator[float]:
        return self._checkpoint.waits(lambda: self._checkpoint.has_answer(self._id), stopped, self._entry)

    def resume(self, backend: Backend) -> Response | None:
        """The answer that it got before. The backend moves past its own."""
        if (entry := self._checkpoint.answer(self._id)) is None:
            return None
        backend.skip(self._request, entry["response"])
        return self._request._api.respond(self._request, entry["response"], Usage(*entry["usage"]))

    def answered(self, payload: Any, usage: Usage) -> None:
        self._checkpoint.write(self._entry | {"response": payload, "usage": astuple(usage)})


class JournalledInput:
    def __init__(self, checkpoint: Checkpoint, asker: str, prompt: str, within: Sequence[JournalledTool]) -> None:
        self._checkpoint, self._id, self._prompt = checkpoint, f"typed by {asker}", prompt
        self._entry = {"kind": "typed", "id": self._id, "role": "user", "within": _ids(within)}

    def waits(self, stopped: _Stopped) -> Iterator[float]:
        return self._checkpoint.waits(lambda: self._checkpoint.has_answer(self._id), stopped, self._entry)

    def resume(self) -> str | None:
        return self._checkpoint.typed(self._id, self._prompt)

    def answered(self, text: str) -> None:
        self._checkpoint.write(self._entry | {"text": text, "prompt": clean(self._prompt)})


def _ids(calls: Sequence[JournalledTool]) -> list[str]:
    return [call.id for call in calls]
