"""`runs list`, `show` and `stats`."""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import click

from rolecall._internal.analysis.stats import Stats
from rolecall._internal.cli.common import complain, html_option, json_option, print_json
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs, load_contract
from rolecall._internal.cli.runs.options import owner_filters, store_if_any, store_option
from rolecall._internal.contract.rules.budget import cost_of
from rolecall._internal.errors import RolecallError
from rolecall._internal.journal.decisions import cut_off_calls
from rolecall._internal.report.stats import dollars, stats_lines
from rolecall._internal.report.text import one_line
from rolecall._internal.store.address import public
from rolecall._internal.store.filters import STATUSES, timestamp
from rolecall._internal.store.store import RunStore, Stored
from rolecall._internal.values import as_text

_WAITS_FOR = {
    "approval": "needs approval",
    "result": "started, and has no result",
    "fallback": "may have answered before the Run was cut off",
}
_since = click.option("--since", metavar="AGE-OR-DATE", help="Only Runs stored since then, such as 7d or 2030-01-31.")


def _start(since: str | None) -> float | None:
    return None if since is None else timestamp(since, "--since")


def _found(store: RunStore, start: float | None, filters: dict[str, Any], errors: list[str]) -> Iterator[Stored]:
    conditions, gap = store.search(since=start, **filters)
    for found in chain((each for _, each in store.find(conditions)), [gap] if gap else ()):
        if isinstance(found, RolecallError):
            errors.append(str(found))
            complain(str(found))
        else:
            yield found


@click.command("list")
@store_option
@owner_filters
@click.option("--status", type=click.Choice(STATUSES), help="Only Runs with this status.")
@_since
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Only the newest N.")
@json_option
def list_(store: str, since: str | None, as_json: bool, **filters: Any) -> None:
    """List the Runs, oldest first, each with its cost, its first finding and the calls that wait for a person."""
    errors: list[str] = []
    opened = store_if_any(store)
    for found in _found(opened, _start(since), filters, errors):
        waiting = cut_off_calls(opened, found.run.id) if found.status == "interrupted" else found.waiting
        run, when = found.run, datetime.fromtimestamp(found.stored, UTC).isoformat(timespec="seconds")
        finding, usd = next((each.message for each in found.findings), None), cost_of(run, found.prices)
        owners = {
            "tenant": run.tenant,
            "actor": run.actor,
            "trace_id": run.trace_id,
            "thread": run.thread,
            "incident": found.incident,
        }
        if as_json:
            row = {"id": run.id, "status": found.status, "stored": when, "stop": run.stop.reason, **owners}
            print_json(json.dumps(row | {"waiting": waiting, "finding": finding, "usd": usd}))
            continue
        tags = [f"{key}={value}" for key, value in owners.items() if value and key != "trace_id"]
        if usd is not None:
            tags.append(dollars(usd))
        rest = "  ".join(map(one_line, [*tags, finding or ""]))
        click.echo(f"{one_line(run.id):<18}  {found.status:<11}  {when}  {run.stop.reason:<11}  {rest}".rstrip())
        if found.status == "waiting" and not waiting:
            click.echo("    decided, and ready to resume")
        for call in waiting:
            why = _WAITS_FOR[call["for"]]
            line = f"{call['role']}: {call['tool']} {as_text(call['arguments'])} {why} (call {call['call']})"
            click.echo(f"    {one_line(line)}")
    sys.exit(2 if errors else 0)


@click.command()
@click.argument("id")
@store_option
@json_option
def show(id: str, store: str, as_json: bool) -> None:
    """Print a Run's transcript or, with --json, the Run."""
    from rolecall._internal.cli.show import show_run

    show_run(RunStore(store).get(id).run, id, as_json)


@click.command(cls=ReportingCommand)
@store_option
@owner_filters
@click.option(
    "--contract", metavar="FILE", help="Judge the Runs by this. Default: the verdicts that they were stored with."
)
@_since
@click.option("--by", type=click.Choice(["role", "day", "tenant"]), help="Also give the figures for each of these.")
@html_option
@json_option
def stats(
    store: str, contract: str | None, since: str | None, by: str | None, html: str | None, as_json: bool, **owners: Any
) -> None:
    """Count the Runs by status and by finding, and add up their tokens and their cost."""
    check_outputs(lambda: [contract], store, html=html)
    loaded, opened = load_contract(contract) if contract else None, RunStore(store)
    start = _start(since)
    counted, errors = Stats(loaded, by, opened, start), list[str]()
    for found in _found(opened, start, owners, errors):
        counted.add(found)
    if as_json:
        print_json(json.dumps(counted.dump()))
    else:
        click.echo("\n".join(stats_lines(counted)))
    if html:
        from rolecall._internal.report.html.stats import write_stats

        write_stats(html, public(store), counted, {"since": since, **owners}, errors)
    sys.exit(2 if errors else 0)
