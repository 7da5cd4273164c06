"""A description as a file."""

import os

from rolecall._internal import yaml_files
from rolecall._internal.document import Document
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import SNAPSHOT, write_output
from rolecall._internal.search.describe.description import FORMAT, Description

_HEADING = (
    "# What each role is given, and what steers the team. `rolecall snapshot` writes it, and `--check` tests it.\n"
)


def write_snapshot(path: str, description: Description) -> None:
    write_output(path, SNAPSHOT, _HEADING + yaml_files.dump(description.as_data()))


def read_snapshot(path: str) -> Description:
    if not os.path.exists(path):
        raise RolecallError(f"{path}: there is no such snapshot; write it first, without --check")
    document = Document.load(path, "snapshot")
    if (version := document.data.get("snapshot")) is None:
        raise RolecallError(f"{path}:1: this is no snapshot, since it lacks the key snapshot")
    if isinstance(version, int) and version > FORMAT:
        where = f"{path}:{document.line(('snapshot',))}"
        raise RolecallError(f"{where}: a newer Rolecall wrote it, in format {version}; this one reads up to {FORMAT}")
    return document.validate(Description)
