"""A recording has no secret, and replays on a machine with another key and other variables."""

import pytest

import rolecall
from rolecall._internal import kit
from support import FIXTURES, completion, server

openai = pytest.importorskip("openai")
PAT, SAM = "pat@example.org", "sam@example.org"
STALE = pytest.raises(rolecall.RolecallError, match="is stale")


def ask(text, url="http://127.0.0.1:9/v1"):
    client = openai.OpenAI(base_url=url, api_key="k")
    reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    return reply.choices[0].message.content


def look_up(arguments, result="executed"):
    with kit.TeamSpan(kit.current(), None) as team, kit.ToolSpan(team.scope, "lookup", arguments) as call:
        call.finish("ok", result)
    return call.content


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Records on one machine, with a model that numbers and repeats what it is asked, and moves to another."""

    def recording(work, **options):
        path = tmp_path / "recording.yaml"
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "one"))
        with server(lambda _, body: completion(f"{len(seen)}: {body['messages'][0]['content']}")) as (url, seen):
            with rolecall.capture(live=True, record=path, **options):
                work(url)
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "two"))
        return path

    return recording


def test_values_go_back_in_elsewhere_and_must_stay_what_they_were(record, tmp_path):
    path = record(lambda url: (ask(f"{PAT} and {SAM}", url), look_up({"to": PAT}, f"cc {SAM}")), mask=r"\d{3}")
    with rolecall.capture(replay=path, replay_tools=True) as recorder:
        assert (ask(f"{PAT} and {SAM}"), look_up({"to": PAT})) == (f"1: {PAT} and {SAM}", f"cc {SAM}")
    assert recorder.warnings == [] and "@" not in path.read_text() and not (tmp_path / "two").exists()
    for other in (SAM, "new@example.org"):
        with STALE, rolecall.capture(replay=path, replay_tools=True):
            ask(f"{PAT} and {SAM}"), look_up({"to": other})
    with STALE, rolecall.capture(replay=path):
        ask(f"{PAT} and {PAT}")


def test_under_the_same_key_a_changed_value_is_stale(record, tmp_path, monkeypatch):
    path = record(lambda url: ask(f"Mail {PAT}", url))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "one"))
    with (
        pytest.raises(rolecall.RolecallError, match=r"\+- content: Mail \[redacted-email-\w+]"),
        rolecall.capture(replay=path),
    ):
        ask(f"Mail {SAM}")


def test_requests_that_differ_only_in_a_value_go_by_order_elsewhere_and_say_so(record):
    path = record(lambda url: [ask(f"{verb} {mail}", url) for verb in ("Find", "Mail") for mail in (PAT, SAM)])
    with rolecall.capture(replay=path) as recorder:
        replies = [ask(text) for text in (f"Find {PAT}", f"Find {SAM}", f"Mail {SAM}", f"Mail {PAT}")]
    assert replies == [f"1: Find {PAT}", f"2: Find {SAM}", f"4: Mail {SAM}", f"3: Mail {PAT}"]
    assert len(recorder.warnings) == 1 and "answered in its order" in recorder.warnings[0]


@pytest.mark.parametrize("here", ["recorded-with-this", "dummy", "sk-" + "b2" * 12, "None", "another pass phrase"])
def test_a_variable_may_have_another_value_in_a_replay(record, monkeypatch, here):
    monkeypatch.setenv("SHOP_KEY", "recorded-with-this")
    path = record(lambda url: ask(f"No answer from /now/recorded-with-this for {PAT}", url))
    monkeypatch.setenv("SHOP_KEY", here)
    with rolecall.capture(replay=path):
        assert ask(f"No answer from /now/{here} for {PAT}") == f"1: No answer from /now/{here} for {PAT}"
    with STALE, rolecall.capture(replay=path):
        ask(f"No answer from /now/{here} and more for {PAT}")
    assert "recorded-with-this" not in path.read_text()


def test_a_word_that_is_secret_on_one_machine_only_spoils_no_replay(record, monkeypatch):
    path = record(lambda url: ask("Feed the capybaras.", url))
    monkeypatch.setenv("ZOO_PASSWORD", "capybaras")
    with rolecall.capture(replay=path):
        assert ask("Feed the capybaras.") == "1: Feed the capybaras."


def test_a_value_that_becomes_a_variable_after_it_was_recorded_is_not_written(record, monkeypatch):
    path = record(lambda url: (ask("Use from-a-login.", url), monkeypatch.setenv("SESSION_TOKEN", "from-a-login")))
    with rolecall.capture(replay=path):
        assert ask("Use another-login.").startswith("1: Use ")
    assert "from-a-login" not in path.read_text()


def test_a_masked_secret_goes_back_in(record):
    path = record(lambda url: ask(ask("Call 415-555-2671", url), url), mask=r"\b\d{4}\b")
    with rolecall.capture(replay=path):
        assert ask(ask("Call 415-555-9999")) == "2: 1: Call 415-555-9999"


def test_addresses_as_the_names_of_fields_replay_elsewhere(record):
    shares = {f"p{n}@example.org": n for n in range(8)}
    path = record(lambda _: look_up(shares, "paid"))
    with rolecall.capture(replay=path, replay_tools=True):
        assert look_up(shares) == "paid"


def test_a_recording_that_was_topped_up_elsewhere_replays(record, tmp_path, monkeypatch):
    path = record(lambda url: ask(f"Find {PAT}", url))
    with server(lambda *_: completion("new")) as (url, seen), rolecall.capture(live=True, replay=path, record=path):
        ask(f"Find {PAT}", url), ask(f"Mail {PAT}", url)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "three"))
    with rolecall.capture(replay=path):
        assert (ask(f"Find {PAT}"), ask(f"Mail {PAT}"), len(seen)) == (f"1: Find {PAT}", "new", 1)


FROZEN = f"Mail {PAT} or call 415-555-2671 about /now/frozen-shop-key?appid=abcdefghij"


@pytest.mark.parametrize(
    "name, shared_key",
    [
        ("format2/secrets.yaml", ""),
        ("format2/secrets_with_key.yaml", "shared"),
        ("format3/recording.yaml", ""),
        ("format3/recording.yaml", "shared"),
    ],
)
def test_the_frozen_recordings_with_secrets_replay(monkeypatch, name, shared_key):
    monkeypatch.setenv("ROLECALL_REDACT_KEY", shared_key)
    monkeypatch.setenv("SHOP_KEY", "frozen-shop-key")
    with rolecall.capture(replay=FIXTURES / name, replay_tools=True):
        assert (ask(FROZEN), look_up({"to": PAT})) == (f"1: {FROZEN}", f"sent to {PAT}")
