"""From what an app did to a verdict for each of its Runs."""

from rolecall._internal.contract.contract import Contract
from rolecall._internal.runner.result import Result
from rolecall.run import _CUT_SHORT, Run
from rolecall.verdict import Verdict

# The findings that hold even for a Run that was cut short.
_SURE = {"unknown_role", "authority", "tool", "handoff", "model", "approval", "schema", "budget", "task_id", "stop"}


def judge(result: Result, contract: Contract, source: str) -> list[tuple[Run | None, Verdict]]:
    if not result.runs:
        return [(None, Verdict(source=source, status="error", error=result.error, warnings=result.warnings))]
    verdicts = _verdicts(result, contract)
    for number, verdict in enumerate(verdicts, 1):
        verdict.source = source if len(verdicts) == 1 else f"{source}#{number}"
    if result.findings:
        verdicts[-1].status = "fail"
        verdicts[-1].findings += [
            each.model_copy(update={"turn": None, "event": None, "repeats": ()})  # they may be of another Run
            for each in result.findings
            if each.message not in verdicts[-1].reasons
        ]
    for run, verdict in zip(result.runs, verdicts, strict=True):
        if run.id in result.waiting:  # it is not over, so nothing is missing from it yet
            verdict.status, verdict.findings, verdict.warnings = "waiting", [], [run.stop.detail or ""]
    if result.error:
        pairs = zip(result.runs, verdicts, strict=True)
        cut = [verdict for run, verdict in pairs if run.stop.reason in _CUT_SHORT]
        for verdict in cut or verdicts[-1:]:
            verdict.status, verdict.error = "error", result.error
            # What is missing from a Run that was cut short says nothing of the team.
            verdict.findings = [each for each in verdict.findings if not cut or each.code in _SURE]
            verdict.warnings = []
    verdicts[-1].warnings += result.warnings
    return list(zip(result.runs, verdicts, strict=True))


def _verdicts(result: Result, contract: Contract) -> list[Verdict]:
    """The Runs are in the order in which they began. A thread in a store may go on in another process."""
    own = {run.id: run for run in result.runs if run.thread}
    thread = [own.pop(each.id, each) if isinstance(each, Run) else each for each in result.stored_thread]
    thread += own.values()
    judged = contract._verdicts_of_thread(thread, may_go_on=bool(result.stored_thread or result.waiting))
    in_thread = {verdict.source: verdict for verdict in judged}
    return [in_thread[run.id] if run.thread else contract._verdict(run) for run in result.runs]
