"""How a tool call ended, as a script, a recording or the journal has it."""

import sys
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.values import plain
from rolecall.run import Run, _AnyEvent, _Status


@dataclass
class ToolOutcome:
    status: _Status
    content: str
    error: Exception | None = None  # that it raised
    events: list[_AnyEvent] = field(default_factory=list)  # what happened inside it
    team_failed: bool = False  # inside it
    value: Any = None  # JSON that the adapter keeps beside the text

    def dump(self) -> dict[str, Any]:
        """The keys are a stored format: add keys, and never change one."""
        kind = type(self.error)
        raised = self.error and {"module": kind.__module__, "name": kind.__name__, "args": plain(self.error.args)}
        events = [event.model_dump(mode="json", exclude={"at"}) for event in self.events]
        more = {
            "raises": bool(raised),
            "error": raised,
            "events": events,
            "team_failed": self.team_failed,
            "value": self.value,
        }
        return {"status": self.status, "content": self.content} | {key: value for key, value in more.items() if value}

    @staticmethod
    def load(saved: dict[str, Any]) -> "ToolOutcome":
        events: list[_AnyEvent] = [
            each.model_copy(update={"at": None}) for each in Run(events=saved.get("events", [])).events
        ]
        error = _rebuilt(saved.get("error") or {}, saved["content"]) if saved.get("raises") else None
        return ToolOutcome(
            saved["status"], saved["content"], error, events, bool(saved.get("team_failed")), saved.get("value")
        )


def _rebuilt(raised: dict[str, Any], text: str) -> Exception:
    """The app may catch an error by type and tell its model, so it is of that type where possible."""
    kind: Any = getattr(sys.modules.get(raised.get("module", "")), raised.get("name", ""), None)
    with suppress(Exception):
        if issubclass(kind, Exception) and str(error := kind(*raised["args"])) == text:
            return error  # type: ignore[no-any-return]
    return RolecallError(text)
