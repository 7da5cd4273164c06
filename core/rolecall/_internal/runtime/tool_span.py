"""One tool call, from the decision whether it executes to its result."""

import asyncio
import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from rolecall._internal.errors import RolecallError
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.runtime.model_calls import pass_over
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import as_text, clean, parse_arguments
from rolecall._internal.waiting import Waiting
from rolecall.run import Approval, Message, Run, ToolCall, ToolResult, _Status

_numbers = itertools.count(1)


class _Refused(Exception):
    """Its text is what the agent is told."""


class ToolUse:
    """Call `start` or `astart`. If it has a `status` then, the tool must not execute: `content` is its result."""

    def __init__(
        self,
        scope: Scope,
        tool: str,
        arguments: Any,
        call_id: str | None = None,
        *,
        executes: bool = True,  # False if the framework answers by itself: no such tool, bad arguments, its cache
        is_agent: bool = False,  # its own calls are journalled, not its result
    ) -> None:
        self.scope = scope
        self.status: _Status | None = None
        self.content = ""
        self.raises = False  # whether an error was an exception, which some frameworks word differently
        self.call = ToolCall(
            role=scope.role,
            tool=clean(tool),
            call_id=call_id or f"call_{next(_numbers)}",
            arguments=parse_arguments(arguments),
        )
        self._executes, self._is_agent = executes, is_agent
        self._checkpoint, self._id = scope.checkpoint, ""
        self._journalled = self._started = False  # whether its start goes into the journal, and has
        self._events: list[Any] = []  # of what happens inside it

    def start(self) -> Self:
        for pause in self._begin():
            time.sleep(pause)
        return self

    async def astart(self) -> Self:
        for pause in self._begin():
            await asyncio.sleep(pause)
        return self

    def inside(self, caller: Caller | None = None, **notes: Any) -> Scope:
        """The scope in which the tool executes."""
        if self._started:
            notes |= {
                "within": (*self.scope.within, self._id),
                "logs": (*self.scope.notes.get("logs", ()), self._events),
            }
        return self.scope.but(caller, self.call.tool, **notes)

    def refuse(self, why: str) -> None:
        """Records a call that did not happen."""
        self.call.denied = True
        self.scope.record(self.call)
        self.finish("denied", why)

    def _begin(self) -> Iterator[float]:
        scope = self.scope
        try:
            needs_yes = self._ask_guard()
            self._journalled = bool(self._checkpoint) and not self._is_agent and (self._executes or needs_yes)
            if checkpoint := self._checkpoint:
                self._id = checkpoint.tool_id(scope.role, self.call.tool, self.call.arguments)
            if checkpoint and (needs_yes or self._journalled):
                yield from checkpoint.waits(
                    lambda: bool(checkpoint.tool(self._id)), lambda: scope.halted, self._entry("start")
                )
            with scope.lock:  # parallel calls must not each get the last one that a budget allows
                if self._ask_guard():
                    self._get_approval()
                    if self._ask_guard():
                        raise _Refused("Refused: this call needs a person's approval.")
                self._admit()
        except _Refused as refusal:
            self.refuse(str(refusal))
        except Waiting as waiting:
            self._approval("pending", None)
            scope.pause(waiting)
            self.status, self.content = "denied", str(waiting)
        except RolecallError as error:
            if not scope.halted:
                scope.fail(error)
            self.refuse(f"The run was stopped: {error}")

    def _ask_guard(self) -> bool:
        """Whether all that the call lacks is a person's yes."""
        self.call.at, self.call.parent = self.scope.now(), self.scope.parent
        found = self.scope.objections(self.call)
        self.scope.raise_if_halted()
        if refusal := next((each for each in found if each.code != "approval"), None):
            raise _Refused(f"Refused by the team's contract: {refusal.message}")
        return bool(found)

    def _get_approval(self) -> None:
        scripted = self.scope.backend.approval(f"{self.call.tool} {as_text(self.call.arguments)}")
        state = self._checkpoint.tool(self._id) if self._checkpoint else None
        if state and state.decision:
            decision, by = state.decision["decision"], state.decision["by"]
            # A mask lets a call with other arguments find this decision.
            if decision == "approved" and not state.result and state.decision["arguments"] != self.call.arguments:
                raise RolecallError(
                    f"the app has diverged from its journal: {self.call.tool} was approved with other arguments"
                )
        elif scripted:
            decision, by = scripted, "user"
            self._write("decision", decision=decision, by=by)
        elif self._checkpoint:
            self._write("asked")
            raise Waiting(f"{self.scope.role}'s call of {self.call.tool} waits for a person's approval")
        else:
            raise _Refused("Refused: this call needs a person's approval, and nobody is there to give it.")
        self._approval(decision, by)
        if decision != "approved":
            raise _Refused("Refused: a person rejected this call.")

    def _approval(self, decision: Any, by: str | None) -> None:
        call = self.call
        self.scope.record(Approval(decision=decision, role=call.role, tool=call.tool, call_id=call.call_id, by=by))

    def _admit(self) -> None:
        scope, checkpoint = self.scope, self._checkpoint
        canned = scope.backend.tool_result(self.call.tool, self._is_agent) if self._executes else None
        state = checkpoint.tool(self._id) if checkpoint and not self._is_agent else None
        inner = checkpoint.use_tool(state) if checkpoint and state else []
        if state and state.waits_for == "result":
            raise Waiting(
                f"{scope.role}'s call of {self.call.tool} started and has no result; a person must say if it ran"
            )
        if self._journalled and not (state and state.result) and not canned:
            self._write("start")
            self._started = True
        scope.record(self.call)
        if checkpoint and state and state.result:
            checkpoint.clock.catch_up(state.result)
            pass_over(scope, inner)
            for event in Run(events=state.result.get("events", [])).events:
                scope.record(event.model_copy(update={"at": None}))
            self.raises = state.result.get("raises", False)
            self.finish(state.result["status"], state.result["content"])
        elif canned:
            self._started = self._journalled
            self.finish("ok" if canned[0] else "error", canned[1])
        elif error := scope.halted:  # recording the call has failed, or has ended the Run
            self.finish("denied", f"The run was stopped: {error}")

    def _entry(self, kind: str, **more: Any) -> dict[str, Any]:
        call = {"role": self.call.role, "tool": self.call.tool, "arguments": self.call.arguments}
        return {"kind": kind, "id": self._id, "run": self.scope.stored_run, "within": self.scope.within, **call, **more}

    def _write(self, kind: str, **more: Any) -> None:
        if self._checkpoint:
            self._checkpoint.write(self._entry(kind, **more))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a tool that fails by raising."""
        try:
            yield
        except Exception as error:
            self.raises = True
            self.finish("error", str(error))
            raise

    def finish(self, status: _Status, content: Any) -> None:
        if self.status is not None:
            return
        call, scope = self.call, self.scope
        self.status, self.content = status, as_text(content)
        # It was not expected to execute, and has all the same. A resumed run must not repeat it.
        surprise = status == "ok" and self._checkpoint and not (self._is_agent or self._checkpoint.tool(self._id))
        try:
            if self._started and status == "denied":
                self._write("again")
            elif (self._started or surprise) and not (scope.halted and self._events):  # or else our stop cut it short
                events = [event.model_dump(mode="json") for event in self._events if event]
                self._write("result", status=status, content=self.content, raises=self.raises, events=events)
        except RolecallError as error:
            scope.fail(error)
        scope.record(
            ToolResult(role=call.role, tool=call.tool, call_id=call.call_id, status=status, content=self.content)
        )


def refuse_handoff(scope: Scope, tool: str, target: str, call_id: str | None = None) -> str | None:
    """If the guard does not allow it, what the agent is told. It is recorded as a denied call."""
    found = scope.objections(Message(sender=scope.role, recipient=target, handoff=True))
    finding = next((each for each in found if each.code == "handoff"), None)
    if finding is None:
        return None
    use = ToolUse(scope, tool, {"to": target}, call_id)
    use.refuse(f"Refused by the team's contract: {finding.message}")
    return use.content
