"""Prompts and other texts as expressions of generated code. A long one becomes a constant."""

import re
import textwrap

from rolecall._internal.scaffold.blueprint import Code, Text
from rolecall._internal.scaffold.code import escaped, identifier, literal
from rolecall._internal.scaffold.layout import INDENT, WIDTH

_LONGEST_INLINE = 48
_FITS_AN_F_STRING = re.compile(r"[\w.,()\[\] -]+")  # on Python 3.11
_STATE_FIELD = re.compile(r"\bstate\.(\w+)")
_REPLIES = r"state\.\w+(?: or state\.\w+)*"
_LATEST_REPLY = re.compile(rf"latest\({_REPLIES}\)|(?:state\.\w+|\({_REPLIES}\))\[-1\]")
_PIECE = WIDTH - len(INDENT) - len('""')


class Texts:
    def __init__(self, plain: set[str]) -> None:
        self._plain = plain  # the stages whose replies are a str
        self._constants: dict[str, str] = {}  # text -> name

    def expression(self, text: Text, name: str) -> str:
        """`name` is for its constant, if it needs one."""
        text = [piece for piece in text if piece]
        codes = list(dict.fromkeys(piece for piece in text if isinstance(piece, Code)))
        words = "".join(piece for piece in text if isinstance(piece, str))
        if not codes:
            return literal(words) if _is_short(words) else self._constant(words, name)
        if len(text) == 1:
            source = codes[0].expression
            return source if self._is_str(source) else f"str({source})"
        if all(_FITS_AN_F_STRING.fullmatch(code.expression) for code in codes):
            inline = _template(text, {code: code.expression for code in codes})
            if _is_short(inline):
                return f"f{literal(inline)}"
        taken = set[str]()
        fields = {code: identifier(_subject(code), taken) for code in codes}
        arguments = ", ".join(f"{field}={code.expression}" for code, field in fields.items())
        return f"{self._constant(_template(text, fields), name)}.format({arguments})"

    def _is_str(self, source: str) -> bool:
        if _LATEST_REPLY.fullmatch(source):
            return self._plain.issuperset(_STATE_FIELD.findall(source))
        return source in ("state.request", "state.result") or source.endswith(".model_dump_json()")

    def _constant(self, text: str, name: str) -> str:
        if text not in self._constants:
            names = (name.upper() if n == 1 else f"{name.upper()}_{n}" for n in range(1, len(self._constants) + 2))
            self._constants[text] = next(each for each in names if each not in self._constants.values())
        return self._constants[text]

    def definitions(self) -> list[str]:
        return [_definition(name, text) for text, name in self._constants.items()]


def comment(todo: str) -> list[str]:
    """Its lines. No character of it can end one."""
    lines = ["".join(c if c.isprintable() else escaped(c) for c in line) for line in f"TODO: {todo}".split("\n")]
    parts = [
        part
        for line in lines
        for part in textwrap.wrap(line, WIDTH - 12, break_long_words=False, break_on_hyphens=False)
    ]
    return [f"# {parts[0]}", *(f"#   {part}" for part in parts[1:])]


def _is_short(text: str) -> bool:
    return len(literal(text)) <= _LONGEST_INLINE


def _subject(code: Code) -> str:
    """Of `state.writer_2 or state.writer`, it is the plain name."""
    return min(_STATE_FIELD.findall(code.expression), key=len, default="value")


def _template(text: Text, fields: dict[Code, str]) -> str:
    return "".join(
        f"{{{fields[piece]}}}" if isinstance(piece, Code) else piece.replace("{", "{{").replace("}", "}}")
        for piece in text
    )


def _definition(name: str, text: str) -> str:
    lines = text.split("\n")
    is_block = len(lines) > 1 and '"""' not in text and not text.endswith('"')
    if is_block and all(len(line) <= WIDTH - 3 and line == line.rstrip() for line in lines):
        return f'{name} = """\\\n' + "\n".join(map(escaped, lines)) + '"""'
    if len(line := f"{name} = {literal(text)}") <= WIDTH:
        return line
    return "\n".join([f"{name} = (", *(INDENT + literal(piece) for piece in _pieces(text)), ")"])


def _pieces(text: str) -> list[str]:
    """Each fits a line if its words do, and ends where the text's own line does."""
    if len(escaped(text)) <= _PIECE:
        return [text]
    pieces = [""]
    for word in re.findall(r"[^ \n]+ *\n*| +\n*|\n+", text):
        if pieces[-1].endswith("\n") or (pieces[-1] and len(literal(pieces[-1] + word)) > _PIECE + 2):
            pieces.append("")
        pieces[-1] += word
    return pieces
