"""Whether a resume is given the arguments that its Run was started with. Only their digests are kept."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import BaseModel

from rolecall._internal.intercept.declarations import signature_of
from rolecall._internal.values import MAX_DEPTH, plain

_MOST_NESTED_OBJECTS = 3
_NEW_EACH_TIME = {"id", "created_at"}  # as in a framework's message


def by_name(work: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    while isinstance(work, partial):
        args, kwargs = (*work.args, *args), work.keywords | kwargs
        work = work.func
    try:
        return signature_of(work).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return {str(n): each for n, each in enumerate(args, 1)} | kwargs


def fingerprints(named: dict[str, Any]) -> dict[str, str]:
    """For each argument: a digest of it, and another of it without the values that it made up itself."""
    return {name: " ".join(digest(_data(value, whole)) for whole in (True, False)) for name, value in named.items()}


def changed(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [
        name for name in {**before, **now} if not set(before.get(name, "").split()) & set(now.get(name, "").split())
    ]


def digest(data: Any) -> str:
    text = json.dumps(data, sort_keys=True)
    return hashlib.sha256(re.sub(r" at 0x[0-9a-fA-F]+>", ">", text).encode()).hexdigest()[:16]


def _data(value: Any, whole: bool, within: tuple[int, ...] = (), objects: int = 0) -> Any:
    """`objects` counts the plain objects that it is inside, since from one of them the whole app may be reached."""
    if id(value) in within or len(within) >= MAX_DEPTH:
        return None
    inner = partial(_data, whole=whole, within=(*within, id(value)), objects=objects)
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if (parts := value if isinstance(value, Mapping) else record_fields(value, whole)) is not None:
        return {str(name): inner(part) for name, part in parts.items()}
    if objects < _MOST_NESTED_OBJECTS and _hides_its_state(type(value)):
        return [type(value).__name__, inner(_public_state(value), objects=objects + 1)]
    return plain(value)


def record_fields(value: Any, whole: bool) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        made_up = () if whole else _NEW_EACH_TIME - value.model_fields_set
        return {name: each for name, each in BaseModel.__iter__(value) if name not in made_up}
    if declared := getattr(type(value), "__dataclass_fields__", None):
        return {name: getattr(value, name, None) for name in declared}
    return None


def _hides_its_state(kind: Any) -> bool:
    """It prints only its class. A client or a session, which a `with` can open, is as good as another."""
    is_resource = hasattr(kind, "__enter__") or hasattr(kind, "__aenter__")
    return kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__ and not is_resource


def _public_state(value: Any) -> dict[str, Any]:
    """With the private attributes that a property shows."""
    state: Any = object.__getstate__(value)  # with slots, it is a pair
    parts = filter(None, state if isinstance(state, tuple) else [state])
    return {
        name: each
        for part in parts
        for name, each in part.items()
        if name[0] != "_" or isinstance(getattr(type(value), name.rpartition("__")[2].lstrip("_"), None), property)
    }
