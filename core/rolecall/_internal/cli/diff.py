"""`rolecall diff`."""

import json
import sys
from dataclasses import asdict

import click

from rolecall._internal.analysis import diff as analysis
from rolecall._internal.analysis.sources import read_all
from rolecall._internal.cli.common import html_option, json_option, print_json
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs, files_at, load_contract
from rolecall._internal.contract.contract import Contract
from rolecall._internal.report.columns import side_by_side
from rolecall._internal.store.address import public


@click.command(cls=ReportingCommand, short_help="Show where two Runs part ways.")
@click.argument("a")
@click.argument("b")
@click.option("--contract", metavar="FILE", help="Resolve role names and message types as this contract does.")
@click.option("--content", is_flag=True, help="Compare the text too, and the task, the models and the prompts.")
@html_option
@json_option
def diff(a: str, b: str, contract: str | None, content: bool, html: str | None, as_json: bool) -> None:
    """Compare the Runs in two files, pair by pair. The status is 1 if they differ."""
    loaded = load_contract(contract) if contract else None
    check_outputs(lambda: [contract, *files_at([a, b])], html=html)
    left, right = read_all([a]), read_all([b])
    diffs = []
    for (one, first), (other, second) in zip(left, right, strict=False):
        found = analysis.diff(first, second, loaded, content=content)
        diffs.append(found)
        if as_json:
            line = {"a": one, "b": other, "same": not found, "first": found.first, "rows": found.rows}
            changes = [asdict(change) | {"message": change.message} for change in found.changes]
            print_json(json.dumps(line | {"changes": changes, "notes": found.notes}))
        else:
            click.echo("\n".join(side_by_side(found, (one, other), (first, second), loaded)))
    if html:
        from rolecall._internal.report.html.diff import write_diff

        write_diff(html, [(public(a), left), (public(b), right)], diffs, loaded or Contract.load({}), content)
    if len(left) != len(right):
        click.echo(f"The files differ in their number of Runs: {len(left)} and {len(right)}.", err=as_json)
    sys.exit(1 if any(diffs) or len(left) != len(right) else 0)
