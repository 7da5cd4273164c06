"""`rolecall init`."""

import os
import sys
from typing import Any

import click

from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.cli.app import app_arguments, locate
from rolecall._internal.cli.defaults import ConfiguredCommand
from rolecall._internal.cli.searching import command_for, deadline_after, job_for, search, search_options
from rolecall._internal.files import check_absent, create_files
from rolecall._internal.report import terminal
from rolecall._internal.report.findings import search_lines
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.scaffold.good_tries import script_try
from rolecall._internal.scaffold.init import project


@click.command(cls=ConfiguredCommand, short_help="Write a first contract, script and test for an app.")
@app_arguments
@search_options
def init(words: tuple[str, ...], module: str | None, **options: Any) -> None:
    """Search the app on made-up replies, with no key and no tool, and write three files beside it (with -m, here)."""
    deadline = deadline_after(options["time_limit"])
    app, arguments, folders = locate(words, module)
    folder = folders[-1]
    check_absent(folder, ("contract.yaml", "script.yaml"))
    job = job_for(app, bool(module), arguments, options)
    pool, found = search(job, deadline, options["jobs"], options["seed"])
    shown = script_try(found)
    job, runs = pool.job_for(shown.plan), shown.result.runs
    files, problems = project(job, found, shown, folder)
    create_files(folder, files)
    for run in runs[:3]:
        click.echo("\n".join(terminal.transcript(run)))
    for line in search_lines(found):
        click.echo(line)
    click.echo(f"Wrote {', '.join(os.path.normpath(folder / name) for name in files)}.")
    played = Coverage()
    played.take(runs, [])
    if (count := len(played.reached("roles"))) < len(found.coverage.reached("roles")):
        click.echo(f"The script takes one path, with {plural(count, 'role')}. The others need scripts of their own.")
    for problem in problems:
        click.echo(f"With made-up replies it does not pass yet, so fix script.yaml: {one_line(problem)}")
    if found.findings:
        click.echo(f"For {plural(len(found.findings), 'finding')} in the app: {one_line(command_for(job, 'audit'))}")
    click.echo(one_line(f"Next: {command_for(job, 'run')}, then {command_for(job, 'explore')}"))
    sys.exit(1 if problems else 0)
