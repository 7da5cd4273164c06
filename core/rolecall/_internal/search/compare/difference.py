"""What a comparison reports."""

from dataclasses import dataclass
from typing import Literal, get_args

from rolecall._internal.search.compare.pairs import Pair
from rolecall._internal.search.observe.trace import RecordedReply
from rolecall._internal.values import joined_with_and

Kind = Literal["behaviour", "prompt", "model", "tools", "gets"]
KINDS: tuple[Kind, ...] = get_args(Kind)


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
