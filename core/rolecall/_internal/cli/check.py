"""`rolecall check`."""

import gc
import io
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO, Any

import click

from rolecall._internal.analysis.checking import SHARE_BYTES, shares, spread
from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.analysis.turns import with_turns_judged
from rolecall._internal.cli.ci_reports import CiReports, ci_options
from rolecall._internal.cli.common import complain, exit_status, html_option, json_option, print_json, worker_options
from rolecall._internal.cli.outputs import ReportingCommand, check_outputs, files_at, load_contract
from rolecall._internal.contract.contract import Contract
from rolecall._internal.readers.sources import size_of
from rolecall._internal.report import terminal
from rolecall._internal.report.batch import Batch, is_better_to_show
from rolecall._internal.report.finding_log import FindingLog
from rolecall._internal.report.html.encoder import Encoder
from rolecall._internal.report.progress import Progress
from rolecall._internal.report.summary import Summary
from rolecall._internal.secrets.printing import hide_variables
from rolecall.run import Run
from rolecall.verdict import Verdict


@click.command(cls=ReportingCommand, short_help="Hold saved runs against a contract.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--contract", required=True, metavar="FILE", help="The contract to judge the Runs by.")
@ci_options
@html_option
@worker_options
@json_option
def check(paths: tuple[str, ...], contract: str, html: str | None, as_json: bool, **options: Any) -> None:
    """Give a verdict for each Run in these files, folders, globs or stores. - is standard input."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # they would watch every parse, and are slow to look for
    loaded, summary, graph, shown = load_contract(contract), Summary(), TeamGraph(), None
    reports, log = CiReports.of(options, as_json), FindingLog()
    junit, scheduler = reports.junit, options["scheduler"]
    check_outputs(lambda: [contract, *files_at(paths)], None, html=html, **reports.files)
    progress = Progress("Checking", lambda: size_of(paths))
    with ExitStack() as stack:
        stack.callback(progress.clear)
        # Each report begins with totals, so its parts wait in a file, where any number of them take no memory.
        cases, items = (stack.enter_context(_scratch_file(wanted)) for wanted in (junit, html))
        new_batch = partial(Batch, loaded, as_json, bool(junit), bool(html), reports.needs_log)
        for batch in _batches(paths, loaded, new_batch, progress, stack, options["jobs"], scheduler):
            summary.merge(batch.summary)
            log.merge(batch.log)
            if batch.shown and is_better_to_show(batch.shown[1], shown):
                shown = batch.shown
            if batch.lines:
                print_json(b"\n".join(batch.lines))
            for file, parts in ((cases, batch.cases), (items, batch.items)):
                # The workers of a cluster do not have this machine's variables.
                file.writelines(map(hide_variables, parts) if scheduler else parts)
            graph.merge(batch.graph)
            for error in batch.errors:
                progress.clear()
                complain(error)
        encoder = Encoder(loaded._spec.redact)
        if junit:
            from rolecall._internal.report import junit as junit_report

            cases.seek(0)
            junit_report.write(junit, loaded.name, summary.statuses, cases, encoder.redactor)
        if html:
            from rolecall._internal.report.html.verdicts import write_verdicts

            items.seek(0)
            write_verdicts(html, "check", loaded, encoder, items, graph)
    if not as_json and (shown or summary.statuses["waiting"]):
        click.echo("\n".join(_lines(summary, shown, loaded)))
    reports.write_log(log, contract)
    sys.exit(exit_status(summary.statuses))


def _lines(summary: Summary, shown: tuple[Run, Verdict] | None, contract: Contract) -> list[str]:
    """One Run in full. Of many, the first that fails and then the summary, which has the warnings of all."""
    if shown and summary.statuses.total() == 1:
        return [terminal.report(*shown, contract), *terminal.notes(contract)]
    lines = list(summary.lines(contract))
    if shown and shown[1].findings:
        return [terminal.report(shown[0], shown[1].model_copy(update={"warnings": []}), contract), "", *lines]
    return lines


def _scratch_file(wanted: str | None) -> IO[str]:
    if not wanted:
        return io.StringIO()
    from tempfile import TemporaryFile

    return TemporaryFile("w+", encoding="utf-8")


def _batches(
    paths: tuple[str, ...],
    contract: Contract,
    new_batch: Any,
    progress: Progress,
    stack: ExitStack,
    jobs: int | None,
    scheduler: str | None,
) -> Iterator[Batch]:
    # Runs hold no cycles, and collecting after every few of them would take a fifth of the time.
    gc.freeze()
    gc.set_threshold(100_000)
    every = shares(paths, jobs != 1 or bool(scheduler), not contract._runs_python, progress.advance)
    first = list(itertools.islice(every, 4))
    workers, width = None, 1
    if scheduler or (jobs != 1 and sum(share.size for share in first) > 3 * SHARE_BYTES):
        from rolecall._internal.runner.pools import pool

        workers, width = stack.enter_context(pool(jobs, scheduler))
    found = spread(itertools.chain(first, every), contract, new_batch, workers, width, progress.advance)
    return with_turns_judged(found, contract, new_batch)
