"""How a command names an app, and where its contract and script are looked for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from rolecall._internal.errors import RolecallError


def app_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    about = "Let an isolated app connect to this service, which then really gets what the app sends."
    option = click.option("--allow-service", multiple=True, metavar="HOST:PORT", callback=_addresses, help=about)
    command = option(command)
    about = "What to give an app that does not start its team itself. Repeat it for each further turn."
    return click.option("--input", multiple=True, metavar="TEXT-OR-JSON", help=about)(command)


def app_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    about = "Run a module, or a function or a team in it, and no file."
    command = click.option("-m", "module", metavar="MODULE[:NAME]", help=about)(app_inputs(command))
    return click.argument("words", nargs=-1, metavar="APP [-- ARGS]")(command)


def _addresses(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    if given:
        from rolecall._internal.isolation.services import Address

        return tuple(str(Address.parse(each)) for each in given)
    return ()


def app_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """For every command that holds an app against a contract."""
    for option in (
        click.option("--whole", is_flag=True, help="Take all of the app's teams as one Run."),
        click.option("--guard", is_flag=True, help="Enforce the contract while the team runs."),
        click.option("--contract", metavar="FILE", help="Default: contract.yaml beside the app."),
        app_arguments,
    ):
        command = option(command)
    return command


def locate(words: tuple[str, ...], module: str | None) -> tuple[str, tuple[str, ...], list[Path]]:
    """The app, its arguments, and the folders in which its contract and script are looked for."""
    if module:
        path = Path(*module.partition(":")[0].split("."))
        inner = [root / folder for root in (Path(), Path("src")) for folder in (path, path.parent)]
        return module, words, [*(folder for folder in inner if folder.is_dir() and folder != Path("src")), Path()]
    if not words:
        raise click.UsageError(
            "name the app: a script, a notebook, a project folder, or -m MODULE; or set app under [tool.rolecall]"
        )
    if Path(words[0]).is_dir():
        return words[0], words[1:], [Path(words[0])]
    if not Path(words[0]).is_file():
        raise RolecallError(f"{words[0]}: no such file")
    return words[0], words[1:], [Path(words[0]).parent]


def beside(folders: list[Path], name: str) -> str | None:
    files = (folder / f"{name}.{suffix}" for folder in folders for suffix in ("yaml", "yml"))
    return next((str(file) for file in files if file.is_file()), None)


def not_found(folders: list[Path], name: str) -> str:
    """What to say when `beside` finds no such file, and its option was not given."""
    return f"there is no {folders[0] / f'{name}.yaml'}, and no --{name}"
