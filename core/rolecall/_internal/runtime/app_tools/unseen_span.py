"""A call whose execution we will not see. All that we can do about it is to keep the reply from the app."""

from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.tool_span import ToolSpan

NO_FUNCTION = "is no function of that name in the app's own code that takes its arguments"


class UnseenToolSpan(ToolSpan):
    """It is entered and left before the app gets the reply, and finished when a request has the call's result.

    Whatever would refuse or answer another call halts the Run here. The journal has its start and never its result,
    so a resumed run goes past it only if a person lets it run again.
    """

    _carries_out_open_calls = False

    def _ask_guard(self, is_repeat: bool | None) -> bool:
        for live in self._outer.runs:
            if (found := live.objections(self._timed_call(), is_repeat)) and not live.halted:
                message = f"{found[0].message}; the run was stopped, since {self.call.tool} {NO_FUNCTION}"
                live.block(found[0].model_copy(update={"message": message, "event": None, "detail": None}))
        self._outer.raise_if_halted()
        return False

    def _admit(self, was_approved: bool) -> None:
        if self._executes and self._outer.backend.replays_tools:
            raise self._cannot_answer()
        super()._admit(was_approved)
        self._is_recorded = False

    async def _commit_the_start(self) -> None:
        """That is waited for with the reply, where an event loop can go on."""

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._entry:
            self._entry.stopped_running()

    def _replay(self, outcome: ToolOutcome) -> None:
        self._outer.fail(error := self._cannot_answer())
        self.finish("denied", str(error))

    def _cannot_answer(self) -> RolecallError:
        call = self.call
        return RolecallError(
            f"{call.role}'s call of {call.tool} must not execute, and cannot be answered in its place, since it "
            f"{NO_FUNCTION}; the run was stopped"
        )

    def _journal_the_end(self, outcome: ToolOutcome) -> None:
        if outcome.status == "denied":
            super()._journal_the_end(outcome)
