"""Chat histories in OpenAI's style, with names, as AG2 and many apps save them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.readers.build import handoff, handoff_target, numbered, result_of, text_of
from rolecall._internal.values import parse_arguments
from rolecall.run import Message, Run, ToolCall, _AnyEvent

Dump = Mapping[str, Any]

_KEYS = ("chat_history", "history", "messages", "chat_messages", "conversation")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict) or not ({"content", "tool_calls", "function_call"} & value.keys()):
        return False
    return isinstance(value.get("role"), str) or isinstance(value.get("name"), str)


def history_in(value: Any) -> list[Dump] | None:
    lists = (value.get(key) for key in _KEYS) if isinstance(value, dict) else ()
    return next((each for each in lists if isinstance(each, list) and any(map(is_message, each))), None)


def starts_run(before: Sequence[Dump], entry: Dump) -> bool:
    return entry.get("role") == "system" and before[-1].get("role") != "system"


def _in_openai_form(entry: Dump) -> Iterator[Dump]:
    """Anthropic keeps calls and results among the content's parts, and OpenAI's Swarm calls the name `sender`."""
    entry = {**entry, "name": entry.get("name") or entry.get("sender")}
    parts = (
        [part for part in entry["content"] if isinstance(part, dict)] if isinstance(entry.get("content"), list) else []
    )
    results = [part for part in parts if part.get("type") == "tool_result"]
    for part in results:
        yield {
            "role": "tool",
            "tool_call_id": part["tool_use_id"],
            "content": part.get("content", ""),
            "failed": part.get("is_error"),
        }
    uses = [part for part in parts if part.get("type") == "tool_use"]
    calls = [{"id": part["id"], "function": {"name": part["name"], "arguments": part["input"]}} for part in uses]
    if not results or len(results) < len(parts):
        yield {**entry, "tool_calls": calls} if calls else entry


def run(history: Sequence[Dump]) -> Run:
    history = [each for entry in history for each in _in_openai_form(entry)]
    named = any(entry.get("name") for entry in history if entry.get("role") == "assistant")
    speakers = {fold(str(entry.get("name") or entry.get("role"))) for entry in history} | {"user"}
    events: list[_AnyEvent] = []
    asked: dict[Any, ToolCall | None] = {}  # None for a handoff, whose result says nothing
    for entry in history:
        role = entry.get("role")
        if role in ("system", "developer"):
            continue
        if role in ("tool", "function") or entry.get("tool_responses"):
            for each in entry.get("tool_responses") or [entry]:
                key = each.get("tool_call_id") or each.get("name")
                if call := asked.pop(
                    key, ToolCall(tool=each.get("name") or "unknown", call_id=each.get("tool_call_id"))
                ):
                    events.append(result_of(call, text_of(each.get("content")), each.get("failed")))
            continue
        sender = entry.get("name") or entry["role"]
        calls = entry.get("tool_calls") or (
            [{"function": entry["function_call"]}] if entry.get("function_call") else []
        )
        for each in calls:
            tool = each["function"]["name"]
            call = ToolCall(role=sender if entry.get("name") or not named else None, tool=tool, call_id=each.get("id"))
            call.arguments = parse_arguments(each["function"].get("arguments"))
            target = handoff_target(tool, speakers, bool(call.arguments))
            asked[each.get("id") or tool] = None if target else call
            events.append(handoff(sender, target, text_of(entry.get("content"))) if target else call)
        if not calls:  # text beside a call is a thought
            events.append(Message(sender=sender, recipient="team", content=text_of(entry["content"])))
    return numbered(events, framework="chat", lacks=["model_call", "approval", "step"])
