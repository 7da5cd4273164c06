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
from rolecall._internal.cli.common import complain, html_option, json_option, print_json
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs
from rolecall._internal.cli.saved_scripts import ScriptFolder
from rolecall._internal.cli.searching import command_for, deadline_after, job_for, search, search_options
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fits, nearest
from rolecall._internal.report.findings import LocatedFinding, finding_lines, search_lines
from rolecall._internal.report.text import plural
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.checks import all_checks
from rolecall._internal.search.engine.finding import Finding
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.scripts import script_of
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
    """Run the app many times on made-up replies, follow where each text goes, and list the faults."""
    deadline = deadline_after(options["time_limit"])
    app, arguments, _ = locate(words, module)
    ignored = [(code, role or "*") for code, _, role in (each.partition(":") for each in options["ignore"])]
    if unknown := next((code for code, _ in ignored if code not in all_checks()), None):
        raise RolecallError(f"--ignore: there is no code {unknown}; {nearest(unknown, all_checks())}")
    inputs = [None if module else app, *arguments]
    check_outputs(lambda: inputs, html=html)
    folder = ScriptFolder(out, [*inputs, html]) if out else None
    job = job_for(app, bool(module), arguments, options)
    pool, found = search(job, deadline, options["jobs"], options["seed"])
    kept = [
        each
        for each in found.findings
        if not any(each.code == code and fits(role, each.role) for code, role in ignored)
    ]
    if len(kept) < len(found.findings):
        found.notes.append(f"--ignore left out {plural(len(found.findings) - len(kept), 'finding')}")
    names = {finding.code: _script_names(finding.code) for finding in kept}
    located = [_located(each, pool, folder, names[each.code]) for each in kept]
    (_print_json if as_json else _print)(found, located)
    if html:
        from rolecall._internal.report.html.audit import write_audit

        write_audit(html, job.app.name, found, located)
    if not (kept or found.is_complete):
        complain("the search was cut short, so it shows nothing of the rest; raise --time-limit")
    sys.exit(1 if kept else 0 if found.is_complete else 2)


def _script_names(code: str) -> Iterator[str]:
    yield f"{code}.yaml"
    yield from (f"{code}-{number}.yaml" for number in itertools.count(2))


def _located(finding: Finding, pool: Pool, folder: ScriptFolder | None, names: Iterator[str]) -> LocatedFinding:
    job = pool.job_for(finding.shown_by.plan)
    where = finding.site.shown(os.path.realpath(job.app.folder or "")) if finding.site else job.app.name
    if folder:
        heading = f"{finding.code}: {_Redactor(()).text(finding.message)}"
        script = folder.save(names, [heading], yaml_files.dump(script_of(finding.shown_by)))
    else:
        script = next(names)
    page = ["--prompts", "--html", f"{os.path.splitext(script)[0]}.html"]
    options = ["--script", script, *(page if all_checks()[finding.code].shows_in_prompts else ())]
    return LocatedFinding(finding, where, script, folder is not None, command_for(job, "run", *options))


def _print_json(found: Audit, findings: list[LocatedFinding]) -> None:
    for finding, where, script, is_saved, command in findings:
        line = {"code": finding.code, "message": finding.message, "role": finding.role, "where": where}
        print_json(
            json.dumps(line | {"fix": finding.fix} | ({"script": script, "command": command} if is_saved else {}))
        )
    coverage = found.coverage.summary()
    summary = {"coverage": coverage, "notes": found.notes, "tries": found.tries, "complete": found.is_complete}
    print_json(json.dumps(summary))


def _print(found: Audit, findings: list[LocatedFinding]) -> None:
    for each in findings:
        click.echo("\n".join(finding_lines(each)) + "\n")
    for line in search_lines(found):
        click.echo(line)
    hint = " With --out DIR, each gets a script that shows it." if findings and not findings[0].is_saved else ""
    click.echo(f"{plural(len(findings), 'finding')} in {found.tries} {'try' if found.tries == 1 else 'tries'}.{hint}")
