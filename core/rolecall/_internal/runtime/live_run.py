"""A Run while it is being written."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, Literal, Protocol, TypeGuard
from weakref import WeakSet

from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.runtime import output_files
from rolecall._internal.runtime.conversation import Conversation
from rolecall._internal.runtime.guard import Guard, guard_failure
from rolecall._internal.values import clean
from rolecall._internal.waiting import Waiting
from rolecall.redact import _has_placeholder
from rolecall.run import _CUT_SHORT, Message, ModelCall, Output, Run, Stop, _AnyEvent, _Kind, _Reason
from rolecall.verdict import Blocked, Finding, Verdict

Phase = Literal["running", "ended", "waiting", "halted", "closed"]
_TEXT_FIELDS = ("content", "data", "arguments", "prompt")
_CLOCK_SLACK = 2.0  # seconds; some file systems keep times no more exactly


def _is_file(event: _AnyEvent) -> TypeGuard[Output]:
    return isinstance(event, Output) and event.form != "answer"


class PendingWork:
    """Stands for a team or a pool's job that is under way. Whoever does it drops this when it ends, or is abandoned."""


class Host(Protocol):
    """What a Run needs of its capture."""

    contract: Contract | None
    guard: bool
    lock: threading.RLock
    opened: float | None  # when, unless it resumes earlier work
    conversation: Conversation | None

    @property
    def is_replaying(self) -> bool: ...
    @property
    def keeps_prompts(self) -> bool: ...
    def must_block_now(self, finding: Finding) -> bool: ...
    def changed(self, live: "LiveRun", event: _AnyEvent | None) -> None: ...
    def halt(self, reason: _Reason, error: RolecallError) -> None: ...
    def warn(self, warning: str) -> None: ...


class LiveRun:
    """The one owner of a Run's state. Nothing else writes its events or its stop, or moves it between phases.

    - It is `running` while a team writes to it, and all the time if it `is_shared`: it is a whole capture, or that of
      the agents that no team is around.
    - It has `ended` when its last team has left. It is `waiting` if that team stopped for a person; when the team
      joins again, the same Run goes on.
    - It is `halted` when the guard has objected, or we cannot go on. There is no way back. Raising inside a framework
      hangs it or is swallowed, so `halted` is a latch: every later model call and tool is refused, and each span
      raises the error as it passes.
    - It is `closed` with its capture, and takes no more events. If work is still under way then, as after
      `asyncio.wait_for`, it is halted as well, so that the work does not go on unguarded or online.

    Every change is made under the lock, which nested captures share.
    """

    def __init__(self, host: Host, run: Run, is_shared: bool) -> None:
        self.is_shared = is_shared
        # It has only turns that no framework ran, and is taken back if a team starts. Until one of the contract's
        # roles has spoken, what may be no finding after all does not halt it, and only has its tools refused.
        self.is_tentative = self.holds_findings = False
        self.on_end: Callable[[bool], None] | None = None  # of a shared one; it is told whether that ends well
        self.is_kept = True  # False if it only has calls judged that are in no Run
        self._held: Finding | None = None
        self.host, self.run, self._lock = host, run, host.lock
        self._conversation = host.conversation if run.thread else None
        self.guard = Guard(host.contract, run, self._conversation) if host.guard and host.contract else None
        self.work = WeakSet[PendingWork]()
        self.memory: dict[type, Any] = {}  # what adapters keep for as long as the Run lasts
        self.suspended_calls: dict[Hashable, str | None] = {}  # the ids of tool calls that an interrupt left open
        self._teams = 0
        self._halted: RolecallError | None = None
        self._has_stop = self._closed = self._outlived = False
        self._awaits_files = False  # its team has ended, and the guard has yet to judge its outputs
        self._turns = 0
        self._judged: tuple[Stop, Verdict] | None = None
        self._files: dict[str, str] = {}  # the path of each output, as it is named and in full
        outputs = host.contract._spec.outputs if host.contract else None
        self._patterns, self._folder = (outputs.files, os.getcwd()) if outputs else ([], "")
        self._stamps = output_files.stamps(self._patterns, self._folder)

    @property
    def phase(self) -> Phase:
        if self._closed:
            return "closed"
        if self._halted:
            return "halted"
        if self._has_stop and self.run.stop.reason == "needs_human":
            return "waiting"
        return "running" if self.is_under_way else "ended"

    @property
    def is_under_way(self) -> bool:
        return not self._closed and (self._teams > 0 or self.is_shared)

    @property
    def has_team(self) -> bool:
        return self._teams > 0

    @property
    def halted(self) -> RolecallError | None:
        return self._halted

    @property
    def outlived(self) -> bool:
        """Whether its capture has ended before its work."""
        return self._outlived

    def standing(self) -> tuple[str, Verdict | None]:
        """Its status as the store lists it, and its verdict if it has one."""
        if isinstance(self._halted, Waiting):
            return "waiting", None
        if self.is_under_way:
            return "running", None
        verdict = self.verdict() if self.host.contract else None
        status = "unjudged" if verdict is None else verdict.status
        return "error" if self.run.stop.reason in _CUT_SHORT else status, verdict

    def verdict(self) -> Verdict:
        """Once it is closed, it is judged again only if its stop has changed."""
        if not self._closed:
            return self._judge()
        if self._judged is None or self._judged[0] is not self.run.stop:
            verdict = self._judge()
            self._judged = self.run.stop, verdict
        return self._judged[1]

    def _judge(self) -> Verdict:
        """Its thread may go on, so what a later turn can cure is only a warning."""
        assert self.host.contract
        if self._conversation is None:
            return self.host.contract._verdict(self.run)
        with self._lock:
            earlier = self._conversation.before(self.run)
        return self.host.contract._verdict(self.run, None, earlier, ends_thread=False)

    def add(self, event: _AnyEvent) -> None:
        """Appends a copy, since an outer and an inner capture number their turns differently."""
        with self._lock:
            if self._closed:  # it has been judged
                return
            fields: dict[str, Any] = {}
            if isinstance(event, Message):
                self._turns += 1
                self.run.task_id = self.run.task_id or event.task_id
                fields["turn"] = self._turns if event.turn is None else event.turn
                fields["task_id"] = event.task_id or self.run.task_id
            elif isinstance(event, ModelCall) and not self.host.keeps_prompts:
                fields["prompt"] = None
            # A recording cannot give back a secret that came from the model.
            if any(_has_placeholder(getattr(event, name, None)) for name in _TEXT_FIELDS if name not in fields):
                fields["redacted"] = True
            event = event.model_copy(update=fields)
            if isinstance(event, Output) and event.path:
                self._files.setdefault(event.path, os.path.abspath(event.path))  # the app may change its folder
            if self._is_keepable(event):
                self._inspect(event)
                self.run.events.append(event)
                self.host.changed(self, event)
                if self.guard and not self._halted and (finding := self.guard.take(event, self.host.is_replaying)):
                    self.block(finding)

    def _is_keepable(self, event: _AnyEvent) -> bool:
        """False, with a warning, for a document or table whose file is missing or empty."""
        if not _is_file(event):
            return True
        file = self._files.get(event.path or "", "")
        if os.path.isfile(file) and os.path.getsize(file):
            return True
        self.host.warn(f"the {event.form} {event.path or 'without a path'} is missing or empty, so it is no output")
        return False

    def _inspect(self, event: _AnyEvent) -> None:
        if _is_file(event) and os.path.isfile(file := self._files[event.path or ""]):
            output_files.inspect(event, file)
            if self.host.opened and os.path.getmtime(file) < self.host.opened - _CLOCK_SLACK:
                event.problem = "it was there before, and the Run did not change it"

    def _collect_files(self) -> None:
        """As the work ends. A file that was an output already may have changed since."""
        known = {self._files[each.path or ""]: each for each in self.run.events if _is_file(each)}
        for event in known.values():
            self._inspect(event)
        before, self._stamps = self._stamps, output_files.stamps(self._patterns, self._folder)
        for name, stamp in self._stamps.items():
            if before.get(name) != stamp and (file := os.path.normpath(os.path.join(self._folder, name))) not in known:
                output = output_files.output_for(name)
                output.at = self.run.events[-1].at if self.run.events else None
                self._files[output.path or ""] = file
                self.add(output)

    def collect_later_files(self) -> None:
        """Those that the app has written since its last team ended, before another starts or the capture ends."""
        with self._lock:
            if output_files.stamps(self._patterns, self._folder) != self._stamps:
                self._collect_files()
                self.host.changed(self, None)

    def judge_later_files(self) -> None:
        """Follows `collect_later_files` if another team starts, which must not follow a bad Run under the guard."""
        with self._lock:
            if self._awaits_files:
                self._awaits_files = False
                self._judge_the_end()
                self.host.changed(self, None)

    def objections(self, event: _AnyEvent, is_repeat: bool | None = None) -> list[Finding]:
        """Why the guard would not let this happen now. A spent budget stops the Run.

        By default, it is taken for a repeat of what a resumed Run did before until the journal is used up.
        """
        if self.guard is None:
            return []
        with self._lock:
            found = self.guard.objections(event, self.host.is_replaying if is_repeat is None else is_repeat)
            if self._held and event.kind == "tool_call":
                found = [*found, self._held]
            if fatal := next((each for each in found if each.code in ("budget", "guard")), None):
                self.block(fatal)
            return found

    def join(self, framework: str | None, goes_on: bool) -> None:
        """A team starts to write to it. With `goes_on`, it is the one that waited for a person."""
        with self._lock:
            if goes_on and self.phase == "waiting":
                self.run.stop, self._has_stop = Stop(), False
            self.run.framework = self.run.framework or framework
            self._teams += 1

    def leave(self, stop: Stop, state: dict[str, Any] | None, is_final: bool) -> None:
        """A team has ended. With `is_final`, no other will join, and nothing cut it short."""
        with self._lock:
            self._teams -= 1
            if not (self._teams or self.is_shared):
                self._collect_files()
            self.run.state = self.run.state if state is None else state
            self._stop(stop)
            if is_final:
                self._judge_the_end(files_may_follow=bool(self._patterns))

    def end_as(self, stop: Stop, state: dict[str, Any] | None) -> None:
        """For a shared Run, which no team gives its stop."""
        with self._lock:
            self.run.state = self.run.state if state is None else state
            self._stop(stop)

    def stop_sharing(self, cut: Stop | None) -> None:
        with self._lock:
            self._call_on_end(cut is None)
            if cut:
                self._stop(cut)
            self._collect_files()
            self.is_shared = False

    def _call_on_end(self, ends_well: bool) -> None:
        on_end, self.on_end = self.on_end, None
        if on_end:
            on_end(ends_well)

    def take_back(self) -> None:
        """A call that is under way in it is still judged."""
        with self._lock:
            self._call_on_end(False)
            self.is_kept = self.is_tentative = False

    def release_findings(self) -> None:
        held, self._held, self.holds_findings = self._held, None, False
        if held and not self._halted:
            self.block(held)

    def mark_as_lacking(self, *kinds: _Kind) -> None:
        with self._lock:
            self.run.lacks = list(dict.fromkeys([*self.run.lacks, *kinds]))

    def block(self, finding: Finding, at_once: bool = False) -> None:
        """Without `at_once`, a tentative Run may hold the finding until it is known to stay."""
        if self.holds_findings and not (at_once or self.host.must_block_now(finding)):
            self._held = self._held or finding
            return
        error = Blocked(finding.message)
        self.host.halt("budget" if finding.code == "budget" else "blocked", error)
        error.verdict = self._judge()

    def halt(self, reason: _Reason, error: RolecallError) -> None:
        with self._lock:
            if self._halted is None:
                self._halted = error
                self.run.stop, self._has_stop = Stop(reason=reason, detail=clean(str(error))), True

    def cut_off(self, cut: Stop | None, holds_work: bool) -> None:
        """The capture is about to close. `cut` is how its block was cut short, if it was."""
        with self._lock:
            self._call_on_end(cut is None)
            if self.is_shared:
                self._collect_files()
            if self._teams:
                self._stop(cut or Stop(reason="cancelled", detail="the team was still running when the capture ended"))
            elif cut and self.is_shared:
                self._stop(cut)
            self._outlived = holds_work and (self._teams > 0 or self.run.stop.reason in ("cancelled", "timeout"))

    def close(self, was_cut: bool) -> list[PendingWork]:
        """Follows `cut_off`. Returns the work that has outlived it."""
        with self._lock:
            self._closed = True
            self.memory.clear()
            self.run.events[:] = filter(self._is_keepable, self.run.events)  # the app may have removed a file since
            if self.host.contract:
                self.host.contract._label(self.run)
            if not was_cut and (self.is_shared or self.run.stop.reason not in ("needs_human", "error")):
                self._judge_the_end()
            if not self._outlived:
                return []
            self._halted = self._halted or Blocked("the team outlived its capture, and was stopped")
            return list(self.work)

    def _stop(self, stop: Stop) -> None:
        """Where one Run holds several teams, the first bad stop stays. A mild one must not hide a crash."""
        was = self.run.stop.reason
        is_worse = stop.reason in _CUT_SHORT and was in ("rejected", "max_turns")
        if self.run.stop.detail and (stop.detail or "").endswith(self.run.stop.detail):
            is_worse = False  # it is the very exception with which the framework gave that stop
        if self._halted is None and (not self._has_stop or was == "completed" or is_worse):
            self.run.stop, self._has_stop = stop, True

    def _judge_the_end(self, files_may_follow: bool = False) -> None:
        """Under the guard, what only the end can show turns `completed` into `blocked`."""
        if self.guard is None or self._halted:
            return
        verdict = self.verdict()
        if files_may_follow and verdict.findings and all(each.code == "output" for each in verdict.findings):
            self._awaits_files = True
        elif not verdict.passed:
            why = guard_failure(verdict.error).message if verdict.error else "; ".join(verdict.reasons)
            self._halted = Blocked(why, verdict)
            if self.run.stop.reason == "completed":
                self.run.stop = Stop(reason="blocked", by=self.run.stop.by, detail=why)
            self.host.halt("blocked", self._halted)
