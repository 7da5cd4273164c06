"""`outputs`: the form of what the team delivers, for the one branch that it took."""

from rolecall._internal.contract.model import OutputsSpec
from rolecall._internal.contract.rules.monitor import FindingsAndWarnings, Monitor, finding
from rolecall._internal.contract.view import EventView
from rolecall._internal.names import fold
from rolecall.run import Run
from rolecall.verdict import Finding

_A = {"answer": "an answer", "document": "a document", "table": "a table"}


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
        elif event.status == "ok":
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
            return [finding("output", message, list(self.taken.values())[1])]
        if self.doubt:
            return [self.not_kept(self.doubt)]
        if not self.taken:
            if "step" in run.lacks:
                return [self.unproven("the source does not show which branch was taken")]
            return [finding("output", f"none of the branches {', '.join(self.spec.branches)} occurred")]
        (branch,) = self.taken
        # An output that names some other branch is not this one's.
        own = [
            (form, view)
            for form, view in self.made
            if fold(getattr(view.event, "branch", None) or branch) == fold(branch)
        ]
        return self._compare(f"the branch {branch}", self.spec.branches[branch], own)

    def _compare(self, who: str, wanted: str, made: list[tuple[str, EventView]]) -> list[Finding]:
        last = self.last
        if not made and last and not (last.blank or last.is_task or last.event.handoff or fold(last.who) == "user"):
            made = [("answer", last)]
        if not made:
            return [finding("output", f"there is no output at all, but {who} expects {_A[wanted]}")]
        if wanted == "answer":
            files = [(form, view) for form, view in made if form != "answer"]
            return [
                finding("output", f"{_A[form]} was produced where {who} expects an answer", view)
                for form, view in files
            ]
        if all(form != wanted for form, _ in made):
            return [finding("output", f"the {wanted} that {who} requires is missing; there is only {_A[made[-1][0]]}")]
        return []
