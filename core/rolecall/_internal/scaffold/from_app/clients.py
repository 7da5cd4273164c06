"""How a port reaches the app's model. Every provider here also answers in OpenAI's format."""

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from rolecall._internal.secrets.printing import hide

_BY_HOST = {
    "api.anthropic.com": ("https://api.anthropic.com/v1/", "ANTHROPIC_API_KEY"),
    "generativelanguage.googleapis.com": ("https://generativelanguage.googleapis.com/v1beta/openai/", "GEMINI_API_KEY"),
    "api.groq.com": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "api.mistral.ai": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "api.deepseek.com": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "models.github.ai": ("https://models.github.ai/inference", "GITHUB_TOKEN"),
    "openrouter.ai": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
}
_OTHER_KEY = "MODEL_API_KEY"  # With none named, the client would send the user's OpenAI key to that host.
_OPENAI_PATH = re.compile(r"/(chat/completions|responses)/?$")


class Client(NamedTuple):
    base_url: str | None = None
    key_variable: str | None = None
    todo: str | None = None


def client_for(url: str) -> Client:
    host, set_by_user = urlsplit(url).hostname or "", os.environ.get("OPENAI_BASE_URL")
    if not url or host == "api.openai.com" or (set_by_user and url.startswith(set_by_user)):
        return Client()
    if host in _BY_HOST:
        return Client(*_BY_HOST[host])
    if url.endswith("/api/chat"):  # Ollama
        return Client(hide(url.removesuffix("/api/chat") + "/v1"), _OTHER_KEY)
    if _OPENAI_PATH.search(url) and "/deployments/" not in url and hide(url) == url:
        return Client(_OPENAI_PATH.sub("", url), _OTHER_KEY)
    return Client(todo=f"the app asks its model at {host}, for which OpenAI's client needs an address and a key")
