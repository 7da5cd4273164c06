"""What import-linter cannot say."""

import ast
import graphlib

from support import ROOT


def test_no_files_import_each_other_even_for_types_or_inside_a_function():
    files = {
        ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): path
        for top in ("core", "adapters")
        for path in (ROOT / top).rglob("*.py")
    }
    imports = {
        name: {
            f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in files else node.module
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for name, path in files.items()
    }
    assert set(graphlib.TopologicalSorter(imports).static_order()) >= files.keys()  # it raises for a circle
