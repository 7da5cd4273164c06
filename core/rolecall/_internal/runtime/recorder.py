"""What `capture` hands over: the Runs so far, and the means for plain Python to add to them."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from rolecall._internal.document import explain
from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime.app_tools.open_calls import taken_by_framework
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.spans import TeamSpan
from rolecall._internal.runtime.tool_span import ToolSpan
from rolecall._internal.values import as_text, plain
from rolecall.run import Approval, Message, ModelCall, Output, Run, Step, Stop, ToolCall, ToolResult, _AnyEvent
from rolecall.verdict import Blocked

_Data = TypeVar("_Data", bound=BaseModel)


class Recorder:
    """Each method takes the fields of its kind of event. Turns, times, task ids and call ids are filled in."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._session = scope.sessions[-1]
        self._team: TeamSpan | None = None
        self._calls: list[ToolCall] = []
        self._count = 0

    @property
    def runs(self) -> list[Run]:
        """Every Run so far, in the order in which they started."""
        return [live.run for live in self._session.runs]

    @property
    def run(self) -> Run:
        """The one Run. Raises `RolecallError` if there is none, or more than one."""
        __tracebackhide__ = True
        runs = self.runs
        if len(runs) != 1:
            hint = "use recorder.runs, or capture(whole=True)" if runs else "no team ran inside it"
            raise RolecallError(f"the capture has {len(runs)} Runs, not one; {hint}")
        return runs[0]

    @property
    def warnings(self) -> list[str]:
        """What fails nothing but may be a mistake, such as a scripted reply that was never used."""
        return self._session.warnings

    def message(self, sender: str, content: str | None = None, **fields: Any) -> None:
        self._add(_make(Message, {"recipient": "team", **fields}, sender=sender, content=content))

    def tool_call(self, tool: str, **fields: Any) -> str:
        """Returns the call's id. Call it before the tool runs: under the guard, a refusal raises `Blocked`."""
        self._count += 1
        call = _make(ToolCall, {"call_id": f"c{self._count}", "arguments": {}, **fields}, tool=tool)
        scope = self._here()
        if asked := taken_by_framework(scope, tool, call.arguments, None):  # the app reports it, so we do not
            asked.close()
        if asked and asked.recorded and set(scope.runs) <= set(asked.scope.runs):
            call = asked.recorded
        elif scope.is_guarded and not call.denied:
            span = ToolSpan(scope, tool, call.arguments, executes=False)
            span.call = call
            with span:  # the app executes the tool afterwards, and reports its result itself
                pass
            if span.status:  # plain Python could overlook a result, but not this
                raise scope.halted or Blocked(span.content)
        else:
            scope.record(call)
        self._calls.append(call)
        return call.call_id or ""

    def tool_result(self, tool: str, content: Any = None, **fields: Any) -> None:
        """Without `call_id`, it ends the oldest open call of that tool. `status` is `ok` unless it is given."""
        text = None if content is None else as_text(content)
        result = _make(ToolResult, {"status": "ok", **fields}, tool=tool, content=text)
        for call in self._calls:
            if call.tool == tool and result.call_id in (None, call.call_id) and result.role in (None, call.role):
                result.call_id, result.role = call.call_id, call.role
                self._calls.remove(call)
                break
        self._add(result)

    def model_call(self, role: str, **fields: Any) -> None:
        self._add(_make(ModelCall, fields, role=role))

    def approval(self, decision: str, **fields: Any) -> None:
        self._add(_make(Approval, fields, decision=decision))

    def step(self, name: str, **fields: Any) -> None:
        self._add(_make(Step, fields, name=name))

    def output(self, form: str, **fields: Any) -> None:
        self._add(_make(Output, fields, form=form))

    def stop(
        self, reason: str = "completed", by: str | None = None, detail: str | None = None, state: Any = None
    ) -> None:
        """Ends the Run that these methods wrote. The next event starts another."""
        __tracebackhide__ = True
        stop = _make(Stop, {}, reason=reason, by=by, detail=detail)
        run = _make(Run, {}, events=[], state=state)
        team, self._team = self._open(), None
        team.finish(stop, run.state)

    def _open(self) -> TeamSpan:
        if self._session.closed:
            raise RolecallError("the capture has ended; record inside its `with` block")
        self._team = self._team or TeamSpan(self._scope, None)
        return self._team

    def _end(self, stop: Stop) -> None:
        """As the capture closes. Bare model calls make a Run of their own."""
        session = self._session
        if session.stray and not session.runs and not session.keeps_only_teams:
            self._open()
        if self._team:
            self._team.end(stop)

    def _here(self) -> Scope:
        scope = current()
        in_team = scope and any(live.host is self._session for live in scope.runs)
        return scope if scope and in_team else self._open().scope

    def _add(self, event: _AnyEvent) -> None:
        scope = self._here()
        scope.record(event)
        scope.raise_if_halted()


def _make(kind: type[_Data], fields: dict[str, Any], **more: Any) -> _Data:
    try:
        return kind.model_validate(plain(fields | more))
    except ValidationError as invalid:
        raise RolecallError(f"{kind.__name__}: {explain(invalid.errors()[0])}") from None
