"""A workbook is judged by its filled cells, and no delivered file takes unbounded memory."""

import tracemalloc
import zipfile

import openpyxl
import pytest

from rolecall._internal.runtime import output_files, workbooks

ORDERS = (["order", "amount"], 1)
ROWS = (
    '<row><c t="inlineStr"><is><t>order</t></is></c><c t="inlineStr"><is><t>amount</t></is></c></row>'
    "<row><c><v>1</v></c><c><v>40</v></c></row>"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def judged(name="r.xlsx"):
    """Its problem, or its columns and rows."""
    output = output_files.output_for(name)
    output_files.inspect(output, name)
    return output.problem or (output.columns, output.rows)


def relations(*targets):
    each = (f'<Relationship Id="r{n}" Type="x/{kind}" Target="{part}"/>' for n, (kind, part) in enumerate(targets))
    return f"<Relationships>{''.join(each)}</Relationships>"


def write(rows=ROWS, strings="", sheets=1, packing=zipfile.ZIP_DEFLATED, **more):
    listed = "".join(f'<sheet r:id="r{n}"/>' for n in range(sheets))
    parts = {
        "_rels/.rels": relations(("officeDocument", "xl/book.xml")),
        "xl/_rels/book.xml.rels": relations(*[("worksheet", "/xl/sheet.xml")] * sheets, ("sharedStrings", "text.xml")),
        "xl/book.xml": f"<workbook><sheets>{listed}</sheets></workbook>",
        "xl/text.xml": f"<sst>{strings}</sst>",
        "xl/sheet.xml": f'<worksheet><dimension ref="A1"/><sheetData>{rows}</sheetData></worksheet>',
    }
    with zipfile.ZipFile("r.xlsx", "w", packing, compresslevel=1) as archive:
        for name, content in (parts | {f"xl/{name}.xml": content for name, content in more.items()}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"A1": "order", "B1": "amount", "A2": "A1", "B2": 40}, ORDERS),
        ({"A1": "order", "B1": "amount", "A1048575": "A1", "B1048575": 0, "C3": " "}, ORDERS),
        ({"C2": "Refunds in May", "C4": "order", "D4": "amount", "C5": "A1", "D5": False}, ORDERS),
        ({"A1": "order", "B1": "amount", "B2": "=1+1"}, ORDERS),
        ({"B1": "amount", "A2": 0, "B2": 40}, (["", "amount"], 1)),
        ({"A1": "order", "B1": "amount"}, (["order", "amount"], 0)),
        ({"A1": "order", "B1": "amount", "XFD9000": 1}, "row 9000 has 16384 cells, but the header has 2"),
        ({}, "it is empty"),
    ],
    ids=["plain", "a far row", "a margin", "a formula", "an index", "no row", "a stray cell", "nothing"],
)
def test_only_filled_cells_count(cells, expected):
    book = openpyxl.Workbook()
    sheet = book.create_sheet()
    for place, value in cells.items():
        sheet[place] = value
    sheet["XFD1048576"].number_format = sheet["XFD1"].number_format = "0.00"
    book.save("r.xlsx")
    assert judged() == expected


def test_a_cover_sheet_counts_only_if_no_other_is_a_table():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "Exported from the shop", "May"
    book.save("r.xlsx")
    assert judged() == (["Exported from the shop"], 1)
    sheet = book.create_sheet()
    sheet.append(["order", "amount"])
    sheet.append(["A1", 40])
    book.save("r.xlsx")
    assert judged() == ORDERS


def test_shared_rich_and_calculated_text_is_read_whatever_size_the_sheet_claims():
    strings = "<si><r><t>or</t></r><r><t>der</t></r><rPh><t>how</t></rPh></si><si><t> </t></si>"
    write(
        '<x:row><x:c t="s"><x:v>0</x:v></x:c><x:c t="str"><x:f>X1</x:f><x:v>amount</x:v></x:c></x:row>'
        '<row r="99999999999"><c r="B99999999999"><v>4</v></c></row>'
        '<row><c t="s"><v>1</v></c><c t="str"><f>""</f><v></v></c></row>',
        strings,
    )
    assert judged() == ORDERS


@pytest.mark.parametrize("part", ["sheet", "text", "styles"])
def test_a_workbook_past_the_limit_is_refused_before_any_of_it_is_unpacked(part, monkeypatch):
    write(**{part: bytes(workbooks.MAX_BYTES + 1)})
    monkeypatch.delattr(zipfile.ZipFile, "open")
    assert judged() == "it unpacks to more than the limit of 100 MB"


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        (lambda: {"sheets": 1001}, "limit of 1,000 sheets"),
        (lambda: {"rows": ROWS + "<row>" + "<c/>" * 20_000 + "</row>"}, "more than 16,384 cells"),
        (lambda: {"rows": "<a>" * (1 << 20)}, "not that of a workbook"),
        (lambda: {"rows": f'<row a="{"x" * (30 << 20)}"/>'}, "not that of a workbook"),
        (lambda: {"rows": "".join(f"<a{n}/>" for n in range(20_000))}, "not that of a workbook"),
        (lambda: {"sheet": '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'}, "DTD"),
        (lambda: {"packing": zipfile.ZIP_BZIP2}, "packed in a way"),
        (lambda: {"sheet": f"<worksheet><sheetData>{ROWS}"}, "does not open as .xlsx"),
        (lambda: {"rows": '<row><c t="s"><v>7</v></c></row>'}, "does not open as .xlsx"),
        (
            lambda: {"strings": f"<si><t>{'x' * (30 << 20)}</t></si>", "rows": '<row><c t="s"><v>0</v></c></row>' * 9},
            ", 8)",
        ),
    ],
    ids=["sheets", "cells", "depth", "a tag", "names", "entities", "bzip2", "cut off", "a lost text", "a long text"],
)
def test_an_odd_workbook_takes_little_memory(parts, problem):
    write(**parts())
    tracemalloc.start()
    found, peak = judged(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem in str(found) and peak < 20 << 20


def test_sheets_that_share_one_part_count_it_each_time(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_BYTES", 1 << 20)
    write(" " * (1 << 19), sheets=3)
    assert "unpacks to more" in judged()


@pytest.mark.parametrize("name", ["r.xlsx", "r.docx", "r.zip"])
def test_an_archive_with_too_many_files_is_refused(name):
    with zipfile.ZipFile(name, "w") as archive:
        for number in range(140):
            archive.writestr(f"word/{number:060000}", "")
    assert judged(name) == "the list of the files in it is larger than the limit of 8 MB"


def test_json_is_checked_to_its_end_without_being_built(tmp_path, monkeypatch):
    path = tmp_path / "r.json"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text('{"größe": [NaN, -Infinity, 1e999, "\\ud83d\\ude00"]}', encoding)
        assert judged("r.json") == (None, None)
    path.write_text("[" + "[]," * (1 << 20))
    tracemalloc.start()
    found, peak = judged("r.json"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "does not open as .json" in found and peak < 20 << 20
    monkeypatch.setattr(output_files, "_MAX_JSON", 1 << 20)
    assert judged("r.json") == "it is larger than the limit of 1 MB"


@pytest.mark.parametrize("row", ["a,b," * 200_000, '"\n",' * 200_000], ids=["one line", "many lines"])
def test_an_endless_row_is_not_taken_for_many(tmp_path, row):
    (tmp_path / "r.csv").write_text(f"order,amount\n{row}")
    assert "limit" in judged("r.csv") and "131072" in judged("r.csv").replace(",", "")
