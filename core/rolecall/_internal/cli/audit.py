"""`rolecall audit`."""

import itertools
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from rolecall._internal import yaml_files
from rolecall._internal.cli.app import app_arguments, locate
from rolecall._internal.cli.common import html_option, json_option, print_json
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs
from rolecall._internal.cli.saved_scripts import ScriptFolder
from rolecall._internal.cli.searching import command_for, deadline_after, job_for, search, search_options
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fits, nearest
from rolecall._internal.report.faults import fault_lines, search_lines
from rolecall._internal.report.text import plural
from rolecall._internal.runner.job import Job
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.faults.fault import CODES, Fault
from rolecall._internal.search.scripts import script_of
from rolecall.redact import _Redactor


@click.command(cls=ReportingCommand, short_help="Find faults in an app, with no contract, script or key.")
@app_arguments
@click.option("--out", metavar="DIR", help="Write a script for each finding, with which `run` shows it.")
@click.option("--ignore", multiple=True, metavar="CODE[:ROLE]", help="Leave such findings out.")
@search_options
@html_option
@json_option
def audit(
    words: tuple[str, ...], module: str | None, out: str | None, html: str | None, as_json: bool, **options: Any
) -> None:
    """Run the app many times on made-up replies, and list the faults in how it handles them. No tool executes."""
    deadline = deadline_after(options["time_limit"])
    app, arguments, _ = locate(words, module)
    ignored = [(code, role or "*") for code, _, role in (each.partition(":") for each in options["ignore"])]
    if unknown := next((code for code, _ in ignored if code not in CODES), None):
        raise RolecallError(f"--ignore: there is no code {unknown}; {nearest(unknown, CODES)}")
    inputs = [None if module else app, *arguments]
    check_outputs(lambda: inputs, html=html)
    folder = ScriptFolder(out, [*inputs, html]) if out else None
    job = job_for(app, bool(module), arguments, options)
    job, found = search(job, deadline, options["jobs"], options["seed"])
    kept = [
        each for each in found.faults if not any(each.code == code and fits(role, each.role) for code, role in ignored)
    ]
    if len(kept) < len(found.faults):
        found.notes.append(f"--ignore left out {plural(len(found.faults) - len(kept), 'finding')}")
    found.faults = kept
    names = {fault.code: _script_names(fault.code) for fault in kept}
    paths = [_save(fault, folder, names[fault.code]) if folder else next(names[fault.code]) for fault in kept]
    scripts = [path if out else None for path in paths]
    (_print_json if as_json else _print)(job, found, scripts)
    if html:
        _write_page(html, job, found, paths, bool(out))
    sys.exit(int(bool(kept)))


def _where(job: Job, fault: Fault) -> str:
    return fault.site.shown(os.path.realpath(job.app.folder or "")) if fault.site else job.app.name


def _script_names(code: str) -> Iterator[str]:
    yield f"{code}.yaml"
    yield from (f"{code}-{number}.yaml" for number in itertools.count(2))


def _save(fault: Fault, folder: ScriptFolder, names: Iterator[str]) -> str:
    heading = f"{fault.code}: {_Redactor(()).text(fault.message)}"
    return folder.save(names, [heading], yaml_files.dump(script_of(fault.shown_by)))


def _print_json(job: Job, found: Audit, scripts: list[str | None]) -> None:
    for fault, script in zip(found.faults, scripts, strict=True):
        line = {"code": fault.code, "message": fault.message, "role": fault.role, "where": _where(job, fault)}
        shown = {"script": script, "command": command_for(job, "run", "--script", script)} if script else {}
        print_json(json.dumps(line | {"fix": fault.fix} | shown))
    coverage = {
        part: {"reached": found.coverage.reached(part), "missed": found.coverage.missed(part)}
        for part in ("roles", "tools", "routes")
    }
    print_json(json.dumps({"coverage": coverage, "notes": found.notes, "tries": found.tries}))


def _print(job: Job, found: Audit, scripts: list[str | None]) -> None:
    for fault, script in zip(found.faults, scripts, strict=True):
        command = script and command_for(job, "run", "--script", script)
        click.echo("\n".join(fault_lines(fault, _where(job, fault), command)) + "\n")
    for line in search_lines(found):
        click.echo(line)
    hint = " With --out DIR, each gets a script that shows it." * bool(found.faults and not any(scripts))
    click.echo(
        f"{plural(len(found.faults), 'finding')} in {found.tries} {'try' if found.tries == 1 else 'tries'}.{hint}"
    )


def _write_page(path: str, job: Job, found: Audit, scripts: list[str], has_scripts: bool) -> None:
    from rolecall._internal.report.html.audit import LocatedFault, write_audit

    faults = [
        LocatedFault(fault, _where(job, fault), script, command_for(job, "run", "--script", script))
        for fault, script in zip(found.faults, scripts, strict=True)
    ]
    write_audit(path, job.app.name, found, faults, has_scripts)
