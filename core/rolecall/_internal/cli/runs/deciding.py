"""`runs approve`, `reject` and `resume`."""

import shlex
import sys
from typing import Any

import click

from rolecall._internal.cli.common import json_option
from rolecall._internal.cli.runs.options import store_option
from rolecall._internal.report.text import one_line
from rolecall._internal.store.address import public
from rolecall._internal.store.store import RunStore

_by = click.option("--by", required=True, metavar="NAME", help="The person who decides.")
_call = click.option("--call", metavar="ID", help="Which call. Only a Run's first decision may leave it out.")


@click.command()
@click.argument("id")
@_by
@_call
@click.option("--result", metavar="TEXT", help="For a call that started and has no result: it did run, and gave this.")
@click.option("--again", is_flag=True, help="For a call that started and has no result: run it again.")
@store_option
def approve(id: str, store: str, **decision: Any) -> None:
    """Allow one waiting call. One that started and has no result needs --result or --again."""
    _decide(store, id, decision="approved", **decision)


@click.command()
@click.argument("id")
@_by
@_call
@store_option
def reject(id: str, store: str, **decision: Any) -> None:
    """Refuse one waiting call. The agent is told, and the team goes on without it."""
    _decide(store, id, decision="rejected", **decision)


def _decide(store: str, id: str, **decision: Any) -> None:
    from rolecall._internal.journal.decisions import Decision, decide

    meaning, history = decide(RunStore(store), id, Decision(**decision))
    if history:
        command = f"rolecall runs resume {id} --store {shlex.quote(public(store))}"
        meaning += f". Next: {'your service calls gate.resume' if history.is_of_gate else command}"
    click.echo(one_line(meaning))


@click.command()
@click.argument("id")
@store_option
@click.option("--out", metavar="FILE", help="Save the Runs, one a line.")
@json_option
def resume(id: str, store: str, out: str | None, as_json: bool) -> None:
    """Start the app again, answer it from the journal, and go on where that ends."""
    from rolecall._internal.cli.outputs import check_outputs
    from rolecall._internal.cli.results import present
    from rolecall._internal.runner import stored

    check_outputs(lambda: (), store, out=out)
    job, result = stored.resume(store, id, as_json)
    sys.exit(present(job, [result], out, as_json, store))
