"""Loads an app's libraries ahead of its tries."""

import ast
import gc
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path

from pydantic import BaseModel

from rolecall._internal.intercept.patches import Patches, patched_modules
from rolecall._internal.isolation.isolation import Isolation
from rolecall._internal.runner.job import App
from rolecall._internal.runner.result import Libraries
from rolecall._internal.runtime import adapters, offline, process
from rolecall._internal.runtime.capture import capture
from rolecall._internal.runtime.own_code import is_own

_MOST_FILES = 200


def package_of(app: App) -> str | None:
    """That of an app which is named as a module. It is the app's own, even if it is installed."""
    return app.name.partition(":")[0].partition(".")[0] if app.is_module else None


def imported_by(app: App) -> Libraries:
    """The libraries that the app's files import at their top. It is a guess, which saves importing them twice."""
    folder = Path(app.folder or "")
    target = folder / app.name
    roots = [folder, folder / "src"]
    if app.is_module:
        files = _files_of(app.name.partition(":")[0], roots)
    elif target.is_dir():
        roots += [target, target / "src"]
        files = [*target.glob("*.py"), *target.glob("src/*/*.py")]
    else:
        roots += target.parents[:2]
        files = [target]
    modules: dict[str, None] = {}
    for count, file in enumerate(files):
        if count >= _MOST_FILES:
            break
        for level, name in _imports_in(file):
            places = list(file.parents[level - 1 : level]) if level else [file.parent, *roots]
            own = _files_of(name, places)
            files += [each for each in own if each not in files]
            if not (own or level or name.partition(".")[0] == package_of(app)) and _is_installed(name):
                modules[name] = None
    return Libraries(tuple(modules))


def _files_of(name: str, roots: Iterable[Path]) -> list[Path]:
    """Those that importing it runs, if it is in one of these folders."""
    parts = name.split(".")
    paths = [root.joinpath(*parts[: count + 1]) for root in roots for count in range(len(parts))]
    return [file for path in paths for file in (Path(f"{path}.py"), path / "__init__.py") if os.path.isfile(file)]


def _imports_in(file: Path) -> Iterator[tuple[int, str]]:
    """Each name, with the number of dots before it. What `from` takes may be a module too."""
    try:
        statements = ast.parse(file.read_bytes()).body if file.suffix == ".py" else []
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    for each in statements:
        if isinstance(each, ast.Try):
            statements += each.body
        elif isinstance(each, ast.Import):
            yield from ((0, alias.name) for alias in each.names)
        elif isinstance(each, ast.ImportFrom):
            yield from ((each.level, ".".join(filter(None, [each.module, alias.name]))) for alias in each.names)


def _is_installed(name: str) -> bool:
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names:  # they are quick, and a few do something as they load
        return False
    spec = PathFinder.find_spec(package)
    return spec is not None and not any(map(is_own, spec.submodule_search_locations or [spec.origin or ""]))


def loaded(app: App) -> Libraries:
    """The libraries that this process has imported, and the pydantic models that they have built."""
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    modules = [
        name
        for name, file in files.items()
        if file and not (is_own(str(file)) or "__main__" in name or name.partition(".")[0] == package_of(app))
    ]
    kinds, known = [BaseModel], set(modules)
    for kind in kinds:
        kinds += kind.__subclasses__()
    built = (kind for kind in kinds[1:] if kind.model_config.get("defer_build") and kind.__pydantic_complete__)
    models = dict.fromkeys((kind.__module__, kind.__name__) for kind in built if kind.__module__ in known)
    return Libraries(tuple(modules), tuple(models))


def load(libraries: Libraries, isolation: Isolation) -> None:
    """With the environment that a try has. An import that fails is left for the app to meet."""
    gc.disable()
    before, failed, path = set(sys.modules), set[str](), list(sys.path)
    with Patches() as patches:
        adapters.silence(patches)
        if not isolation.is_live:
            offline.use_dummy_keys(patches)
        if not (isolation.is_live or isolation.allow_network):
            offline.do_without_network(patches)
        for name in libraries.modules:
            if name not in sys.modules and name.partition(".")[0] not in failed:
                _import(name)
                failed |= {name.partition(".")[0]} - sys.modules.keys()
    drop_half_imported(sys.modules.keys() - before)
    # A library may add the current folder, which would now come before the app's own folders.
    sys.path[:] = [each for each in sys.path if each in path or not is_own(os.path.join(os.path.abspath(each), ""))]
    for module, name in libraries.models:
        with suppress(Exception):
            getattr(sys.modules[module], name).model_rebuild()
    gc.freeze()  # or each collection would walk through them, and in a fork copy every page
    gc.set_threshold(50_000)  # at Python's default, looking for garbage slows a framework's import
    gc.enable()


def _import(name: str) -> None:
    """The name's last part may be something in a module, which the module may load only now."""
    module, _, last = name.rpartition(".")
    with suppress(Exception, SystemExit):
        if module:
            __import__(module, fromlist=[last] if last != "*" else [])
        else:
            import_module(name)


def drop_half_imported(names: Iterable[str]) -> None:
    """A package whose import has failed leaves its modules behind, with which the next import would fail otherwise."""
    for name in sorted(names):
        package = name.rpartition(".")[0]
        if package and package not in sys.modules and name not in patched_modules:
            spec = getattr(sys.modules.get(name), "__spec__", None)
            if spec and spec.name == name and str(spec.origin).endswith(".py"):  # no alias, and no native code
                del sys.modules[name]


def keep_hooks(isolation: Isolation) -> None:
    """Puts a capture's hooks in once, for all tries. A try says why, if they cannot be."""
    if not isolation.is_live:
        with suppress(Exception):
            process.hook_offline_permanently(isolation.allow_network)


def rehearse(isolation: Isolation) -> None:
    """Does in the template what each of its forks would have to."""
    keep_hooks(isolation)
    # OpenAI's SDK builds a validator for each type of a reply as it first meets it, which takes a third of a try.
    if openai := sys.modules.get("openai"):
        asked = [{"role": "system", "content": "text"}, {"role": "user", "content": "text"}]
        with (
            suppress(Exception),
            capture(script={"default": "text"}),
            openai.OpenAI(base_url="http://127.0.0.1:9/v1") as client,
        ):
            client.chat.completions.create(model="model", messages=asked)
            if "openai.resources.responses" in sys.modules:
                client.responses.create(model="model", input=asked)
    gc.freeze()
