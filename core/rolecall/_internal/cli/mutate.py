"""`rolecall mutate`."""

import json
import sys

import click

from rolecall._internal.analysis import mutate as analysis
from rolecall._internal.analysis.sources import read_all
from rolecall._internal.cli.common import json_option, print_json
from rolecall._internal.cli.defaults import ConfiguredCommand
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.threads import conversations
from rolecall._internal.report.text import one_line


@click.command(cls=ConfiguredCommand, short_help="List the damage to a good Run that a contract misses.")
@click.argument("path")
@click.option("--contract", required=True, metavar="FILE", help="The contract to test. The Runs must pass it.")
@json_option
def mutate(path: str, contract: str, as_json: bool) -> None:
    """Damage each Run in known ways, and list what the contract misses. The status is 1 if it misses any."""
    loaded, total, missed = Contract.load(contract), 0, dict[str | None, list[str]]()
    found = read_all([path])
    for numbers in conversations([run for _, run in found]):
        for each in analysis.mutate([found[number][1] for number in numbers], loaded):
            total, source = total + 1, found[numbers[each.run]][0]
            if not each.reasons:
                missed.setdefault(each.remedy, []).append(f"{source}: {each.what}" if len(numbers) > 1 else each.what)
            if as_json:
                fields = {
                    "mutation": each.what,
                    "caught": bool(each.reasons),
                    "reasons": each.reasons,
                    "add": each.remedy,
                }
                print_json(json.dumps({"source": source, **fields}))
    if not as_json:
        _print_missed(missed)
    click.echo(f"The contract caught {total - sum(map(len, missed.values()))} of {total} mutations.", err=as_json)
    sys.exit(1 if missed else 0)


def _print_missed(missed: dict[str | None, list[str]]) -> None:
    """They are grouped by the line that would catch them."""
    for remedy, mutations in missed.items():
        for what in dict.fromkeys(mutations):
            click.echo(f"{click.style('missed', fg='red')}  {one_line(what)}")
        click.secho(f"   add  {one_line(remedy)}" if remedy else "        no simple line catches this", fg="green")
