"""`rolecall port`."""

from pathlib import Path

import click

from rolecall._internal.cli.app import beside
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import create_files
from rolecall._internal.names import nearest
from rolecall._internal.report.text import one_line
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.scaffold.port import project


@click.command(short_help="Write a native project for a contract.")
@click.argument("folder", metavar="DIR")
@click.option("--contract", required=True, metavar="FILE")
@click.option("--script", metavar="FILE", help="Default: script.yaml beside the contract, or else a made-up one.")
@click.option("--to", "framework", required=True, metavar="FRAMEWORK")
def port(folder: str, contract: str, script: str | None, framework: str) -> None:
    """Write an app, its contract, a script and a test into DIR. No file is ever overwritten."""
    known = {adapter.name: adapter for adapter in adapters()}
    adapter = known.get(framework.replace("_", "-"))
    if adapter is None:
        raise RolecallError(f"unknown framework {framework}; {nearest(framework, known)}")
    files, notes = project(Contract.load(contract), script or beside([Path(contract).parent], "script"), adapter)
    create_files(Path(folder), files)
    click.echo(f"Wrote {', '.join(files)} in {folder}. Try it: rolecall run {Path(folder, 'app.py')}")
    for note in notes:
        click.echo(f"Note: {one_line(note)}.")
