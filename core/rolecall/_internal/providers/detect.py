"""Tells the requests that we can answer from the app's other traffic."""

import json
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

_COUNTERS = {
    "/responses/input_tokens": "input_tokens",
    "/messages/count_tokens": "input_tokens",
    "/count-tokens:rawPredict": "input_tokens",
    ":countTokens": "totalTokens",
    "/count-tokens": "inputTokens",
}


def count_tokens(path: str, body: Any, is_to_provider: bool = True) -> Response | None:
    """CrewAI asks the provider for the size of a prompt before it sends it. No model is called."""
    key = next((key for ending, key in _COUNTERS.items() if path.endswith(ending)), None)
    if key and isinstance(body, dict) and (is_to_provider or _has_a_prompt(body)):
        return Response(body=json.dumps({key: estimate_tokens(len(json.dumps(body)))}).encode())
    return None


def _has_a_prompt(body: dict[str, Any]) -> bool:
    match body:
        case {"model": _, "messages": _} | {"model": _, "input": _} | {"contents": _} | {"generateContentRequest": _}:
            return True
        case {"input": {"converse": _} | {"invokeModel": _}}:
            return True
    return False


def known_api(path: str, body: Any, is_to_provider: bool = True) -> Api | None:
    """Unless a request is known to be for a provider, its body must leave no doubt."""
    if not isinstance(body, dict):
        return None
    claiming = (each for each in APIS.values() if each.claims(path, body))
    return next((each for each in claiming if is_to_provider or each.is_unmistakable(path, body)), None)


def refusal(status: int, message: str) -> Response:
    """For an API that we do not know. Clients look for the message in one of these places."""
    return Response(status, json.dumps({"error": {"message": message}, "message": message}).encode())
