"""AutoGen's messages as data, and a result in memory as a Run."""

from collections.abc import Hashable
from typing import Any

from autogen_agentchat.base import TaskResult
from autogen_agentchat.messages import BaseChatMessage

from rolecall._internal.kit import autogen_data, plain
from rolecall.run import Run


def dump(message: Any) -> dict[str, Any]:
    data: dict[str, Any] = plain(message.dump() if isinstance(getattr(message, "content", None), list) else message)
    data.setdefault("type", type(message).__name__)
    if isinstance(message, BaseChatMessage) and not isinstance(data.get("content"), str | list | dict):
        data["content"] = message.to_text()  # a message class of the app's own
    return data


def identity(message: Any) -> Hashable:
    """Before 0.6.2 a message has no id."""
    return getattr(message, "id", None) or (id(message), message.source, message.to_text())


def read(result: Any) -> Run | None:
    if not isinstance(result, TaskResult):
        return None
    dumps = [dump(message) for message in result.messages]
    return autogen_data.run(dumps, result.stop_reason, lone=result.stop_reason is None)
