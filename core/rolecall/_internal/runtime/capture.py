"""`rolecall.capture`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace

from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.script import NoBackend, Script, ScriptLike
from rolecall._internal.contract.contract import Contract, ContractLike
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath
from rolecall._internal.runtime.process import hold_hooks, hook
from rolecall._internal.runtime.recorder import Recorder
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.spans import stop_for
from rolecall.run import Stop
from rolecall.verdict import Blocked


def capture(
    *,
    contract: ContractLike | None = None,
    script: ScriptLike | None = None,
    replay: StrPath | None = None,
    live: bool = False,
    record: StrPath | None = None,
    mask: str | Sequence[str] = (),
    guard: bool = False,
    whole: bool = False,
    store: StrPath | None = None,
    allow_network: bool = False,
    task_id: str | None = None,
    tenant: str | None = None,
    actor: str | None = None,
    trace_id: str | None = None,
) -> AbstractContextManager[Recorder]:
    """Records the teams that run inside the `with` block.

    Model calls are answered from `script`, from the recording `replay` or, with `live`, by the app's own provider,
    which `record` writes down. `contract` gives the script its role names and the messages their labels, and with
    `guard` it is enforced. With `whole`, everything is one Run. With `store`, the Runs are saved, redacted.
    """
    __tracebackhide__ = True
    loaded = None if contract is None else Contract.load(contract)
    if guard and loaded is None:
        raise RolecallError("the guard needs a contract")
    outer = current()
    around = outer.sessions[-1] if outer else None
    role_names = loaded._role_names if loaded else around.role_names if around else RoleNames({})
    patterns = loaded._spec.redact if loaded else ()
    backend = choose_backend(
        role_names, script, replay, live, record, [mask] if isinstance(mask, str) else mask, patterns
    )
    # An app that is live in production stays offline in its test.
    if around and (isinstance(backend, NoBackend) or (live and (around.backend.sealed or around.backend.strict))):
        backend, allow_network = around.backend, around.allow_network
    owners = {"task_id": task_id, "tenant": tenant, "actor": actor, "trace_id": trace_id}
    session = Session(backend, role_names, loaded, whole, guard, allow_network, owners)
    if store:
        from rolecall._internal.store.writer import RunWriter

        session.writer = RunWriter(os.fspath(store), patterns)
    return recording(session)


def choose_backend(
    role_names: RoleNames,
    script: ScriptLike | None,
    replay: StrPath | None,
    live: bool,
    record: StrPath | None,
    mask: Sequence[str],
    patterns: Sequence[str],
) -> Backend:
    if (script is not None) + bool(replay) + live > 1:
        raise RolecallError("give only one of script, replay and live")
    if record and not live:
        raise RolecallError("record needs live: a recording is of the real provider")
    if replay or record:
        from rolecall._internal.backends.recording import Record, Replay

        return Replay(replay, mask, patterns) if replay else Record(record or "", mask, patterns)
    return Script(script, role_names) if script is not None else Backend() if live else NoBackend()


@contextmanager
def recording(session: Session) -> Iterator[Recorder]:
    __tracebackhide__ = True
    outer = current()
    scope = replace(outer, sessions=(*outer.sessions, session)) if outer else Scope((session,))
    session.lock = scope.lock
    recorder = Recorder(scope)
    with ExitStack() as stack:
        if session.writer:
            stack.callback(session.writer.store.engine.dispose)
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
        if not (outer and outer.backend is session.backend):
            session.commit()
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
        # As after `asyncio.wait_for`, which cannot end a thread. It must not go on unguarded, or online, even for
        # the moment that closing takes.
        was_left = draft.teams > 0 or draft.run.stop.reason in ("cancelled", "timeout")
        draft.outlived = was_left and (session.guard or session.backend.offline)
    session.closed = True
    for draft in session.drafts:
        draft.close()
        if not cut and (session.whole or draft.run.stop.reason not in ("needs_human", "error")):
            draft.settle()
        session.changed(draft, None)
        if draft.outlived:
            with session.lock:
                draft.halted = draft.halted or Blocked("the team outlived its capture, and was stopped")
                left = list(draft.work)
            hold_hooks(left)


def _raise_unreported(session: Session) -> None:
    """A dry script or a finding must not pass because the app, or the framework, swallowed the error."""
    __tracebackhide__ = True
    error = session.errors[0] if session.errors else session.halted and session.halted[1]
    if error and error not in session.raised:
        raise error
