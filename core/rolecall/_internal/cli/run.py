"""`rolecall run`."""

import os
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click

from rolecall._internal.backends.script_file import load_script, load_with_files
from rolecall._internal.backends.script_model import ScriptSpec
from rolecall._internal.cli.app import app_options, beside, locate, not_found
from rolecall._internal.cli.ci_reports import CiReports, ci_options
from rolecall._internal.cli.common import SECONDS, html_option, json_option
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs, load_contract
from rolecall._internal.cli.results import present
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import identity
from rolecall._internal.runner.causes import with_attempts
from rolecall._internal.runner.job import OFFLINE_TIMEOUT, Access, App, Checking, Job, Owners, Replies, Reporting
from rolecall._internal.runner.launch import launch
from rolecall._internal.runner.restarts import next_start
from rolecall._internal.runner.result import Result
from rolecall._internal.runtime.conversation import thread_name


@click.command(cls=ReportingCommand, short_help="Run an app, unmodified, against a contract.")
@app_options
@click.option("--second-session", metavar="TEXT-OR-JSON", help="What another user then sends to a web app or a page.")
@click.option(
    "--script",
    "scripts",
    multiple=True,
    metavar="FILE-OR-DIR",
    help="The model's replies. Default: script.yaml beside the app. With several, each gets a verdict.",
)
@click.option("--reference", is_flag=True, help="No app: the contract's order, spoken from the script.")
@click.option("--replay", metavar="FILE", help="Answer from a recording. With --live, send only what it lacks.")
@click.option("--replay-tools", is_flag=True, help="With --replay: answer for the tools too, so that none executes.")
@click.option("--live", is_flag=True, help="Use the app's own provider.")
@click.option("--record", metavar="FILE", help="With --live: write a recording.")
@click.option("--mask", multiple=True, metavar="PATTERN", help="Text that may vary between equal requests.")
@click.option(
    "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Run N times, and give each finding's rate."
)
@click.option("--out", metavar="FILE", help="Save the Runs, one a line, even if the app then fails.")
@click.option(
    "--prompts", is_flag=True, help="Keep each model call's prompt, even if the contract does not ask about it."
)
@click.option("--store", metavar="PATH-OR-URL", help="Store the Runs, with a journal to resume from.")
@click.option("--redact", multiple=True, metavar="PATTERN", help="More text that must not reach the disk.")
@click.option("--task-id", metavar="TEXT", help="Set on each Run as its task id.")
@click.option("--tenant", metavar="TEXT", help="Set on each Run as its tenant.")
@click.option("--actor", metavar="TEXT", help="Set on each Run as its actor.")
@click.option("--trace-id", metavar="TEXT", help="Set on each Run as its trace id.")
@click.option(
    "--thread", metavar="TEXT", help="Take the Runs as the turns of this conversation. Several --input are one anyway."
)
@click.option("--allow-network", is_flag=True, help="Let tools connect past loopback. Model requests stay inside.")
@click.option("--isolate", is_flag=True, help="Let the app change no file, start no program and reach no service.")
@click.option("--timeout", type=SECONDS, metavar="S", help=f"Default: {OFFLINE_TIMEOUT}, unless --live.")
@ci_options
@html_option
@json_option
def run(
    words: tuple[str, ...],
    module: str | None,
    contract: str | None,
    scripts: tuple[str, ...],
    reference: bool,
    repeat: int,
    out: str | None,
    html: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run an app as it is, answer its model calls from a script, and hold each Run against a contract."""
    scripted = not (options["live"] or options["replay"])
    _check_options(bool(words or module), bool(scripts), reference, repeat, options)
    app: str | None = None
    arguments: tuple[str, ...] = ()
    if reference:
        folders = [Path(contract).parent if contract else Path()]
    else:
        app, arguments, folders = locate(words, module)
    contract = contract or beside(folders, "contract")
    is_suite = len(scripts) > 1 or any(Path(each).is_dir() for each in scripts)
    files = [file for each in scripts for file in _scripts_in(each)]
    if not files:
        files = [beside(folders, "script") if scripted else None]
    no_contract = not_found(folders, "contract")
    if contract is None and (reference or options["guard"]):
        raise RolecallError(no_contract)
    loaded = load_contract(contract) if contract else None
    inputs = [None if module else app, *arguments, contract]
    specs: dict[str | None, ScriptSpec | None] = {None: load_script({}) if scripted else None} if None in files else {}
    for file in dict.fromkeys(filter(None, files)):
        specs[file], read = load_with_files(file)
        inputs += read
    if options["replay"] and identity(options["replay"]) != identity(options["record"] or ""):  # else it is topped up
        inputs.append(options["replay"])
    reports = CiReports.of(options, as_json)
    check_outputs(lambda: inputs, options["store"], out=out, html=html, record=options["record"], **reports.files)
    options["redact"] += tuple(loaded._spec.redact if loaded else ())
    options["timeout"] = options["timeout"] or (None if options["live"] else OFFLINE_TIMEOUT)
    if len(options["input"]) > 1:  # they are the turns of one conversation
        options["thread"] = options["thread"] or f"chat-{os.urandom(4).hex()}"
    reporting = Reporting(wants_maps=is_suite or bool(html), quiet_stdout=as_json)
    started = App(app, bool(module), arguments, options["input"], options["second_session"])
    common, store = _job(started, loaded, reporting, options), options["store"]

    def begin(job: Job) -> Result:
        if store:
            from rolecall._internal.runner.stored import start

            return start(job, store)
        return launch(job)

    def once(script: str | None, number: int) -> Result:
        job = replace(common, replies=replace(common.replies, script=specs[script]))
        if job.owners.thread and len(specs) * repeat > 1:  # each is a conversation of its own
            job = replace(job, owners=replace(job.owners, thread=f"{job.owners.thread}#{number}"))
        result = begin(job)
        while (again := next_start(job, result)) and not (store and result.runs):
            job, result = again, begin(again)
        result.error = result.error and with_attempts(result.error, result)
        if result.error and result.error.startswith("the script "):
            result.error = f"{script or not_found(folders, 'script')}: {result.error}"
        result.source = script if is_suite else None
        return result

    results = (once(file, number) for number, (file, _) in enumerate(product(specs, range(repeat)), 1))
    sys.exit(present(common, results, out, as_json, store, repeat > 1, html, is_suite, no_contract, reports))


def _job(app: App, contract: Contract | None, reporting: Reporting, options: dict[str, Any]) -> Job:
    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names}

    return Job(
        app,
        Replies(**given("replay", "live", "record", "replay_tools", "mask")),
        Checking(contract, **given("guard", "whole", "prompts", "redact")),
        Owners(**given("task_id", "tenant", "actor", "trace_id", "thread")),
        Access(**given("allow_network", "isolate", "allow_service")),
        reporting,
        options["timeout"],
    )


def _scripts_in(given: str) -> list[str | None]:
    if not Path(given).is_dir():
        return [given]
    found = [file for file in sorted(Path(given).iterdir()) if file.suffix.lower() in (".yaml", ".yml", ".json")]
    found = [file for file in found if file.stem != "contract" and not file.name.startswith(".")]
    if not found:
        raise RolecallError(f"{given}: has no script; expected files that end in .yaml, .yml or .json")
    return [str(file) for file in found]


def _check_options(has_app: bool, has_script: bool, reference: bool, repeat: int, options: dict[str, Any]) -> None:
    from rolecall._internal.backends.matching import Matcher
    from rolecall.redact import _Redactor

    if has_script and (options["replay"] or options["live"]):
        raise RolecallError("give only one of --script, --replay and --live, or --replay with --live")
    if options["second_session"] is not None and not options["input"]:
        raise RolecallError("--second-session needs --input, which is what the first session sends")
    if options["replay_tools"] and not options["replay"]:
        raise RolecallError("--replay-tools needs --replay: the results are in a recording")
    if options["record"] and (not options["live"] or repeat > 1):
        raise RolecallError("--record writes down one run of the real provider: it needs --live, and no --repeat")
    if options["allow_service"] and not options["isolate"]:
        raise RolecallError("--allow-service needs --isolate; without that, the app reaches all of this machine")
    if options["isolate"] and options["store"]:
        raise RolecallError(
            "--isolate takes no --store, since a journal would count work that was thrown away as done; "
            "save the Runs with --out, and store them with `rolecall runs import`"
        )
    if reference and (has_app or options["live"] or options["replay"]):
        raise RolecallError("--reference takes no app and no model, only a contract and a script")
    # Each of these raises for a bad value.
    thread_name(options["thread"])
    Matcher(options["mask"])
    _Redactor(options["redact"])
