"""Prints and saves what came of running an app."""

import os
import shlex
import sys
from collections.abc import Container, Iterable, Sequence

import click

from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.cli.ci_reports import CiReports
from rolecall._internal.cli.common import complain, exit_status, print_json
from rolecall._internal.cli.outputs import RUNS
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import is_stream, write_output
from rolecall._internal.report import terminal
from rolecall._internal.report.coverage import coverage_lines
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.judge import judge
from rolecall._internal.runner.result import INTERRUPTED, Result
from rolecall._internal.store.address import public
from rolecall.redact import _Redactor
from rolecall.run import Run
from rolecall.verdict import Verdict


def present(
    job: Job,
    results: Iterable[Result],
    out: str | None,
    as_json: bool,
    store: str | None,
    repeated: bool = False,
    html: str | None = None,
    is_suite: bool = False,
    no_contract: str = "the app was started without a contract",
    reports: CiReports | None = None,
) -> int:
    """Returns the exit status. A Run is judged as it was, and redacted only on its way to the disk."""
    contract = job.checking.contract or Contract.load({"name": "no contract"})
    judged: list[tuple[Run | None, Verdict]] = []
    graph = TeamGraph()
    for result in results:
        if job.reporting.wants_maps:
            graph.take(result.runs, result.maps, contract)
        for run, verdict in judge(result, contract, result.source or job.app.name):
            # Without a contract, the transcript is still shown.
            if job.checking.contract is None and verdict.status in ("pass", "fail"):
                verdict.status, verdict.error = "error", f"nothing was judged: {no_contract}"
            if is_suite:
                graph.coverage.take_rules(contract, verdict)
            if as_json:
                print_json(verdict.model_dump_json())
            elif run:
                click.echo(terminal.report(run, _without(verdict, contract._never_applied), contract))
            judged.append((run, verdict))
        sys.stdout.flush()
        if result.error == INTERRUPTED.detail:
            break
    verdicts = [verdict for _, verdict in judged]
    lines = [*coverage_lines(graph.coverage)] if is_suite else []
    if not as_json:
        lines += map(terminal.warning, _never_applied(verdicts, contract))
    if repeated:
        from rolecall._internal.report.columns import rates

        lines += rates(verdicts)
    for run, verdict in judged:
        if run and verdict.status == "waiting" and store:
            lines += _how_to_go_on(run.id, store)
    for line in lines:
        click.echo(line, err=as_json)
    if out:
        _save_runs(out, judged, job.checking.redact)
    patterns = [*contract._spec.redact, *job.checking.redact]
    if html:
        from rolecall._internal.report.html.encoder import Encoder
        from rolecall._internal.report.html.verdicts import verdict_item, write_verdicts

        encoder = Encoder(patterns)
        items = (verdict_item(run, verdict, contract, encoder) for run, verdict in judged)
        write_verdicts(html, "run", contract, encoder, items, graph)
    if reports:
        reports.write_verdicts(verdicts, contract.name, job.app.name, _Redactor(patterns))
    for error in dict.fromkeys(verdict.error for verdict in verdicts if verdict.error):
        complain(error)
    return exit_status(verdict.status for verdict in verdicts)


def _save_runs(out: str, judged: list[tuple[Run | None, Verdict]], patterns: Sequence[str]) -> None:
    if any(run and (run.events or not verdict.error) for run, verdict in judged):
        redactor = _Redactor(patterns)
        write_output(out, RUNS, (f"{redactor.run(run).model_dump_json()}\n" for run, _ in judged if run))
    elif os.path.exists(out) and not is_stream(out):
        complain(f"{out}: not renewed, since no team got under way; what it holds is from before")


def _without(verdict: Verdict, warnings: Container[str]) -> Verdict:
    return verdict.model_copy(update={"warnings": [each for each in verdict.warnings if each not in warnings]})


def _never_applied(verdicts: list[Verdict], contract: Contract) -> list[str]:
    """The warnings of the rules that applied in none of the Runs."""
    judged = [verdict for verdict in verdicts if verdict.status in ("pass", "fail")]
    return [each for each in contract._never_applied if judged and all(each in verdict.warnings for verdict in judged)]


def _how_to_go_on(run: str, address: str) -> list[str]:
    """Each decision names its call, so that a line from the shell's history cannot decide a later one."""
    from rolecall._internal.store.store import RunStore

    try:
        calls = RunStore(address).get(run).waiting
    except RolecallError:  # it waits in a store of the app's own, or this one has gone down
        return []
    store = f"--store {shlex.quote(public(address))}"
    lines = []
    for call in calls:
        more = "" if call["for"] == "approval" else " (--result TEXT | --again)"
        lines.append(f"To go on: rolecall runs approve {run} --call {call['call']}{more} --by NAME {store}")
    return [*lines, f"     then: rolecall runs resume {run} {store}"]
