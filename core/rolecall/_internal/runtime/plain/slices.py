"""A deterministic slice: agent objects of the app's own, whose functions take text and return text without a model.

Each class of them gets a hook on reading its attributes, and on calling it. The hooks stay, and do nothing outside a
capture. That a call is a turn shows only when it has returned, so its body runs even if the script has the reply.
"""

import builtins
import inspect
import re
import sys
from collections.abc import Awaitable, Callable
from functools import cache, partial
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import wrapt

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.functions import inner_code
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.api import Request
from rolecall._internal.providers.detect import APIS
from rolecall._internal.providers.exchange import Reply
from rolecall._internal.runtime.adapters import is_of_framework, is_of_model_library
from rolecall._internal.runtime.failures import Attempt
from rolecall._internal.runtime.given_texts import texts_in
from rolecall._internal.runtime.own_code import is_own, is_own_code, is_own_frame, own_frames
from rolecall._internal.runtime.plain import agents, replies
from rolecall._internal.runtime.plain.state import returns_a_value
from rolecall._internal.runtime.plain.turns import OwnAgent, is_outside_teams, reply_message, turn_scope
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.team_tools.detect import starts_team
from rolecall._internal.values import as_text, clean
from rolecall.run import Message

# The names of functions that prepare a turn, or tell of one.
_NO_TURN = re.compile(
    r"_(?!_call__)\w*|(\w*_)?(prompt|template|instructions?|messages?_for|label|path|key|name|id)s?"
    r"|(format|render|describe|get|to|as|normali[sz]e|clean|strip|escape|log)(_\w*)?"
)
_HOOK = "_rolecall_hook"
_FAULTS: dict[object, str] = {"truncated": "truncated", "refusal": "refused"}  # scripted failures that still reply
_scanned: list[object] = [None]  # what `sys.modules` was like at the latest scan


def install(patches: Patches) -> None:
    """For the classes that are yet to be defined."""
    build = builtins.__build_class__

    def build_and_hook(*args: Any, **kwargs: Any) -> Any:
        return _hooked(build(*args, **kwargs))

    class Chooser:
        """Metaclasses such as pydantic's read their caller's frame, so other classes are built with none of ours."""

        def __get__(self, instance: object, owner: type) -> Any:
            return build_and_hook if _defines_agent(sys._getframe(1)) else build

    patches.set(builtins, "__build_class__", type("build_class", (), {"__call__": Chooser()})())


def _defines_agent(frame: FrameType) -> bool:
    if not is_own_frame(frame):
        return False
    bodies = (each for each in frame.f_code.co_consts if isinstance(each, CodeType) and each.co_name.endswith("Agent"))
    return any(min(lines) <= frame.f_lineno <= max(lines) for lines in map(_lines_of, bodies))


def _lines_of(body: CodeType) -> list[int]:
    """From Python 3.14, the lines that only annotate a field are in a function inside the body."""
    return [line for code in (body, *inner_code(body)) for *_, line in code.co_lines() if line]


def hook_known_classes() -> None:
    """As a capture opens: those of the app's modules, and those that the code around the capture has at hand."""
    found = [value for frame in own_frames()[:2] for value in agents.variables_of(frame).values()]
    if (modules := (len(sys.modules), next(reversed(sys.modules)))) != _scanned[0]:
        _scanned[0] = modules
        spaces = (getattr(each, "__dict__", {}) for each in list(sys.modules.values()))
        own = (
            each for each in spaces if is_own(str(each.get("__file__") or "<")) or each.get("__name__") == "__main__"
        )
        found += [value for space in own for value in list(space.values())]
    for value in found:
        _hooked(value if issubclass(type(value), type) else type(value))


def _hooked(kind: Any) -> Any:
    if issubclass(type(kind), type) and agents.is_agent_class(kind):
        if not hasattr(kind.__getattribute__, _HOOK):
            _hook_attributes(kind)
        _hook_call(kind)
    return kind


def _hook_attributes(kind: Any) -> None:
    read = kind.__getattribute__

    def __getattribute__(agent: object, name: str) -> Any:
        value = read(agent, name)
        if type(value) not in (FunctionType, MethodType, partial) or current() is None:
            return value
        caller = sys._getframe(1)
        if not (is_own_code(caller.f_code, caller.f_globals) and _may_be_turn(value, name)):
            return value
        return wrapt.FunctionWrapper(value, lambda function, _, args, kwargs: _call(agent, function, args, kwargs))

    setattr(__getattribute__, _HOOK, True)
    type.__setattr__(kind, "__getattribute__", __getattribute__)


def _hook_call(kind: Any) -> None:
    function = inspect.getattr_static(kind, "__call__", None)
    if type(function) is FunctionType and _may_be_turn(function, "__call__"):

        def call(method: Callable[..., Any], agent: object, args: Any, kwargs: Any) -> Any:
            return _call(agent, method, args, kwargs) if agent is not None else method(*args, **kwargs)

        type.__setattr__(kind, "__call__", wrapt.FunctionWrapper(function, call))


def _may_be_turn(function: Any, name: str) -> bool:
    inner = inspect.unwrap(getattr(function, "func", None) or getattr(function, "__func__", function))
    if _NO_TURN.fullmatch(name) or not (inspect.isfunction(inner) and is_own_code(inner.__code__, inner.__globals__)):
        return False
    return returns_a_value(inner.__code__)


def _role_of(agent: object) -> str | None:
    """One with no name is named after its class, unless the app has other roles, to which it is then a helper."""
    if name := agents.name_of(agent):
        return name
    kind, frames = type(agent).__name__, own_frames()
    imported = (
        getattr(value, "__module__", None) or getattr(value, "__name__", "")
        for frame in frames
        for value in frame.f_globals.values()
        if isinstance(value, type | ModuleType)
    )
    has_others = any(agents.name_of(each.agent) for each in agents.in_reach(frames))
    is_helper = has_others or kind.endswith("UserAgent") or any(map(is_of_model_library, imported))
    return None if is_helper else kind


def _call(agent: object, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    __tracebackhide__ = True
    outer, given = current(), [*args, *kwargs.values()]
    if outer is None or not is_outside_teams(outer) or (role := _role_of(agent)) is None:
        return function(*args, **kwargs)
    around = outer.context(OwnAgent)
    if (around and around.agent is agent) or not (texts_in(given) or "" in given):
        return function(*args, **kwargs)
    turn = _Turn(outer, OwnAgent(agent, role, around), function, given)
    with turn.inside.entered():
        result = function(*args, **kwargs)
    return turn.awaited(result) if inspect.iscoroutine(result) else turn.reply(result)


class _Turn:
    def __init__(self, outer: Scope, call: OwnAgent, function: Callable[..., Any], given: list[Any]) -> None:
        outer.raise_if_halted()
        self._outer, self._call, self._function, self.inside = outer, call, function, outer.child(call)
        self._task = clean("\n".join(map(as_text, given)))  # the function may change what it was given
        self._frames = own_frames()

    async def awaited(self, result: Awaitable[Any]) -> Any:
        __tracebackhide__ = True
        with self.inside.entered():
            value = await result
        return self.reply(value)

    def reply(self, result: Any) -> Any:
        __tracebackhide__ = True
        call, frames = self._call, self._frames
        if call.has_asked or not replies.is_reply(result) or not is_outside_teams(self._outer) or self._is_a_wrapper():
            return result
        role = call.role
        scope = turn_scope(self._outer, role, frames, cache(partial(agents.in_reach, frames)))
        if not scope.runs or scope.caller.answered:  # a role that has asked a model answers only through that
            return result
        if call.around:
            call.around.has_inner_turns = True
        if not call.has_inner_turns:
            scope.record(Message(sender="flow", recipient=role, content=self._task))
            scope.raise_if_halted()
        reply, attempt = self._given_reply(scope, replies.text_of(result)), Attempt(role, self._task)
        if reply and reply.fail is not None and reply.fail not in _FAULTS:
            scope.failed(attempt)
            raise RuntimeError(f"scripted failure {reply.fail}")
        scope.succeeded(attempt)
        if reply and reply.text != replies.text_of(result):
            result = replies.like(result, reply.text or "", scope)
        message = reply_message(scope, replies.text_of(result), "team" if call.has_inner_turns else "flow")
        if reply and reply.fail:
            message.fault = _FAULTS[reply.fail]
        scope.record(message)
        scope.raise_if_halted()
        return result

    def _is_a_wrapper(self) -> bool:
        """An agent that has a model or a team does its work through them."""
        modules = (type(each).__module__ for each in agents.parts_of(self._call.agent))
        if any(is_of_framework(each) or is_of_model_library(each) for each in modules):
            return True
        methods = (each for kind in type(self._call.agent).__mro__[:-1] for each in vars(kind).values())
        own = (each for each in methods if type(each) is FunctionType and is_own_code(each.__code__, each.__globals__))
        return any(starts_team(each) for each in (self._function, *own))

    def _given_reply(self, scope: Scope, own: str) -> Reply | None:
        """An app that captures itself may be about to write its own Run, so a script from outside is not used there."""
        sessions = scope.sessions
        if len(sessions) > 1 and sessions[-1].backend is sessions[-2].backend and not sessions[-1].is_of_gate:
            return None
        instructions = "\n".join(agents.instructions_of(self._call.agent))
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": self._task}]
        request = Request(APIS["openai-chat"], scope.caller, "", {"messages": messages})
        try:
            reply = scope.backend.reply_without_model(request, own, is_relayed=self._call.has_inner_turns)
            if reply and (reply.calls or reply.handoff):
                raise RolecallError(f"{scope.role} asks no model, so the script can give it no call and no handoff")
        except RolecallError as error:
            scope.fail(error)
            raise
        return reply
