"""AutoGen's saved forms: a `TaskResult`, a list or stream of messages, and `save_state()`."""

from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._internal.readers import autogen
from rolecall._internal.readers.autogen import Dump
from rolecall.run import Run


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("source"), str) and ("content" in value or "type" in value)


def is_result(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("messages"), list)):
        return False
    return any(map(is_message, value["messages"])) or ("stop_reason" in value and not value["messages"])


def result(value: Dump) -> Run:
    # Only a lone agent's result has the key and no reason in it.
    speakers = {each.get("source") for each in value["messages"]} - {"user"}
    lone = value.get("stop_reason", "") is None and len(speakers) == 1
    return autogen.run(value["messages"], value.get("stop_reason"), lone)


def starts_run(before: Sequence[Dump], dump: Dump) -> bool:
    """Whether a message in a stream is a new task. Two runs read as one could each supply what the other lacks."""
    if dump.get("source") != "user" or not before or not autogen.is_chat(dump) or "target" in dump:
        return False
    return before[-1].get("source") != "user" and before[-1].get("type") != "ToolCallRequestEvent"


def is_state(value: Any) -> bool:
    return isinstance(value, dict) and ("agent_states" in value or "llm_context" in value or "llm_messages" in value)


def state(value: Dump) -> Run:
    """The manager's thread. Each agent's own context repeats it, and is passed over."""
    if "agent_states" not in value:
        context = value["llm_context"]["messages"] if "llm_context" in value else value["llm_messages"]
        return autogen.run(list(_from_context(context)))
    managers = [each for each in value["agent_states"].values() if "message_thread" in each]
    if len(managers) != 1:
        raise ValueError("it has no group chat manager, whose thread holds the conversation")
    run = autogen.run(managers[0]["message_thread"])
    if managers[0].get("type") == "MagenticOneOrchestratorState":  # it keeps no events, and starts over when it replans
        run.lacks += ["message", "tool_call", "tool_result"]
    return run


def _from_context(context: Sequence[Dump]) -> Iterator[Dump]:
    """A lone agent's state has only what its model saw."""
    agent = "assistant"
    for entry in context:
        if entry["type"] == "FunctionExecutionResultMessage":
            yield {"type": "ToolCallExecutionEvent", "source": agent, "content": entry["content"]}
        elif entry["type"] != "SystemMessage":
            own = entry["type"] == "AssistantMessage"
            agent = entry["source"] if own else agent
            kind = "ToolCallRequestEvent" if own and isinstance(entry["content"], list) else "TextMessage"
            yield {"type": kind, "source": entry["source"], "content": entry["content"]}
