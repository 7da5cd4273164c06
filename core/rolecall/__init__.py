"""Test and gate multi-agent teams. `__all__` is the whole public surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rolecall._internal.analysis.diff import diff
    from rolecall._internal.analysis.read import read
    from rolecall._internal.contract.contract import Contract
    from rolecall._internal.contract.rules.custom import rule
    from rolecall._internal.errors import RolecallError
    from rolecall._internal.journal.stored_runs import Store
    from rolecall._internal.report.otel import export
    from rolecall._internal.runtime.capture import capture
    from rolecall._internal.runtime.gate.gate import Gate
    from rolecall._internal.runtime.protection import protect
    from rolecall.run import Approval, Message, ModelCall, Output, Run, Step, Stop, ToolCall, ToolResult
    from rolecall.verdict import Blocked, Verdict

    __version__: str

__all__ = [
    "Approval",
    "Blocked",
    "Contract",
    "Gate",
    "Message",
    "ModelCall",
    "Output",
    "RolecallError",
    "Run",
    "Step",
    "Stop",
    "Store",
    "ToolCall",
    "ToolResult",
    "Verdict",
    "capture",
    "diff",
    "export",
    "protect",
    "read",
    "rule",
]

# Names load on first use, so that pytest and `rolecall check` do not pay for what they never touch.
_MODULES = {
    "Blocked": "verdict",
    "Contract": "_internal.contract.contract",
    "Gate": "_internal.runtime.gate.gate",
    "Store": "_internal.journal.stored_runs",
    "protect": "_internal.runtime.protection",
    "RolecallError": "_internal.errors",
    "Verdict": "verdict",
    "capture": "_internal.runtime.capture",
    "diff": "_internal.analysis.diff",
    "export": "_internal.report.otel",
    "read": "_internal.analysis.read",
    "rule": "_internal.contract.rules.custom",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("rolecall")
    if name not in __all__:
        raise AttributeError(f"module 'rolecall' has no attribute {name!r}")
    module = import_module(f"rolecall.{_MODULES.get(name, 'run')}")
    value = globals()[name] = getattr(module, name)
    return value


def __dir__() -> list[str]:
    return __all__
