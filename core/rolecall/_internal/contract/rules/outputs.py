"""`outputs`: the form of what the team delivers, for the one branch that it took."""

import re

from rolecall._internal.contract.model import OutputSpec, OutputsSpec
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor
from rolecall._internal.contract.view import EventView
from rolecall._internal.names import fold
from rolecall._internal.tables import Table, of_text
from rolecall._internal.values import excerpt
from rolecall.run import Run
from rolecall.verdict import Finding

_NOUNS = {"answer": "an answer", "document": "a document", "table": "a table"}


class Outputs(Monitor):
    observed_kinds = ("message", "tool_result", "step", "output")
    title = "the outputs"

    def __init__(self, spec: OutputsSpec) -> None:
        self.spec = spec
        self.branches = {fold(name): name for name in spec.branches or ()}
        self.needed_kinds = ("output", "tool_result") if spec.tools else ("output",)

    def start(self, run: Run) -> None:
        self.taken: dict[str, EventView] = {}
        self.made: list[tuple[str, EventView]] = []
        self.last: EventView | None = None
        self.doubt: EventView | None = None

    def observe(self, view: EventView) -> None:
        event = view.event
        names: tuple[str | None, ...] = ()
        if view.kind == "message":
            self.last = view
            names = () if view.blank else (view.type,)
            if any(fold(name) in self.branches for name in view.possible_labels):
                self.doubt = view
        elif view.kind == "step":
            names = (event.branch, event.name)
        elif view.kind == "output":
            names = (event.branch,)
            if event.form != "answer" or event.content is None or event.content.strip():
                self.made.append((event.form, view))
        elif event.status == "ok" and not (event.content or "").lstrip().startswith("Error:"):
            self.made += [(form, view) for tool, form in self.spec.tools.items() if view.group.is_of_tool([tool])]
        for name in names:
            if name and fold(name) in self.branches:
                self.taken.setdefault(self.branches[fold(name)], view)

    def settle(self, run: Run) -> FindingsAndWarnings:
        if self.spec.fallback:
            return self._compare("the contract", self.spec.fallback, self.made)
        assert self.spec.branches
        if len(self.taken) > 1:
            message = f"the branches {' and '.join(self.taken)} occurred, but exactly one may"
            rule = "several branches occurred, but exactly one may"
            return [self.finding("output", message, list(self.taken.values())[1], rule=rule, value=list(self.taken))]
        if self.doubt:
            return [self.not_kept(self.doubt)]
        if not self.taken:
            if "step" in run.lacks:
                return [self.unproven("the source does not show which branch was taken")]
            return [self.finding("output", f"none of the branches {', '.join(self.spec.branches)} occurred")]
        (branch,) = self.taken
        # An output that names some other branch is not this one's.
        own = [
            (form, view)
            for form, view in self.made
            if fold(getattr(view.event, "branch", None) or branch) == fold(branch)
        ]
        return self._compare(f"the branch {branch}", self.spec.branches[branch], own)

    def _compare(self, who: str, wanted: OutputSpec, made: list[tuple[str, EventView]]) -> list[Finding]:
        last, form = self.last, wanted.form
        if not made and last and not (last.blank or last.is_task or last.event.handoff or fold(last.who) == "user"):
            made = [("answer", last)]
        if not made:
            return [self.finding("output", f"there is no output at all, but {who} expects {_NOUNS[form]}")]
        if form == "answer":
            files = [(kind, view) for kind, view in made if kind != "answer"]
            return [
                self.finding("output", f"{_NOUNS[kind]} was produced where {who} expects an answer", view)
                for kind, view in files
            ]
        flaws = [self._flaw(wanted, kind, view) for kind, view in made if _may_be(form, kind, view)]
        if not flaws:
            return [
                self.finding(
                    "output", f"the {form} that {who} requires is missing; there is only {_NOUNS[made[-1][0]]}"
                )
            ]
        return [] if None in flaws else [flaw for flaw in flaws[-1:] if flaw]

    def _flaw(self, wanted: OutputSpec, form: str, view: EventView) -> Finding | None:
        what = getattr(view.event, "path", None) or view.what
        if problem := getattr(view.event, "problem", None):
            rule = f"the output is no {wanted.form}"
            return self.finding("output", f"{what} is no {wanted.form}: {problem}", view, rule=rule, value=what)
        if wanted.form == "document":
            return None
        if (table := _table(form, view)) is None:
            if form == "answer":
                return self.not_kept(view)
            is_bare = wanted.columns is None and wanted.min_rows is None
            return None if is_bare else self.unproven(f"the source did not keep the columns and rows of {what}", view)
        if missing := [name for name in wanted.columns or () if not _has_column(table, name)]:
            if view.redacted:
                return self.not_kept(view)
            has = excerpt(", ".join(table.columns), 120)
            lack = f"has no column {', '.join(missing)}"
            message = f"{what} {lack}; it has {has}"
            return self.finding("output", message, view, rule=f"the table {lack}", value=list(table.columns))
        least = 1 if wanted.min_rows is None else wanted.min_rows
        if table.rows >= least:
            return None
        message, rule = f"{what} has {table.rows} rows, but needs {least}", f"the table has fewer rows than {least}"
        return self.finding("output", message, view, rule=rule, value=table.rows)


def _has_column(table: Table, name: str) -> bool:
    """In a file that is not Unicode, each letter outside ASCII was read as U+FFFD."""
    unread = re.sub(r"[^\0-\x7f]", "\ufffd", name).casefold()
    return any(fold(each) == fold(name) or each.strip().casefold() == unread for each in table.columns)


def _may_be(wanted: str, form: str, view: EventView) -> bool:
    """A message may be a table too, and a Markdown file both a table and a document."""
    if wanted == "table" and form != "table":
        return _table(form, view) is not None or (form == "answer" and view.event.content is None)
    return form == wanted or (getattr(view.event, "path", None) or "").lower().endswith((".md", ".markdown"))


def _table(form: str, view: EventView) -> Table | None:
    event = view.event
    if getattr(event, "columns", None) is not None and event.rows is not None:
        return Table(event.columns, event.rows)
    return of_text(event.content) if form == "answer" and event.content else None
