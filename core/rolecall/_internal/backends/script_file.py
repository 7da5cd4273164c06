"""Reads a script, with those that it extends."""

import os
from collections.abc import Hashable, Mapping
from typing import Any

from rolecall._internal.backends.script_model import ScriptSpec
from rolecall._internal.document import Document
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath, identity


def load_script(source: ScriptSpec | StrPath | Mapping[str, Any]) -> ScriptSpec:
    return source if isinstance(source, ScriptSpec) else load_with_files(source)[0]


def load_with_files(source: StrPath | Mapping[str, Any]) -> tuple[ScriptSpec, list[str]]:
    """The script, and the files that it was read from. Each is read once, since it may be a pipe."""
    chain = _chain(source)
    *scripts, merged = (spec for _, spec in chain)
    for spec in reversed(scripts):
        merged = spec.on_top_of(merged)
    return merged, [name for name, _ in chain]


def _chain(source: StrPath | Mapping[str, Any]) -> list[tuple[str, ScriptSpec]]:
    chain: list[tuple[str, ScriptSpec]] = []
    seen: set[Hashable] = set()
    while True:
        document = Document.load(source, "script")
        chain.append((document.source, spec := _validated(document)))
        if spec.extends is None:
            return chain
        if isinstance(source, Mapping):
            source = spec.extends
        else:
            seen.add(identity(source))
            source = os.path.join(os.path.dirname(source), spec.extends)
        if not os.path.isfile(source):
            document.complain(("extends",), f"extends: there is no file {source}")
        elif identity(source) in seen:
            names = " extends ".join([*(name for name, _ in chain), source])
            document.complain(("extends",), f"a script cannot extend itself: {names}")
        document.raise_faults()


def _validated(document: Document) -> ScriptSpec:
    if "exchanges" in document.data:
        raise RolecallError(f"{document.source}:1: this is a recording, not a script; give it to replay")
    spec = document.validate(ScriptSpec)
    for place, cause in spec.misplaced():
        document.complain(place, cause)
    document.raise_faults()
    return spec
