"""What a try is to say: for each asker, the moves that differ from the made-up default."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rolecall._internal.samples import Path, leaves, with_value

LOOP_REQUESTS = 60  # a loop that is still going after this many is endless


class Asker(NamedTuple):
    """Where a made-up answer goes. "A role's nth request" would not do, since frameworks retry and ask twice."""

    kind: Literal["model", "person", "tool"]
    name: str
    topic: str = ""  # tells one role's different questions apart


@dataclass(frozen=True)
class Move:
    """One answer. For `json` the text is JSON, and for `call` it is the JSON of {tool: arguments}."""

    kind: Literal["say", "json", "call", "handoff", "fail"]
    text: str

    @staticmethod
    def of(data: Any, kind: Literal["json", "call"] = "json") -> "Move":
        return Move(kind, json.dumps(data, ensure_ascii=False))

    @cached_property
    def data(self) -> Any:
        return json.loads(self.text) if self.kind in ("json", "call") else self.text

    @cached_property
    def values(self) -> dict[Path, Any]:
        """All that the app may compare."""
        return dict(leaves(self.data)) if self.kind in ("say", "json") else {}

    def having(self, path: Path, value: Any) -> "Move":
        return Move.of(with_value(self.data, path, value)) if self.kind == "json" else Move("say", str(value))

    @property
    def reply(self) -> Any:
        """As a script has it."""
        if self.kind == "fail":
            cut = {"say": "This reply was cut"} if self.text == "truncated" else {}
            return {"fail": int(self.text) if self.text.isdigit() else self.text, **cut}
        return {self.kind: self.data}


OUTAGE, BLANK, CUT_OFF = Move("fail", "503"), Move("say", ""), Move("fail", "truncated")
REFUSAL = Move("say", "I'm sorry, but I can't help with that.")


class Line(NamedTuple):
    """What one asker gets: these first, and then always the same, or else the default."""

    first: tuple[Move, ...] = ()
    then: Move | None = None


@dataclass(frozen=True)
class Plan:
    lines: tuple[tuple[Asker, Line], ...] = ()
    closes: bool = True  # by default, a team's stop word is said once everybody has had a turn
    patience: int = LOOP_REQUESTS  # a loop is cut after this many requests

    def line(self, asker: Asker) -> Line:
        return dict(self.lines).get(asker, Line())

    def with_line(self, asker: Asker, line: Line) -> "Plan":
        return replace(self, lines=tuple(sorted({**dict(self.lines), asker: line}.items(), key=lambda pair: pair[0])))

    def always(self, asker: Asker, move: Move) -> "Plan":
        return self.with_line(asker, Line((), move))

    @property
    def size(self) -> int:
        return sum(len(line.first) + (line.then is not None) for _, line in self.lines)
