"""Gives an app the settings that it lacks in pydantic-settings or in `st.secrets`, by the rules of `Variables`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any, get_args

from pydantic import AliasChoices, AliasPath, BaseModel, SecretStr, ValidationError
from pydantic.fields import FieldInfo

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runner.dummies import essential, other_dummies
from rolecall._internal.runner.entries.callers import is_called_by_app
from rolecall._internal.runner.variables import Variables, is_for_tracing
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.samples import kind_of, resolved, schema_of, value_for, with_value

_MOST_ROUNDS = 40  # each tries the next value in every field that is still refused
_Place = tuple[str, ...]


def watch_settings(variables: Variables, patches: Patches) -> None:
    def build(original: Callable[..., None], settings: BaseModel, args: Any, kwargs: Any) -> None:
        if not variables.is_filling:
            try:
                original(*args, **kwargs)
            except ValidationError:
                variables.lacked.add(type(settings).__name__)
                raise
            variables.lacked |= set(_blank_keys(settings))
            return
        _Filling(type(settings), variables).build(lambda values: original(*args, **(kwargs | values)))
        for name in _blank_keys(settings):
            value = variables.value_for(_variable(type(settings), (name,)))
            is_secret = "SecretStr" in str(type(settings).model_fields[name].annotation)
            vars(settings)[name] = SecretStr(value) if is_secret else value

    patches.on_import("pydantic_settings", lambda module: patches.wrap(module.BaseSettings, "__init__", build))
    patches.on_import("streamlit.runtime.secrets", lambda module: _watch_secrets(module, variables, patches))


def _blank_keys(settings: BaseModel) -> list[str]:
    """The keys that the app's own settings leave empty by default."""
    if not is_own(getattr(sys.modules.get(type(settings).__module__), "__file__", None) or "<unknown>"):
        return []
    values = vars(settings).items()
    return [
        name for name, value in values if not value and name.lower().endswith("api_key") and not is_for_tracing(name)
    ]


class _Filling:
    """Tries one value after another in each field that the settings refuse, until they take them all."""

    def __init__(self, kind: type[BaseModel], variables: Variables) -> None:
        self._kind, self._variables = kind, variables
        self._candidates: dict[_Place, Iterator[Any]] = {}

    def build(self, attempt: Callable[[dict[str, Any]], None]) -> None:
        values: dict[str, Any] = {}
        for _ in range(_MOST_ROUNDS):
            try:
                return attempt(values)
            except ValidationError as invalid:
                places = dict.fromkeys(filter(None, map(self._place_of, invalid.errors())))
                found = [(place, value) for place in places for value in self._next(place)]
                if not found:
                    raise
            for place, value in found:
                values = with_value(values, place, value)
        return attempt(values)

    def _place_of(self, error: Any) -> _Place | None:
        """None if the value is the user's own, since that is not ours to replace."""
        place = tuple(map(str, error["loc"]))
        while place and _field_at(self._kind, place) is None:  # a union's error ends in the name of a type
            place = place[:-1]
        is_blank = error["type"] == "missing" or error["input"] in ("", None)
        return place if is_blank or place in self._candidates else None

    def _next(self, place: _Place) -> list[Any]:
        candidates = self._candidates.setdefault(place, self._values_for(place))
        with suppress(StopIteration):
            return [next(candidates)]
        return []

    def _values_for(self, place: _Place) -> Iterator[Any]:
        field = _field_at(self._kind, place)
        assert field
        if _model_in(field):
            yield {}  # its own fields come next
            return
        whole = schema_of(field.rebuild_annotation())
        schema, value = resolved(whole, whole), self._variables.value_for(_variable(self._kind, place))
        if kind_of(schema) in ("array", "object"):
            yield [value] if kind_of(schema) == "array" else {}
        elif not field.is_required() and field.default not in ("", None):  # a blank has hidden it
            yield field.get_default(call_default_factory=True)
        else:
            yield value
        if kind_of(schema) != "string" or schema.keys() & {"enum", "const", "pattern"}:
            yield value_for(whole)
        yield from other_dummies(self._variables.scratch)
        if schema.get("format") != "uri":
            yield value_for(whole, lambda path: DUMMY_KEY)


def _names_of(name: str, field: FieldInfo) -> list[str]:
    """The one that an error uses comes first."""
    alias = field.validation_alias
    aliases = alias.choices if isinstance(alias, AliasChoices) else [alias]
    return [*(str(each.path[0] if isinstance(each, AliasPath) else each) for each in aliases if each), name]


def _model_in(field: FieldInfo) -> type[BaseModel] | None:
    kinds = (field.annotation, *(get_args(field.annotation) if type(None) in get_args(field.annotation) else ()))
    return next((each for each in kinds if isinstance(each, type) and issubclass(each, BaseModel)), None)


def _field_at(kind: type[BaseModel] | None, place: _Place) -> FieldInfo | None:
    fields = kind.model_fields.items() if kind else ()
    field = next((each for name, each in fields if place[0] in _names_of(name, each)), None)
    return _field_at(_model_in(field), place[1:]) if field and place[1:] else field


def _variable(kind: type[BaseModel], place: _Place) -> str:
    """The variable in which the user would set it."""
    config: Any = kind.model_config
    name = (config.get("env_nested_delimiter") or "__").join(place)
    name = config.get("env_prefix", "") + name if place[0] in kind.model_fields else name
    return name if config.get("case_sensitive") else name.upper()


class _Secret(str):
    """A secret, or a table of them. Which it is shows only when the app goes on to read a key."""

    _read: Callable[[str], "_Secret"]

    def __getitem__(self, key: Any) -> Any:
        return self._read(key) if isinstance(key, str) else super().__getitem__(key)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or not (essential(key) or key.isupper() or key in ("url", "host", "username", "user")):
            raise AttributeError(key)  # libraries probe a value for what it can do
        return self._read(key)

    def get(self, key: str, default: Any = None) -> Any:
        return default or self._read(key)


def _watch_secrets(module: ModuleType, variables: Variables, patches: Patches) -> None:
    def made_up(name: str) -> _Secret:
        secret = _Secret(variables.value_for(name))
        secret._read = lambda key: made_up(f"{name}.{key}")
        return secret

    def wrapper_for(method: str) -> Callable[..., Any]:
        def read(original: Callable[..., Any], secrets: Any, args: Any, kwargs: Any) -> Any:
            name, default = str(args[0]), next(iter([*args[1:], *kwargs.values()]), None)
            if name.startswith("_") or not is_called_by_app():
                return original(*args, **kwargs)
            with suppress(FileNotFoundError):  # there is no file of secrets at all
                if name in secrets._parse():
                    return original(*args, **kwargs)
            variables.lacked.add(name)
            if not variables.is_filling:
                return original(*args, **kwargs)
            is_wanted = bool(essential(name)) and not is_for_tracing(name)
            if method == "__contains__":
                return is_wanted
            return default if method == "get" and (default or not is_wanted) else made_up(name)

        return read

    for method in ("__getitem__", "__getattr__", "__contains__", "get"):
        patches.wrap(module.Secrets, method, wrapper_for(method))
