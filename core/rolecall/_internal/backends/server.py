"""The mocked provider on loopback, for other processes and languages."""

import contextlib
import json
import re
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

from rolecall._internal.backends.backend import Backend
from rolecall._internal.errors import describe
from rolecall._internal.providers.api import Caller, Request, path_of
from rolecall._internal.providers.detect import count_tokens, known_api, refusal
from rolecall._internal.providers.exchange import Response
from rolecall._internal.providers.foreign import foreign_api
from rolecall._internal.providers.senders import Destination

MAX_BYTES = 64 << 20


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # with the default of 5, a burst of clients waits for seconds

    def __init__(self, backend: Backend, port: int, complain: Callable[[str], None]) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.backend, self.complain = backend, complain

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Prints nothing, since clients often hang up."""

    def answer(self, target: str, raw: bytes) -> Response:
        path = path_of(target)
        named = re.match(r"/roles/([^/?]+)", target)
        try:
            body = json.loads(raw)
        except (ValueError, RecursionError):
            return refusal(400, "the request's body is not JSON")
        if counted := count_tokens(path, body):
            return counted
        api = known_api(path, body)
        if api is None:
            foreign = foreign_api("POST", target, body, Destination.CLOUD)
            message = f"{foreign.name if foreign else 'this API'} ({path}) is not one that Rolecall answers"
            self.complain(message)
            return refusal(404, message)
        try:
            response = self.backend.answer(Request(api, Caller(unquote(named[1]) if named else "system"), target, body))
        except Exception as error:
            self.complain(describe(error))
            return api.refuse(400, describe(error))
        assert response
        return response


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # 20 times the requests a second

    def do_GET(self) -> None:
        listed = Response(body=b'{"object": "list", "data": []}')
        self._send(listed if self.path.rstrip("/").endswith("/models") else refusal(404, "model requests are POSTs"))

    def do_POST(self) -> None:
        try:
            raw = self._body()
        except ValueError:
            self.close_connection = True
            self._send(refusal(413, f"the request has no valid length, or is larger than {MAX_BYTES >> 20} MB"))
            return
        response = self.server.answer(self.path, raw)
        if response.drop == "timeout":  # say nothing until the client gives up
            self.connection.settimeout(600)
            with contextlib.suppress(OSError):
                self.connection.recv(1)
        if response.drop:
            self.close_connection = True
        else:
            self._send(response)

    def _body(self) -> bytes:
        chunked, body = "chunked" in self.headers.get("transfer-encoding", ""), b""
        while True:
            size = int(self.rfile.readline(99), 16) if chunked else int(self.headers.get("content-length", 0))
            if not 0 <= size <= MAX_BYTES - len(body):
                raise ValueError(size)
            body += self.rfile.read(size + 2 if chunked else size)[:size]  # a chunk ends with CRLF
            if not (chunked and size):
                return body

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        for name, value in {**response.headers, "content-length": str(len(response.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
