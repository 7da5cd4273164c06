"""What is hidden in printed lines, and what a person must still see."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import rolecall
from rolecall._internal import yaml_files
from rolecall._internal.cli.main import main
from rolecall._internal.secrets.printing import hide
from support import call, codes, run_of, say

KEY = "5d1c9a7e3b8f2d6c0a4e9b1f7c3d8a2e"


@pytest.mark.parametrize(
    "frame, secret",
    [
        ("GET https://example.org/now?q=Oslo&key={}.", "abcdefghij"),
        ("https://example.org/file?sv=2&sig={}#top", "ab%2Bcd%3Defg"),
        ('<a href="/now?q=1&amp;appid={}">', "0123456789abcdef"),
        ("/go?to=%2Fnow%3Fapi_key%3D{}", "abcdefghij"),
        ("postgres://app:{}@db/shop", "hunter"),
        ("Authorization: Bearer {}", "abc123def456"),
        ('client = OpenAI(api_key="{}")', "sk-" + "a1" * 12),
        ('{{"password": "{}"}}', "hunter2(hunter2)"),
    ],
)
def test_a_credential_is_hidden(frame, secret):
    before, after = frame.format("\0").split("\0")
    hidden = hide(frame.format(secret))
    assert hidden in (f"{before}[redacted-secret]{after}", f"{before}[redacted-key]{after}") and hide(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        'pay {"iban": "GB82WEST12345698765432", "token": "USDC", "to": "pat@example.org", "card_number": "4111111111111111"}',
        'api_key=os.environ["S3_KEY"], token=getToken(2), url=f"postgres://{user}:{password}@db?key={key}"',
        "https://example.org/list?sort_key=created_at&code=SUMMER2030&page_token=Ab12Cd34Ef&author=somebody&key=id",
        "postgresql://app:***@db/shop",
    ],
)
def test_personal_data_source_code_and_ordinary_arguments_are_shown(text):
    assert hide(text) == text


@pytest.mark.parametrize("piece", ["token:", "token:a1(", "?key=&"])
def test_repetitive_text_is_read_to_its_end(piece):
    assert hide(f"{piece * 20_000} Bearer abc123def456").endswith(" Bearer [redacted-secret]")


@pytest.fixture
def leaky(shell, monkeypatch):
    """Runs a command, in this process, beside a Run that has a key in each of its texts."""
    monkeypatch.setenv("WEATHER_KEY", KEY)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(shell.folder / "config"))
    monkeypatch.chdir(shell.folder)
    events = [say("a", None, f"{'.' * room} {KEY} and more") for room in range(70, 110)]
    stop = {"reason": "completed", "detail": f"{'.' * 70} {KEY}"}
    shell.write("run.json", run_of(*events, call("a", "get", result=KEY, at=KEY, to="pat@example.org"), stop=stop))
    shell.write(
        "contract.yaml", {"rules": [{"each": {"tool": "get"}, "grounded": "arguments.at", "in": {"from": "user"}}]}
    )
    return lambda *words: CliRunner().invoke(main, words)


@pytest.mark.parametrize(
    "command",
    [
        "show run.json",
        "check run.json --contract contract.yaml --html out.html --junit out.xml",
        "diff run.json run.json --content --html out.html",
        "diff run.json run.json --content --json",
        f"show missing-{KEY}.json",
        f"serve --script s.yaml {KEY}",
    ],
)
def test_no_command_prints_or_writes_a_key_or_its_start(leaky, shell, command):
    output = leaky(*command.split()).output
    assert "[redacted" in output and KEY[:4] not in output
    assert not any(KEY[:8] in file.read_text() for file in shell.folder.glob("out.*"))
    assert not (shell.folder / "config").exists()


def test_a_run_that_is_printed_as_json_stays_valid_and_proves_no_more_than_it_did(leaky, shell):
    shell.write("shown.json", printed := leaky("show", "run.json", "--json").stdout)
    assert KEY not in printed and json.loads(printed)["events"][-2]["arguments"]["to"] == "pat@example.org"
    assert codes({"rules": [{"never": {"contains": KEY}}]}, rolecall.read("shown.json")[0]) == {"unproven"}


def test_blocked_and_scripts_have_no_key(monkeypatch):
    monkeypatch.setenv("WEATHER_KEY", KEY)
    with pytest.raises(rolecall.Blocked, match=r"note is \[redacted-variable\], but"):
        rolecall.Contract.load({"rules": [{"state": {"note": "none"}}]}).check(
            run_of(say("a"), state={"note": KEY})
        ).raise_for_findings()
    assert KEY not in yaml_files.dump({"replies": {"a": [f"It is {KEY}."]}})


APP = """
import io, logging, os, subprocess, sys, dotenv, rolecall
os.environ["LATER_TOKEN"] = "set-by-the-app"
secrets = [os.environ["LATER_TOKEN"], dotenv.dotenv_values("config/production")["A_KEY"], "beside-the-app", "a-real-provider-key"]
print("first", *secrets)
subprocess.run(["echo", "second", *secrets])
sys.stdout = io.TextIOWrapper(sys.stdout.buffer)
for letter in "third " + secrets[0]:
    print(letter, end="", flush=True)
logging.error(secrets)
with rolecall.capture() as recorder:
    recorder.message("clerk", " ".join(secrets))
    recorder.stop()
"""


@pytest.mark.parametrize("ending", ["", "raise ValueError(secrets)", "print(flush=True); os._exit(1)"])
def test_the_secrets_of_an_app_reach_no_line_and_no_file_however_it_ends(shell, ending):
    shell.env["OPENAI_API_KEY"] = "a-real-provider-key"
    shell.write("config/production", "A_KEY=loaded-by-path")
    shell.write("desk/.env", "B_KEY=beside-the-app")
    shell.write("desk/contract.yaml", {"name": "bare"})
    done = shell("run", shell.write("desk/app.py", APP + ending), "--whole", "--out", "out.json")
    every = " [redacted-variable]" * 4
    assert (
        done.out.startswith(f"first{every}\nsecond{every}\nthird [redacted-variable]") and f"clerk {every}" in done.out
    )
    everything = done.out + done.err + (shell.folder / "out.json").read_text()
    assert "ERROR" in done.err and not any(part in everything for part in ("-the-app", "by-path", "provider-key"))


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal")
def test_at_a_terminal_an_app_and_its_programs_still_have_one(shell):
    shell.env["A_KEY"] = "seen-at-a-terminal"
    shell.write("app.py", 'import os; os.system("test -t 1 && echo has $A_KEY"); print("got", input("Name?"))')
    ours, theirs = os.openpty()
    command, seen = [sys.executable, "-m", "rolecall", "run", "app.py", "--live"], b""
    with subprocess.Popen(command, cwd=shell.folder, env=shell.env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        while b"Name?" not in seen:
            seen += os.read(ours, 1000)
        os.write(ours, b"Pat\n")
        while b"got Pat" not in seen:
            seen += os.read(ours, 1000)
    os.close(ours)
    assert seen.startswith(b"has [redacted-variable]\r\nName?Pat")


def test_a_failed_test_shows_no_key(shell):
    shell.write("tests/.env", f"WEATHER_KEY={KEY}")
    source = f"""
def test_it(rolecall):
    with rolecall(contract={{}}) as recorder:
        print(key := "{KEY[::-1]}"[::-1])
        recorder.message("a", key)
        assert key == "none"
"""
    shell.write("tests/test_it.py", source)
    shell.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    done = shell.python("-m", "pytest", "-p", "rolecall.pytest_plugin", "--junit-xml", "out.xml")
    assert "1 failed" in done.out and KEY[:8] not in done.out + (shell.folder / "out.xml").read_text()
