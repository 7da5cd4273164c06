"""Google Gemini, also on Vertex. Its requests may spell any key in snake case too."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.providers.api import (
    ANY_TOOL,
    Api,
    Payload,
    Request,
    arguments_object,
    calls_of_choices,
    listed,
    pieces,
    tokens_of,
    without,
)
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Options, Reply, Usage
from rolecall._internal.providers.framing import Chunk, Framing, JsonArray, ServerSentEvents
from rolecall._internal.providers.refusals import bad_tool_name, unanswered

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
# A tool -> where the grounding metadata has its queries, and the keys of the chunks that it finds.
_GROUNDING = {
    "google_search": (("webSearchQueries", "imageSearchQueries"), ("web", "image")),
    "google_maps": ((), ("maps",)),
    "file_search": (("retrievalQueries",), ("retrievedContext",)),  # and Vertex's retrieval, which looks the same
}
_PART_KEYS = (
    *("text", "thought", "thoughtSignature", "inlineData", "fileData", "functionCall", "functionResponse"),
    *("executableCode", "codeExecutionResult", "toolCall", "toolResponse", "audioTranscription"),
    *("mediaResolution", "mediaProcessing"),
)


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
    media_keys = ("inlineData", "inline_data", "fileData", "file_data", "data", "fileUri", "file_uri")
    data_keys = ("response",)
    call_marker = re.compile(rb'"functionCall"')

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith((":generateContent", ":streamGenerateContent")) and "contents" in body

    def framing(self, request: Request) -> Framing | None:
        if not request._path.endswith(":streamGenerateContent"):
            return None
        return ServerSentEvents() if "alt=sse" in request._url else JsonArray()

    def messages(self, body: Payload) -> list[Any]:
        system, contents = field(body, "systemInstruction"), body["contents"]
        return [*([system | {"role": "system"}] if system else ()), *listed(contents)]

    def unseen(self, request: Request, kept: Mapping[str, str]) -> Iterator[str]:
        yield from super().unseen(request, kept)
        if cache := field(request.body, "cachedContent"):
            yield f"the cache {cache}"

    def options(self, body: Payload) -> Options:
        config = field(body, "generationConfig")
        choices, stops = int(field(config, "candidateCount") or 1), listed(field(config, "stopSequences"))
        takes_no_calls = field(body, "toolConfig", "functionCallingConfig", "mode") in ("NONE", "none")
        return Options(choices, stops, field(config, "maxOutputTokens"), 0 if takes_no_calls else None)

    def tools(self, body: Payload) -> dict[str, Any]:
        declared = [each for tool in listed(body.get("tools")) for each in field(tool, "functionDeclarations") or ()]
        return {
            each["name"]: _schema(field(each, "parametersJsonSchema") or each.get("parameters")) for each in declared
        }

    def results(self, body: Payload) -> Iterator[CallResult]:
        """A result is an object. Google's own SDK puts a function's value, or its error, under one key."""
        parts = (part for content in listed(body["contents"]) for part in listed(content.get("parts")))
        for each in filter(None, (field(part, "functionResponse") for part in parts)):
            returned = each.get("response") or {}
            is_wrapped = len(returned) == 1 and returned.keys() <= {"result", "output", "error"}
            content = next(iter(returned.values())) if is_wrapped else returned
            yield CallResult(each.get("id"), each.get("name"), content, bool(returned.get("error")))

    def forced_tool(self, body: Payload) -> str | None:
        config = field(body, "toolConfig", "functionCallingConfig") or {}
        allowed = field(config, "allowedFunctionNames") or []
        if str(config.get("mode")).upper() != "ANY":
            return None
        return allowed[0] if len(allowed) == 1 else ANY_TOOL

    def output_schema(self, body: Payload) -> Any:
        config = field(body, "generationConfig")
        return _schema(field(config, "responseJsonSchema") or field(config, "responseSchema"))

    def rejection(self, request: Request) -> str | None:
        """Calls and results pair by name, and the results of one turn may come in several messages."""
        turns: list[tuple[list[str], list[str]]] = []
        for content in listed(request.body["contents"]):
            asked, answered = (
                [each["name"] for part in listed(content.get("parts")) if (each := field(part, key))]
                for key in ("functionCall", "functionResponse")
            )
            if answered and turns and turns[-1][1]:
                turns[-1][1].extend(answered)
            else:
                turns.append((asked, answered))
        return unanswered(turns) or bad_tool_name(request.tools, 128, "_.:-")

    def doubt(self, request: Request) -> str | None:
        name = next((name for name in request.tools if not re.match("[a-zA-Z_]", name)), None)
        return name and f"the tool name {name!r} does not start with a letter or _"

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        parts: list[Payload] = [] if reply.text is None else [{"text": reply.text}]
        parts += [{"functionCall": {"name": call.tool, "args": arguments_object(call)}} for call in reply.calls]
        candidate: Payload = {"content": {"role": "model", "parts": parts}}
        if any(fold(key).startswith("googlesearch") for tool in request.body.get("tools") or () for key in tool):
            candidate["groundingMetadata"] = {"groundingChunks": [], "groundingSupports": []}  # it found nothing
        if field(request.body, "generationConfig", "responseLogprobs"):  # a scripted model is sure of every word
            chosen = [{"token": token, "logProbability": 0.0} for token in tokens_of(reply.text)]
            top = [{"candidates": [each]} for each in chosen]
            candidate |= {"avgLogprobs": 0.0, "logprobsResult": {"chosenCandidates": chosen, "topCandidates": top}}
        ending = {"truncated": "MAX_TOKENS", "refusal": "SAFETY"}.get(str(reply.fail), "STOP")
        counts = {"promptTokenCount": usage.input_tokens, "candidatesTokenCount": usage.output_tokens}
        candidate = (candidate if parts else {}) | {"finishReason": ending}
        return {
            "candidates": [candidate | {"index": index} for index in range(request._options.choices)],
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
        calls = calls_of_choices([_calls(_parts(each)) for each in candidates])
        keys = (key for each in candidates for part in _parts(each) for key in part)
        unknown = tuple(key for key in keys if key not in _PART_KEYS and not key.endswith("Metadata"))
        first = _parts(candidates[0]) if candidates else []
        text = "".join(part.get("text") or "" for part in first if not part.get("thought"))
        return Answer(usage, endings, payload.get("modelVersion"), hosted, calls, text, unknown)

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        """Plain text at its start comes in pieces, and all the rest in the last chunk."""
        candidates = payload.get("candidates") or [{}]
        first, *rest = field(candidates[0], "content", "parts") or [{}]
        if len(candidates) > 1 or set(first) != {"text"} or not first["text"]:
            yield None, payload
            return
        early = pieces(first["text"])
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
                earlier = candidate.get("groundingMetadata")
                candidate |= without(each, "content")
                if earlier:  # a later chunk may have none of it
                    candidate["groundingMetadata"] = earlier | (each.get("groundingMetadata") or {})
                for part in _parts(each):
                    _append(candidate.setdefault("content", {"role": "model", "parts": []})["parts"], part)
        return payload | ({"candidates": list(candidates.values())} if candidates else {})


def _append(parts: list[Payload], part: Payload) -> None:
    """Text goes on in the part before, unless one of them is a thought or has a signature."""
    if parts and "text" in part and "text" in parts[-1] and without(part, "text") == without(parts[-1], "text"):
        parts[-1]["text"] += part["text"]
    else:
        parts.append(part)


def _parts(candidate: Payload) -> list[Payload]:
    return field(candidate, "content", "parts") or []


def _under(key: str, parts: list[Payload]) -> list[Payload]:
    return [part[key] for part in parts if part.get(key) is not None]


def _calls(parts: list[Payload]) -> list[Call]:
    """The calls for the app. One with its result in the same reply is an MCP call that the provider has run."""
    answered = {each.get("name") for each in _under("functionResponse", parts)}
    asked = (each for each in _under("functionCall", parts) if each["name"] not in answered)
    return [Call(each["name"], each.get("args") or {}, each.get("id") or "") for each in asked]


def _hosted(candidate: Payload) -> Iterator[HostedCall]:
    """A tool that has parts of its own is also listed in the metadata, and must not count twice."""
    in_parts = list(_hosted_in_parts(_parts(candidate)))
    yield from in_parts
    yield from (call for call in _hosted_in_metadata(candidate) if all(call.tool != each.tool for each in in_parts))


def _hosted_in_parts(parts: list[Payload]) -> Iterator[HostedCall]:
    results = iter(_under("codeExecutionResult", parts))
    for code in _under("executableCode", parts):
        result: Payload = next(results, {})
        failed = result.get("outcome", "OUTCOME_OK") != "OUTCOME_OK"
        yield HostedCall("code_execution", {"code": code.get("code")}, None, failed, result.get("output", ""))
    responses = {each.get("id"): each.get("response") for each in _under("toolResponse", parts)}
    for call in _under("toolCall", parts):
        kind = str(call.get("toolType")).lower()
        name = call.get("toolName") or ("google_search" if kind.startswith("google_search") else kind)
        yield HostedCall(name, call.get("args") or {}, call.get("id"), False, responses.get(call.get("id")) or "")
    asked = _under("functionCall", parts)
    for result in _under("functionResponse", parts):
        call = next((each for each in asked if each["name"] == result["name"]), {})
        asked = [each for each in asked if each is not call]
        returned = result.get("response") or {}
        yield HostedCall(
            result["name"], call.get("args") or {}, result.get("id"), bool(returned.get("error")), returned
        )


def _hosted_in_metadata(candidate: Payload) -> Iterator[HostedCall]:
    grounding = candidate.get("groundingMetadata") or {}
    chunks, pages = grounding.get("groundingChunks") or [], field(candidate, "urlContextMetadata", "urlMetadata") or ()
    for page in pages:
        failed = not page.get("urlRetrievalStatus", "SUCCESS").endswith("SUCCESS")
        yield HostedCall("url_context", {"url": page.get("retrievedUrl")}, None, failed, "")
    for tool, (query_keys, chunk_keys) in _GROUNDING.items():
        queries = [query for key in query_keys for query in grounding.get(key) or ()]
        found = [chunk for chunk in chunks if any(key in chunk for key in chunk_keys)]
        for query in queries:
            yield HostedCall(tool, {"query": query}, None, False, found or "")
        came_from_url_context = pages and tool == "google_search"
        if found and not (queries or came_from_url_context):
            yield HostedCall(tool, {}, None, False, found)


def _schema(value: Any) -> Any:
    """Converts Gemini's schema, which names types in capitals, to JSON Schema."""
    if isinstance(value, dict):
        return {
            key: item.lower() if key == "type" and isinstance(item, str) else _schema(item)
            for key, item in value.items()
        }
    return [_schema(item) for item in value] if isinstance(value, list) else value
