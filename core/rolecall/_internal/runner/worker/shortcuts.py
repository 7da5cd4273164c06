"""Work that libraries do in every try, and that no try needs."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runtime.adapters import adapters

# The requests of OpenAI's SDK in which no field has an alias or a format.
_PLAIN_REQUESTS = ("openai.types.chat.completion_create_params", "openai.types.responses.response_create_params")

_between_tries: list[Any] = []


def install() -> None:
    """For the life of the worker."""
    patches = Patches()
    patches.on_import("openai._utils._transform", partial(_skip_transform, patches))
    patches.on_import("streamlit.runtime.scriptrunner.magic", partial(_parse_pages_once, patches))
    for adapter in adapters():
        if find_spec(f"{adapter.package}.between_tries"):
            patches.on_import(adapter.modules[0], partial(_prepare, adapter, patches))


def adapters_between_tries() -> list[Any]:
    """The `between_tries` module of each adapter whose framework is loaded."""
    return _between_tries


def _prepare(adapter: Any, patches: Patches, framework: ModuleType) -> None:
    if not adapter.is_imported:
        return
    with suppress(Exception):  # the try itself says what is wrong with the framework
        _between_tries.append(part := adapter.load("between_tries"))
        part.prepare(patches.wrap)


def _parse_pages_once(patches: Patches, magic: ModuleType) -> None:
    """Under Streamlit's test runner, each run of a page parses it anew."""
    if hasattr(magic, "add_magic"):
        patches.set(magic, "add_magic", lru_cache(maxsize=64)(magic.add_magic))


def _skip_transform(patches: Patches, module: ModuleType) -> None:
    """The SDK walks a request along its types, in a quarter of a try's time, and leaves plain JSON as it is."""

    def transform(wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> Any:
        return _plain_request(*args, **kwargs) or wrapped(*args, **kwargs)

    async def transform_async(wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> Any:
        return _plain_request(*args, **kwargs) or await wrapped(*args, **kwargs)

    with suppress(AttributeError):
        patches.wrap(module, "transform", transform)
        patches.wrap(module, "async_transform", transform_async)


def _plain_request(data: Any, expected_type: Any) -> dict[str, Any] | None:
    if type(data) is not dict or getattr(expected_type, "__module__", None) not in _PLAIN_REQUESTS:
        return None
    given = {name: value for name, value in data.items() if type(value).__name__ not in ("NotGiven", "Omit")}
    return given if _is_plain(given) else None


def _is_plain(value: Any) -> bool:
    if type(value) is dict or type(value) is list:
        return all(map(_is_plain, value.values() if type(value) is dict else value))
    return value is None or isinstance(value, str | int | float)
