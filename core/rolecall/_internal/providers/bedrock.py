"""Amazon Bedrock: Converse, and `invoke` for Anthropic's models."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from rolecall._internal.providers.anthropic import Messages
from rolecall._internal.providers.api import (
    ANY_TOOL,
    REFUSAL,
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
from rolecall._internal.providers.exchange import Answer, Call, CallResult, HostedCall, Options, Reply, Response, Usage
from rolecall._internal.providers.framing import Chunk, EventStream, Framing
from rolecall._internal.providers.refusals import bad_prefill, bad_tool_name, unanswered
from rolecall._internal.values import parse_json

_ERRORS = {
    403: "AccessDenied",
    404: "ResourceNotFound",
    408: "ModelTimeout",
    429: "Throttling",
    503: "ServiceUnavailable",
}
_MESSAGE_STOP_KEYS = ("stopReason", "additionalModelResponseFields")
_BLOCK_KEYS = (
    *("text", "image", "document", "video", "audio", "toolUse", "toolResult", "guardContent", "cachePoint"),
    *("reasoningContent", "citationsContent", "searchResult", "toolAddition", "toolRemoval"),
)


class BedrockApi(Api):
    """What Bedrock's APIs share."""

    names_model_in_path = True
    vendor = "aws"

    def model_in(self, path: str) -> str | None:
        return found[1] if (found := re.search(r"/model/(.+)/[a-z-]+$", path)) else None

    def framing(self, request: Request) -> Framing | None:
        return EventStream() if request._path.endswith("-stream") else None

    def error(self, status: int, message: str) -> Payload:
        return {"message": message}

    def refuse(self, status: int, message: str, headers: dict[str, str] | None = None) -> Response:
        kind = _ERRORS.get(status, "InternalServer" if status >= 500 else "Validation")
        return super().refuse(status, message, {"x-amzn-errortype": f"{kind}Exception", **(headers or {})})

    def malformed(self, request: Request) -> Response:
        """botocore takes broken JSON for an empty answer, so a stream's checksum is broken too."""
        response = super().malformed(request)
        return Response(body=response.body[:-1] + bytes([response.body[-1] ^ 1]), headers=response.headers)


class InvokeAnthropic(BedrockApi, Messages):
    name = "bedrock-anthropic"
    # A stream's events are in base64, which spells `"tool_use"` in one of three ways, by where it starts.
    call_marker = re.compile(rb'"tool_use"|InRvb2xfdXNl|dG9vbF91c2Ui|b29sX3VzZS')

    def claims(self, path: str, body: Payload) -> bool:
        is_invoke = path.endswith(("/invoke", "/invoke-with-response-stream")) and self.model_in(path) is not None
        return is_invoke and "anthropic_version" in body and "messages" in body

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        usage = self.read(payload).usage
        counts = {"inputTokenCount": usage.input_tokens, "outputTokenCount": usage.output_tokens}
        metrics = {"amazon-bedrock-invocationMetrics": counts | {"invocationLatency": 0, "firstByteLatency": 0}}
        for name, event in super().chunks(request, payload):
            text = json.dumps(event | metrics if name == "message_stop" else event)
            yield "chunk", {"bytes": base64.b64encode(text.encode()).decode()}

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        return super().assemble((None, json.loads(base64.b64decode(chunk["bytes"]))) for _, chunk in chunks)


class Converse(BedrockApi):
    name = "bedrock-converse"
    text_keys = ("content", "text", "guardContent", "toolResult", "json")
    declaration_keys = ("toolConfig", "additionalModelRequestFields")
    media_keys = ("image", "document", "video", "source", "bytes")
    data_keys = ("json",)
    call_marker = re.compile(rb'"toolUse"')

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith(("/converse", "/converse-stream")) and self.model_in(path) is not None

    def is_unmistakable(self, path: str, body: Payload) -> bool:
        return isinstance(body.get("messages"), list) or "promptVariables" in body

    def messages(self, body: Payload) -> list[Any]:
        return [*system_messages(body.get("system")), *(body.get("messages") or ())]

    def beside_messages(self, body: Payload) -> list[Any]:
        variables, native = body.get("promptVariables") or {}, body.get("additionalModelRequestFields") or {}
        return [*variables.values(), *(native.get(key) for key in ("system", "preamble", "documents"))]

    def unseen(self, request: Request, kept: Mapping[str, str]) -> Iterator[str]:
        yield from super().unseen(request, kept)
        if ":prompt/" in (request.model or ""):
            yield "a stored prompt"

    def options(self, body: Payload) -> Options:
        config, prefill = body.get("inferenceConfig") or {}, None
        if messages := listed(body.get("messages")):
            last = messages[-1]
            if last["role"] == "assistant" and all("text" in block for block in last["content"]):
                prefill = "".join(block["text"] for block in last["content"])
        return Options(1, listed(config.get("stopSequences")), config.get("maxTokens"), prefill=prefill)

    def tools(self, body: Payload) -> dict[str, Any]:
        specs = [tool["toolSpec"] for tool in (body.get("toolConfig") or {}).get("tools", ()) if "toolSpec" in tool]
        return {spec["name"]: spec.get("inputSchema", {}).get("json") for spec in specs}

    def results(self, body: Payload) -> Iterator[CallResult]:
        blocks = (block for message in body.get("messages") or () for block in message["content"])
        for each in (block["toolResult"] for block in blocks if "toolResult" in block):
            yield CallResult(
                each["toolUseId"], None, result_content(each.get("content")), each.get("status") == "error"
            )

    def forced_tool(self, body: Payload) -> str | None:
        choice = (body.get("toolConfig") or {}).get("toolChoice") or {}
        return ANY_TOOL if "any" in choice else choice.get("tool", {}).get("name")

    def output_schema(self, body: Payload) -> Any:
        structure = (body.get("outputConfig") or {}).get("textFormat", {}).get("structure", {})
        return parse_json(structure.get("jsonSchema", {}).get("schema", ""))

    def rejection(self, request: Request) -> str | None:
        body, turns = request.body, []
        for _, messages in groupby(body.get("messages") or (), lambda message: message.get("role")):
            blocks = [block for message in messages for block in message["content"]]
            asked, answered = (
                [block[key]["toolUseId"] for block in blocks if key in block and "type" not in block[key]]
                for key in ("toolUse", "toolResult")
            )
            turns.append((asked, answered))
        if any(asked for asked, _ in turns) and not body.get("toolConfig"):
            return "it has tool calls in its messages, but no toolConfig"
        thinking = (body.get("additionalModelRequestFields") or {}).get("thinking")
        return (
            unanswered(turns)
            or bad_tool_name(request.tools, 64)
            or bad_prefill(request.model, request._options.prefill, thinking)
        )

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        text = (reply.text or REFUSAL) if reply.fail == "refusal" else reply.text
        content: list[Payload] = [] if text is None else [{"text": text}]
        for call in reply.calls:
            content.append({"toolUse": {"toolUseId": call.id, "name": call.tool, "input": arguments_object(call)}})
        bad_ending = {"truncated": "max_tokens", "refusal": "guardrail_intervened"}.get(str(reply.fail))
        ending = "stop_sequence" if reply.stopped_at else "tool_use" if reply.calls else "end_turn"
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": bad_ending or ending,
            "usage": {
                "inputTokens": usage.input_tokens,
                "outputTokens": usage.output_tokens,
                "totalTokens": usage.total,
            },
            "metrics": {"latencyMs": 0},
        }

    def read(self, payload: Payload) -> Answer:
        counts, blocks = payload.get("usage") or {}, payload["output"]["message"]["content"]
        cached = counts.get("cacheReadInputTokens", 0) + counts.get("cacheWriteInputTokens", 0)
        usage = Usage(counts["inputTokens"] + cached, counts["outputTokens"]) if counts else Usage()
        results = {each["toolResult"]["toolUseId"]: each["toolResult"] for each in blocks if "toolResult" in each}
        uses, hosted = [each["toolUse"] for each in blocks if "toolUse" in each], []
        own = [use for use in uses if use.get("type") != "server_tool_use" and use.get("toolUseId") not in results]
        calls = tuple(Call(use["name"], use.get("input") or {}, use.get("toolUseId") or "") for use in own)
        for use in uses:
            if use in own:
                continue
            result = results.get(use["toolUseId"], {})
            failed = result.get("status") == "error"
            hosted.append(
                HostedCall(use["name"], use.get("input"), use["toolUseId"], failed, result.get("content", ""))
            )
        text = "".join(block.get("text") or "" for block in blocks)
        unknown = tuple(key for block in blocks for key in block if key not in _BLOCK_KEYS)
        return Answer(usage, (payload.get("stopReason"),), None, tuple(hosted), calls, text, unknown)

    def tier(self, payload: Payload) -> dict[str, str]:
        return {"service_tier": payload["serviceTier"]["type"]} if payload.get("serviceTier") else {}

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        yield "messageStart", {"role": "assistant"}
        for index, block in enumerate(payload["output"]["message"]["content"]):
            at = {"contentBlockIndex": index}
            for key in block.keys() & {"toolUse", "toolResult"}:
                yield "contentBlockStart", at | {"start": {key: without(block[key], "input", "content")}}
            yield from (("contentBlockDelta", at | {"delta": delta}) for delta in _deltas(block))
            yield "contentBlockStop", at
        yield "messageStop", {key: payload[key] for key in _MESSAGE_STOP_KEYS if key in payload}
        yield "metadata", without(payload, "output", *_MESSAGE_STOP_KEYS)

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        payload: Payload = {}
        blocks: dict[int, Payload] = {}
        for name, chunk in chunks:
            if name == "contentBlockStart":
                blocks[chunk["contentBlockIndex"]] = chunk["start"]
            elif name == "contentBlockDelta":
                _merge(blocks.setdefault(chunk["contentBlockIndex"], {}), chunk["delta"])
            elif name in ("messageStop", "metadata"):
                payload |= without(chunk, "p")  # padding
        content = [_finished(block) for block in blocks.values()]
        return payload | {"output": {"message": {"role": "assistant", "content": content}}}


def _deltas(block: Payload) -> Iterator[Payload]:
    cited = block.get("citationsContent", {})
    text = block.get("text") or "".join(part["text"] for part in cited.get("content", ()))
    if text:
        yield from ({"text": piece} for piece in pieces(text))
    elif "text" in block:
        yield {"text": ""}
    yield from ({"citation": each} for each in cited.get("citations", ()))
    if reasoning := block.get("reasoningContent"):
        yield from (
            {"reasoningContent": {key: value}} for key, value in reasoning.get("reasoningText", reasoning).items()
        )
    if "toolUse" in block:
        yield from ({"toolUse": {"input": piece}} for piece in pieces(json.dumps(block["toolUse"]["input"])))
    if "toolResult" in block:
        yield {"toolResult": block["toolResult"].get("content", [])}


def _merge(block: Payload, delta: Payload) -> None:
    for key, value in delta.items():
        if key == "text":
            block[key] = block.get(key, "") + value
        elif key == "citation":
            block.setdefault("citations", []).append(value)
        elif key == "toolResult":
            block[key].setdefault("content", []).extend(value)
        elif key in ("toolUse", "reasoningContent"):
            inner = block.setdefault(key, {})
            inner |= {name: inner.get(name, "") + text for name, text in value.items()}
        else:
            block.setdefault(key, value)


def _finished(block: Payload) -> Payload:
    """A block that was streamed, as it is in an answer that was not."""
    if "citations" in block:
        return {"citationsContent": {"content": [{"text": block.get("text", "")}], "citations": block["citations"]}}
    if "toolUse" in block:  # the length limit may cut its input off
        return {"toolUse": block["toolUse"] | {"input": parse_json(block["toolUse"].get("input", ""), {})}}
    if "reasoningContent" in block and "redactedContent" not in block["reasoningContent"]:
        return {"reasoningContent": {"reasoningText": block["reasoningContent"]}}
    return block
