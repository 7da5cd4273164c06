"""Keeps an offline capture offline: dummy keys, no connection past loopback, no model request by other clients."""

import json
from typing import Any
from urllib.parse import urlsplit

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.intercept.sockets import Watching
from rolecall._internal.providers.detect import DUMMY_KEY, foreign_api
from rolecall._internal.runtime.model_calls import offline_scopes, refuse_foreign, refuse_ownerless
from rolecall._internal.runtime.scope import current

_PROVIDERS = (
    *("ANTHROPIC", "AZURE", "AZURE_OPENAI", "CEREBRAS", "COHERE", "DASHSCOPE", "DEEPSEEK", "FIREWORKS"),
    *("GEMINI", "GOOGLE", "GROQ", "MISTRAL", "OPENAI", "OPENROUTER", "TOGETHER", "XAI"),
)


def use_dummy_keys(patches: Patches) -> None:
    for provider in _PROVIDERS:
        patches.setenv(f"{provider}_API_KEY", DUMMY_KEY)


def ignore_proxies(patches: Patches) -> None:
    """A proxy on loopback would lead anywhere."""
    patches.setenv("no_proxy", "*")
    patches.setenv("NO_PROXY", "*")


def _check_host(host: str) -> None:
    scope = current()
    if scope and scope.backend.sealed and not scope.sessions[-1].allow_network:
        message = f"a connection to {host} was refused: the run is offline (see --allow-network)"
        scope.warn(message)
        raise ConnectionRefusedError(message)


def _check_request(method: str, url: Any, body: Any, client: str) -> None:
    """Only httpx is answered. A model request by another client is refused, even to loopback."""
    scope, path = current(), urlsplit(str(url)).path.rstrip("/")
    if method.upper() != "POST" or not (scope.backend.offline if scope else offline_scopes):
        return
    if isinstance(body, bytes | str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            body = None
    if name := foreign_api(path, body):
        raise refuse_foreign(scope, f"{name} through {client}", path) if scope else refuse_ownerless(path)


watch_connections = Watching(_check_host, _check_request).install
