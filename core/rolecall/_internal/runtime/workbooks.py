"""Reads the filled cells of an .xlsx workbook, in bounded time and memory.

The libraries for that load all styles and shared strings, and pad each row to the size that its sheet claims, so a file
of a few kB can take them hours or gigabytes. A table's columns and rows need only the cells that have a value.
"""

import io
import posixpath
import zipfile
from array import array
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from xml.parsers import expat

from rolecall._internal.tables import FilledRow, NoTable, Table, of_rows

MAX_BYTES = 100 << 20  # unpacked
_MAX_DIRECTORY = 8 << 20  # a zip file's list of its members, which is held in memory: about 100,000 of them
_MAX_SHEETS = 1000
_MAX_COLUMNS = 16_384  # the format's own limit
_KEPT = 256  # characters of a cell
_CHUNK = 1 << 16
# The XML parser holds the open elements, the tag that it is reading and every name that it has met.
_MAX_DEPTH, _MAX_TAG, _MAX_NAMES = 100, 4 << 20, 2000
_TOO_LARGE = f"it unpacks to more than the limit of {MAX_BYTES >> 20} MB"

_Element = tuple[str, dict[str, str], str]  # its name, its attributes, and the value inside it


class _ArchiveFile(io.FileIO):
    def read(self, size: int | None = -1, /) -> bytes:
        """`zipfile` reads the list of members in one piece, and nothing else that is as large."""
        if size and size > _MAX_DIRECTORY:
            raise ValueError(f"the list of the files in it is larger than the limit of {_MAX_DIRECTORY >> 20} MB")
        return super().read(size)


@contextmanager
def open_archive(path: str) -> Iterator[zipfile.ZipFile]:
    with _ArchiveFile(path) as file, zipfile.ZipFile(file) as archive:
        yield archive


def first_table(path: str) -> Table:
    """Of the first sheet that is one. Raises ValueError with the cause."""
    with open_archive(path) as archive:
        book, cover, failure = _Workbook(archive), None, None
        for sheet in book.sheets:
            try:
                table = of_rows(book.rows(sheet))
            except NoTable as error:
                failure = failure or str(error)
                continue
            if table and not _may_be_cover(table):
                return table
            cover = cover or table
    if cover is None:
        raise NoTable(failure or "it is empty")
    return cover


def _may_be_cover(table: Table) -> bool:
    """Notes under a title. Such a sheet counts only if no other is a table."""
    return len(table.columns) == 1 and len(table.columns[0].split()) > 2


class _Workbook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        if sum(each.file_size for each in archive.infolist() if "/media/" not in each.filename) > MAX_BYTES:
            raise ValueError(_TOO_LARGE)
        self._archive, self._unread = archive, MAX_BYTES
        main = next((part for _, _, part in self._related("", ["officeDocument"])), "")
        related = list(islice(self._related(main, ["worksheet", "sharedStrings"]), _MAX_SHEETS + 2))
        sheets = islice(self._elements(main, ["sheet"]), _MAX_SHEETS + 1)
        listed = [key for _, given, _ in sheets for name, key in given.items() if name.endswith(":id")]
        parts = {key: part for kind, key, part in related if kind == "worksheet"}
        if max(len(parts), len(listed)) > _MAX_SHEETS:
            raise ValueError(f"it has more than the limit of {_MAX_SHEETS:,} sheets")
        if not listed:
            raise ValueError("it has no sheet")
        self.sheets = [parts[key] for key in listed if key in parts]
        # In one piece, since an object for each would take several times the memory.
        self._strings, self._ends = bytearray(), array("I", [0])
        strings = next((part for kind, _, part in related if kind == "sharedStrings"), None)
        if strings is not None:
            for _, _, text in self._elements(strings, ["si"]):
                self._strings += text.encode()
                self._ends.append(len(self._strings))

    def _related(self, part: str, kinds: Container[str]) -> Iterator[tuple[str, str, str]]:
        """The kind, id and name of each part that this one refers to."""
        folder, name = posixpath.split(part)
        for _, given, _ in self._elements(posixpath.join(folder, "_rels", f"{name}.rels"), ["Relationship"]):
            if (kind := given["Type"].rpartition("/")[2]) in kinds:
                yield kind, given["Id"], posixpath.normpath(posixpath.join(folder, given["Target"])).lstrip("/")

    def rows(self, sheet: str) -> Iterator[FilledRow]:
        number, column, has_formula, cells = 0, -1, False, dict[int, str]()
        for name, given, text in self._elements(sheet, {"row", "c", "f"}):
            if name == "f":
                has_formula = True
            elif name == "c":
                column = _column(given["r"].rstrip("0123456789")) if "r" in given else column + 1
                if column >= _MAX_COLUMNS:
                    raise ValueError(f"it has a row of more than {_MAX_COLUMNS:,} cells")
                if value := self._value(given.get("t"), text, has_formula):
                    cells[column] = value
                has_formula = False
            else:
                number = int(given.get("r", number + 1))
                if cells:
                    yield number, cells
                column, cells = -1, {}

    def _value(self, kind: str | None, text: str, has_formula: bool) -> str:
        if not text:  # A program that writes a formula does not calculate it. One that gave "" has the kind `str`.
            return "=" if has_formula and kind != "str" else ""
        if kind == "s":
            return self._strings[self._ends[int(text)] : self._ends[int(text) + 1]].decode()
        return str(text == "1") if kind == "b" else text

    def _elements(self, part: str, wanted: Container[str]) -> Iterator[_Element]:
        """Each of these, as it ends."""
        member = self._archive.getinfo(part)
        self._unread -= member.file_size
        if self._unread < 0:
            raise ValueError(_TOO_LARGE)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack all at once
            raise ValueError("it is packed in a way that workbooks are not")
        parser = _Parser(wanted)
        with self._archive.open(member) as file:
            while chunk := file.read(_CHUNK):
                yield from parser.feed(chunk)
        yield from parser.feed(b"")


@lru_cache(maxsize=_MAX_COLUMNS)
def _column(letters: str) -> int:
    """0 for A, and 26 for AA."""
    return sum((int(letter, 36) - 9) * 26**place for place, letter in enumerate(reversed(letters[:4]))) - 1


class _Parser:
    def __init__(self, wanted: Container[str]) -> None:
        self._wanted, self._fed, self._text = wanted, 0, ""
        self._open: list[tuple[str, dict[str, str]]] = []
        self._ended: list[_Element] = []
        self._names: dict[str, str] = {}
        self._expat = parser = expat.ParserCreate(intern=self._names)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._characters, self._doctype

    def feed(self, chunk: bytes) -> list[_Element]:
        """An empty chunk is the end."""
        self._ended = []
        self._expat.Parse(chunk, not chunk)
        self._fed += len(chunk)
        unparsed = self._fed - self._expat.CurrentByteIndex if chunk else 0
        if len(self._open) > _MAX_DEPTH or unparsed > _MAX_TAG or len(self._names) > _MAX_NAMES:
            raise ValueError("its XML is not that of a workbook")
        return self._ended

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._open.append((name.rpartition(":")[2], attributes))

    def _characters(self, text: str) -> None:
        """`v` has a value, and `t` a text or, inside `rPh`, how to pronounce it."""
        if self._open[-1][0] in ("v", "t") and self._open[-2][0] != "rPh":
            self._text = (self._text + text).lstrip()[:_KEPT]

    def _end(self, _: str) -> None:
        name, attributes = self._open.pop()
        if name in self._wanted:
            self._ended.append((name, attributes, self._text.rstrip()))
            self._text = ""

    def _doctype(self, *_: object) -> None:
        raise ValueError("its XML has a DTD, which no workbook has")
