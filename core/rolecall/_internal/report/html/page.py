"""One HTML file that needs no network. Its data goes in as JSON, and its script shows users' text only as text."""

import base64
import hashlib
import itertools
import time
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

from rolecall._internal.files import PAGE, StrPath, write_output
from rolecall._internal.report.html.encoder import Data, Encoder
from rolecall._internal.report.text import visible
from rolecall._internal.report.times import utc_minute
from rolecall.redact import _Redactor

_STYLES = ("base", "frame", "parts", "transcript", "map", "diff")
# They share one scope. The script of the page's view comes after these, and `main` last.
_SCRIPTS = (
    "dom",
    "address",
    "parts",
    "lanes",
    "indent",
    "transcript",
    "position",
    "layout",
    "map",
    "filter",
    "list",
    "keys",
)


def write_page(path: StrPath, view: str, encoder: Encoder, about: Data, items: Iterable[str] = ()) -> None:
    """`about` has the `command`, its `subject`, and what the view's summary shows. `items` are the encoder's."""
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in (*_SCRIPTS, view, "main"))])
    before, after = _asset("page.html").split("$data")
    values = {
        "title": escape(encoder.text(f"{about['subject']} · rolecall {about['command']}")),
        "style": "\n".join(_asset(f"{name}.css") for name in _STYLES),
        "script": script,
        "written": utc_minute(time.time()),
        "digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    head, tail = (Template(part).substitute(values) for part in (before, after))
    write_output(path, PAGE, itertools.chain([head, encoder.line(about)], items, [tail]))


def write_failure(path: StrPath, command: str, message: str, redactor: _Redactor) -> None:
    """In the place of a report that could not be made. It has no script, so any viewer shows it."""
    values = {
        "command": escape(command),
        "message": escape(visible(redactor.text(message))),
        "written": utc_minute(time.time()),
    }
    write_output(path, PAGE, Template(_asset("failure.html")).substitute(values))


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")
