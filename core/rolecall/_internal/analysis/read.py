"""`rolecall.read`."""

import os
from typing import Any, overload

from rolecall._internal.analysis.sources import read_all
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath
from rolecall._internal.runtime.adapters import adapters
from rolecall.run import Run


@overload
def read(source: StrPath) -> list[Run]: ...  # type: ignore[overload-overlap]
@overload
def read(source: object) -> Run: ...
def read(source: Any) -> Run | list[Run]:
    """The Run of a result in memory (a `TaskResult`, a `CrewOutput`, a finished Flow), or the Runs in a file.

    A result keeps less than a capture sees. The Run's `lacks` says what, and a rule that needs it is unproven.
    """
    __tracebackhide__ = True
    if isinstance(source, Run):
        return source
    if isinstance(source, str | os.PathLike):
        return [run for _, run in read_all([os.fspath(source)])]
    packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    for adapter in adapters():
        is_its = adapter.is_imported and packages & set(adapter.modules)
        read_result = is_its and getattr(adapter.load("bindings"), "read", None)
        if read_result and (run := read_result(source)):
            return run  # type: ignore[no-any-return]
    raise RolecallError(f"cannot read a {type(source).__name__}: expected a path, a TaskResult, a CrewOutput or a Flow")
