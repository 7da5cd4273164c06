"""OpenAI Responses."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from rolecall._internal.providers.api import Api, Payload, Request, arguments_text, pieces
from rolecall._internal.providers.exchange import HostedCall, Reply, Usage

_EMPTY: dict[str, Payload] = {"message": {"content": []}, "function_call": {"arguments": ""}}
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")


class Responses(Api):
    name = "openai-responses"

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/responses") and ("model" in body or "input" in body)

    def messages(self, body: Payload) -> list[Any]:
        given = body.get("input") or []
        system = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        return system + ([{"role": "user", "content": given}] if isinstance(given, str) else list(given))

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        # Clients refer back to these ids, so each answer has its own, and the same one from run to run.
        seed = f"{request.role}{request.body.get('previous_response_id')}{request.text}"
        tag = hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:24]
        status = "incomplete" if usage.truncated else "completed"
        output: list[Payload] = []
        if reply.text is not None:
            part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
            output.append(
                {"type": "message", "id": f"msg_{tag}", "role": "assistant", "status": status, "content": [part]}
            )
        for call in reply.calls:
            fields = {"call_id": call.id, "name": call.tool, "arguments": arguments_text(call), "status": "completed"}
            output.append({"type": "function_call", "id": f"fc_{call.id}", **fields})
        asked, answered = usage.input_tokens or 0, usage.output_tokens or 0
        return {
            "id": f"resp_{tag}",
            "object": "response",
            "created_at": 0,
            "model": request._snapshot,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if usage.truncated else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": asked,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": answered,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": asked + answered,
            },
        }

    def chunks(self, request: Request, payload: Payload) -> Iterator[tuple[str | None, Payload | str]]:
        for number, (name, fields) in enumerate(_events(payload)):
            yield f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **fields}

    def assemble(self, chunks: Iterable[Payload]) -> Payload:
        return [chunk["response"] for chunk in chunks if "response" in chunk][-1]  # type: ignore[no-any-return]

    def usage(self, payload: Payload) -> Usage:
        counts, _ = payload.get("usage") or {}, payload["output"]
        cut = payload.get("status", "completed") != "completed"
        return Usage(counts.get("input_tokens"), counts.get("output_tokens"), cut)

    def hosted_calls(self, payload: Payload) -> list[HostedCall]:
        return [_hosted(item) for item in payload["output"] if item.get("type") in _HOSTED]


def _hosted(item: Payload) -> HostedCall:
    """An image's `result` is the image itself, and is left out."""
    given = (
        item.get("arguments") or item.get("action") or {key: item[key] for key in ("queries", "code") if key in item}
    )
    result = next((item[key] for key in ("error", "output", "outputs", "results") if item.get(key)), "")
    failed = bool(item.get("error")) or item.get("status") in ("failed", "incomplete")
    return HostedCall(item.get("name") or item["type"].removesuffix("_call"), given, item.get("id"), failed, result)


def _events(payload: Payload) -> Iterator[tuple[str, Payload]]:
    begun: Payload = payload | {"status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(payload["output"]):
        place = {"output_index": index, "item_id": item.get("id")}
        empty = _EMPTY.get(item["type"], {})
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        if item["type"] == "function_call":
            for piece in pieces(item["arguments"]):
                yield "function_call_arguments.delta", {**place, "delta": piece}
            yield "function_call_arguments.done", {**place, "name": item["name"], "arguments": item["arguments"]}
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            at, text = {**place, "content_index": number}, part.get("text", "")
            yield "content_part.added", {**at, "part": part | {"text": ""}}
            yield from (("output_text.delta", {**at, "delta": piece, "logprobs": []}) for piece in pieces(text))
            yield "output_text.done", {**at, "text": text, "logprobs": []}
            yield "content_part.done", {**at, "part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield payload.get("status", "completed"), {"response": payload}
