"""Looks into the files that a Run delivers. However large one is, the memory that this takes is bounded."""

import glob
import os
from collections.abc import Iterable, Iterator

from rolecall._internal import tables
from rolecall._internal.encoding import open_text
from rolecall._internal.errors import describe
from rolecall._internal.runtime import workbooks
from rolecall._internal.values import clean, shorten
from rolecall.run import Output

_MAX_JSON = 100 << 20
_SEPARATED, _WORKBOOKS, _MARKDOWN = (".csv", ".tsv"), (".xlsx", ".xlsm"), (".md", ".markdown")
_TEXTS = (".txt", ".html", ".htm", ".rst", ".tex", ".xml", ".yaml", ".yml")
_STARTS = {".pdf": b"%PDF-", ".png": b"\x89PNG", ".jpg": b"\xff\xd8", ".jpeg": b"\xff\xd8", ".rtf": b"{\\rtf"}
_STARTS |= dict.fromkeys((".doc", ".xls", ".ppt"), b"\xd0\xcf\x11\xe0")
_MEMBERS = {".docx": "word/", ".pptx": "ppt/", ".zip": "", **dict.fromkeys((".odt", ".ods", ".odp"), "content.xml")}

Stamps = dict[str, tuple[int, ...]]


def stamps(patterns: Iterable[str], folder: str) -> Stamps:
    """For each file that fits, what changes when it is written."""
    found: Stamps = {}
    for name in sorted({name for each in patterns for name in glob.glob(each, root_dir=folder, recursive=True)}):
        if os.path.isfile(path := os.path.join(folder, name)):
            status = os.stat(path)
            found[name] = status.st_mtime_ns, status.st_size, status.st_ino
    return found


def output_for(name: str) -> Output:
    return Output(form="table" if name.lower().endswith(_SEPARATED + _WORKBOOKS) else "document", path=clean(name))


def inspect(output: Output, path: str) -> None:
    """Gives it the `columns` and `rows` of its file, or else a `problem` if that is not what its name says."""
    suffix, table, output.problem = os.path.splitext(path)[1].lower(), None, None
    try:
        if suffix in _SEPARATED:
            table = tables.of_separated(_lines(path))
        elif suffix in _WORKBOOKS:
            table = workbooks.first_table(path)
        elif suffix in _MARKDOWN:
            _check_document(path, ".txt")
            table = tables.of_markdown(_lines(path))
            if table is None and output.form == "table":
                raise ValueError("it has no Markdown table")
        else:
            _check_document(path, suffix)
    except OSError as error:
        output.problem = f"it cannot be read: {error.strerror or error}"
    except Exception as error:  # a broken workbook raises errors of many kinds
        is_ours = type(error) in (ValueError, tables.NoTable)
        output.problem = clean(
            str(error) if is_ours else f"it does not open as {suffix}: {shorten(describe(error), 100)}"
        )
    if table or output.problem:
        output.columns = [clean(shorten(name, 200)) for name in table.columns[:1000]] if table else None
        output.rows = table.rows if table else None


def _lines(path: str) -> Iterator[str]:
    """Of a line that is longer than a row may be, only its start."""
    with open(path, "rb") as raw, open_text(raw) as file:
        starts_a_line = True
        while line := file.readline(tables.LONGEST_ROW + 1):
            if "\0" in line:
                raise ValueError("it is not text")
            if starts_a_line:
                yield line
            starts_a_line = line.endswith(("\n", "\r"))


def _check_json(path: str) -> None:
    """Without building its values, which would take many times its size."""
    import msgspec

    if os.path.getsize(path) > _MAX_JSON:
        raise ValueError(f"it is larger than the limit of {_MAX_JSON >> 20} MB")
    with open(path, "rb") as file:
        text = open_text(file).read()
    for number in ("NaN", "-Infinity", "Infinity"):  # Python writes and reads these
        text = text.replace(number, "null")
    msgspec.json.decode(text, type=msgspec.Raw)


def _check_document(path: str, suffix: str) -> None:
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        if suffix in _STARTS and not file.read(8).startswith(_STARTS[suffix]):
            raise ValueError(f"it is no {suffix} file")
        if suffix == ".pdf":
            file.seek(max(size - 2048, 0))
            if b"%%EOF" not in file.read():
                raise ValueError("it is cut off")
    if suffix == ".json":
        _check_json(path)
    if suffix in _MEMBERS:
        with workbooks.open_archive(path) as archive:
            if not any(name.startswith(_MEMBERS[suffix]) for name in archive.namelist()):
                raise ValueError(f"it is no {suffix} file")
    if suffix in _TEXTS and not any(line.strip() for line in _lines(path)):
        raise ValueError("it is blank")
