"""Reads from a model request all that its role is given."""

import builtins
import io
import os
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.names import fold
from rolecall._internal.providers.api import Request
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.search.observe.trace import OfferedTool, Question, RecordedReply, SentRequest, Trace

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
_MOST_FILES = 200
_HOLDERS = ("generationConfig", "thinkingConfig", "inferenceConfig", "options", "reasoning", "thinking")


def as_sent(request: Request, question: Question, earlier: RecordedReply | None) -> SentRequest:
    """The provider puts the `earlier` answer, and what that was asked with, before the request's own messages."""
    kept = [*earlier.sent.messages, earlier.reply.text] if earlier and earlier.sent else []
    own_texts = request._caller.own_texts
    descriptions = dict(_descriptions([request.body.get(key) for key in ("tools", "functions", "toolConfig")]))
    tools = {tool: question.tools.get(tool) for reply in question.actions for tool in reply.tools}
    # No try asks for these, but the role is offered them.
    tools |= {tool: schema for tool, schema in request._offered.items() if tool not in question.tools}
    hosted = {name: OfferedTool("The provider runs it.", None) for name in _hosted_tools(request.body.get("tools"))}
    return SentRequest(
        request.model,
        request._url.partition("?")[0],
        _host(request._url) | _settings(request.body),
        request._instructions,
        tuple(filter(None, [*kept, *map(request._text_in, request._conversation)])),
        hosted | {name: OfferedTool(descriptions.get(name, ""), schema) for name, schema in tools.items()},
        dict(own_texts()) if own_texts else None,
    )


def watch_reading(patches: Patches, trace: Trace) -> None:
    """A prompt may come from any file."""

    def opening(wrapped: Callable[..., Any], owner: Any, args: Any, kwargs: Any) -> Any:
        file = wrapped(*args, **kwargs)
        name, is_read = getattr(file, "name", None), getattr(file, "mode", None) in ("r", "rt", "rb")
        if isinstance(name, str) and is_read and is_own(os.path.abspath(name)) and len(trace.read_files) < _MOST_FILES:
            trace.read_files[os.path.abspath(name)] = None
        return file

    for module in (builtins, io):
        patches.wrap(module, "open", opening)


def _host(url: str) -> dict[str, str]:
    """Unless it is OpenAI's, or the environment sets it."""
    given = (value for name, value in os.environ.items() if value and name.endswith(("_URL", "_BASE", "_ENDPOINT")))
    host = urlsplit(url).hostname
    return {"host": host} if host and host != "api.openai.com" and not any(map(url.startswith, given)) else {}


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


def _hosted_tools(tools: Any) -> Iterator[str]:
    """Such as a web search. Gemini has each under a key of its own, and the other providers give it a type."""
    if not isinstance(tools, list):
        return
    for tool in (each for each in tools if isinstance(each, dict)):
        if "type" in tool and tool["type"] not in ("function", "custom"):
            yield str(tool.get("name") or tool.get("server_label") or tool["type"])
        elif not {"type", "name"} & tool.keys():
            yield from (key for key in tool if fold(key) != "functiondeclarations")
