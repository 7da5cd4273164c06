"""The folder into which `audit` and `explore` write scripts. One that somebody has edited is never replaced."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from rolecall._internal import yaml_files
from rolecall._internal.document import MAX_BYTES, Document
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import check_writable, identity, read_text, write_text
from rolecall._internal.report.text import one_line

_CHECKSUM_LINE = "# Once you edit this file, Rolecall no longer replaces it. Checksum: {}\n"


class ScriptFolder:
    def __init__(self, folder: str, in_use: Iterable[str | None]) -> None:
        """`in_use` are the command's inputs and other outputs."""
        self._folder, self._taken = folder, {identity(each) for each in in_use if each}
        if identity(folder) in self._taken and not os.path.isdir(folder):
            raise RolecallError(f"{folder}: --out names a folder, but this command also uses it as a file")
        try:
            check_writable(Path(folder, os.urandom(8).hex()))
        except RolecallError:
            raise RolecallError(f"{folder}: cannot write scripts there") from None

    def save(self, names: Iterator[str], heading: Iterable[str], script: str) -> str:
        """Under the first of the names that is free. Returns its path."""
        path = next(path for name in names if self._is_free(path := Path(self._folder, name)))
        if path.exists() and not _checksum_fits(old := _read(path)) and not old.endswith(script):
            # An earlier release's script has no checksum, so an edit to one of its values would not show.
            spare = (Path(f"{path}.{number}.bak") for number in itertools.count(1))
            write_text(next(each for each in spare if not os.path.lexists(each)), old)
        write_text(path, with_checksum(heading, script))
        self._taken.add(identity(path))
        return str(path)

    def _is_free(self, path: Path) -> bool:
        if identity(path) in self._taken:
            return False
        if not os.path.lexists(path) or is_untouched(path):
            return True
        click.echo(one_line(f"{path} is not as Rolecall wrote it, so it stays."), err=True)
        self._taken.add(identity(path))
        return False


def _read(path: Path) -> str:
    return read_text(path, MAX_BYTES).replace("\r\n", "\n")


def script_names(stem: str) -> Iterator[str]:
    yield f"{stem}.yaml"
    yield from (f"{stem}-{number}.yaml" for number in itertools.count(2))


def with_checksum(heading: Iterable[str], script: str) -> str:
    """The file's text: the heading as comments, a checksum by which an edit shows, and the script."""
    comments = "".join(f"# {one_line(line)}\n" for line in heading)
    body = f"\n{script}"
    return comments + _checksum_line(comments + body) + body


def _checksum_line(text: str) -> str:
    return _CHECKSUM_LINE.format(hashlib.sha256(text.encode()).hexdigest()[:16])


def _checksum_fits(text: str) -> bool:
    found = re.search(_CHECKSUM_LINE.format(r"\w+"), text)
    return found is not None and found[0] == _checksum_line(text.replace(found[0], "", 1))


def is_untouched(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.W_OK)):
        return False
    try:
        text = _read(path)
        if _checksum_fits(text):
            return True
        # Earlier releases wrote comments and then, with no blank line, the script exactly as it is dumped.
        body = re.sub(r"\A(# .*\n)+", "", text)
        data = Document.load(path, "script").data
        return body != text and "replies" in data and body == yaml_files.dump(data)
    except RolecallError:
        return False
