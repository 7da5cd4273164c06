"""One tool call, from the decision whether it executes to its result."""

import itertools
import sys
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self, get_type_hints

from pydantic import TypeAdapter

from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.errors import RolecallError, is_clean_exit
from rolecall._internal.journal.entries import JournalledTool
from rolecall._internal.runtime.app_tools.open_calls import OpenCall, TeamCalls, taken_by_framework
from rolecall._internal.runtime.failures import Attempt, Failures
from rolecall._internal.runtime.pauses import run_blocking, sleep_through
from rolecall._internal.runtime.scope import Scope, no_tool
from rolecall._internal.runtime.team_map import MappedTeam
from rolecall._internal.runtime.team_tools.detect import starts_team
from rolecall._internal.values import as_text, clean, parse_arguments, parse_json, plain
from rolecall._internal.waiting import Waiting
from rolecall.run import Approval, ToolCall, ToolResult, _AnyEvent, _Status
from rolecall.verdict import Finding

_numbers = itertools.count(1)


def new_call_id() -> str:
    return f"call_{next(_numbers)}"


def refused_because(finding: Finding) -> str:
    """What an agent is told of a call or a handoff that the guard objects to."""
    return f"Refused by the team's contract: {finding.message}"


def stopped_because(error: RolecallError) -> str:
    """What an agent is told of a call or a handoff in a Run that is halted."""
    return f"The run was stopped: {error}"


class ToolRefused(RolecallError):
    """Raised in place of a tool that was refused, or whose canned result is a failure, where no model can be told."""


class _Denial(Exception):
    """Its text is what the agent is told."""


@dataclass(eq=False)
class ToolRequest:
    """A call as a model asked for it. Middleware may execute it never, once or several times."""

    tool: str
    arguments: Any
    call_id: str | None = None
    latest: "ToolSpan | None" = None  # of its executions


class ToolSpan:
    """One execution of a tool, for `with` or `async with`, where the tool's own function is about to run.

    On entry the call passes four stages: the guard, a person's approval, the journal and the script. If it has a
    `status` after that, one of them has answered, and the tool must not execute: give the framework `content`, or raise
    `error` if there is one. Otherwise execute it in `scope`, and call `finish`. An exception finishes it too, except
    that an interrupt leaves it open, and the same call goes on when it is next executed.
    """

    _carries_out_open_calls = True

    def __init__(
        self,
        outer: Scope,
        tool: str,
        arguments: Any,
        call_id: str | None = None,
        *,
        server_name: str | None = None,  # of an MCP tool
        executes: bool = True,  # False if the framework answers by itself: no such tool, or bad arguments
        cached: bool = False,
        is_agent: bool = False,  # its own calls are journalled, not its result
        code: Any = None,  # the framework's tool or the app's function, which may start a team
        by_hand: bool = False,
        provisional: bool = False,  # it may turn out to be no tool call, so unless it is guarded it is recorded last
        asked: OpenCall | None = None,  # the call that it carries out, if no framework's loop has that
        may_have_run: bool = False,  # before the Run was resumed, with no entry in its journal
    ) -> None:
        if (request := outer.context(ToolRequest)) and request.tool in (tool, server_name):
            # Only its first execution has the request's id.
            call_id = None if request.latest else call_id or request.call_id
            request.latest = self
        arguments, key_id, here = parse_arguments(arguments), call_id, outer
        is_in_run = False
        with outer.lock:
            if asked is None and self._carries_out_open_calls:
                asked = taken_by_framework(outer, tool, arguments, call_id)
            if asked:
                is_in_run, first_id = asked.take(outer, arguments)
                outer, call_id, by_hand = asked.runs_for(outer), first_id or call_id, False
        self._outer, self._open_call = outer, asked
        self.scope = outer.child(
            under=server_name or tool,
            without=(ToolRequest, TeamCalls),
            in_tool=tool,
            runs=here.runs,
            team_runs=no_tool,
            asker=outer.role,
            speaker=None,
            failures=Failures(),
        )
        self.call = ToolCall(
            role=outer.role,
            tool=clean(server_name or tool),
            alias=clean(tool) if server_name and server_name != tool else None,
            call_id=call_id or new_call_id(),
            arguments=arguments,
            by_hand=by_hand,
        )
        self.status: _Status | None = None
        self.content = ""
        self.error: Exception | None = None  # that it raised, now or before the run was resumed
        self.value: Any = None  # JSON that an adapter has the journal keep beside the text, and gets back on a resume
        self.is_only_text = True  # False if its text would not do in its place, so that a recording cannot replay it
        self.executed = False
        self.advice = ""  # added to the guard's refusal
        self._key = (outer.role, tool, key_id, as_text(self.call.arguments))
        self._executes, self._cached, self._is_agent = executes and not cached, cached, is_agent
        self._code = code
        self._may_have_run = may_have_run and self._executes
        self._entry: JournalledTool | None = None
        self._asked = outer  # with only those Runs for which the call is new
        if asked and is_in_run:
            self._asked = outer.child(runs=tuple(live for live in outer.runs if live not in asked.scope.runs))
        self._kept: dict[str, Any] | None = None
        self._events: list[_AnyEvent] = []  # inside it, if a journal or a recording is to keep them
        self._team_failed = self._is_recorded = False
        self._is_held_back = provisional and not outer.is_guarded

    @property
    def is_journalled(self) -> bool:
        return self._entry is not None and self._entry.is_open

    @property
    def is_refused_to_a_model(self) -> bool:
        """Whether the app's own loop is to get `content` as the result, to tell the model that asked."""
        return self._open_call is not None and self.status == "denied" and not self._outer.halted

    @cached_property
    def failure(self) -> Exception:
        """What to raise for a call that has ended badly without executing."""
        return self.error or self._outer.halted or ToolRefused(self.content)

    def __enter__(self) -> Self:
        return run_blocking(self.__aenter__())

    async def __aenter__(self) -> Self:
        outer = self._outer
        self._go_on_if_suspended()
        try:
            needs_approval = self._ask_guard(is_repeat=True)  # only its entry in the journal can tell
            if checkpoint := outer.checkpoint:
                with_journal = outer.journalled_sessions[0]
                stored = next((live.run.id for live in outer.runs if live.host is with_journal), None)
                self._entry = JournalledTool(checkpoint, self.call, stored, outer.journalled)
                if self._may_have_run:
                    self._entry.may_have_run()
                if needs_approval or (self._executes and not self._is_agent):
                    await sleep_through(self._entry.waits(lambda: outer.halted))
            with outer.lock:  # parallel calls must not each get the last one that a budget allows
                if self._ask_guard(self._is_repeat()):
                    self._get_approval()
                self._admit(needs_approval)
        except _Denial as denial:
            self.deny(str(denial))
        except Waiting as waiting:
            self._record_approval("pending", None)
            outer.pause(waiting)
            self.status, self.content = "denied", str(waiting)
        except RolecallError as error:
            if not outer.halted:
                outer.fail(error)
            self.deny(stopped_because(error))
        if self.status is None:
            await self._commit_the_start()
        self.executed = self.status is None
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run_blocking(self.__aexit__(kind, error, traceback))

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        signals = self._outer.signals
        if self.status is None and isinstance(error, SystemExit) and is_clean_exit(error):
            self.finish("ok", "")  # it has ended the app, on purpose
        if self.status is None and isinstance(error, (Exception, *signals.suspends)):
            if isinstance(error, signals.ends):
                self.finish("ok", "")
            elif isinstance(error, signals.suspends):
                self._suspend()
            elif isinstance(error, Exception):
                self.error = error
                self.finish("error", str(error))
        if self._entry:
            self._entry.stopped_running()
        if self.status and self.is_journalled and isinstance(error, Exception | None):
            await self._outer.committed()

    def deny(self, why: str) -> None:
        """Records a call that did not happen. It need not have been entered."""
        self.call.denied, self._is_held_back = True, False
        self._outer.record(self.call, self._asked.runs)
        self.finish("denied", why)

    def finish(self, status: _Status, content: Any) -> None:
        if self.status is not None:
            return
        self.status, self.content = status, as_text(content)
        self._settle_failures()
        outcome = ToolOutcome(status, self.content, self.error, self._events, self._team_failed)
        if self._is_recorded and status != "denied":
            replayable = replace(outcome, value=self._kept) if self.is_only_text else None
            self._outer.backend.observe_tool(self.call, replayable, self._outer.in_recorded_tool)
        try:
            self._journal_the_end(replace(outcome, value=self.value))
        except RolecallError as error:
            self._outer.fail(error)
        if not self._is_held_back:
            self._record_result()

    def keep(self, result: Any) -> None:
        """Before `finish`, for a result that the app's own code gets, and so must get again on a resume or a replay."""
        if self.is_journalled or self._is_recorded:
            self.value = self._kept = {"data": plain(result)}
            if type(result) is not type(self._kept["data"]):
                self._kept["type"] = [type(result).__module__, type(result).__qualname__]

    def as_returned_by(self, function: Any) -> Any:
        """A canned or journalled result for the app's own code, of the function's return type."""
        self.content = self._outer.backend.result_for_code(self.call, function) or self.content
        parsed = parse_json(self.content)
        data = parsed if isinstance(parsed, list | dict) else self.content
        kept = self.value if isinstance(self.value, dict) else {}
        data = kept.get("data", data)
        try:
            kind = get_type_hints(function).get("return") or _class_named(*kept["type"])
            return self.content if kind is str and not kept else TypeAdapter(kind).validate_python(data)
        except Exception:  # its type is not known, or is one that pydantic cannot build
            return data

    def confirm(self) -> None:
        """A provisional call, which has ended, was a tool call after all."""
        if self._is_held_back and self.status:
            self._outer.record(self.call, self._asked.runs)
            self._record_result()

    def _record_result(self) -> None:
        call, cached = self.call, self._cached and self.status != "denied"
        ended: Any = {"status": self.status, "content": self.content, "cached": cached}
        self._outer.record(ToolResult(role=call.role, tool=call.tool, call_id=call.call_id, **ended))

    def _timed_call(self) -> ToolCall:
        timed = {"at": self.call.at or self._outer.now(), "parent": self.call.parent or self._outer.parent}
        return self.call.model_copy(update=timed)

    def _is_repeat(self) -> bool | None:
        """Whether it was settled before the Run was resumed. None for a kind of call that no journal keeps."""
        if self._entry is None or self._is_agent or not self._executes:
            return None
        return self._entry.was_settled

    def _ask_guard(self, is_repeat: bool | None) -> bool:
        """Whether all that the call lacks is a person's yes."""
        found = self._asked.objections(self._timed_call(), is_repeat)
        self._outer.raise_if_halted()
        if refusal := next((each for each in found if each.code != "approval"), None):
            raise _Denial(refused_because(refusal) + self.advice)
        return bool(found)

    def _get_approval(self) -> None:
        call, entry = self.call, self._entry
        scripted = self._outer.backend.approval(f"{call.tool} {as_text(call.arguments)}")
        if earlier := entry and entry.decision():
            decision, by = earlier
        elif scripted:
            decision, by = scripted, "user"
            if entry:
                entry.decided(decision, by)
        elif entry:
            entry.asked()
            raise Waiting(f"{call.role}'s call of {call.tool} waits for a person's approval")
        else:
            raise _Denial("Refused: this call needs a person's approval, and nobody is there to give it.")
        self._record_approval(decision, by)
        if decision != "approved":
            raise _Denial("Refused: a person rejected this call.")
        if self._ask_guard(self._is_repeat()):
            raise _Denial("Refused: this call needs a person's approval.")

    def _record_approval(self, decision: Any, by: str | None) -> None:
        call = self.call
        self._outer.record(Approval(decision=decision, role=call.role, tool=call.tool, call_id=call.call_id, by=by))

    def _admit(self, was_approved: bool) -> None:
        """The journal answers first, then the script."""
        outer, call, backend = self._outer, self.call, self._outer.backend
        entry = None if self._is_agent else self._entry
        is_repeat = entry is not None and entry.was_answered_by(backend)
        canned = None
        if self._executes and not is_repeat:
            canned = backend.tool_result(call, self._is_agent or self._is_team_tool())
        earlier = entry.resume(backend) if entry else None
        if entry and entry.is_in_doubt:
            raise Waiting(f"{call.role}'s call of {call.tool} started and has no result; a person must say if it ran")
        if entry and not earlier and (self._executes or was_approved):
            if canned:
                entry.is_open = True  # nothing will execute, so its result alone will do
            else:
                entry.started()
                self.scope = self.scope.child(journalled=(*outer.journalled, entry))
        self._is_recorded = backend.records and self._executes and not self._is_agent
        if self._is_recorded or self.is_journalled:
            in_recorded_tool = self._is_recorded or outer.in_recorded_tool
            self.scope = self.scope.child(tool_logs=(*outer.tool_logs, self._events), in_recorded_tool=in_recorded_tool)
        if not self._is_held_back:
            outer.record(call, self._asked.runs)
        if entry and earlier:
            entry.catch_up()
        if outcome := earlier or canned:
            self._replay(outcome)
        elif error := outer.halted:  # recording the call has failed, or has ended the Run
            self.finish("denied", stopped_because(error))

    def _is_team_tool(self) -> bool:
        """Only for a search. The tool may be in no map yet, since the app's own code may have called it."""
        if self._code is None or not self._outer.sessions[0].runs_team_tools:
            return False
        is_without_framework = self._open_call is not None and not self._outer.frameworks
        if not starts_team(self._code, or_asks_model=is_without_framework):
            return False
        if (team := self._outer.context(MappedTeam)) and self.call.tool not in team.map.agent_tools:
            team.map.agent_tools.append(self.call.tool)
        return True

    async def _commit_the_start(self) -> None:
        """The tool must not execute unrecorded, nor after its request has been given up meanwhile."""
        outer = self._outer
        try:
            error = await outer.committed()
        except BaseException:
            self._call_off("The call was cancelled before it started.")
            raise
        if outer.sessions[-1].closed and not isinstance(outer.halted, Waiting):
            error = error or outer.halted
        if error:
            self._call_off(stopped_because(error))

    def _call_off(self, why: str) -> None:
        self.finish("denied", why)
        if self._entry:
            self._entry.stopped_running()

    def _replay(self, outcome: ToolOutcome) -> None:
        for event in outcome.events:
            self.scope.record(event)
        self.error, self.value, self._team_failed = outcome.error, outcome.value, outcome.team_failed
        self.finish(outcome.status, outcome.content)

    def _settle_failures(self) -> None:
        """A tool that fails tells its model so. But a team that failed inside it has still left its work undone."""
        attempt, of_team = Attempt(self.call.tool, as_text(self.call.arguments)), self._outer.team_failures
        if self.status == "ok":
            self.scope.settle_failures()
        elif self.scope.failures and any(each.by_team for each in self.scope.failures.take()):
            self._team_failed = True
        if of_team and self._team_failed:
            of_team.failed(attempt)
        elif of_team and self.status == "ok":
            of_team.succeeded(attempt)

    def _journal_the_end(self, outcome: ToolOutcome) -> None:
        status = outcome.status
        if (entry := self._entry) is None or self._is_agent:
            return
        was_unexpected = status == "ok" and not entry.state  # it has executed, and a resumed run must not repeat it
        was_cut_short = self._outer.halted and (entry.has_inner_work or self._events)
        if entry.is_open and status == "denied":
            entry.will_start_again()
        elif (entry.is_open or was_unexpected) and not was_cut_short:
            entry.ended(outcome)

    def _suspend(self) -> None:
        with self._outer.lock:
            if self._open_call:
                self._open_call.is_suspended = True
            if not self._is_held_back:
                for live in self._outer.runs:
                    live.suspended_calls[self._key] = self.call.call_id
        try:
            if self._entry and self._entry.is_open:
                self._entry.will_start_again()
        except RolecallError as error:
            self._outer.fail(error)

    def _go_on_if_suspended(self) -> None:
        with self._outer.lock:
            new = tuple(live for live in self._outer.runs if self._key not in live.suspended_calls)
            for live in self._outer.runs:
                self.call.call_id = live.suspended_calls.pop(self._key, self.call.call_id)
        if len(new) < len(self._outer.runs):
            self._asked = self._outer.child(runs=new)


def _class_named(module: str, name: str) -> Any:
    """It is never imported."""
    return reduce(getattr, name.split("."), sys.modules[module])
