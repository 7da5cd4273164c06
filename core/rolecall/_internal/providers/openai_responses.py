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
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Options, Reply, Usage
from rolecall._internal.providers.framing import Chunk
from rolecall._internal.providers.openai_chat import OpenAIApi, logprobs_of
from rolecall._internal.providers.prompt_text import PromptText
from rolecall._internal.providers.refusals import bad_tool_name

_EMPTY: dict[str, Payload] = {
    "message": {"content": []},
    "function_call": {"arguments": ""},
    "reasoning": {"summary": []},
}
_HOSTED = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    "program",
)
# Unless the item says otherwise, or the same reply has its result.
_RUN_BY_THE_APP = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "apply_patch_call",
    "shell_call",
    "tool_search_call",
)
_RESULTS = (*(f"{kind}_output" for kind in _RUN_BY_THE_APP), "tool_search_output", "program_output")
_NO_CALLS = (
    *("message", "reasoning", "compaction", "additional_tools"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
)
_PART_TYPES = ("output_text", "refusal", "text")


class Responses(OpenAIApi):
    name = "openai-responses"
    history_key = "input"
    flavors = ("responses",)
    call_marker = re.compile("|".join(f'"{kind}"' for kind in _RUN_BY_THE_APP).encode())

    def claims(self, path: str, body: Payload) -> bool:
        """A background request's answer is fetched later, where we do not see it."""
        is_request = not body.keys().isdisjoint(("model", "input", "prompt"))
        return path.endswith("/responses") and is_request and not body.get("background")

    def is_unmistakable(self, path: str, body: Payload) -> bool:
        has_text = not body.keys().isdisjoint(("input", "instructions", "previous_response_id", "conversation"))
        return ("model" in body and has_text) or (isinstance(body.get("prompt"), dict) and "id" in body["prompt"])

    def messages(self, body: Payload) -> list[Any]:
        given = body.get("input") or []
        system = system_messages(body.get("instructions"))
        return system + ([{"role": "user", "content": given}] if isinstance(given, str) else list(given))

    def results(self, body: Payload) -> Iterator[CallResult]:
        for item in self.messages(body):
            if item.get("type") in _RESULTS:
                content = result_content(item.get("output", item.get("tools")))
                yield CallResult(item.get("call_id") or item.get("id"), None, content)

    def output_schema(self, body: Payload) -> Any:
        return ((body.get("text") or {}).get("format") or {}).get("schema")

    def options(self, body: Payload) -> Options:
        return Options(max_tokens=body.get("max_output_tokens"), max_calls=self._max_calls(body))

    def beside_messages(self, body: Payload) -> list[Any]:
        template = body.get("prompt")
        return list((template.get("variables") or {}).values()) if isinstance(template, dict) else []

    def prompt(self, request: Request, kept: Mapping[str, str]) -> str:
        items = (kept[each] for each in request._prompt_text.references if each in kept)
        return _earlier(request.body, kept) + "\n".join([request.text, *items])

    def unseen(self, request: Request, kept: Mapping[str, str]) -> Iterator[str]:
        """Others can add to a conversation at any time, so we never know all of one."""
        yield from super().unseen(request, kept)
        if (previous := request.body.get("previous_response_id")) and previous not in kept:
            yield f"the earlier response {previous}"
        if conversation := _conversation(request.body):
            yield f"the conversation {conversation}"
        if request.body.get("prompt"):
            yield "a stored prompt"

    def keeps(self, request: Request, payload: Payload, kept: Mapping[str, str]) -> dict[str, str]:
        """Leaves out the instructions, which apply to one request, and any output that we cannot read in full."""
        given, output = PromptText.of(request.body.get("input")), [PromptText.of([each]) for each in payload["output"]]
        found = {
            item["id"]: "\n".join(text.texts)
            for item, text in zip(payload["output"], output, strict=True)
            if item.get("id") and not text.unseen
        }
        if any(each.unseen for each in output):
            return found
        said = [*given.texts, *(kept.get(each, "") for each in given.references)]
        said += [text for each in output for text in each.texts]
        whole = _earlier(request.body, kept) + "\n".join([*said, ""])
        return found | {key: whole for key in (payload.get("id"), _conversation(request.body)) if key}

    def rejection(self, request: Request) -> str | None:
        body = request.body
        asked, answered = (
            [item.get("call_id") for item in request.messages if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        if missing := [each for each in asked if each not in answered]:
            return f"its tool call {missing[0]} has no result"
        has_earlier_items = (
            body.get("previous_response_id") or body.get("conversation") or request._prompt_text.references
        )
        if not has_earlier_items and (stray := [each for each in answered if each not in asked]):
            return f"it has a result for {stray[0]}, which nothing called"
        return bad_tool_name(_tool_names(body.get("tools")), 128) if self._is_openai_model(request) else None

    def doubt(self, request: Request) -> str | None:
        return bad_tool_name(_tool_names(request.body.get("tools")), 64)

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        # Clients refer back to these ids, so each answer has its own, and the same one from run to run.
        seed = f"{request.role}{request.body.get('previous_response_id')}{request.text}"
        tag = hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:24]
        is_cut = reply.fail == "truncated"
        status = "incomplete" if is_cut else "completed"
        output: list[Payload] = []
        if reply.text is not None or reply.fail == "refusal":
            has_logprobs = "message.output_text.logprobs" in (request.body.get("include") or ())
            logprobs = logprobs_of(reply.text) if has_logprobs else []
            part: Payload = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": logprobs}
            if reply.fail == "refusal":
                part = {"type": "refusal", "refusal": reply.text or REFUSAL}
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
        hosted, calls, unknown = _sort_items(payload["output"])
        return Answer(
            Usage(counts.get("input_tokens"), counts.get("output_tokens")),
            (None if ending in ("in_progress", "queued") else ending,),
            payload.get("model"),
            hosted,
            calls,
            "".join(part.get("text") or "" for part in parts),
            (*unknown, *(str(part["type"]) for part in parts if part.get("type", "text") not in _PART_TYPES)),
        )

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        for number, (name, fields) in enumerate(_events(payload)):
            yield f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **fields}

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        """A stream that ends early has its items only in their own events."""
        events = [chunk for _, chunk in chunks]
        last: Payload = [event["response"] for event in events if "response" in event][-1]
        items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
        return last if last.get("output") or not items else last | {"output": items}


def _sort_items(output: list[Payload]) -> tuple[tuple[HostedCall, ...], tuple[Call, ...], tuple[str, ...]]:
    """The calls that the provider ran, those for the app, and the kinds of item that we do not know."""
    results = {item.get("call_id"): item for item in output if item.get("type") in _RESULTS}
    hosted, calls, unknown = [], [], []
    for item in output:
        kind, result = str(item.get("type")), results.get(item.get("call_id"), {})
        name = item.get("name") or kind.removesuffix("_call")
        if kind in _HOSTED or (kind in _RUN_BY_THE_APP and (result or _is_on_the_server(item))):
            hosted.append(_hosted(name, item, result if kind in (*_RUN_BY_THE_APP, "program") else {}))
        elif kind in _RUN_BY_THE_APP:
            calls.append(Call(name, _arguments(item), item.get("call_id") or ""))
        elif kind not in (*_RESULTS, *_NO_CALLS):
            unknown.append(kind)
    return tuple(hosted), tuple(calls), tuple(unknown)


def _is_on_the_server(item: Payload) -> bool:
    return item.get("execution") == "server" or "container" in str((item.get("environment") or {}).get("type"))


def _arguments(item: Payload) -> Any:
    given = (item[key] for key in ("arguments", "input", "action", "operation") if item.get(key))
    return next(given, None) or {key: item[key] for key in ("queries", "code", "actions") if key in item}


def _hosted(name: str, item: Payload, result: Payload) -> HostedCall:
    """Some have their result in an item of its own. An image's `result` is the image itself, and is left out."""
    candidates = [item.get(key) for key in ("error", "output", "outputs", "results")]
    candidates += [result.get(key) for key in ("output", "result", "tools")]
    failed = bool(item.get("error")) or any(each.get("status") in ("failed", "incomplete") for each in (item, result))
    return HostedCall(name, _arguments(item), item.get("id"), failed, next(filter(None, candidates), ""))


def _tool_names(tools: Any) -> Iterator[str]:
    """Includes the tools inside a namespace."""
    for tool in tools or ():
        if "name" in tool:
            yield str(tool["name"])
        yield from _tool_names(tool.get("tools"))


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
        if item["type"] == "message":
            for number, part in enumerate(item["content"]):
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


def _earlier(body: Payload, kept: Mapping[str, str]) -> str:
    return kept.get(body.get("previous_response_id") or _conversation(body), "")
