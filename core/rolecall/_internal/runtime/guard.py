"""The contract's own monitors, asked before something happens and told after it."""

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.engine import Engine
from rolecall._internal.contract.thread_state import ThreadState
from rolecall._internal.errors import describe
from rolecall._internal.runtime.conversation import Conversation
from rolecall.run import Run, _AnyEvent
from rolecall.verdict import Finding


class Guard:
    """It fails closed: a fault inside it is a finding.

    In a thread it judges the Run after those that began before it, as `check` does. If others have begun since, a
    second engine has them too, so that what they have spent is not spent again. It is not asked about a repeat: what
    a resumed Run did before they began.
    """

    def __init__(self, contract: Contract, run: Run, conversation: Conversation | None = None) -> None:
        self._contract, self._run, self._conversation = contract, run, conversation
        self._corrections: dict[int, bool] = {}
        self._taken = 0  # events
        self._engine = contract._engine()
        self._earlier: ThreadState | None = None
        self._second: tuple[Engine, ThreadState] | None = None
        self._engine.start(run)

    def objections(self, event: _AnyEvent, is_repeat: bool = False) -> list[Finding]:
        try:
            if self._conversation:
                self._catch_up(self._conversation)
            found = self._engine.objections(event)
            if self._second and not is_repeat and all(each.code == "approval" for each in found):
                found += self._second[0].objections_for_later_turns(event)
            return found
        except Exception as error:
            return [guard_failure(error)]

    def take(self, event: _AnyEvent, is_repeat: bool = False) -> Finding | None:
        """The first finding that no later event can cure. The event is the Run's last."""
        engine, late = self._engine, None
        # A message can break the contract before any monitor reports it, as a final one does that jumps the order.
        objections = self.objections(event, is_repeat) if event.kind == "message" else ()
        try:
            if self._conversation:
                self._catch_up(self._conversation)
            self._taken += 1
            engine.feed([event])
            if self._second:
                second = self._second[0]
                second.findings.clear()
                second.feed([event])
                if not is_repeat and event.kind != "tool_call":  # a call was judged before it ran
                    late = second.findings.first
            if engine.timeline.corrections:  # only this result shows that its call was denied, so begin again
                self._corrections |= engine.timeline.corrections
                self._begin_again(engine, self._earlier)
                self._second = late = None
        except Exception as error:
            return guard_failure(error)
        return engine.findings.first or next(iter(objections), late)

    def _catch_up(self, conversation: Conversation) -> None:
        """With what the thread's other Runs have done."""
        if (earlier := conversation.before(self._run)) is not self._earlier:
            self._earlier = earlier
            self._begin_again(self._engine, earlier)
        others = conversation.of_all_others(self._run)
        if others and not (self._second and self._second[1] is others):
            self._second = self._contract._engine(), others
            self._begin_again(*self._second)

    def _begin_again(self, engine: Engine, state: ThreadState | None) -> None:
        engine.start(self._run, self._corrections, state)
        engine.feed(self._run.events[: self._taken])


def guard_failure(error: Exception | str) -> Finding:
    cause = error if isinstance(error, str) else describe(error)
    rule = "the guard failed, so it blocks"
    return Finding(code="guard", message=f"{rule}: {cause}", rule=rule)
