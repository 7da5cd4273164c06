"""Reading and writing users' files."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from rolecall._internal.errors import RolecallError

StrPath = str | os.PathLike[str]


def read_text(path: StrPath, limit: int) -> str:
    """A whole file, in whichever Unicode encoding it was saved."""
    try:
        with open(path, "rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise RolecallError(f"{path}: cannot read it: {error.strerror}") from None
    if len(raw) > limit:
        raise RolecallError(f"{path}: larger than the limit of {limit >> 20} MB")
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise RolecallError(f"{path}:{line}: not {error.encoding.upper()} text; save the file as UTF-8") from None


def check_writable(path: StrPath, inputs: Iterable[StrPath | None] = ()) -> None:
    """Fails before the work is done, not after it."""
    target = Path(path)
    if target.is_file() and any(each and os.path.isfile(each) and target.samefile(each) for each in inputs):
        raise RolecallError(f"{path}: is one of this command's inputs, and would be overwritten")
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if target.is_dir() or not folder.is_dir() or not os.access(target if target.exists() else folder, os.W_OK):
        raise RolecallError(f"{path}: cannot write there")


def write_text(path: StrPath, text: str | Iterable[str]) -> None:
    """Replaces a file in one step, so that an interrupted write leaves the old one."""
    parts = [text] if isinstance(text, str) else text
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            with open(path, "w", encoding="utf-8") as file:
                file.writelines(parts)
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            with open(draft, "w", encoding="utf-8", newline="\n") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RolecallError(f"{path}: cannot write it: {error.strerror}") from None


def create_files(folder: Path, files: dict[str, str], only_check: bool = False) -> None:
    """All of them or, if one exists, none."""
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise RolecallError(f"{folder / taken[0]} exists, and nothing is ever overwritten")
    for name, text in () if only_check else files.items():
        write_text(folder / name, text)
