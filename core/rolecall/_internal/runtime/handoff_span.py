"""A handoff, which frameworks make through a tool call."""

from typing import Self

from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.tool_span import ToolRequest, ToolSpan, refused_because, stopped_because
from rolecall.run import Message


class HandoffSpan:
    """If it has a `refusal` on entry, it is recorded as a denied call and must not happen: tell the agent that.

    Otherwise the adapter records the message, since some frameworks send it only at the end of the turn.
    """

    def __init__(self, outer: Scope, tool: str, target: str, call_id: str | None = None) -> None:
        self._outer, self._tool, self._target, self._call_id = outer, tool, target, call_id
        self.scope = outer.child(without=(ToolRequest,), in_tool=tool, asker=outer.role, speaker=None)
        self.refusal: str | None = None

    def __enter__(self) -> Self:
        outer = self._outer
        found = outer.objections(Message(sender=outer.role, recipient=self._target, handoff=True))
        if finding := next((each for each in found if each.code == "handoff"), None):
            self.refusal = refused_because(finding)
        elif error := outer.halted:
            self.refusal = stopped_because(error)
        if self.refusal:
            ToolSpan(outer, self._tool, {"to": self._target}, self._call_id).deny(self.refusal)
        return self

    def __exit__(self, *error: object) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *error: object) -> None:
        pass


def dropped_handoff(sender: str, target: str) -> Message:
    """One that leads to nobody, or that the framework passes over for another."""
    return Message(sender=sender, recipient=target, content="", handoff=True, fault="unrouted")
