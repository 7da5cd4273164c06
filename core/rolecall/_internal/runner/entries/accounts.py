"""The demo accounts that stand in an app's own code or on its login page."""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runner.entries.fields import IDENTIFYING, Account, Visitor, purpose_of
from rolecall._internal.runtime.own_code import is_own

_MOST_ACCOUNTS = 8
_WORD = r"[`*'\"\s]*([\w@.!#$%+-]*[\w!#$%])[`*'\"]*"
_ON_THE_PAGE = (
    re.compile(rf"(?:user ?(?:name)?|e-?mail|login)\**:{_WORD}[^\w]*(?:and\W+)?pass(?:word)?\**:{_WORD}", re.I),
    re.compile(rf"{_WORD} ?[/|] ?{_WORD}"),
)
_HOLDS_ACCOUNTS = re.compile(r"user|account|credential|login|password", re.I)


def accounts_to_try(visitor: Visitor, taken: Account | None, shown: str = "", *files: Path) -> Iterator[Account]:
    """`taken` is the first visitor's. The second must be somebody else, and so never gets its name."""
    own = visitor.made_up_account
    yield own
    yield Account(visitor.email, own.password)
    found = [Account(*each) for pattern in _ON_THE_PAGE for each in pattern.findall(shown)]
    found += [Account(None, each) for each in re.findall(rf"password(?: is|\**:){_WORD}", shown, re.I)]
    loaded = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    for file in dict.fromkeys([*files, *(Path(each) for each in loaded if isinstance(each, str) and is_own(each))]):
        with suppress(OSError, SyntaxError, ValueError):
            found += _in_code(ast.parse(file.read_bytes()))
    found += [Account(None, DUMMY_KEY), Account(DUMMY_KEY, DUMMY_KEY)]  # what a setting that was not set has got
    taken_name = taken and taken.name
    others = (each for each in dict.fromkeys(found) if each.name is None or each.name != taken_name)
    yield from list(others)[:_MOST_ACCOUNTS]


def _in_code(tree: ast.AST) -> Iterator[Account]:
    names: list[str] = []
    passwords: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Dict):
            yield from _in_record(node)
        for label, value in _labelled(node):
            if isinstance(value, ast.Dict) and _HOLDS_ACCOUNTS.search(label):
                pairs = ((_text(key), _text(item)) for key, item in zip(value.keys, value.values, strict=True))
                yield from (Account(name, password) for name, password in pairs if name and password)
            elif text := _text(value):
                if purpose_of(label) == "password":
                    passwords.append(text)
                elif purpose_of(label) in IDENTIFYING or label.lower().endswith("user"):
                    names.append(text)
    yield from (Account(name, password) for name, password in zip(names, passwords, strict=False))
    yield from (Account(None, password) for password in passwords)


def _in_record(node: ast.Dict) -> Iterator[Account]:
    """`{"username": ..., "password": ...}`, or `{NAME: {"password": ...}}`."""
    fields = _fields(node)
    if "password" in fields and (name := fields.get("name") or fields.get("email")):
        yield Account(name, fields["password"])
    for key, value in zip(node.keys, node.values, strict=True):
        if isinstance(value, ast.Dict) and _text(key) and (password := _fields(value).get("password")):
            yield Account(_text(key), password)


def _fields(node: ast.Dict) -> dict[str, str]:
    pairs = [(_text(key), _text(value)) for key, value in zip(node.keys, node.values, strict=True)]
    return {purpose_of(key): value for key, value in reversed(pairs) if value}


def _labelled(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """A name, with the value that it is given or compared with."""
    if isinstance(node, ast.Assign):
        yield ast.unparse(node.targets[0]), node.value
    elif isinstance(node, ast.AnnAssign) and node.value:
        yield ast.unparse(node.target), node.value
    elif isinstance(node, ast.Compare):
        yield ast.unparse(node.left), node.comparators[0]


def _text(node: ast.AST | None) -> str | None:
    """A literal, also as a variable's default or on its way into a hash."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        return node.value if isinstance(node.value, str) else node.value.decode(errors="replace")
    if isinstance(node, ast.Call):
        called = ast.unparse(node.func)
        if re.search(r"(getenv|\.get)$", called):
            return _text(node.args[1]) if len(node.args) > 1 else None
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("encode", "hexdigest", "decode"):
            return _text(node.func.value)
        if re.search(r"hash|sha\d|md5", called) and node.args:
            return _text(node.args[0])
    return None
