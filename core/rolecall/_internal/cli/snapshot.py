"""`rolecall snapshot`."""

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from rolecall._internal.cli.app import app_arguments, locate
from rolecall._internal.cli.common import json_option, print_json
from rolecall._internal.cli.defaults import ConfiguredCommand
from rolecall._internal.cli.searching import deadline_after, job_for, notes_on_start, open_pool, search_options
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import SNAPSHOT, check_writable
from rolecall._internal.report.coverage import coverage_lines
from rolecall._internal.report.snapshot import markdown
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.search.describe.changes import changes
from rolecall._internal.search.describe.description import describe
from rolecall._internal.search.describe.snapshot_file import read_snapshot, write_snapshot
from rolecall._internal.search.describe.survey import survey


@click.command(
    cls=ConfiguredCommand, short_help="Write down what each role is given, to see in a review what has changed."
)
@app_arguments
@click.option("--out", metavar="FILE", help="The snapshot. Default: APP.snapshot.yaml, beside the app.")
@click.option("--check", is_flag=True, help="Write nothing, say what has changed, and exit with 1 if anything has.")
@click.option("--markdown", "as_markdown", is_flag=True, help="As --check, in Markdown, with a picture of the team.")
@partial(search_options, seconds=120)
@json_option
def snapshot(words: tuple[str, ...], module: str | None, out: str | None, as_json: bool, **options: Any) -> None:
    """Search the app on made-up replies, and write each role's model, prompts and tools, and the gates and limits."""
    deadline = deadline_after(options["time_limit"])
    app, arguments, _ = locate(words, module)
    if as_json and options["as_markdown"]:
        raise click.UsageError("give --json or --markdown, not both")
    path = out or _default_path(app, bool(module))
    is_checked = options["check"] or (options["as_markdown"] and os.path.exists(path))
    old = read_snapshot(path) if is_checked else None
    is_written = not (is_checked or as_json or options["as_markdown"])
    if is_written:
        check_writable(path, [None if module else app, *arguments], SNAPSHOT)
    job = job_for(app, bool(module), arguments, options)
    with open_pool(job, deadline, options["jobs"], keeps_requests=True) as pool:
        found = survey(pool, options["seed"])
    if not found.is_complete:
        raise RolecallError(f"{app}: the search was cut short, so it shows only a part of the team; raise --time-limit")
    new = describe(found)
    changed = changes(old, new) if old else []
    if options["as_markdown"]:
        click.echo(markdown(app, changed, new, old))
    elif as_json:
        print_json(json.dumps({"changes": changed} if old else new.as_data()))
    elif old:
        for change in changed:
            click.echo(one_line(change))
        hint = " If that is meant, run this again without --check." if changed else ""
        click.echo(one_line(f"{plural(len(changed), 'change') if changed else 'No change'} since {path}.{hint}"))
    else:
        write_snapshot(path, new)
        for line in coverage_lines(found.coverage):
            click.echo(line)
        for note in (*notes_on_start(job, pool), *found.notes()):
            click.echo(f"note: {one_line(note)}")
        click.echo(one_line(f"Wrote {path}."))
    sys.exit(1 if changed else 0)


def _default_path(app: str, is_module: bool) -> str:
    if is_module:
        return f"{app.replace(':', '.')}.snapshot.yaml"
    if Path(app).is_dir():
        return os.path.normpath(Path(app, f"{Path(app).resolve().name}.snapshot.yaml"))
    return str(Path(app).with_suffix(".snapshot.yaml"))
