"""A team on no framework, for tests of the journal and the store, and a store that can be made to hang."""

import os
import signal
import socket
import sqlite3
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlsplit

import rolecall
from rolecall._internal.runtime.scope import current
from rolecall._internal.runtime.spans import TeamSpan
from rolecall._internal.runtime.tool_span import ToolSpan


def clerk(*steps):
    """Each step is a function to call, or a tool with its one argument. Returns what the tools gave."""
    given = []
    with TeamSpan(current(), "any") as team:
        for step in steps:
            if callable(step):
                step()
                continue
            tool, order = step
            with ToolSpan(team.scope, tool.__name__, {"order": order}) as call:
                if not call.status:
                    call.finish("ok", tool(order))
            team.scope.raise_if_halted()
            given.append(call.content)
        team.finish(rolecall.Stop(reason="completed"), last=rolecall.Message(sender="clerk", content="Done."))
    return given


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def until_killed(function):
    """Runs it in a forked process, which it must kill."""
    if (child := os.fork()) == 0:
        try:
            function()
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


class Outage:
    """`address` leads to the store. Between `begin` and `end`, an SQLite file is locked and a server is silent."""

    def __init__(self, store, stack):
        self.address, self._lock = store, None
        self._is_up = threading.Event()
        self._is_up.set()
        stack.callback(self.end)
        if "://" in store:
            url, listening = urlsplit(store), stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            self.address = store.replace(f":{url.port}/", f":{listening.getsockname()[1]}/") + "?connect_timeout=2"
            threading.Thread(target=self._accept, args=(listening, (url.hostname, url.port)), daemon=True).start()

    def begin(self):
        self._is_up.clear()
        if "://" not in self.address:
            self._lock = sqlite3.connect(self.address, isolation_level=None, check_same_thread=False)
            self._lock.execute("BEGIN IMMEDIATE")

    def end(self):
        self._is_up.set()
        if self._lock:
            self._lock.close()

    def _accept(self, listening, server):
        with suppress(OSError):
            while True:
                ends = listening.accept()[0], socket.create_connection(server)
                for pair in (ends, ends[::-1]):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=pair, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError), closing(source):
            while data := source.recv(65536):
                self._is_up.wait()
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


@contextmanager
def outage_of(store):
    with ExitStack() as stack:
        yield Outage(store, stack)
