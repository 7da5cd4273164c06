"""OpenAI chat completions, which Azure OpenAI, Azure AI Inference and many other hosts speak too."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from rolecall._internal.providers.api import (
    ANY_TOOL,
    REFUSAL,
    Api,
    Payload,
    Request,
    arguments_text,
    pieces,
    result_content,
    unanswered,
    without,
)
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Reply, Usage
from rolecall._internal.providers.framing import Chunk

_TEXTS = ("reasoning", "reasoning_content", "content", "refusal")


class OpenAIApi(Api):
    """What OpenAI's APIs share."""

    vendor = "openai"
    text_keys = ("content", "text", "output")
    call_keys = ("tool_calls", "function", "arguments", "input")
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

    def tier(self, payload: Payload) -> dict[str, str]:
        return {"service_tier": payload["service_tier"]} if payload.get("service_tier") else {}


class ChatCompletions(OpenAIApi):
    name = "openai-chat"
    flavors = ("chat", "default")
    call_marker = re.compile(rb'"tool_calls"\s*:\s*\[\s*\{|"function_call"\s*:\s*\{')

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/chat/completions")

    def messages(self, body: Payload) -> list[Any]:
        return list(body.get("messages") or ())

    def results(self, body: Payload) -> Iterator[CallResult]:
        for each in self.messages(body):
            if each.get("role") in ("tool", "function"):
                yield CallResult(each.get("tool_call_id"), each.get("name"), result_content(each.get("content")))

    def output_schema(self, body: Payload) -> Any:
        form = body.get("response_format")
        return (form.get("json_schema") or {}).get("schema") if isinstance(form, dict) else None

    def rejection(self, body: Payload) -> str | None:
        turns: list[tuple[list[str], list[str]]] = []
        for are_results, group in groupby(self.messages(body), lambda message: message.get("role") == "tool"):
            if are_results:
                turns.append(([], [message.get("tool_call_id") for message in group]))
            else:
                turns += [([call.get("id") for call in message.get("tool_calls") or ()], []) for message in group]
        return unanswered(turns)

    def doubt(self, body: Payload) -> str | None:
        names = (str(each.get("name") or "") for each in self.messages(body) if each.get("role") != "tool")
        name = next((name for name in names if re.search(r"[\s<|\\/>]", name)), None)
        return name and f"a message's name, {name!r}, has a space or one of < | \\ / >"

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
            message["function_call"], reason = message.pop("tool_calls")[0]["function"], "function_call"
        counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
        return {
            "id": "chatcmpl-rolecall",
            "object": "chat.completion",
            "created": 0,
            "model": request._snapshot,
            "service_tier": "auto",  # litellm needs one from Groq
            "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
            "usage": counts | {"total_tokens": usage.total},
        }

    def read(self, payload: Payload) -> Answer:
        counts = payload.get("usage") or (payload.get("x_groq") or {}).get("usage") or {}
        asked, answered = counts.get("prompt_tokens"), counts.get("completion_tokens")
        if asked is not None and answered is not None:  # some hosts count reasoning only in the total
            answered = max(answered, (counts.get("total_tokens") or 0) - asked)
        messages = [choice.get("message") or {} for choice in payload["choices"]]
        calls = (*_calls(messages[0]), *(call for message in messages[1:] for call in _calls(message)))
        endings = (
            "refusal" if message.get("refusal") else choice.get("finish_reason", "stop")
            for choice, message in zip(payload["choices"], messages, strict=True)
        )
        executed = (each for message in messages for each in message.get("executed_tools") or ())
        hosted = (HostedCall(each["type"], each.get("arguments"), None, False, each.get("output")) for each in executed)
        text = "".join(self.texts(messages[0].get("content"), ("text",)))
        return Answer(Usage(asked, answered), tuple(endings), payload.get("model"), tuple(hosted), calls, text)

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


def _deltas(message: Payload, splits_calls: bool) -> Iterator[Payload]:
    """Fields that we know nothing of go whole into the first."""
    yield without(message, *_TEXTS, "tool_calls") | {"content": None if message.get("content") is None else ""}
    for key in _TEXTS:
        value = message.get(key) or ""
        yield from ({key: piece} for piece in (pieces(value) if isinstance(value, str) else [value]))
    for index, call in enumerate(message.get("tool_calls") or ()):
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
        elif isinstance(value, str) and isinstance(before, str) and key in (*_TEXTS, "arguments", "name", "transcript"):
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
