"""`rolecall infer`."""

from pathlib import Path

import click

from rolecall._internal import yaml_files
from rolecall._internal.analysis import infer as analysis
from rolecall._internal.analysis.infer_script import infer_script
from rolecall._internal.analysis.sources import read_all
from rolecall._internal.cli.outputs import files_at
from rolecall._internal.cli.saved_scripts import is_untouched, with_checksum
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import Kind, check_writable, write_output
from rolecall._internal.report.text import one_line, plural
from rolecall.redact import _Redactor
from rolecall.run import Run

_SCRIPT = Kind("a script as Rolecall wrote it", lambda path: is_untouched(Path(path)))


@click.command(short_help="Print a contract that some good Runs pass.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--script", metavar="FILE", help="Also write a script with which the app says again what the Runs said.")
def infer(paths: tuple[str, ...], script: str | None) -> None:
    """Print the tightest sensible contract that these good Runs pass. More Runs make it more general."""
    if script:
        check_writable(script, files_at(paths), _SCRIPT)
    runs = read_all(paths)
    inferred = analysis.infer([run for _, run in runs])
    for contract in (Contract.load({}), Contract.load(inferred)):
        for source, run in runs:
            if not (verdict := contract.check(run)).passed:
                raise RolecallError(f"{source}: this is no good Run to learn from: {'; '.join(verdict.reasons)}")
    if script:
        _write_script(script, runs)
    click.echo(analysis.render(inferred, f"Inferred from {plural(len(runs), 'good Run')}. Check it").encode(), nl=False)


def _write_script(path: str, runs: list[tuple[str, Run]]) -> None:
    inferred = infer_script(runs)
    heading = f"What was said in {plural(len(runs), 'good Run')}."
    script = yaml_files.dump(_Redactor().value(inferred.as_written()))
    write_output(path, _SCRIPT, with_checksum([heading], script))
    for warning in inferred.warnings:
        click.echo(f"warning: {one_line(warning)}", err=True)
