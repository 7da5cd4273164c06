"""A tool of AG2's may set context variables, and name the next agent. So must a result that is given in its place."""

import inspect
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, Literal

from pydantic import create_model

from rolecall._internal import kit


def variables_of(owner: Any) -> Any:
    return kit.plain(getattr(getattr(owner, "context_variables", None), "data", {}))


def keep(call: kit.ToolSpan, agent: Any, before: dict[str, Any], returned: Any) -> None:
    """For the journal."""
    after = variables_of(agent) | variables_of(returned)
    changed = {name: value for name, value in after.items() if value != before.get(name, ...)}
    target = returned.target if type(returned).__name__ == "ReplyResult" else None
    if target or changed:
        call.value = [changed, target and getattr(target, "agent_name", type(target).__name__)]
        call.is_only_text = False


def given(call: kit.ToolSpan, agent: Any, function: Any, agents: Sequence[Any]) -> Any:
    """From the journal, or canned as `{message, target}`."""
    message, (changed, target) = call.content, call.value or ({}, None)
    if call.status == "ok" and not call.value and (names := _targets_in(function, agents)):

        def declared() -> None: ...  # from its return type, a search makes up a result for each target

        fields: Any = {"message": (str, ...), "target": (Literal[(*names, None)], ...)}
        declared.__annotations__["return"] = create_model("ReplyResult", **fields)
        canned = call.as_returned_by(declared)
        message, target = getattr(canned, "message", message), getattr(canned, "target", None)
    if changed:
        agent.context_variables.update(changed)
    if target is None:
        return message
    group = import_module("autogen.agentchat.group")
    made = group.AgentNameTarget(target) if any(each.name == target for each in agents) else getattr(group, target)()
    return group.ReplyResult(message=message, target=made)


def _targets_in(function: Any, agents: Sequence[Any]) -> list[str]:
    """The agents that its source names, by their names or by their variables."""
    with suppress(OSError, TypeError, AttributeError):
        words = re.findall(r"""Agent(?:Name)?Target\(\s*(?:\w+=)?["']?([\w-]+)""", inspect.getsource(function))
        named = [(function.__globals__ | kit.closure_of(function)).get(word) for word in words]
        return [each.name for each in agents if each.name in words or any(each is one for one in named)]
    return []
