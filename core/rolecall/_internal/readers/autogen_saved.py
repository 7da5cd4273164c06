"""AutoGen's saved forms: a `TaskResult`, a list or stream of messages, and `save_state()`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._internal.readers import autogen
from rolecall._internal.readers.autogen import Dump
from rolecall._internal.readers.build import ANY_ACT
from rolecall.run import Run

_TYPE = re.compile(r"[A-Z]\w*(?:Message|Event)(?:\[.*\])?")
_MODEL_MESSAGES = ("SystemMessage", "UserMessage", "AssistantMessage", "FunctionExecutionResultMessage")


def could_be_message(value: Any) -> bool:
    """Documents and logs have a source too, so such a value counts only beside a message of AutoGen's."""
    return isinstance(value, dict) and isinstance(value.get("source"), str) and ("content" in value or "type" in value)


def is_message(value: Any) -> bool:
    if not could_be_message(value) or "role" in value:
        return False
    is_task = value["source"] == "user" and "content" in value and "type" not in value
    return is_task or "models_usage" in value or bool(_TYPE.fullmatch(str(value.get("type"))))


def is_result(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("messages"), list)):
        return False
    if "stop_reason" in value:
        return not value["messages"] or any(map(could_be_message, value["messages"]))
    return any(map(is_message, value["messages"]))


def messages(dumps: Sequence[Dump]) -> Run:
    """A team's messages, or those that one agent's model saw."""
    is_context = all(dump.get("type") in _MODEL_MESSAGES for dump in dumps)
    return autogen.run(list(_from_context(dumps)) if is_context else dumps)


def result(value: Dump) -> Run:
    if "stop_reason" not in value:
        return messages(value["messages"])
    # Only a lone agent's result has the key and no reason in it.
    speakers = {each.get("source") for each in value["messages"]} - {"user"}
    lone = value["stop_reason"] is None and len(speakers) == 1
    return autogen.run(value["messages"], value["stop_reason"], lone)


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
        run.lacks += ANY_ACT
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
