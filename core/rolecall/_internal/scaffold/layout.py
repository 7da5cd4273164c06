"""Lays generated Python out much as `ruff format` would: its blank lines, and its lines that are too long."""

import io
import re
import tokenize
from typing import NamedTuple

WIDTH = 88  # ruff's default
INDENT = "    "

_DEFINITION = ("def ", "async def ", "class ", "@")
# What comes before an expression that may be put in parentheses.
_LEAD = re.compile(r"(?:el)?if |return |[\w.]+ = ")


class _Group(NamedTuple):
    """The columns of a pair of brackets, and of the commas directly in it."""

    start: int
    end: int
    commas: list[int]


def laid_out(source: str) -> str:
    """The source has no string that spans lines."""
    return "".join(f"{part}\n" for line in _spaced(source.split("\n")) for part in wrapped(line))


def from_import(module: str, names: list[str]) -> str:
    """The statement, with one name on each line if it is too long."""
    line = f"from {module} import {', '.join(names)}"
    if len(line) <= WIDTH:
        return line
    return "\n".join([f"from {module} import (", *(f"{INDENT}{name}," for name in names), ")"])


def _spaced(lines: list[str]) -> list[str]:
    """Two blank lines around each definition at the top level, and never two elsewhere."""
    done: list[str] = []
    head, had_blank = "", False
    for line in lines:
        if not line.strip():
            had_blank = True
            continue
        blanks = int(had_blank)
        if not line.startswith((" ", ")", "]", "}")):
            if head.startswith(("#", "@")):
                blanks = 0
            elif any(each.startswith((*_DEFINITION, "#", "if ")) for each in (head, line)):
                blanks = 2
            head = line
        elif done[-1].endswith(":") and not done[-1].lstrip().startswith("#"):
            blanks = 0
        if done:
            done += [""] * blanks
        done.append(line)
        had_blank = False
    return done


def wrapped(line: str) -> list[str]:
    code = line.lstrip()
    indent = line[: len(line) - len(code)]
    if len(line) <= WIDTH or code.startswith("#") or (scanned := _scanned(code)) is None:
        return [line]
    groups, operators = scanned
    if operators and (lead := _LEAD.match(code)):
        colon = ":" if code.endswith(":") else ""
        inner = wrapped(indent + INDENT + code[lead.end() :].removesuffix(colon))
        return [f"{indent}{lead[0]}(", *inner, f"{indent}){colon}"]
    if operators:
        parts = [code[start:end].rstrip() for start, end in zip([0, *operators], [*operators, None], strict=True)]
        return [each for part in parts for each in wrapped(indent + part)]
    groups = [group for group in groups if group.end > group.start + 1]
    if not groups:
        return [line]
    return _split(indent, code, groups[0] if code.startswith(_DEFINITION) else _last_that_helps(indent, code, groups))


def _last_that_helps(indent: str, code: str, groups: list[_Group]) -> _Group:
    fitting = [group for group in groups if len(indent) + group.start < WIDTH]
    calls = [group for group in fitting if code[group.start] != "[" or not _follows_a_value(code, group)]
    return (calls or fitting or groups)[-1]


def _follows_a_value(code: str, group: _Group) -> bool:
    return bool(re.search(r"[\w)\]]$", code[: group.start]))


def _split(indent: str, code: str, group: _Group) -> list[str]:
    inner, body = indent + INDENT, code[group.start + 1 : group.end]
    is_call = _follows_a_value(code, group)
    if group.commas and (not is_call or len(inner + body) > WIDTH):
        bounds = zip([group.start, *group.commas], [*group.commas, group.end], strict=True)
        items = [f"{item}," for start, end in bounds if (item := code[start + 1 : end].strip())]
    else:
        items = [body]
    lines = [each for item in items for each in wrapped(inner + item)]
    return [indent + code[: group.start + 1], *lines, indent + code[group.end :]]


def _scanned(code: str) -> tuple[list[_Group], list[int]] | None:
    """The outermost brackets, and the columns of the loosest operators outside them. None for part of a statement."""
    groups: list[_Group] = []
    operators: dict[str, list[int]] = {"for": [], "if": [], "or": [], "and": []}
    depth = start = in_text = 0
    commas: list[int] = []
    is_list = True  # whether those commas part items
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    except (tokenize.TokenError, SyntaxError):
        return None
    for token in tokens:
        kind, column = tokenize.tok_name[token.type], token.start[1]
        in_text += (kind == "FSTRING_START") - (kind == "FSTRING_END")  # from Python 3.12, an f-string has parts
        if in_text or kind not in ("OP", "NAME"):
            continue
        if token.string in ("(", "[", "{"):
            if depth == 0:
                start, commas, is_list = column, [], True
            depth += 1
        elif token.string in (")", "]", "}"):
            depth -= 1
            if depth == 0:
                groups.append(_Group(start, column, commas if is_list else []))
        elif depth == 0 and token.string == "lambda":
            operators = {}
        elif depth == 1 and (token.string == "for" or re.match(r"lambda \w+,", code[column:])):
            is_list = False
        elif depth == 1 and token.string == ",":
            commas.append(column)
        elif depth == 0 and column and (word := "if" if token.string == "else" else token.string) in operators:
            operators[word].append(column)
    if operators.get("for"):
        return groups, sorted(operators["for"] + [each for each in operators["if"] if each > operators["for"][0]])
    return groups, next(filter(None, operators.values()), [])
