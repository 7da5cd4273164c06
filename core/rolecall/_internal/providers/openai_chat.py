"""OpenAI chat completions, which Azure OpenAI, Azure AI Inference and many other hosts speak too."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from rolecall._internal.providers.api import (
    ANY_TOOL,
    REFUSAL,
    Api,
    Payload,
    Request,
    arguments_text,
    calls_of_choices,
    listed,
    pieces,
    result_content,
    tokens_of,
    without,
)
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Options, Reply, Usage
from rolecall._internal.providers.framing import Chunk
from rolecall._internal.providers.refusals import bad_prefill, bad_tool_name, unanswered

_TEXTS = ("reasoning", "reasoning_content", "content", "refusal")
_CONCATENATED = (*_TEXTS, "arguments", "input", "name", "transcript")
_PART_TYPES = ("text", "refusal", "thinking", "reference", "image_url")
_OPENAI_MODEL = re.compile(r"gpt-\d|o\d|chatgpt-")  # other models are on hosts that may be more lenient
_ALWAYS_SEARCHES = re.compile(r"gpt-.*-search-(preview|api)")
_MAX_STOPS = 4


class OpenAIApi(Api):
    """What OpenAI's APIs share."""

    vendor = "openai"
    text_keys = ("content", "text", "output")
    declaration_keys = ("tools", "functions")
    media_keys = ("file", "input_audio", "url", "data", "file_data", "file_id", "image_url")

    def model_in(self, path: str) -> str | None:
        return path.partition("/deployments/")[2].partition("/")[0]  # Azure

    def tools(self, body: Payload) -> dict[str, Any]:
        offered = body.get("tools") or body.get("functions") or ()
        entries = [each.get("function") or each.get("custom") or each for each in offered if isinstance(each, dict)]
        return {str(entry["name"]): entry.get("parameters") for entry in entries if "name" in entry}

    def forced_tool(self, body: Payload) -> str | None:
        choice = body.get("tool_choice") or body.get("function_call")
        if isinstance(choice, dict):
            return (choice.get("function") or choice).get("name")
        return ANY_TOOL if choice in ("required", "any") else None

    def _max_calls(self, body: Payload) -> int | None:
        if body.get("tool_choice") == "none":
            return 0
        return 1 if body.get("parallel_tool_calls") is False else None

    def _is_openai_model(self, request: Request) -> bool:
        return bool(_OPENAI_MODEL.match(request.model or ""))

    def tier(self, payload: Payload) -> dict[str, str]:
        return {"service_tier": payload["service_tier"]} if payload.get("service_tier") else {}


class ChatCompletions(OpenAIApi):
    name = "openai-chat"
    flavors = ("chat", "default")
    call_marker = re.compile(rb'"tool_calls"\s*:\s*\[\s*\{|"function_call"\s*:\s*\{')

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/chat/completions")

    def is_unmistakable(self, path: str, body: Payload) -> bool:
        return isinstance(body.get("messages"), list)

    def messages(self, body: Payload) -> list[Any]:
        return list(body.get("messages") or ())

    def beside_messages(self, body: Payload) -> list[Any]:
        """`prediction` is OpenAI's field. The rest belong to other hosts."""
        return [body.get(key) for key in ("prediction", "documents", "chat_template", "chat_template_kwargs")]

    def unseen(self, request: Request, kept: Mapping[str, str]) -> Iterator[str]:
        yield from super().unseen(request, kept)
        if request.body.get("data_sources"):
            yield "what Azure retrieves from its data_sources"

    def options(self, body: Payload) -> Options:
        limit = body.get("max_completion_tokens") or body.get("max_tokens")
        return Options(int(body.get("n") or 1), listed(body.get("stop")), limit, self._max_calls(body))

    def results(self, body: Payload) -> Iterator[CallResult]:
        for each in self.messages(body):
            if each.get("role") in ("tool", "function"):
                yield CallResult(each.get("tool_call_id"), each.get("name"), result_content(each.get("content")))

    def output_schema(self, body: Payload) -> Any:
        form = body.get("response_format")
        return (form.get("json_schema") or {}).get("schema") if isinstance(form, dict) else None

    def rejection(self, request: Request) -> str | None:
        turns: list[tuple[list[str], list[str]]] = []
        for are_results, group in groupby(request.messages, lambda message: message.get("role") == "tool"):
            if are_results:
                turns.append(([], [message.get("tool_call_id") for message in group]))
            else:
                turns += [([call.get("id") for call in message.get("tool_calls") or ()], []) for message in group]
        return unanswered(turns) or (self._beyond_limits(request) if self._is_openai_model(request) else None)

    def _beyond_limits(self, request: Request) -> str | None:
        if len(request._options.stops) > _MAX_STOPS:
            return f"it has more than {_MAX_STOPS} stop sequences"
        return bad_tool_name(request.tools, 64)

    def doubt(self, request: Request) -> str | None:
        messages = request.messages
        for name in (str(each.get("name") or "") for each in messages if each.get("role") != "tool"):
            if re.search(r"[\s<|\\/>]", name):
                return f"a message's name, {name!r}, has a space or one of < | \\ / >"
        prefill = request._text_in(messages[-1]) if messages and messages[-1].get("role") == "assistant" else None
        return self._beyond_limits(request) or bad_prefill(request.model, prefill)

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        message: Payload = {"role": "assistant", "content": reply.text, "refusal": None}
        if reply.fail == "refusal":
            message |= {"content": None, "refusal": reply.text or REFUSAL}
        if reply.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": arguments_text(call)}}
                for call in reply.calls
            ]
        reason = "length" if reply.fail == "truncated" else "tool_calls" if reply.calls else "stop"
        if reason == "tool_calls" and request.body.get("functions"):  # the older form, with one call and no id
            message["function_call"] = message.pop("tool_calls")[0]["function"]
            reason = "function_call"
        logprobs = {"content": logprobs_of(reply.text), "refusal": None} if request.body.get("logprobs") else None
        choice = {"message": message, "logprobs": logprobs, "finish_reason": reason}
        counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
        return {
            "id": "chatcmpl-rolecall",
            "object": "chat.completion",
            "created": 0,
            "model": request._snapshot,
            "service_tier": "auto",  # litellm needs one from Groq
            "choices": [{"index": index, **choice} for index in range(request._options.choices)],
            "usage": counts | {"total_tokens": usage.total},
        }

    def read(self, payload: Payload) -> Answer:
        counts = payload.get("usage") or (payload.get("x_groq") or {}).get("usage") or {}
        asked, answered = counts.get("prompt_tokens"), counts.get("completion_tokens")
        if asked is not None and answered is not None:  # some hosts count reasoning only in the total
            answered = max(answered, (counts.get("total_tokens") or 0) - asked)
        messages = [choice.get("message") or {} for choice in payload["choices"]]
        calls = calls_of_choices([list(_calls(message)) for message in messages])
        endings = (
            "refusal" if message.get("refusal") else choice.get("finish_reason", "stop")
            for choice, message in zip(payload["choices"], messages, strict=True)
        )
        hosted = tuple(_hosted(payload, messages))
        unknown = tuple(kind for message in messages for kind in _unknown_kinds(message))
        text = "".join(self.texts(messages[0].get("content"), ("text",)))
        return Answer(Usage(asked, answered), tuple(endings), payload.get("model"), hosted, calls, text, unknown)

    def billed(self, payload: Payload) -> list[Payload]:
        return [payload if payload.get("usage") else payload | {"usage": payload["x_groq"]["usage"]}]

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        head = without(payload, "choices", "usage") | {"object": "chat.completion.chunk"}
        # The types of Azure AI Inference want a call's id and name in each of its chunks.
        splits_calls = "api-version=" not in request._url or "/openai/" in request._path
        for choice in payload["choices"]:
            for delta in _deltas(choice["message"], splits_calls):
                yield None, head | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
            yield None, head | {"choices": [without(choice, "message") | {"delta": {}}]}
        if (request.body.get("stream_options") or {}).get("include_usage") and payload.get("usage"):
            yield None, head | {"choices": [], "usage": payload["usage"]}
        yield None, "[DONE]"

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        payload: Payload = {}
        choices: dict[int, Payload] = {}
        for _, chunk in chunks:
            payload |= {key: value for key, value in chunk.items() if value not in (None, "") and key != "obfuscation"}
            for part in chunk.get("choices") or ():
                index = part.get("index", 0)
                blank = {"index": index, "message": {"role": "assistant", "content": None}, "finish_reason": None}
                choice = choices.setdefault(index, blank)
                _merge(choice, without(part, "delta"))
                _merge_delta(choice["message"], part.get("delta") or {})
        for choice in choices.values():
            if "tool_calls" in choice["message"]:
                choice["message"]["tool_calls"] = list(choice["message"]["tool_calls"].values())
        return payload | {"object": "chat.completion", "choices": list(choices.values())}


def _calls(message: Payload) -> Iterator[Call]:
    for call in message.get("tool_calls") or ():
        if custom := call.get("custom"):
            yield Call(custom["name"], custom.get("input") or "", call.get("id") or "")
        elif function := call.get("function"):
            yield Call(function["name"], function.get("arguments") or {}, call.get("id") or "")
    if function := message.get("function_call"):
        yield Call(function["name"], function.get("arguments") or {})


def _hosted(payload: Payload, messages: list[Payload]) -> Iterator[HostedCall]:
    """This API has no item for such a call. Groq lists them, and other hosts leave only citations or counts."""
    executed = [each for message in messages for each in message.get("executed_tools") or ()]
    for each in executed:
        yield HostedCall(each["type"], each.get("arguments"), None, False, each.get("output"))
    notes = (each for message in messages for each in message.get("annotations") or ())
    pages = [each.get("url_citation") for each in notes if each.get("type") == "url_citation"]
    pages = pages or payload.get("search_results") or payload.get("citations") or []
    usage = payload.get("usage") or {}
    is_counted = usage.get("num_sources_used") or (usage.get("server_tool_use") or {}).get("web_search_requests")
    if not executed and (pages or is_counted or _ALWAYS_SEARCHES.match(str(payload.get("model")))):
        yield HostedCall("web_search", {}, None, False, pages or "")
    for context in (message.get("context") for message in messages):
        if isinstance(context, dict) and "citations" in context:  # Azure OpenAI
            yield HostedCall("data_sources", {"intent": context.get("intent")}, None, False, context["citations"])


def _unknown_kinds(message: Payload) -> Iterator[str]:
    for call in message.get("tool_calls") or ():
        if call.get("type") not in (None, "function", "custom") or not (call.get("function") or call.get("custom")):
            yield str(call.get("type"))
    for part in listed(message.get("content")):
        if isinstance(part, dict) and part.get("type", "text") not in _PART_TYPES:
            yield str(part["type"])


def logprobs_of(text: str | None) -> list[Payload]:
    """A scripted model is sure of every word."""
    tokens = ({"token": each, "logprob": 0.0, "bytes": list(each.encode(errors="replace"))} for each in tokens_of(text))
    return [token | {"top_logprobs": [token]} for token in tokens]


def _deltas(message: Payload, splits_calls: bool) -> Iterator[Payload]:
    """Unknown fields go whole into the first delta."""
    yield without(message, *_TEXTS, "tool_calls") | {"content": None if message.get("content") is None else ""}
    for key in _TEXTS:
        value = message.get(key) or ""
        yield from ({key: piece} for piece in (pieces(value) if isinstance(value, str) else [value]))
    for index, call in enumerate(message.get("tool_calls") or ()):
        if "custom" in call:
            yield {"tool_calls": [call | {"index": index}]}
            continue
        first, *rest = ["", *pieces(call["function"]["arguments"])] if splits_calls else [call["function"]["arguments"]]
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]}
        for piece in rest:
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _merge(whole: Payload, part: Payload) -> None:
    """Lists and a reply's texts grow. Any other value takes the place of the one before."""
    for key, value in part.items():
        before = whole.get(key)
        if isinstance(value, dict) and isinstance(before, dict):
            _merge(before, value)
        elif isinstance(value, list) and isinstance(before, list):
            before += value
        elif isinstance(value, str) and isinstance(before, str) and key in _CONCATENATED:
            whole[key] += value
        elif value is not None and (value != "" or before is None):
            whole[key] = value


def _merge_delta(message: Payload, delta: Payload) -> None:
    _merge(message, without(delta, "tool_calls"))
    for part in delta.get("tool_calls") or ():
        blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
        calls = message.setdefault("tool_calls", {})
        # Some hosts send no index: an id names a call, and a part without one goes on with the last.
        key = part.get("index", part.get("id") or next(reversed(calls), 0))
        _merge(calls.setdefault(key, blank), without(part, "index"))
