"""Holds the calls that models asked for against the tool spans, so that a call without a span does not escape."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from rolecall._internal.names import fold
from rolecall._internal.readers import span_messages
from rolecall._internal.readers.parts import ResultPart
from rolecall._internal.readers.span_files import TraceSpan, When
from rolecall.run import ToolCall


@dataclass(eq=False)
class RequestedCall:
    call: ToolCall
    when: When
    result: ResultPart | None  # if the reply has that too


def without_spans(asked: list[RequestedCall], ran: list[ToolCall]) -> list[RequestedCall]:
    """Pairs them by id, then by role and tool, then by tool. A span's call takes what only the reply knew."""
    left = {id(call): call for call in ran}
    own_names = {fold(call.alias): call.tool for call in ran if call.alias}

    def key(call: ToolCall, level: int) -> tuple[str | None, ...]:
        return fold(own_names.get(fold(call.tool), call.tool)), (call.call_id, call.role, None)[level]

    for level in range(3):
        waiting: dict[tuple[str | None, ...], deque[ToolCall]] = defaultdict(deque)
        for call in left.values():
            waiting[key(call, level)].append(call)
        unpaired = []
        for each in asked:
            if not (fitting := waiting[key(each.call, level)]):
                unpaired.append(each)
                continue
            call = left.pop(id(fitting.popleft()))
            call.role, call.hosted = call.role or each.call.role, call.hosted or each.call.hosted
            if level == 0 and not isinstance(call.arguments, dict) and isinstance(each.call.arguments, dict):
                call.arguments = each.call.arguments
        asked = unpaired
    return asked


def results_in_prompts(models: Iterable[TraceSpan]) -> dict[str, list[tuple[TraceSpan, ResultPart]]]:
    """By call id, each time that a result was sent back to a model."""
    found: dict[str, list[tuple[TraceSpan, ResultPart]]] = defaultdict(list)
    for span in models:
        parts = (part for entry in span_messages.prompt(span) for part in entry.parts)
        latest = {part.call_id: part for part in parts if isinstance(part, ResultPart) and part.call_id}
        for call_id, result in latest.items():
            found[call_id].append((span, result))
    return found
