"""`rolecall runs`: the store."""

import json
import re
import shlex
import sys
from datetime import UTC, datetime
from typing import Any

import click

from rolecall._internal.analysis.sources import read_paths
from rolecall._internal.cli.common import complain, json_option, print_json
from rolecall._internal.cli.results import present
from rolecall._internal.cli.show import show_run
from rolecall._internal.errors import RolecallError
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.runner import stored
from rolecall._internal.store.address import DEFAULT, public
from rolecall._internal.store.database import NoStore
from rolecall._internal.store.store import Store, matching, older_than
from rolecall._internal.values import as_text
from rolecall.redact import _Redactor

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_store = click.option("--store", default=DEFAULT, envvar="ROLECALL_STORE", metavar="PATH-OR-URL", show_default=True)
_yes = click.option("--yes", is_flag=True, help="Do not ask before deleting.")
_by = click.option("--by", required=True, metavar="NAME", help="The person who decides.")
_call = click.option("--call", metavar="ID", help="Which call, if several wait.")


def _owners(command: Any) -> Any:
    for name in ("--trace-id", "--actor", "--tenant"):
        command = click.option(name, metavar="TEXT")(command)
    return command


def _if_any(address: str) -> Store:
    """For a command that has nothing to do before the first Run is stored. It may be a typo, so it says so."""
    try:
        return Store(address)
    except NoStore as error:
        complain(str(error))
        sys.exit(0)


@click.group(short_help="Work with stored Runs: approve, resume, prune and more.")
def runs() -> None:
    """The store: an SQLite file, made when the first Run is stored, or a postgresql:// URL."""


@runs.command("list")
@_store
@_owners
@click.option("--status", type=click.Choice(["pass", "fail", "error", "waiting", "running", "interrupted", "unjudged"]))
@json_option
def list_(store: str, status: str | None, as_json: bool, **owners: str | None) -> None:
    """List the Runs, oldest first, with the calls that wait for a person."""
    opened, failed = _if_any(store), False
    for _, found in opened.find(matching((), "running" if status == "interrupted" else status, **owners)):
        if isinstance(found, RolecallError):
            complain(str(found))
            failed = True
            continue
        run, when = found.run, datetime.fromtimestamp(found.stored, UTC).isoformat(timespec="seconds")
        killed = found.status == "running" and found.job and not opened.is_busy(found.job)
        if status in ("running", "interrupted") and bool(killed) != (status == "interrupted"):
            continue
        row = {
            "id": run.id,
            "status": "interrupted" if killed else found.status,
            "stored": when,
            "stop": run.stop.reason,
        }
        owners = {"tenant": run.tenant, "actor": run.actor, "trace_id": run.trace_id, "incident": found.incident}
        if as_json:
            print_json(json.dumps({**row, **owners, "waiting": found.waiting}))
            continue
        tags = "  ".join(f"{key}={value}" for key, value in owners.items() if value and key != "trace_id")
        click.echo(
            f"{one_line(run.id):<18}  {row['status']:<11}  {when}  {run.stop.reason:<11}  {one_line(tags)}".rstrip()
        )
        if found.status == "waiting" and not found.waiting:
            click.echo("    decided, and ready to resume")
        for call in found.waiting:
            why = "needs approval" if call["for"] == "approval" else "started, and has no result"
            click.echo(
                "    "
                + one_line(f"{call['role']}: {call['tool']} {as_text(call['arguments'])} {why} (call {call['call']})")
            )
    sys.exit(2 * failed)


@runs.command()
@click.argument("id")
@_store
@json_option
def show(id: str, store: str, as_json: bool) -> None:
    """Print a Run's transcript or, with --json, the Run."""
    show_run(Store(store).get(id).run, id, as_json)


@runs.command("import")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@_store
@_owners
@click.option("--redact", multiple=True, metavar="PATTERN", help="More text that must not reach the store.")
def import_(paths: tuple[str, ...], store: str, redact: tuple[str, ...], **owners: str | None) -> None:
    """Store the Runs in any readable files, redacted. A stored Run is never replaced."""
    opened, redactor, count, failed = Store(store, create=True), _Redactor(redact), 0, False
    for _, run in read_paths(paths):
        try:
            if isinstance(run, RolecallError):
                raise run
            run = run.model_copy(update={key: value for key, value in owners.items() if value})
            opened.save(run, redactor.run(run), "unjudged", replace=False)
            count += 1
        except RolecallError as error:
            complain(str(error))
            failed = True
    click.echo(f"Stored {plural(count, 'Run')}.")
    sys.exit(2 * failed)


@runs.command()
@click.argument("id")
@click.argument("incident")
@_store
def link(id: str, incident: str, store: str) -> None:
    """Link a Run to an incident, so that `prune` spares it. An empty INCIDENT undoes that."""
    opened = Store(store)
    opened.update(opened.get(id).run.id, incident=_Redactor().text(incident) or None)


@runs.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@_store
@_owners
@_yes
def delete(ids: tuple[str, ...], store: str, yes: bool, **owners: str | None) -> None:
    """Delete these Runs, or all of a tenant, an actor or a trace, linked or not."""
    opened, conditions = Store(store), matching(ids, None, **owners)
    if not conditions:
        raise RolecallError("name the Runs to delete: by id, --tenant, --actor or --trace-id")
    if missing := set(ids) - set(opened.ids(conditions)):
        raise RolecallError(f"{opened.name}: it has no Run with the id {min(missing)}")
    if spared := _delete(opened, conditions, yes):
        raise RolecallError(f"{plural(spared, 'Run')} could not be deleted, because a process is running it")


@runs.command()
@click.option("--older-than", "age", required=True, metavar="AGE", help="Such as 30d, 12h or 2w.")
@_store
@_owners
@_yes
def prune(age: str, store: str, yes: bool, **owners: str | None) -> None:
    """Delete the Runs that were stored longer ago than this, but for those linked to an incident."""
    given = re.fullmatch(r"(\d{1,9})([smhdw])", age)
    if given is None:
        raise RolecallError(f"--older-than {age}: expected a number and one of s, m, h, d, w, such as 30d")
    _delete(_if_any(store), older_than(int(given[1]) * _SECONDS[given[2]]) + matching((), None, **owners), yes)


def _delete(store: Store, conditions: list[Any], yes: bool) -> int:
    count = len(store.ids(conditions))
    try:
        sure = yes or not count or click.confirm(f"Delete {plural(count, 'Run')} for good?", err=True)
    except click.Abort:
        sure = False
    if not sure:
        raise RolecallError("nothing was deleted; --yes skips the question")
    deleted, spared = store.delete(conditions)
    click.echo(f"Deleted {plural(deleted, 'Run')}.")
    return spared


@runs.command()
@click.argument("id")
@_by
@_call
@click.option("--result", metavar="TEXT", help="For a call that started and has no result: it did run, and gave this.")
@_store
def approve(id: str, by: str, call: str | None, result: str | None, store: str) -> None:
    """Allow one waiting call. One that started and has no result runs again, unless --result is given."""
    _decided(stored.decide(store, id, call, "approved", by, result), id, store)


@runs.command()
@click.argument("id")
@_by
@_call
@_store
def reject(id: str, by: str, call: str | None, store: str) -> None:
    """Refuse one waiting call. The agent is told, and the team goes on without it."""
    _decided(stored.decide(store, id, call, "rejected", by, None), id, store)


def _decided(meaning: str, id: str, store: str) -> None:
    click.echo(one_line(f"{meaning}. Next: rolecall runs resume {id} --store {shlex.quote(public(store))}"))


@runs.command()
@click.argument("id")
@_store
@click.option("--out", metavar="FILE", help="Save the Runs, one a line.")
@json_option
def resume(id: str, store: str, out: str | None, as_json: bool) -> None:
    """Start the app again, answer it from the journal, and go on where that ends."""
    job, result = stored.resume(store, id, as_json)
    sys.exit(present(job, [result], out, as_json))
