"""One capture's state: its backend, its Runs, and what went wrong."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import TYPE_CHECKING, Any

from rolecall._internal.backends.backend import Backend
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.thread_state import MissingRun, ThreadState
from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.http import Tap
from rolecall._internal.runtime import adapters
from rolecall._internal.runtime.conversation import Conversation, thread_hint
from rolecall._internal.runtime.live_run import LiveRun, PendingWork
from rolecall._internal.runtime.team_map import BuiltListener, MapListener
from rolecall.run import _CUT_SHORT, Message, Run, Stop, _AnyEvent, _Reason
from rolecall.verdict import Finding

if TYPE_CHECKING:
    from rolecall._internal.journal.checkpoint import Checkpoint
    from rolecall._internal.journal.history import History
    from rolecall._internal.journal.storage import Journal
    from rolecall._internal.store.held_thread import HeldThread
    from rolecall._internal.store.store import RunStore
    from rolecall._internal.store.write_queue import WriteQueue
    from rolecall._internal.store.writer import RunWriter


@dataclass(eq=False)
class Session:
    backend: Backend
    role_names: RoleNames
    contract: Contract | None = None
    whole: bool = False
    guard: bool = False
    allow_network: bool = False
    owners: dict[str, Any] = field(default_factory=dict)  # each Run's task_id, tenant, actor, trace_id and thread
    prompts: bool = False  # they are kept even if the contract does not ask about them
    keeps_only_teams: bool = False  # model calls that are no turn, such as embeddings, make no Run
    is_of_gate: bool = False
    is_proof: bool = False  # it only shows that a framework's tool can be refused
    store: RunStore | None = None
    writer: RunWriter | None = None  # until a write fails
    writes: WriteQueue | None = None  # the writer's and the journal's
    checkpoint: Checkpoint | None = None
    conversation: Conversation | None = None  # if it has a thread, and a contract that looks at one
    held_thread: HeldThread | None = None
    # Of each event, and with None of each start and stop.
    listener: Callable[[Run, _AnyEvent | None], None] | None = None
    map_listener: MapListener | None = None  # of each team that starts, and each agent that runs alone
    built_listener: BuiltListener | None = None  # of each team that the app builds
    runs_team_tools: bool = False  # the backend is told that a tool is an agent if its own code starts a team
    # Shared with the captures around this one, so that a decision and its record are one step for all of them.
    lock: threading.RLock = field(default_factory=threading.RLock)

    opened: float | None = field(default_factory=time.time)
    runs: list[LiveRun] = field(default_factory=list)
    stray: list[_AnyEvent] = field(default_factory=list)  # model calls that are part of no Run yet
    # Model replies that the app has not read to their end, each with the Runs that it is part of.
    open_replies: dict[Tap, tuple[LiveRun, ...]] = field(default_factory=dict)
    open_calls: list[Any] = field(default_factory=list)  # see `app_tools/open_calls.py`
    listed_tools: set[str] = field(default_factory=set)  # of servers that a framework's own client talks to
    conversations: dict[str, str] = field(default_factory=dict)  # the prompts that a provider keeps, by their ids
    first_prompts: dict[CodeType, str] = field(default_factory=dict)  # of the functions that roles are named after
    errors: list[RolecallError] = field(default_factory=list)
    raised: list[RolecallError] = field(default_factory=list)  # those that the app has been told of
    halted: tuple[_Reason, RolecallError] | None = None
    suspension: BaseException | None = None  # the interrupt that is on its way to a team around this capture
    inputs_since_error: int = 0  # the calls of `input()` since it failed or halted
    on_stuck: Callable[[], None] | None = None  # ends the process of an app that catches all we raise, and asks again
    has_begun: bool = False  # its hooks are in
    closed: bool = False
    on_close: list[Callable[[], None]] = field(default_factory=list)
    _by_recorder: LiveRun | None = None  # the Run that plain Python is writing
    _outside_teams: LiveRun | None = None
    shared: LiveRun | None = None  # the Run of the agents that no team is around
    _last_ended: LiveRun | None = None  # until another team starts; it gets the files that the app writes meanwhile
    _has_had_team: bool = False
    # What a person has typed outside any team, since the latest turn there.
    _typed: deque[Message] = field(default_factory=lambda: deque(maxlen=100))
    _warnings: dict[str, None] = field(default_factory=dict)
    _waiting: dict[Hashable, LiveRun] = field(default_factory=dict)

    @property
    def holds_work(self) -> bool:
        """Whether work that was begun in it must not go on outside it."""
        return self.guard or self.backend.offline

    @property
    def keeps_prompts(self) -> bool:
        return self.prompts or bool(self.contract and self.contract._reads_prompts)

    @property
    def is_replaying(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.replaying

    @property
    def sure_runs(self) -> list[LiveRun]:
        """Without those that a team may yet take the place of, since the app has imported its framework."""
        runs = list(self.runs)
        if any(live.is_tentative for live in runs) and adapters.imported():
            return [live for live in runs if not live.is_tentative]
        return runs

    @property
    def is_busy(self) -> bool:
        return any(live.has_team for live in self.runs)

    @property
    def is_written_by_recorder(self) -> bool:
        return self._by_recorder is not None

    def use_store(self, address: str, patterns: Sequence[str]) -> RunStore:
        from rolecall._internal.store.store import shared
        from rolecall._internal.store.writer import RunWriter

        self.store = shared(address, create=True)
        self.writer = RunWriter(self.store, patterns, self.contract._spec.prices if self.contract else {})
        self.writes = self.writer.writes
        return self.store

    def use_journal(self, journal: Journal, history: History, mask: Sequence[str]) -> None:
        """After `use_store`."""
        from rolecall._internal.journal.checkpoint import Checkpoint

        writer = self.writer
        assert writer
        self.checkpoint = Checkpoint(journal, history, mask, lambda: setattr(writer, "held", False))
        writer.use_lease(journal.lease)
        journal.writes, writer.held = writer.writes, self.checkpoint.replaying
        self.opened = None if writer.held else self.opened

    def open_thread(self, around: Sequence[Session]) -> None:
        """After `use_store` and `use_journal`. In a store it waits for its turn, which lasts until `close_thread`."""
        if not (thread := self.owners.get("thread")):
            return
        state, stored = ThreadState(), list[Run | MissingRun]()
        if self.store and self.writer:
            from rolecall._internal.store.held_thread import HeldThread

            if any(each._stored_thread == self._stored_thread for each in around):
                raise RolecallError(
                    "a gate or capture around this one has the same thread; give it to only one of them"
                )
            held = self.held_thread = self.writer.thread = HeldThread(self.store, self.owners["tenant"], thread)
            state, stored = held.read(self.contract, self.checkpoint.journal.job if self.checkpoint else None)
        if self.contract and self.contract._per_thread:
            self.conversation = Conversation(self.contract, state, stored)

    @property
    def _stored_thread(self) -> tuple[object, ...]:
        return self.store and self.store.address, self.owners.get("tenant"), self.owners.get("thread")

    def close_thread(self, is_store_down: bool = False) -> None:
        if self.held_thread and self.writes:
            self.writes.wait()
            self.held_thread.release(is_store_down or self.writes.error is not None)

    def defer_writes(self) -> None:
        """From now on, only `Scope.committed` waits for the store."""
        assert self.writes
        self.writes.is_deferred = True
        self.writes.on_failure.append(self._lose_store)

    def end_replay(self, has_crashed: bool) -> None:
        """As the work ends. If it has not used the journal up, and nothing stopped it, it has diverged."""
        if self.checkpoint and self.writer and self.writer.held:
            self.writer.held = bool(self.errors or not self.halted)  # a wait or a block must be stored
            if not (self.errors or self.halted or has_crashed):
                self.errors.append(self.checkpoint.divergence(None))

    def join(self, framework: str | None, key: Hashable = None, shares_run: bool = False) -> LiveRun:
        """The Run that a team which starts now writes to. `key` tells a team that goes on after `needs_human`."""
        with self.lock:
            self._has_had_team |= not shares_run
            if ended := self._give_later_files():
                ended.judge_later_files()
            for each in [live for live in self.runs if live.is_tentative]:
                if shares_run:
                    self._keep(each)
                else:
                    self._take_back(each)
            waited = self._waiting.pop(key, None)
            if waited and waited.run.stop.reason == "needs_human":
                live = waited
            elif self.whole and self.runs:
                live = self.runs[0]
            elif shares_run and self.shared:
                live = self.shared
            else:
                live = self._start_run(is_shared=self.whole or shares_run)
            self.shared = live if shares_run else self.shared
            live.join(framework, goes_on=live is waited)
            if self.halted:
                live.halt(*self.halted)
            self._by_recorder = live if framework is None else self._by_recorder
            self.changed(live, None)
            if self.whole or framework is None:
                self._move_stray_calls_to(live)
        return live

    def _start_run(self, is_shared: bool) -> LiveRun:
        live = LiveRun(self, self._new_run(), is_shared)
        self.runs.append(live)
        return live

    def _move_stray_calls_to(self, live: LiveRun) -> None:
        while self.stray:
            live.add(self.stray.pop(0))

    def _give_later_files(self) -> LiveRun | None:
        """To the Run that ended last, which it returns. A team that is still under way takes them itself."""
        ended, self._last_ended = self._last_ended, None
        if ended is None or self.is_busy:
            return None
        ended.collect_later_files()
        return ended

    def run_for_turn(self, role: str) -> LiveRun | None:
        """Of a role that no framework runs. None once a team has started, unless agents outside it have a Run."""
        with self.lock:
            if self.shared is None and not (self._has_had_team or self.closed):
                self.shared = self.runs[0] if self.whole and self.runs else self._tentative_run()
                self._move_stray_calls_to(self.shared)
            if (shared := self.shared) and self.role_names.resolve(role) in self.role_names.roles:
                shared.release_findings()
            while shared and self._typed:
                shared.add(self._typed.popleft())
            return shared

    def _tentative_run(self) -> LiveRun:
        live = self._start_run(is_shared=True)
        live.is_tentative = live.holds_findings = True
        if self.halted:
            live.halt(*self.halted)
        self.changed(live, None)
        return live

    def _keep(self, live: LiveRun) -> None:
        live.is_tentative = False
        self.changed(live, None)
        live.release_findings()

    def _take_back(self, live: LiveRun) -> None:
        """Its model calls were those of an app that has a team after all."""
        live.take_back()
        self.runs.remove(live)
        self.shared = None
        if self.conversation:
            self.conversation.take_back(live.run)
        for event in live.run.events:
            if event.kind == "model_call":
                self.stray.append(event.model_copy(update={"role": "system"}))
            self.changed(live, event)

    def must_block_now(self, finding: Finding) -> bool:
        """In a tentative Run. An app may import its framework only after it has asked a model."""
        if finding.code == "guard" or (finding.code == "budget" and self.whole):
            return True
        return finding.code != "unknown_role" and not adapters.imported()

    def add_typed(self, message: Message) -> None:
        """What a person types outside any team is a message if a turn follows."""
        self._typed.append(message)

    def outside_teams(self) -> LiveRun:
        """Where a tool call is judged that no team is around. Unless the capture is one whole Run, it is not kept."""
        with self.lock:
            if self.whole and not self.runs:
                live = self._start_run(is_shared=True)
                self.changed(live, None)
                self._move_stray_calls_to(live)
            if self.whole:
                return self.runs[0]
            if self._outside_teams is None:
                self._outside_teams = LiveRun(self, Run(events=[], thread=self.owners.get("thread")), is_shared=False)
                self._outside_teams.is_kept = False
            return self._outside_teams

    def _new_run(self) -> Run:
        run = Run(events=[], backend=self.backend.name).model_copy(update=self.owners)
        run.trace_id = run.trace_id or os.urandom(16).hex()
        if self.checkpoint:  # a resumed app's Runs get their ids again
            run.id = self.checkpoint.journal.job + (f"-{len(self.runs) + 1}" if self.runs else "")
        if self.conversation and run.thread:
            self.conversation.add(run)
        return run

    def leave(self, live: LiveRun, key: Hashable, stop: Stop, state: dict[str, Any] | None, ended_well: bool) -> None:
        with self.lock:
            may_go_on = key is not None and stop.reason == "needs_human"
            live.leave(stop, state, is_final=ended_well and not (live.is_shared or may_go_on))
            self._last_ended = None if live.is_shared else live
            self._by_recorder = None if live is self._by_recorder else self._by_recorder
            if key is not None and live.run.stop.reason == "needs_human":
                self._waiting[key] = live
            self.changed(live, None)

    def halt(self, reason: _Reason, error: RolecallError) -> None:
        """Stops every Run that is under way, and any that starts later."""
        with self.lock:
            self.halted = self.halted or (reason, error)
            for live in self.runs:
                if live.is_under_way or live.outlived or self.whole:
                    live.halt(*self.halted)

    def count_left_replies(self, of: LiveRun | None = None) -> None:
        """Those of one Run, or all."""
        for tap, runs in list(self.open_replies.items()):
            if of is None or of in runs:
                tap.end(was_left=True)

    def close(self, cut: Stop | None) -> list[PendingWork]:
        """Ends what is still open, and returns the work that goes on. `cut` is how the block was cut short, if so."""
        left: list[PendingWork] = []
        with self.lock:
            self._give_later_files()
            for live in self.runs:  # first, so that their work is not outside the capture even for a moment
                live.is_tentative = False
                live.cut_off(cut, self.holds_work)
            self.closed = True
            for live in self.runs:
                left += live.close(was_cut=cut is not None)
                self.changed(live, None)
        while self.on_close:
            self.on_close.pop()()
        return left

    def changed(self, live: LiveRun, event: _AnyEvent | None) -> None:
        if not live.is_kept:
            if event and event.kind == "tool_result":
                self.warn(f"{event.tool} was called outside any team, so the call is in no Run")
            return
        if self.conversation:
            self.conversation.changed(live.run)
        if self.listener:
            self.listener(live.run, event)
        if live.is_tentative and event and event.kind in ("tool_call", "approval") and (self.whole or self.writer):
            live.is_tentative = live.holds_findings = False  # nothing may happen unrecorded
        try:
            if self.writer and not live.is_tentative:
                status, verdict = ("running", None) if event else live.standing()
                self.writer.changed(live.run, event, status, verdict)
        except RolecallError as error:
            self._lose_store(error)

    def _lose_store(self, error: RolecallError) -> None:
        """Nothing may happen unrecorded."""
        with self.lock:
            self.writer = None
            self.errors.append(error)
            self.halt("error", error)

    def commit(self) -> None:
        """A run that went wrong must not replace a good recording."""
        if not (self.errors or self.halted or any(live.run.stop.reason in _CUT_SHORT for live in self.runs)):
            self.backend.commit()
        elif self.backend.records:
            self.warn("the recording was not written, since the run did not end well")

    def add_outside_team(self, event: _AnyEvent) -> None:
        """Takes a model call that was made outside any team."""
        with self.lock:
            live = self.runs[0] if self.whole and self.runs else self._by_recorder or self.shared
            if live:
                live.add(event)
            else:
                self.stray.append(event)

    def alias_waiting_team(self, key: Hashable, other: Hashable) -> None:
        """A team with the other key may go on with the Run that waits under this one."""
        if live := self._waiting.get(key):
            self._waiting[other] = live

    def forget_waiting_team(self, key: Hashable) -> None:
        self._waiting.pop(key, None)

    def warn(self, warning: str) -> None:
        if len(self._warnings) < 20:
            self._warnings[warning] = None

    @property
    def warnings(self) -> list[str]:
        stray = [f"model calls outside any team, which no budget counts: {len(self.stray)}"] if self.stray else []
        hint = thread_hint(self.contract, [live.run for live in self.runs]) if self.contract else []
        cut_short = self.errors or self.halted or any(live.run.stop.reason == "error" for live in self.runs)
        return [*self._warnings, *stray, *hint, *(() if cut_short else self.backend.warnings())]
