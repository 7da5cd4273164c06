import json

import pytest

from rolecall.redact import _Redactor
from support import call, codes, run_of, say

KEY = "sk-proj-" + "0aB" * 16


@pytest.mark.parametrize(
    "frame, secret",
    [
        ("KEY_{}", KEY),
        ("line\\n{}", "sk-" + "a1" * 12),
        ("{}", "ghp_" + "Z9" * 18),
        ("id {}.", "AKIA" + "ABCD2345" * 2),
        ("Authorization: Bearer {}", "abc123def456"),
        ("use Bearer {} now", "abc123def456"),
        ("password: {}", "hunter"),
        ("my password is {}.", "hunter2"),
        ('{{"db_password": "{}", "n": 1}}', "two words"),
        ('{{\\"api_key\\": \\"{}\\"}}', "plain"),
        ("https://h/x?token={}&y=1", "abcdef"),
        ("postgres://app:{}@db/shop", "p@ss:word"),
        ("{}", "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----"),
        ("Mail {}.", "casey.o'neil+x@example.co.uk"),
        ("?to={}&", "casey%40example.org"),
        ("({})", "josé@bücher.de"),
        ("in 2024 {} paid", "4111 1111 1111 1111"),
        ("{}", "4111\u00a01111\u202f1111\u00a01111"),
        ("card {}.", "378282246310005"),
        ("{} EUR", "GB82WEST12345698765432"),
        ("{} EUR", "be68 5390 0754 7034"),
        ("call {}.", "415 555 0100"),
        ("{} or", "(415) 555-0100"),
        ("on {}, please", "+44 20 7946 0958"),
    ],
)
def test_a_secret_goes_and_its_surroundings_stay(frame, secret):
    redactor = _Redactor()
    text = redactor.text(frame.format(secret))
    before, after = frame.format("\0").split("\0")
    assert text.startswith(before + "[redacted-") and text.endswith("]" + after) and text.count("[redacted") == 1
    assert redactor.text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Order 20261225-0042, 112-1234567-1234567 and 4111111111111112.",
        "550e8400-e29b-41d4-a716-446655440000 41111111-1111-1111-1111-111111111111",
        "2026-12-25T10:00:00.415555+01:00, 20261225103000, 1766656800000",
        "A task-management-system-overview of basic responsibilities; max_tokens: 50.",
        "The secret: be brief. v1.234.567 costs 1 234 567.89",
        "https://example.org:8080/a@b logo@2x.png",
    ],
)
def test_what_only_looks_like_one_survives(text):
    assert _Redactor().text(text) == text


def test_fields_escapes_numbers_and_own_patterns():
    data = {
        "API-Key": ["x"],
        "card": 4111111111111111,
        "who": json.dumps({"m": "josé@example.org"}),
        "case": "CASE-77",
        "tokens": 5,
    }
    text = json.dumps(_Redactor([r"CASE-\d+"]).value(data))
    assert text.count("[redacted") == 4 and "jos" not in text and '"tokens": 5' in text


@pytest.mark.parametrize(
    "rule, expected",
    [
        ({"never": {"matches": "@exam"}}, {"unproven"}),
        ({"never": {"contains": "pat@example.org"}}, {"unproven"}),
        ({"never": {"contains": "@example"}}, {"unproven"}),
        ({"never": {"tool": "send", "where": {"arguments.to": "pat@example.org"}}}, {"unproven"}),
        ({"never": {"contains": "BLOCKER"}}, set()),
        ({"never": {"matches": "^ACCEPTED"}}, set()),
        ({"never": {"contains": "Ask"}}, {"rule"}),
        ({"each": {"tool": "send"}, "preceded_by": {"tool": "find"}, "same": "arguments.to"}, set()),
    ],
)
def test_a_rule_that_may_have_needed_the_removed_text_is_unproven(rule, expected):
    calls = [call("a", tool, to="pat@example.org") for tool in ("find", "send")]
    assert codes({"rules": [rule]}, _Redactor().run(run_of(*calls, say("a", None, "Ask pat@example.org.")))) == expected
