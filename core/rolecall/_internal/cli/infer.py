"""`rolecall infer`."""

import click

from rolecall._internal.analysis import infer as analysis
from rolecall._internal.analysis.sources import read_all
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.report.text import plural


@click.command(short_help="Print a contract that some good Runs pass.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
def infer(paths: tuple[str, ...]) -> None:
    """Print the tightest sensible contract that these good Runs pass. More Runs make it more general."""
    runs = read_all(paths)
    inferred = analysis.infer([run for _, run in runs])
    for contract in (Contract.load({}), Contract.load(inferred)):
        for source, run in runs:
            if not (verdict := contract.check(run)).passed:
                raise RolecallError(f"{source}: this is no good Run to learn from: {'; '.join(verdict.reasons)}")
    click.echo(analysis.render(inferred, f"Inferred from {plural(len(runs), 'good Run')}. Check it").encode(), nl=False)
