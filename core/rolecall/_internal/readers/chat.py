"""Chat histories in the style of OpenAI (also AG2 and Responses items), Anthropic, Bedrock, Gemini or Vercel."""

import re
from collections.abc import Sequence
from typing import Any

from rolecall._internal.readers import autogen
from rolecall._internal.readers.build import (
    HISTORY_LACKS,
    ONE_PAGE,
    SEVERAL_CHOICES,
    TOOL_KINDS,
    is_proxy_name,
    mark_unread,
)
from rolecall._internal.readers.messages import ChatEntry, entries, is_message, is_tool_item
from rolecall._internal.readers.parts import TextPart
from rolecall._internal.readers.transcript import Transcript
from rolecall.run import Run, Stop

_KEYS = ("chat_history", "history", "messages", "chat_messages", "conversation")
# These keys are common in other files too, so only a role or a call shows that they hold a history.
_COMMON_KEYS = ("contents", "input", "items", "data", "transcript")
# Magentic-One's logs put what kind of entry it is after the speaker.
_ASIDE = re.compile(r"(?P<name>.+) \((?:-> (?P<to>.+)|(?P<kind>thought|termination condition|final answer))\)")
_FINAL_ANSWER = re.compile(r"^FINAL ANSWER:.*", re.MULTILINE)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("name"), str) and bool({"content", "tool_calls"} & {*value})


def could_be_message(value: Any) -> bool:
    """A message with no role, or an item of any type, counts only within a history."""
    return _is_named(value) or (isinstance(value, dict) and isinstance(value.get("type"), str))


def history_key(value: Any) -> str | None:
    if not isinstance(value, dict) or {"role", "contents"} <= value.keys():  # one message of Agent Framework's
        return None
    for key in (*_KEYS, *_COMMON_KEYS):
        listed = value.get(key)
        if isinstance(listed, list) and any(is_message(each) or (key in _KEYS and _is_named(each)) for each in listed):
            return key
    return None


def starts_run(before: Sequence[Any], entry: Any) -> bool:
    return bool(entry.get("role") == "system" and before[-1].get("role") != "system")


def wrapped(value: dict[str, Any]) -> Run:
    """A history under a key. A logged request may have its reply beside it."""
    key = history_key(value) or ""
    history = list(value[key])
    if key == "data" and history[-1].get("role") == "user" and history[0].get("role") not in ("user", "system"):
        raise ValueError("it seems to list the newest message first; ask the API for it with order=asc")
    if is_message(value):
        history.append(value)
    elif reply := value.get("response") or value.get("output"):
        beside = reply if isinstance(reply, list) else [reply]
        if any(map(is_message, beside)) and history[-len(beside) :] != beside:
            history += beside
    found = run(history)
    if value.get("has_more"):
        mark_unread(found, ONE_PAGE)
    return found


def _read(history: Sequence[Any]) -> tuple[list[ChatEntry], bool]:
    """The entries, and whether a reply has several choices."""
    found: list[ChatEntry] = []
    has_choices = False
    for number, value in enumerate(history, 1):
        try:
            found += (choices := entries(value))
        except (TypeError, AttributeError) as error:
            raise ValueError(f"message {number} has a value of the wrong type ({error})") from None
        has_choices |= len(choices) > 1
    return found, has_choices


def run(history: Sequence[Any], stop: Stop | None = None) -> Run:
    found, has_choices = _read(history)
    callers = {entry.name for entry in found if entry.calls}
    spoken, has_asides = [], False
    for entry in found:
        if aside := _ASIDE.fullmatch(entry.name or ""):
            entry.name, entry.recipient, has_asides = aside["name"], aside["to"] or "team", True
            if aside["kind"] == "termination condition":
                text = entry.text or ""
                stop = autogen.stop(text.partition("\n")[0], [])
                if not (answer := _FINAL_ANSWER.search(text)):
                    continue
                entry.parts = [TextPart(answer[0])]
            if aside["kind"] == "thought":
                continue
        if entry.name and is_proxy_name(entry.name) and entry.name not in callers:
            entry.role, entry.name = "user", None
        spoken.append(entry)
    has_names = any(entry.name for entry in spoken if entry.role == "assistant")
    transcript = Transcript({entry.name or entry.role for entry in spoken} | {"user"}, has_names)
    for entry in spoken:
        transcript.add(entry)
    if any(map(is_tool_item, history)):
        transcript.note_agent_tools("input")
    # Magentic-One's agents use their tools out of the log's sight.
    lacks = [*HISTORY_LACKS, *(TOOL_KINDS if has_asides else ())]
    result = transcript.run(framework="chat", lacks=lacks, stop=stop or Stop())
    if has_choices:
        mark_unread(result, SEVERAL_CHOICES, ["message"])
    return result
