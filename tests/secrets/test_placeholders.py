"""The key behind the tags, and rules and diffs over tags of several keys."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import rolecall
from rolecall._internal.secrets.placeholders import current_key, short_placeholder
from rolecall.redact import _EarlierRedactor, _Redactor
from support import call, codes, run_of, say

PAT, SAM = "pat@example.org", "sam@example.org"


@pytest.fixture
def redacted(tmp_path, monkeypatch):
    """A Run as it is saved on that machine, where this process then stays."""

    def on(machine, run):
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / machine))
        return {"earlier": _EarlierRedactor((), "").run, "live": lambda run: run}.get(machine, _Redactor().run)(run)

    return on


def test_a_user_has_a_key_of_their_own_unless_one_is_shared(redacted, tmp_path, monkeypatch):
    def tag(machine):
        return redacted(machine, run_of(say("a", None, PAT))).events[0].content

    assert tag("one") == tag("one") != tag("two")
    (file,) = (tmp_path / "one/rolecall").iterdir()
    assert file.name == "redact.key" and file.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("ROLECALL_REDACT_KEY", "shared")
    assert tag("one") == tag("three") and not (tmp_path / "three").exists()


def test_those_who_start_at_once_get_one_key(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(current_key, [True] * 16)) == {(tmp_path / "rolecall/redact.key").read_bytes()}


def test_without_a_usable_file_the_key_is_still_random(shell, monkeypatch):
    shell.write("empty/rolecall/redact.key", "")
    keys = set()
    for home in (shell.write("file", ""), shell.folder / "empty"):
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
        keys.add(current_key(create=True))
    assert len(keys) == 1 and len(set(keys.pop())) > 16


def test_values_whose_short_tags_collided_have_their_own():
    mails = [f"p{n}@example.org" for n in range(20_000)]
    assert len({short_placeholder("email", mail, "") for mail in mails}) < len(mails)
    assert len(set(_Redactor().text(" ".join(mails)).split())) == len(mails)


def test_a_tag_that_looks_like_a_secret_is_left():
    text = "[redacted-email-de89370400440532013000]"  # a valid IBAN
    assert _Redactor([r"\d+"]).text(text) == text and re.fullmatch(
        r"\[redacted-iban-\w+]", _Redactor().text(text[16:-1])
    )


FIND, SEND, TO = {"tool": "find"}, {"tool": "send"}, "arguments.to"
RULES = [  # each with its findings if the two values are equal, and if they are not
    ({"never": SEND, "after": FIND, "same": TO}, {"rule"}, None),
    ({"each": SEND, "preceded_by": FIND, "same": TO}, set(), {"rule"}),
    ({"each": FIND, "followed_by": SEND, "same": TO}, set(), {"rule"}),
    ({"distinct": [FIND, SEND]}, {"rule"}, set()),
    ({"agree": [FIND, SEND], "field": TO}, set(), {"rule"}),
    ({"no_loop": 2}, {"rule"}, set()),
    ({"each": SEND, "grounded": TO}, set(), {"unproven"}),
]


@pytest.mark.parametrize("rule, if_equal, if_not", RULES, ids=str)
def test_a_rule_compares_only_what_was_redacted_under_one_key(redacted, rule, if_equal, if_not):
    def found(machine, other_machine, to):
        halves = (
            redacted(machine, run_of(call("a", "find", result=PAT, to=PAT), say("a", None, f"To {PAT}."))),
            redacted(other_machine, run_of(call("a", "send", to=to), say("a", None, f"To {to}."))),
        )
        return codes({"rules": [rule]}, run_of(*(event for half in halves for event in half.events)))

    for machine in ("one", "earlier"):
        assert found(machine, machine, PAT) == if_equal and if_not in (None, found(machine, machine, SAM))
    for pair in [("one", "two"), ("earlier", "one"), ("one", "live"), ("live", "one")]:
        assert found(*pair, PAT) == found(*pair, SAM) == {"unproven"}


def test_a_secret_under_another_key_may_be_any_word(redacted):
    run, rules = run_of(say("a", None, "password: hunter")), [{"never": {"contains": "BLOCKER"}}]
    saved, old = redacted("one", run), redacted("earlier", run)
    assert codes({"rules": rules}, old) == set() and codes({"rules": [{"never": {"contains": "hunter"}}]}, old)
    assert codes({"rules": rules}, saved) == {"unproven"}
    assert codes({"rules": rules}, redacted("one", run)) == set()


@pytest.mark.parametrize(
    "machines, is_comparable",
    [
        (("one", "one"), True),
        (("earlier", "earlier"), True),
        (("live", "one"), True),
        (("one", "two"), False),
        (("earlier", "one"), False),
        (("one", "live"), False),
    ],
)
def test_a_diff_says_when_it_could_not_compare(redacted, machines, is_comparable):
    def compared(**arguments):
        runs = run_of(call("a", "send", to=PAT, n=1)), run_of(call("a", "send", **arguments))
        return rolecall.diff(*map(redacted, machines, runs))

    same, other = compared(to=PAT, n=1), compared(to=SAM, n=1)
    assert not same and bool(other) == is_comparable and compared(to=PAT, n=2)
    assert bool(same.notes) == bool(other.notes) != is_comparable
