"""`rolecall port`."""

import sys
from contextlib import ExitStack
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import click
from packaging.requirements import Requirement

from rolecall._internal.backends.script_file import load_script
from rolecall._internal.cli.app import app_inputs, beside
from rolecall._internal.cli.common import complain
from rolecall._internal.cli.compare import SURVEY_SHARES, job_of, survey_side
from rolecall._internal.cli.searching import deadline_after, job_for, search_options
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import check_absent, create_files, write_text
from rolecall._internal.kit.adapter import Adapter
from rolecall._internal.names import nearest
from rolecall._internal.report import terminal
from rolecall._internal.report.differences import reach_lines, summary_line
from rolecall._internal.report.text import one_line
from rolecall._internal.runner.job import OFFLINE_TIMEOUT, Access, App, Checking, Job, Replies, Reporting
from rolecall._internal.runner.judge import judge
from rolecall._internal.runner.launch import launch
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.scaffold.blueprint import Blueprint
from rolecall._internal.scaffold.contract_project import contract_project
from rolecall._internal.scaffold.from_app.project import add_todos, contract_and_script, todos_in
from rolecall._internal.scaffold.from_app.team import LearntTeam
from rolecall._internal.scaffold.port import has_template, project
from rolecall._internal.search.compare.comparison import Comparison, compare
from rolecall._internal.search.compare.pairs import Sides
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.secrets.printing import hide


@click.command(short_help="Write an app's team, or a contract's, for a framework.")
@click.argument("folder", metavar="DIR")
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@click.option("--from", "app", metavar="APP", help="The app whose team to write: a file, a folder or MODULE[:NAME].")
@click.option("--contract", metavar="FILE", help="Or the contract to write an app for.")
@click.option("--script", metavar="FILE", help="With --contract. Default: script.yaml beside it, or a made-up one.")
@click.option(
    "--to", "framework", required=True, metavar="FRAMEWORK", help="agent-framework, autogen, crewai or langgraph."
)
@app_inputs
@partial(search_options, seconds=240)
def port(
    folder: str, app: str | None, contract: str | None, script: str | None, framework: str, **options: Any
) -> None:
    """Write an app, its contract, a script and a test into DIR, and try it. No file is ever overwritten."""
    known = {adapter.name: adapter for adapter in adapters() if has_template(adapter)}
    adapter = known.get(framework.replace("_", "-"))
    if adapter is None:
        raise RolecallError(f"unknown framework {framework}; {nearest(framework, known)}")
    if contract and not app:
        if options["arguments"] or options["input"]:
            raise click.UsageError("only an app takes arguments and --input; they go with --from")
        sys.exit(_from_contract(Path(folder), contract, script, adapter))
    if contract or not app:
        raise click.UsageError("give --from APP or --contract FILE, and not both")
    if script:
        raise click.UsageError("--script goes with --contract; with --from, the script is made from the app")
    sys.exit(_from_app(Path(folder), app, adapter, options))


def _from_contract(folder: Path, contract: str, script: str | None, adapter: Adapter) -> int:
    loaded = Contract.load(contract)
    files, notes = contract_project(loaded, script or beside([Path(contract).parent], "script"), adapter)
    create_files(folder, files)
    _say_written(folder, files, " --guard" if loaded._spec.approvals else "")
    for note in dict.fromkeys(notes):
        click.echo(f"warning: {one_line(note)}")
    if lacking := _why_not_runnable(adapter):
        click.echo(f"warning: it was not run, since {lacking}")
        return 0
    return 0 if _passes(folder, loaded) else 1


def _from_app(folder: Path, app: str, adapter: Adapter, options: dict[str, Any]) -> int:
    deadline, lacking = deadline_after(options["time_limit"]), _why_not_runnable(adapter)
    job = job_of(app, "old", options["arguments"], options)
    check_absent(folder, ("app.py", "tools.py", "contract.yaml", "script.yaml"))
    with ExitStack() as stack:
        old = survey_side(stack, job, "old", deadline, SURVEY_SHARES[0], options)
        if not old.is_complete:
            raise RolecallError(f"{app}: the search was cut short, so a port would lack a part; raise --time-limit")
        team = LearntTeam(old)
        plan = team.blueprint()
        files = project(plan, adapter) | ({"tools.py": team.tools.source} if team.tools else {})
        create_files(folder, files)
        found = None if lacking else _compared(stack, old, folder, plan, deadline, options)
    if found:
        add_todos(plan, found.differences)
    code = project(plan, adapter)["app.py"]
    write_text(folder / "app.py", code)  # replaces the one that was written a moment ago
    others = contract_and_script(old, found.sides if found else None)
    create_files(folder, others)
    _say_written(folder, files | others, " -- REQUEST" if _needs_argument(plan) else "")
    todos = [("app.py", todo) for todo in todos_in(code)]
    if team.tools:
        todos += [("tools.py", todo) for todo in team.tools.todos]
    for file, todo in dict.fromkeys(todos):
        click.echo(f"{one_line(str(folder / file))}: {click.style('TODO', fg='red', bold=True)}: {one_line(todo)}")
    if found:
        for line in (*reach_lines(found), f"Compared with {one_line(app)}: {summary_line(found)}"):
            click.echo(line)
    elif lacking:
        complain(f"it was not compared with {app}, since {lacking}")
    if todos:
        return 1
    return 0 if found and found.is_complete else 2


def _needs_argument(plan: Blueprint) -> bool:
    """Whether the port takes its request from the command line."""
    return plan.request is None and plan.asks_for_request is None


def _compared(
    stack: ExitStack, old: Survey, folder: Path, plan: Blueprint, deadline: float, options: dict[str, Any]
) -> Comparison | None:
    """None, with a TODO, if the port does not run. It takes as its argument what the old app takes in any way."""
    app = old.pool.job.app
    request = (app.inputs[:1] or app.arguments[-1:]) if _needs_argument(plan) else ()
    job = job_for(str(folder / "app.py"), False, request, options | {"input": ()})
    try:
        new = survey_side(stack, job, "new", deadline, SURVEY_SHARES[1], options)
    except RolecallError as error:
        plan.todos.append(hide(str(error)))
        return None
    aliases = {role.name: [role.identifier] for role in plan.roles}  # a framework may take only an ASCII name
    return compare(Sides((old, new), ("the original", "the port"), RoleNames(aliases)))


def _say_written(folder: Path, files: dict[str, str], options: str) -> None:
    click.echo(one_line(f"Wrote {', '.join(files)} in {folder}. Try it: rolecall run {folder / 'app.py'}{options}"))


def _why_not_runnable(adapter: Adapter) -> str | None:
    for needed in map(Requirement, filter(None, (adapter.distribution, adapter.port_needs))):
        found = next((each.version for each in metadata.distributions(name=needed.name)), None)
        if found is None:
            return f"{needed} is not installed"
        if not needed.specifier.contains(found, prereleases=True):
            return f"it needs {needed}, and {needed.name} {found} is installed"
    return None


def _passes(folder: Path, original: Contract) -> bool:
    try:
        contract = Contract.load(folder / "contract.yaml")
    except RolecallError:  # it names a file that was not copied, as a warning has said
        contract = original
    script, guard = load_script(folder / "script.yaml"), bool(contract._spec.approvals)
    job = Job(
        App("app.py", folder=str(folder)),
        Replies(script),
        Checking(contract, guard),
        access=Access(isolate=True),
        reporting=Reporting(silent=True),
        timeout=OFFLINE_TIMEOUT,
    )
    failed = [pair for pair in judge(launch(job), contract, str(folder / "app.py")) if not pair[1].passed]
    for run, verdict in failed:
        click.echo(
            terminal.report(run, verdict, contract) + (f"\n   {one_line(verdict.error)}" if verdict.error else "")
        )
    click.echo(f"On the path that its script takes, it {'fails' if failed else 'passes'} its contract.")
    return not failed
