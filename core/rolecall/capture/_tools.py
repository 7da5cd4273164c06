"""One tool call, from the decision whether it executes to its result."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rolecall._errors import RolecallError
from rolecall._values import as_text, clean, parse_arguments
from rolecall.capture._scope import Scope
from rolecall.run import ToolCall, ToolResult, _Status

_numbers = itertools.count(1)


class ToolUse:
    """Records a call. If it has a `status` straight away, the tool must not execute: `content` is its result."""

    def __init__(
        self,
        scope: Scope,
        tool: str,
        arguments: Any,
        call_id: str | None = None,
        *,
        executes: bool = True,  # False if the framework answers by itself: no such tool, bad arguments, its cache
        is_agent: bool = False,
        refused: str | None = None,  # the app's own reason, if it blocked the call
    ) -> None:
        self.scope = scope
        self.status: _Status | None = None
        self.content = ""
        self._call = ToolCall(
            role=scope.role,
            tool=clean(tool),
            call_id=call_id or f"call_{next(_numbers)}",
            arguments=parse_arguments(arguments),
        )
        answer: tuple[_Status, str] | None = ("denied", refused) if refused else self._decide(executes, is_agent)
        self._call.denied = answer is not None and answer[0] == "denied"
        scope.record(self._call)
        if answer:
            self.finish(*answer)

    def _decide(self, executes: bool, is_agent: bool) -> tuple[_Status, str] | None:
        scope = self.scope
        try:
            scope.raise_if_halted()
            canned = scope.backend.tool_result(self._call.tool, is_agent) if executes else None
        except RolecallError as error:
            if not scope.halted:
                scope.fail(error)
            return "denied", f"The run was stopped: {error}"
        return None if canned is None else ("ok" if canned[0] else "error", canned[1])

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a tool that fails by raising."""
        try:
            yield
        except Exception as error:
            self.finish("error", str(error))
            raise

    def finish(self, status: _Status, content: Any) -> None:
        if self.status is None:
            call, self.status, self.content = self._call, status, as_text(content)
            self.scope.record(
                ToolResult(role=call.role, tool=call.tool, call_id=call.call_id, status=status, content=self.content)
            )
