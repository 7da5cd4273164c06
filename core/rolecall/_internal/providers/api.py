"""A model request, who makes it, and what the module of every model API must be able to do with one."""

from __future__ import annotations

import json
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rolecall._internal.names import fold
from rolecall._internal.providers.exchange import Call, HostedCall, Reply, Response, Usage

if TYPE_CHECKING:
    from rolecall._internal.contract.role_names import RoleNames

Payload = dict[str, Any]


@dataclass
class Caller:
    """Who is asking the model. Requests do not say, so an adapter does."""

    role: str
    stand_ins: tuple[str, ...] = ()  # whose scripted replies it gets, in order, if not the role's alone
    takes_default: bool = True
    peers: Sequence[str] = ()  # the names that it can hand off to, or choose from
    tools: dict[str, Any] = field(default_factory=dict)  # by name, with schemas, where a prompt offers them in words
    offered_names: Callable[[], Mapping[str, str]] = dict  # an MCP server's name for a tool -> the framework's
    default_reply: str | None = None  # the answer to a chore, unless the script has a `when` for it
    answered: int = 0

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
        call = Call(tool or prefix + self.peer(reply.handoff, role_names), {})
        return [replace(reply, calls=(*reply.calls, call), handoff=None)]


@dataclass
class Request:
    """What a script that is a function gets: `role`, `model`, `text`, `messages`, `tools` and the JSON `body`."""

    _api: Api
    _caller: Caller
    _path: str
    body: dict[str, Any]

    @property
    def role(self) -> str:
        return self._caller.role

    @property
    def model(self) -> str | None:
        deployment = self._path.partition("/deployments/")[2].partition("/")[0]  # Azure
        return str(self.body.get("model") or deployment) or None

    @property
    def _snapshot(self) -> str:
        return self._caller.snapshot(self.model or "unknown")

    @property
    def messages(self) -> list[Any]:
        return self._api.messages(self.body)

    @cached_property
    def text(self) -> str:
        """All the text of its messages."""
        return "\n".join(_texts(self.messages))

    @property
    def _gist(self) -> str:
        """What it asks, alike in every provider's format: its words, and a digest of each image or file."""
        return "\n".join(_texts(self.messages, _GIST))

    @cached_property
    def tools(self) -> list[str]:
        """The names of the tools that it offers."""
        return list(self._offered)

    @cached_property
    def _offered(self) -> dict[str, Any]:
        """tool -> the JSON Schema of its arguments"""
        entries = [entry.get("function") or entry for entry in self.body.get("tools") or () if isinstance(entry, dict)]
        return {
            str(entry["name"]): entry.get("parameters") or entry.get("input_schema")
            for entry in entries
            if "name" in entry
        }

    @property
    def _handoffs(self) -> dict[str, str]:
        """peer -> the tool that hands off to it, by the names that frameworks give such tools"""
        found = (re.fullmatch(r"(?:transfer|handoff)_to_(.+)", tool) for tool in self._offered)
        return {each[1]: each[0] for each in found if each}

    @property
    def _peers(self) -> list[str]:
        return list(self._caller.peers or self._handoffs)

    @property
    def _shape(self) -> Any:
        """The JSON Schema of the structured output that it asks for, if any."""
        body = self.body
        holders = (
            body.get("response_format"),
            body.get("text"),
            body.get("output_config"),
            {"format": body.get("output_format")},
        )
        forms = [holder.get("json_schema") or holder.get("format") for holder in holders if isinstance(holder, dict)]
        return next((form.get("schema") for form in forms if form), None) or self._offered.get(
            self._api.forced_tool(body) or ""
        )


_TEXT = ("content", "text", "output", "tool_calls", "function", "arguments", "input")
_MEDIA = ("url", "data", "file_data", "file_id", "image_url")
_GIST = ("content", "text", "output", "source", "file", "input_audio", *_MEDIA)


def _texts(value: Any, keys: tuple[str, ...] = _TEXT) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _texts(item, keys)]
    if isinstance(value, dict):
        return _texts([_digest(value[key]) if key in _MEDIA else value[key] for key in keys if key in value], keys)
    return [value] if isinstance(value, str) else []


def _digest(media: Any) -> Any:
    """Of a URL or of base64, without the head that only some formats put before that."""
    return (
        f"{zlib.crc32(media.rpartition('base64,')[2].encode(errors='replace')):x}" if isinstance(media, str) else media
    )


class Api(ABC):
    name: str
    is_chat = True  # False for embeddings.

    @abstractmethod
    def claims(self, path: str, body: Payload) -> bool:
        """Whether a POST is a request in this format."""

    @abstractmethod
    def messages(self, body: Payload) -> list[Any]: ...

    @abstractmethod
    def payload(self, request: Request, reply: Reply, usage: Usage) -> Payload:
        """The provider's answer, not streamed."""

    @abstractmethod
    def chunks(self, request: Request, payload: Payload) -> Iterator[tuple[str | None, Payload | str]]:
        """The same answer as server-sent events: (name, data)."""

    @abstractmethod
    def assemble(self, chunks: Iterable[Payload]) -> Payload:
        """The reverse of `chunks`."""

    @abstractmethod
    def usage(self, payload: Payload) -> Usage: ...

    def hosted_calls(self, payload: Payload) -> list[HostedCall]:
        return []

    def forced_tool(self, body: Payload) -> str | None:
        """The tool that the model must call. Libraries ask for structured output this way."""
        choice = body.get("tool_choice")
        return (choice.get("function") or choice).get("name") if isinstance(choice, dict) else None

    def error(self, status: int, message: str) -> Payload:
        kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def refuse(self, status: int, message: str, headers: dict[str, str] | None = None) -> Response:
        body = json.dumps(self.error(status, message)).encode()
        return Response(status, body, {"content-type": "application/json", **(headers or {})})

    def respond(self, request: Request, payload: Payload, usage: Usage) -> Response:
        if not request.body.get("stream"):
            return Response(body=json.dumps(payload).encode(), usage=usage, payload=payload)
        events = [
            (f"event: {name}\n" if name else "") + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
            for name, data in self.chunks(request, payload)
        ]
        return Response(200, "".join(events).encode(), {"content-type": "text/event-stream"}, None, usage, payload)

    def parse(self, body: bytes) -> Payload | None:
        """A real provider's answer, streamed or not. None if it makes no sense."""
        try:
            if body.lstrip().startswith(b"{"):
                payload: Payload = json.loads(body)
            else:
                lines = [line[5:].strip() for line in body.splitlines() if line.startswith(b"data:")]
                payload = self.assemble([json.loads(line) for line in lines if line.startswith(b"{")])
            self.usage(payload)
        except (ValueError, LookupError, TypeError, AttributeError):
            return None
        return payload


def arguments_text(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)


def pieces(text: str) -> list[str]:
    """Text in a few parts, as a stream would bring it."""
    size = max(8, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]
