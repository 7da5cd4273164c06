"""What the hooks know of the graphs that are running."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.types import Send

from rolecall._internal.kit import OpenCall, as_text
from rolecall.run import Step


@dataclass
class RequestedCall:
    """A tool call that a model asked for."""

    role: str
    tool: str
    arguments: Any
    open: bool = True  # nothing has run it, or answered it
    is_answered: bool = False  # by a tool message
    posted: bool = False  # to the state, for another node to run
    is_for_tool_node: bool = False  # or else it is the runtime that follows it
    is_unknown: bool = False  # nobody has such a tool
    message: BaseMessage | None = None  # that has it there


class Requests(dict[str, RequestedCall]):
    """By call id. A call may wait through an interrupt, so these last as long as the Run."""


class ToolNodeCalls(dict[str, OpenCall]):
    """By call id, until a tool or a message takes them. Meanwhile a node may enter the tool's function itself."""


@dataclass
class Shared:
    """Of an outermost graph, and all that it nests."""

    asked: Requests
    names: set[str] = field(default_factory=set)  # of all nodes
    offered_names: dict[str, str] = field(default_factory=dict)  # an MCP server's name for a tool -> LangChain's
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
    shared: Shared
    destinations: dict[str, Any]  # that each node declares
    tools: dict[str, Any]  # of its `ToolNode`s, and those of the graphs around it
    exits: dict[str, str] = field(default_factory=dict)  # a node of the graph around it -> who asked to go there
    # By superstep, each node with the keys that it wrote. If a node leaves for the parent, that one is not applied.
    written: dict[int, list[tuple[str, str]]] = field(default_factory=dict)
    left_in_step: int | None = None
    interrupted: bool = False
    state: Any = None
    last_result: str | None = None  # of a tool, with no message since


@dataclass(frozen=True)
class Node:
    """The node that is running."""

    role: str
    is_prebuilt: bool = False  # it is the one in which `create_agent` asks its model
    destinations: frozenset[str] = frozenset()  # its own, and those of the nodes around it
    said_inside: tuple[list[str], ...] = ()  # by agents inside each node around it, and last inside itself
    routes: list[Step] = field(default_factory=list)  # a conditional edge chooses before the node's answer can be seen
    prompts: dict[str | None, str] = field(default_factory=dict)  # by the answers that they got
    input: Any = None  # its copy of the state, or what a `Send` gave it
    given: dict[Any, Any] = field(default_factory=dict)  # the fields of that, before its code ran
    is_remote: bool = False  # it is a graph on a server, whose keys are not known
    inner_keys: set[str] = field(default_factory=set)  # of the states of the graphs that it has run
    discarded: list[str] = field(default_factory=list)  # the keys of its update that the state did not take


def listed_routes(routes: Any) -> list[str]:
    """The nodes that a route, a `Send` or a list of those leads to."""
    return list(dict.fromkeys(as_text(each.node if isinstance(each, Send) else each) for each in listed(routes)))


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def messages_in(value: Any) -> list[BaseMessage]:
    """Of a channel for messages, which takes shorthands too."""
    found: list[BaseMessage] = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, BaseMessage | tuple | dict):
            with suppress(ValueError, KeyError, NotImplementedError, TypeError):
                found += convert_to_messages([item])
    return found


def message_objects(value: Any) -> list[BaseMessage]:
    return [each for each in listed(value) if isinstance(each, BaseMessage)]


def fields_in(state: Any) -> dict[Any, Any]:
    """A copy of those of a dict or an object."""
    return dict(state if isinstance(state, dict) else getattr(state, "__dict__", {}))


def history(state: Any) -> list[BaseMessage]:
    """The messages in all the fields of a state or an update."""
    fields = state if isinstance(state, dict) else getattr(state, "__dict__", {"": state})
    return [message for value in fields.values() for message in message_objects(value)]
