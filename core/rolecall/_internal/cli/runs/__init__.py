"""`rolecall runs`: the store."""

import click

from rolecall._internal.cli.runs import changing, deciding, listing

_COMMANDS = [
    *(listing.list_, listing.show, listing.stats),
    *(changing.import_, changing.link, changing.delete, changing.prune),
    *(deciding.approve, deciding.reject, deciding.resume),
]


@click.group(commands=_COMMANDS, short_help="Work with stored Runs: approve, resume, prune and more.")
def runs() -> None:
    """The store: an SQLite file, made when the first Run is stored, or a postgresql:// URL."""
