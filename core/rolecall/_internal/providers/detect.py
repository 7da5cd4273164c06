"""Tells a model request from the app's other traffic."""

import json
import re
from typing import Any

from rolecall._internal.providers import anthropic, bedrock, embeddings, gemini, ollama, openai_chat, openai_responses
from rolecall._internal.providers.api import Api
from rolecall._internal.providers.exchange import Response, estimate_tokens

APIS: dict[str, Api] = {
    each.name: each
    for each in (
        openai_chat.ChatCompletions(),
        openai_responses.Responses(),
        anthropic.Messages(),
        gemini.GenerateContent(),
        bedrock.Converse(),
        bedrock.InvokeAnthropic(),
        ollama.OllamaChat(),
        ollama.OllamaGenerate(),
        embeddings.OllamaEmbeddings(),  # before OpenAI's, whose path ends as one of its own does
        embeddings.OpenAIEmbeddings(),
        embeddings.GoogleEmbeddings(),
        embeddings.BedrockEmbeddings(),
    )
}
DUMMY_KEY = "rolecall-offline"

# Paths that mean a model, whatever the body is. `APIS` is asked first, unless we only watch the HTTP client.
_PATHS = {
    "OpenAI chat completions": r"/chat/completions",
    "OpenAI completions": r"/(v1|deployments/[^/]+)/completions",
    "OpenAI Responses, compacted": r"/responses/compact",
    "OpenAI Responses, in the background or by another client": r"/(v1|openai)/responses",
    "OpenAI Realtime": r"/(v1|openai)/realtime",
    "OpenAI embeddings": r"/(v1|deployments/[^/]+)/embeddings",
    "OpenAI images, audio or moderation": r"/v1/(images/(generations|edits)|audio/\w+|moderations)",
    "a batch of model requests": r"/v1/(messages/)?batches|:batchGenerateContent",
    "Google Gemini": r":(generateContent|streamGenerateContent|embedContent|batchEmbedContents)",
    "Google Gemini Live": r"BidiGenerateContent",
    "Google Gemini Interactions": r"/v1(alpha|beta)\d?/interactions",
    "Google Vertex AI": r"/publishers/.+:(predict|(stream)?[rR]awPredict)",
    "Amazon Bedrock": r"/model/.+/(converse|converse-stream|invoke|invoke-with-response-stream)",
}
_BY_PATH = {name: re.compile(f"(?:{pattern})$") for name, pattern in _PATHS.items()}
# Paths that other services use too.
_WITH_A_MODEL = {
    "Ollama": ("/api/chat", "/api/generate", "/api/embed", "/api/embeddings"),
    "Cohere": ("/v1/chat", "/v2/chat", "/v1/embed", "/v2/embed", "/v1/rerank", "/v2/rerank"),
    "Anthropic Messages": ("/v1/messages",),
}
_COUNTERS = {
    "/responses/input_tokens": "input_tokens",
    "/messages/count_tokens": "input_tokens",
    "/count-tokens:rawPredict": "input_tokens",
    ":countTokens": "totalTokens",
    "/count-tokens": "inputTokens",
}


def count_tokens(path: str, body: Any) -> Response | None:
    """CrewAI asks the provider for the size of a prompt before it sends it. No model is called."""
    key = next((key for ending, key in _COUNTERS.items() if path.endswith(ending)), None)
    return Response(body=json.dumps({key: estimate_tokens(len(json.dumps(body)))}).encode()) if key else None


def known_api(path: str, body: Any) -> Api | None:
    if not isinstance(body, dict):
        return None
    return next((each for each in APIS.values() if each.claims(path, body)), None)


def foreign_api(path: str, body: Any) -> str | None:
    """The name of a model API that we do not answer, if this request is for one."""
    for name, pattern in _BY_PATH.items():
        if pattern.search(path):
            return name
    if not (isinstance(body, dict) and "model" in body):
        return None
    for name, paths in _WITH_A_MODEL.items():
        if path.endswith(paths):
            return name
    return "an unknown model API" if any(key in body for key in ("messages", "prompt", "contents")) else None


def refusal(status: int, message: str) -> Response:
    """For an API that we do not know. Clients look for the message in one of these places."""
    return Response(status, json.dumps({"error": {"message": message}, "message": message}).encode())
