"""A `RunState` of OpenAI's Agents SDK, from Python or JavaScript. Unlike a session, it names the agent of each item."""

from typing import Any

from rolecall._internal.readers.build import HISTORY_LACKS
from rolecall._internal.readers.messages import ChatEntry, entries
from rolecall._internal.readers.parts import first, snake_keys
from rolecall._internal.readers.transcript import Transcript
from rolecall.run import Approval, Run, Stop


def is_state(value: Any) -> bool:
    return (
        isinstance(value, dict) and "$schemaVersion" in value and bool({"generated_items", "generatedItems"} & {*value})
    )


def _entries(item: dict[str, Any]) -> list[ChatEntry]:
    raw = item["raw_item"]
    if item["type"] == "tool_approval_item":
        waiting = Approval(decision="pending", tool=raw.get("name"), call_id=first(raw, "call_id", "callId", "id"))
        return [ChatEntry("tool", [waiting])]
    found = entries(raw)
    for entry in found:
        if entry.role == "assistant":
            entry.name = (item.get("agent") or {}).get("name")
    return found


def state(value: dict[str, Any]) -> Run:
    fields = snake_keys(value)
    given = fields["original_input"]
    task = [{"role": "user", "content": given}] if isinstance(given, str) else given
    # A handoff's filter may have taken items out of the generated ones.
    items = max(fields.get("session_items") or [], fields["generated_items"], key=len)
    found = [entry for each in task for entry in entries(each)]
    found += [entry for item in items for entry in _entries(snake_keys(item))]
    transcript = Transcript({entry.name for entry in found if entry.name}, has_names=True)
    for entry in found:
        transcript.add(entry)
    transcript.note_agent_tools("input")
    is_waiting = (fields.get("current_step") or {}).get("type") == "next_step_interruption"
    stop = Stop(reason="needs_human" if is_waiting else "unknown")
    return transcript.run(framework="openai-agents", lacks=[*HISTORY_LACKS], stop=stop)
