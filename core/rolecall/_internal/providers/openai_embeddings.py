"""OpenAI embeddings. A script needs no entry for them: texts that share words get vectors that lie close."""

import base64
import math
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from rolecall._internal.providers.api import Api, Payload, Request
from rolecall._internal.providers.exchange import Reply, Usage


class Embeddings(Api):
    name = "openai-embeddings"
    is_chat = False

    def claims(self, path: str, body: Payload) -> bool:
        return path.endswith("/embeddings") and "input" in body

    def messages(self, body: Payload) -> list[Any]:
        given = body["input"]
        is_one = not isinstance(given, list) or (given and isinstance(given[0], int))
        return [str(text) for text in ([given] if is_one else given)]

    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        size = request.body.get("dimensions") or (3072 if "3-large" in (request.model or "") else 1536)
        packed = request.body.get("encoding_format") == "base64"
        vectors = [_vector(text, size) for text in request.messages]
        data = [base64.b64encode(struct.pack(f"<{size}f", *each)).decode() if packed else each for each in vectors]
        return {
            "object": "list",
            "model": request.model,
            "data": [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(data)],
            "usage": {"prompt_tokens": usage.input_tokens, "total_tokens": usage.input_tokens},
        }

    def chunks(self, request: Request, payload: Payload) -> Iterator[tuple[str | None, Payload | str]]:
        yield None, payload

    def assemble(self, chunks: Iterable[Payload]) -> Payload:
        raise ValueError("embeddings are never streamed")

    def usage(self, payload: Payload) -> Usage:
        counts, _ = payload.get("usage") or {}, payload["data"]
        return Usage(counts.get("prompt_tokens"), 0)


def _vector(text: str, size: int) -> list[float]:
    # A shared first part keeps any two texts above the score at which libraries stop returning matches.
    words = [0.0] * size
    for word in re.findall(r"\w+", text.casefold()):
        words[zlib.crc32(word.encode(errors="replace")) % size] += 1
    words[0] += math.hypot(*words) or 1
    length = math.hypot(*words)
    return [each / length for each in words]
