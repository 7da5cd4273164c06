"""What the commands share."""

import sys
from collections.abc import Iterable

import click

from rolecall.report._text import visible

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, and nothing else.")


def complain(message: str) -> None:
    for line in visible(message).splitlines():
        click.echo(f"{click.style('rolecall:', fg='red', bold=True)} {line}", err=True)


def print_json(line: str) -> None:
    """Always as UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(line.encode() + b"\n")


def exit_status(statuses: Iterable[str]) -> int:
    found = set(statuses)
    return next((code for status, code in (("error", 2), ("fail", 1), ("waiting", 3)) if status in found), 0)
