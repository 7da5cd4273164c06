"""What each of `check`'s reports needs of a batch of verdicts, worked out in the process that made them."""

from rolecall._internal.analysis.team_graph import TeamGraph
from rolecall._internal.contract.contract import Contract
from rolecall._internal.report.finding_log import FindingLog
from rolecall._internal.report.html.encoder import Encoder
from rolecall._internal.report.summary import Summary
from rolecall.run import Run
from rolecall.verdict import Verdict


def is_better_to_show(verdict: Verdict, shown: tuple[Run, Verdict] | None) -> bool:
    """The terminal shows the transcript of the first Run that fails, or else of the first."""
    return shown is None or bool(verdict.findings and not shown[1].findings)


class Batch:
    def __init__(self, contract: Contract, as_json: bool, junit: bool, html: bool, logs: bool) -> None:
        self.summary = Summary()
        self.log = FindingLog()
        self.errors: list[str] = []
        self.shown: tuple[Run, Verdict] | None = None
        self.lines: list[bytes] = []
        self.cases: list[str] = []
        self.items: list[str] = []  # of the HTML page, as is the graph
        self.graph = TeamGraph()
        self._wanted = as_json, junit, html, logs
        self._tools = contract, Encoder(contract._spec.redact)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_tools"}

    def add(self, run: Run | None, verdict: Verdict) -> None:
        as_json, junit, html, logs = self._wanted
        if verdict.error:
            self.errors.append(verdict.error)
        if as_json:
            self.summary.statuses[verdict.status] += 1
            self.lines.append(verdict.__pydantic_serializer__.to_json(verdict))
        else:
            self.summary.add(verdict)
            if run and is_better_to_show(verdict, self.shown):
                self.shown = _whole(run), verdict
        contract, encoder = self._tools
        if logs:
            self.log.add(verdict, encoder.redactor)
        if junit:
            from rolecall._internal.report.junit import case

            self.cases.append(case(verdict, contract.name, encoder.redactor))
        if html:
            from rolecall._internal.report.html.verdicts import verdict_item

            run = run and _whole(run)
            self.items.append(verdict_item(run, verdict, contract, encoder))
            self.graph.take([run] if run else [], [], contract)


def _whole(run: Run) -> Run:
    if isinstance(run, Run):
        return run
    from rolecall._internal.readers.twin import whole

    return whole(run)
