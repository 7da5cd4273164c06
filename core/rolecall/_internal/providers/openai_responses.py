"""OpenAI Responses."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rolecall._internal.providers.api import (
    REFUSAL,
    Payload,
    Request,
    arguments_text,
    pieces,
    result_content,
    system_messages,
)
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Reply, Usage
from rolecall._internal.providers.framing import Chunk
from rolecall._internal.providers.openai_chat import OpenAIApi

_EMPTY: dict[str, Payload] = {
    "message": {"content": []},
    "function_call": {"arguments": ""},
    "reasoning": {"summary": []},
}
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_RUN_BY_THE_APP = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "apply_patch_call",
    "shell_call",
)


class Responses(OpenAIApi):
    name = "openai-responses"
    history_key = "input"
    flavors = ("responses",)
    call_marker = re.compile("|".join(f'"{kind}"' for kind in _RUN_BY_THE_APP).encode())

    def claims(self, path: str, body: Payload) -> bool:
        """A background request's answer is fetched later, where we do not see it."""
        return path.endswith("/responses") and ("model" in body or "input" in body) and not body.get("background")

    def messages(self, body: Payload) -> list[Any]:
        given = body.get("input") or []
        system = system_messages(body.get("instructions"))
        return system + ([{"role": "user", "content": given}] if isinstance(given, str) else list(given))

    def results(self, body: Payload) -> Iterator[CallResult]:
        for item in self.messages(body):
            if str(item.get("type")).endswith("_call_output"):
                yield CallResult(item.get("call_id") or item.get("id"), None, result_content(item.get("output")))

    def output_schema(self, body: Payload) -> Any:
        return ((body.get("text") or {}).get("format") or {}).get("schema")

    def prompt(self, request: Request, kept: Mapping[str, str]) -> str | None:
        earlier = _earlier(request.body, kept)
        return None if earlier is None else earlier + request.text

    def keeps(self, request: Request, payload: Payload, kept: Mapping[str, str]) -> dict[str, str]:
        if (earlier := _earlier(request.body, kept)) is None:
            return {}
        said = self.texts([request.body.get("input"), payload["output"]], self.text_keys + self.call_keys)
        return {
            key: earlier + "\n".join([*said, ""]) for key in (payload.get("id"), _conversation(request.body)) if key
        }

    def rejection(self, body: Payload) -> str | None:
        asked, answered = (
            [item.get("call_id") for item in self.messages(body) if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if missing := [each for each in asked if each not in answered]:
            return f"its tool call {missing[0]} has no result"
        has_earlier_items = body.get("previous_response_id") or body.get("conversation")
        stray = [] if has_earlier_items else [each for each in answered if each not in asked]
        return f"it has a result for {stray[0]}, which nothing called" if stray else None

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        # Clients refer back to these ids, so each answer has its own, and the same one from run to run.
        seed = f"{request.role}{request.body.get('previous_response_id')}{request.text}"
        tag, is_cut = hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:24], reply.fail == "truncated"
        status = "incomplete" if is_cut else "completed"
        output: list[Payload] = []
        if reply.text is not None or reply.fail == "refusal":
            part: Payload = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
            part = {"type": "refusal", "refusal": reply.text or REFUSAL} if reply.fail == "refusal" else part
            output.append(
                {"type": "message", "id": f"msg_{tag}", "role": "assistant", "status": status, "content": [part]}
            )
        for call in reply.calls:
            fields = {"call_id": call.id, "name": call.tool, "arguments": arguments_text(call), "status": "completed"}
            output.append({"type": "function_call", "id": f"fc_{call.id}", **fields})
        return {
            "id": f"resp_{tag}",
            "object": "response",
            "created_at": 0,
            "model": request._snapshot,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.total,
            },
        }

    def read(self, payload: Payload) -> Answer:
        counts, status = payload.get("usage") or {}, payload.get("status", "completed")
        parts = [part for item in payload["output"] if item.get("type") == "message" for part in item["content"]]
        ending = "refusal" if any(part.get("type") == "refusal" for part in parts) else status
        return Answer(
            Usage(counts.get("input_tokens"), counts.get("output_tokens")),
            (None if ending in ("in_progress", "queued") else ending,),
            payload.get("model"),
            tuple(_hosted(item) for item in payload["output"] if item.get("type") in _HOSTED),
            tuple(_calls(payload["output"])),
            "".join(part.get("text") or "" for part in parts),
        )

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        for number, (name, fields) in enumerate(_events(payload)):
            yield f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **fields}

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        return [chunk["response"] for _, chunk in chunks if "response" in chunk][-1]  # type: ignore[no-any-return]


def _calls(output: list[Payload]) -> Iterator[Call]:
    """A shell that the provider hosts has its call's output in the same reply."""
    answered = {item.get("call_id") for item in output if str(item.get("type")).endswith("_call_output")}
    for item in output:
        if item.get("type") in _RUN_BY_THE_APP and item.get("call_id", "") not in answered:
            given: Any = next((item[key] for key in ("arguments", "input", "action", "operation") if item.get(key)), {})
            yield Call(item.get("name") or item["type"].removesuffix("_call"), given, item.get("call_id") or "")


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
        for number, part in enumerate(item.get("summary") or ()):
            yield from _summary_events({**place, "summary_index": number}, part)
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            yield from _content_events({**place, "content_index": number}, part)
        yield "output_item.done", {"output_index": index, "item": item}
    yield payload.get("status", "completed"), {"response": payload}


def _summary_events(at: Payload, part: Payload) -> Iterator[tuple[str, Payload]]:
    yield "reasoning_summary_part.added", {**at, "part": part | {"text": ""}}
    yield from (("reasoning_summary_text.delta", {**at, "delta": piece}) for piece in pieces(part["text"]))
    yield "reasoning_summary_text.done", {**at, "text": part["text"]}
    yield "reasoning_summary_part.done", {**at, "part": part}


def _content_events(at: Payload, part: Payload) -> Iterator[tuple[str, Payload]]:
    if part["type"] == "refusal":
        yield "content_part.added", {**at, "part": part | {"refusal": ""}}
        yield "refusal.delta", {**at, "delta": part["refusal"]}
        yield "refusal.done", {**at, "refusal": part["refusal"]}
    else:
        text, logprobs = part.get("text", ""), part.get("logprobs") or []
        yield "content_part.added", {**at, "part": part | {"text": "", "annotations": [], "logprobs": []}}
        for piece in [text] if logprobs else pieces(text):
            yield "output_text.delta", {**at, "delta": piece, "logprobs": logprobs}
        for number, annotation in enumerate(part.get("annotations") or ()):
            yield "output_text.annotation.added", {**at, "annotation_index": number, "annotation": annotation}
        yield "output_text.done", {**at, "text": text, "logprobs": logprobs}
    yield "content_part.done", {**at, "part": part}


def _conversation(body: Payload) -> str:
    given = body.get("conversation")
    return str((given.get("id") if isinstance(given, dict) else given) or "")


def _earlier(body: Payload, kept: Mapping[str, str]) -> str | None:
    previous = body.get("previous_response_id")
    return kept.get(previous) if previous else kept.get(_conversation(body), "")
