"""Lets a file find its project's modules and files, wherever it is meant to be started from."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

_MARKS_A_PROJECT = (".git", "pyproject.toml", "setup.py", "requirements.txt")
_MOST_LEVELS = 5


def roots_of(file: Path) -> list[Path]:
    """The file's folder, and those above it as far as they belong to its project."""
    folders = list(file.resolve().parents)[:_MOST_LEVELS]
    here, home = Path.cwd().resolve(), Path.home()
    inside = [0]
    for level, folder in enumerate(folders):
        if folder == home and folder != here:
            break
        if folder == here or any((folder / name).exists() for name in _MARKS_A_PROJECT):
            inside.append(level)
        if (folder / ".git").exists():
            break
        if (folder / "__init__.py").is_file():
            inside.append(level + 1)
    return folders[: max(inside) + 1]


def folder_with_missing_file(roots: Sequence[Path], failures: Sequence[str]) -> Path | None:
    """An app may open its files by a path that holds only in one of these folders."""
    said = (text for text in failures if re.search("No such file|not exist|not found|cannot find", text, re.I))
    paths = [path for text in said for path in re.findall(r"'([^'\n]{1,200})'", text) if not os.path.exists(path)]
    # A file that is to be written has only its folder yet.
    wanted = [*paths, *(folder for folder in map(os.path.dirname, paths) if folder and not os.path.exists(folder))]
    return next((root for path in wanted for root in roots if os.path.exists(root / path)), None)


def make_importable(file: Path) -> str | None:
    """Returns the package that the file has to be run in, if any. What it can import under `python` stays the same."""
    file = file.resolve()
    sys.path.insert(0, str(file.parent))
    roots = [each for root in roots_of(file) for each in (root, root / "src") if each.is_dir()]
    imports = list(_imports_in(file))
    for level, name in imports:
        if level == 0 and not _is_found(name, None):
            # It must come first, since something else may have that name: `app/app.py`, or an installed `agents`.
            homes = (str(root) for root in (*roots, file.parent.parent) if _is_found(name, [str(root)]))
            if home := next(homes, None):
                _put_first(package := name.partition(".")[0], home)
                # It is started as a module, and then its neighbours do not hide the libraries of their names.
                if file.parent.is_relative_to(Path(home, package)) and str(file.parent) in sys.path:
                    sys.path.remove(str(file.parent))
    sys.path += [str(root) for root in roots if str(root) not in sys.path]
    if not (levels := max((level for level, _ in imports), default=0)):
        return None
    top = file.parents[min(levels, len(file.parents)) - 1]
    while (top.parent / "__init__.py").is_file() and top.parent != top:
        top = top.parent
    sys.path.insert(0, str(top.parent))
    return ".".join(file.parent.relative_to(top.parent).parts)


def _put_first(package: str, home: str) -> None:
    sys.path.insert(0, home)
    spec = PathFinder.find_spec(package, [home])
    if spec and spec.origin is None:  # a folder with no `__init__.py` loses to any module of its name, wherever it is
        module = sys.modules[package] = module_from_spec(spec)
        module.__path__ = [os.path.join(home, package)]


def _imports_in(file: Path) -> Iterator[tuple[int, str]]:
    """Each name, with the number of dots before it. One in a `try` is left out, since the file can do without it."""
    with suppress(SyntaxError, ValueError):  # running it will say so
        nodes: list[ast.AST] = [ast.parse(file.read_bytes())] if file.suffix == ".py" else []
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from ((0, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.level, node.module or ""
            elif not isinstance(node, ast.Try | ast.expr):
                nodes += ast.iter_child_nodes(node)


def _is_found(name: str, path: list[str] | None) -> bool:
    """Without importing anything."""
    package, *inner = name.split(".")
    if package in sys.stdlib_module_names or (path is None and package in sys.modules):
        return path is None
    spec = PathFinder.find_spec(package, path)
    if spec is None or not inner:
        return spec is not None
    places = (os.path.join(folder, inner[0]) for folder in spec.submodule_search_locations or ())
    return any(os.path.exists(place) or os.path.exists(f"{place}.py") for place in places)
