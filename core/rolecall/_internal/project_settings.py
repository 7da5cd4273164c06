"""`[tool.rolecall]` in pyproject.toml: what a project would otherwise repeat in every command."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rolecall._internal.document import MAX_BYTES, Document, Strict, as_list
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import read_text
from rolecall._internal.yaml_files import Place

_PATHS = ("app", "contract", "script", "baseline")
_Name = Annotated[str, Field(min_length=1)]
_Texts = Annotated[list[str], BeforeValidator(as_list)]
_Seconds = Annotated[float, Field(gt=0)]


class _Settings(Strict):
    """None of them lets an app reach more, since the file may be a stranger's."""

    app: _Name | None = None
    module: _Name | None = None
    input: _Texts | None = None
    contract: _Name | None = None
    script: _Name | None = None
    baseline: _Name | None = None
    ignore: _Texts | None = None
    time_limit: _Seconds | None = Field(default=None, alias="time-limit")
    timeout: _Seconds | None = None
    jobs: Annotated[int, Field(ge=1)] | None = None
    seed: int | None = None


class ProjectSettings:
    """Those of the nearest pyproject.toml that has the table, from a folder up to its repository's root."""

    def __init__(self, start: Path) -> None:
        self._document = _nearest(start.absolute())
        self.values: dict[str, Any] = {}  # with paths as seen from the working directory
        if document := self._document:
            self.values = document.validate(_Settings).model_dump(exclude_unset=True)
            for key in self.values.keys() & _PATHS:
                self.values[key] = os.path.relpath(document.folder / self.values[key])
            if "app" in self.values and "module" in self.values:
                raise self.error("module", "give app or module, not both")

    def path(self, key: str) -> str | None:
        """A file that is to be read."""
        path: str | None = self.values.get(key)
        if path and not os.path.exists(path):
            raise self.error(key, f"{key}: there is no {path}")
        return path

    def error(self, key: str, cause: str) -> RolecallError:
        assert self._document
        return RolecallError(f"{self._document.where((key,))}: {cause}")


def _nearest(start: Path) -> Document | None:
    for folder in (start, *start.parents):
        file = folder / "pyproject.toml"
        if os.path.isfile(file) and os.access(file, os.R_OK) and (document := _table_in(file)):
            return document
        if os.path.exists(folder / ".git"):
            break
    return None


def _table_in(file: Path) -> Document | None:
    """A file that does not mention Rolecall is not parsed, so its errors do not matter."""
    if not re.search(rb"(?m)tool\W+rolecall\b|^\s*rolecall\s*[.=]", file.read_bytes().replace(b"\0", b"")):
        return None
    import tomllib

    source = os.path.relpath(file)
    text = read_text(source, MAX_BYTES)
    try:
        tools = tomllib.loads(text).get("tool")
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).partition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(text.splitlines())
        raise RolecallError(f"{source}:{line}: not valid TOML: {cause}") from None
    if not isinstance(tools, dict) or "rolecall" not in tools:
        return None
    return Document(tools["rolecall"], source, file.parent, _lines(text, tools["rolecall"]))


def _lines(text: str, table: Any) -> dict[Place, int]:
    """tomllib keeps no lines, so each key is looked for from the table's start."""
    header = re.search(r"(?m)^[ \t]*(\[\s*)?(tool\W+)?rolecall\b", text)
    start = header.start() if header else 0
    lines: dict[Place, int] = {(): text.count("\n", 0, start) + 1}
    if not isinstance(table, dict):
        return lines
    for key in table:
        assignment = re.compile(rf"(?m)(^[ \t]*|rolecall\.|[{{,] *)[\"']?{re.escape(key)}[\"']?\s*[=.\]]")
        if found := assignment.search(text, start):
            lines[(key,)] = text.count("\n", 0, found.start()) + 1
    return lines
