"""Fills in the templates of a ported project: those in `templates`, and an adapter's own."""

import ast
import sys
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, FunctionLoader, PackageLoader, StrictUndefined

from rolecall._internal.scaffold.app_parts import reads_state
from rolecall._internal.scaffold.code import literal, truth
from rolecall._internal.scaffold.layout import from_import, laid_out
from rolecall._internal.scaffold.roles import is_of_openai
from rolecall._internal.scaffold.texts import comment


def render(name: str, package: str, **values: Any) -> str:
    """Every template sees the values, also one that is imported."""

    def of_adapter(template: str) -> str | None:
        file = files(package).joinpath(template)
        return file.read_text("utf-8") if file.is_file() else None

    environment = Environment(
        loader=ChoiceLoader([FunctionLoader(of_adapter), PackageLoader(__package__)]),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    environment.globals |= values
    environment.filters |= {
        "literal": literal,
        "truth": truth,
        "comment": comment,
        "laid_out": laid_out,
        "used_in": _used_in,
    }
    environment.tests |= {"starts": str.startswith, "of_openai": is_of_openai, "reads_state": reads_state}
    return environment.get_template(name).render()


def _used_in(imports: str, source: str) -> str:
    """Those of the imports that the source needs, in their usual groups and order."""
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    names: dict[tuple[bool, str], set[str]] = {}
    for node in ast.parse(imports).body:
        assert isinstance(node, ast.Import | ast.ImportFrom)
        for name in used.intersection(each.name for each in node.names):
            key = (True, node.module or "") if isinstance(node, ast.ImportFrom) else (False, name)
            names.setdefault(key, set()).add(name)
    standard, third_party, local = groups = list[str](), list[str](), list[str]()
    for (is_from, module), own in sorted(names.items()):
        if module.partition(".")[0] in sys.stdlib_module_names:
            group = standard
        else:
            group = local if module == "tools" else third_party
        ordered = sorted(own, key=lambda name: (not name.isupper(), name.islower(), name.lower()))
        group.append(from_import(module, ordered) if is_from else f"import {module}")
    return "\n\n".join("\n".join(lines) for lines in groups if lines)
