"""Whose service a request went to, by the names in OpenTelemetry's GenAI conventions."""

from urllib.parse import urlsplit

from rolecall._internal.providers.api import Request

_BY_HOST = {
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    ".amazonaws.com": "aws.bedrock",
    ".openai.azure.com": "azure.ai.openai",
    ".azure.com": "azure.ai.inference",
    ".anthropic.com": "anthropic",
    ".cohere.ai": "cohere",
    ".cohere.com": "cohere",
    ".deepseek.com": "deepseek",
    ".groq.com": "groq",
    ".mistral.ai": "mistral_ai",
    ".perplexity.ai": "perplexity",
    ".x.ai": "x_ai",
}
_BY_API = {"bedrock": "aws.bedrock", "gemini": "gcp.gemini"}


def provider_of(request: Request) -> str:
    """For a host that is not known, such as a proxy, the conventions want the provider whose API it speaks."""
    if "/openai/deployments/" in request._url:
        return "azure.ai.openai"
    host, maker = urlsplit(request._url).hostname or "", request._api.name.partition("-")[0]
    return next((name for end, name in _BY_HOST.items() if host.endswith(end)), _BY_API.get(maker, maker))
