"""A tool may give its node more than text: a `Command`, an artifact, any value. A resumed run must get the same."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import ParentCommand
from langgraph.types import Command

from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.tool_span import ToolUse
from rolecall_langgraph import private as _private
from rolecall_langgraph.state import listed

_UUID = 36  # characters


class ValueUse(ToolUse):
    """Journals the value beside its text, in the form in which LangGraph checkpoints it."""

    _kept: dict[str, Any] | None = None

    def keep(self, value: Any, history: Sequence[BaseMessage]) -> None:
        """Before `finish`. The value may be the `ParentCommand` that the tool raised."""
        if not self._started or self.status:
            return
        raised = isinstance(value, ParentCommand)
        value = _private.without_task_ids(value.args[0]) if raised else value
        try:
            form, data = JsonPlusSerializer().dumps_typed(value)
        except Exception:
            # Text may do for another value. If not, the next request shows that the run has diverged.
            self._kept = {"form": None} if any(isinstance(each, Command) for each in listed(value)) else None
        else:
            ids = [message.id for message in history]
            self._kept = {"form": form, "data": b64encode(data).decode(), "ids": ids, "raised": raised}

    def _entry(self, kind: str, **more: Any) -> dict[str, Any]:
        return super()._entry(kind, **more) | ({"value": self._kept} if kind == "result" else {})

    def replay(self, history: Sequence[BaseMessage], otherwise: Any) -> Any:
        """Returns or raises what the tool did before the run was resumed."""
        state = self._checkpoint.tool(self._id) if self._checkpoint else None
        kept = state.result.get("value") if state and state.result else None
        if kept is None:
            return otherwise
        if kept["form"] is None:
            error = RolecallError(f"cannot resume: the Command of {self.call.tool} holds what cannot be checkpointed")
            self.scope.fail(error)
            raise error
        data = b64decode(kept["data"])
        # A Command may repeat the history, whose random ids are new on every run. The old ones would double it.
        for old, message in zip(kept["ids"], history, strict=False):
            if len(old or "") == len(message.id or "") >= _UUID:
                data = data.replace(old.encode(), str(message.id).encode())
        value = JsonPlusSerializer().loads_typed((kept["form"], data))
        if kept["raised"]:
            raise ParentCommand(value)
        return value
