"""Each provider's embeddings. A script needs no entry for them: texts that share words get vectors that lie close."""

import base64
import math
import re
import struct
import zlib
from typing import Any

from rolecall._internal.providers.api import Payload, Request
from rolecall._internal.providers.bedrock import BedrockApi
from rolecall._internal.providers.exchange import Answer, Reply, Usage
from rolecall._internal.providers.gemini import GoogleApi, field
from rolecall._internal.providers.ollama import OllamaApi
from rolecall._internal.providers.openai_chat import OpenAIApi


class OpenAIEmbeddings(OpenAIApi):
    name = "openai-embeddings"
    is_chat = False
    flavors = ("embeddings",)

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/embeddings") and "input" in body

    def is_unmistakable(self, path: str, body: Payload) -> bool:
        return "model" in body or "/openai/deployments/" in path

    def messages(self, body: Payload) -> list[Any]:
        given = body["input"]
        is_one = isinstance(given, str) or (given and isinstance(given[0], int))  # a text, or its tokens
        return [str(each) for each in ([given] if is_one else given)]

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        size = request.body.get("dimensions") or (3072 if "3-large" in (request.model or "") else 1536)
        packed = request.body.get("encoding_format") == "base64"
        vectors = _vectors(request, size)
        data = [base64.b64encode(struct.pack(f"<{size}f", *each)).decode() if packed else each for each in vectors]
        return {
            "id": "embeddings-rolecall",
            "object": "list",
            "model": request.model,
            "data": [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(data)],
            "usage": {"prompt_tokens": usage.input_tokens, "total_tokens": usage.input_tokens},
        }

    def read(self, payload: Payload) -> Answer:
        _ = payload["data"]  # raises if it has none
        counts = payload.get("usage") or {}
        return Answer(Usage(counts.get("prompt_tokens"), 0), model=payload.get("model"))


class GoogleEmbeddings(GoogleApi):
    name = "gemini-embeddings"
    is_chat = False

    def claims(self, path: str, body: Payload) -> bool:
        is_on_vertex = path.endswith(":predict") and "embedding" in path.rpartition("/")[2] and "instances" in body
        return is_on_vertex or path.endswith((":embedContent", ":batchEmbedContents"))

    def is_unmistakable(self, path: str, body: Payload) -> bool:
        return "content" in body or "requests" in body or "/publishers/" in path

    def messages(self, body: Payload) -> list[Any]:
        items = body.get("requests") or body.get("instances") or [body]
        return ["\n".join(self.texts(item.get("content"), self.text_keys)) for item in items]

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        body = request.body
        asked = field(body.get("parameters") or body.get("requests", [body])[0], "outputDimensionality")
        vectors = _vectors(request, asked or (3072 if "gemini" in (request.model or "") else 768))
        if "instances" in body:
            counts = {"token_count": (usage.input_tokens or 0) // len(vectors) + 1, "truncated": False}
            return {"predictions": [{"embeddings": {"values": each, "statistics": counts}} for each in vectors]}
        embeddings = [{"values": each} for each in vectors]
        return {"embeddings": embeddings} if "requests" in body else {"embedding": embeddings[0]}

    def read(self, payload: Payload) -> Answer:
        if "predictions" in payload:
            return Answer(
                Usage(sum(int(each["embeddings"]["statistics"]["token_count"]) for each in payload["predictions"]), 0)
            )
        _ = payload.get("embeddings") or payload["embedding"]  # raises if it has none
        return Answer(Usage(field(payload, "usageMetadata", "promptTokenCount"), 0))


class BedrockEmbeddings(BedrockApi):
    """Titan's and Cohere's."""

    name = "bedrock-embeddings"
    is_chat = False

    def claims(self, path: str, body: Payload) -> bool:
        is_invoke = path.endswith("/invoke") and "embed" in (self.model_in(path) or "")
        return is_invoke and ("inputText" in body or "texts" in body)

    def messages(self, body: Payload) -> list[Any]:
        return list(body.get("texts") or [body["inputText"]])

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        body, is_first_titan = request.body, "titan-embed-text-v1" in (request.model or "")
        vectors = _vectors(request, body.get("dimensions") or (1536 if is_first_titan else 1024))
        if "inputText" in body:
            return {"embedding": vectors[0], "inputTextTokenCount": usage.input_tokens}
        by_type = "embedding_types" in body
        return {
            "id": "rolecall",
            "texts": body["texts"],
            "response_type": "embeddings_by_type" if by_type else "embeddings_floats",
            "embeddings": {"float": vectors} if by_type else vectors,
        }

    def read(self, payload: Payload) -> Answer:
        _ = payload.get("embeddings") or payload["embedding"]  # raises if it has none
        return Answer(Usage(payload.get("inputTextTokenCount"), 0))


class OllamaEmbeddings(OllamaApi):
    name = "ollama-embeddings"
    is_chat = False

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith(("/api/embed", "/api/embeddings")) and "model" in body

    def is_unmistakable(self, path: str, body: Payload) -> bool:
        return "input" in body or "prompt" in body

    def messages(self, body: Payload) -> list[Any]:
        given = body.get("input") or body.get("prompt") or []
        return [given] if isinstance(given, str) else list(given)

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        vectors = _vectors(request, request.body.get("dimensions") or 768)
        if "prompt" in request.body:
            return {"embedding": vectors[0] if vectors else []}
        return {"model": request.model, "embeddings": vectors, "prompt_eval_count": usage.input_tokens}

    def read(self, payload: Payload) -> Answer:
        _ = payload["embeddings"] if "embeddings" in payload else payload["embedding"]  # raises if it has none
        return Answer(Usage(payload.get("prompt_eval_count"), 0))


def _vectors(request: Request, size: int) -> list[list[float]]:
    return [_vector(text, size) for text in request.messages]


def _vector(text: str, size: int) -> list[float]:
    # A shared first part keeps any two texts above the score at which libraries stop returning matches.
    words = [0.0] * size
    for word in re.findall(r"\w+", text.casefold()):
        words[zlib.crc32(word.encode(errors="replace")) % size] += 1
    words[0] += math.hypot(*words) or 1
    length = math.hypot(*words)
    return [each / length for each in words]
