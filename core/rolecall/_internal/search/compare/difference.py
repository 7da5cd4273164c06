"""What a comparison reports."""

import os
from dataclasses import dataclass
from typing import Literal, get_args

from rolecall._internal.search.compare.pairs import Pair
from rolecall._internal.search.observe.trace import RecordedReply
from rolecall._internal.values import joined_with_and
from rolecall.verdict import Finding, _finding_id

Kind = Literal["behaviour", "prompt", "model", "tools", "gets"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_RULES: dict[Kind, str] = {
    "behaviour": "The apps do different things on the same replies.",
    "prompt": "A role's prompt differs.",
    "model": "A role's model or its settings differ.",
    "tools": "A role's tools differ.",
    "gets": "A role gets other texts from the run.",
}


@dataclass(eq=False)
class Difference:
    kind: Kind
    roles: list[str]  # that it holds for, as the old app names them
    what: str  # the message, with `{roles}` at its start if it names them
    pair: Pair  # that shows it
    turns: tuple[RecordedReply, RecordedReply] | None = None  # the two requests, unless it is in behaviour

    @property
    def role(self) -> str:
        return self.roles[0]

    @property
    def message(self) -> str:
        if not self.what.startswith("{roles}"):
            return self.what
        return joined_with_and(self.roles) + self.what.removeprefix("{roles}")

    def finding(self, number: int) -> Finding:
        """At the new app's line that makes the request. `number` tells it from others of its kind and role."""
        new = self.pair.sides.surveys[1]
        site = new.corpus.site_of(self.turns[1].point) if self.turns else None
        return Finding(
            code=self.kind,
            message=self.message,
            role=self.role,
            rule=_RULES[self.kind],
            where=site.shown(os.path.realpath(os.curdir)) if site else new.name,
            id=_finding_id(self.kind, self.role, str(number)),
            fix=f"make the new app do as the old one does, or accept it with --ignore {self.kind}:{self.role}",
        )
