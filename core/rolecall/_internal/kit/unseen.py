"""The last line of defence: a part of a team runs inside a capture, but the team's start went past every hook."""

from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.protection import refuse_if_unguarded
from rolecall._internal.runtime.scope import Scope


def refuse_unseen_start(scope: Scope, what: str) -> RolecallError:
    """Halts the capture. Raise the error too, where the framework can take that."""
    refuse_if_unguarded(scope)
    error = RolecallError(
        f"{what} belongs to a team that was started through a method or stream from before the capture, so it cannot "
        "be recorded; call the team's method inside the `with` block"
    )
    scope.refuse(error)
    return error
