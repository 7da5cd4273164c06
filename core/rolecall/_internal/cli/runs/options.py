"""What the commands of `rolecall runs` share."""

import sys
from collections.abc import Callable
from typing import Any

import click

from rolecall._internal.cli.common import complain
from rolecall._internal.store.address import DEFAULT
from rolecall._internal.store.database import NoStore
from rolecall._internal.store.store import RunStore

store_option = click.option(
    "--store",
    default=DEFAULT,
    envvar="ROLECALL_STORE",
    metavar="PATH-OR-URL",
    show_default=True,
    help="An SQLite file or a postgresql:// URL. ROLECALL_STORE sets it too.",
)


def owner_options(about: str) -> Callable[[Any], Any]:
    """`about` is their help, with `{}` for the kind of owner."""

    def add(command: Any) -> Any:
        for owner in ("thread", "trace id", "actor", "tenant"):
            command = click.option(f"--{owner.replace(' ', '-')}", metavar="TEXT", help=about.format(owner))(command)
        return command

    return add


owner_filters = owner_options("Only Runs with this {}.")


def store_if_any(address: str) -> RunStore:
    """For a command that has nothing to do before the first Run is stored. It may be a typo, so it says so."""
    try:
        return RunStore(address)
    except NoStore as error:
        complain(str(error))
        sys.exit(0)
