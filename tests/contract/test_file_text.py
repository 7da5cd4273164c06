"""A contract's bytes are never guessed at, and a space that only looks like one is named."""

import pytest

from rolecall import Contract, RolecallError

CONTRACT = "name: größe\nroles:\n  clerk: {tools: [pay]}\nrules:\n  - never: {tool: pay}\n"


def load(tmp_path, raw):
    (tmp_path / "c.yaml").write_bytes(raw)
    return Contract.load(tmp_path / "c.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_unicode_encoding_reads_alike(tmp_path, encoding):
    assert load(tmp_path, CONTRACT.encode(encoding)).name == "größe"


def test_a_code_page_is_refused_at_its_line(tmp_path):
    with pytest.raises(RolecallError, match=r"c\.yaml:2: not UTF-8 text"):
        load(tmp_path, f"# Rules\n{CONTRACT}".encode("cp1252"))
    with pytest.raises(RolecallError, match=r"c\.yaml:1: not UTF-16"):
        load(tmp_path, CONTRACT.encode("utf-16")[:-1])


@pytest.mark.parametrize(
    ("plain", "special", "line"),
    [
        ("name: ", "name:\xa0", 1),
        ("  clerk", "\xa0\xa0clerk", 3),
        ("tools: ", "tools:\xa0", 3),
        ("- never", "-\xa0never", 5),
        ("never: ", "never:\u202f", 5),
        ("tool: pay", "tool:\xa0pay", 5),
    ],
)
def test_a_no_break_space_is_named(tmp_path, plain, special, line):
    with pytest.raises(RolecallError, match=rf"line {line} has a special space \((narrow )?no-break space\)"):
        load(tmp_path, CONTRACT.replace(plain, special).encode())


def test_a_no_break_space_in_text_is_text(tmp_path):
    assert load(tmp_path, 'name: "Note:\xa0a\xa0b"'.encode()).name == "Note:\xa0a\xa0b"
