"""`rolecall init`."""

import sys
from pathlib import Path

import click

from rolecall._files import create_files
from rolecall.analysis._init import project
from rolecall.cli._run import locate
from rolecall.report import _terminal
from rolecall.report._text import one_line
from rolecall.runner._job import OFFLINE_TIMEOUT, Job


@click.command(short_help="Write a first contract, script and test for an app.")
@click.argument("words", nargs=-1, required=True, metavar="APP.py [-- ARGS]")
def init(words: tuple[str, ...]) -> None:
    """Run the app on made-up replies, with no key and no tool, and write the three files beside it."""
    app, arguments, _ = locate(words, None)
    folder = Path(app).parent
    create_files(folder, dict.fromkeys(("contract.yaml", "script.yaml"), ""), only_check=True)
    files, runs, problems = project(Job(app, arguments=arguments, timeout=OFFLINE_TIMEOUT, silent=True))
    create_files(folder, files)
    for run in runs:
        click.echo("\n".join(_terminal.transcript(run)))
    click.echo(f"Wrote {', '.join(str(folder / name) for name in files)}.")
    for problem in problems:
        click.echo(f"With made-up replies it does not pass yet, so mend script.yaml: {one_line(problem)}")
    click.echo(f"Next: rolecall run {app}, then rolecall explore {app}")
    sys.exit(int(bool(problems)))
