"""Runs as the page's transcript: a row for each event, a lane for each role, and each finding under its own event."""

from collections.abc import Sequence

from rolecall._internal.contract.contract import Contract
from rolecall._internal.report.html.encoder import Data, Encoder
from rolecall._internal.report.html.events import event_rows, stop_row
from rolecall._internal.report.terminal import usage
from rolecall._internal.report.text import plural
from rolecall.run import Run
from rolecall.verdict import Finding, _with_repeats

_OWNERS = {"task_id": "task", "tenant": "tenant", "actor": "actor", "trace_id": "trace", "thread": "thread"}


class PageTranscript:
    """Of one Run, or of several that one start of an app made."""

    def __init__(self, contract: Contract, encoder: Encoder) -> None:
        self._contract, self._encoder = contract, encoder
        self._lanes: dict[str, int] = {}  # by role
        self._lane_names: list[str] = []
        self._rows: list[Data] = []
        self._findings: list[Data] = []

    def add(self, run: Run | None, findings: Sequence[Finding] = ()) -> "PageTranscript":
        marks: dict[int | None, list[Finding]] = {}
        for each in _with_repeats(findings):
            marks.setdefault(_index(each, run), []).append(each)
        places = self._add_rows(run, marks) if run else {}
        for finding in findings:
            indexes = {_index(each, run) for each in (finding, *finding.repeats)}
            rows = sorted(places[index] for index in indexes if index in places)
            self._findings.append({**wording(finding), "rule": finding.rule, "where": finding.where, "rows": rows})
        return self

    def dump(self) -> Data:
        return {"lanes": self._lane_names, "rows": self._rows, "findings": self._findings}

    def _add_rows(self, run: Run, marks: dict[int | None, list[Finding]]) -> dict[int | None, int]:
        """Returns the row of each event that is shown. A model call needs a prompt, a finding or a fault."""
        places: dict[int | None, int] = {}
        rows = event_rows(run, self._contract._view_events(run), self._encoder)
        for index, row in enumerate([*rows, stop_row(run)]):
            if row["kind"] == "model_call" and not (row["text"] or index in marks or run.events[index].fault):
                continue
            if row.get("who"):
                row["lane"] = self._lane(row["who"])
            if row.get("handoff") and row["to"] != "team":
                self._lane(row["to"])  # so that a role which never answered has an empty lane
            if index in marks:
                row["marks"] = list({(each.message, each.detail): wording(each) for each in marks[index]}.values())
                row.setdefault("turn", marks[index][0].turn)  # of the role whose call or step it is, if it has one
            places[index] = len(self._rows)
            self._rows.append(row)
        return places

    def _lane(self, name: str) -> int:
        names = self._contract._role_names
        role = names.resolve(name)
        if role not in self._lanes:
            self._lanes[role] = len(self._lanes)
            self._lane_names.append(role if role in names.roles else name)
        return self._lanes[role]


def _index(finding: Finding, run: Run | None) -> int | None:
    """Of the event that a finding is about. The stop comes after the last event."""
    return len(run.events) if run and finding.event is None and finding.code == "stop" else finding.event


def wording(finding: Finding) -> Data:
    """With a detail, the message is the name of a rule, in its author's language."""
    return {"message": finding.message, "detail": finding.detail}


def identifiers(run: Run) -> list[tuple[str, str]]:
    """All by which somebody may look for a Run. Some sources have the task's id only on its messages."""
    found = [("id", run.id), *((label, value) for name, label in _OWNERS.items() if (value := getattr(run, name)))]
    found += [("task", event.task_id) for event in run.events if event.kind == "message" and event.task_id]
    return list(dict.fromkeys(found))


def run_facts(run: Run, encoder: Encoder) -> Data:
    turns = plural(sum(event.kind == "message" for event in run.events), "turn")
    lacks = [f"{kind.replace('_', ' ')}s" for kind in run.lacks]
    return {
        "size": list(filter(None, [run.framework, turns, usage(run)])),
        "lacks": f"The source does not show all {' or '.join(lacks)}." if lacks else None,
        "state": encoder.structure(run.state) if run.state else None,
    }
