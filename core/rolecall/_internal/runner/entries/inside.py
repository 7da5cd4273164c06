"""Starts what a module only defines: a team, a web app or a function."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from rolecall._internal.errors import RolecallError
from rolecall._internal.runner.entries import web
from rolecall._internal.runner.entries.entry import Entry, finish
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.samples import schema_of
from rolecall._internal.values import parse_json

# Other functions are never called on a guess.
_STARTS_OR_BUILDS = re.compile(r"a?(main|run|kickoff)(_\w+)?|(build|create|make|get)_\w*(graph|team|crew|flow)")


def search_module(names: Mapping[str, Any], entry: Entry) -> None:
    """After a module has run. Of several teams the last is taken, since it is usually made of the others."""
    if entry.input is None or entry.has_run_team():
        return
    things = list(names.items())[::-1]
    for app in (*entry.served, *(thing for _, thing in things if web.is_app(thing))):
        if not entry.has_run_team():
            web.use(app, entry)
    teams = [(name, thing) for name, thing in things if _starter(thing)]
    functions = [
        (name, thing)
        for name, thing in things
        if inspect.isfunction(thing) and is_own(thing.__code__.co_filename) and _STARTS_OR_BUILDS.fullmatch(name)
    ]
    ranks = {name: _starter(thing).rank(thing) for name, thing in teams}
    whole_teams = sorted((each for each in teams if ranks[each[0]] > 1), key=lambda each: -ranks[each[0]])
    for name, thing in (*whole_teams, *functions, *(each for each in teams if ranks[each[0]] == 1)):
        if not entry.has_run_team():
            start_named(name, thing, entry)
            entry.taken = entry.taken or f"the function {name}"
            entry.taken = entry.taken if entry.has_run_team() else None


def start_named(name: str, thing: Any, entry: Entry) -> bool:
    """False if it is nothing that can be started. A function may return the team."""
    if web.is_app(thing):
        web.use(thing, entry)
    elif starter := _starter(thing):
        finish(starter.start(thing, entry.task(f"the team {name}")))
    elif callable(thing):
        result = finish(_call(name, thing, entry))
        made = next((each for each in (result if isinstance(result, tuple) else [result]) if _starter(each)), None)
        if made is not None and not entry.has_run_team():
            finish(_starter(made).start(made, entry.task(f"the team that {name} returns")))
    else:
        return False
    return True


def _starter(thing: Any) -> Any:
    starters = (each.load("start") for each in adapters() if each.modules[0] in sys.modules)
    return next((each for each in starters if each.rank(thing)), None)


def _call(name: str, function: Callable[..., Any], entry: Entry) -> Any:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return function()
    named = {key: each for key, each in parameters.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    try:
        kinds = get_type_hints(function)
    except Exception:  # names that it imports only for type checkers
        kinds = {}
    required = [key for key, each in named.items() if each.default is each.empty]
    # With no required parameter, the arguments are for `sys.argv` alone.
    values: dict[str, Any] = dict(zip(named, entry.arguments, strict=False)) if required else {}
    missing = [key for key in required if key not in values]
    if missing and entry.input is None:
        raise RolecallError(f"{name} needs {', '.join(missing)}: give that after --, or with --input TEXT-OR-JSON")
    if missing or isinstance(parse_json(entry.input or ""), dict):
        task = entry.task(f"the function {name}")
        values |= task.values({key: schema_of(kinds.get(key, str)) for key in missing}, allowed=named)
    typed = {key: _as(kinds.get(key, Any), value, f"{name}'s {key}") for key, value in values.items()}
    in_order = [typed.pop(key) for key, each in named.items() if each.kind is each.POSITIONAL_ONLY and key in typed]
    return function(*in_order, **typed)


def _as(kind: Any, value: Any, what: str) -> Any:
    if not schema_of(kind):
        return value
    adapter = TypeAdapter(kind)
    try:
        return adapter.validate_python(value)
    except ValidationError as invalid:
        try:
            return adapter.validate_json(value)
        except ValidationError:
            raise RolecallError(f"{what} cannot be {value!r}: {invalid.errors()[0]['msg']}") from None
