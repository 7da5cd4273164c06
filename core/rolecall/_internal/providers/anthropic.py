"""Anthropic Messages, also on Vertex."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from rolecall._internal.providers.api import (
    ANY_TOOL,
    Api,
    Payload,
    Request,
    arguments_object,
    listed,
    pieces,
    result_content,
    system_messages,
    without,
)
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Options, Reply, Usage
from rolecall._internal.providers.framing import Chunk
from rolecall._internal.providers.refusals import bad_prefill, bad_tool_name, is_claude, unanswered
from rolecall._internal.values import parse_json

_ERRORS = {401: "authentication", 403: "permission", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
_TEXTS = {"text": "text_delta", "thinking": "thinking_delta", "signature": "signature_delta"}
_ON_VERTEX = re.compile(r"/publishers/anthropic/models/(.+):(?:r|streamR)awPredict$")
_ENDING = ("stop_reason", "stop_sequence", "stop_details", "container")
_HOSTED = ("server_tool_use", "mcp_tool_use")
_BLOCK_TYPES = (
    *_HOSTED,
    "text",
    "thinking",
    "redacted_thinking",
    "tool_use",
    "container_upload",
    "compaction",
    "fallback",
)


class Messages(Api):
    name = "anthropic-messages"
    names_model_in_path = True
    vendor = "anthropic"
    flavors = ("anthropic", "default")
    call_marker = re.compile(rb'"tool_use"')
    media_keys = ("source", "url", "data", "file_id")

    def claims(self, path: str, body: Payload) -> bool:
        is_ours = (path.endswith("/messages") and "model" in body) or self.model_in(path) not in (None, "count-tokens")
        return is_ours and "messages" in body

    def model_in(self, path: str) -> str | None:
        return found[1] if (found := _ON_VERTEX.search(path)) else None

    def messages(self, body: Payload) -> list[Any]:
        return [*system_messages(body.get("system")), *body["messages"]]

    def beside_messages(self, body: Payload) -> list[Any]:
        management = body.get("context_management")
        edits = listed(management.get("edits")) if isinstance(management, dict) else []
        return [edit.get("instructions") for edit in edits if isinstance(edit, dict)]

    def unseen(self, request: Request, kept: Mapping[str, str]) -> Iterator[str]:
        yield from super().unseen(request, kept)
        if isinstance(container := request.body.get("container"), dict) and container.get("skills"):
            yield "the container's skills"

    def options(self, body: Payload) -> Options:
        choice = body.get("tool_choice") or {}
        max_calls = None
        if choice.get("type") == "none":
            max_calls = 0
        elif choice.get("disable_parallel_tool_use"):
            max_calls = 1
        return Options(1, listed(body.get("stop_sequences")), body.get("max_tokens"), max_calls, _prefill(body))

    def tools(self, body: Payload) -> dict[str, Any]:
        return {str(tool["name"]): tool.get("input_schema") for tool in body.get("tools") or () if "name" in tool}

    def results(self, body: Payload) -> Iterator[CallResult]:
        blocks = (block for each in body["messages"] if isinstance(each["content"], list) for block in each["content"])
        for block in blocks:
            if block.get("type") == "tool_result":
                content = result_content(block.get("content"))
                yield CallResult(block["tool_use_id"], None, content, bool(block.get("is_error")))

    def forced_tool(self, body: Payload) -> str | None:
        choice = body.get("tool_choice") or {}
        return ANY_TOOL if choice.get("type") == "any" else choice.get("name")

    def output_schema(self, body: Payload) -> Any:
        return ((body.get("output_config") or {}).get("format") or body.get("output_format") or {}).get("schema")

    def rejection(self, request: Request) -> str | None:
        body, turns = request.body, []
        # Anthropic joins consecutive messages of one role into a turn.
        for _, messages in groupby(body["messages"], lambda message: message.get("role")):
            blocks = [block for each in messages if isinstance(each["content"], list) for block in each["content"]]
            asked = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
            turns.append((asked, [block.get("tool_use_id") for block in blocks if block.get("type") == "tool_result"]))
        return (
            unanswered(turns)
            or bad_prefill(request.model, request._options.prefill, body.get("thinking"))
            or (self.doubt(request) if is_claude(request.model) else None)
        )

    def doubt(self, request: Request) -> str | None:
        return bad_tool_name(request.tools, 128)

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        content: list[Payload] = [] if reply.text is None else [{"type": "text", "text": reply.text}]
        for call in reply.calls:
            content.append({"type": "tool_use", "id": call.id, "name": call.tool, "input": arguments_object(call)})
        bad_ending = {"truncated": "max_tokens", "refusal": "refusal"}.get(str(reply.fail))
        ending = "stop_sequence" if reply.stopped_at else "tool_use" if reply.calls else "end_turn"
        return {
            "id": "msg_rolecall",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": bad_ending or ending,
            "stop_sequence": reply.stopped_at,
            "usage": {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens},
        }

    def read(self, payload: Payload) -> Answer:
        parts = [part["usage"] for part in self.billed(payload)]
        inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
        asked = sum(counts.get(key) or 0 for counts in parts for key in inputs)
        answered = sum(counts.get("output_tokens") or 0 for counts in parts)
        usage = Usage(asked if "input_tokens" in parts[0] else None, answered if "output_tokens" in parts[0] else None)
        blocks = payload["content"]
        uses = (block for block in blocks if block.get("type") == "tool_use")
        calls = tuple(Call(use["name"], use.get("input") or {}, use.get("id") or "") for use in uses)
        text = "".join(block["text"] for block in blocks if block.get("type") == "text")
        kinds = (str(block.get("type")) for block in blocks if "tool_use_id" not in block)  # a result has its call
        unknown = tuple(kind for kind in kinds if kind not in _BLOCK_TYPES)
        endings = (payload.get("stop_reason"),)
        return Answer(usage, endings, payload.get("model"), tuple(_hosted(blocks)), calls, text, unknown)

    def billed(self, payload: Payload) -> list[Payload]:
        """The counts at the top leave out an iteration that compacts the context, or that asks another model."""
        usage = payload.get("usage") or {}
        others = [each for each in usage.get("iterations") or () if each.get("type") != "message"]
        return [{"usage": each, "model": each.get("model")} for each in (usage, *others)]

    def tier(self, payload: Payload) -> dict[str, str]:
        return {key: payload["usage"][key] for key in ("service_tier", "speed") if payload["usage"].get(key)}

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        for name, fields in _events(payload):
            yield name, {"type": name, **fields}

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        payload: Payload = {}
        inputs: dict[int, str] = {}
        for _, chunk in chunks:
            if chunk["type"] == "message_start":
                payload = chunk["message"]
            elif chunk["type"] == "content_block_start":
                payload["content"].append(chunk["content_block"])
            elif chunk["type"] == "content_block_delta":
                index, delta = chunk["index"], chunk["delta"]
                block = payload["content"][index]
                inputs[index] = inputs.get(index, "") + delta.get("partial_json", "")
                for key in (*_TEXTS, "content"):
                    if delta.get(key) is not None:
                        block[key] = (block.get(key) or "") + delta[key]
                if "citation" in delta:
                    block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
            elif chunk["type"] == "message_delta":
                counts = {key: count for key, count in chunk.get("usage", {}).items() if count is not None}
                payload |= chunk["delta"] | {"usage": payload["usage"] | counts}
        for index, text in inputs.items():
            if text:
                payload["content"][index]["input"] = parse_json(text, {})  # the length limit may cut it off
        return payload

    def error(self, status: int, message: str) -> Payload:
        kind = _ERRORS.get(status, "api" if status >= 500 else "invalid_request")
        return {"type": "error", "error": {"type": f"{kind}_error", "message": message}}


def _prefill(body: Payload) -> str | None:
    """The text of a final assistant message. A paused turn, or one resumed after a refusal, is not a prefill."""
    last = body["messages"][-1]
    if last["role"] != "assistant" or body.get("fallback_credit_token"):
        return None
    if isinstance(last["content"], str):
        return last["content"]
    is_text = all(block["type"] == "text" for block in last["content"])
    return "".join(block["text"] for block in last["content"]) if is_text else None


def _hosted(blocks: list[Payload]) -> Iterator[HostedCall]:
    results = {block["tool_use_id"]: block for block in blocks if "tool_use_id" in block}
    for block in blocks:
        if block.get("type") in _HOSTED:
            result = results.get(block["id"], {})
            content = result.get("content", "")
            failed = bool(result.get("is_error")) or (isinstance(content, dict) and "error_code" in content)
            yield HostedCall(block["name"], block.get("input"), block["id"], failed, content)


def _events(payload: Payload) -> Iterator[tuple[str, Payload]]:
    usage = payload["usage"]
    begun: Payload = without(payload, *_ENDING) | {"content": [], "stop_reason": None, "stop_sequence": None}
    yield "message_start", {"message": begun | {"usage": usage | {"output_tokens": 0}}}
    for index, block in enumerate(payload["content"]):
        deltas = [{"type": "citations_delta", "citation": each} for each in block.get("citations") or ()]
        deltas += [
            {"type": name, key: piece}
            for key, name in _TEXTS.items()
            if key in block
            for piece in ([block[key]] if key == "signature" else pieces(block[key]))
        ]
        if "input" in block:
            deltas += [
                {"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(block["input"]))
            ]
        empty: Payload = {key: {} if key == "input" else "" for key in (*_TEXTS, "input") if key in block}
        if block.get("citations"):
            empty["citations"] = []
        yield "content_block_start", {"index": index, "content_block": block | empty}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    ending = {key: payload[key] for key in _ENDING if key in payload}
    yield "message_delta", {"delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield "message_stop", {}
