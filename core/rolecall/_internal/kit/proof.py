"""Before a version that was never tested is guarded, a dummy tool shows that a call can be refused."""

import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from rolecall._internal.backends.script import NoBackend
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import describe
from rolecall._internal.runtime.capture import capturing
from rolecall._internal.runtime.session import Session

_TOOL = "rolecall_proof"

_CallTool = Callable[[str, Callable[[], str]], object]


def why_unproven(load: Callable[[], _CallTool]) -> str | None:
    """None if the tool is refused. It is tried in a thread of its own, since the caller may be in an event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.Context().run, _try, load).result()


def _try(load: Callable[[], _CallTool]) -> str | None:
    executed = []

    def dummy() -> str:
        """Does nothing."""
        executed.append(True)
        return "done"

    contract = Contract.load({"rules": [{"never": {"tool": _TOOL}}]})
    session = Session(NoBackend(), contract._role_names, contract, whole=True, guard=True, is_proof=True)
    try:
        with capturing(session, outer=None):
            load()(_TOOL, dummy)
    except Exception as error:
        return "it executed" if executed else describe(error)
    if executed:
        return "it executed"
    was_seen = any(event.kind == "tool_call" for live in session.runs for event in live.run.events)
    return None if was_seen else "its call was not seen"
