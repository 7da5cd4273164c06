"""What came of running an app."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rolecall._internal.contract.thread_state import MissingRun
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.team_map import TeamMap
from rolecall.run import Run, Stop
from rolecall.verdict import Finding

INTERRUPTED = Stop(reason="cancelled", detail="interrupted")

# Why a result has an `error`. `refused` is Rolecall's own doing, as for a version that it does not support.
Failure = Literal["crash", "timeout", "dry", "no_team", "refused"]


class Crash(NamedTuple):
    kind: str  # the name of the exception's class
    text: str
    site: Site | None
    needs: Literal["package", "service"] | None


@dataclass(frozen=True)
class Libraries:
    modules: tuple[str, ...] = ()
    models: tuple[tuple[str, str], ...] = ()  # the pydantic classes that are built on first use, each with its module


@dataclass
class Result:
    runs: list[Run] = field(default_factory=list)
    stored_thread: list[Run | MissingRun] = field(default_factory=list)  # all of it, as a store has it afterwards
    warnings: list[str] = field(default_factory=list)
    error: str | None = None  # why the Runs cannot be judged
    failure: Failure | None = None
    crash: Crash | None = None
    refusals: Refusals = field(default_factory=Refusals)  # by isolation
    taken: str | None = None  # what was started with the job's input
    turns: int = 0  # how many of the job's inputs that took, with the second session's
    tried: dict[str, str] = field(default_factory=dict)  # what was started in vain, with what the app said to it
    may_start_better: bool = False  # if it is started again, and given what it has lacked
    lacks_remote_tools: bool = False  # it went on without an MCP server that it could not reach
    maps: list[TeamMap] = field(default_factory=list)
    source: str | None = None  # for its verdicts, if the app's name would not tell it from others
    report: Any = None  # the observer's
    waiting: list[str] = field(default_factory=list)  # the Runs in which the guard holds a call for a person
    libraries: Libraries = field(default_factory=Libraries)  # that the app loaded, if the job wants them
    findings: list[Finding] = field(default_factory=list)  # of a gate or guard of the app's own, which ended it

    @staticmethod
    def too_late() -> "Result":
        return Result(error="timed out before it started", failure="timeout")
