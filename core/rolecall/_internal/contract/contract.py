"""A Contract: what a team must do."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rolecall._internal.contract.declared_names import DeclaredNames
from rolecall._internal.contract.engine import Engine
from rolecall._internal.contract.model import ContractSpec
from rolecall._internal.contract.rules.build import build
from rolecall._internal.contract.rules.custom import Custom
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
        self._spare: list[Engine] = []
        self.name: str = self._spec.name or Path(document.source).name

    @classmethod
    def load(cls, source: "ContractLike") -> "Contract":
        """From a YAML or JSON file, or a dict. Raises `RolecallError`, with the file and line of every fault."""
        __tracebackhide__ = True
        return source if isinstance(source, Contract) else cls(Document.load(source, "contract"))

    def check(self, run: Run) -> Verdict:
        """Holds a Run against the contract."""
        if not isinstance(run, Run):
            raise RolecallError(f"check takes one Run, not {type(run).__name__}; see rolecall.read")
        return self._check(run, run.id)

    def _check(self, run: Run, source: str) -> Verdict:
        try:
            engine = self._spare.pop()
        except IndexError:
            engine = self._engine()
        engine.start(run)
        engine.feed(run.events)
        if corrections := engine.timeline.corrections:  # only a result showed that its call was denied
            engine.start(run, corrections)
            engine.feed(run.events)
        verdict = engine.settle(run, source)
        self._spare.append(engine)
        return verdict

    def __repr__(self) -> str:
        return f"<Contract {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self._token, self._document)

    def _verdict(self, run: Run, source: str | None = None) -> Verdict:
        """`check`, for reports: a user's rule that crashes is this Run's error, and hides no other Run."""
        try:
            return self._check(run, source or run.id)
        except RolecallError as error:
            return Verdict(source=source or run.id, status="error", error=str(error))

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
