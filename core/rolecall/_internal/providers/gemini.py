"""Google Gemini, also on Vertex. Its requests may spell any key in snake case too."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.providers.api import (
    ANY_TOOL,
    Api,
    Payload,
    Request,
    arguments_object,
    pieces,
    unanswered,
    without,
)
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Reply, Usage
from rolecall._internal.providers.framing import Chunk, Framing, JsonArray, ServerSentEvents

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def field(holder: Any, *path: str) -> Any:
    for key in path:
        holder = holder or {}
        holder = holder.get(key, holder.get(re.sub("([A-Z])", r"_\1", key).lower()))
    return holder


class GoogleApi(Api):
    """What Google's APIs share."""

    names_model_in_path = True
    vendor = "google"
    text_keys: tuple[str, ...] = ("parts", "text", "functionResponse", "function_response", "response")
    broken_event = None

    def model_in(self, path: str) -> str | None:
        return path.rpartition("/")[2].rpartition(":")[0]

    def error(self, status: int, message: str) -> Payload:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INTERNAL")}}


class GenerateContent(GoogleApi):
    name = "gemini"
    history_key = "contents"
    call_keys = ("functionCall", "function_call", "args")
    media_keys = ("inlineData", "inline_data", "fileData", "file_data", "data", "fileUri", "file_uri")
    data_keys = ("args", "response")
    call_marker = re.compile(rb'"functionCall"')

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith((":generateContent", ":streamGenerateContent")) and "contents" in body

    def framing(self, request: Request) -> Framing | None:
        if not request._path.endswith(":streamGenerateContent"):
            return None
        return ServerSentEvents() if "alt=sse" in request._url else JsonArray()

    def messages(self, body: Payload) -> list[Any]:
        system, contents = field(body, "systemInstruction"), body["contents"]
        return [*([system | {"role": "system"}] if system else ()), *_listed(contents)]

    def tools(self, body: Payload) -> dict[str, Any]:
        declared = [each for tool in _listed(body.get("tools")) for each in field(tool, "functionDeclarations") or ()]
        return {
            each["name"]: _schema(field(each, "parametersJsonSchema") or each.get("parameters")) for each in declared
        }

    def results(self, body: Payload) -> Iterator[CallResult]:
        """A result is an object. Google's own SDK puts a function's value, or its error, under one key."""
        parts = (part for content in _listed(body["contents"]) for part in _listed(content.get("parts")))
        for each in filter(None, (field(part, "functionResponse") for part in parts)):
            told = each.get("response") or {}
            is_wrapped = len(told) == 1 and told.keys() <= {"result", "output", "error"}
            content = next(iter(told.values())) if is_wrapped else told
            yield CallResult(each.get("id"), each.get("name"), content, bool(told.get("error")))

    def forced_tool(self, body: Payload) -> str | None:
        config = field(body, "toolConfig", "functionCallingConfig") or {}
        allowed = field(config, "allowedFunctionNames") or []
        return None if str(config.get("mode")).upper() != "ANY" else allowed[0] if len(allowed) == 1 else ANY_TOOL

    def output_schema(self, body: Payload) -> Any:
        config = field(body, "generationConfig")
        return _schema(field(config, "responseJsonSchema") or field(config, "responseSchema"))

    def rejection(self, body: Payload) -> str | None:
        """Calls and results pair by name, and the results of one turn may come in several messages."""
        turns: list[tuple[list[str], list[str]]] = []
        for content in _listed(body["contents"]):
            asked, answered = (
                [each["name"] for part in _listed(content.get("parts")) if (each := field(part, key))]
                for key in ("functionCall", "functionResponse")
            )
            if answered and turns and turns[-1][1]:
                turns[-1][1].extend(answered)
            else:
                turns.append((asked, answered))
        return unanswered(turns)

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        parts: list[Payload] = [] if reply.text is None else [{"text": reply.text}]
        parts += [{"functionCall": {"name": call.tool, "args": arguments_object(call)}} for call in reply.calls]
        candidate: Payload = {"content": {"role": "model", "parts": parts}, "index": 0}
        if any(fold(key).startswith("googlesearch") for tool in request.body.get("tools") or () for key in tool):
            candidate["groundingMetadata"] = {"groundingChunks": [], "groundingSupports": []}  # it found nothing
        ending = {"truncated": "MAX_TOKENS", "refusal": "SAFETY"}.get(str(reply.fail), "STOP")
        counts = {"promptTokenCount": usage.input_tokens, "candidatesTokenCount": usage.output_tokens}
        return {
            "candidates": [(candidate if parts else {"index": 0}) | {"finishReason": ending}],
            "usageMetadata": counts | {"totalTokenCount": usage.total},
            "modelVersion": request.model,
            "responseId": "rolecall",
        }

    def read(self, payload: Payload) -> Answer:
        counts, is_blocked = payload.get("usageMetadata") or {}, field(payload, "promptFeedback", "blockReason")
        candidates = [] if is_blocked else [payload["candidates"][0], *payload["candidates"][1:]]
        usage = Usage()
        if "promptTokenCount" in counts:  # a count of zero is left out
            asked = counts["promptTokenCount"] + counts.get("toolUsePromptTokenCount", 0)
            usage = Usage(asked, counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0))
        endings = tuple(each.get("finishReason") for each in candidates) or ("refusal",)
        hosted = tuple(call for each in candidates for call in _hosted(each))
        parts = [part for each in candidates for part in field(each, "content", "parts") or ()]
        asked_for = (part["functionCall"] for part in parts if "functionCall" in part)
        calls = tuple(Call(each["name"], each.get("args") or {}, each.get("id") or "") for each in asked_for)
        first = [part for each in candidates[:1] for part in field(each, "content", "parts") or ()]
        text = "".join(part.get("text") or "" for part in first if not part.get("thought"))
        return Answer(usage, endings, payload.get("modelVersion"), hosted, calls, text)

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        """Plain text at its start comes in pieces, and all the rest in the last chunk."""
        candidates = payload.get("candidates") or [{}]
        first, *rest = field(candidates[0], "content", "parts") or [{}]
        if len(candidates) > 1 or set(first) != {"text"} or not first["text"]:
            yield None, payload
            return
        early = list(pieces(first["text"]))
        rest = rest or [{"text": early.pop()}]  # as from Gemini, a call has a chunk of its own
        head = {key: payload[key] for key in ("modelVersion", "responseId") if key in payload}
        for piece in early:
            yield None, head | {"candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}, "index": 0}]}
        content = candidates[0]["content"] | {"parts": rest}
        yield None, payload | {"candidates": [candidates[0] | {"content": content}]}

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        payload: Payload = {}
        candidates: dict[int, Payload] = {}
        for _, chunk in chunks:
            payload |= chunk
            for each in chunk.get("candidates") or ():
                candidate = candidates.setdefault(each.get("index", 0), {})
                candidate |= without(each, "content")
                for part in field(each, "content", "parts") or ():
                    _append(candidate.setdefault("content", {"role": "model", "parts": []})["parts"], part)
        return payload | ({"candidates": list(candidates.values())} if candidates else {})


def _append(parts: list[Payload], part: Payload) -> None:
    """Text goes on in the part before, unless one of them is a thought or has a signature."""
    if parts and "text" in part and "text" in parts[-1] and without(part, "text") == without(parts[-1], "text"):
        parts[-1]["text"] += part["text"]
    else:
        parts.append(part)


def _hosted(candidate: Payload) -> Iterator[HostedCall]:
    parts = field(candidate, "content", "parts") or []
    results = iter([part["codeExecutionResult"] for part in parts if "codeExecutionResult" in part])
    for code in (part["executableCode"] for part in parts if "executableCode" in part):
        result: Payload = next(results, {})
        failed = result.get("outcome", "OUTCOME_OK") != "OUTCOME_OK"
        yield HostedCall("code_execution", {"code": code.get("code")}, None, failed, result.get("output", ""))
    grounding = candidate.get("groundingMetadata") or {}
    for query in grounding.get("webSearchQueries") or ():
        yield HostedCall("google_search", {"query": query}, None, False, grounding.get("groundingChunks", ""))
    for page in field(candidate, "urlContextMetadata", "urlMetadata") or ():
        failed = not page.get("urlRetrievalStatus", "SUCCESS").endswith("SUCCESS")
        yield HostedCall("url_context", {"url": page.get("retrievedUrl")}, None, failed, "")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _schema(value: Any) -> Any:
    """Its own kind of schema names types in capitals."""
    if isinstance(value, dict):
        return {
            key: item.lower() if key == "type" and isinstance(item, str) else _schema(item)
            for key, item in value.items()
        }
    return [_schema(item) for item in value] if isinstance(value, list) else value
