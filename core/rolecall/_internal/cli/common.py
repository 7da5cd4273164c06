"""What the commands share."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from rolecall._internal.report.text import visible
from rolecall._internal.secrets.printing import hide_in_json

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, and nothing else.")
html_option = click.option("--html", metavar="FILE", help="Also write a report in one HTML file.")
jobs_option = click.option("--jobs", type=click.IntRange(1), metavar="N", help="Processes. Default: one a core.")
SECONDS = click.FloatRange(0, min_open=True)


def worker_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option("--scheduler", metavar="ADDRESS", help="Work on a dask.distributed cluster.")(command)
    return jobs_option(command)


def complain(message: str) -> None:
    for line in visible(message).splitlines():
        click.echo(f"{click.style('rolecall:', fg='red', bold=True)} {line}", err=True)


def print_json(line: str | bytes) -> None:
    """Always as UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(hide_in_json(line.encode() if isinstance(line, str) else line) + b"\n")


def exit_status(statuses: Iterable[str]) -> int:
    found = set(statuses)
    for status, code in (("error", 2), ("fail", 1), ("waiting", 3)):  # the worst comes first
        if status in found:
            return code
    return 0
