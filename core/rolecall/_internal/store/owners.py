"""Finds Runs by tenant, actor, trace id or thread, and says when some could not be searched.

An actor is often an e-mail address, so each of those columns holds a digest. Its start says who can search it:

- `p`: anyone. The Run shows the value as it is, or no `ROLECALL_REDACT_KEY` was set.
- `k` and the name of a key: whoever has that key. It was `ROLECALL_REDACT_KEY`, or the Run came redacted under it.
- A hex digit: an earlier release wrote it, under `ROLECALL_REDACT_KEY` if that was set. Only the Run itself tells more.
"""

import hashlib
import hmac
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from rolecall._internal.secrets.placeholders import (
    PLACEHOLDER,
    current_key,
    key_name_in,
    kind_of,
    name_of_key,
    shared_key,
)
from rolecall._internal.store.schema import runs
from rolecall.redact import _EarlierRedactor, _Redactor

OWNERS = ("tenant", "actor", "trace_id", "thread")
_EARLIER_OWNERS = OWNERS[:3]  # those that earlier releases wrote
_PAST_HEX = "g"
_NOBODYS = "k000000"
_HEAD = 2000  # characters of a Run's body, which has its owners before its state and events
_HEAD_OF_BODY = sa.func.substr(runs.c.body, 1, _HEAD, type_=sa.Text)
_OWNER_IN_HEAD = re.compile(rf'"({"|".join(OWNERS)})":("(?:[^"\\]|\\.)*"|null)')


def _digest(text: str, key: str = "") -> str:
    raw = text.encode(errors="replace")
    return (hmac.digest(key.encode(), raw, "sha256") if key else hashlib.sha256(raw).digest()).hex()


def _own_mark() -> str:
    return f"k{name_of_key(current_key())}"


def _owners_shown(body: str) -> dict[str, str | None]:
    return {name: json.loads(value) for name, value in reversed(_OWNER_IN_HEAD.findall(body[:_HEAD]))}


def digests_for(true: Mapping[str, str | None], body: str) -> dict[str, str | None]:
    """The columns of a Run with these owners, whose redacted JSON is `body`."""
    shown = _owners_shown(body)
    return {name: None if text is None else _marked(text, text == shown.get(name)) for name, text in true.items()}


def _marked(text: str, is_shown: bool) -> str:
    if placeholders := PLACEHOLDER.findall(text):
        names = {key_name_in(each) for each in placeholders}
        if len(names) > 1 or any(kind_of(each) in ("custom", "variable") for each in placeholders):
            return _NOBODYS + _digest(text)  # a search cannot redact its value in the same way
        return f"k{name}{_digest(text)}" if (name := names.pop()) else _digest(text)
    return _own_mark() + _digest(text, shared_key()) if shared_key() and not is_shown else f"p{_digest(text)}"


def digests_of(text: str) -> list[str]:
    """All that this process could find in the column of a Run with that owner."""
    keys = {shared_key(), ""}
    earlier = {text, *(_EarlierRedactor((), key).text(text) for key in keys)}
    marked = [_marked(text, True), _marked(text, False), _marked(_Redactor().text(text), True)]
    return [*marked, *(_digest(each, key) for each in earlier for key in keys)]


def owned_by(
    connection: sa.Connection, within: Sequence[Any], owners: Mapping[str, str]
) -> tuple[list[Any], str | None]:
    """Conditions for these owners' Runs and, if there are Runs of which that cannot be told, what to say of them."""
    found, possible = [], []
    for name, text in owners.items():
        column, digests, hidden = runs.c[name], digests_of(text), list[str]()
        # Each Run has a trace of its own, so to look at the earlier ones is to read them all.
        is_known = name == "trace_id" and connection.scalar(sa.select(column).where(column.in_(digests)).limit(1))
        if name in _EARLIER_OWNERS and not is_known:
            same, hidden = _earlier_under_another_key(connection, within, name, text)
            digests += same
        mark = _own_mark()
        other_keys = ((column >= "k") & (column < mark)) | ((column > mark + _PAST_HEX) & (column < "l"))
        is_owned: Any = column.in_(digests)
        if PLACEHOLDER.search(text):  # as `runs list` shows it
            is_owned |= _HEAD_OF_BODY.contains(f'"{name}":{json.dumps(text, ensure_ascii=False)}', autoescape=True)
        # Written out, since there may be more of them than a statement can have parameters.
        is_hidden = column.in_(sa.bindparam(None, hidden, type_=sa.Text, expanding=True, literal_execute=True))
        found.append(is_owned)
        possible.append(is_owned | other_keys | is_hidden)
    unsure = sa.select(sa.func.count(), sa.func.min(runs.c.id)).where(*within, *possible, ~sa.and_(*found))
    count, example = connection.execute(unsure).one()
    if not count:
        return found, None
    return found, (
        f"{count:,} of its Runs, such as {example}, could not be searched by {' and '.join(owners)}, which was "
        "redacted under another key or by a pattern; set ROLECALL_REDACT_KEY to that key, or name those Runs by id"
    )


def _earlier_under_another_key(
    connection: sa.Connection, within: Sequence[Any], name: str, text: str
) -> tuple[list[str], list[str]]:
    """Of such digests, those whose Runs show this owner, and those whose Runs do not show theirs.

    It reads the start of one Run for each digest. An owner that the Run shows tells whether we have the Run's key.
    """
    column, keys = runs.c[name], {shared_key(), ""}
    samples = sa.select(sa.func.min(runs.c.number)).where(column < _PAST_HEX, *within).group_by(column).correlate(None)
    heads = sa.select(*runs.c[_EARLIER_OWNERS], _HEAD_OF_BODY.label("head"))
    same, hidden = [], []
    for row in connection.execute(heads.where(runs.c.number.in_(samples))).mappings():
        owners = _owners_shown(row["head"])
        shown = {
            each: value for each in _EARLIER_OWNERS if (value := owners.get(each)) and not PLACEHOLDER.search(value)
        }
        if shown.get(name) == text:
            same.append(row[name])
        elif name not in shown and any(
            row[each] and row[each] < _PAST_HEX and row[each] not in (_digest(value, key) for key in keys)
            for each, value in shown.items()
        ):
            hidden.append(row[name])
    return same, hidden
