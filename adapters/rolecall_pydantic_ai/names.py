"""An agent's role. Without `name=`, the framework names it after a variable of whoever first runs it, if there is one.

That name stays as it is, but it is no role: a helper `ask(agent, text)` would give all agents the same one.
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import FrameType
from typing import Any

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope

_ROLE, _MADE_IN = "_rolecall_role", "_rolecall_frames"  # kept on the agent, which cannot be hashed
_MOST_ITEMS = 200  # that are looked at in one container
_GENERIC_NAME = re.compile(r"_*(agent|self|.?)", re.I)


def note_maker(scope: Scope, original: Original, agent: Any, /, *args: Any, **kwargs: Any) -> None:
    """The variable is not assigned yet, so its frames are kept until the role is wanted."""
    __tracebackhide__ = True
    original.call()
    if agent.name is None:
        vars(agent)[_MADE_IN] = kit.own_frames()


def infer_name(scope: Scope, original: Original, agent: Any, frame: Any) -> None:
    """The framework looks into the caller of `frame`, which must not be one of our hooks."""
    if agent.name is None:
        vars(agent).setdefault(_MADE_IN, kit.own_frames())
    outermost = frame
    while outermost.f_back and outermost.f_back.f_globals.get("__name__", "").startswith(("rolecall.", __package__)):
        outermost = outermost.f_back
        if outermost.f_code.co_flags & inspect.CO_ASYNC_GENERATOR:  # contextlib runs it
            outermost = outermost.f_back
    original.replace(frame, outermost)
    original.call()


def role_of(agent: Any) -> str:
    kept = vars(agent)
    if _ROLE not in kept:
        if agent.name and _MADE_IN not in kept:
            return kit.as_text(agent.name)
        kept[_ROLE], kept[_MADE_IN] = _name_in(kept.get(_MADE_IN) or kit.own_frames(), agent), []
    return str(kept[_ROLE])


def instructions_of(agent: Any) -> str:
    """Those that are text."""
    parts = (getattr(each, "instruction", each) for each in (*agent._system_prompts, *agent._instructions))
    return "\n".join(each for each in parts if isinstance(each, str))


def _name_in(frames: list[FrameType], agent: Any) -> str:
    """`frames` has the innermost first. The variable that is furthest out names the agent."""
    spaces = {id(space): space for frame in reversed(frames) for space in (frame.f_globals, frame.f_locals)}
    holders = [name for space in spaces.values() for name, value in _variables(space) if value is agent]
    found = next((name for name in holders if not _GENERIC_NAME.fullmatch(name)), None)
    if found and not found.endswith("]"):
        return found
    if not found and any(frame.f_globals.get("agent") is agent for frame in frames):
        return "agent"
    if found and not instructions_of(agent):
        return found.replace("[", "_").removesuffix("]")
    return kit.role_name(frames, instructions_of(agent), "", list)


def _variables(space: Any) -> Iterator[tuple[str, Any]]:
    """Each variable, and then its attributes, its keys, or its items as in `agents[1]`."""
    for name, value in list(space.items()):
        yield name, value
        if type(value) in (list, tuple):
            yield from ((f"{name}[{number}]", item) for number, item in enumerate(value[:_MOST_ITEMS], 1))
            continue
        with suppress(AttributeError):
            parts = value if type(value) is dict else object.__getattribute__(value, "__dict__")
            items = list(islice(parts.items(), _MOST_ITEMS))
            yield from ((kit.as_text(key).lstrip("_"), item) for key, item in items if isinstance(key, str))
