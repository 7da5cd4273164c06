"""Makes a scripted reply what a model would give under its request's options."""

from collections.abc import Iterator
from dataclasses import replace

from rolecall._internal.providers.exchange import Options, Reply
from rolecall._internal.values import parse_json


def apply_options(reply: Reply, options: Options) -> Reply:
    if not reply.text or reply.fail not in (None, "truncated"):
        return reply
    text, prefill = reply.text, options.prefill or ""
    # The app will put its own start before the reply. Other text may start alike by chance.
    if prefill.startswith(("{", "[")) and text.startswith(prefill) and parse_json(text) is not None:
        text = text.removeprefix(prefill)
    found = [(text.index(stop), stop) for stop in options.stops if isinstance(stop, str) and stop and stop in text]
    if not found:
        return replace(reply, text=text)
    end, stop = min(found)
    return Reply(text[:end], stopped_at=stop)  # the calls would have come after the text


def option_conflicts(written: Reply, given: Reply, options: Options) -> Iterator[str]:
    """The ways in which a scripted reply conflicts with its request's options."""
    if given.stopped_at and written.calls:
        yield f"lost its calls, since its text has the request's stop sequence {given.stopped_at!r}"
    if options.max_calls is not None and len(given.calls) > options.max_calls:
        yield f"has calls where its request allows {'one at a time' if options.max_calls else 'none'}"
    # Tokens are only estimated, but a word is at least one.
    limit = options.max_tokens
    if isinstance(limit, int) and given.fail is None and len((given.text or "").split()) > limit:
        yield f"is longer than its request's limit of {limit} tokens; a real one would be cut off"
