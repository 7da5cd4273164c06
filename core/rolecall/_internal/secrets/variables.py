"""The values of secret variables, from the environment and from `.env` files.

A value that this process has once seen stays known, so a key is still hidden after a dummy has taken its place.
"""

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from rolecall._internal.files import text_or_nothing
from rolecall._internal.names import fold
from rolecall._internal.secrets import forms
from rolecall._internal.secrets.literals import Literals
from rolecall._internal.values import clean

_FILES = (".env", ".env.local")
_LARGEST_FILE = 1 << 20
# Names are matched in capitals, with an underscore between their words.
_SECRET_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|(API|ACCESS|SECRET|PRIVATE)KEY)\d*(_|$)"
    r"|(^|_)(KEYS?|SECRETS|CREDENTIALS?|CREDS|SK|COOKIE|SALT|JWT|BEARER|AUTHORIZATION)\d*(_|$)"
    r"|_(PASS|PWD|PW|PAT|AUTH)\d*$|^(PAT|PASS)$"
)
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|URL|URI|ENDPOINT|HOST|DOMAIN|REGION|NAME|ID|ARN|USER|USERNAME|HEADER|FIELD|PREFIX|TYPE|MODE|METHOD"
    r"|PROVIDER|BACKEND|SOURCE|STORE|MANAGER|VAULT|ALGORITHM|ENCODING|MODEL|VERSION|SCOPES?|ISSUER|AUDIENCE|POLICY"
    r"|LIMIT|BUDGET|COUNT|SIZE|LENGTH|TTL|AGE|LIFETIME|TIMEOUT|EXPIRY|EXPIRATION|AT|SECONDS|MS|ENABLED)$"
)
# One word, with a run of 16 or more letters and digits that mixes them.
_LIKE_A_KEY = re.compile(r"(?a)(?:[\w.+=-]*[_.+=-])?(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16,}+[\w.+/=-]*")
_PATH = re.compile(r"([\w.~/\\:-]*[/\\])?[\w.-]+\.(json|pem|key|p12|txt|ya?ml)|/run/secrets/.*")
_CONNECTION = re.compile(r"[\w+.:-]+://|[\w -]+=")  # a URL, or settings such as `Server=db;Password=…`
# The first is what an offline run gives for a key. The others are words, which would be missed wherever they stand.
_NO_SECRETS = {"rolecall-offline", "password", "postgres", "changeme", "disabled", "required", "optional"}

_values: dict[str, None] = {}
_environment: dict[Any, Any] | None = None  # as it was when it was last read
_read_files: set[tuple[str, int, int]] = set()


def known() -> Literals:
    """All secret values so far. It is cheap enough to ask before each use."""
    global _environment
    current: Mapping[Any, Any] = getattr(os.environ, "_data", os.environ)  # compared without decoding each entry
    if current != _environment:
        if _environment is None:
            read_files()
        snapshot = dict(current)  # in one step, since another thread may be changing it
        learn_variables({os.fsdecode(name): os.fsdecode(value) for name, value in snapshot.items()})
        _environment = snapshot
    return _literals(len(_values))


@lru_cache(maxsize=1)
def _literals(count: int) -> Literals:
    """The count is there to renew the cache."""
    return Literals(tuple(_values))


def learn(values: Iterable[str]) -> None:
    _values.update(dict.fromkeys(values))


def learn_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value and len(value) >= forms.SHORTEST:
            learn(secrets_in(name, value))


def learn_file(variables: Mapping[str, str | None]) -> None:
    """A `.env` file is there to keep secrets, so a value that looks like a key is one whatever its name."""
    learn_variables(variables)
    for name, value in variables.items():
        if value and _LIKE_A_KEY.fullmatch(value) and not _ABOUT_A_SECRET.search(_words(name)):
            learn([value])


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).upper()


@lru_cache(maxsize=4096)
def secrets_in(name: str, value: str) -> tuple[str, ...]:
    """The whole value if its name says so, and the credentials in a URL whatever its name is."""
    value, words = clean(value.strip()), _words(name)
    found = []
    if _SECRET_NAME.search(words) and not (_ABOUT_A_SECRET.search(words) or forms.is_lookup_key(words)):
        found.append(value)
        if words.endswith(("KEYS", "SECRETS")):
            found += value.split(",")
    if "WEBHOOK" in words:
        token = value.rpartition("/")[2]
        if len(token) >= 16 and forms.is_random(token.encode()):
            found.append(token)
    if _CONNECTION.match(value):
        raw = value.encode()
        parts = [raw[start:end].decode(errors="replace") for start, end, _ in forms.find(raw, "credentials")]
        found += [*parts, *map(unquote, parts)]
    return tuple(each.strip() for each in found if not _is_ordinary(each.strip(), name))


def _is_ordinary(value: str, name: str) -> bool:
    if len(value) < forms.SHORTEST or value.lower() in _NO_SECRETS or fold(value) in fold(name):
        return True
    return bool(_PATH.fullmatch(value)) or (os.sep in value and os.path.exists(value))


def read_files(*folders: str | os.PathLike[str]) -> None:
    """Learns from the `.env` files that an app would find: from these folders, the current one and its own, upwards."""
    main = getattr(sys.modules.get("__main__"), "__file__", None) or ""
    try:
        starts = [os.path.abspath(each) for each in (*folders, ".", os.path.dirname(main))]
    except OSError:  # the current folder is gone
        starts = []
    for path in {*(path for start in starts for path in _files_from(start)), *_settings_files()}:
        try:
            status = os.stat(path)
            version = path, status.st_mtime_ns, status.st_size
            # Reading a pipe would take its text from the app.
            if version not in _read_files and stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE:
                _read(Path(path))
                _read_files.add(version)
        except OSError:
            continue


@lru_cache(maxsize=64)
def _files_from(folder: str) -> list[str]:
    return [str(each / name) for each in (Path(folder), *Path(folder).parents) for name in _FILES]


def _settings_files() -> Iterator[str]:
    """pydantic-settings reads a file without putting its values into the environment."""
    base = getattr(sys.modules.get("pydantic_settings"), "BaseSettings", None)
    classes: list[Any] = [base] if isinstance(base, type) else []
    for each in classes:
        classes += each.__subclasses__()
        files = each.model_config.get("env_file") or ()
        yield from (os.path.expanduser(file) for file in ([files] if isinstance(files, str | os.PathLike) else files))


def _read(file: Path) -> None:
    from dotenv.parser import parse_stream  # `dotenv_values` would log each line that it cannot parse

    bindings = parse_stream(io.StringIO(text_or_nothing(file), newline=None))
    for binding in bindings:
        learn_file({binding.key or "": binding.value})


class WithSecrets:
    """A message for another of our processes. Unpickling it teaches that one the values, and gives the bare message."""

    def __init__(self, message: Any, values: tuple[str, ...]) -> None:
        self._parts = message, values

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, self._parts


def _received(message: Any, values: tuple[str, ...]) -> Any:
    learn(values)
    known()  # so that the processes which are forked from this one need not read the environment again
    return message
