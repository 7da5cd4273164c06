"""YAML 1.2 values with the line of each, built from PyYAML's events.

PyYAML's own constructor reads `no` as false and `1:30` as 90, lets a repeated key win in silence, and expands
aliases without limit.

Scripts and recordings hold what a model says, in which `007`, `+4155550100` and `0x1F` are text and must stay so.
They are read with `all_numbers` off, which takes only the plain spellings for numbers.
"""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import yaml

from rolecall._internal.errors import RolecallError
from rolecall._internal.secrets.printing import hide_variables

Place = tuple[str | int, ...]

MAX_DEPTH = 100
MAX_NODES = 1_000_000
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FLOAT = re.compile(r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?|[0-9]+[eE][-+]?[0-9]{1,2})")
_OTHER_INTEGER = re.compile(r"[-+]?[0-9]{1,100}|0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100}")
_OTHER_FLOAT = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)[eE][-+]?[0-9]+")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")  # beside what JSON escapes
_ODD_SPACE = re.compile("(?:^[ -]*|[:,[{] ?)([\xa0\u2000-\u200b\u202f\u205f\u3000])")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}


class Number(float):
    """A float that remembers its spelling, for the places that want text: `contains: 40.00`."""

    text: str


class Code(int):
    """A whole number that may be meant as text, such as `007`, `+44` or `0x1F`. It remembers its spelling."""

    text: str


def load(text: str, source: str, all_numbers: bool = False) -> tuple[Any, dict[Place, int]]:
    """The one document in the text, and the line on which each key and item starts."""
    builder = _Builder(source, yaml.parse(text, Loader=_LOADER), max(MAX_NODES, len(text) // 8), all_numbers)
    try:
        return builder.document(), builder.lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabbed = "".join(text.split("\n")[line : line + 1]).lstrip(" ").startswith("\t")
        cause = "YAML is indented with spaces, not tabs" if tabbed else f"{error.problem} {error.context or ''}"
        hint = odd_space_near(odd_spaces(text), line + 1)
        raise RolecallError(f"{source}:{line + 1}: not valid YAML: {cause.strip()}{hint}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        line = text.encode(errors="replace").count(b"\n", 0, getattr(error, "position", 0)) + 1
        raise RolecallError(f"{source}:{line}: not valid YAML: {str(error).splitlines()[0]}") from None


def odd_spaces(text: str) -> dict[int, str]:
    """By line, the name of a space that looks like a plain one but is not, as in text copied from a web page."""
    if text.isascii():
        return {}
    matches = enumerate(map(_ODD_SPACE.search, text.split("\n")), 1)
    return {line: unicodedata.name(found[1]).lower() for line, found in matches if found}


def odd_space_near(spaces: dict[int, str], line: int) -> str:
    """To add to an error at that line, which YAML may notice a line late."""
    near = next((each for each in (line, line - 1, line + 1) if each in spaces), None)
    return f"; line {near} has a special space ({spaces[near]}), so type a plain one there" if near else ""


class _Builder:
    def __init__(self, source: str, events: Iterator[Any], most_nodes: int, all_numbers: bool) -> None:
        self.all_numbers = all_numbers
        self.most_nodes = most_nodes
        self.source = source
        self.events = events
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, nodes, levels
        self.nodes = 0
        self.deepest = 0

    def error(self, event: Any, cause: str) -> RolecallError:
        return RolecallError(f"{self.source}:{_line(event)}: {cause}")

    def document(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self.value(next(self.events), ())
                if found is not None and value is not None:
                    raise self.error(event, "a second YAML document starts here, but the file may hold only one")
                found = value if found is None else found
        return found

    def value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, _line(event))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(event, f"*{event.anchor} names no anchor; if it is a glob, put it in quotes")
            value, nodes, levels = self.anchors[event.anchor]
            self.count(event, nodes, len(place) + levels)
            return value
        before, outer, self.deepest = self.nodes, self.deepest, 0
        self.count(event, 1, len(place))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.error(event, f"the YAML tag {event.tag} is not supported; if it is text, put it in quotes")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else scalar(event.value, self.all_numbers)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*place, index)) for index, item in enumerate(self.children())]
        else:
            value = self.mapping(place)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.nodes - before, self.deepest - len(place))
        self.deepest = max(outer, self.deepest)
        return value

    def count(self, event: Any, nodes: int, depth: int) -> None:
        self.nodes += nodes
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.error(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self.nodes > self.most_nodes:
            raise self.error(
                event, f"holds more than the limit of {self.most_nodes:,} values, with its aliases expanded"
            )

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self.children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self.error(key, "a key must be plain text")
            here = (*place, key.value)
            if key.value in own:
                raise self.error(key, f"the key {key.value} is repeated; it is also on line {self.lines[here]}")
            self.lines[here] = _line(key)
            value = self.value(next(self.events), here)
            if key.value == "<<" and not key.style:
                for other in value if isinstance(value, list) else [value]:
                    if not isinstance(other, dict):
                        raise self.error(key, "<< merges mappings only")
                    merged = other | merged
            else:
                own[key.value] = value
        return merged | own


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def scalar(text: str, all_numbers: bool = True) -> Any:
    """What text without quotes stands for."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    number: Number | Code
    if _FLOAT.fullmatch(text) or (all_numbers and _OTHER_FLOAT.fullmatch(text) and math.isfinite(float(text))):
        number = Number(text)
    elif all_numbers and _NOT_FINITE.fullmatch(text):
        number = Number(text.replace(".", ""))
    elif all_numbers and _OTHER_INTEGER.fullmatch(text):
        number = Code(text, 0 if text.startswith(("0o", "0x")) else 10)
    else:
        return text
    number.text = text
    return number


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, value: str) -> yaml.Node:
        value = hide_variables(value)  # a search puts into its scripts whatever the app compares a reply with
        style = None
        if re.search("[\x85\u2028\u2029]", value):  # YAML takes these for line breaks, unless they are escaped
            style = '"'
        elif "\n" in value:
            style = "|"
        elif not isinstance(scalar(value), str):
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", value, style=style)

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        """Text that cannot be a block still gets a line for each of its lines.

        A block could hold a space at the end of a line, but editors and commit hooks would strip it.
        """
        if self.flow_level or not split or "\n" not in text:
            super().write_double_quoted(text, split)
            return
        self.write_indicator('"', True)
        for line in re.findall(r".*\n|.+", text):
            escaped = _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(line, ensure_ascii=False))
            self.write_indicator("\\", False)
            self.write_indent()
            self.write_indicator(("\\" if line.startswith(" ") else "") + escaped[1:-1], False)
        self.write_indicator('"', False)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(Code, _Dumper.represent_int)
_Dumper.add_representer(Number, _Dumper.represent_float)


def dump(data: Any) -> str:
    """YAML that `load` reads back, with a line for each line of a text, so that it reads well in a diff."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def inline(data: Any) -> str:
    """On one line."""
    return yaml.dump(
        [data], Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30, default_flow_style=True
    ).strip()[1:-1]
