"""Tells a store from a file of runs, without importing SQLAlchemy."""

import os
import re

DEFAULT = ".rolecall/runs.db"


def is_url(address: str) -> bool:
    return bool(re.match(r"[a-z][\w+]+://", address))


def is_store(address: str) -> bool:
    if not os.path.isfile(address):
        return is_url(address)
    if os.path.exists(f"{address}-shm"):  # it may be open here, and closing it would drop this process's locks on it
        return True
    try:
        with open(address, "rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False


def public(address: str) -> str:
    """The address without its password."""
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(://[^/:@]*):.*@", r"\1:***@", address))
