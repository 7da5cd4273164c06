"""What every backend provides."""

from rolecall.backends._exchange import Request, Response
from rolecall.backends.wire._format import Payload


class Backend:
    """The live backend: it answers nothing, so the app's own provider, tools and user do.

    A method that cannot answer raises `RolecallError`, which stops the Run.
    """

    name = "live"
    offline = False  # no model request may leave the process
    sealed = False  # and the app gets dummy keys, and reaches loopback only

    def answer(self, request: Request) -> Response | None:
        return None

    def observe(self, request: Request, payload: Payload) -> None:
        """Sees what the real provider answered."""

    def tool_result(self, tool: str, is_agent: bool) -> tuple[bool, str] | None:
        """Whether a tool that must not execute succeeded, and its result."""
        return None

    def typed(self, prompt: str) -> str | None:
        """What the user types at `input()`."""
        return None

    def warnings(self) -> list[str]:
        return []
