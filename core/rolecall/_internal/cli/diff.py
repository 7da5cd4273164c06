"""`rolecall diff`."""

import json
import sys

import click

from rolecall._internal.analysis import diff as analysis
from rolecall._internal.analysis.sources import read_all
from rolecall._internal.cli.common import html_option, json_option, print_json
from rolecall._internal.contract.contract import Contract
from rolecall._internal.files import check_writable
from rolecall._internal.report.columns import side_by_side
from rolecall.run import Run
from rolecall.verdict import Finding, Verdict


@click.command(short_help="Show where two Runs part ways.")
@click.argument("a")
@click.argument("b")
@click.option("--contract", metavar="FILE", help="Resolve role names and message types as this contract does.")
@click.option("--content", is_flag=True, help="Compare the text too.")
@html_option
@json_option
def diff(a: str, b: str, contract: str | None, content: bool, html: str | None, as_json: bool) -> None:
    """Compare the Runs in two files, pair by pair. The status is 1 if they differ."""
    loaded = Contract.load(contract) if contract else None
    left, right = read_all([a]), read_all([b])
    differ = len(left) != len(right)
    marked: list[tuple[Run, Verdict]] = []
    for (one, first), (other, second) in zip(left, right, strict=False):
        found = analysis.diff(first, second, loaded, content=content)
        differ = differ or bool(found)
        for source, run, index in zip((one, other), (first, second), found._parting, strict=True):
            findings = [Finding(code="diff", message="the Runs part ways here", event=index)] * bool(found)
            marked.append((run, Verdict(source=source, status="fail" if found else "pass", findings=findings)))
        if as_json:
            print_json(json.dumps({"a": one, "b": other, "same": not found, "first": found.first, "rows": found.rows}))
        else:
            click.echo("\n".join(side_by_side(found, (one, other), (first, second), loaded)))
    if html:
        from rolecall._internal.report.html import Page

        check_writable(html, [a, b, contract])
        with Page(html, loaded or Contract.load({}), f"{a} against {b}") as page:
            page.side_by_side = True
            for run, verdict in marked:
                page.add(run, verdict)
    if len(left) != len(right):
        click.echo(f"The files differ in their number of Runs: {len(left)} and {len(right)}.", err=as_json)
    sys.exit(int(differ))
