"""OpenAI chat completions, which Azure and many other hosts speak too."""

from collections.abc import Iterable, Iterator
from typing import Any

from rolecall._internal.providers.api import Api, Payload, Request, arguments_text, pieces
from rolecall._internal.providers.exchange import Reply, Usage


class ChatCompletions(Api):
    name = "openai-chat"

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/chat/completions")

    def messages(self, body: Payload) -> list[Any]:
        return list(body.get("messages") or ())

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        message: Payload = {"role": "assistant", "content": reply.text, "refusal": None}
        if reply.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": arguments_text(call)}}
                for call in reply.calls
            ]
        reason = "length" if usage.truncated else "tool_calls" if reply.calls else "stop"
        asked, answered = usage.input_tokens or 0, usage.output_tokens or 0
        return {
            "id": "chatcmpl-rolecall",
            "object": "chat.completion",
            "created": 0,
            "model": request._snapshot,
            "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
            "usage": {"prompt_tokens": asked, "completion_tokens": answered, "total_tokens": asked + answered},
        }

    def chunks(self, request: Request, payload: Payload) -> Iterator[tuple[str | None, Payload | str]]:
        head = {key: payload.get(key) for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        for choice in payload["choices"]:
            for delta in _deltas(choice["message"]):
                yield None, head | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
            end = {"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}
            yield None, head | {"choices": [end]}
        if (request.body.get("stream_options") or {}).get("include_usage") and payload.get("usage"):
            yield None, head | {"choices": [], "usage": payload["usage"]}
        yield None, "[DONE]"

    def assemble(self, chunks: Iterable[Payload]) -> Payload:
        payload: Payload = {"object": "chat.completion"}
        choices: dict[int, Payload] = {}
        for chunk in chunks:
            payload |= {key: chunk[key] for key in ("id", "created", "model", "usage") if chunk.get(key) is not None}
            for part in chunk.get("choices") or ():
                index = part.get("index", 0)
                blank = {"index": index, "message": {"role": "assistant", "content": None}, "finish_reason": None}
                choice = choices.setdefault(index, blank)
                choice["finish_reason"] = part.get("finish_reason") or choice["finish_reason"]
                _merge(choice["message"], part.get("delta") or {})
        for choice in choices.values():
            if "tool_calls" in choice["message"]:
                choice["message"]["tool_calls"] = list(choice["message"]["tool_calls"].values())
        return payload | {"choices": list(choices.values())}

    def usage(self, payload: Payload) -> Usage:
        counts = payload.get("usage") or {}
        cut = payload["choices"][0].get("finish_reason", "stop") in ("length", "content_filter", None)
        return Usage(counts.get("prompt_tokens"), counts.get("completion_tokens"), cut)


_TEXTS = ("reasoning_content", "content", "refusal")


def _deltas(message: Payload) -> Iterator[Payload]:
    yield {"role": "assistant", "content": None if message.get("content") is None else ""}
    for key in _TEXTS:
        yield from ({key: piece} for piece in pieces(message.get(key) or ""))
    for index, call in enumerate(message.get("tool_calls") or ()):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _merge(message: Payload, delta: Payload) -> None:
    for key in _TEXTS:
        if delta.get(key) is not None:
            message[key] = (message.get(key) or "") + delta[key]
    for part in delta.get("tool_calls") or ():
        blank = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
        calls = message.setdefault("tool_calls", {})
        # Some hosts send no index: an id names a call, and a part without one goes on with the last.
        key = part.get("index", part.get("id") or next(reversed(calls), 0))
        call = calls.setdefault(key, blank)
        call["id"] = part.get("id") or call["id"]
        for field in ("name", "arguments"):
            call["function"][field] += (part.get("function") or {}).get(field) or ""
