"""Puts a hook into a function itself, so that it runs on every call: by name, from a dict, as a method.

The function's code is swapped for a stub with the same parameters, free variables, name and place. So its signature,
its docstring and its source read as before. The stub has the real code among its constants, and nothing else of the
function's, so it serves every closure that is made from it. The same swap in the constants of an outer function hooks
the closures that it has yet to make.
"""

import dis
import inspect
import sys
from collections.abc import Callable, Collection, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

# (the function as it was, without defaults or annotations; its arguments; its keyword arguments) -> what it returns.
# For an async function the stub awaits that. A hook must be at the top of a module, where the stub imports it from.
Hook = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]

_HOOK, _REBUILD = "__rolecall_hook__", "__rolecall_rebuild__"
_STUB = """
def outer({cells}):
    {kind} stub({parameters}): {docstring}; {imports}; return {call}
"""  # on one line, which is then the function's first


def can_hook(code: CodeType) -> bool:
    """Not the body of a class or a module, nor a generator."""
    is_generator = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
    return bool(code.co_flags & inspect.CO_OPTIMIZED) and not is_generator


def with_hook(code: CodeType, name: str, hook: Hook) -> CodeType:
    """The hook gets the function under that name."""
    if not _is_stub(code):
        return _stub(code.replace(co_name=name), hook)
    if code.co_name == name:
        return code
    return with_hook(without_hook(code), name, hook)


def without_hook(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if _is_real_code(each, code)) if _is_stub(code) else code


def with_inner_hooks(code: CodeType, names: Collection[str], hook: Hook) -> CodeType:
    """With a hook in each function of those names that it defines, however deep. The same object, if it has them."""

    def changed(constant: Any) -> Any:
        if not isinstance(constant, CodeType):
            return constant
        inner = with_inner_hooks(constant, names, hook)
        needs_hook = inner.co_name in names and can_hook(inner) and not _is_stub(code)
        return with_hook(inner, inner.co_name, hook) if needs_hook else inner

    constants = tuple(map(changed, code.co_consts))
    is_same = all(new is old for new, old in zip(constants, code.co_consts, strict=True))
    return code if is_same else code.replace(co_consts=constants)


def inner_code(code: CodeType) -> Iterator[CodeType]:
    """The code of everything that it defines, at any depth."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            if not _is_stub(code):
                yield constant
            yield from inner_code(constant)


def may_define_unhooked(frame: FrameType, names: Collection[str], hook: Hook) -> bool:
    """Whether a frame that is under way can still come to such a definition. It keeps the code that it began with."""
    code = frame.f_code
    hooked = with_inner_hooks(code, names, hook)
    if hooked is code or _is_stub(code):
        return False
    steps = list(dis.get_instructions(code))
    loops = [(each.argval, each.offset) for each in steps if "JUMP_BACKWARD" in each.opname]
    earliest = min([frame.f_lasti, *(start for start, end in loops if start <= frame.f_lasti <= end)])
    ahead = (each for each in steps if each.offset >= earliest and isinstance(each.argval, CodeType))
    return any(hooked.co_consts[each.arg or 0] is not each.argval for each in ahead)


def rebuild(code: CodeType, holder: FunctionType) -> FunctionType:
    """For a stub. `holder` is made inside it, and so has the function's globals and free variables."""
    cells = dict(zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True))
    function = FunctionType(code, holder.__globals__, closure=tuple(cells[name] for name in code.co_freevars))
    function.__module__ = __name__
    return function


def is_rebuilt(function: FunctionType) -> bool:
    """Such a function is behind its hook already."""
    return function.__module__ == __name__


def _is_stub(code: CodeType) -> bool:
    return _HOOK in code.co_varnames


def _is_real_code(constant: Any, stub: CodeType) -> bool:
    return isinstance(constant, CodeType) and constant.co_qualname == stub.co_qualname


def _docstring(code: CodeType) -> str | None:
    """From Python 3.14, the first constant of a function without one may be any text."""
    if sys.version_info >= (3, 14) and not code.co_flags & inspect.CO_HAS_DOCSTRING:
        return None
    return code.co_consts[0] if code.co_consts and isinstance(code.co_consts[0], str) else None


def _stub(code: CodeType, hook: Hook) -> CodeType:
    names, count = code.co_varnames, code.co_argcount
    positional, rest = list(names[:count]), list(names[count + code.co_kwonlyargcount :])
    named = list(names[count : count + code.co_kwonlyargcount])
    star = [f"*{rest.pop(0)}"] if code.co_flags & inspect.CO_VARARGS else []
    stars = [f"**{rest.pop(0)}"] if code.co_flags & inspect.CO_VARKEYWORDS else []
    parameters = [*positional, *(star or (["*"] if named else [])), *named, *stars]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    function = f"{_REBUILD}(..., lambda: [{', '.join(code.co_freevars)}])"
    args = "".join(f"{name}, " for name in (*positional, *star))
    kwargs = ", ".join([*(f"{name!r}: {name}" for name in named), *stars])
    call, is_async = f"{_HOOK}({function}, ({args}), {{{kwargs}}})", code.co_flags & inspect.CO_COROUTINE
    docstring = _docstring(code)
    used: dict[str, Any] = {_HOOK: hook, _REBUILD: rebuild}
    source = _STUB.format(
        cells=", ".join(code.co_freevars),
        kind="async def" if is_async else "def",
        parameters=", ".join(parameters),
        docstring="pass" if docstring is None else "''",
        imports="; ".join(f"from {each.__module__} import {each.__name__} as {name}" for name, each in used.items()),
        call=f"await {call}" if is_async else call,
    )
    _, stub = inner_code(compile(source, code.co_filename, "exec", dont_inherit=True))
    constants = [code if each is ... else docstring if each == "" else each for each in stub.co_consts]
    place: Any = {name: getattr(code, name) for name in ("co_name", "co_qualname", "co_firstlineno")}
    return stub.replace(co_consts=tuple(constants), **place)
