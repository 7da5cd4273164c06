"""Which variables are secret, and that their values are found. A process never forgets one, so each test has its own."""

import html
import json
import os
from urllib.parse import quote, quote_plus

import pytest

import rolecall
from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.secrets.printing import hide
from rolecall._internal.secrets.variables import read_files, secrets_in
from rolecall._internal.values import shorten
from rolecall.redact import _Redactor

HIDDEN = "[redacted-variable]"


@pytest.mark.parametrize(
    "name",
    [
        "WEATHER_API_KEY",
        "PGPASSWORD",
        "DB_PASS",
        "MYSQL_PWD",
        "GH_TOKEN",
        "TOKEN_GITHUB",
        "SECRET_KEY_BASE",
        "API_KEY_2",
        "SERPAPI_KEY",
        "openaiApiKey",
        "client.secret",
        "GITHUB_PAT",
        "NEO4J_AUTH",
        "AZURE_PRIMARY_KEY",
        "APIKEY",
        "SESSION_COOKIE",
    ],
)
def test_a_name_makes_a_value_of_eight_characters_secret(name):
    assert secrets_in(name, "abcdefgh") == ("abcdefgh",) and secrets_in(name, "abcdefg") == ()


@pytest.mark.parametrize(
    "name, value",
    [
        ("PWD", "/no/such/folder"),
        ("OLDPWD", "/no/such/folder"),
        ("OPENAI_MODEL", "gpt-4.1-mini"),
        ("TOKENIZERS_PARALLELISM", "something"),
        ("MAX_TOKENS", "10000000"),
        ("TOKEN_URL", "https://example.org/oauth/token"),
        ("KEY_VAULT_NAME", "shop-vault"),
        ("API_KEY_FILE", "/no/such/file"),
        ("SSH_AUTH_SOCK", "/no/such/socket"),
        ("GIT_AUTHOR_NAME", "Pat Example"),
        ("KEYBOARD_LAYOUT", "international"),
        ("PARTITION_KEY", "customer_id"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/no/such/account.json"),
        ("SSH_KEY", os.path.dirname(__file__)),
        ("OPENAI_API_KEY", DUMMY_KEY),
        ("POSTGRES_PASSWORD", "postgres"),
        ("CI_COMMIT_MESSAGE", "Fix the token: refresh2024"),
        ("DATABASE_URL", "postgresql://shop@db.example.org:5432/orders"),
    ],
)
def test_an_ordinary_value_is_no_secret(name, value):
    assert secrets_in(name, value) == ()


@pytest.mark.parametrize(
    "name, value, expected",
    [
        ("DATABASE_URL", "postgresql://shop:red%2Fherring@db/orders", {"red%2Fherring", "red/herring"}),
        ("FEED", "https://example.org/now?units=si&appid=abcdefghij", {"abcdefghij"}),
        ("SQL", "Server=db;User Id=sa;Password=plainwords;", {"plainwords"}),
        ("STORAGE", "AccountName=shop;AccountKey=aB3/dE5+fG7h==;Suffix=net", {"aB3/dE5+fG7h=="}),
        ("CHAT_WEBHOOK_URL", "https://example.org/hooks/T1/aB3dE5fG7hJ9kL1mN3", {"aB3dE5fG7hJ9kL1mN3"}),
        ("API_KEYS", "first-one, second-one", {"first-one, second-one", "first-one", "second-one"}),
    ],
)
def test_the_secret_parts_of_a_value_are_found(name, value, expected):
    assert set(secrets_in(name, value)) == expected


@pytest.mark.parametrize(
    "encode",
    [str, quote, quote_plus, html.escape, repr, json.dumps, lambda text: json.dumps(json.dumps(text))],
)
def test_a_value_is_found_in_its_routine_encodings(monkeypatch, encode):
    monkeypatch.setenv("SHOP_PASSWORD", value := 'zèbre/"&\\ quagga')
    for text in (hide(f"at {encode(value)} now"), _Redactor().text(f"at {encode(value)} now")):
        assert "[redacted-variable" in text and "bre" not in text and "quagga" not in text and text.endswith(" now")


def test_a_key_that_was_cut_or_folded_is_found_by_its_pieces(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", key := "q7Wd2Lx9Rt4Yb8Nc3Vm6Zk1Hs5Jf0Pg7Ua2")
    assert {hide(f"│ {key[:at]} │\n│ {key[at:]} │") for at in range(8, 28)} == {f"│ {HIDDEN} │\n│ {HIDDEN} │"}
    assert {hide(key[at : at + 8]) for at in range(28)} == {HIDDEN}
    assert hide(f"'{key[:9]}...{key[-13:]}'") == f"'{HIDDEN}{HIDDEN}'"
    assert {hide(shorten(f"at {key}", width)) for width in range(8, 35)} == {f"at {HIDDEN}"}


def test_the_words_of_a_secret_are_left_where_they_stand_alone(monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "support-desk-production-x7Qz9Lm2")
    assert hide(text := "Ask support-desk-production for support...") == text


def test_env_files_are_read_here_and_above(shell, monkeypatch):
    shell.write(".env", "# a comment\nnot a line\nexport A_KEY='above the folder'\n".encode("utf-8-sig"))
    shell.write("app/.env.local", b'B_KEY="beside-the-app" # caf\xe9\nB_NAME=an-ordinary-one')
    os.mkfifo(shell.folder / "app/.env")
    monkeypatch.chdir(shell.folder / "app")
    text = _Redactor().text("above the folder, beside-the-app, an-ordinary-one")
    assert text.count("[redacted-variable-") == 2 and text.endswith(", an-ordinary-one")


def test_the_file_of_a_settings_class_is_read(shell):
    settings = pytest.importorskip("pydantic_settings")
    file = shell.write("config/production", "shop_key=only-in-settings")

    class Settings(settings.BaseSettings, env_file=file):
        shop_key: str

    assert _Redactor().text(Settings().shop_key).startswith("[redacted-variable-")


def test_the_key_that_a_dummy_replaces_stays_secret(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-real-one-of-mine")
    with rolecall.capture(script={}):
        assert hide(f"the-real-one-of-mine, {os.environ['OPENAI_API_KEY']}") == f"{HIDDEN}, {DUMMY_KEY}"


def test_a_variable_that_is_set_later_is_redacted_also_as_a_number(monkeypatch):
    redactor = _Redactor()
    assert redactor.value([73914625]) == [73914625]
    monkeypatch.setenv("DOOR_PASSWORD", "73914625")
    as_number, as_text, labelled = redactor.value([73914625, "73914625", {"token": "73914625"}])
    assert as_number == as_text == labelled["token"] and as_text.startswith("[redacted-variable-")


def test_in_an_env_file_a_value_that_looks_like_a_key_is_secret_whatever_its_name(tmp_path):
    secret = {"WEATHER": "7c1d09be55aa41f2b3", "BILLING": "live_Zq81mmPo0aQw7xY2"}
    ordinary = {
        "LLM": "gpt-4o-mini-2024-07-18",
        "SHEET_ID": "1BxiMVs0XRA5nFMdKvBd",
        "TOPIC": "internationalisation",
        "LIMIT": "10000000000000000",
    }
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in (secret | ordinary).items()))
    read_files(tmp_path)
    assert [hide(value) for value in (*secret.values(), *ordinary.values())] == [HIDDEN, HIDDEN, *ordinary.values()]
