"""Finds the Python object that a contract names, as `file.py:name` or `package.module:name`."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from rolecall._internal.errors import describe
from rolecall._internal.names import nearest


def find(reference: str, folder: Path) -> Any:
    """Raises ValueError with the cause. Files, and modules first, are looked for beside the contract."""
    where, _, name = reference.rpartition(":")
    if not where or not name.isidentifier():
        raise ValueError(f"expected file.py:name or module:name, not {reference}")
    file = folder / (where if where.endswith(".py") else f"{where}.py")
    before = list(sys.path)
    sys.path += [str(folder), str(Path.cwd())]
    try:
        module = _load(file) if where.endswith(".py") or file.is_file() else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot import {where}: {describe(error)}") from None
    finally:
        sys.path[:] = before
    if not hasattr(module, name):
        raise ValueError(f"{where} has no {name}; {nearest(name, [n for n in vars(module) if n[0] != '_'])}")
    return getattr(module, name)


def _load(file: Path) -> ModuleType:
    # Named after its path, so that two contracts can each have a checks.py.
    spec = importlib.util.spec_from_file_location(f"_rolecall_{abs(hash(file.resolve()))}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
