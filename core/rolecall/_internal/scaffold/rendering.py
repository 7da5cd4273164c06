"""Fills in the templates of a ported project: those in `templates`, and an adapter's `port.py.jinja`."""

import ast
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, FunctionLoader, PackageLoader

from rolecall._internal.scaffold.code import literal
from rolecall._internal.scaffold.roles import is_of_openai

_WIDTH = 88  # ruff's default


def render(name: str, package: str, **values: Any) -> str:
    def of_adapter(template: str) -> str | None:
        return files(package).joinpath(template).read_text("utf-8") if template == "port.py.jinja" else None

    loader = ChoiceLoader([FunctionLoader(of_adapter), PackageLoader(__package__)])
    environment = Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"literal": literal, "used_in": _used_in, "list_values": lambda given: [*given.values()]}
    environment.tests |= {"starts": str.startswith, "of_openai": is_of_openai}
    return environment.get_template(name).render(**values)


def _used_in(imports: str, source: str) -> str:
    """Those of the imports that the source needs, in their usual order."""
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    plain: list[str] = []
    by_module: dict[str, list[str]] = {}
    for node in ast.parse(imports).body:
        assert isinstance(node, ast.Import | ast.ImportFrom)
        names = [each.name for each in node.names if each.name in used]
        (by_module.setdefault(node.module or "", []) if isinstance(node, ast.ImportFrom) else plain).extend(names)
    lines = [f"import {name}" for name in sorted(plain)]
    for module, names in sorted(by_module.items()):
        ordered = sorted(names, key=lambda name: (not name.isupper(), name.islower(), name))
        line = f"from {module} import {', '.join(ordered)}"
        wrapped = "".join(f"    {name},\n" for name in ordered)
        lines += [line if len(line) <= _WIDTH else f"from {module} import (\n{wrapped})"] * bool(names)
    return "\n".join(lines)
