"""What the commands of `rolecall runs` share."""

import sys
from typing import Any

import click

from rolecall._internal.cli.common import complain
from rolecall._internal.store.address import DEFAULT
from rolecall._internal.store.database import NoStore
from rolecall._internal.store.store import RunStore

store_option = click.option(
    "--store", default=DEFAULT, envvar="ROLECALL_STORE", metavar="PATH-OR-URL", show_default=True
)


def owner_options(command: Any) -> Any:
    for name in ("--trace-id", "--actor", "--tenant"):
        command = click.option(name, metavar="TEXT")(command)
    return command


def store_if_any(address: str) -> RunStore:
    """For a command that has nothing to do before the first Run is stored. It may be a typo, so it says so."""
    try:
        return RunStore(address)
    except NoStore as error:
        complain(str(error))
        sys.exit(0)
