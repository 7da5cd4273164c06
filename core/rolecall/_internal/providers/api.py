"""A model request, who makes it, and what the module of every model API must be able to do with one."""

from __future__ import annotations

import json
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from rolecall._internal.names import fold
from rolecall._internal.providers.exchange import Answer, Call, CallResult, Offer, Options, Reply, Response, Usage
from rolecall._internal.providers.framing import Chunk, Framing, ServerSentEvents
from rolecall._internal.providers.prompt_text import PromptText, declared_texts
from rolecall._internal.samples import value_for

if TYPE_CHECKING:
    from rolecall._internal.contract.role_names import RoleNames

Payload = dict[str, Any]

ANY_TOOL = "*"  # the model must call one of the tools that it is offered
_SYSTEM_ROLES = ("system", "developer")
REFUSAL = "I cannot help with that."


class BrokenStream(ValueError):
    """The provider sent an error in the middle of a stream."""

    def __init__(self, message: str, earlier: Payload | None) -> None:
        super().__init__(message)
        self.earlier = earlier  # the answer up to there, if that can be read


@dataclass
class Caller:
    """Who is asking the model. Requests do not say, so an adapter does."""

    role: str
    stand_ins: tuple[str, ...] = ()  # whose scripted replies it gets, in order, if not the role's alone
    otherwise: str | None = None  # whose replies it gets if a script or a journal has none for it
    takes_default: bool = True
    acts_as: str | None = None  # the role whose tool calls its model's are, if not its own
    peers: Sequence[str] = ()  # the names that it can hand off to, or choose from
    handoff_tools: Mapping[str, str] = field(default_factory=dict)  # peer -> its tool, which the app may have named
    answer_tools: Sequence[str] = ()  # each takes one kind of structured answer, and is no tool of the role's
    tools: dict[str, Any] = field(default_factory=dict)  # by name, with schemas, where a prompt offers them in words
    offered_names: Callable[[], Mapping[str, str]] = dict  # an MCP server's name for a tool -> the framework's
    default_reply: str | None = None  # for a framework's own request, unless the script has a `when` for it
    output_type: Any = None  # that its answer must have, where a prompt says so in words
    # All that the app wrote of its prompt, where the framework puts that into long templates of its own.
    # Each text has the heading that a port gives it, or none.
    own_texts: Callable[[], Mapping[str, str]] | None = None
    answered: int = 0
    last_called: tuple[str, ...] = ()  # the tools that its model's latest reply asks for
    has_old_reply: bool = False  # its latest is from a journal that has only the tools that a framework ran

    def peer(self, name: str, role_names: RoleNames) -> str:
        """What this framework calls the role that a script names."""
        exact = (peer for peer in self.peers if fold(peer) == fold(name))
        return next(exact, None) or next((peer for peer in self.peers if role_names.means(name, peer)), name)

    def snapshot(self, model: str) -> str:
        """The name under which the provider would answer for this model."""
        return model

    def adapt(self, reply: Reply, request: Request, role_names: RoleNames) -> list[Reply]:
        """A scripted reply as this framework expects it from a model. It may take several requests to give."""
        if reply.handoff is None:
            return [reply]
        offered = request._handoffs
        tool = next((tool for peer, tool in offered.items() if role_names.means(reply.handoff, peer)), None)
        prefix = next((tool.removesuffix(peer) for peer, tool in offered.items()), "transfer_to_")
        schema = request._offered.get(tool or "") or {}
        arguments = value_for(schema, lambda path: reply.text or "none") if schema.get("required") else {}
        call = Call(tool or prefix + self.peer(reply.handoff, role_names), arguments)
        return [replace(reply, calls=(*reply.calls, call), handoff=None)]


@dataclass
class Request:
    """What a script that is a function gets: `role`, `model`, `text`, `messages`, `tools` and the JSON `body`."""

    _api: Api
    _caller: Caller
    _url: str
    body: dict[str, Any]
    _in_recorded_tool: bool = False

    @property
    def role(self) -> str:
        return self._caller.role

    @cached_property
    def _path(self) -> str:
        return path_of(self._url)

    @cached_property
    def model(self) -> str | None:
        return str(self.body.get("model") or self._api.model_in(self._path) or "") or None

    @property
    def _snapshot(self) -> str:
        return self._caller.snapshot(self.model or "unknown")

    @property
    def _identity(self) -> Payload:
        """What identifies the request: its body, plus the model if only the path names it."""
        if "model" in self.body or not self._api.names_model_in_path:
            return self.body
        return {"model": self.model} | self.body

    @property
    def messages(self) -> list[Any]:
        return self._api.messages(self.body)

    @cached_property
    def text(self) -> str:
        """All the text of its messages, and of the fields that add to them."""
        return "\n".join(self._prompt_text.texts)

    @cached_property
    def _prompt_text(self) -> PromptText:
        return PromptText.of(self.messages, *self._api.beside_messages(self.body))

    @property
    def _declared(self) -> list[str]:
        """What the model gets beside `text`: names, and the words of its tools and its output's schema."""
        declarations = [self.body.get(key) for key in self._api.declaration_keys]
        with suppress(LookupError, TypeError, AttributeError):  # rejecting a malformed schema is up to the provider
            declarations.append(self._api.output_schema(self.body))
        return list(dict.fromkeys([*self._prompt_text.extras, *declared_texts(declarations)]))

    @cached_property
    def _options(self) -> Options:
        try:
            return self._api.options(self.body)
        except (LookupError, TypeError, AttributeError, ValueError):
            return Options()

    @property
    def _instructions(self) -> str:
        """Its system prompt."""
        system = [each for each in self.messages if isinstance(each, dict) and each.get("role") in _SYSTEM_ROLES]
        return self._text_in(system)

    @property
    def _conversation(self) -> list[Any]:
        """Its messages, without the system prompt."""
        return [each for each in self.messages if not (isinstance(each, dict) and each.get("role") in _SYSTEM_ROLES)]

    def _text_in(self, messages: Any) -> str:
        return "\n".join(self._api.texts(messages, self._api.text_keys))

    @property
    def _task(self) -> str:
        """The text of the last message that is not a system prompt."""
        return self._text_in(self._conversation[-1:])

    @property
    def _gist(self) -> str:
        """What it asks, alike in every provider's format: its words, and a digest of each image or file."""
        return "\n".join(self._api.texts(self.messages, self._api.text_keys + self._api.media_keys))

    @cached_property
    def tools(self) -> list[str]:
        """The names of the tools that it offers."""
        return list(self._offered)

    @cached_property
    def _offered(self) -> dict[str, Any]:
        return self._api.tools(self.body)

    @cached_property
    def _offer(self) -> Offer:
        try:
            return Offer(self._offered, self._forced_tools)
        except (LookupError, TypeError, AttributeError):  # rejecting malformed tools is up to the provider
            return Offer()

    @cached_property
    def _results(self) -> list[CallResult]:
        try:
            return list(self._api.results(self.body))
        except (LookupError, TypeError, AttributeError):  # its messages are not of the usual shape
            return []

    @property
    def _handoffs(self) -> dict[str, str]:
        """peer -> the tool that hands off to it, by the names that frameworks give such tools"""
        found = (re.fullmatch(r"(?:transfer|handoff)(?:_back)?_to_(.+)", tool) for tool in self._offered)
        named = {peer: tool for peer, tool in self._caller.handoff_tools.items() if tool in self._offered}
        return {each[1]: each[0] for each in found if each and each[0] not in named.values()} | named

    @property
    def _peers(self) -> list[str]:
        return list(self._caller.peers or self._handoffs)

    @property
    def _forced_tools(self) -> list[str]:
        """The model must call one of these tools. Libraries ask for structured output this way."""
        forced = self._api.forced_tool(self.body)
        if forced == ANY_TOOL:
            return self.tools
        return [forced] if forced else []

    @property
    def _shape(self) -> Any:
        """The JSON Schema of the structured output that it asks for, if any."""
        forced = self._forced_tools
        return self._api.output_schema(self.body) or (self._offered.get(forced[0]) if len(forced) == 1 else None)


class Api(ABC):
    name: str
    is_chat = True  # False for embeddings.
    names_model_in_path = False
    history_key = "messages"  # the list in a request that grows from one request to the next
    declaration_keys: tuple[str, ...] = ("tools",)  # in a request
    # The keys in its messages under which there is what is said, and images or files.
    text_keys: tuple[str, ...] = ("content", "text")
    media_keys: tuple[str, ...] = ()
    data_keys: tuple[str, ...] = ()  # those among them that hold any JSON
    call_marker: re.Pattern[bytes] | None = None  # found in a reply's bytes before any tool call in it is whole
    broken_event: str | None = "error"  # the name of a chunk that a script breaks
    # How genai-prices reads its usage: whose format it is, and the names that this format has for other hosts.
    vendor: str | None = None
    flavors: tuple[str, ...] = ("default",)

    @abstractmethod
    def claims(self, path: str, body: Payload) -> bool:
        """Whether a POST is a request in this format."""

    def is_unmistakable(self, path: str, body: Payload) -> bool:
        """Whether a request that it claims could not be for a service of the app's with a similar path."""
        return True

    @abstractmethod
    def messages(self, body: Payload) -> list[Any]:
        """The system prompt comes first, as a message whose `role` is `system`."""

    @abstractmethod
    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        """The provider's answer, not streamed. The reply may `fail` as `truncated` or as a `refusal`."""

    @abstractmethod
    def read(self, payload: Payload) -> Answer:
        """Raises for a payload that is none of this API's."""

    def chunks(self, request: Request, payload: Payload) -> Iterator[Chunk]:
        """The same answer as a stream, with nothing lost."""
        raise NotImplementedError

    def assemble(self, chunks: Iterable[Chunk]) -> Payload:
        """The reverse of `chunks`."""
        raise NotImplementedError

    def framing(self, request: Request) -> Framing | None:
        """None unless it asks for a stream."""
        return ServerSentEvents() if self.is_chat and request.body.get("stream") else None

    def model_in(self, path: str) -> str | None:
        return None

    def tools(self, body: Payload) -> dict[str, Any]:
        """tool -> the JSON Schema of its arguments"""
        return {}

    def results(self, body: Payload) -> Iterator[CallResult]:
        """The tool results in the request's messages, in order."""
        yield from ()

    def forced_tool(self, body: Payload) -> str | None:
        """The tool that the model must call, or `ANY_TOOL`."""
        return None

    def output_schema(self, body: Payload) -> Any:
        return None

    def options(self, body: Payload) -> Options:
        return Options()

    def beside_messages(self, body: Payload) -> list[Any]:
        """Its other fields that put text before the model."""
        return []

    def prompt(self, request: Request, kept: Mapping[str, str]) -> str:
        """Its text, with as much of what the provider keeps as `kept` has."""
        return request.text

    def unseen(self, request: Request, kept: Mapping[str, str]) -> Iterator[str]:
        """Describes each source of text that the model gets and we cannot read."""
        yield from request._prompt_text.unseen
        yield from (f"the stored item {each}" for each in request._prompt_text.references if each not in kept)

    def keeps(self, request: Request, payload: Payload, kept: Mapping[str, str]) -> dict[str, str]:
        """The text that the provider will put before a later request that names one of these ids."""
        return {}

    def rejection(self, request: Request) -> str | None:
        """Why the provider would certainly turn the request down."""
        return None

    def doubt(self, request: Request) -> str | None:
        """Why some providers of this API, but not all, would turn the request down."""
        return None

    def billed(self, payload: Payload) -> list[Payload]:
        """The parts of an answer that are priced, each with its usage."""
        return [payload]

    def tier(self, payload: Payload) -> dict[str, str]:
        """What genai-prices calls the price's context."""
        return {}

    def error(self, status: int, message: str) -> Payload:
        kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def refuse(self, status: int, message: str, headers: dict[str, str] | None = None) -> Response:
        body = json.dumps(self.error(status, message)).encode()
        return Response(status, body, {"content-type": "application/json", **(headers or {})})

    def respond(self, request: Request, payload: Payload) -> Response:
        if (framing := self.framing(request)) is None:
            return Response(body=json.dumps(payload).encode(), payload=payload)
        body = framing.write(self.chunks(request, payload))
        return Response(body=body, headers={"content-type": framing.content_type}, payload=payload)

    def malformed(self, request: Request) -> Response:
        if (framing := self.framing(request)) is None:
            return Response(body=b'{"id": ')
        return Response(
            body=framing.write([(self.broken_event, '{"id": ')]), headers={"content-type": framing.content_type}
        )

    def parse(self, request: Request, body: bytes) -> Payload | None:
        """A real provider's answer. None if it makes no sense. Raises BrokenStream."""
        framing = self.framing(request)
        try:
            # Some hosts do not stream when they are asked to.
            is_whole = isinstance(framing, ServerSentEvents) and body.lstrip().startswith(b"{")
            payload: Payload = (
                json.loads(body) if is_whole or not framing else self._assemble_unbroken(framing.read(body))
            )
        except BrokenStream:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        return payload if self.is_readable(payload) else None

    def _assemble_unbroken(self, chunks: Iterable[Chunk]) -> Payload:
        good: list[Chunk] = []
        for name, data in chunks:
            if name == "error" or data.get("type") == "error" or (data.get("error") and not data.get("choices")):
                earlier = None
                with suppress(ValueError, LookupError, TypeError, AttributeError):
                    earlier = self.assemble(good)
                raise BrokenStream(str(data), earlier if earlier and self.is_readable(earlier) else None)
            good.append((name, data))
        return self.assemble(good)

    def is_readable(self, payload: Payload) -> bool:
        try:
            usage = self.read(payload).usage
        except (ValueError, LookupError, TypeError, AttributeError):
            return False
        counts = usage.input_tokens, usage.output_tokens
        return all(count is None or (isinstance(count, int) and count >= 0) for count in counts)

    def texts(self, value: Any, keys: tuple[str, ...]) -> list[str]:
        if isinstance(value, list):
            return [text for item in value for text in self.texts(item, keys)]
        if isinstance(value, dict):
            return self.texts([self._part(key, value[key]) for key in keys if key in value], keys)
        return [value] if isinstance(value, str) else []

    def _part(self, key: str, value: Any) -> Any:
        if key in self.data_keys and not isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if key in self.media_keys and isinstance(value, (str, list)) and value and isinstance(value[0], str):
            # A URL or base64, without the data URL prefix that only some formats add.
            return f"{zlib.crc32(''.join(value).rpartition('base64,')[2].encode(errors='replace')):x}"
        return value


def path_of(url: str) -> str:
    """A URL's path, normalized for matching it to an API."""
    return unquote(urlsplit(url).path).rstrip("/")


def system_messages(prompt: Any) -> list[Payload]:
    """For the formats that keep the system prompt apart from the messages. Empty if there is none."""
    return [{"role": "system", "content": prompt}] if prompt else []


def arguments_text(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)


def arguments_object(call: Call) -> Payload:
    """For the formats that cannot carry arguments that are not JSON."""
    return call.arguments if isinstance(call.arguments, dict) else {"raw": call.arguments}


def result_content(content: Any) -> Any:
    """A tool's result, which may be given as a list of parts."""
    if not (content and isinstance(content, list) and all(isinstance(part, dict) for part in content)):
        return "" if content is None else content
    parts = [part.get("text", part.get("json", part)) for part in content]
    return "\n".join(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts)


def pieces(text: str) -> list[str]:
    """Text in a few parts, as a stream would bring it. Short words stay whole, and with them a search's marks."""
    return re.findall(rf"(?s).{{1,{max(8, len(text) // 8)}}}[a-z]{{0,7}}", text)


def listed(value: Any) -> list[Any]:
    """For the fields that take one value or several."""
    return value if isinstance(value, list) else [value] if value else []


def calls_of_choices(choices: Sequence[Sequence[Call]]) -> tuple[Call, ...]:
    """An app goes on with one choice, so a call that a later one repeats is not asked for twice."""
    calls = list(choices[0]) if choices else []
    for choice in choices[1:]:
        calls += [call for call in choice if call not in calls]
    return tuple(calls)


def tokens_of(text: str | None) -> list[str]:
    """A made-up reply's words stand for its tokens."""
    return re.findall(r"\s*\S+|\s+", text or "")


def without(fields: Payload, *keys: str) -> Payload:
    return {key: value for key, value in fields.items() if key not in keys}
