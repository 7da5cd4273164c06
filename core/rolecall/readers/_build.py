"""What the readers share."""

from typing import Any

from rolecall._values import as_text
from rolecall.run import Message, Run, _AnyEvent


def numbered(events: list[_AnyEvent], **fields: Any) -> Run:
    """A Run whose messages count 1, 2, 3, for the sources that do not number them."""
    messages = [event for event in events if isinstance(event, Message)]
    for turn, message in enumerate(messages, 1):
        message.turn = turn if message.turn is None else message.turn
    fields.setdefault("task_id", next((message.task_id for message in messages if message.task_id), None))
    return Run(events=events, **fields)


def text_of(content: Any) -> str | None:
    """A message's content, which may be a list of typed parts."""
    if not isinstance(content, list):
        return None if content is None else as_text(content)
    parts = [
        part.get("text", part.get("content", f"<{part.get('type', 'image')}>")) if isinstance(part, dict) else part
        for part in content
    ]
    return "\n".join(map(as_text, parts))
