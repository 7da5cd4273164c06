"""What the module of every model API provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from rolecall._internal.providers.exchange import Call, Reply, Request, Response, Usage

Payload = dict[str, Any]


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
            return Response(body=json.dumps(payload).encode(), usage=usage)
        events = [
            (f"event: {name}\n" if name else "") + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
            for name, data in self.chunks(request, payload)
        ]
        return Response(body="".join(events).encode(), headers={"content-type": "text/event-stream"}, usage=usage)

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
