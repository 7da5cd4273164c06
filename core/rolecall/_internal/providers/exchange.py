"""A model's reply, in no provider's format, and what goes back over HTTP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# The prefixes of frameworks' delegation tools, as `fold` writes them.
DELEGATES = ("transferto", "handoffto", "delegatework", "askquestion")


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Any  # text stands for arguments that are not valid JSON
    id: str = ""  # some APIs give none


@dataclass(frozen=True)
class Offer:
    """The tools that a request offers, each with the JSON Schema of its arguments."""

    tools: Mapping[str, Any] = field(default_factory=dict)
    forced: Sequence[str] = ()  # those of which the model must call one


@dataclass(frozen=True)
class CallResult:
    """What a request tells the model of a call. Its API has the call's id, or the tool's name, or neither."""

    id: str | None
    tool: str | None
    content: Any
    failed: bool = False


@dataclass(frozen=True)
class Reply:
    """What a script has the model say."""

    text: str | None = None
    calls: tuple[Call, ...] = ()
    handoff: str | None = None
    fail: int | str | None = None
    retry_after: float | None = None
    stopped_at: str | None = None  # the request's stop sequence that ended it


@dataclass(frozen=True)
class Options:
    """What a request asks of its reply."""

    choices: int = 1
    stops: Sequence[str] = ()
    max_tokens: int | None = None
    max_calls: int | None = None
    prefill: str | None = None  # the text of a last message that is the assistant's, from which the reply goes on


@dataclass(frozen=True)
class Usage:
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def total(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


@dataclass(frozen=True)
class HostedCall:
    """A tool that the provider ran by itself."""

    tool: str
    arguments: Any
    id: str | None
    failed: bool
    result: Any


@dataclass(frozen=True)
class Answer:
    """What we read from a provider's payload."""

    usage: Usage
    endings: tuple[str | None, ...] = ()  # the provider's word for why each choice ended, or None if it never did
    model: str | None = None
    hosted: tuple[HostedCall, ...] = ()
    calls: tuple[Call, ...] = ()  # of the app's tools
    text: str = ""  # of its first choice, without the model's thoughts
    unknown: tuple[str, ...] = ()  # the kinds of part or item that we do not know, which may be calls


@dataclass(frozen=True)
class Response:
    """What goes back over HTTP."""

    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    drop: str | None = None  # "timeout" or "disconnect", in place of any response
    payload: dict[str, Any] | None = None  # if the model answered: that answer, before it was framed


def estimate_tokens(characters: int) -> int:
    return characters // 4 + 1
