"""LangChain's messages as they are dumped."""

import itertools
from collections.abc import Sequence
from typing import Any

from rolecall._internal.readers.build import HISTORY_LACKS, TOOL_KINDS, mark_unread
from rolecall._internal.readers.messages import LANGCHAIN_TYPES, entries, langchain_fields
from rolecall._internal.readers.parts import Dump
from rolecall._internal.readers.transcript import Transcript
from rolecall.run import Run

ROLES = {"user": "human", "assistant": "ai", "developer": "system"}


def could_be_message(value: Any) -> bool:
    return langchain_fields(value) is not None


def is_message(value: Any) -> bool:
    """Other logs have entries of the types `system` and `tool` too, so those need a field of LangChain's own."""
    if not (fields := langchain_fields(value)):
        return False
    return fields["type"] in ("human", "ai") or "lc" in value or "additional_kwargs" in fields


def as_message(value: Any) -> Dump:
    """Also takes the shorthands that a node may return: a text, a pair, or a dict with a role."""
    if isinstance(value, str):
        value = ["user", value]
    if isinstance(value, list) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    if not isinstance(value, dict):
        raise ValueError(f"a message must be an object, and one is {value!r:.40}")
    if not (message := langchain_fields(value)) and "role" not in value:
        return {"type": None, **value}  # a Responses item, or something unknown
    if message and message["type"] != "chat":
        return message
    message = {"content": None, **(message or value)}
    role = message.pop("role")
    kind = ROLES.get(role, role)
    return {**message, "type": kind} if kind in LANGCHAIN_TYPES else {**message, "type": "ai", "name": role}


def history_in(value: Any) -> list[Any] | None:
    """The messages of a graph's state, bare or within a snapshot or a checkpoint."""
    if not isinstance(value, dict):
        return None
    states = [each for each in (value, value.get("values"), value.get("channel_values")) if isinstance(each, dict)]
    lists = (state.get(key) for state in states for key in ("messages", "chat_history", "history"))
    return next((each for each in lists if isinstance(each, list) and any(map(is_message, each))), None)


def is_person(message: Dump) -> bool:
    return message["type"] == "human" and not message.get("name")


def starts_run(before: Sequence[Any], value: Any) -> bool:
    message, last = (langchain_fields(each) or {"type": None} for each in (value, before[-1]))
    return (message["type"] == "system" or is_person(message)) and not (last["type"] == "system" or is_person(last))


def names_in(messages: Sequence[Dump]) -> set[str]:
    return {each["name"] for each in messages if each["type"] in ("ai", "human") and each.get("name")}


def run(dumps: Sequence[Any]) -> Run:
    messages = [as_message(each) for each in dumps]
    transcript = Transcript(names := names_in(messages), bool(names))
    for message in messages:
        for entry in entries(message):
            transcript.add(entry)
    # The agents of a team often share their answers and keep their tool calls to themselves.
    lacks = [*HISTORY_LACKS, *(TOOL_KINDS if len(names) > 1 else ())]
    found = transcript.run(framework="langchain", lacks=lacks)
    pairs = itertools.pairwise(messages)
    if any(one.get("is_chunk") and other.get("is_chunk") and one.get("id") == other.get("id") for one, other in pairs):
        mark_unread(found, "not read: a message that is still in the chunks of a stream")
    return found
