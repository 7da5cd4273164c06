"""What a contract's patterns, numbers and formats mean."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rolecall
from rolecall._internal import yaml_files
from rolecall._internal.contract.pattern import Pattern
from rolecall.redact import _Redactor
from support import call, check, codes, run_of, say

ATOMS = [
    *[
        r"a",
        r"é",
        r"я",
        r"_",
        r"1",
        r".",
        r"\w",
        r"\W",
        r"\s",
        r"\S",
        r"\d",
        r"\D",
        r"[\w-]",
        r"[^\s]",
        r"[a\d]",
        r"\n",
        r"(?:a|é)",
        r"(?i:Я)",
        r"(?m:^)",
        r"(?m:$)",
        r"\.",
        r"✔",
    ],
    " ",
]
atoms = st.builds("{}{}".format, st.sampled_from(ATOMS), st.sampled_from(["", "", "", "+", "{2}"]))
patterns = st.builds(
    lambda start, parts, end: start + "".join(parts) + end,
    st.sampled_from(["", "^", r"\b"]),
    st.lists(atoms | st.sampled_from([r"\b", r"\B"]), max_size=2).map(lambda parts: [*parts, r"[^\n]"]),
    st.sampled_from(["", "$", r"\b", r"\Z"]),
)


@settings(max_examples=400, deadline=None)
@given(patterns, st.lists(st.text("aéяЯ_1٣ \n\v\u00a0.-✔", max_size=6), min_size=5, max_size=5))
def test_a_pattern_finds_what_python_finds(pattern, texts):
    ours = Pattern(pattern)
    for text in texts:
        theirs = list(re.finditer(pattern, text))
        assert ours.is_in(text) == bool(theirs)
        assert [text[start:end].rstrip("\n") for start, end in ours.spans(text)] == [each[0] for each in theirs]


@pytest.mark.parametrize(
    ("pattern", "text", "found"),
    [
        (r"\bनहीं\b", "यह नहीं है", True),
        (r"\bOK\b", "✔\ufe0fOK", True),
        (r"\bcaf\b", "café", False),
        (r"\b\Qé.\E\pL[[:digit:]]\x41\b", "é.я1A", True),
        (r"^\w{1,500}$", "é" * 400, True),
        (r"\b(\w+\s?)+$", "é" * 5000 + "!", False),
    ],
    ids=range(6),
)
def test_marks_re2s_own_syntax_and_long_texts(pattern, text, found):
    assert Pattern(pattern).is_in(text) == found


def test_a_redact_pattern_stays_ascii():
    assert _Redactor([r"id-\w+"]).text("id-abé").endswith("]é")


def test_a_schemas_pattern_takes_any_script_and_its_format_only_warns():
    fields = {"name": {"pattern": r"^\w+$"}, "at": {"format": "date-time"}, "to": {"format": "email"}}
    contract = {"messages": {"plan": {"schema": {"properties": fields}}}}
    good = {"name": "José", "at": "2030-01-02T03:04:05Z", "to": "a@example.org"}
    verdicts = [
        check(contract, run_of(say("a", "plan", data=good | more))) for more in ({}, {"at": "soon"}, {"to": "nobody"})
    ]
    assert [(each.passed, len(each.warnings)) for each in verdicts] == [(True, 0), (True, 1), (True, 1)]
    assert "at: 'soon' is not a 'date-time'" in verdicts[1].warnings[0]


@pytest.mark.parametrize(
    ("spelling", "limit"), [("+100", 100), ("0100", 100), ("0x64", 100), ("0o144", 100), ("1e002", 100), ("100.", 100)]
)
def test_a_contracts_numbers_are_yaml_12s(shell, spelling, limit):
    rules = f"rules: [{{sum: {{tool: pay}}, field: arguments.n, max: {spelling}}}]\nbudget: {{turns: {limit}}}"
    contract = rolecall.Contract.load(shell.write("contract.yaml", rules))
    assert [codes(contract, run_of(call("a", "pay", n=n))) for n in (limit, limit + 1)] == [set(), {"rule"}]


def test_a_code_is_its_text_too(shell):
    rules = (
        "rules: [{each: {tool: pay}, must: {contains: 007, where: {arguments.zip: 01234, arguments.n: {lt: .inf}}}}]"
    )
    contract = rolecall.Contract.load(shell.write("contract.yaml", rules))
    runs = [run_of(call("a", "pay", who="007", zip=given, n=1)) for given in ("01234", 1234, "1234")]
    assert [check(contract, run).passed for run in runs] == [True, True, False]


def test_scripts_and_recordings_keep_codes_as_text_and_we_write_them_in_quotes():
    codes = ["089", "+44", "0o17", "12e345", "1e100"]
    assert yaml_files.load(f"[{', '.join(codes)}]", "x")[0] == codes
    assert yaml_files.load(yaml_files.dump(codes), "x", all_numbers=True)[0] == codes
