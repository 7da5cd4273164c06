"""`rolecall port`."""

import sys
from importlib import metadata
from pathlib import Path

import click
from packaging.requirements import Requirement

from rolecall._internal.backends.script import load_script
from rolecall._internal.cli.app import beside
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import create_files
from rolecall._internal.kit.adapter import Adapter
from rolecall._internal.names import nearest
from rolecall._internal.report import terminal
from rolecall._internal.report.text import one_line
from rolecall._internal.runner.job import OFFLINE_TIMEOUT, Access, App, Checking, Job, Replies, Reporting
from rolecall._internal.runner.judge import judge
from rolecall._internal.runner.launch import launch
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.scaffold.contract_project import contract_project
from rolecall._internal.scaffold.port import has_template


@click.command(short_help="Write a native project for a contract.")
@click.argument("folder", metavar="DIR")
@click.option("--contract", required=True, metavar="FILE", help="The contract to write an app for.")
@click.option("--script", metavar="FILE", help="Default: script.yaml beside the contract, or else a made-up one.")
@click.option(
    "--to", "framework", required=True, metavar="FRAMEWORK", help="agent-framework, autogen, crewai or langgraph."
)
def port(folder: str, contract: str, script: str | None, framework: str) -> None:
    """Write an app, its contract, a script and a test into DIR, and run it. No file is ever overwritten."""
    known = {adapter.name: adapter for adapter in adapters() if has_template(adapter)}
    adapter = known.get(framework.replace("_", "-"))
    if adapter is None:
        raise RolecallError(f"unknown framework {framework}; {nearest(framework, known)}")
    loaded = Contract.load(contract)
    files, notes = contract_project(loaded, script or beside([Path(contract).parent], "script"), adapter)
    create_files(Path(folder), files)
    guard = " --guard" * bool(loaded._spec.approvals)
    click.echo(one_line(f"Wrote {', '.join(files)} in {folder}. Try it: rolecall run {Path(folder, 'app.py')}{guard}"))
    for note in dict.fromkeys(notes):
        click.echo(f"warning: {one_line(note)}")
    sys.exit(0 if _passes(Path(folder), loaded, adapter) else 1)


def _passes(folder: Path, original: Contract, adapter: Adapter) -> bool:
    for needed in map(Requirement, filter(None, (adapter.distribution, adapter.port_needs))):
        found = next((each.version for each in metadata.distributions(name=needed.name)), None)
        if found is None:
            click.echo(f"warning: it was not run, since {needed} is not installed")
            return True
        if not needed.specifier.contains(found, prereleases=True):
            click.echo(f"warning: it was not run, since it needs {needed}, and {needed.name} {found} is installed")
            return True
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
