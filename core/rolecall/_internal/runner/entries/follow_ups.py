"""The routes that carry a turn on: they show what came of work in the background, or resume a team."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rolecall._internal.runner.entries.fields import UNDOES, purpose_of, words_of
from rolecall._internal.runner.entries.routes import Route
from rolecall._internal.samples import kind_of, resolved
from rolecall._internal.values import as_text

_SHOWS = re.compile(r"\b(status|state|progress|results?|outputs?|report|errors?|stream|events|updates|sse)\b")
_STARTS = re.compile(
    r"\b(a?kickoff|a?invoke|a?run|start|a?stream|submit|thread|(create|add) task|execute|process|launch|generate)\b"
)
_RESUMES = re.compile(r"\b(resume|approve|approval|continue|confirm|feedback|review|decision|decide|respond)\b")
_AGREES = re.compile(r"(approve|accept|confirm|continue|proceed)(d|ed)?|yes|ok", re.I)
_REFUSES = re.compile(r"reject|deny|denied|decline|abort|cancel|revise|edit", re.I)
_DECIDES = re.compile(r"approv|accept|confirm|proceed|decision|action|choice|verdict", re.I)
_MOST_READ = 4


def showing_results(routes: list[Route]) -> list[Route]:
    """GET routes that take no id, and whose code only reads. Streams come last."""
    found = [
        route
        for route in routes
        if route.method == "GET" and _SHOWS.search(words_of(route.path)) and "{" not in route.path
        if not (route.ids or route.takes == "task") and _only_reads(route.source)
    ]
    return sorted(found, key=lambda route: route.is_stream)[:_MOST_READ]


def _only_reads(source: str) -> bool:
    own = re.findall(r"def (\w+)", source)
    called = [words_of(name) for name in re.findall(r"(\w+)\(", source) if name not in own]
    acting = [name for name in called if not name.startswith(("get ", "read ", "load "))]
    return bool(source) and not any(_STARTS.search(name) or UNDOES.search(name) for name in acting)


def resuming(routes: list[Route], state: dict[str, Any]) -> Iterator[Route]:
    """Each has the values of a user who agrees, and who leaves the team's `state` as it is."""
    for route in routes:
        words = words_of(re.sub(r"\{\w+\}", "", route.path))
        is_named = _RESUMES.search(words) and not _REFUSES.search(words)
        may_resume = route.method == "POST" and is_named and not route.prepares
        if may_resume and (values := _agreeing(route, state)) is not None:
            yield replace(route, values=values)


def _agreeing(route: Route, state: dict[str, Any]) -> dict[str, Any] | None:
    """None if it requires data whose shape is not known: with made-up data, a crash would be no fault of the app's."""
    values: dict[str, Any] = {}
    for place in ("query", "body"):
        holder = resolved(route.schema["properties"].get(place, {}), route.schema)
        for name, inner in holder.get("properties", {}).items():
            schema, is_required = resolved(inner, route.schema), name in holder.get("required", ())
            kind, options = kind_of(schema), schema.get("enum")
            parsed = re.search(rf"""(?:(\w+) = )?[\w.]*loads\([^)]*\b{re.escape(name)}\b""", route.source)
            if purpose_of(name) in ("id", "owner"):
                continue
            if parsed or (is_required and kind in ("object", "array") and not schema.get("properties")):
                if known := state.get(name) or state.get((parsed and parsed[1]) or ""):
                    values[name] = as_text(known) if parsed else known
                elif is_required:
                    return None
            elif options:
                values[name] = next((each for each in options if _AGREES.fullmatch(str(each))), options[0])
            elif kind == "boolean" and (is_required or _DECIDES.search(name)):
                values[name] = not _REFUSES.search(name)
            elif kind == "string" and _DECIDES.search(name):
                quoted = re.findall(r"""["'](\w+)["']""", route.source)
                values[name] = next((each for each in quoted if _AGREES.fullmatch(each) and each != name), "approve")
    return values
