"""What every backend provides."""

from typing import Any

from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.providers.api import Payload, Request
from rolecall._internal.providers.exchange import Reply, Response
from rolecall.run import ToolCall, ToolResult


class Backend:
    """The live backend: it answers nothing, so the app's own provider, tools and user do.

    A method that cannot answer raises `RolecallError`, which stops the Run.
    """

    name = "live"
    offline = False  # no model request may leave the process
    sealed = False  # and the app gets dummy keys, and reaches loopback only
    strict = False  # a request in a format that we do not speak is refused, even if it is live
    records = False
    replays_tools = False  # no tool executes, so it is asked nothing from inside one
    jobs: frozenset[str] = frozenset()  # the ids of the journals whose gates it has served
    is_made_up = False  # no provider has seen the requests, or counted the tokens

    def answer(self, request: Request) -> Response | None:
        return None

    def observe(self, request: Request, payload: Payload) -> None:
        """Sees what the real provider answered."""

    def skip(self, request: Request, payload: Payload) -> None:
        """The journal has answered this request. A script or a recording moves past its own answer."""
        while self.offline and (response := self.answer(request)) and not response.payload:
            pass  # a scripted fault, which the journal does not keep
        self.observe(request, payload)

    def reply_without_model(self, request: Request, own: str, is_relayed: bool) -> Reply | None:
        """In place of the `own` reply of a role that asks no model. With `is_relayed`, it has asked other roles."""
        return None

    def approval(self, call: str) -> str | None:
        """The user's decision on a call, if it is known beforehand."""
        return None

    def observe_typed(self, text: str, in_tool: bool) -> None:
        """Sees what a real person typed."""

    def observe_tool(self, call: ToolCall, outcome: ToolOutcome | None, in_tool: bool) -> None:
        """If it `records`, sees how a tool ended. The outcome is None if the tool gave more than text."""

    def observe_result(self, result: ToolResult) -> None:
        """Sees every tool result that goes into a Run."""

    def commit(self) -> None:
        """Called when the capture has ended without an error."""

    def tool_result(self, call: ToolCall, is_agent: bool) -> ToolOutcome | None:
        """The result to use instead of executing the tool, if any."""
        return None

    def result_for_code(self, call: ToolCall, function: Any) -> str | None:
        """In place of a result that it made up for a model, if the app's own code turns out to get it."""
        return None

    def typed(self, prompt: str) -> str | None:
        """What the user types at `input()`."""
        return None

    def warnings(self) -> list[str]:
        return []
