"""Keeps an offline capture offline: dummy credentials, and no connection past loopback."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from rolecall._internal.intercept.patches import Patches, Wrapper
from rolecall._internal.intercept.sockets import Connections
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runtime.scope import current

_PROVIDERS = (
    *("ANTHROPIC", "AZURE", "AZURE_OPENAI", "CEREBRAS", "COHERE", "DASHSCOPE", "DEEPSEEK", "FIREWORKS"),
    *("GEMINI", "GOOGLE", "GROQ", "MISTRAL", "OPENAI", "OPENROUTER", "TOGETHER", "XAI"),
)
_WITHOUT_NETWORK = {
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "*"),  # a proxy on loopback would lead anywhere
    **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), DUMMY_KEY),
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",  # or litellm waits for minutes for a tokenizer,
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # and for a price list
}


def use_dummy_keys(patches: Patches) -> None:
    for provider in _PROVIDERS:
        patches.setenv(f"{provider}_API_KEY", DUMMY_KEY)


def silence_logfire(patches: Patches) -> None:
    """It sends nothing of a scripted run, whatever the app tells it and whenever that was."""

    def patch(kind: str, method: str, wrapper: Wrapper, module: ModuleType) -> None:
        with suppress(AttributeError):
            patches.wrap(getattr(module, kind), method, wrapper)

    patches.on_import("logfire._internal.config", partial(patch, "LogfireConfig", "_initialize", _without_exporters))
    wrappers, root = "logfire._internal.exporters.processor_wrapper", "CheckSuppressInstrumentationProcessorWrapper"
    for method in ("on_start", "on_end"):  # behind the root, spans are handed to another thread
        patches.on_import(wrappers, partial(patch, root, method, _unless_sent))


def _without_exporters(wrapped: Callable[..., Any], config: Any, args: Any, kwargs: Any) -> Any:
    with Patches() as patches:
        if (scope := current()) and scope.backend.sealed:
            config.send_to_logfire = config.fleet = False
            for kind in ("TRACES", "METRICS", "LOGS"):
                patches.setenv(f"OTEL_{kind}_EXPORTER", "none")
        return wrapped(*args, **kwargs)


def _unless_sent(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
    """For one that was configured before the capture."""
    sends = sys.modules["logfire._internal.config"].GLOBAL_CONFIG.send_to_logfire
    return None if sends and (scope := current()) and scope.backend.sealed else wrapped(*args, **kwargs)


def do_without_network(patches: Patches) -> None:
    """With the network, a cloud's credentials stay as they are, since tools may need them."""
    for name, value in _WITHOUT_NETWORK.items():
        patches.setenv(name, value)
    if not {"AWS_REGION", "AWS_DEFAULT_REGION"} & os.environ.keys():
        patches.setenv("AWS_DEFAULT_REGION", "us-east-1")
    patches.on_import("google.auth", lambda module: patches.wrap(module, "default", _google_credentials))
    for name in ("azure.identity", "azure.identity.aio"):
        patches.on_import(name, partial(_patch_azure, patches))


def _patch_azure(patches: Patches, module: ModuleType) -> None:
    for kind in (value for name, value in vars(module).items() if name.endswith("Credential")):
        for method in ("get_token", "get_token_info"):
            if hasattr(kind, method):
                patches.wrap(kind, method, _azure_token)


def _azure_token(wrapped: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
    """Otherwise Azure's credentials look for a metadata service, or start its command line."""
    if (scope := current()) is None or not scope.backend.sealed:
        return wrapped(*args, **kwargs)
    from azure.core import credentials

    kind = credentials.AccessToken if wrapped.__name__ == "get_token" else credentials.AccessTokenInfo
    token = kind(DUMMY_KEY, int(time.time()) + 3600)
    return asyncio.sleep(0, token) if ".aio" in type(instance).__module__ else token


def _google_credentials(wrapped: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> Any:
    """Otherwise Vertex's clients look for a metadata service, or ask Google for a token."""
    if (scope := current()) is None or not scope.backend.sealed:
        return wrapped(*args, **kwargs)
    from google.auth.credentials import Credentials

    class Dummy(Credentials):
        def refresh(self, request: Any) -> None:
            self.token = DUMMY_KEY

    return Dummy(), os.environ.get("GOOGLE_CLOUD_PROJECT", DUMMY_KEY)  # type: ignore[no-untyped-call]


def _check_host(host: str) -> None:
    scope = current()
    if scope and scope.backend.sealed and not scope.sessions[-1].allow_network:
        message = f"a connection to {host} was refused: the run is offline (see --allow-network)"
        scope.warn(message)
        raise ConnectionRefusedError(message)


connections = Connections(_check_host)  # isolation turns it off, and judges connections itself
watch_connections = connections.watch
