"""Puts a Flask app behind ASGI, so that it is served and waited for as a FastAPI app is.

Its test client will not do: that waits for ever for a stream's first event.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import closing
from contextvars import copy_context
from functools import partial
from typing import Any

from rolecall._internal.intercept.patches import Patches

Message = dict[str, Any]

_ERROR = "rolecall.error"  # a key in a request's environ


class FlaskAsAsgi:
    def __init__(self, app: Any, patches: Patches) -> None:
        self._app = app
        for name in ("handle_user_exception", "handle_exception"):  # they turn an exception into a page
            patches.set(app, name, partial(_noting_error, getattr(app, name)))

    async def __call__(
        self, scope: Message, receive: Callable[[], Awaitable[Message]], send: Callable[[Message], Any]
    ) -> None:
        if scope["type"] != "http":
            return
        environ = self._environ(scope, (await receive())["body"])
        loop, has_left, ended = asyncio.get_running_loop(), threading.Event(), Future[None]()

        def pass_on(message: Message) -> None:
            if has_left.is_set():
                raise BrokenPipeError
            asyncio.run_coroutine_threadsafe(send(message), loop).result()

        def work() -> None:
            try:
                self._respond(environ, pass_on)
                ended.set_result(None)
            except BaseException as error:
                ended.set_exception(error)

        ended.set_running_or_notify_cancel()
        # Not in a pool, which would wait at its end for a stream that has none.
        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        try:
            await asyncio.wrap_future(ended)
        finally:
            has_left.set()

    def _environ(self, scope: Message, body: bytes) -> dict[str, Any]:
        from werkzeug.test import EnvironBuilder

        builder = EnvironBuilder(
            path=scope["raw_path"].decode(),
            base_url=f"{scope['scheme']}://{self._app.config['SERVER_NAME'] or scope['server'][0]}",
            query_string=scope["query_string"].decode(),
            method=scope["method"],
            headers=[(name.decode(), value.decode("latin-1")) for name, value in scope["headers"] if name != b"host"],
            data=body,
            environ_base={"REMOTE_ADDR": scope["client"][0]},
        )
        return dict(builder.get_environ())

    def _respond(self, environ: dict[str, Any], send: Callable[[Message], None]) -> None:
        from werkzeug.wsgi import ClosingIterator

        start: Message = {"type": "http.response.start", "status": 500}

        def start_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> None:
            start.update(status=int(status[:3]), headers=headers)
            send(start)

        with closing(ClosingIterator(self._app(environ, start_response))) as chunks:
            for chunk in chunks:
                send({"type": "http.response.body", "body": chunk, "more_body": True})
            send({"type": "http.response.body"})
        if start["status"] >= 500 and _ERROR in environ:
            raise environ[_ERROR]


def _noting_error(handle: Callable[..., Any], *args: Any) -> Any:
    from flask import request
    from werkzeug.exceptions import HTTPException

    if not isinstance(error := args[-1], HTTPException):
        request.environ.setdefault(_ERROR, error)
    return handle(*args)
