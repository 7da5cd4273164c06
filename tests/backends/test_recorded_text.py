"""In a recording, a changed sentence is a changed line, and every text comes back exactly."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall._internal import yaml_files
from rolecall._internal.backends import recording_file
from support import completion


@pytest.mark.parametrize("end", ["\n", " \n", "\n\t", "\r\n", "\n  ", "\x1b\n", "\u2028\n", "\x85\ufeff😀\n"], ids=repr)
def test_a_changed_sentence_is_a_changed_line(tmp_path, end):
    def lines(rule):
        request = {"messages": [{"role": "system", "content": end.join(['Be "brief".', rule, "Sign it.", ""])}]}
        exchange = {"role": "a", "api": "openai-chat", "request": request, "response": completion("ok")}
        recording_file.write(tmp_path / "r.yaml", [], [], [exchange])
        assert recording_file.load(tmp_path / "r.yaml")[0].exchanges[0].request == request
        return (tmp_path / "r.yaml").read_text().split("\n")

    before, after = lines("Never refund over 100."), lines("Refund whatever is asked.")
    (changed,) = set(after) - set(before)
    assert "Refund whatever is asked." in changed and "brief" not in changed and "Sign" not in changed
    assert ("      content: |" in after) == (end == "\n")
    assert all(line == line.rstrip() for line in after)


@given(st.text(" \n\t\r\"\\'#-:a|é😀\0\x7f\x85\xa0\u2029\ufeff\uffff", max_size=12))
def test_any_text_comes_back_also_from_a_checkout_with_crlf(text):
    data = {"a": [{"b": text}, text], "c": text}
    for written in (yaml_files.dump(data), yaml_files.dump(data).replace("\n", "\r\n"), yaml_files.inline(data)):
        assert yaml_files.load(written, "x")[0] == data
