"""Offline, gives an app the environment variables that it needs and lacks.

An app that runs without a variable must not get it, since it may switch a feature on. So a first start only notes what
the app looked for in vain. If that start fails, a second one fills in the gaps.
"""

import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from rolecall._internal.files import read_text
from rolecall._internal.intercept.patches import Patches
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runtime.own_code import is_own

_EXAMPLES = (".env.example", ".env.sample", ".env.template", "env.example", "example.env")
_DUMMIES = {
    r"(KEY|TOKEN|SECRET|PASSWORD|_PAT)$": DUMMY_KEY,
    r"(ENDPOINT|BASE_URL|API_BASE|API_URL)$": "http://127.0.0.1:9/v1",
    r"(MODEL|DEPLOYMENT)(_NAME|_ID)?$": "gpt-4.1-mini",
    r"API_VERSION$": "2024-10-21",
}
_SERVICE_SETTING = re.compile(r"_API_KEY$|^AZURE_OPENAI_(ENDPOINT|API_VERSION)$|^OPENAI_API_VERSION$")
_TRACING_SETTING = re.compile(r"LANGSMITH|LANGCHAIN|LANGFUSE|AGENTOPS|OTEL|CREWAI|SENTRY")
_NAME = r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b"
_PLACEHOLDER = re.compile(r"^<.*>$|your|xxx|\.\.\.", re.I)


class Variables:
    def __init__(self, folders: Sequence[Path], failure: str | None) -> None:
        """`failure` is that of the first start. With it, the gaps are filled."""
        self._failure = failure
        self._example: dict[str, str] = {}
        self.lacked: set[str] = set()
        self.given: dict[str, str] = {}  # each name, with where its value came from
        files = (folder / name for folder in folders for name in _EXAMPLES)
        self.example_file = next((file for file in files if file.is_file()), None)

    def watch(self, patches: Patches) -> None:
        if self._failure is not None:
            self._fill_ahead(self._failure)
        kind: Any = type(os.environ)
        original: Callable[[Any, Any], Any] = kind.__getitem__

        def look_up(environ: Any, name: Any) -> Any:
            try:
                return original(environ, name)
            except KeyError:
                if not (environ is os.environ and self._is_needed(name, sys._getframe(1))):
                    raise
                self.lacked.add(name)
                if self._failure is None:
                    raise
            return self._give(name)

        patches.set(kind, "__getitem__", look_up)

    def _fill_ahead(self, failure: str) -> None:
        """For libraries that read the whole environment at once, as pydantic-settings does."""
        self._example = read_variables(self.example_file) if self.example_file else {}
        named = set(re.findall(r"\w+", failure.upper()))
        missing = {name.upper() for name in re.findall(r"(\w+)\s+Field required", failure)}
        wanted = [name for name in self._example if name in named or _dummy(name) == DUMMY_KEY]
        wanted += sorted(name for name in re.findall(_NAME, failure) if _dummy(name))
        for name in (*wanted, *sorted(missing)):
            if name not in os.environ and not _TRACING_SETTING.search(name):
                self._give(name)

    def _is_needed(self, name: str, caller: FrameType) -> bool:
        frame, is_optional = caller, False
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
            if frame.f_code.co_name not in ("get", "getenv", "__contains__") or frame.f_locals.get("default"):
                return False
            frame, is_optional = frame.f_back, True
        while frame.f_back and frame.f_globals.get("__stands_in_for_app__"):
            frame = frame.f_back
        if frame.f_globals.get("__name__", "").startswith(("rolecall.", "dotenv")):
            return False
        if not is_own(frame.f_code.co_filename):  # if a library cannot do without it, its error says so
            return (
                self._failure is not None and bool(_SERVICE_SETTING.search(name)) and not _TRACING_SETTING.search(name)
            )
        return not is_optional or bool((name in self._example or _dummy(name)) and not _TRACING_SETTING.search(name))

    def _give(self, name: str) -> str:
        value, dummy = self._example.get(name), _dummy(name)
        is_usable = bool(value) and not (dummy and _PLACEHOLDER.search(value or ""))
        self.given[name] = self.example_file.name if self.example_file and is_usable else "a dummy"
        os.environ[name] = value if value and is_usable else dummy or DUMMY_KEY
        return os.environ[name]

    def may_explain(self, failure: str) -> bool:
        """Whether a second start might get further."""
        named = re.findall(_NAME, failure)
        return bool(self.lacked or self.example_file or "Field required" in failure or any(map(_dummy, named)))

    @property
    def warnings(self) -> list[str]:
        sources = {
            source: [name for name in self.given if self.given[name] == source] for source in self.given.values()
        }
        return [f"not set, so filled in with {_from(source)}: {', '.join(names)}" for source, names in sources.items()]


def _from(source: str) -> str:
    return source if source == "a dummy" else f"the value in {source}"


def _dummy(name: str) -> str | None:
    return next((value for pattern, value in _DUMMIES.items() if re.search(pattern, name)), None)


def read_variables(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(file, 1 << 20)), interpolate=False)
    return {name: value or "" for name, value in values.items()}
