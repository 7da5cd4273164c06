"""What well-known libraries keep of an app, and would carry into its next try."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rolecall._internal.runner.worker.shortcuts import adapters_between_tries


def forget() -> None:
    """What another version keeps elsewhere stays, and shows when a search runs one plan twice."""
    for name, reset in _RESETS.items():
        if module := sys.modules.get(name):
            with suppress(Exception):
                reset(module)
    for part in adapters_between_tries():
        with suppress(Exception):
            part.forget()


def _langchain(settings: Any) -> None:
    settings.set_llm_cache(None)
    settings.set_debug(False)
    settings.set_verbose(False)


def _litellm(litellm: Any) -> None:
    litellm.cache = None
    litellm.logging_callback_manager._reset_all_callbacks()


def _sqlmodel(main: Any) -> None:
    """All its tables share one registry, which takes no name twice."""
    main.default_registry.dispose()
    main.SQLModel.metadata.clear()


def _chroma(clients: Any) -> None:
    for system in list(clients.SharedSystemClient._identifier_to_system.values()):
        with suppress(Exception):
            system.stop()
    clients.SharedSystemClient.clear_system_cache()


def _streamlit(streamlit: Any) -> None:
    streamlit.cache_data.clear()
    streamlit.cache_resource.clear()


_RESETS: dict[str, Callable[[Any], None]] = {
    "langchain_core.globals": _langchain,
    "litellm": _litellm,
    "sqlmodel.main": _sqlmodel,
    "chromadb.api.shared_system_client": _chroma,
    "streamlit": _streamlit,
}
