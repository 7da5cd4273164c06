"""Whether a request's host or headers show that it is for a model provider. Its path alone shows nothing."""

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any
from urllib.parse import urlsplit


class Destination(IntEnum):
    UNKNOWN = 0
    CLOUD = 1  # it has models among other services, or the client is used for other services too
    PROVIDER = 2  # it has little but models


_PROVIDER_HOSTS = re.compile(
    r"(^|\.)(api\.(openai|anthropic|cohere|groq|deepseek|deepinfra|voyageai|deepgram|assemblyai|replicate)\.com"
    r"|api\.(cohere|mistral|perplexity|x|together|fireworks|cerebras|jina|stability|moonshot|sambanova|cartesia)\.ai"
    r"|api\.together\.xyz|api\.elevenlabs\.io|openrouter\.ai|fal\.run|(router|api-inference)\.huggingface\.co"
    r"|generativelanguage\.googleapis\.com|openai\.azure\.com)$"
)
_CLOUD_HOSTS = re.compile(
    r"aiplatform\.([\w.-]+\.)?googleapis\.com$|(bedrock[\w.-]*|sagemaker)\.[\w.-]+\.amazonaws\.com$"
    r"|\.(ai|cognitiveservices)\.azure\.com$"
)
_PROVIDER_HEADERS = ("anthropic-version", "openai-beta", "openai-organization", "openai-project", "xi-api-key")
_CLIENT_HEADERS = ("user-agent", "x-goog-api-client", "x-fern-sdk-name")
_PROVIDER_CLIENTS = re.compile(
    r"(OpenAI|Anthropic\w*|Groq|Together|Cerebras|Agents)/Python|google-genai-sdk/|ollama-python/"
    r"|azsdk-python-ai-inference/|mistral-client-python/|\bcohere\b"
)
_CLOUD_CLIENTS = re.compile(r"litellm/|azsdk-python-ai-(agents|projects)/")
_AWS_SIGNATURE = re.compile(r"/(bedrock[\w-]*|sagemaker)/aws4_request")


def destination_of(url: str, headers: Mapping[str, str]) -> Destination:
    """`headers` is from `lower_case`."""
    host, client = urlsplit(url).hostname or "", " ".join(headers.get(name, "") for name in _CLIENT_HEADERS)
    if _PROVIDER_HOSTS.search(host) or _PROVIDER_CLIENTS.search(client) or headers.keys() & _PROVIDER_HEADERS:
        return Destination.PROVIDER
    authorization = headers.get("authorization", "")
    has_a_providers_key = (
        _AWS_SIGNATURE.search(authorization)
        or (authorization.startswith("Bearer ") and "Botocore/" in client)  # one of Bedrock's API keys
        or authorization.startswith("Bearer sk-")
        or ("api-key" in headers and "/openai/" in url)  # Azure's
    )
    if _CLOUD_HOSTS.search(host) or _CLOUD_CLIENTS.search(client) or has_a_providers_key:
        return Destination.CLOUD
    return Destination.UNKNOWN


def lower_case(headers: Mapping[Any, Any]) -> dict[str, str]:
    """Headers as text, by their names in lower case. Clients take bytes too."""
    return {_text(name).lower(): _text(value) for name, value in headers.items()}


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
