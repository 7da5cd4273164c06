"""An output is judged by what is in it."""

import io
import os
import tracemalloc
import zipfile
from pathlib import Path

import pytest

import rolecall
from support import call, check, codes, run_of, say

ORDERS = {"form": "table", "columns": ["order", "Größe"], "min_rows": 2}
CSV = 'order,größe\nA1,"4,5"\nA2,6\n'
MARKDOWN = "Here you are.\n\n| **Order** | Größe |\n|:--|--:|\n| A1 | 4 \\| 5 |\n| A2 | 6 |\n\nAnything else?"


def workbook(*rows):
    import openpyxl

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Made on Monday."])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


def archive(member):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as opened:
        opened.writestr(member, "")
    return file.getvalue()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()


def delivered(wanted, name, content, **options):
    """The reasons, which must be the same for the Run as it is saved."""
    contract = {"outputs": {"files": "out/*", "fallback": wanted}}
    with rolecall.capture(contract=contract, **options) as recorder:
        recorder.message("clerk", "Saved.")
        if content is not None:
            Path("out", name).write_bytes(content if isinstance(content, bytes) else content.encode())
        recorder.stop()
    return check(contract, rolecall.Run.model_validate_json(recorder.run.model_dump_json())).reasons


TABLES = {
    "commas": ("r.csv", CSV),
    "semicolons": ("r.csv", "order;größe\r\nA1;4,5\r\nA2;6,0\r\n;\r\n"),
    "tabs": ("r.tsv", "order\tgröße\nA1\t4\nA2\t6"),
    "a byte order mark": ("R.CSV", CSV.encode("utf-8-sig")),
    "UTF-16": ("r.csv", CSV.encode("utf-16")),
    "Windows-1252": ("r.csv", CSV.encode("cp1252")),
    "Excel's hint and a title": ("r.csv", "sep=;\nOrders in May;\n\norder;größe\nA1;4\nA2;\n"),
    "Markdown": ("r.md", MARKDOWN),
    "a workbook": ("r.xlsx", lambda: workbook(["order", "größe"], ["A1", 4], [], ["A2", 6])),
}


@pytest.mark.parametrize(("name", "content"), TABLES.values(), ids=TABLES)
def test_a_table_as_people_save_it_has_its_columns_and_rows(name, content):
    content = content() if callable(content) else content
    assert delivered(ORDERS, name, content, guard=True) == []
    os.remove(f"out/{name}")
    assert delivered(ORDERS | {"min_rows": 3}, name, content) == [f"out/{name} has 2 rows, but needs 3"]


@pytest.mark.parametrize(
    ("wanted", "name", "content", "reason"),
    [
        ("table", "r.csv", "Sorry, I cannot help with that.", "is no table: its first line is no header"),
        ("table", "r.csv", "Well, that went badly.\nPlease, try later.", "is no table"),
        ("table", "r.csv", f"```csv\n{CSV}```", "in a code fence"),
        ("table", "r.csv", "a,b\n1,2\n1,2,3\n", "row 3 has 3 cells, but the header has 2"),
        ("table", "r.csv", "a,b\n", "has 0 rows"),
        ("table", "r.csv", "1,2\n3,4\n", "no header"),
        ("table", "r.csv", b"\x89PNG\0\0\1,\n", "is no table"),
        ("table", "r.xlsx", CSV, "does not open as .xlsx"),
        ("table", "r.md", "# No table", "there is only a document"),
        (ORDERS, "r.csv", "order,total\nA1,4\nA2,6", "has no column Größe; it has order, total"),
        ("document", "r.pdf", "A report.", "it is no .pdf file"),
        ("document", "r.pdf", "%PDF-1.7 and no more", "cut off"),
        ("document", "r.docx", archive("other"), "it is no .docx file"),
        ("document", "r.json", "{", "does not open as .json"),
        ("document", "r.md", " \n", "it is blank"),
        ("document", "r.csv", CSV, "there is only a table"),
    ],
)
def test_what_is_not_what_its_name_says_fails(wanted, name, content, reason):
    assert reason in " ".join(delivered(wanted, name, content))


@pytest.mark.parametrize(
    ("name", "content"), [("r.md", MARKDOWN), ("r.docx", archive("word/document.xml")), ("r.pdf", "%PDF-1.7\n%%EOF")]
)
def test_a_document_passes(name, content):
    assert delivered("document", name, content) == []


def test_last_weeks_file_is_no_output():
    Path("out/r.csv").write_text(CSV)
    os.utime("out/r.csv", (0, 0))
    assert "there is only an answer" in delivered("table", "r.csv", None)[0]
    with rolecall.capture() as recorder:
        recorder.output("table", role="clerk", path="out/r.csv")
        recorder.stop()
    assert "it was there before" in check({"outputs": {"fallback": "table"}}, recorder.run).reasons[0]


def test_a_file_that_is_written_after_the_team_counts_in_a_whole_run():
    contract = {"outputs": {"files": "out/*", "fallback": "table"}}
    with rolecall.capture(contract=contract, whole=True) as recorder:
        recorder.message("clerk", "Done.")
        recorder.stop()
        Path("out/r.csv").write_text(CSV)
    assert check(contract, recorder.run).passed


@pytest.mark.parametrize("body", [b"A1,4\n" * 200_000, b"x" * (40 << 20)], ids=["many rows", "one endless line"])
@pytest.mark.slow
def test_a_huge_file_is_read_in_bounded_memory(body):
    content = b"order,amount\n" + body
    tracemalloc.start()
    reasons = delivered({"form": "table", "min_rows": 200_000}, "r.csv", content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert bool(reasons) == body.startswith(b"x") and peak < 30 << 20


@pytest.mark.parametrize(
    ("wanted", "events", "found"),
    [
        (ORDERS, [say("a", None, MARKDOWN)], set()),
        (ORDERS, [say("a", None, f"Here:\n```csv\n{CSV}```")], set()),
        ("answer", [say("a", None, MARKDOWN)], set()),
        ("table", [say("a", None, "Sorry, no.\nReally, no.")], {"output"}),
        ("table", [say("a") | {"content": None}], {"unproven"}),
        ("table", [{"kind": "output", "role": "a", "form": "table"}], set()),
        (ORDERS, [{"kind": "output", "role": "a", "form": "table"}], {"unproven"}),
        ("table", [call("a", "save"), say("a")], set()),
        ("table", [call("a", "save", result="Error: disk full"), say("a")], {"output"}),
    ],
)
def test_messages_tools_and_older_runs(wanted, events, found):
    assert codes({"outputs": {"fallback": wanted, "tools": {"save": "table"}}}, run_of(*events)) == found


def test_columns_go_only_with_a_table():
    with pytest.raises(rolecall.RolecallError, match="columns goes with the form table"):
        rolecall.Contract.load({"outputs": {"fallback": {"form": "document", "columns": ["a"]}}})
