"""What the readers share."""

from typing import Any

from rolecall.run import Message, Run, _AnyEvent


def numbered(events: list[_AnyEvent], **fields: Any) -> Run:
    """A Run whose messages count 1, 2, 3, for the sources that do not number them."""
    messages = [event for event in events if isinstance(event, Message)]
    for turn, message in enumerate(messages, 1):
        message.turn = turn if message.turn is None else message.turn
    fields.setdefault("task_id", next((message.task_id for message in messages if message.task_id), None))
    return Run(events=events, **fields)
