"""`rolecall audit`."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from rolecall._internal import yaml_files
from rolecall._internal.cli.app import app_arguments, locate
from rolecall._internal.cli.ci_reports import CiReports, ci_options
from rolecall._internal.cli.common import complain, html_option, json_option, print_json
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs
from rolecall._internal.cli.saved_scripts import ScriptFolder, script_names
from rolecall._internal.cli.searching import command_for, deadline_after, job_for, search, search_options
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fits
from rolecall._internal.report.findings import LocatedFinding, finding_lines, search_lines
from rolecall._internal.report.text import plural
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.baseline import Baseline
from rolecall._internal.search.checks import all_checks, unknown_code
from rolecall._internal.search.comments import Comments
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.scripts import script_of
from rolecall._internal.search.identity import Identities
from rolecall.redact import _Redactor
from rolecall.verdict import Finding

_CUT_SHORT = "the search was cut short, so it shows nothing of the rest; raise --time-limit"


@click.command(cls=ReportingCommand, short_help="Find faults in an app, with no contract, script or key.")
@app_arguments
@click.option("--out", metavar="DIR", help="Write a script for each finding, with which `run` shows it.")
@click.option("--ignore", multiple=True, metavar="CODE[:ROLE]", help="Leave such findings out.")
@click.option("--baseline", metavar="FILE", help="The findings that are known, and fail nothing.")
@click.option("--update-baseline", is_flag=True, help="Write the present findings to the baseline.")
@search_options
@ci_options
@html_option
@json_option
def audit(
    words: tuple[str, ...], module: str | None, out: str | None, html: str | None, as_json: bool, **options: Any
) -> None:
    """Run the app many times on made-up replies, follow where each text goes, and list the faults."""
    deadline = deadline_after(options["time_limit"])
    app, arguments, folders = locate(words, module)
    if cause := unknown_code(options["ignore"]):
        raise RolecallError(f"--ignore: {cause}")
    if options["update_baseline"] and not options["baseline"]:
        raise RolecallError("--update-baseline needs a file: give --baseline, or set baseline under [tool.rolecall]")
    baseline = Baseline(options["baseline"], app, bool(module)) if options["baseline"] else None
    inputs, reports = [None if module else app, *arguments], CiReports.of(options, as_json)
    outputs = {"html": html, **reports.files}
    if options["update_baseline"]:
        outputs["baseline"] = options["baseline"]
    else:
        inputs.append(options["baseline"])
    check_outputs(lambda: inputs, None, **outputs)
    folder = ScriptFolder(out, [*inputs, *outputs.values()]) if out else None
    job = job_for(app, bool(module), arguments, options)
    pool, found = search(job, deadline, options["jobs"], options["seed"])
    kept, left_out = _sort_out(found, job.app.name, folders[-1], options["ignore"])
    if baseline:
        _compare(baseline, found, list(kept.values()), left_out, options["update_baseline"])
    names = {each.code: script_names(each.code) for each in kept}
    located = [_located(finding, each, pool, folder, names[each.code]) for each, finding in kept.items()]
    located.sort(key=lambda each: each.finding.known)
    (_print_json if as_json else _print)(found, located)
    if html:
        from rolecall._internal.report.html.audit import write_audit

        write_audit(html, job.app.name, found, located)
    findings = [each.finding for each in located]
    reports.write_search(findings, job.app.name, None if found.is_complete else _CUT_SHORT, _Redactor(()))
    if not all(each.known for each in findings):
        sys.exit(1)
    if not found.is_complete:
        complain(_CUT_SHORT)
        sys.exit(2)


def _sort_out(
    found: Audit, app: str, app_folder: Path, ignore: tuple[str, ...]
) -> tuple[dict[SearchFinding, Finding], list[Finding]]:
    """The findings to report, and those that an option or a comment leaves out."""
    comments = Comments(found.corpus.code)
    identities = Identities(found.corpus.code, comments, app, app_folder)
    ignored = [(code, role or "*") for code, _, role in (each.partition(":") for each in ignore)]
    kept, left_out = {}, dict[str, list[Finding]]()
    for each in found.findings:
        finding = identities.finding(each)
        if comments.ignores(each):
            left_out.setdefault("comments", []).append(finding)
        elif any(each.code == code and fits(role, each.role) for code, role in ignored):
            left_out.setdefault("--ignore", []).append(finding)
        else:
            kept[each] = finding
    found.notes += [f"{what} left out {plural(len(some), 'finding')}" for what, some in left_out.items()]
    found.notes += comments.notes(os.path.realpath(os.curdir), found.is_complete)
    return kept, [finding for some in left_out.values() for finding in some]


def _compare(baseline: Baseline, found: Audit, findings: list[Finding], left_out: list[Finding], update: bool) -> None:
    """Marks the known findings."""
    for finding in findings:
        finding.known = baseline.knows(finding)
    if update:
        baseline.update(found, findings)
        found.notes.append(f"wrote {plural(len(findings), 'finding')} to {baseline.path}")
        for finding in findings:
            finding.known = True
    found.notes += baseline.notes(found, findings, left_out)


def _located(
    finding: Finding, found: SearchFinding, pool: Pool, folder: ScriptFolder | None, names: Iterator[str]
) -> LocatedFinding:
    job = pool.job_for(found.shown_by.plan)
    if folder:
        heading = f"{finding.code}: {_Redactor(()).text(finding.message)}"
        script = folder.save(names, [heading], yaml_files.dump(script_of(found.shown_by)))
    else:
        script = next(names)
    options = ["--script", script]
    if all_checks()[finding.code].shows_in_prompts:
        options += ["--prompts", "--html", f"{os.path.splitext(script)[0]}.html"]
    return LocatedFinding(finding, found, script, folder is not None, command_for(job, "run", *options))


def _print_json(found: Audit, findings: list[LocatedFinding]) -> None:
    for finding, _, script, is_saved, command in findings:
        line = finding.model_dump(exclude={"turn", "value"}) | {"fix": finding.fix, "known": finding.known}
        print_json(json.dumps(line | ({"script": script, "command": command} if is_saved else {})))
    coverage = found.coverage.summary()
    summary = {"coverage": coverage, "notes": found.notes, "tries": found.tries, "complete": found.is_complete}
    print_json(json.dumps(summary))


def _print(found: Audit, findings: list[LocatedFinding]) -> None:
    for each in findings:
        click.echo("\n".join(finding_lines(each)))
        if not each.finding.known or each is findings[-1]:
            click.echo()
    for line in search_lines(found):
        click.echo(line)
    new = [each for each in findings if not each.finding.known]
    count = plural(len(new), "finding")
    if known := len(findings) - len(new):
        count = f"{plural(len(new), 'new finding')} and {known:,} known"
    hint = " With --out DIR, each gets a script that shows it." if new and not new[0].is_saved else ""
    click.echo(f"{count} in {found.tries} {'try' if found.tries == 1 else 'tries'}.{hint}")
