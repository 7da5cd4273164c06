"""Starts a group chat, a pattern or an agent that the app only defines."""

import sys
from collections.abc import Callable
from typing import Any

import autogen

from rolecall._internal.kit import Task
from rolecall_ag2.team_map import is_role, role_of


def rank(thing: Any) -> int:
    pattern = getattr(sys.modules.get("autogen.agentchat.group.patterns.pattern"), "Pattern", ())
    if isinstance(thing, (autogen.GroupChatManager, pattern)):
        return 2
    return int(isinstance(thing, autogen.ConversableAgent) and is_role(thing))


def start(team: Any, is_served: bool) -> Callable[[Task], Any]:
    if not isinstance(team, autogen.ConversableAgent):
        return lambda task: autogen.agentchat.initiate_group_chat(team, task.text)[0].summary
    people = (each for each in getattr(getattr(team, "groupchat", None), "agents", ()) if role_of(each) == "user")
    user = next(people, None) or _stand_in(team)
    return lambda task: user.initiate_chat(team, message=task.text, clear_history=False).summary


def _stand_in(agent: Any) -> Any:
    """It executes the agent's tools, and stops at its answer."""

    def is_answer(message: dict[str, Any]) -> bool:
        return not (message.get("tool_calls") or message.get("function_call"))

    user = autogen.UserProxyAgent("user", is_answer, 20, "NEVER", agent.function_map, code_execution_config=False)
    for tool in getattr(agent, "tools", ()):
        user.register_for_execution(silent_override=True)(tool)
    return user
