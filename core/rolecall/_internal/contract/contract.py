"""A Contract: what a team must do."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from rolecall._internal.contract.declared_names import DeclaredNames
from rolecall._internal.contract.engine import Engine
from rolecall._internal.contract.model import ContractSpec
from rolecall._internal.contract.rules.build import build
from rolecall._internal.contract.rules.custom import Custom
from rolecall._internal.contract.rules.monitor import Rule
from rolecall._internal.contract.thread_state import MissingRun, ThreadFollower, ThreadState
from rolecall._internal.contract.threads import conversations, repeats
from rolecall._internal.contract.timeline import Timeline
from rolecall._internal.contract.view import EventView
from rolecall._internal.document import Document
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import StrPath
from rolecall.run import Run
from rolecall.verdict import Verdict


class Contract:
    """Make one with `Contract.load`. It holds no state between checks, and threads may share it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._spec = document.validate(ContractSpec)
        declared = DeclaredNames(self._spec, document)
        self._role_names = declared.role_names
        self._labels, self._monitors = build(self._spec, declared)
        document.raise_faults()
        self._reads_prompts = bool(declared.prompted)
        self._runs_python = any(isinstance(monitor, Custom) for monitor in self._monitors)
        self._token = os.urandom(16)
        self._per_thread = [monitor for monitor in self._monitors if monitor.per_thread]
        # The warnings of rules that found nothing to judge, each with its rule's title.
        self._never_applied = {
            each.never_applied(): each.title for each in self._monitors if isinstance(each, Rule) and each.may_not_apply
        }
        self._spare: list[Engine] = []
        self._spare_followers: list[ThreadFollower] = []
        self.name: str = self._spec.name or Path(document.source).name

    @classmethod
    def load(cls, source: "ContractLike") -> "Contract":
        """From a YAML or JSON file, or a dict. Raises `RolecallError`, with the file and line of every fault."""
        __tracebackhide__ = True
        return source if isinstance(source, Contract) else cls(Document.load(source, "contract"))

    def check(self, run: Run) -> Verdict:
        """Holds a Run against the contract, as if its thread had no other."""
        if not isinstance(run, Run):
            raise RolecallError(f"check takes one Run, not {type(run).__name__}; see rolecall.read")
        return self._check(run, run.id)

    def check_all(self, runs: Iterable[Run]) -> list[Verdict]:
        """A verdict for each Run, in their order. Those with the same tenant and thread are one conversation."""
        runs = list(runs)
        if not all(isinstance(run, Run) for run in runs):
            raise RolecallError("check_all takes a list of Runs; see rolecall.read")
        verdicts = self._verdicts(runs)
        if error := next((verdict.error for verdict in verdicts if verdict.error), None):
            raise RolecallError(error)
        return verdicts

    def _check(self, run: Run, source: str, earlier: ThreadState | None = None, ends_thread: bool = True) -> Verdict:
        try:
            engine = self._spare.pop()
        except IndexError:
            engine = self._engine()
        engine.start(run, None, earlier)
        engine.feed(run.events)
        if corrections := engine.timeline.corrections:  # only a result showed that its call was denied
            engine.start(run, corrections, earlier)
            engine.feed(run.events)
        verdict = engine.settle(run, source, ends_thread)
        self._spare.append(engine)
        return verdict

    def __repr__(self) -> str:
        return f"<Contract {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self._token, self._document)

    def _verdict(
        self, run: Run, source: str | None = None, earlier: ThreadState | None = None, ends_thread: bool = True
    ) -> Verdict:
        """`check`, for reports: a user's rule that crashes is this Run's error, and hides no other Run."""
        try:
            return self._check(run, source or run.id, earlier, ends_thread)
        except RolecallError as error:
            return Verdict(source=source or run.id, status="error", error=str(error))

    def _verdicts(self, runs: Sequence[Run]) -> list[Verdict]:
        """`check_all`, for reports."""
        verdicts: dict[int, Verdict] = {}
        for numbers in conversations(runs):
            verdicts |= zip(numbers, self._verdicts_of_thread([runs[number] for number in numbers]), strict=True)
        return [verdicts[number] for number in range(len(runs))]

    def _verdicts_of_thread(self, runs: Sequence[Run | MissingRun], may_go_on: bool = False) -> list[Verdict]:
        """One for each that is not missing. The last is the thread's end, unless that `may_go_on`."""
        verdicts, earlier = [], None
        for number, (run, following) in enumerate(pairwise([*runs, None]), 1):
            assert run is not None
            if not isinstance(run, MissingRun):
                verdicts.append(verdict := self._verdict(run, None, earlier, following is None and not may_go_on))
                verdict.position = number if run.thread else None
            if following and not (isinstance(run, Run) and isinstance(following, Run) and repeats(following, run)):
                earlier = self._state_after(earlier or ThreadState(), [run])
        if len(verdicts) > 1:  # a rule need not apply in every Run of a conversation
            in_all = set.intersection(*(set(verdict.warnings) for verdict in verdicts))
            for verdict in verdicts:
                verdict.warnings = [
                    each for each in verdict.warnings if each in in_all or each not in self._never_applied
                ]
        return verdicts

    def _state_after(self, state: ThreadState, runs: Iterable[Run | MissingRun]) -> ThreadState:
        if not self._per_thread:
            return state
        try:
            follower = self._spare_followers.pop()
        except IndexError:
            follower = ThreadFollower(self._role_names, self._labels, self._per_thread)
        state = follower.after(state, runs)
        self._spare_followers.append(follower)
        return state

    @cached_property
    def _definition(self) -> str:
        """Equal for contracts that can go on from each other's `ThreadState`."""
        return repr(self._spec)

    def _engine(self) -> Engine:
        return Engine(self._role_names, self._labels, self._monitors)

    def _label(self, run: Run) -> None:
        """Writes this contract's name for each message into its `label`, for readers. No check reads it."""
        for view in self._view_events(run):
            if view.kind == "message":
                view.event.label = None if view.event.type else view.type

    def _view_events(self, run: Run) -> list[EventView]:
        """One for each event, refused calls too."""
        views: list[EventView] = []
        timeline = Timeline(self._role_names, self._labels, lambda group: group.listeners.append(views.append))
        timeline.start(run)
        timeline.follow(run.events)
        # A result comes after the call that it implies, and so takes its place.
        by_index = {view.index: view for view in (*timeline.refusals, *views)}
        return [by_index[index] for index in range(len(run.events))]


_latest: dict[bytes, Contract] = {}


def _received(token: bytes, document: Document) -> Contract:
    """A worker is sent the same contract with every share, and builds it once."""
    contract = _latest.get(token)
    if contract is None:
        _latest.clear()
        contract = _latest[token] = Contract(document)
    return contract


ContractLike = Contract | StrPath | Mapping[str, Any]
