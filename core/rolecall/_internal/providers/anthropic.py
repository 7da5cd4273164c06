"""Anthropic Messages."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from rolecall._internal.providers.api import Api, Payload, Request, pieces
from rolecall._internal.providers.exchange import HostedCall, Reply, Usage
from rolecall._internal.values import parse_json

_ERRORS = {401: "authentication", 403: "permission", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
_TEXTS = {"text": "text_delta", "thinking": "thinking_delta", "signature": "signature_delta"}


class Messages(Api):
    name = "anthropic-messages"

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/messages") and "model" in body and "messages" in body

    def messages(self, body: Payload) -> list[Any]:
        return [*([{"role": "system", "content": body["system"]}] if body.get("system") else ()), *body["messages"]]

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        content: list[Payload] = [] if reply.text is None else [{"type": "text", "text": reply.text}]
        for call in reply.calls:  # this format cannot carry arguments that are not JSON
            arguments = call.arguments if isinstance(call.arguments, dict) else {"raw": call.arguments}
            content.append({"type": "tool_use", "id": call.id, "name": call.tool, "input": arguments})
        return {
            "id": "msg_rolecall",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": "max_tokens" if usage.truncated else "tool_use" if reply.calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens},
        }

    def chunks(self, request: Request, payload: Payload) -> Iterator[tuple[str | None, Payload | str]]:
        for name, fields in _events(payload):
            yield name, {"type": name, **fields}

    def assemble(self, chunks: Iterable[Payload]) -> Payload:
        payload: Payload = {}
        inputs: dict[int, str] = {}
        for chunk in chunks:
            if chunk["type"] == "message_start":
                payload = chunk["message"]
            elif chunk["type"] == "content_block_start":
                payload["content"].append(chunk["content_block"])
            elif chunk["type"] == "content_block_delta":
                index, delta = chunk["index"], chunk["delta"]
                inputs[index] = inputs.get(index, "") + delta.get("partial_json", "")
                for key in _TEXTS.keys() & delta.keys():
                    payload["content"][index][key] = payload["content"][index].get(key, "") + delta[key]
            elif chunk["type"] == "message_delta":
                counts = {key: count for key, count in chunk.get("usage", {}).items() if count is not None}
                payload |= chunk["delta"] | {"usage": payload["usage"] | counts}
        for index, text in inputs.items():
            if text:
                payload["content"][index]["input"] = parse_json(text, {})  # the length limit may cut it off
        return payload

    def usage(self, payload: Payload) -> Usage:
        counts, _ = payload.get("usage") or {}, payload["content"]
        asked = counts.get("input_tokens")
        cached = sum(counts.get(f"cache_{what}_input_tokens") or 0 for what in ("creation", "read"))
        cut = payload.get("stop_reason") in ("max_tokens", "model_context_window_exceeded", "refusal", None)
        return Usage(None if asked is None else asked + cached, counts.get("output_tokens"), cut)

    def hosted_calls(self, payload: Payload) -> list[HostedCall]:
        results = {block["tool_use_id"]: block for block in payload["content"] if "tool_use_id" in block}
        calls = []
        for block in payload["content"]:
            if block.get("type") in ("server_tool_use", "mcp_tool_use"):
                result = results.get(block["id"], {})
                content = result.get("content", "")
                failed = bool(result.get("is_error")) or (isinstance(content, dict) and "error_code" in content)
                calls.append(HostedCall(block["name"], block.get("input"), block["id"], failed, content))
        return calls

    def error(self, status: int, message: str) -> Payload:
        kind = _ERRORS.get(status, "api" if status >= 500 else "invalid_request")
        return {"type": "error", "error": {"type": f"{kind}_error", "message": message}}


def _events(payload: Payload) -> Iterator[tuple[str, Payload]]:
    usage = payload["usage"]
    yield (
        "message_start",
        {"message": payload | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}},
    )
    for index, block in enumerate(payload["content"]):
        deltas = [
            {"type": name, key: piece}
            for key, name in _TEXTS.items()
            if key in block
            for piece in ([block[key]] if key == "signature" else pieces(block[key]))
        ]
        if "input" in block:
            deltas += [
                {"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(block["input"]))
            ]
        empty = {key: {} if key == "input" else "" for key in (*_TEXTS, "input") if key in block}
        yield "content_block_start", {"index": index, "content_block": block | empty}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    ending = {key: payload.get(key) for key in ("stop_reason", "stop_sequence")}
    yield "message_delta", {"delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield "message_stop", {}
