"""`rolecall.capture`."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType
from typing import Any

from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.script import NoBackend, Script, ScriptLike
from rolecall._internal.contract.contract import Contract, ContractLike
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError, is_clean_exit
from rolecall._internal.files import StrPath
from rolecall._internal.runtime.app_tools.wire import settle
from rolecall._internal.runtime.conversation import thread_name
from rolecall._internal.runtime.process import hold_hooks, hook
from rolecall._internal.runtime.protection import is_protected
from rolecall._internal.runtime.recorder import Recorder
from rolecall._internal.runtime.scope import Scope, current, held_by
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.spans import stop_for
from rolecall._internal.runtime.typed_input import KeptAsking
from rolecall.run import Stop

# The code that runs the generator of a `@contextmanager` up to its `yield`.
_CONTEXT_MANAGERS = (
    contextlib._GeneratorContextManager.__enter__.__code__,
    contextlib._AsyncGeneratorContextManager.__aenter__.__code__,
)


def capture(
    *,
    contract: ContractLike | None = None,
    script: ScriptLike | None = None,
    replay: StrPath | None = None,
    live: bool = False,
    record: StrPath | None = None,
    replay_tools: bool = False,
    mask: str | Sequence[str] = (),
    guard: bool = False,
    whole: bool = False,
    prompts: bool = False,
    store: StrPath | None = None,
    allow_network: bool = False,
    task_id: str | None = None,
    tenant: str | None = None,
    actor: str | None = None,
    trace_id: str | None = None,
    thread: str | None = None,
) -> AbstractContextManager[Recorder]:
    """Records the teams that run inside the `with` block.

    Model calls are answered from `script`, from the recording `replay` or, with `live`, by the app's own provider,
    which `record` writes down. With both `replay` and `live`, the provider gets only what the recording lacks. With
    `replay_tools`, the recording answers for the tools too. `contract` gives the script its role names and the messages
    their labels, and with `guard` it is enforced. With `whole`, everything is one Run. With `prompts`, or a
    contract that asks about them, each model call keeps its prompt. With `store`, the Runs are saved, redacted. With
    `thread`, they are turns of that conversation, which goes on from those in the store.
    """
    __tracebackhide__ = True
    loaded = None if contract is None else Contract.load(contract)
    if guard and loaded is None:
        raise RolecallError("the guard needs a contract")
    outer = current()
    around = outer.sessions[-1] if outer else None
    inherited_names = around.role_names if around else RoleNames({})
    role_names = loaded._role_names if loaded else inherited_names
    patterns = loaded._spec.redact if loaded else ()
    backend = choose_backend(
        role_names, script, replay, live, record, [mask] if isinstance(mask, str) else mask, patterns, replay_tools
    )
    # An app that is live in production stays offline in its test.
    if around and (isinstance(backend, NoBackend) or (live and (around.backend.sealed or around.backend.strict))):
        backend, allow_network = around.backend, around.allow_network
    owners = {"task_id": task_id, "tenant": tenant, "actor": actor, "trace_id": trace_id, "thread": thread_name(thread)}
    session = Session(backend, role_names, loaded, whole, guard, allow_network, owners, prompts)
    if store:
        session.use_store(os.fspath(store), patterns)
    return Capture(session)


def choose_backend(
    role_names: RoleNames,
    script: ScriptLike | None,
    replay: StrPath | None,
    live: bool,
    record: StrPath | None,
    mask: Sequence[str],
    patterns: Sequence[str],
    replay_tools: bool,
) -> Backend:
    if script is not None and (replay or live):
        raise RolecallError("give only one of script, replay and live, or replay with live")
    if replay_tools and not replay:
        raise RolecallError("replay_tools needs replay: the results are in a recording")
    if record and not live:
        raise RolecallError("record needs live: a recording is of the real provider")
    if replay or record:
        from rolecall._internal.backends.recording import Record, Replay

        is_first_time = live and record and not os.path.exists(replay or "")
        earlier = Replay(replay, mask, patterns, live, replay_tools) if replay and not is_first_time else None
        return earlier if earlier and not record else Record(record or "", mask, patterns, earlier)
    if script is not None:
        return Script(script, role_names)
    return Backend() if live else NoBackend()


class Capture(contextlib.ContextDecorator):
    """What `capture` returns. A `Gate` takes only its session."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __enter__(self) -> Recorder:
        __tracebackhide__ = True
        self._stack = ExitStack()
        if (store := self._session.store) and store.file and not is_protected():
            self._stack.callback(store.disconnect)  # so that the file alone has the Runs
        return self._stack.enter_context(capturing(self._session, current(), _holding_generator()))

    def __exit__(self, *error: Any) -> bool | None:
        __tracebackhide__ = True
        return self._stack.__exit__(*error)


def _holding_generator() -> FrameType | None:
    """The frame whose `with` is opening this capture, if it is a generator's. Context managers only pass it on."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (_is_entering(frame) or (frame.f_back and frame.f_back.f_code in _CONTEXT_MANAGERS)):
        frame = frame.f_back
    return frame if frame and frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR) else None


def _is_entering(frame: FrameType) -> bool:
    return frame.f_code.co_name in ("__enter__", "__aenter__", "enter_context", "enter_async_context")


@contextmanager
def capturing(session: Session, outer: Scope | None, generator: FrameType | None = None) -> Iterator[Recorder]:
    __tracebackhide__ = True
    scope = outer.child(sessions=(*outer.sessions, session)) if outer else Scope((session,))
    session.lock = scope.lock
    recorder = Recorder(scope)
    with ExitStack() as stack:
        stack.enter_context(scope.entered())
        if generator:
            stack.enter_context(held_by(generator, scope))
        if not session.is_of_gate:  # a gate does this where it may wait for the store
            stack.callback(session.close_thread)
            session.open_thread(outer.sessions if outer else ())
        try:
            hook(scope, stack, generator is not None)
            session.has_begun = True
            yield recorder
        except KeptAsking as ended:
            cause = ended.__cause__ or ended
            close(recorder, stop_for(cause))
            raise cause from cause.__cause__
        except BaseException as error:
            close(recorder, None if is_clean_exit(error) else stop_for(error))
            if isinstance(error, Exception) and not isinstance(error, RolecallError):
                _raise_unreported(session)
            raise
        close(recorder, None)
        if not (outer and outer.backend is session.backend):
            session.commit()
        _raise_unreported(session)


def close(recorder: Recorder, cut: Stop | None) -> None:
    """Ends what is still open. `cut` is how the block was cut short, if it was."""
    recorder._session.count_left_replies()
    settle(recorder._session)
    recorder._end(cut or Stop())
    hold_hooks(recorder._session.close(cut))


def _raise_unreported(session: Session) -> None:
    """A dry script or a finding must not pass because the app, or the framework, swallowed the error."""
    __tracebackhide__ = True
    error = session.errors[0] if session.errors else session.halted and session.halted[1]
    if error and error not in session.raised:
        raise error
