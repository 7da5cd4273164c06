"""`rolecall init`."""

import sys
from pathlib import Path

import click

from rolecall._internal.cli.app import app_arguments, locate
from rolecall._internal.files import create_files
from rolecall._internal.report import terminal
from rolecall._internal.report.text import one_line
from rolecall._internal.runner.job import OFFLINE_TIMEOUT, Job
from rolecall._internal.scaffold.init import project


@click.command(short_help="Write a first contract, script and test for an app.")
@app_arguments
def init(words: tuple[str, ...], module: str | None, input: str | None) -> None:
    """Run the app on made-up replies, with no key and no tool, and write three files beside it (with -m, here)."""
    app, arguments, folders = locate(words, module)
    folder = folders[-1]
    create_files(folder, dict.fromkeys(("contract.yaml", "script.yaml"), ""), only_check=True)
    files, runs, problems = project(
        Job(app, bool(module), arguments, timeout=OFFLINE_TIMEOUT, silent=True), _source(app, bool(module))
    )
    create_files(folder, files)
    for run in runs:
        click.echo("\n".join(terminal.transcript(run)))
    click.echo(f"Wrote {', '.join(str(folder / name) for name in files)}.")
    for problem in problems:
        click.echo(f"With made-up replies it does not pass yet, so mend script.yaml: {one_line(problem)}")
    named = f"-m {app}" if module else app
    click.echo(f"Next: rolecall run {named}, then rolecall explore {named}")
    sys.exit(int(bool(problems)))


def _source(app: str, is_module: bool) -> Path | None:
    file = app.partition(":")[0].replace(".", "/") + ".py" if is_module else app
    return next((path for path in (Path(file), Path("src", file)) if path.is_file()), None)
