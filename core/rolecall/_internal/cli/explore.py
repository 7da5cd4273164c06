"""`rolecall explore`."""

import itertools
import json
import math
import shlex
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from rolecall._internal import yaml_files
from rolecall._internal.backends.script_file import load_script, load_with_files
from rolecall._internal.backends.script_model import ScriptSpec, as_written
from rolecall._internal.cli.app import app_options, beside, locate, not_found
from rolecall._internal.cli.ci_reports import CiReports, ci_options
from rolecall._internal.cli.common import SECONDS, html_option, json_option, print_json, worker_options
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs, load_contract
from rolecall._internal.cli.saved_scripts import ScriptFolder
from rolecall._internal.cli.searching import command_for, deadline_after, job_for, search
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.report import terminal
from rolecall._internal.report.html.explore import SavedWeakness, write_exploration
from rolecall._internal.report.progress import Progress
from rolecall._internal.report.text import one_line, plural
from rolecall._internal.runner.job import Checking, Job, Owners, Replies
from rolecall._internal.runner.workers import Workers
from rolecall._internal.runtime.conversation import thread_name
from rolecall._internal.search.engine.pool import Pool
from rolecall._internal.search.engine.scripts import script_of
from rolecall._internal.search.explore.escapes import LISTED, Exploration, Variant, Weakness
from rolecall._internal.search.explore.explorer import COMBINATIONS, Explorer
from rolecall._internal.search.observe.clock import Limits
from rolecall._internal.values import shorten
from rolecall.redact import _Redactor, _ScriptRedactor
from rolecall.verdict import Verdict


@click.command(cls=ReportingCommand, short_help="Find misbehaviour of the model that the app lets through.")
@app_options
@click.option("--script", metavar="FILE", help="A script that passes. Default: script.yaml beside the app.")
@click.option("--out", default="escapes", metavar="DIR", show_default=True, help="For the scripts that reproduce them.")
@click.option("--thread", metavar="TEXT", help="Take the Runs as the turns of one conversation, as `run` does.")
@click.option("--real-tools", is_flag=True, help="Let tools execute.")
@click.option(
    "--max-runs", type=click.IntRange(1), metavar="N", help=f"Default: each change, and {COMBINATIONS} combinations."
)
@click.option("--time-limit", type=SECONDS, metavar="S", help="For all, with start-up.")
@click.option("--timeout", type=SECONDS, default=30, metavar="S", show_default=True, help="For each try.")
@click.option("--seed", type=int, default=0, help="For the combinations.")
@worker_options
@ci_options
@html_option
@json_option
def explore(
    words: tuple[str, ...], module: str | None, out: str, html: str | None, as_json: bool, **options: Any
) -> None:
    """Vary a good script, and save the smallest changes with which the app completes a Run that breaks the contract."""
    deadline = options["time_limit"] and deadline_after(options["time_limit"])
    app, arguments, folders = locate(words, module)
    paths = {name: options[name] or beside(folders, name) or "" for name in ("contract", "script")}
    if not paths["contract"]:
        raise RolecallError(f"{not_found(folders, 'contract')}; `rolecall init` writes one")
    contract = load_contract(paths["contract"])
    inputs = [None if module else app, *arguments, paths["contract"]]
    given_script, script_files = load_with_files(paths["script"]) if paths["script"] else (None, [])
    inputs += script_files
    reports = CiReports.of(options, as_json)
    check_outputs(lambda: inputs, None, html=html, **reports.files)
    folder = ScriptFolder(out, [*inputs, html, *reports.files.values()])
    checking = Checking(contract, options["guard"], options["whole"])
    job = job_for(app, bool(module), arguments, options)
    script = given_script if given_script is not None else _made_up_script(job, contract, options)
    owners = Owners(thread=thread_name(options["thread"]) or ("chat" if len(job.app.inputs) > 1 else None))
    job = replace(job, replies=Replies(script), checking=checking, owners=owners, timeout=options["timeout"])
    with Workers(options["jobs"], options["scheduler"]) as workers:
        limits = Limits(deadline or math.inf, options["timeout"], skip_sleeps=False)
        pool = Pool(job, workers, limits, options["real_tools"])
        found = _explored(pool, options)
    if not found.kinds:
        raise RolecallError("the time was up before any variation had run, so nothing is known; raise --time-limit")
    older, saved = 0, []
    redactor = _ScriptRedactor(contract._spec.redact, as_written(script), is_users_own=bool(paths["script"]))
    for_page = _ScriptRedactor(contract._spec.redact, {}, is_users_own=False)
    for outcome in LISTED:
        names = (f"{outcome}-{number}.yaml" for number in itertools.count(1))
        for each in found.of(outcome):
            replies = script_of(each.worst.shown_by, options["real_tools"])
            path = _save(each.worst, replies, folder, names, redactor)
            _present(each, path, contract, as_json)
            command = _command(pool.job_for(each.worst.shown_by.plan), options["contract"], path, outcome)
            saved.append(SavedWeakness(each, path, yaml_files.dump(for_page.value(replies)), command))
        older += len(list(Path(out).glob(f"{outcome}-*.yaml"))) - len(found.of(outcome))
    if older:
        click.echo(f"{out} also has {plural(older, 'script')} from an earlier exploration.", err=True)
    if html:
        write_exploration(html, app, contract, found, saved)
    escapes = [each for each in saved if each.weakness.worst.code == "escape"]
    verdicts = [each.weakness.worst.verdict.model_copy(update={"source": each.path}) for each in escapes]
    verdicts.append(Verdict(source="the search", status="pass"))
    reports.write_verdicts(verdicts, contract.name, job.app.name, _Redactor(contract._spec.redact))
    sys.stdout.flush()
    click.echo(_tally(found), err=True)
    sys.exit(1 if found.of("escape") else 0)


def _explored(pool: Pool, options: dict[str, Any]) -> Exploration:
    explorer = Explorer(pool, options["real_tools"])
    if taken := explorer.good.result.taken:
        started = f"{taken}, with --input {shlex.quote(pool.job.app.inputs[0])}"
        click.echo(one_line(f"The app runs no team by itself, so Rolecall started {started}."), err=True)
    for note in explorer.notes:
        click.echo(f"note: {one_line(note)}", err=True)
    expected = options["max_runs"] or len(explorer.singles) + COMBINATIONS
    most = sys.maxsize if options["time_limit"] and not options["max_runs"] else expected
    progress = Progress("Exploring", lambda: expected)
    try:
        return explorer.explore(most, options["seed"], progress.advance)
    finally:
        progress.clear()


def _made_up_script(job: Job, contract: Contract, options: dict[str, Any]) -> ScriptSpec:
    """The script of the search's fullest try that keeps the contract."""
    _, found = search(job, time.time() + (options["time_limit"] or 120) / 2, options["jobs"], options["seed"])
    good = found.corpus.best(
        lambda each: (
            each.is_over and each.plan.turns == 1 and all(contract.check(run).passed for run in each.result.runs)
        )
    )
    if good is None:
        raise RolecallError(
            "there is no script.yaml and no --script, and no made-up replies kept the contract; write one"
        )
    return load_script(script_of(good))


def _command(job: Job, contract: str | None, script: str, outcome: str) -> str:
    """The `run` command that does what the try did."""
    options = ["--script", script]
    if contract:
        options += ["--contract", contract]
    if job.checking.guard:
        options.append("--guard")
    if job.checking.whole:
        options.append("--whole")
    if job.owners.thread:
        options += ["--thread", job.owners.thread]
    if outcome == "hang":
        options += ["--timeout", f"{job.timeout:g}"]
    return command_for(job, "run", *options)


def _save(each: Variant, script: Any, folder: ScriptFolder, names: Iterator[str], redactor: _Redactor) -> str:
    """Returns its path."""
    lines = [each.message, *(each.verdict.reasons if each.code == "escape" else [each.verdict.error or ""])]
    return folder.save(names, map(redactor.text, lines), yaml_files.dump(redactor.value(script)))


def _present(weakness: Weakness, path: str, contract: Contract, as_json: bool) -> None:
    each = weakness.worst
    alike = ""
    if weakness.alike:
        alike = f" (and {len(weakness.alike)} alike, of {one_line(', '.join(weakness.entries))})"
    if each.code != "escape":
        error = one_line(shorten(each.verdict.error or "", 160))
        click.echo(f"{each.code}: {one_line(each.message)}{alike}: {error}  {path}", err=True)
    elif as_json:
        fields = {
            "script": path,
            "changes": [change.what for change in each.changes],
            "alike": [other.message for other in weakness.alike],
        }
        print_json(json.dumps(each.verdict.model_dump() | fields))
    else:
        click.echo(f"{click.style('ESCAPE', fg='red', bold=True)} {one_line(each.message)}{alike}  {path}")
        shown = each.verdict.model_copy(update={"warnings": []})
        click.echo(terminal.report(each.run, shown, contract).partition("\n")[2] + "\n")


def _tally(found: Exploration) -> str:
    kinds = ", ".join(f"{kind} {count}" for kind, count in found.kinds.items())
    left = f"\nThe limit left {len(found.untried)} single changes untried." if found.untried else ""
    causes = ", ".join(plural(len(found.of(outcome)), outcome) for outcome in LISTED[:3])
    if dry := found.of("dry"):
        causes += f", {plural(len(dry), 'dry script')}"
    return f"Tried: {kinds}.{left}\n{found.kinds.total()} variations; by cause: {causes}."
