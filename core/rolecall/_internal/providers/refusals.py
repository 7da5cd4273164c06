"""Reasons for which several providers turn a request down."""

import re
from collections.abc import Iterable

_CLAUDE_VERSION = re.compile(r"claude-[a-z]+-(\d)(?:[-.](\d)(?!\d))?")
_FIRST_WITHOUT_PREFILL = (4, 6)


def unanswered(turns: Iterable[tuple[list[str], list[str]]]) -> str | None:
    """Each turn has the ids of the calls that it makes, and of those that it answers. The next turn must answer all."""
    waiting: list[str] = []
    for asked, answered in turns:
        if stray := [each for each in answered if each not in waiting]:
            return f"it has a result for {stray[0]}, which the message before did not call"
        if missing := [each for each in waiting if each not in answered]:
            return f"its tool call {missing[0]} has no result"
        waiting = asked
    return f"its tool call {waiting[0]} has no result" if waiting else None


def bad_tool_name(tools: Iterable[str], longest: int, signs: str = "_-") -> str | None:
    """A name may have ASCII letters, digits and those signs."""
    for name in tools:
        if len(name) > longest:
            return f"the tool name {name!r} is longer than {longest} characters"
        if not re.fullmatch(f"[a-zA-Z0-9{re.escape(signs)}]+", name):
            return f"the tool name {name!r} may have only a-z, A-Z, 0-9 and {' '.join(signs)}"
    return None


def is_claude(model: str | None) -> bool:
    return "claude" in (model or "")


def bad_prefill(model: str | None, prefill: str | None, thinking: object = None) -> str | None:
    """Why Claude would not go on from a last message that is the assistant's."""
    if prefill is None or not is_claude(model):
        return None
    version = _CLAUDE_VERSION.search(model or "")
    if version and (int(version[1]), int(version[2] or 0)) >= _FIRST_WITHOUT_PREFILL:
        return f"it ends with the assistant's message, and {model} takes no prefill"
    if isinstance(thinking, dict) and thinking.get("type") == "enabled":
        return "it ends with the assistant's message, and a model that thinks takes no prefill"
    if prefill != prefill.rstrip():
        return "its prefill ends with white space"
    return None
