"""The user's own random keys, each in a file in the configuration folder."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

KEY_BYTES = 32


def key_path(name: str) -> Path:
    """Raises RuntimeError if the user has no home folder."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "rolecall", name)


def read_key(path: Path, create: bool) -> bytes:
    if create and not path.exists():
        _create(path)
    return path.read_bytes().strip()


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=path.parent) as draft:  # only its owner can read it
        draft.write(os.urandom(KEY_BYTES).hex())
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # of several processes that make one, the first wins
            os.link(draft.name, path)
