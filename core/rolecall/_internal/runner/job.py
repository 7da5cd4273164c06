"""What to run, and what came of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn, Protocol

from rolecall._internal.backends.backend import Backend
from rolecall._internal.backends.script import AnsweredRequest, load_script
from rolecall._internal.backends.script_model import ReplySpec, ScriptSpec
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.document import Document
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.session import Session
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.values import plain
from rolecall._internal.yaml_files import Code, Number, scalar
from rolecall.run import Run, Stop
from rolecall.verdict import Finding

OFFLINE_TIMEOUT = 300
INTERRUPTED = Stop(reason="cancelled", detail="interrupted")
_NOT_JOURNALLED = (
    "store",
    "id",
    "lease",
    "observer",
    "isolate",
    "allow_service",
    "scratch",
    "wants_maps",
    "wants_libraries",
    "silent",
    "quiet_stdout",
)

# Why a result has an `error`. `refused` is Rolecall's own doing, as for a version that it does not support.
Failure = Literal["crash", "timeout", "dry", "no_team", "refused"]


class Observer(Protocol):
    """A search's part in the app's process."""

    def backend(self, script: ScriptSpec | None, role_names: RoleNames) -> Backend: ...

    def watch(self, session: Session, cut: Callable[[str], NoReturn]) -> None:
        """`cut` ends the process at once, from any thread, as timed out for that reason."""

    def report(self) -> Any: ...


@dataclass(frozen=True)
class Job:
    app: str | None  # a path or MODULE[:NAME]; None for the deterministic run
    is_module: bool = False
    arguments: tuple[str, ...] = ()
    contract: Contract | None = None
    script: ScriptSpec | None = None
    replay: str | None = None
    live: bool = False
    record: str | None = None
    replay_tools: bool = False
    mask: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
    guard: bool = False
    whole: bool = False
    prompts: bool = False
    allow_network: bool = False
    isolate: bool = False
    allow_service: tuple[str, ...] = ()  # with `isolate`
    timeout: float | None = None
    task_id: str | None = None
    tenant: str | None = None
    actor: str | None = None
    trace_id: str | None = None
    input: str | None = None  # for a team or a function that the app does not start itself
    failed_with: str | None = None  # the error of an earlier start, which variables that it lacks may have caused
    folder: str | None = None  # to run in, if not the current one
    store: str | None = None
    id: str | None = None  # of its journal in the store
    lease: str | None = None  # the token that lets it write there
    wants_maps: bool = False
    wants_libraries: bool = False
    observer: Observer | None = None
    scratch: str | None = None  # where its changes land, with `isolate`
    silent: bool = False  # a try: it prints nothing, reads nothing, and reports what was asked
    quiet_stdout: bool = False  # the app's printing goes to standard error

    @property
    def name(self) -> str:
        return self.app or "reference"

    def words(self, *options: str) -> list[str]:
        """The words that name the app on a command line, with these options."""
        given = [] if self.input is None else ["--input", self.input]
        given += [word for address in self.allow_service for word in ("--allow-service", address)]
        return [*["-m"] * self.is_module, self.name, *given, *options, *["--"] * bool(self.arguments), *self.arguments]

    def dump(self) -> dict[str, Any]:
        """As the first entry of a journal, which is a stored format: add keys, and never change one."""
        data = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _NOT_JOURNALLED}
        if self.contract:
            document = self.contract._document
            data["contract"] = {
                "data": _spelt(document.data),
                "source": document.source,
                "folder": str(document.folder),
            }
        if self.script:
            data["script"] = as_written(self.script)
        return data

    @classmethod
    def load(cls, data: dict[str, Any], **more: Any) -> "Job":
        data = {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}
        if saved := data["contract"]:
            data["contract"] = Contract(Document(_spelt(saved["data"]), saved["source"], Path(saved["folder"])))
        if data["script"] is not None:
            data["script"] = load_script(data["script"])
        return cls(**data, **more)


def as_written(spec: ScriptSpec | ReplySpec) -> Any:
    """A script or one of its replies as plain data, with the keys that a file has."""
    return plain(spec.model_dump(by_alias=True, exclude_unset=True))


def _spelt(value: Any) -> Any:
    """To JSON and back without losing how a number was written: `contains: 40.00` is not `40.0`."""
    if isinstance(value, Number | Code):
        return {"$number": value.text}
    if isinstance(value, dict):
        return scalar(value["$number"]) if "$number" in value else {key: _spelt(item) for key, item in value.items()}
    return [_spelt(item) for item in value] if isinstance(value, list) else value


class Crash(NamedTuple):
    kind: str  # the name of the exception's class
    text: str
    site: Site | None
    needs: Literal["package", "service"] | None


@dataclass
class Result:
    runs: list[Run] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None  # why the Runs cannot be judged
    failure: Failure | None = None
    crash: Crash | None = None
    refusals: Refusals = field(default_factory=Refusals)  # by isolation
    taken: str | None = None  # what was started with the job's input
    may_lack_variables: bool = False
    maps: list[TeamMap] = field(default_factory=list)
    source: str | None = None  # for its verdicts, if the app's name would not tell it from others
    report: Any = None  # the observer's
    waiting: list[str] = field(default_factory=list)  # the Runs in which the guard holds a call for a person
    asked: list[AnsweredRequest] = field(default_factory=list)
    # The installed modules that the app loaded, and those of their pydantic classes that were built on first use.
    modules: list[str] = field(default_factory=list)
    models: list[tuple[str, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # of a gate or guard of the app's own, which ended it
