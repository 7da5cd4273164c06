"""`rolecall compare`."""

import itertools
import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

from rolecall._internal import yaml_files
from rolecall._internal.cli.app import app_inputs
from rolecall._internal.cli.ci_reports import CiReports, ci_options
from rolecall._internal.cli.common import complain, html_option, json_option, print_json
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs, load_contract
from rolecall._internal.cli.saved_scripts import ScriptFolder, script_names
from rolecall._internal.cli.searching import command_for, deadline_after, job_for, open_pool, search_options
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import nearest
from rolecall._internal.report.differences import ShownDifference, difference_lines, reach_lines, summary_line
from rolecall._internal.report.text import plural
from rolecall._internal.runner.job import Job
from rolecall._internal.search.compare import comparison
from rolecall._internal.search.compare.difference import KINDS, Difference
from rolecall._internal.search.compare.pairs import Sides
from rolecall._internal.search.describe.survey import Survey, survey
from rolecall._internal.search.engine.scripts import script_for_both
from rolecall.redact import _Redactor
from rolecall.verdict import Finding

_MODULE = re.compile(r"[\w.]+(:[\w.]+)?")
_CUT_SHORT = "the search was cut short, so it is no match; raise --time-limit"
SURVEY_SHARES = (0.35, 0.55)  # of the time that is left, for the old app and then the new. The rest is for replaying.


@click.command(cls=ReportingCommand, short_help="Find where two apps differ, on any frameworks.")
@click.argument("old", metavar="OLD")
@click.argument("new", metavar="NEW")
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@app_inputs
@click.option("--contract", metavar="FILE", help="For its aliases, where the apps name a role differently.")
@click.option(
    "--out", metavar="DIR", help="Write a script for each difference in behaviour, with which `run` shows it."
)
@click.option("--ignore", multiple=True, metavar="KIND[:ROLE]", help=f"Accept such differences: {', '.join(KINDS)}.")
@partial(search_options, seconds=240)
@ci_options
@html_option
@json_option
def compare(old: str, new: str, arguments: tuple[str, ...], html: str | None, as_json: bool, **options: Any) -> None:
    """Play each app's tries on the other, and list where they differ in what they do or give their roles.

    Each app is a file, a folder, or MODULE[:NAME]. Both get the same input and arguments.
    """
    deadline = deadline_after(options["time_limit"])
    jobs = [job_of(app, side, arguments, options) for app, side in ((old, "old"), (new, "new"))]
    role_names = load_contract(options["contract"])._role_names if options["contract"] else RoleNames({})
    is_ignored = _ignoring(options["ignore"], role_names)
    inputs = [old, new, options["contract"], *arguments]
    reports = CiReports.of(options, as_json)
    check_outputs(lambda: inputs, None, html=html, **reports.files)
    folder = ScriptFolder(options["out"], [*inputs, html, *reports.files.values()]) if options["out"] else None
    with ExitStack() as stack:
        surveys = [
            survey_side(stack, job, side, deadline, share, options)
            for job, side, share in zip(jobs, ("old", "new"), SURVEY_SHARES, strict=True)
        ]
        found = comparison.compare(Sides((surveys[0], surveys[1]), (old, new), role_names), is_ignored)
    if found.ignored:
        found.notes.append(f"--ignore left out {plural(found.ignored, 'difference')}")
    names = script_names("behaviour")
    numbers = defaultdict[tuple[str, str], Iterator[int]](itertools.count)
    findings = [each.finding(next(numbers[each.kind, each.role])) for each in found.differences]
    shown = [_shown(finding, each, folder, names) for finding, each in zip(findings, found.differences, strict=True)]
    (_print_json if as_json else _print)(found, shown)
    if html:
        from rolecall._internal.report.html.compare import write_comparison

        write_comparison(html, found, shown)
    reports.write_search(findings, new, None if found.is_complete else _CUT_SHORT, _Redactor(()))
    if shown:
        sys.exit(1)
    if not found.is_complete:
        complain(_CUT_SHORT)
        sys.exit(2)


def job_of(app: str, side: str, arguments: tuple[str, ...], options: dict[str, Any]) -> Job:
    is_module = not os.path.exists(app)
    if is_module and (not _MODULE.fullmatch(app) or app.endswith((".py", ".ipynb"))):
        raise RolecallError(f"the {side} app, {app}: no such file")
    return job_for(app, is_module, arguments, options)


def survey_side(
    stack: ExitStack, job: Job, side: str, deadline: float, share: float, options: dict[str, Any]
) -> Survey:
    """Within that share of the time that is left. Its pool stays open until the stack closes."""
    pool = stack.enter_context(open_pool(job, deadline, options["jobs"], keeps_requests=True))
    pool.until = time.time() + (deadline - time.time()) * share
    try:
        found = survey(pool, options["seed"], with_troubles=True)
    except RolecallError as error:
        raise RolecallError(f"the {side} app, {job.app.name}, cannot be run: {error}") from None
    pool.until = deadline
    return found


def _ignoring(given: tuple[str, ...], role_names: RoleNames) -> Callable[[str, str], bool]:
    pairs = [(kind, role) for kind, _, role in (each.partition(":") for each in given)]
    for kind, _ in pairs:
        if kind not in KINDS:
            raise RolecallError(f"--ignore: there is no kind {kind}; {nearest(kind, KINDS)}")
    return lambda kind, role: any(kind == one and (not who or role_names.means(who, role)) for one, who in pairs)


def _shown(
    finding: Finding, difference: Difference, folder: ScriptFolder | None, names: Iterator[str]
) -> ShownDifference:
    if difference.kind != "behaviour":
        return ShownDifference(finding, difference, None)
    pair = difference.pair
    if folder:
        heading = _Redactor(()).text(difference.message)
        script = folder.save(names, [heading], yaml_files.dump(script_for_both(*pair.tries)))
    else:
        script = next(names)
    jobs = (found.pool.job_for(each.plan) for found, each in zip(pair.sides.surveys, pair.tries, strict=True))
    commands = tuple(command_for(job, "run", "--script", script) for job in jobs)
    return ShownDifference(finding, difference, script, folder is not None, commands)


def _print_json(found: comparison.Comparison, shown: list[ShownDifference]) -> None:
    for finding, difference, script, is_saved, commands in shown:
        line = {"kind": difference.kind, "roles": difference.roles} | finding.model_dump(exclude={"turn", "value"})
        print_json(json.dumps(line | ({"script": script, "commands": commands} if is_saved else {})))
    coverage = {side: each.coverage.summary() for side, each in zip(("old", "new"), found.sides.surveys, strict=True)}
    summary = {"coverage": coverage, "notes": found.notes, "tries": len(found.pairs), "complete": found.is_complete}
    print_json(json.dumps(summary))


def _print(found: comparison.Comparison, shown: list[ShownDifference]) -> None:
    for each in shown:
        click.echo("\n".join(difference_lines(each)) + "\n")
    for line in reach_lines(found):
        click.echo(line)
    lacks_script = any(each.script and not each.is_saved for each in shown)
    click.echo(
        summary_line(found) + (" With --out DIR, one in behaviour gets a script that shows it." if lacks_script else "")
    )
