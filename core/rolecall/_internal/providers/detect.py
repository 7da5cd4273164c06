"""Tells a model request from the app's other traffic."""

import json
import re
from typing import Any

from rolecall._internal.providers.anthropic import Messages
from rolecall._internal.providers.api import Api
from rolecall._internal.providers.exchange import Response, estimate_tokens
from rolecall._internal.providers.openai_chat import ChatCompletions
from rolecall._internal.providers.openai_embeddings import Embeddings
from rolecall._internal.providers.openai_responses import Responses

APIS: dict[str, Api] = {each.name: each for each in (ChatCompletions(), Responses(), Messages(), Embeddings())}
DUMMY_KEY = "rolecall-offline"

# Paths that mean a model, whatever the body is. Those that APIS claims never get here through httpx.
_PATHS = {
    "OpenAI chat completions": r"/chat/completions",
    "OpenAI completions": r"/(v1|deployments/[^/]+)/completions",
    "OpenAI Responses": r"/(v1|openai)/responses",
    "OpenAI embeddings": r"/(v1|deployments/[^/]+)/embeddings",
    "OpenAI images, audio or moderation": r"/v1/(images/(generations|edits)|audio/\w+|moderations)",
    "Google Gemini": r":(generateContent|streamGenerateContent|embedContent|batchEmbedContents|(stream)?[rR]awPredict)",
    "Amazon Bedrock": r"/model/.+/(converse|converse-stream|invoke|invoke-with-response-stream)",
}
_BY_PATH = {name: re.compile(f"(?:{pattern})$") for name, pattern in _PATHS.items()}
# Paths that other services use too.
_WITH_A_MODEL = {
    "Ollama": ("/api/chat", "/api/generate", "/api/embed", "/api/embeddings"),
    "Cohere": ("/v1/chat", "/v2/chat", "/v1/embed", "/v2/embed", "/v1/rerank", "/v2/rerank"),
    "Anthropic Messages": ("/v1/messages",),
}


def count_tokens(path: str, body: Any) -> Response | None:
    """CrewAI asks the provider for the size of a prompt before it sends it. No model is called."""
    if not path.endswith(("/responses/input_tokens", "/messages/count_tokens")):
        return None
    return Response(body=json.dumps({"input_tokens": estimate_tokens(len(json.dumps(body)))}).encode())


def known_api(path: str, body: Any) -> Api | None:
    if not isinstance(body, dict):
        return None
    return next((each for each in APIS.values() if each.claims(path, body)), None)


def foreign_api(path: str, body: Any) -> str | None:
    """The name of a model API that we do not answer, if this POST is for one."""
    for name, pattern in _BY_PATH.items():
        if pattern.search(path):
            return name
    if not (isinstance(body, dict) and "model" in body):
        return None
    for name, paths in _WITH_A_MODEL.items():
        if path.endswith(paths):
            return name
    return "an unknown model API" if any(key in body for key in ("messages", "prompt", "contents")) else None
