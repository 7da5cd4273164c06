"""The app's own agent objects: those of a class that is named `…Agent`, and that no framework made."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from rolecall._internal.runtime.adapters import is_of_framework
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.values import clean

_INSTRUCTIONS = ("goal", "backstory", "instructions", "instruction", "system_prompt", "system_message", "prompt")
_MOST_ITEMS = 100  # a longer list or dict is data
_is_agent_class = WeakKeyDictionary[type, bool]()


class Held(NamedTuple):
    """An agent, with the variable, attribute or key under which it was found."""

    agent: object
    under: str | None

    @property
    def name(self) -> str | None:
        return name_of(self.agent) or self.under


def variables_of(frame: FrameType) -> dict[str, Any]:
    """Before Python 3.13 a function's frame keeps a copy of them, which would keep alive what the app has let go of."""
    kept, code = frame.f_locals, frame.f_code
    variables = dict(kept)
    if code.co_flags & inspect.CO_OPTIMIZED and type(kept) is dict:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            kept.pop(name, None)
    return variables


def is_own_class(kind: type) -> bool:
    """One whose module is not listed was made by `exec` or `runpy`."""
    module = sys.modules.get(kind.__module__)
    if module is None or kind.__module__ == "__main__":
        return True
    return is_own(getattr(module, "__file__", None) or "<")


def is_agent_class(kind: type) -> bool:
    if kind not in _is_agent_class:
        is_named_so = any(each.__name__.endswith("Agent") and is_own_class(each) for each in kind.__mro__)
        _is_agent_class[kind] = is_named_so and not any(is_of_framework(each.__module__) for each in kind.__mro__)
    return _is_agent_class[kind]


def _text_in(agent: object, attribute: str) -> str | None:
    try:
        value = object.__getattribute__(agent, attribute)
    except Exception:  # it has none, or a property of the app's has failed
        return None
    value = getattr(value, "value", value)  # of an enum
    return (clean(value).strip() or None) if isinstance(value, str) else None


def name_of(agent: object) -> str | None:
    """A `role` of many words describes the agent, and does not name it."""
    role, name = _text_in(agent, "role"), _text_in(agent, "name")
    return name if name and (role is None or len(role.split()) > 4) else role


def instructions_of(agent: object) -> list[str]:
    return list(filter(None, (_text_in(agent, each) for each in _INSTRUCTIONS)))


def at_work(frames: Sequence[FrameType]) -> Iterator[object]:
    """The agents that these functions were given, the innermost first, or the only one that a function has."""
    for frame in frames:
        code = frame.f_code
        if code.co_flags & inspect.CO_OPTIMIZED:
            agents = {name: value for name, value in variables_of(frame).items() if is_agent_class(type(value))}
            given = [agents[name] for name in code.co_varnames[: code.co_argcount] if name in agents]
            yield from given[::-1] or (agents.values() if len(agents) == 1 else ())


def in_reach(frames: Sequence[FrameType]) -> list[Held]:
    """Those in the frames' variables and their modules, also inside a list, a dict or an object of the app's."""
    modules = {id(frame.f_globals): dict(frame.f_globals) for frame in frames}
    spaces = [*map(variables_of, frames), *modules.values()]
    found: dict[int, Held] = {}
    for value, under, is_key in (each for space in spaces for each in _contents(space, 2, False)):
        is_one = is_agent_class(type(value)) and (name_of(value) or instructions_of(value))  # and no orchestrator
        if is_one and (is_key or id(value) not in found):  # a key says more than a variable
            found[id(value)] = Held(value, under)
    return list(found.values())


def parts_of(agent: object) -> Iterator[object]:
    """Its attributes, and those of the app's objects among them."""
    return (value for value, *_ in _contents(agent, 1) if not is_agent_class(type(value)))


def _contents(holder: Any, depth: int, has_keys: bool = True) -> Iterator[tuple[object, str | None, bool]]:
    kind = type(holder)
    if kind is dict:
        pairs = [*islice(holder.items(), _MOST_ITEMS if has_keys else None)]
    elif kind in (list, tuple):
        pairs, has_keys = [(None, each) for each in holder[:_MOST_ITEMS]], False
    elif not issubclass(kind, type) and is_own_class(kind):
        pairs, has_keys = list(attributes_of(holder).items()), False
    else:
        return
    for key, value in pairs:
        yield value, key if isinstance(key, str) else None, has_keys and isinstance(key, str)
        if depth and key != "__builtins__":
            yield from _contents(value, depth - 1)


def attributes_of(thing: object) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(thing, "__dict__"))
    except AttributeError:  # it has slots
        return {}
