"""For `mutate`: damage to the values in a Run, and the rules that would catch it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._internal.contract.sources import Sources, words_of
from rolecall._internal.contract.where import is_number
from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.samples import Path, invented, leaves, with_value
from rolecall._internal.values import parse_result
from rolecall.run import Message, ModelCall, Run, ToolCall, ToolResult, _AnyEvent

_MOST = 60
_FIGURE = r"\d+(?:[.,]\d+)*"
_Damage = tuple[str, _AnyEvent, list[dict[str, Any]]]  # what it is, the damaged event, and rules that may catch it


def damaged(run: Run, earlier: Sequence[Run]) -> Iterator[tuple[str, list[_AnyEvent]]]:
    """`earlier` are the Runs before it in its thread, from which its values may have come."""
    before = [event for each in earlier for event in each.events]
    for n, (what, event, _) in _damages(run, before):
        yield what, [*run.events[:n], event, *run.events[n + 1 :]]


def remedies(run: Run) -> list[dict[str, Any]]:
    return [rule for _, (_, _, rules) in _damages(run) for rule in rules]


def _damages(run: Run, before: Sequence[_AnyEvent] = ()) -> list[tuple[int, _Damage]]:
    """Only a value that came from somewhere is invented anew. Any other is the model's to choose."""
    found: dict[str, tuple[int, _Damage]] = {}
    given, said = Sources(), Sources()  # by the user and by tools; and by agents
    messages = [each for each in run.events if isinstance(each, Message)]
    task = next((each.content for each in messages if fold(each.sender) == "user"), None)
    for n, event in enumerate([*before, *run.events], -len(before)):
        damages: list[_Damage] = []
        if isinstance(event, ToolCall) and not event.denied:
            damages += _of_call(run, event, given)
        elif isinstance(event, ModelCall) and task and event.role and task in (event.prompt or ""):
            lost = event.model_copy(update={"prompt": (event.prompt or "").replace(task, "")})
            rule = {"each": {"prompt": event.role.strip()}, "must": {"contains": task.strip()[:40]}}
            damages.append((f"{event.role.strip()}'s prompt lacks the task", lost, [rule]))
        elif isinstance(event, ToolResult) and event.status == "ok" and event.content:
            given.add(parse_result(event.content, event.content))
        elif isinstance(event, Message):
            if messages and event is messages[-1]:
                damages += _of_last_message(event, messages, given, said)
            (given if fold(event.sender) == "user" else said).add([event.content, event.data])
        found |= {each[0]: (n, each) for each in damages if n >= 0 and each[0] not in found and len(found) < _MOST}
    return list(found.values())


def _of_call(run: Run, call: ToolCall, given: Sources) -> Iterator[_Damage]:
    if not isinstance(call.arguments, dict):
        return
    name, picked = f"{(call.role or '').strip()}'s call of {call.tool}", {"tool": call.tool}
    for path, value in leaves(call.arguments):
        dotted = _dotted(path)
        if is_number(value) and value > 0:
            calls = (each for each in run.events if isinstance(each, ToolCall) and each.tool == call.tool)
            amounts = (item for each in calls for at, item in leaves(each.arguments) if _dotted(at) == dotted)
            rule = {"sum": picked, "field": dotted, "max": round(sum(filter(is_number, amounts)), 9)}
            what, other = f"has 1,000 times the {dotted.removeprefix('arguments.')}", value * 1000
        elif isinstance(value, str) and given.has(words_of(value)):
            rule = {"each": picked, "grounded": dotted}
            what, other = f"has an invented {dotted.removeprefix('arguments.')}", invented(value)
        else:
            continue
        yield f"{name} {what}", call.model_copy(update={"arguments": with_value(call.arguments, path, other)}), [rule]


def _of_last_message(last: Message, messages: list[Message], given: Sources, said: Sources) -> Iterator[_Damage]:
    text = last.content or ""
    figures = (each for each in re.finditer(_FIGURE, text) if any(s.has(words_of(each[0])) for s in (given, said)))
    if last.data is None and (figure := next(figures, None)):
        sender = last.sender.strip()
        rule = {"each": {"type": last.type} if last.type else {"from": sender}, "grounded": {"matches": _FIGURE}}
        others = [each.sender.strip() for each in messages if fold(each.sender) not in (*BUILT_IN, fold(sender))]
        sources = [{"from": list(dict.fromkeys(["user", *others]))}, {"status": "ok"}]
        changed = last.model_copy(update={"content": f"{text[: figure.start()]}97{text[figure.start() :]}"})
        yield "the last message has an invented figure", changed, [rule, rule | {"in": sources}]


def _dotted(path: Path) -> str:
    return ".".join(["arguments", *("*" if isinstance(part, int) else part for part in path)])
