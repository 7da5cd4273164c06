"""`runs import`, `link`, `delete` and `prune`."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import click

from rolecall._internal.cli.common import complain
from rolecall._internal.cli.runs.options import owner_filters, owner_options, store_if_any, store_option
from rolecall._internal.contract.threads import conversations
from rolecall._internal.errors import RolecallError
from rolecall._internal.report.text import plural
from rolecall._internal.store.deletion import delete_runs
from rolecall._internal.store.filters import matching, older_than, timestamp
from rolecall._internal.store.store import RunStore
from rolecall.redact import _Redactor
from rolecall.run import Run

_AT_A_TIME = 100  # Runs in one transaction
_yes = click.option("--yes", is_flag=True, help="Do not ask before deleting.")


@click.command("import")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@store_option
@owner_options("Set on each Run as its {}.")
@click.option("--redact", multiple=True, metavar="PATTERN", help="More text that must not reach the store.")
def import_(paths: tuple[str, ...], store: str, redact: tuple[str, ...], **owners: str | None) -> None:
    """Store the Runs in any readable files, redacted. A stored Run is never replaced."""
    from rolecall._internal.analysis.sources import read_paths
    from rolecall._internal.cli.outputs import check_outputs

    check_outputs(lambda: (), store)
    opened, redactor, count, failed = RunStore(store, create=True), _Redactor(redact), 0, False
    given = {key: value for key, value in owners.items() if value}
    found = _threads_in_order(
        each if isinstance(each, RolecallError) else each.model_copy(update=given) for _, each in read_paths(paths)
    )
    while some := list(islice(found, _AT_A_TIME)):
        errors = [str(each) for each in some if isinstance(each, RolecallError)]
        pairs = [(run, redactor.run(run)) for run in some if not isinstance(run, RolecallError)]
        with opened.writing() as connection:
            taken = [run.id for run, redacted in pairs if not opened.add(connection, run, redacted)]
        errors += [f"{opened.name}: it already has another Run with the id {each}" for each in taken]
        complain("\n".join(errors))
        count, failed = count + len(pairs) - len(taken), failed or bool(errors)
    click.echo(f"Stored {plural(count, 'Run')}.")
    sys.exit(2 if failed else 0)


def _threads_in_order(found: Iterable[Run | RolecallError]) -> Iterator[Run | RolecallError]:
    """A store takes the turns of a thread in the order in which it gets them, and an export may begin with the last."""
    in_threads = []
    for each in found:
        if isinstance(each, Run) and each.thread:
            in_threads.append(each)
        else:
            yield each
    yield from (in_threads[number] for numbers in conversations(in_threads) for number in numbers)


@click.command()
@click.argument("id")
@click.argument("incident")
@store_option
def link(id: str, incident: str, store: str) -> None:
    """Link a Run to an incident, so that `prune` spares it. An empty INCIDENT undoes that."""
    opened = RunStore(store)
    opened.require([id], matching([id]))
    with opened.writing() as connection:
        opened.update(connection, id, incident=_Redactor().text(incident) or None)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@store_option
@owner_filters
@_yes
def delete(ids: tuple[str, ...], store: str, yes: bool, **owners: Any) -> None:
    """Delete these Runs, or all of a tenant, an actor, a trace or a thread, linked or not."""
    if not ids and all(value is None for value in owners.values()):
        raise RolecallError("name the Runs to delete: by id, --tenant, --actor, --trace-id or --thread")
    opened = RunStore(store)
    conditions, gap = opened.search(*matching(ids), **owners)
    opened.require(ids, conditions)
    if spared := _delete(opened, conditions, yes, None if ids else owners):
        raise RolecallError(f"{plural(spared, 'Run')} could not be deleted, because a process is running it")
    if gap:
        raise gap


@click.command()
@click.option("--older-than", "age", required=True, metavar="AGE", help="Such as 30d, 12h or 2w.")
@store_option
@owner_filters
@_yes
def prune(age: str, store: str, yes: bool, **owners: Any) -> None:
    """Delete the Runs that were stored longer ago than this, but for those linked to an incident."""
    old, opened = older_than(timestamp(age, "--older-than")), store_if_any(store)
    conditions, gap = opened.search(*old, **owners)
    _delete(opened, conditions, yes)
    if gap:
        raise gap


def _delete(store: RunStore, conditions: list[Any], yes: bool, owners: dict[str, Any] | None = None) -> int:
    count = len(store.ids(conditions))
    try:
        sure = yes or not count or click.confirm(f"Delete {plural(count, 'Run')} for good?", err=True)
    except click.Abort:
        sure = False
    if not sure:
        raise RolecallError("nothing was deleted; --yes skips the question")
    deleted, spared = delete_runs(store, conditions, owners)
    click.echo(f"Deleted {plural(deleted, 'Run')}.")
    return spared
