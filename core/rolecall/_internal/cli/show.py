"""`rolecall show`."""

import sys

import click

from rolecall._internal.analysis.sources import read_paths
from rolecall._internal.cli.common import complain, json_option, print_json
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.report import terminal
from rolecall._internal.report.text import one_line
from rolecall.run import Run


@click.command(short_help="Print saved runs as transcripts.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--contract", metavar="FILE", help="Label the messages as this contract does.")
@json_option
def show(paths: tuple[str, ...], contract: str | None, as_json: bool) -> None:
    """Print any readable file as a transcript or, with --json, as Runs."""
    loaded = Contract.load(contract) if contract else None
    failed = False
    for source, run in read_paths(paths):
        if isinstance(run, RolecallError):
            sys.stdout.flush()
            complain(str(run))
            failed = True
            continue
        if loaded:
            loaded._label(run)
        show_run(run, source, as_json)
    sys.exit(2 if failed else 0)


def show_run(run: Run, source: str, as_json: bool) -> None:
    if as_json:
        print_json(run.model_dump_json())
        return
    click.secho(one_line(f"{source} ({run.framework})" if run.framework else source), bold=True)
    click.echo("\n".join(terminal.transcript(run, whole=True)))
    if run.lacks:
        click.secho(f"      lacks: {', '.join(run.lacks)}", dim=True)
