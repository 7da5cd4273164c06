"""The made-up values that an app's fields get."""

from rolecall._internal.samples import texts_for


def test_a_pattern_may_repeat_an_empty_group():
    assert texts_for("a((?:)*)") == ["a"]
