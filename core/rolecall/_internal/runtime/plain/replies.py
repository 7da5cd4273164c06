"""What an agent's function returns, as the text of a reply, and a scripted reply as what it would have returned."""

import copy
from enum import Enum
from typing import Any

from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.given_texts import texts_in
from rolecall._internal.runtime.plain.state import own_fields
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import as_text, excerpt, parse_json, plain


def is_reply(result: Any) -> bool:
    """Text, or a structure that has some."""
    return isinstance(result, str) or bool(texts_in(result if isinstance(result, list) else own_fields(result)))


def text_of(result: Any) -> str:
    return as_text(result if isinstance(result, str | list) else own_fields(result))


def like(own: Any, text: str, scope: Scope) -> Any:
    """A scripted reply, of the type that the function has returned."""
    if isinstance(own, str):
        return text
    data = parse_json(text)
    try:
        return _filled(own, [text] if data is None and isinstance(own, list) else data)
    except TypeError:
        error = RolecallError(
            f"{scope.role} returns a {type(own).__name__}, which the script's reply does not fit: {excerpt(text)}"
        )
        scope.fail(error)
        raise error from None


def _filled(own: Any, data: Any) -> Any:
    """A copy of the app's value with that data in it. What the data leaves out, or leaves as it is, stays."""
    if data == plain(own):
        return own
    if isinstance(own, list):
        if not isinstance(data, list):
            raise TypeError
        return [_filled(own[min(n, len(own) - 1)], each) if own else each for n, each in enumerate(data)]
    if isinstance(own, Enum):
        return next((each for each in type(own) if each.value == data), data)
    if (fields := own_fields(own)) is None:
        return data
    if not isinstance(data, dict):
        raise TypeError
    changed = {name: _filled(fields.get(name), value) for name, value in data.items()}
    if isinstance(own, dict):
        return own | changed
    if isinstance(own, tuple):
        return own._replace(**changed)  # type: ignore[attr-defined]
    made = copy.copy(own)
    for name, value in changed.items():
        object.__setattr__(made, name, value)
    return made
