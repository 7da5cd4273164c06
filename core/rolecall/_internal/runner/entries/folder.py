"""Finds the file that starts a folder's team, when no configuration names it."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rolecall._internal.files import text_or_nothing
from rolecall._internal.runtime.adapters import adapters, is_of_model_library

# The likeliest comes first.
_USUAL_NAMES = ("main", "app", "__main__", "streamlit_app", "run", "server", "api", "wsgi", "cli", "Home")
_NOT_THE_APP = re.compile(
    r"\..*|__pycache__|node_modules|site-packages|.*venv|env|build|dist|tests?|migrations|pages|test_.*|.*_test\.py"
    r"|conftest\.py|setup\.py"
)
_ASIDE = re.compile(r"\b(examples?|samples?|demos?|docs?|scripts|notebooks?|evals?|benchmarks?|old|archive)\b")
_IMPORT = re.compile(r"^\W*(?:from +([\w.]+) +import +\(?\s*([\w, ]*)|import +([\w., ]+))", re.M)
_STARTS = re.compile(
    r"^if __name__|\b(FastAPI|Flask)\(|^\w+ = create_app\(|^(import|from) streamlit\b|\.launch\("
    r"|^(?![#\s]|def |async ).*\b(kickoff|invoke|stream|run|main)\w*\(",
    re.M,
)
_MOST_FILES, _MOST_DEPTH = 1000, 5


@dataclass(eq=False)
class _File:
    path: Path  # from the folder
    text: str

    @cached_property
    def imports(self) -> set[str]:
        """What `from` takes is among them, since it may be a module."""
        found = set()
        for module, names, plain in _IMPORT.findall(self.text):
            for name in re.findall(r"[\w.]+", plain or names) or [""]:  # `import *` has no names
                found |= {f"{module}.{name}".strip("."), module.strip(".")}
        return found

    @cached_property
    def names(self) -> set[str]:
        """Those by which it may be imported."""
        parts = [each for each in self.path.with_suffix("").parts if each != "__init__"]
        return {".".join(parts[start:]) for start in range(len(parts))}

    @property
    def rank(self) -> tuple[bool, bool, bool, int, int]:
        is_usual = self.path.stem in _USUAL_NAMES
        name = _USUAL_NAMES.index(self.path.stem) if is_usual else int(self.path.suffix == ".ipynb")
        is_aside = bool(_ASIDE.search(self.path.parent.as_posix()))
        return is_aside, not is_usual, not defines_entry(self.text), len(self.path.parts), name


def defines_entry(source: str) -> bool:
    """Whether it assigns the name under which a framework's own command looks for the team."""
    return any(re.search(rf"^{each.entry_name} *[:=]", source, re.M) for each in adapters() if each.entry_name)


def entries_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The likeliest, of which there are several if they are equally likely, and the others."""
    files = _files_in(folder)
    frameworks = tuple(f"{name}." for adapter in adapters() for name in adapter.modules)
    with_team = [each for each in files if any(f"{name}.".startswith(frameworks) for name in each.imports)]
    with_team = with_team or [each for each in files if _has_no_framework(each)]
    for known in with_team:  # it grows by the files that import one of them
        with_team += [each for each in files if known.names & each.imports and each not in with_team]
    starting = [each for each in with_team if each.path.suffix == ".ipynb" or _STARTS.search(each.text)]
    outermost = [
        each for each in with_team if not any(each.names & other.imports for other in files if other is not each)
    ]
    usual = [each for each in with_team if each.path.stem in _USUAL_NAMES and (each in starting or each in outermost)]
    defining = [each for each in with_team if defines_entry(each.text)]
    found = [*usual, *defining, *(each for each in starting if each in outermost)] or starting or outermost
    found = list(dict.fromkeys(found))
    if not found:  # it may reach its team in a way that does not show
        found = [each for each in files if each.path.stem in _USUAL_NAMES]
    found.sort(key=lambda each: each.rank)
    best = [each.path for each in found if each.rank == found[0].rank]
    return best, [each.path for each in found[len(best) :]]


def _has_no_framework(file: _File) -> bool:
    """Whether it asks a model itself, or defines an agent."""
    asks = any(map(is_of_model_library, file.imports))
    return asks or re.search(r"^class \w*Agent\b", file.text, re.M) is not None


def projects_in(folder: Path) -> list[Path]:
    """The folders right inside it that LangGraph's server or CrewAI's command would start."""
    inner = [each for each in sorted(folder.iterdir()) if each.is_dir() and not _NOT_THE_APP.fullmatch(each.name)]
    return [
        each
        for each in inner
        if not _ASIDE.search(each.name)
        if (each / "langgraph.json").is_file() or "[tool.crewai]" in _text_of(each / "pyproject.toml")
    ]


def _files_in(folder: Path) -> list[_File]:
    paths: list[Path] = []
    for place, folders, names in os.walk(folder):
        is_deep = len(Path(place).relative_to(folder).parts) >= _MOST_DEPTH
        folders[:] = [] if is_deep or "pyvenv.cfg" in names else sorted(_of_the_app(folders))
        paths += [Path(place, name) for name in sorted(_of_the_app(names)) if name.endswith((".py", ".ipynb"))]
        if len(paths) > _MOST_FILES:
            break
    return [_File(path.relative_to(folder), _text_of(path)) for path in paths]


def _of_the_app(names: list[str]) -> list[str]:
    return [name for name in names if not _NOT_THE_APP.fullmatch(name)]


def _text_of(file: Path) -> str:
    return text_or_nothing(file) if file.is_file() else ""
