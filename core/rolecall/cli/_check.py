"""`rolecall check`."""

import sys

import click

from rolecall._errors import RolecallError
from rolecall.cli._common import complain, exit_status, json_option, print_json
from rolecall.contract._contract import Contract
from rolecall.readers._sources import read_paths
from rolecall.report import _terminal
from rolecall.verdict import Verdict


@click.command(short_help="Hold saved runs against a contract.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--contract", required=True, metavar="FILE")
@json_option
def check(paths: tuple[str, ...], contract: str, as_json: bool) -> None:
    """Give a verdict for each Run in these files, folders or globs. - is standard input."""
    loaded = Contract.load(contract)
    statuses = set()
    for source, run in read_paths(paths):
        if isinstance(run, RolecallError):
            verdict = Verdict(source=source, status="error", error=str(run))
        else:
            verdict = loaded._verdict(run)
            verdict.source = source
        statuses.add(verdict.status)
        if as_json:
            print_json(verdict.model_dump_json())
        elif not isinstance(run, RolecallError):
            click.echo(_terminal.report(run, verdict, loaded))
        if verdict.error:
            complain(verdict.error)
    for note in () if as_json else _terminal.notes(loaded):
        click.echo(note)
    sys.exit(exit_status(statuses))
