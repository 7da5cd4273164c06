"""Test and gate multi-agent teams. `__all__` is the whole public surface."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rolecall._errors import Blocked, RolecallError
    from rolecall.analysis._diff import diff
    from rolecall.capture._capture import capture
    from rolecall.capture._gate import Gate
    from rolecall.capture._read import read
    from rolecall.contract._contract import Contract
    from rolecall.contract.rules._custom import rule
    from rolecall.report._otel import export
    from rolecall.run import Approval, Message, ModelCall, Output, Run, Step, Stop, ToolCall, ToolResult
    from rolecall.verdict import Verdict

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
    "ToolCall",
    "ToolResult",
    "Verdict",
    "capture",
    "diff",
    "export",
    "read",
    "rule",
]

# Names load on first use, so that pytest and `rolecall check` do not pay for what they never touch.
_HOMES = {
    "Blocked": "_errors",
    "Contract": "contract._contract",
    "Gate": "capture._gate",
    "RolecallError": "_errors",
    "Verdict": "verdict",
    "capture": "capture._capture",
    "diff": "analysis._diff",
    "export": "report._otel",
    "read": "capture._read",
    "rule": "contract.rules._custom",
}


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'rolecall' has no attribute {name!r}")
        value = getattr(import_module(f"rolecall.{_HOMES.get(name, 'run')}"), name)
        setattr(self, name, value)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the package `rolecall.capture` must not hide the function of that name.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
