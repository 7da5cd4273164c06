"""The comments in an app's files, and the findings that `# rolecall: ignore[CODE]` leaves out."""

import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from rolecall._internal.names import nearest
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.checks import all_checks
from rolecall._internal.search.engine.app_code import AppCode
from rolecall._internal.search.engine.finding import SearchFinding

_IGNORE = re.compile(r"#\s*rolecall:\s*ignore\b\s*(?:\[([^]]*)\])?")
_YAML_COMMENT = re.compile(r"(?<!\S)#\s*rolecall:.*")


class _Comment(NamedTuple):
    text: str
    covers: set[int]  # the lines that it speaks of


class Comments:
    def __init__(self, code: AppCode) -> None:
        self._code = code
        self._in_file = cache(self._read)
        self._used: set[tuple[str, int, str]] = set()

    def _read(self, file: str) -> dict[int, _Comment]:
        lines = self._code.lines(file)
        if file in self._code.files:
            return dict(_python_comments(lines))
        matches = enumerate(map(_YAML_COMMENT.search, lines), 1)
        return {line: _Comment(found[0], {line}) for line, found in matches if found}

    def bare_lines(self, file: str) -> list[str]:
        """Without comments, and without the spaces and the kind of quotes that a formatter changes."""
        lines = list(self._code.lines(file))
        for line, comment in self._in_file(file).items():
            lines[line - 1] = lines[line - 1].rstrip().removesuffix(comment.text.rstrip())
        return ["".join(text.split()).replace("'", '"') for text in lines]

    def ignores(self, finding: SearchFinding) -> bool:
        fitting = {
            (site.file, line, finding.code)
            for site in filter(None, (finding.site, finding.anchor))
            for line, comment in self._in_file(site.file).items()
            if site.line in comment.covers and finding.code in _codes(comment.text)
        }
        self._used |= fitting
        return bool(fitting)

    def notes(self, folder: str, is_complete: bool) -> Iterator[str]:
        """On those that have left nothing out, once `ignores` has been asked about every finding."""
        for file in dict.fromkeys([*self._code.files, *(text.site.file for text in self._code.texts)]):
            for line, comment in self._in_file(file).items():
                where = Site(file, line, "").shown(folder)
                for code in _codes(comment.text):
                    if not code:
                        yield f"{where}: the comment names no code; write `# rolecall: ignore[CODE]`"
                    elif code not in all_checks():
                        yield f"{where}: there is no code {code} to ignore; {nearest(code, all_checks())}"
                    elif is_complete and (file, line, code) not in self._used:
                        yield f"{where}: the comment ignores {code}, but this line has no such finding"


def _codes(comment: str) -> list[str]:
    return [code.strip() for listed in _IGNORE.findall(comment) for code in listed.split(",")]


def _python_comments(lines: list[str]) -> Iterator[tuple[int, _Comment]]:
    """Each with its line.

    No comment fits inside a string, and a formatter moves one to the end of a statement that it wraps. So a comment
    also covers a string that ends on its line, and the first line of a statement that ends there.
    """
    statement_start, depth, in_strings = 0, 0, set[int]()
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens((f"{line}\n" for line in lines).__next__):
            line = token.start[0]
            if token.type == tokenize.COMMENT:
                covers = {line, statement_start} if depth == 0 else {line}
                above = line - 1
                while above in in_strings:
                    covers.add(above)
                    above -= 1
                yield line, _Comment(token.string, covers)
            elif token.type == tokenize.NEWLINE:
                statement_start = 0
            elif token.type not in (tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
                statement_start = statement_start or line
                in_strings.update(range(line, token.end[0]))
                if token.type == tokenize.OP:
                    depth += (token.string in "([{") - (token.string in ")]}")
