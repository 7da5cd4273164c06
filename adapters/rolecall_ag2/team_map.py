"""Who the agents are, and what an app has declared of a chat."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

from autogen import ConversableAgent, UserProxyAgent

from rolecall._internal import kit
from rolecall._internal.kit import Member, StopWord, TeamMap


def role_of(agent: Any) -> str:
    stands_for_person = getattr(agent, "human_input_mode", None) == "ALWAYS" and not agent.llm_config
    return "user" if stands_for_person or isinstance(agent, UserProxyAgent) else kit.as_text(agent.name)


def offered_tools(agent: Any) -> dict[str, Any]:
    """Each with the schema of its arguments."""
    config = getattr(agent, "llm_config", None) or {}
    functions = [*(each.get("function", {}) for each in config.get("tools") or ()), *(config.get("functions") or ())]
    return {each["name"]: each.get("parameters") for each in functions if "name" in each}


def unwrapped(function: Any) -> Any:
    """AG2's wrapper for a tool that takes the context variables has that tool only in its closure."""
    function = inspect.unwrap(function)
    is_wrapper = "._modify_context_variables_param." in getattr(function, "__qualname__", "")
    return unwrapped(kit.closure_of(function)["f"]) if is_wrapper else function


def functions_of(agents: Sequence[Any]) -> dict[str, Any]:
    """The app's code behind each tool that one of them can execute."""
    tables = (getattr(agent, "function_map", {}) for agent in agents)
    return {name: unwrapped(function) for table in tables for name, function in table.items()}


def target_role(target: Any, agents: Sequence[Any]) -> str | None:
    """None for a target that names no agent, such as the end of the chat."""
    name = "user" if type(target).__name__ == "RevertToUserTarget" else getattr(target, "agent_name", None)
    return next((role_of(each) for each in agents if each.name == name), name)


def handoff_tools(agent: Any, agents: Sequence[Any]) -> dict[str, str | None]:
    conditions = getattr(getattr(agent, "handoffs", None), "llm_conditions", ())
    return {each.llm_function_name: target_role(each.target, agents) for each in conditions}


def nested_agents(agent: Any) -> list[Any]:
    """Those that it starts chats with in place of a reply."""
    replies = (each["reply_func"] for each in getattr(agent, "_reply_func_list", ()))
    queues = (kit.closure_of(each).get("chat_queue", ()) for each in replies if inspect.isfunction(each))
    return [chat["recipient"] for queue in queues for chat in queue]


def of_group(manager: Any) -> TeamMap:
    group = manager.groupchat
    found = _of_agents(manager.name, "GroupChat", group.agents)
    found.has_limit, found.how_to_limit = group.max_round <= kit.HIGHEST_LIMIT, "pass a lower max_round"
    found.stop_words = _stop_words([manager, *group.agents], found)
    if group.speaker_selection_method == "round_robin":
        found.order = [each.name for each in group.agents if is_role(each)]
    return found


def of_pair(sender: Any, recipient: Any, max_turns: int | None) -> TeamMap:
    found = _of_agents(recipient.name, type(recipient).__name__, [recipient, sender])
    limits = {each.max_consecutive_auto_reply() for each in (sender, recipient)}
    limits.discard(ConversableAgent.MAX_CONSECUTIVE_AUTO_REPLY)  # not the app's own
    found.has_limit = any(each is not None and each <= kit.HIGHEST_LIMIT for each in (max_turns, *limits))
    found.how_to_limit, found.order = "pass max_turns", [each.name for each in (recipient, sender) if is_role(each)]
    found.stop_words = _stop_words([sender, recipient], found) if max_turns != 1 else []
    return found


def of_agent(agent: Any) -> TeamMap:
    """It gives one reply, so it has no loop."""
    return kit.lone_agent_map(agent, role_of(agent), _member(agent, [agent]), 1, "")


def _of_agents(name: str, declared_with: str, agents: Sequence[Any]) -> TeamMap:
    nested = [inner for each in agents for inner in nested_agents(each)]
    members = {each.name: _member(each, agents) for each in (*agents, *nested) if is_role(each)}
    agent_tools = kit.team_tool_names(functions_of(agents))
    words = [("user", "exit")]  # with which a person ends any chat
    return TeamMap(name, declared_with, members, words=words, is_conversation=True, agent_tools=agent_tools)


def is_role(agent: Any) -> bool:
    """False for a person, a manager, and an agent that only executes what others ask for."""
    if role_of(agent) == "user" or hasattr(agent, "groupchat"):
        return False
    replies = (each["reply_func"] for each in getattr(agent, "_reply_func_list", ()))
    modules = (str(getattr(each, "__module__", "")) for each in (*replies, type(agent).generate_reply))
    return bool(getattr(agent, "llm_config", None)) or not all(each.startswith("autogen.") for each in modules)


def _member(agent: Any, agents: Sequence[Any]) -> Member:
    handoffs = handoff_tools(agent, agents)
    return Member(
        instructions=kit.as_text(getattr(agent, "system_message", "")),
        tools={name: schema for name, schema in offered_tools(agent).items() if name not in handoffs},
        hands_off_to=list(filter(None, handoffs.values())),
    )


def _stop_words(agents: Sequence[Any], team: TeamMap) -> list[StopWord]:
    """Words in capitals in `is_termination_msg`. The default counts if a role is told it, and as a whole reply."""
    is_whole: dict[str, bool] = {}
    instructions = "".join(each.instructions for each in team.members.values())
    for check in (getattr(each, "_is_termination_msg", None) for each in agents):
        is_default = getattr(check, "__qualname__", "").startswith("ConversableAgent.__init__")
        code = getattr(check, "__code__", None)
        for word in map(str, getattr(code, "co_consts", ())):
            word = word.upper() if code and "lower" in code.co_names and word.upper() in instructions else word
            if re.fullmatch(r"[A-Z][A-Z_ ]+", word) and (word in instructions or not is_default):
                is_whole[word] = is_whole.get(word, True) and is_default
    words = sorted(is_whole, key=is_whole.__getitem__)  # the app's own come first
    sources = {word: None if word in instructions else tuple(team.members) for word in words}  # anybody may say it
    return [StopWord(word, sources[word], "is_termination_msg", is_whole[word]) for word in words]
