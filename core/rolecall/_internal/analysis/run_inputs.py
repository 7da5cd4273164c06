"""What one Run was given: its task, and each role's models, prompts and dispatches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rolecall._internal.analysis import sentences
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.view import EventView
from rolecall._internal.secrets.printing import hide
from rolecall._internal.values import as_text
from rolecall.run import Run


@dataclass
class GivenText:
    index: int  # of its event
    text: str
    author: str = ""  # or tool


@dataclass
class RoleInputs:
    name: str
    models: list[GivenText] = field(default_factory=list)
    prompts: list[GivenText] = field(default_factory=list)
    dispatches: list[GivenText] = field(default_factory=list)  # to it
    calls: int = 0


class Inputs:
    def __init__(self, run: Run, contract: Contract) -> None:
        self.run = run
        self.task: list[GivenText] = []
        self.roles: dict[str, RoleInputs] = {}
        self.in_rows: set[int | None] = set()  # the events that the rows compare
        self.parts_at: int | None = None  # the event at which the rows first differ
        self._said: list[GivenText] = []
        self._spellings: dict[int, set[str]] = {}
        for view in contract._view_events(run):
            if view.kind == "model_call":
                self._add_model_call(view)
            elif view.kind == "message":
                self._add_message(view, contract)
            elif view.kind in ("tool_call", "tool_result"):
                value = view.event.arguments if view.kind == "tool_call" else view.event.content
                self._said.append(GivenText(view.index, as_text(value or ""), view.event.tool))
        self.change_texts(hide)  # now, since a part of a secret would not be recognised

    def _add_model_call(self, view: EventView) -> None:
        role = self.roles.setdefault(view.role or "", RoleInputs(view.who))
        role.calls += 1
        if view.event.model:
            role.models.append(GivenText(view.index, view.event.model))
        if view.event.prompt is not None:
            role.prompts.append(GivenText(view.index, view.event.prompt))

    def _add_message(self, view: EventView, contract: Contract) -> None:
        event = view.event
        texts = dict.fromkeys([event.content, None if event.data is None else as_text(event.data)])
        said = [GivenText(view.index, text, view.who) for text in texts if text]
        self._said += said
        if view.dispatch:
            role = self.roles.setdefault(
                contract._role_names.resolve(event.recipient), RoleInputs(event.recipient.strip())
            )
            role.dispatches += said[:1]
        elif view.is_task:
            self.task += said[:1]

    def _prompts(self) -> list[GivenText]:
        return [each for role in self.roles.values() for each in role.prompts]

    def texts(self) -> list[str]:
        dispatches = (each for role in self.roles.values() for each in role.dispatches)
        return [each.text for each in (*self.task, *dispatches, *self._prompts())]

    def change_texts(self, change: Callable[[str], str]) -> None:
        for each in (*self._said, *self._prompts()):
            each.text = change(each.text)

    def said_before(self, index: int) -> dict[str, str]:
        """Each text that a prompt could pass on, with its latest author."""
        found: dict[str, str] = {}
        for number, each in enumerate(self._said):
            if each.index < index:
                if number not in self._spellings:
                    self._spellings[number] = sentences.spellings(each.text)
                found |= dict.fromkeys(self._spellings[number], each.author)
        return found

    def count_before_parting(self, texts: Sequence[GivenText]) -> int:
        return sum(self.parts_at is None or each.index < self.parts_at for each in texts)
