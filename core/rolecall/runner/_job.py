"""What to run, and what came of it."""

from dataclasses import dataclass, field

from rolecall.backends._script_model import ScriptSpec
from rolecall.contract._contract import Contract
from rolecall.run import Run


@dataclass(frozen=True)
class Job:
    app: str  # a path, or MODULE[:FUNCTION]
    is_module: bool = False
    arguments: tuple[str, ...] = ()
    contract: Contract | None = None
    script: ScriptSpec | None = None
    whole: bool = False
    allow_network: bool = False
    timeout: float | None = None
    quiet_stdout: bool = False  # the app's printing goes to standard error


@dataclass
class Result:
    runs: list[Run] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None  # why the Runs cannot be judged
