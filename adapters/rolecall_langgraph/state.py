"""What the hooks know of the graphs that are running."""

from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages


@dataclass
class Asked:
    """A tool call that a model asked for."""

    role: str
    tool: str
    arguments: Any
    open: bool = True  # nothing has run it, or answered it
    posted: bool = False  # to the state, for another node to run


@dataclass
class Shared:
    """Of an outermost graph, and all that it nests."""

    asked: dict[str, Asked]  # by call id
    names: set[str] = field(default_factory=set)  # of all nodes
    tools: set[str] = field(default_factory=set)  # of those that cannot run unseen
    seen: dict[Any, Any] = field(default_factory=dict)  # state repeats its history, so each message counts once

    def is_new(self, message: BaseMessage) -> bool:
        keys = [id(message), *([message.id] if message.id else ())]
        new = not any(key in self.seen and self.seen[key].content == message.content for key in keys)
        self.seen |= dict.fromkeys(keys, message)
        return new


@dataclass
class Graph:
    agent: str | None  # the role, if the whole graph is one agent
    nodes: dict[str, Any]
    interrupted: bool = False
    state: Any = None
    last_result: str | None = None  # of a tool, with no message since


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def messages_in(value: Any) -> list[BaseMessage]:
    """Of a channel for messages, which takes shorthands too."""
    found: list[BaseMessage] = []
    for item in value if isinstance(value, list) else [value]:
        try:
            found += convert_to_messages([item]) if isinstance(item, BaseMessage | tuple | dict) else ()
        except (ValueError, KeyError, NotImplementedError, TypeError):
            continue
    return found


def message_objects(value: Any) -> list[BaseMessage]:
    return [each for each in listed(value) if isinstance(each, BaseMessage)]


def history(state: Any) -> list[BaseMessage]:
    """The messages in all the fields of a state or an update."""
    fields = state if isinstance(state, dict) else getattr(state, "__dict__", {"": state})
    return [message for value in fields.values() for message in message_objects(value)]
