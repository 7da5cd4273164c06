"""What a journal's entries add up to."""

from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.journal.parts import Parts

Entry = dict[str, Any]
FALLBACK = "fallback"  # the id under which a person is asked whether a gate's fallback has answered


@dataclass
class ToolState:
    """What the journal knows of one call."""

    call: Entry  # id, run, role, tool, arguments, within
    decision: Entry | None = None  # a person's, on whether it may run at all
    asked: bool = False
    started: bool = False  # and nobody has said since what to do about it
    result: Entry | None = None
    reruns: int = 0  # that a person has allowed

    @property
    def waits_for(self) -> str | None:
        if self.started and not self.result:
            return "result"
        return "approval" if self.asked and not self.decision else None

    @property
    def name(self) -> str:
        """What a decision calls it. Each question about it has another name, so that an answer fits no later one."""
        is_cut_off_after_approval = self.waits_for == "result" and self.decision is not None
        return f"{self.call['id']}.{self.reruns + 1}" if self.reruns or is_cut_off_after_approval else self.call["id"]

    def rejection(self, by: str) -> Entry:
        if self.waits_for == "approval":
            return self.call | {"kind": "decision", "decision": "rejected", "by": by}
        told = "A person says that this call did not complete."
        return self.call | {"kind": "result", "status": "error", "content": told, "by": by}


@dataclass
class History:
    job: Entry
    answers: list[Entry] = field(default_factory=list)  # of models and of the user
    tools: dict[str, ToolState] = field(default_factory=dict)
    marks: dict[str, str | None] = field(default_factory=dict)  # where a framework's own state stood at first
    parts: Parts = field(default_factory=Parts)  # of the models' requests
    decisions: list[tuple[str, Entry]] = field(default_factory=list)  # each with the name of its call at the time
    closures: list[dict[str, str]] = field(init=False)  # the work's, at first and as each attempt left it
    fell_back: bool | None = field(init=False)  # None while only the Run's ticket can tell

    def __post_init__(self) -> None:
        gate = self.job.get("gate", {})
        self.fell_back = None if gate.get("has_ticket") else False
        self.closures = [gate["closure"]] if gate.get("closure") else []

    @property
    def is_of_gate(self) -> bool:
        return "gate" in self.job

    def request(self, entry: Entry) -> Any:
        """Up to version 2 of the store, a model's entry has its request whole."""
        return entry["request"] if "request" in entry else self.parts.join(entry["root"])

    def waiting_tool(self, name: str) -> ToolState | None:
        return next((state for state in self.tools.values() if state.waits_for and state.name == name), None)

    def take(self, entry: Entry) -> None:
        match entry["kind"]:
            case "model" | "typed":
                self.parts.add(entry.pop("parts", ()))
                self.answers.append(entry)
            case "mark":
                self.marks[entry["id"]] = entry["value"]
            case "closure":
                self.closures.append(entry["values"])
            case "fallback":
                self.fell_back = entry["answered"]
                if "by" in entry:
                    self.decisions.append((FALLBACK, entry))
            case "rejection":
                if entry["call"] == FALLBACK:
                    self.fell_back = True
                elif state := self.waiting_tool(entry["call"]):
                    self._take_tool(state.rejection(entry["by"]))
            case _:
                self._take_tool(entry)

    def _take_tool(self, entry: Entry) -> None:
        kind, state = entry["kind"], self.tools.setdefault(entry["id"], ToolState(entry))
        if "by" in entry:
            self.decisions.append((state.name, entry))
        match kind:
            case "asked":
                state.asked = True
            case "start":
                state.started = True
            case "again":
                state.started = False
                if "by" in entry:
                    state.reruns += 1
            case "decision":
                state.decision = entry
            case "result":
                state.result = entry
