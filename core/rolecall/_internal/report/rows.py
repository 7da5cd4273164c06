"""An event in the three columns of a transcript."""

from dataclasses import dataclass

from rolecall._internal.values import as_text
from rolecall.run import Approval, Message, ModelCall, Output, Step, ToolCall, ToolResult, _AnyEvent


@dataclass(frozen=True)
class Row:
    who: str
    tag: str
    text: str


def row(event: _AnyEvent) -> Row:
    who, tag, text = _columns(event)
    return Row((who or "").strip(), tag, f"[{event.fault}] {text}" if event.fault else text)


def _columns(event: _AnyEvent) -> tuple[str | None, str, str]:
    match event:
        case Message():
            text = event.content if event.content is not None or event.data is None else as_text(event.data)
            if text is None:
                text = "(text not kept)"
            elif not text.strip():
                text = "(blank)"
            addressed = event.handoff or event.recipient not in (None, "team", "flow", "crew")
            to = f"{'hands off ' if event.handoff else ''}to {event.recipient or 'team'}: " if addressed else ""
            return event.sender, event.type or event.label or "", to + text
        case ToolCall():
            arguments = "" if event.arguments is None else as_text(event.arguments)
            return event.role, "denied" if event.denied else "calls", f"{event.tool} {arguments}"
        case ToolResult():
            return (
                event.role,
                "cached" if event.cached else event.status or "result",
                f"{event.tool}: {event.content or ''}",
            )
        case ModelCall():
            counts = "" if event.input_tokens is None else f" ({event.input_tokens} in, {event.output_tokens} out)"
            return event.role, "model", f"{event.model or 'unnamed'}{counts}"
        case Approval():
            by = f" by {event.by}" if event.by else ""
            return event.role, "approval", f"{event.decision}{by}{f': {event.tool}' if event.tool else ''}"
        case Step():
            return None, "step", event.name + (f" -> {event.branch}" if event.branch else "")
        case Output():
            size = "" if event.rows is None else f" ({event.rows} rows of {', '.join(event.columns or ())})"
            return (
                event.role,
                event.form,
                (event.path or event.content or "") + (f": {event.problem}" if event.problem else size),
            )
