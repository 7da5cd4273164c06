"""`rolecall.capture`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace

from rolecall._errors import RolecallError
from rolecall.backends._backend import Backend
from rolecall.backends._script import NoBackend, Script, ScriptLike
from rolecall.capture._process import hook
from rolecall.capture._recorder import Recorder
from rolecall.capture._scope import Scope, current, stop_for
from rolecall.capture._session import Session
from rolecall.contract._cast import Cast
from rolecall.contract._contract import Contract, ContractLike
from rolecall.run import Stop


def capture(
    *,
    contract: ContractLike | None = None,
    script: ScriptLike | None = None,
    live: bool = False,
    whole: bool = False,
    allow_network: bool = False,
    task_id: str | None = None,
    tenant: str | None = None,
    actor: str | None = None,
) -> AbstractContextManager[Recorder]:
    """Records the teams that run inside the `with` block, and answers their model calls from `script`.

    `contract` gives the script its role names and the messages their labels; `contract.check(recorder.run)`
    judges. With `live`, the app's own provider answers. With `whole`, everything is one Run.
    """
    __tracebackhide__ = True
    loaded = None if contract is None else Contract.load(contract)
    outer = current()
    around = outer.sessions[-1] if outer else None
    cast = loaded._cast if loaded else around.cast if around else Cast({})
    if script is not None and live:
        raise RolecallError("capture takes a script or live=True, not both")
    backend: Backend
    if script is not None:
        backend = Script(script, cast)
    elif around and (not live or around.backend.sealed):  # an app that is live in production stays offline in its test
        backend, allow_network = around.backend, around.allow_network
    else:
        backend = Backend() if live else NoBackend()
    return recording(Session(backend, cast, loaded, whole, allow_network, task_id, tenant, actor))


@contextmanager
def recording(session: Session) -> Iterator[Recorder]:
    __tracebackhide__ = True
    outer = current()
    scope = replace(outer, sessions=(*outer.sessions, session)) if outer else Scope((session,))
    recorder = Recorder(scope)
    with ExitStack() as stack:
        hook(scope, stack)
        stack.enter_context(scope.entered())
        try:
            yield recorder
        except BaseException as error:
            close(recorder, stop_for(error))
            if isinstance(error, Exception) and not isinstance(error, RolecallError):
                _raise_unreported(session)
            raise
        close(recorder, None)
        _raise_unreported(session)


def close(recorder: Recorder, cut: Stop | None) -> None:
    """Ends what is still open. `cut` is how the block was cut short, if it was."""
    session = recorder._session
    if session.stray and not session.drafts and not session.keeps_only_teams:
        recorder._open()
    if recorder._team:
        recorder._team.end(cut or Stop())
    for draft in session.drafts:
        if draft.teams:
            draft.stop(cut or Stop(reason="cancelled", detail="the team was still running when the capture ended"))
        elif cut and session.whole:
            draft.stop(cut)
        draft.close()
    session.closed = True


def _raise_unreported(session: Session) -> None:
    """A dry script must not pass because the app, or the framework, swallowed the error."""
    __tracebackhide__ = True
    if session.errors and session.errors[0] not in session.raised:
        raise session.errors[0]
