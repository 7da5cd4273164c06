"""What the readers share."""

from collections.abc import Container
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.values import as_text, parse_json, reports_error
from rolecall.run import Message, Run, ToolCall, ToolResult, _AnyEvent, _Status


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


def destination(tool: str) -> str | None:
    """Where a tool's name says that it leads."""
    named = tool.removeprefix("transfer_to_").removeprefix("transfer_back_to_")
    return None if named == tool else named


def handoff_target(tool: str, speakers: Container[str], has_arguments: bool) -> str | None:
    """A tool that moves money may have such a name too. A handoff names a speaker (folded), or has no arguments."""
    target = destination(tool)
    return target if target is not None and (fold(target) in speakers or not has_arguments) else None


def handoff(sender: str, target: str, text: str | None = None, fault: str | None = None) -> Message:
    return Message(
        sender=sender, recipient=target, content=text or f"Transferred to {target}.", handoff=True, fault=fault
    )


def result_of(call: ToolCall, content: str | None, failed: Any) -> ToolResult:
    """Frameworks catch a tool's error and hand its words on, often with no other mark."""
    text = (content or "").lstrip()
    is_json = parse_json(text) is not None if text.startswith("{") else False
    failed = failed or (reports_error(text) if is_json else text.lower().startswith(("error", '{"error')))
    status: _Status | None = "error" if failed else None if content is None else "ok"
    return ToolResult(role=call.role, tool=call.tool, call_id=call.call_id, status=status, content=content)
