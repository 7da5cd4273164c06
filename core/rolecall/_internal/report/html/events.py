"""An event as a row of the page, with all that it holds."""

from rolecall._internal.contract.view import EventView
from rolecall._internal.report.html.encoder import Data, Encoder
from rolecall.run import Approval, Message, ModelCall, Output, Run, Step, ToolCall, ToolResult

_TONES = {"ok": "good", "approved": "good", "error": "bad", "denied": "warn", "rejected": "warn", "pending": "warn"}


def event_rows(run: Run, views: list[EventView], encoder: Encoder) -> list[Data]:
    """One for each event. A message has the number of its turn, as the Run states it if it does."""
    results = {view.call.index: view.event for view in views if view.kind == "tool_result"}
    rows = []
    for view in views:
        row = {"kind": view.kind, "who": (view.name or "").strip(), **_contents(view, encoder)}
        if view.kind == "message":
            row["turn"] = view.turn if view.event.turn is None else view.event.turn
        if view.kind == "tool_call":
            row["badges"] += _call_outcome(view.event, results.get(view.index), run)
        if view.event.fault:
            row["badges"].append(_badge(f"fault: {view.event.fault}", "bad"))
        rows.append(row)
    return rows


def stop_row(run: Run) -> Data:
    stop = run.stop
    return {"kind": "stop", "name": stop.reason, "by": stop.by, "text": stop.detail, "badges": []}


def _badge(text: str, tone: str | None = None) -> Data:
    return {"text": text, "tone": tone or _TONES.get(text)}


def _text(content: str | None) -> Data:
    if content is None:
        return {"absent": "The source did not keep the text."}
    return {"text": content} if content.strip() else {"absent": "Blank."}


def _contents(view: EventView, encoder: Encoder) -> Data:
    match event := view.event:
        case Message():
            badges = [_badge(view.type, "type")] if view.type else []
            if event.accepted is not None:
                badges.append(_badge("accepted", "good") if event.accepted else _badge("not accepted", "warn"))
            to = (event.recipient or "team").strip()
            row = {"badges": badges, "to": to if event.handoff or to != "team" else None, "handoff": event.handoff}
            if event.data is not None:
                return row | {"text": event.content, "data": encoder.structure(event.data)}
            return row if event.handoff and not event.content else row | _text(event.content)
        case ToolCall():
            flags = {"run by the provider": event.hosted, "called by the app's code": event.by_hand}
            row = {"name": event.tool, "badges": [_badge(text) for text, is_set in flags.items() if is_set]}
            if event.arguments is None:
                return row | {"absent": "The source did not keep the arguments."}
            return row if event.arguments == {} else row | {"data": encoder.structure(event.arguments)}
        case ToolResult():
            badges = [_badge(event.status or "no status")]
            if event.cached:
                badges.append(_badge("cached"))
            return {"name": event.tool, "badges": badges, **_text(event.content)}
        case ModelCall():
            sides = {"in": event.input_tokens, "out": event.output_tokens}
            badges = [_badge(f"{count:,} tokens {side}") for side, count in sides.items() if count is not None]
            return {"name": event.model or "a model", "badges": badges, "text": event.prompt}
        case Approval():
            return {"name": event.tool, "by": event.by, "badges": [_badge(event.decision)]}
        case Step():
            return {"name": event.name, "to": event.branch, "badges": []}
        case _:
            return _output(event)


def _output(event: Output) -> Data:
    badges = [_badge(event.form, "type")]
    if event.branch:
        badges.append(_badge(f"branch: {event.branch}"))
    if event.rows is not None:
        badges.append(_badge(f"{event.rows:,} rows of {', '.join(event.columns or ())}"))
    if event.problem:
        badges.append(_badge(event.problem, "bad"))
    return {"name": event.path, "badges": badges, "text": event.content}


def _call_outcome(call: ToolCall, result: ToolResult | None, run: Run) -> list[Data]:
    """As for the contract, a result's status overrules what the call says of itself."""
    is_denied = result.status == "denied" if result and result.status else call.denied
    if is_denied:
        return [_badge("denied")]
    if result is None:
        return [_badge("result not kept") if "tool_result" in run.lacks else _badge("no result", "warn")]
    return []
