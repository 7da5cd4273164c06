"""What the journal keeps of a model request, of typed input and of a tool call, and what each is told on a resume.

The keys of the entries are a stored format: add keys, and never change one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.errors import RolecallError
from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.detect import APIS
from rolecall._internal.providers.exchange import Response
from rolecall._internal.values import clean
from rolecall.run import ToolCall

if TYPE_CHECKING:  # they import the store's libraries, which a capture without a store does not pay for
    from rolecall._internal.journal.checkpoint import Checkpoint
    from rolecall._internal.journal.history import Entry, ToolState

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
        self.is_open = False  # its start is in the journal, and its end must follow
        self.has_inner_work = False  # a model request, which a halt may have cut short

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
        inner = self._checkpoint.use_tool(state)
        if not (backend.replays_tools or backend is self._checkpoint.earlier_backend):
            for entry in inner:
                self._skip(backend, entry)
        return ToolOutcome.load(state.result) if state.result else None

    def _skip(self, backend: Backend, entry: Entry) -> None:
        if entry["kind"] == "model":
            body = self._checkpoint.history.request(entry)
            request = Request(APIS[entry["api"]], Caller(entry["role"], otherwise="system"), "", body)
            backend.skip(request, entry["response"])
        elif entry["kind"] == "typed":
            backend.typed("")
        else:
            backend.tool_result(ToolCall(role=entry["role"], tool=entry["tool"], arguments=entry["arguments"]), False)

    def was_answered_by(self, backend: Backend) -> bool:
        return backend is self._checkpoint.earlier_backend and bool(self.state and self.state.result)

    @property
    def is_in_doubt(self) -> bool:
        """It has started before, and nobody knows whether it finished."""
        return self.state is not None and self.state.waits_for == "result"

    @property
    def was_settled(self) -> bool:
        """It has started before, or a person has rejected it."""
        if (state := self.state) is None:
            return False
        return bool(state.started or state.result or (state.decision and state.decision["decision"] == "rejected"))

    def started(self) -> None:
        self._write("start")
        self.is_open = True
        self._checkpoint.running_tools.add(self.id)

    def may_have_run(self) -> None:
        """Under a release that did not journal such a call. It then waits for a person, as one that was cut off."""
        if self.state is None:
            self._write("start")

    def stopped_running(self) -> None:
        self._checkpoint.running_tools.discard(self.id)

    def will_start_again(self) -> None:
        self._write("again")

    def ended(self, outcome: ToolOutcome) -> None:
        self._write("result", **outcome.dump())

    def catch_up(self) -> None:
        """Moves the clock on to when it ended before the run was resumed."""
        self._checkpoint.clock.catch_up((self.state and self.state.result) or {})

    def _write(self, kind: str, **more: Any) -> None:
        self._checkpoint.write({"kind": kind, **self._entry, **more})


class JournalledRequest:
    def __init__(self, checkpoint: Checkpoint, request: Request, within: Sequence[JournalledTool]) -> None:
        self._checkpoint, self._request = checkpoint, request
        self._id = checkpoint.model_id(request.role, request._identity)
        if checkpoint.replaying and (other := request._caller.otherwise) and not checkpoint.has_answer(self._id):
            earlier = checkpoint.model_id(other, request._identity)
            self._id = earlier if checkpoint.has_answer(earlier) else self._id
        asked = {"role": request.role, "api": request._api.name, "request": request._identity}
        self._entry = {"kind": "model", "id": self._id, "within": _ids(within), **asked}
        self.is_from_old_journal = False  # of version 2 or before, which has only the tools that a framework ran

    def waits(self, stopped: _Stopped) -> Iterator[float]:
        return self._checkpoint.waits(lambda: self._checkpoint.has_answer(self._id), stopped, self._entry)

    def resume(self, backend: Backend) -> Response | None:
        """The answer that it got before. The backend moves past its own."""
        if (entry := self._checkpoint.answer(self._id)) is None:
            return None
        self.is_from_old_journal = "request" in entry
        if backend is not self._checkpoint.earlier_backend:
            backend.skip(self._request, entry["response"])
        return self._request._api.respond(self._request, entry["response"])

    def answered(self, payload: Any) -> None:
        self._checkpoint.write(self._entry | {"response": payload})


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
