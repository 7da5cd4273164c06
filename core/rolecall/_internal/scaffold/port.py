"""A blueprint as an app on one framework, and its test."""

from importlib import resources

from rolecall._internal.kit.adapter import Adapter
from rolecall._internal.scaffold.app_parts import AppParts
from rolecall._internal.scaffold.app_test import ported_app_test
from rolecall._internal.scaffold.blueprint import Blueprint
from rolecall._internal.scaffold.rendering import render


def has_template(adapter: Adapter) -> bool:
    return resources.files(adapter.package).joinpath("port.py.jinja").is_file()


def project(plan: Blueprint, adapter: Adapter, *, guard: bool = False) -> dict[str, str]:
    """The files by name. The test needs a contract.yaml and a script.yaml beside it."""
    return {
        "app.py": render("port.py.jinja", adapter.package, plan=plan, app=AppParts(plan)),
        f"test_{adapter.name.replace('-', '_')}_app.py": ported_app_test(guard),
    }
