"""`rolecall check`."""

import sys

import click

from rolecall._errors import RolecallError
from rolecall._files import check_writable
from rolecall.capture._sources import read_paths
from rolecall.cli._common import complain, exit_status, json_option, print_json
from rolecall.contract._contract import Contract
from rolecall.readers._sources import size_of
from rolecall.report import _terminal
from rolecall.report._progress import Progress
from rolecall.report._summary import Summary
from rolecall.run import Run
from rolecall.verdict import Verdict


@click.command(short_help="Hold saved runs against a contract.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--contract", required=True, metavar="FILE")
@click.option("--junit", metavar="FILE", help="Also write JUnit XML.")
@json_option
def check(paths: tuple[str, ...], contract: str, junit: str | None, as_json: bool) -> None:
    """Give a verdict for each Run in these files, folders or globs. - is standard input."""
    loaded = Contract.load(contract)
    files = []
    if junit:
        from rolecall.report._junit import JUnit

        check_writable(junit, [contract, *paths])
        files.append(JUnit(junit, loaded.name, loaded._spec.redact))
    summary, progress = Summary(), Progress("Checking", lambda: size_of(paths))
    shown: tuple[Run, Verdict] | None = None  # the first that fails, or else the first
    try:
        for source, run in read_paths(paths, progress.advance):
            if isinstance(run, RolecallError):
                verdict = Verdict(status="error", error=str(run))
            else:
                verdict = loaded._verdict(run)
                if shown is None or (verdict.findings and not shown[1].findings):
                    shown = run, verdict
            verdict.source = source
            summary.add(verdict)
            for file in files:
                file.add(verdict)
            if as_json:
                print_json(verdict.model_dump_json())
            if verdict.error:
                progress.clear()
                complain(verdict.error)
    finally:
        progress.clear()
    for file in files:
        file.close()
    if shown and not as_json:
        many = summary.statuses.total() > 1
        lines = [_terminal.report(*shown, loaded)] if shown[1].findings or not many else []
        lines += [""] * bool(lines) + list(summary.lines(loaded.name)) if many else []
        click.echo("\n".join(lines + _terminal.notes(loaded)))
    sys.exit(exit_status(summary.statuses))
