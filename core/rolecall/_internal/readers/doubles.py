"""One call that two spans show: a framework's and an SDK's, or an MCP client's and its server's."""

from collections.abc import Iterator

from rolecall._internal.names import fold
from rolecall._internal.readers import conventions, span_messages
from rolecall._internal.readers.conventions import Kind
from rolecall._internal.readers.span_files import TraceSpan, by_time

Kinds = dict[TraceSpan, Kind | None]


def merge(kinds: Kinds) -> None:
    """Leaves one span of each call its kind, and gives it what only the other knew. Parents must come first."""
    for outer, kind in list(kinds.items()):
        if kind == "node":
            for each in list(nearest(outer, kinds)):
                if kinds[each] == "node" and conventions.is_same_node(each, outer):
                    kinds[each] = None
        elif kind in ("model", "embedding", "tool"):
            inner = [each for each in nearest(outer, kinds) if _is_within(each, outer, kinds)]
            if inner:  # several are the attempts or the steps of what the outer span sums up
                answered = [each for each in inner if not each.error] or inner
                if len(answered) == 1:
                    _absorb(answered[0], outer)
                kinds[outer] = None
            elif (
                kind == "model"
                and not any(conventions.tokens(outer))
                and "agent" in map(kinds.get, nearest(outer, kinds))
            ):
                kinds[outer] = None  # an app has labelled all of its work as one generation
    latest: dict[tuple[str, ...], TraceSpan] = {}
    for span in sorted(kinds, key=by_time):
        for key in _identities(span, kinds[span]):
            if (earlier := latest.get(key)) and kinds[earlier] and _are_one(earlier, span, key[0]):
                _absorb(earlier, span)
                kinds[span] = None
                break
            latest[key] = span


def _are_one(earlier: TraceSpan, later: TraceSpan, shared: str) -> bool:
    """Ids are not always unique, so the two must run at the same time. Two requests may get the same reply, too."""
    if shared == "reply":
        return earlier.name != later.name and (later.end or 0) <= (earlier.end or 0)
    return (later.start or 0) < (earlier.end or 0)


def nearest(span: TraceSpan, kinds: Kinds) -> Iterator[TraceSpan]:
    """The spans below it that have a kind, with only plumbing between."""
    waiting = span.children[::-1]
    while waiting:
        if kinds[child := waiting.pop()]:
            yield child
        else:
            waiting += child.children[::-1]


def _is_within(inner: TraceSpan, outer: TraceSpan, kinds: Kinds) -> bool:
    if kinds[inner] != kinds[outer]:
        return False
    if kinds[outer] != "tool":
        return True
    ids = {conventions.call_id(inner), conventions.call_id(outer)} - {None}
    own, around = conventions.tool_call(inner, None), conventions.tool_call(outer, None)
    if conventions.is_mcp_call(inner):  # a framework may put the server's name before the tool's
        return around.tool.endswith(tuple(mark + own.tool for mark in "_-.:/")) or fold(around.tool) == fold(own.tool)
    differ = (
        isinstance(own.arguments, dict) and isinstance(around.arguments, dict) and own.arguments != around.arguments
    )
    return fold(own.tool) == fold(around.tool) and len(ids) < 2 and not differ


def _identities(span: TraceSpan, kind: Kind | None) -> Iterator[tuple[str, ...]]:
    """What a second span of the same call would share with it, where neither is the other's parent."""
    call = conventions.tool_call(span, None) if kind == "tool" and conventions.call_id(span) else None
    if call and call.call_id != call.tool:  # for Gemini, some SDKs give every call its tool's name as its id
        yield "id", span.parent_id or "", fold(call.tool), str(call.call_id), str(call.arguments)
    if kind == "model" and (response := span.get("gen_ai.response.id")):
        yield "id", span.parent_id or "", str(response)
    if kind == "model" and (reply := span_messages.reply(span)) and (prompt := span_messages.prompt(span)):
        said = [[entry.text or "", *(f"{call.tool} {call.arguments}" for call in entry.calls)] for entry in reply]
        yield "reply", str(said), str([entry.text or "" for entry in prompt if entry.role != "tool"])


def _absorb(kept: TraceSpan, other: TraceSpan) -> None:
    """Where the two count tokens differently, the larger count holds."""
    counts = max(conventions.tokens(kept), conventions.tokens(other), key=lambda pair: sum(filter(None, pair)))
    own, around = conventions.tool_call(kept, None).tool, conventions.tool_call(other, None).tool
    if conventions.is_mcp_call(kept):
        kept.alias = other.alias or (around if fold(around) != fold(own) else None)
        kept.attributes["gen_ai.tool.name"] = own
    kept.attributes = other.attributes | kept.attributes
    kept.attributes |= {"gen_ai.usage.input_tokens": counts[0], "gen_ai.usage.output_tokens": counts[1]}
    kept.events, kept.error = kept.events or other.events, kept.error or other.error
