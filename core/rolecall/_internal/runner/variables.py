"""Offline, gives an app the environment variables that it needs and lacks.

An app that runs without a variable must not get it, since it may switch a feature on. So a first start only notes what
the app looked for in vain. If that start fails, a second one fills in what the app requires, its keys, and what the
error names. If that fails too, a third fills in all that the app looks for without a default.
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
from rolecall._internal.runner.dummies import dummy_for, essential
from rolecall._internal.runtime.own_code import is_own

_EXAMPLES = (".env.example", ".env.sample", ".env.template", "env.example", "example.env", ".env_example", ".env.dist")
_SERVICE_SETTING = re.compile(r"_API_KEY$|^AZURE_OPENAI_(ENDPOINT|API_VERSION)$|^OPENAI_API_VERSION$")
_TRACING_SETTING = re.compile(r"LANGSMITH|LANGCHAIN|LANGFUSE|AGENTOPS|OTEL|CREWAI|SENTRY")
# Any value at all may switch something on, or lead a connection elsewhere.
_SWITCH = re.compile(
    r"(^|_)(ENABLED?|DISABLED?|USE|IS|NO|SKIP|DEBUG|VERBOSE|MOCK|FAKE|DRY|CI|TEST\w*|PROXY)(_|$)", re.I
)
_NAME = r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b"
_PLACEHOLDER = re.compile(r"<.*>|your|xxx|\.\.\.", re.I)


class Variables:
    def __init__(self, folders: Sequence[Path], failures: Sequence[str], scratch: Callable[[], str]) -> None:
        """`failures` are those of the earlier starts. With any, the gaps are filled."""
        self._failures, self.scratch = failures, scratch
        self._named = set(re.findall(r"\w+", " ".join(failures).upper()))
        self._example: dict[str, str] = {}
        self.lacked: set[str] = set()  # what the next start would give
        self._missed: set[str] = set()  # what the app has looked for with no default, and may be able to do without
        self.given: dict[str, str] = {}  # each name, with where its value came from
        files = (folder / name for folder in folders for name in _EXAMPLES)
        self.example_file = next((file for file in files if file.is_file()), None)

    @property
    def is_filling(self) -> bool:
        return bool(self._failures)

    def watch(self, patches: Patches) -> None:
        if self.is_filling:
            self._fill_ahead()
        kind: Any = type(os.environ)
        original: Callable[[Any, Any], Any] = kind.__getitem__

        def look_up(environ: Any, name: Any) -> Any:
            try:
                value = original(environ, name)
            except KeyError:
                if not (environ is os.environ and self._gets(name, sys._getframe(1))):
                    raise
                return self._give(name)
            is_blank = value == "" and environ is os.environ  # as in a `.env` that was never filled in
            return self._give(name) if is_blank and self._gets(name, sys._getframe(1)) else value

        patches.set(kind, "__getitem__", look_up)

    def value_for(self, name: str) -> str:
        """The example's, or else a dummy. The name is noted for the warning."""
        value = self._example.get(name.upper(), self._example.get(name))
        is_usable = bool(value) and not _PLACEHOLDER.search(value or "")
        self.given[name] = self.example_file.name if self.example_file and is_usable else "a dummy"
        return value if value and is_usable else dummy_for(name, self.scratch)

    def may_explain(self, failure: str, has_run_team: bool) -> bool:
        """Whether another start might get further."""
        named = {name for name in re.findall(_NAME, failure) if essential(name)}
        named |= self._missed & set(re.findall(r"\w+", failure))
        if named - self._named or (self._missed and len(self._failures) < 2 and not has_run_team):
            return True
        return not self.is_filling and bool(self.lacked or self.example_file)

    @property
    def warnings(self) -> list[str]:
        sources = {
            source: [name for name in self.given if self.given[name] == source] for source in self.given.values()
        }
        return [f"not set, so filled in with {_from(source)}: {', '.join(names)}" for source, names in sources.items()]

    def _fill_ahead(self) -> None:
        """For libraries that read the whole environment at once."""
        self._example = read_variables(self.example_file) if self.example_file else {}
        wanted = [name for name in self._example if name in self._named or essential(name) == DUMMY_KEY]
        wanted += sorted(name for name in re.findall(_NAME, " ".join(self._failures)) if essential(name))
        for name in wanted:
            if not os.environ.get(name) and not is_for_tracing(name):
                self._give(name)

    def _gets(self, name: str, caller: FrameType) -> bool:
        if not self._is_needed(name, caller):
            return False
        self.lacked.add(name)
        return self.is_filling

    def _is_needed(self, name: str, caller: FrameType) -> bool:
        frame, is_optional = caller, False
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
            if frame.f_code.co_name not in ("get", "getenv", "__contains__") or frame.f_locals.get("default"):
                return False
            frame, is_optional = frame.f_back, True
        while frame.f_back and frame.f_globals.get("__stands_in_for_app__"):
            frame = frame.f_back
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("rolecall.", "dotenv")) or module == "openai":  # it reads them all as it is imported
            return False
        if not is_own(frame.f_code.co_filename):  # if a library cannot do without it, its error says so
            return self.is_filling and bool(_SERVICE_SETTING.search(name)) and not is_for_tracing(name)
        if not is_optional or name.upper() in self._named:
            return True
        if is_for_tracing(name):
            self._missed.add(name)
            return False
        if name in self._example or essential(name):
            return True
        if _SWITCH.search(name):
            return False
        self._missed.add(name)
        return len(self._failures) > 1

    def _give(self, name: str) -> str:
        value = os.environ[name] = self.value_for(name)
        return value


def is_for_tracing(name: str) -> bool:
    return bool(_TRACING_SETTING.search(name.upper()))


def _from(source: str) -> str:
    return source if source == "a dummy" else f"the value in {source}"


def read_variables(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(file, 1 << 20)), interpolate=False)
    return {name: value or "" for name, value in values.items()}
