"""Where, in the try that shows it, a finding begins."""

from rolecall._internal.names import fold
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.plan import Reply
from rolecall._internal.values import parse_json
from rolecall.run import Message, Run, Step, _AnyEvent


def place_of(finding: SearchFinding) -> tuple[Run | None, int]:
    """The Run, and the index of the role's reply in it. If nothing shows that, the index is that of the stop."""
    shown_by = finding.shown_by
    runs = shown_by.result.runs
    own = [
        (run, index)
        for run in runs
        for index, event in enumerate(run.events)
        if fold(shown_by.trace.declared_name(_actor(event))) == fold(finding.role)
    ]
    planned = [each.reply for each in shown_by.trace.replies if each.is_planned and each.point.name == finding.role]
    replies = [(run, index) for run, index in own if any(_is_reply(run.events[index], reply) for reply in planned)]
    if replies and finding.code != "endless":
        return replies[0]
    acts = [(run, index) for run, index in own if run.events[index].kind != "step"]
    if acts and not any(reply.kind == "fail" for reply in planned):
        return acts[-1]
    return (runs[-1], len(runs[-1].events)) if runs else (None, 0)


def _actor(event: _AnyEvent) -> str:
    """A failure that the app caught is a step with the role's name."""
    if isinstance(event, Step):
        return event.name.strip()
    return (event.sender if isinstance(event, Message) else event.role or "").strip()


def _is_reply(event: _AnyEvent, reply: Reply) -> bool:
    if reply.kind == "fail":
        return bool(event.fault)
    if not isinstance(event, Message):
        return False
    content = event.content or ""
    return content.strip() == reply.text.strip() or reply.data in (event.data, parse_json(content))
