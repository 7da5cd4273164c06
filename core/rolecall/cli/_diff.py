"""`rolecall diff`."""

import json
import sys

import click

from rolecall.analysis import _diff
from rolecall.capture._sources import read_all
from rolecall.cli._common import json_option, print_json
from rolecall.contract._contract import Contract
from rolecall.report._columns import side_by_side


@click.command(short_help="Show where two Runs part ways.")
@click.argument("a")
@click.argument("b")
@click.option("--contract", metavar="FILE", help="Resolve role names and message types as this contract does.")
@click.option("--content", is_flag=True, help="Compare the text too.")
@json_option
def diff(a: str, b: str, contract: str | None, content: bool, as_json: bool) -> None:
    """Compare the Runs in two files, pair by pair. The status is 1 if they differ."""
    loaded = Contract.load(contract) if contract else None
    left, right = read_all([a]), read_all([b])
    differ = len(left) != len(right)
    for (one, first), (other, second) in zip(left, right, strict=False):
        found = _diff.diff(first, second, loaded, content=content)
        differ = differ or bool(found)
        if as_json:
            print_json(json.dumps({"a": one, "b": other, "same": not found, "first": found.first, "rows": found.rows}))
        else:
            click.echo("\n".join(side_by_side(found, (one, other), (first, second))))
    if len(left) != len(right):
        click.echo(f"The files differ in their number of Runs: {len(left)} and {len(right)}.", err=as_json)
    sys.exit(int(differ))
