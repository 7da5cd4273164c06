"""A team's changes in Markdown, for a pull request."""

import re
from collections.abc import Iterator

from rolecall._internal.report.text import one_line, plural
from rolecall._internal.search.describe.description import END, Description


def markdown(app: str, changes: list[str], new: Description, old: Description | None) -> str:
    if old is None:
        lines = [f"### The team of {_text(app)}"]
    else:
        lines = [f"### {_text(app)}: {plural(len(changes), 'change') if changes else 'no change'}"]
    if changes:
        lines += ["", *(f"- {_text(change)}" for change in changes)]
    return "\n".join([*lines, "", "```mermaid", *_picture(new, old or new), "```"])


def _text(text: str) -> str:
    """Punctuation that could be markup, a link or a mention becomes an entity."""
    return re.sub(
        r"[\\`*\[\]<>&|~#@$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.",
        lambda it: f"&#{ord(it[0])};",
        one_line(text),
    )


def _picture(new: Description, old: Description) -> Iterator[str]:
    """A role that has changed is marked. An edge that is new is thick, and one that is gone is dotted."""
    before, now = _edges(old), _edges(new)
    names = dict.fromkeys([*new.roles, *old.roles, *(name for edge in (*now, *before) for name in edge)])
    ids = {name: f"n{number}" for number, name in enumerate(names)}
    yield "flowchart LR"
    for name, node in ids.items():
        if name in ("", END):
            yield f'  {node}(("end"))' if name else f'  {node}(("start"))'
        else:
            label = re.sub(r"[^\w ]", lambda it: f"#{ord(it[0])};", one_line(name))
            yield f'  {node}["{label}"]' + (":::changed" if old.roles.get(name) != new.roles.get(name) else "")
    for edge in dict.fromkeys([*now, *before]):
        if edge not in now:
            arrow = "-. gone .->"
        elif edge in before:
            arrow = "-->"
        else:
            arrow = "== new ==>"
        yield f"  {ids[edge[0]]} {arrow} {ids[edge[1]]}"
    if old.roles != new.roles:
        yield "  classDef changed stroke:#d97706,stroke-width:3px"


def _edges(team: Description) -> list[tuple[str, str]]:
    """The start has no name."""
    return [
        *(("", name) for name in team.first),
        *((name, to) for name, role in team.roles.items() for to in role.next),
    ]
