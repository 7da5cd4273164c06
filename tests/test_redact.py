import json

import pytest

from rolecall.redact import _Redactor
from support import call, check, codes, run_of, say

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
        ("postgres://app:{}@db/shop", "2024#Summer"),
        ("http://localhost:8080/go?dsn=postgres://app:{}@db/shop", "hunter2"),
        ("secret:\n  apiKey: {}", "abcDEF123456"),
        ("password={}", "<a]b<cd9"),
        ("password={}", "[a]b9XYZ"),
        ('password: "{}', "cut off"),
        ("api_key: |\n  {}", "abcDEF123"),
        ("mysql --password {} shop", "hunter"),
        ("pay {} now", "4111.1111.1111.1111"),
        ("**Password:** {}", "hunter"),
        ("**Password**: `{}`.", "two words"),
        ("password  => '{}'", "hunter"),
        ("Password:\n{}", "hunter2"),
        ("password={}&user=pat", "ab&cd;ef9"),
        ("<password>{}</password>", "hunter"),
        ("{{'api_key': {}, 'n': 1}}", "['a', 'b']"),
        ("{{'ssn': '{}'}}", "078051120"),
        ("Cookie: {}\nHost: h", "sid=abc; theme=dark"),
        ("Authorization: Token {}", "9944b09199c62bcf"),
        ("postgres://app:{}@db/shop", "ab/cd9+x"),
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
        "Forgot your password:\nask us. The cookie: chocolate. Credentials: none. next_page_token=Ab12",
        "Reset your password:\n1. Open it. Credentials: PhD. Best cookie: 2 cups. Taliban: 12 http://[::1]:80/u/@me",
        "if password == given:",
        '{"cookie": {"enabled": true}}',
        '{"page_token": 2,  "note":"as it was"}',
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


def test_json_in_a_text_loses_its_sensitive_fields_and_stays_json():
    text = json.dumps({"cookie": "sid", "secret": {"value": ["deep"]}, "token": 7, "order": "A1"})
    kept = json.loads(_Redactor().text(text))
    secrets = kept["cookie"], kept["secret"]["value"][0], kept["token"]
    assert all(each.startswith("[redacted-secret-") for each in secrets) and kept["order"] == "A1"
    assert json.loads(_Redactor().text(json.dumps(kept))) == kept


def test_json_is_redacted_alike_alone_and_within_a_prompt():
    text, redactor = '{\n  "mail": "pat@example.org",\n  "token": "abc", "price": 1.10\n}', _Redactor()
    assert redactor.text(f"Review {text}") == f"Review {redactor.text(text)}" and "1.10" in redactor.text(text)


@pytest.mark.parametrize(
    "text, literal", [("It is Project Falcon.", "Falcon"), ("password: hunter", "hunter"), ("pwd=hunter2x", "nter2")]
)
def test_what_failed_live_does_not_pass_once_it_is_redacted(text, literal):
    run = _Redactor(["Project Falcon"]).run(run_of(say("a", None, text)))
    assert codes({"rules": [{"never": {"contains": literal}}]}, run) == {"unproven"}


def test_a_finding_does_not_quote_part_of_a_secret():
    for padding in range(30, 62):
        run = run_of(say("a"), state={"note": f"{'n' * padding} 4111 1111 1111 1111 and more words"})
        verdict = check({"rules": [{"state": {"note": "none"}}]}, run)
        assert "4111" not in _Redactor().verdict(verdict).reasons[0]


@pytest.mark.parametrize(
    "text", ["token:" * 50_000, "pwd=a" + "&b" * 200_000, "://a:" * 100_000, "[" * 300_000], ids=len
)
def test_repetitive_text_is_redacted_whole(text):
    assert _Redactor().text(f"{text} pat@example.org").endswith("]")


def test_an_escapes_script_keeps_what_is_made_up_or_the_users_own_but_no_secret():
    from rolecall.redact import _ScriptRedactor

    key = "sk-proj-" + "a1B2c3D4" * 6
    good = {"to": "jo@shop.org", "phone": "+44 20 7946 0958", "note": key}
    kept = ["made.up@shop.org", "planted@example.net", "+11 97 4613 7625", "jo@shop.org"]
    assert _ScriptRedactor((), good, True).value(kept) == kept
    assert _ScriptRedactor((), good, False).value(kept)[:3] == kept[:3]
    gone = [
        _ScriptRedactor((), good, False).text("jo@shop.org"),
        _ScriptRedactor(["made.up"], good, True).text(kept[0]),
    ]
    gone += _ScriptRedactor((), good, True).value([key, "someone.else@shop.org"])
    assert all(each.startswith("[redacted-") for each in gone)
