"""The hook in a function that has a tool's name. If a model has asked for the function, this is the tool's call."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import Any
from weakref import WeakSet

from pydantic import BaseModel

from rolecall._internal.intercept.declarations import signature_of
from rolecall._internal.runtime.app_tools import open_calls
from rolecall._internal.runtime.app_tools.open_calls import OpenCall, TeamCalls
from rolecall._internal.runtime.app_tools.signatures import can_take
from rolecall._internal.runtime.pauses import blocking, run_blocking
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.tool_span import ToolSpan
from rolecall._internal.values import as_text, plain, reports_error

_declarations: dict[tuple[str, int, str], dict[str, Any]] = {}  # by the function's place
caches = WeakSet[Any]()  # what `functools.cache` has made of functions that have a hook


def remember(function: FunctionType) -> None:
    """Keeps what a function has beside its code, since the hook gets only that."""
    # From Python 3.14, to read `__annotations__` evaluates them, and raises if one names what is not defined.
    annotations = "__annotate__" if getattr(function, "__annotate__", None) else "__annotations__"
    declared = (annotations, "__defaults__", "__kwdefaults__")
    _declarations[_place(function)] = {name: getattr(function, name) for name in declared}


def _place(function: FunctionType) -> tuple[str, int, str]:
    return function.__code__.co_filename, function.__code__.co_firstlineno, function.__name__


def call_function(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    execution = _Execution(function, args, kwargs)
    if (span := execution.span()) is None:
        return function(*args, **kwargs)
    return execution.run(span) if inspect.iscoroutinefunction(function) else run_blocking(execution.run(span))


@dataclass
class _Execution:
    function: FunctionType
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def span(self) -> ToolSpan | None:
        """None if no model has asked for it."""
        scope = current() or self._scope_of_asker()
        if scope is None or not self._calls(scope):
            return None
        with scope.lock:
            if (asked := open_calls.best_of(self._calls(scope), scope, self._arguments)) is None:
                return None
            options: Any = {"asked": asked, "may_have_run": asked.may_have_run, "code": self._with_arguments()}
            return ToolSpan(scope, asked.tool, self._arguments(asked), **options)

    def _with_arguments(self) -> Any:
        """The first may be `self`, and the app may pass its tools a team."""
        function = self._declared()
        if self.args and self.args[0] is not None and function.__code__.co_varnames[0] in ("self", "cls"):
            return partial(MethodType(function, self.args[0]), *self.args[1:], **self.kwargs)
        return partial(function, *self.args, **self.kwargs)

    def _calls(self, scope: Scope) -> list[OpenCall]:
        """That it may carry out."""
        calls = [each for each in open_calls.waiting_for(scope, self.function.__name__) if self._may_be_for(each)]
        if team := scope.context(TeamCalls):
            calls += open_calls.executable(
                scope, (each for each in team.waiting() if any(map(self._is, each.functions)))
            )
        return [each for each in calls if not self._is_a_step(scope, each)]

    def _may_be_for(self, call: OpenCall) -> bool:
        """One that was judged with its reply is not for a function that only shares its name."""
        return call.finish is None or can_take(self.function.__code__, call.schema())

    def _is(self, function: FunctionType | MethodType) -> bool:
        """Tools may share their code, and differ in their object or their closure."""
        if isinstance(function, MethodType):
            return bool(self.args) and self.args[0] is function.__self__ and self._is(function.__func__)  # type: ignore[arg-type]
        cells = [list(map(id, each.__closure__ or ())) for each in (function, self.function)]
        return _place(function) == _place(self.function) and cells[0] == cells[1]

    async def run(self, call: ToolSpan) -> Any:
        __tracebackhide__ = True
        async with call:
            if call.status:
                return self._given_result(call)
            with call.scope.entered(), blocking(False):
                result = self.function(*self.args, **self.kwargs)
                result = await result if inspect.iscoroutinefunction(self.function) else result
            call.keep(result)
            call.finish("error" if reports_error(as_text(result)) else "ok", result)
            return result

    def _given_result(self, call: ToolSpan) -> Any:
        """A refusal is returned, for the app to tell its model. A failure is raised, as the function's own would be."""
        __tracebackhide__ = True
        for cache in (each for each in list(caches) if each.__name__ == self.function.__name__):
            call.scope.sessions[-1].on_close.append(cache.cache_clear)  # or later requests would get this answer
        if call.is_refused_to_a_model:
            return call.content
        if call.status != "ok" and call.value is None:
            raise call.failure
        return call.as_returned_by(self._declared())

    def _scope_of_asker(self) -> Scope | None:
        """In a thread that was started before the capture. Only the very call that a model asked for is taken."""
        calls = (each for each in open_calls.everywhere() if each.tool == self.function.__name__)
        same = (each for each in calls if each.executed_in is None and self._arguments(each) == each.arguments)
        return next((each.scope for each in same), None)

    def _is_a_step(self, scope: Scope, call: OpenCall) -> bool:
        """Whether the function is a node or a Flow method that only shares the tool's name."""
        is_named_so = (scope.parent or "").rpartition("/")[2] == call.tool and scope.parent != call.scope.parent
        return is_named_so and not self._parameters().keys() & _as_dict(call.arguments).keys()

    def _declared(self) -> FunctionType:
        for name, value in _declarations.get(_place(self.function), {}).items():
            setattr(self.function, name, value)
        return self.function

    def _parameters(self) -> dict[str, Any]:
        code = self.function.__code__
        return dict(zip(code.co_varnames[: code.co_argcount], self.args, strict=False)) | self.kwargs

    def _arguments(self, call: OpenCall) -> Any:
        """The model's, as the app left them: with no defaults, and none that the model was not offered."""
        asked, given = _as_dict(call.arguments), self._parameters()
        if not asked.keys() & given.keys():  # it may take them all as one
            given = {key: value for each in given.values() for key, value in _as_dict(each).items()} | given
        offered = _as_dict(_as_dict(call.schema()).get("properties"))
        defaults = {name: each.default for name, each in signature_of(self._declared()).parameters.items()}
        added = [name for name in offered if name in given and given[name] is not defaults.get(name, ...)]
        left = {name: plain(given[name]) for name in (*asked, *added) if name in given}
        changed = {name: value for name, value in left.items() if name not in asked or value != asked[name]}
        return asked | changed if changed else call.arguments


def _as_dict(value: Any) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in value.model_fields_set}
    return dict(value) if isinstance(value, Mapping) else {}
