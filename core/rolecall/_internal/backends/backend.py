"""What every backend provides."""

from collections.abc import Sequence

from rolecall._internal.providers.api import Payload, Request
from rolecall._internal.providers.exchange import Response


class Backend:
    """The live backend: it answers nothing, so the app's own provider, tools and user do.

    A method that cannot answer raises `RolecallError`, which stops the Run.
    """

    name = "live"
    offline = False  # no model request may leave the process
    sealed = False  # and the app gets dummy keys, and reaches loopback only
    strict = False  # a request in a format that we do not speak is refused, even if it is live
    records = False

    def answer(self, request: Request) -> Response | None:
        return None

    def observe(self, request: Request, payload: Payload) -> None:
        """Sees what the real provider answered."""

    def skip(self, request: Request, payload: Payload) -> None:
        """The journal has answered this request. A script or a recording moves past its own answer."""
        while self.offline and (response := self.answer(request)) and not response.usage:
            pass  # a scripted fault, which the journal does not keep
        self.observe(request, payload)

    def approval(self, call: str) -> str | None:
        """The user's decision on a call, if it is known beforehand."""
        return None

    def observe_typed(self, text: str) -> None:
        """Sees what a real person typed."""

    def commit(self) -> None:
        """The capture has ended well."""

    def tool_result(self, names: Sequence[str], is_agent: bool) -> tuple[bool, str] | None:
        """Whether a tool that must not execute succeeded, and its result. An MCP tool has two names."""
        return None

    def typed(self, prompt: str) -> str | None:
        """What the user types at `input()`."""
        return None

    def warnings(self) -> list[str]:
        return []
