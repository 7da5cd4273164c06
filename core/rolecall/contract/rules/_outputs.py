"""`outputs`: the form of what the team delivers, for the one branch that it took."""

from rolecall._names import fits, fold
from rolecall.contract._model import OutputsSpec
from rolecall.contract._seen import Seen
from rolecall.contract.rules._monitor import Monitor, Outcomes, finding
from rolecall.run import Run
from rolecall.verdict import Finding

_A = {"answer": "an answer", "document": "a document", "table": "a table"}


class Outputs(Monitor):
    notes = ("message", "tool_result", "step", "output")
    title = "the outputs"

    def __init__(self, spec: OutputsSpec) -> None:
        self.spec = spec
        self.branches = {fold(name): name for name in spec.branches or ()}
        self.needs = ("output", "tool_result") if spec.tools else ("output",)

    def start(self, run: Run) -> None:
        self.taken: dict[str, Seen] = {}
        self.made: list[tuple[str, Seen]] = []
        self.last: Seen | None = None
        self.doubt: Seen | None = None

    def note(self, seen: Seen) -> None:
        event = seen.event
        names: tuple[str | None, ...] = ()
        if seen.kind == "message":
            self.last = seen
            names = () if seen.blank else (seen.type,)
            if any(fold(name) in self.branches for name in seen.maybe):
                self.doubt = seen
        elif seen.kind == "step":
            names = (event.branch, event.name)
        elif seen.kind == "output":
            names = (event.branch,)
            if event.form != "answer" or event.content is None or event.content.strip():
                self.made.append((event.form, seen))
        elif event.status == "ok":
            self.made += [(form, seen) for tool, form in self.spec.tools.items() if fits(tool, event.tool)]
        for name in names:
            if name and fold(name) in self.branches:
                self.taken.setdefault(self.branches[fold(name)], seen)

    def settle(self, run: Run) -> Outcomes:
        if self.spec.fallback:
            return self._compare("the contract", self.spec.fallback, self.made)
        assert self.spec.branches
        if len(self.taken) > 1:
            message = f"the branches {' and '.join(self.taken)} occurred, but exactly one may"
            return [finding("output", message, list(self.taken.values())[1])]
        if self.doubt:
            return [self.unkept(self.doubt)]
        if not self.taken:
            if "step" in run.lacks:
                return [self.unproven("the source does not show which branch was taken")]
            return [finding("output", f"none of the branches {', '.join(self.spec.branches)} occurred")]
        (branch,) = self.taken
        # An output that names some other branch is not this one's.
        own = [
            (form, seen)
            for form, seen in self.made
            if fold(getattr(seen.event, "branch", None) or branch) == fold(branch)
        ]
        return self._compare(f"the branch {branch}", self.spec.branches[branch], own)

    def _compare(self, who: str, wanted: str, made: list[tuple[str, Seen]]) -> list[Finding]:
        last = self.last
        if not made and last and not (last.blank or last.aside or last.event.handoff or fold(last.who) == "user"):
            made = [("answer", last)]
        if not made:
            return [finding("output", f"there is no output at all, but {who} expects {_A[wanted]}")]
        if wanted == "answer":
            files = [(form, seen) for form, seen in made if form != "answer"]
            return [
                finding("output", f"{_A[form]} was produced where {who} expects an answer", seen)
                for form, seen in files
            ]
        if all(form != wanted for form, _ in made):
            return [finding("output", f"the {wanted} that {who} requires is missing; there is only {_A[made[-1][0]]}")]
        return []
