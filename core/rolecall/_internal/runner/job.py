"""What to run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.script_model import ScriptSpec
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.runtime.session import Session

OFFLINE_TIMEOUT = 300


@dataclass(frozen=True)
class App:
    """How to start it."""

    target: str | None = None  # a path or MODULE[:NAME]; None for the deterministic run
    is_module: bool = False
    arguments: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()  # one for each turn, for what the app does not start itself
    second_session: str | None = None  # what another user then sends to a web app or a page
    folder: str | None = None  # to run in, if not the current one
    failures: tuple[str, ...] = ()  # the errors of earlier starts, from which this one learns what the app lacks

    @property
    def name(self) -> str:
        return self.target or "reference"


@dataclass(frozen=True)
class Replies:
    """Who answers the model's requests."""

    script: ScriptSpec | None = None
    replay: str | None = None
    live: bool = False
    record: str | None = None
    replay_tools: bool = False
    mask: tuple[str, ...] = ()


@dataclass(frozen=True)
class Checking:
    """What the Runs are held against, and what they keep."""

    contract: Contract | None = None
    guard: bool = False
    whole: bool = False
    prompts: bool = False
    redact: tuple[str, ...] = ()


@dataclass(frozen=True)
class Owners:
    """These are set on each Run."""

    task_id: str | None = None
    tenant: str | None = None
    actor: str | None = None
    trace_id: str | None = None
    thread: str | None = None


@dataclass(frozen=True)
class Access:
    """What the app may reach and change."""

    allow_network: bool = False
    isolate: bool = False
    allow_service: tuple[str, ...] = ()  # with `isolate`
    scratch: str | None = None  # where its changes land, with `isolate`


@dataclass(frozen=True)
class Reporting:
    """What the app's process prints, and what its result has."""

    wants_maps: bool = False
    wants_libraries: bool = False
    silent: bool = False  # it prints nothing and reads nothing, as in a try
    quiet_stdout: bool = False  # the app's printing goes to standard error


@dataclass(frozen=True)
class Storage:
    """Where its Runs and its journal go."""

    store: str
    journal: str
    lease: str  # the token that lets it write there


class Observer(Protocol):
    """A search's part in a worker."""

    def backend(self, script: ScriptSpec | None, role_names: RoleNames) -> Backend: ...

    def watch(self, session: Session, stop: Callable[[str], None]) -> None:
        """`stop` may be called from any thread. Its first call fixes the result, as timed out for that reason.

        It halts the session and returns, so the observer must raise where it can. An app that goes on is interrupted.
        """

    def turn_begins(self, text: str, is_second_session: bool) -> None:
        """One of the job's inputs is about to be given to the app."""

    def turn_gave(self, kind: Literal["returned", "shown", "responded"], value: Any) -> None:
        """What a function has returned, a page or a notebook shows, or a web app has responded."""

    def report(self) -> Any: ...

    def close(self) -> None:
        """Undoes what `watch` did, since the process serves another try."""


@dataclass(frozen=True)
class Job:
    app: App
    replies: Replies = Replies()
    checking: Checking = Checking()
    owners: Owners = Owners()
    access: Access = Access()
    reporting: Reporting = Reporting()
    timeout: float | None = None
    storage: Storage | None = None
    observer: Observer | None = None

    def words(self, *options: str) -> list[str]:
        """The words that name the app on a command line, with these options."""
        app = self.app
        words = ["-m", app.name] if app.is_module else [app.name]
        words += [word for text in app.inputs for word in ("--input", text)]
        if app.second_session is not None:
            words += ["--second-session", app.second_session]
        words += [word for address in self.access.allow_service for word in ("--allow-service", address)]
        return [*words, *options, *(["--", *app.arguments] if app.arguments else [])]
