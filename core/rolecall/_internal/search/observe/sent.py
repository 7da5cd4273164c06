"""Reads from a model request all that its role is given."""

from collections.abc import Iterator
from typing import Any

from rolecall._internal.providers.api import Request
from rolecall._internal.search.observe.trace import OfferedTool, Question, RecordedReply, SentRequest

# Each setting under OpenAI's name for it, with the other providers' names.
_SETTINGS = {
    "temperature": (),
    "top_p": ("topP",),
    "top_k": ("topK",),
    "max_tokens": ("max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens", "num_predict"),
    "seed": (),
    "frequency_penalty": ("frequencyPenalty",),
    "presence_penalty": ("presencePenalty",),
    "reasoning_effort": ("effort",),
    "thinking_budget": ("budget_tokens", "thinkingBudget"),
}
_HOLDERS = ("generationConfig", "thinkingConfig", "inferenceConfig", "options", "reasoning", "thinking")


def as_sent(request: Request, question: Question, earlier: RecordedReply | None) -> SentRequest:
    """The provider puts the `earlier` answer, and what that was asked with, before the request's own messages."""
    kept = [*earlier.sent.messages, earlier.reply.text] if earlier and earlier.sent else []
    own_texts = request._caller.own_texts
    descriptions = dict(_descriptions([request.body.get(key) for key in ("tools", "functions", "toolConfig")]))
    names = [tool for reply in question.actions for tool in reply.tools]
    return SentRequest(
        request.model,
        request._url.partition("?")[0],
        _settings(request.body),
        request._instructions,
        tuple(filter(None, [*kept, *request._conversation])),
        {name: OfferedTool(descriptions.get(name, ""), question.tools.get(name)) for name in names},
        dict(own_texts()) if own_texts else None,
    )


def _settings(body: dict[str, Any]) -> dict[str, Any]:
    found = {
        name: body[key] for name, others in _SETTINGS.items() for key in (name, *others) if body.get(key) is not None
    }
    for holder in _HOLDERS:
        if isinstance(body.get(holder), dict):
            found |= _settings(body[holder])
    return found


def _descriptions(value: Any) -> Iterator[tuple[str, str]]:
    """Every provider has a tool's name and its description side by side."""
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        yield value["name"], str(value.get("description") or "")
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _descriptions(item)
