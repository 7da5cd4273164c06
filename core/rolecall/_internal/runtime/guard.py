"""The contract's own monitors, asked before something happens and told after it."""

from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import describe
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Finding


class Guard:
    """It fails closed: a fault inside it is a finding."""

    def __init__(self, contract: Contract, run: Run) -> None:
        self._engine, self._run = contract._engine(), run
        self._corrections: dict[int, bool] = {}
        self._engine.start(run)

    def objections(self, event: _AnyEvent) -> list[Finding]:
        try:
            return self._engine.objections(event)
        except Exception as error:
            return [guard_failure(error)]

    def take(self, event: _AnyEvent) -> Finding | None:
        """The first finding that no later event can cure. The event is the Run's last."""
        engine = self._engine
        doomed = self.objections(event) if event.kind == "message" else ()  # as by a final that jumps the order
        try:
            engine.feed([event])
            if engine.timeline.corrections:  # only this result shows that its call was denied, so begin again
                self._corrections |= engine.timeline.corrections
                engine.start(self._run, self._corrections)
                engine.feed(self._run.events)
        except Exception as error:
            return guard_failure(error)
        return engine.findings.first or next(iter(doomed), None)


def guard_failure(error: Exception | str) -> Finding:
    cause = error if isinstance(error, str) else describe(error)
    return Finding(code="guard", message=f"the guard failed, so it blocks: {cause}")
