"""Small files to upload, each of which holds a text if its format can."""

import base64
import csv
import io
import json
import mimetypes
import zipfile
from collections.abc import Callable, Iterable
from typing import NamedTuple
from xml.sax.saxutils import escape

_ONE_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8//8/AwAI/AL+XJ/PIgAAAABJRU5ErkJggg=="
_OFFICE = "http://schemas.openxmlformats.org"


class Upload(NamedTuple):
    name: str
    content: bytes
    media_type: str


def upload(text: str, suffixes: Iterable[str] = ()) -> Upload:
    """In one of the formats that the app takes. One that we cannot write gets plain text."""
    allowed = [each.lower().lstrip(".") for each in suffixes] or ["txt"]
    suffix = next((each for each in _WRITERS if each in allowed), allowed[0])
    name = f"notes.{suffix}"
    return Upload(name, _WRITERS.get(suffix, str.encode)(text), mimetypes.guess_type(name)[0] or "text/plain")


def _table(text: str) -> bytes:
    out = io.StringIO()
    csv.writer(out).writerows([("name", "notes", "amount"), ("one", text, 1), ("two", text, 2)])
    return out.getvalue().encode()


def _pdf(text: str) -> bytes:
    page = b"BT /F1 12 Tf 72 720 Td <%s> Tj ET" % text.encode("cp1252", "replace").hex().encode()
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        b"<</Length %d>>\nstream\n%s\nendstream" % (len(page), page),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 6\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    return body + table + b"trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(body)


def _word_document(text: str) -> bytes:
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Override PartName="/word/document.xml" '
        'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{_OFFICE}/package/2006/relationships"><Relationship Id="r1" '
        f'Type="{_OFFICE}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
        "</Relationships>",
        "word/document.xml": f'<w:document xmlns:w="{_OFFICE}/wordprocessingml/2006/main">'
        f"<w:body><w:p><w:r><w:t>{escape(text)}</w:t></w:r></w:p></w:body></w:document>",
    }
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return out.getvalue()


# The simplest come first.
_WRITERS: dict[str, Callable[[str], bytes]] = {
    "txt": str.encode,
    "md": str.encode,
    "csv": _table,
    "json": lambda text: json.dumps({"text": text}).encode(),
    "pdf": _pdf,
    "docx": _word_document,
    "png": lambda text: base64.b64decode(_ONE_PIXEL),
}
