"""A call of a team's own tool, which a node or middleware may carry out by entering the function behind that tool."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from rolecall._internal.intercept import functions
from rolecall._internal.providers.exchange import Call
from rolecall._internal.runtime.app_tools import open_calls
from rolecall._internal.runtime.app_tools.function_calls import caches, call_function, remember
from rolecall._internal.runtime.app_tools.open_calls import OpenCall
from rolecall._internal.runtime.own_code import is_own_code
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.values import parse_arguments


def team_call(scope: Scope, call: Call, behind: Iterable[Any], schema: Callable[[], Any]) -> OpenCall:
    """For `TeamCalls`. Of what is `behind` the tool, the app's own functions get a hook."""
    known = (each for each in open_calls.waiting_for(scope, call.tool) if each.id == call.id)
    asked = next(known, None) or OpenCall(scope, scope.caller, call.tool, parse_arguments(call.arguments), call.id)
    asked.schema, asked.functions = schema, list(filter(None, map(_hooked, behind)))
    return asked


def _hooked(given: Any) -> FunctionType | MethodType | None:
    """Decorators are middleware, so the hook goes behind them."""
    while isinstance(given, partial):
        given = given.func
    function = inspect.unwrap(getattr(given, "__func__", given))
    if not (isinstance(function, FunctionType) and functions.can_hook(function.__code__)):
        return None
    if not is_own_code(function.__code__, function.__globals__):
        return None
    remember(function)
    function.__code__ = functions.with_hook(function.__code__, function.__name__, call_function)
    if hasattr(given, "cache_clear"):
        caches.add(getattr(given, "__func__", given))
    return MethodType(function, given.__self__) if isinstance(given, MethodType) else function
