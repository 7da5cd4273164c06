"""What a person gives a workflow or an agent: a task, an answer, a decision."""

from collections.abc import Iterator
from typing import Any

from rolecall._internal.kit import as_text
from rolecall.run import Approval, Message


def text_of(given: Any) -> str:
    """Of text, a message, or the last in a list of those."""
    if isinstance(given, list):
        return text_of(given[-1]) if given else ""
    return as_text(given.text if isinstance(getattr(given, "text", None), str) else given)


def prompt_of(given: Any) -> str:
    """All of it, to tell another try from other work."""
    if given is None:
        return ""
    return "\n".join(map(text_of, given if isinstance(given, list) else [given]))


def _new_parts(said: Any) -> list[Any]:
    items = said if isinstance(said, list) else [said]
    # Messages before an agent's last are history.
    spoke = [index for index, item in enumerate(items) if getattr(item, "role", None) == "assistant"]
    new = items[spoke[-1] + 1 if spoke else 0 :]
    return [part for item in new for part in getattr(item, "contents", None) or [item]]


def decisions_in(said: Any) -> list[Any]:
    """A decision comes by itself, or inside a message."""
    return [part for part in _new_parts(said) if getattr(part, "type", None) == "function_approval_response"]


def from_person(said: Any) -> Iterator[Message | Approval]:
    decisions = decisions_in(said)
    for each in decisions:
        call = each.function_call
        yield Approval(
            decision="approved" if each.approved else "rejected", tool=call.name, call_id=call.call_id, by="user"
        )
    if not decisions or len(decisions) < len(_new_parts(said)):
        yield Message(sender="user", recipient="team", content=text_of(said))
