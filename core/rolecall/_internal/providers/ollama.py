"""Ollama's chat and generate. They stream unless they are told not to."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rolecall._internal.providers.api import (
    REFUSAL,
    Api,
    Payload,
    Request,
    arguments_object,
    listed,
    pieces,
    system_messages,
    without,
)
from rolecall._internal.providers.exchange import Answer, Call, CallResult, Options, Reply, Usage
from rolecall._internal.providers.framing import Chunk, Framing, JsonLines
from rolecall._internal.providers.openai_chat import logprobs_of


class OllamaApi(Api):
    """What Ollama's APIs share."""

    def error(self, status: int, message: str) -> Payload:
        return {"error": message}


class OllamaChat(OllamaApi):
    name = "ollama-chat"
    media_keys = ("images",)
    call_marker = re.compile(rb'"tool_calls"')
    _text_key = "content"

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/api/chat") and "model" in body and "messages" in body

    def framing(self, request: Request) -> Framing | None:
        return None if request.body.get("stream") is False else JsonLines()

    def messages(self, body: Payload) -> list[Any]:
        return list(body["messages"])

    def tools(self, body: Payload) -> dict[str, Any]:
        return {tool["function"]["name"]: tool["function"].get("parameters") for tool in body.get("tools") or ()}

    def results(self, body: Payload) -> Iterator[CallResult]:
        for each in self.messages(body):
            if each.get("role") == "tool":
                yield CallResult(None, each.get("tool_name") or each.get("name"), each.get("content") or "")

    def output_schema(self, body: Payload) -> Any:
        return body["format"] if isinstance(body.get("format"), dict) else None

    def options(self, body: Payload) -> Options:
        options = body.get("options") or {}
        limit = options.get("num_predict") or 0  # below zero, there is none
        return Options(stops=listed(options.get("stop")), max_tokens=limit if limit > 0 else None)

    def _message_of(self, payload: Payload) -> Payload:
        return payload["message"]  # type: ignore[no-any-return]

    def _with_message(self, payload: Payload, message: Payload) -> Payload:
        return payload | {"message": {"role": "assistant", "content": ""} | message}

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        """It has no mark for a refusal, which is only text."""
        message: Payload = {self._text_key: reply.text or (REFUSAL if reply.fail == "refusal" else "")}
        if reply.calls:
            calls = [{"name": call.tool, "arguments": arguments_object(call)} for call in reply.calls]
            message["tool_calls"] = [{"function": call} for call in calls]
        ending: Payload = {"done": True, "done_reason": "length" if reply.fail == "truncated" else "stop"}
        if request.body.get("logprobs"):
            ending["logprobs"] = logprobs_of(reply.text)
        counts = {"prompt_eval_count": usage.input_tokens, "eval_count": usage.output_tokens}
        return self._with_message(
            {"model": request.model, "created_at": "1970-01-01T00:00:00Z", **ending, **counts}, message
        )

    def read(self, payload: Payload) -> Answer:
        message = self._message_of(payload)
        text = message[self._text_key] or ""  # raises if it has none
        answered = payload.get("eval_count")
        asked = payload.get("prompt_eval_count", None if answered is None else 0)  # a count of zero is left out
        ending = payload.get("done_reason", "stop") if payload["done"] else None
        functions = (call["function"] for call in message.get("tool_calls") or ())
        calls = tuple(Call(each["name"], each.get("arguments") or {}) for each in functions)
        return Answer(Usage(asked, answered), (ending,), calls=calls, text=text)

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        message = self._message_of(payload)
        head = {key: payload.get(key) for key in ("model", "created_at")} | {"done": False}
        for key in ("thinking", self._text_key):
            yield from ((None, self._with_message(head, {key: piece})) for piece in pieces(message.get(key) or ""))
        if message.get("tool_calls"):
            yield None, self._with_message(head, {"tool_calls": message["tool_calls"]})
        yield None, self._with_message(without(payload, "thinking"), {self._text_key: ""})

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        payload: Payload = {}
        message: Payload = {self._text_key: ""}
        for _, chunk in chunks:
            logprobs = [*payload.get("logprobs", ()), *(chunk.get("logprobs") or ())]
            payload |= chunk
            if logprobs:
                payload["logprobs"] = logprobs
            for key in ("thinking", self._text_key, "tool_calls"):
                if value := self._message_of(chunk).get(key):
                    message[key] = message[key] + value if key in message else value
        return self._with_message(payload, message)


class OllamaGenerate(OllamaChat):
    name = "ollama-generate"
    _text_key = "response"

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/api/generate") and "model" in body and "prompt" in body

    def messages(self, body: Payload) -> list[Any]:
        return [*system_messages(body.get("system")), {"role": "user", "content": body["prompt"]}]

    def beside_messages(self, body: Payload) -> list[Any]:
        return [body.get("suffix"), body.get("template")]

    def prompt(self, request: Request, kept: Mapping[str, str]) -> str:
        return kept.get(_context_id(request.body), "") + request.text

    def unseen(self, request: Request, kept: Mapping[str, str]) -> Iterator[str]:
        yield from super().unseen(request, kept)
        if request.body.get("context") and _context_id(request.body) not in kept:
            yield "the tokens in its context"

    def keeps(self, request: Request, payload: Payload, kept: Mapping[str, str]) -> dict[str, str]:
        if not payload.get("context"):
            return {}
        return {_context_id(payload): f"{self.prompt(request, kept)}\n{payload['response']}\n"}

    def _message_of(self, payload: Payload) -> Payload:
        return payload

    def _with_message(self, payload: Payload, message: Payload) -> Payload:
        return payload | {"response": ""} | message


def _context_id(holder: Payload) -> str:
    """A context is the tokens of the conversation so far."""
    return hashlib.sha256(repr(holder.get("context")).encode()).hexdigest()
