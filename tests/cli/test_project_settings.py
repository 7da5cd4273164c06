"""`[tool.rolecall]`, and a script that extends another."""

import json

import pytest

from rolecall import RolecallError
from rolecall._internal.backends.script_file import load_script
from rolecall._internal.backends.script_model import as_written
from support import run_of, say

pytest_plugins = ["pytester"]

APP = """
import sys
from openai import OpenAI
messages = [{"role": "system", "content": "You are the clerk."}]
print("SAID", OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content, sys.argv[1:])
"""
SETTINGS = '[project]\nname = "desk"\n\n[tool.rolecall]\n'


def test_settings_are_defaults_with_paths_seen_from_their_file(shell):
    shell.write("pyproject.toml", SETTINGS + 'app = "src/app.py"\ncontract = "t/c.yaml"\nscript = "t/s.yaml"\n')
    shell.write("src/pyproject.toml", "[project]\nbroken")
    shell.write("src/app.py", APP), shell.write("t/c.yaml", {"name": "configured"})
    shell.write("t/s.yaml", {"default": "one"}), shell.write("src/other.yaml", {"default": "two"})
    shell.write("src/run.json", run_of(say("clerk")))
    shell.folder /= "src"
    done = shell("run", "--", "--flag")
    assert done.code == 0 and "PASS configured" in done.out and "SAID one ['--flag']" in done.out + done.err
    assert "clerk  two" in shell("run", "--script", "other.yaml").out
    assert "PASS configured" in shell("check", "run.json").out
    shell("run", "--replay", "gone.yaml").refused("gone.yaml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('seed = 1\nbasline = "x"', ["pyproject.toml:6", "basline", "did you mean baseline"]),
        ("time_limit = 5", ["pyproject.toml:5", "did you mean time-limit"]),
        ('time-limit = "5"', ["pyproject.toml:5", "expected a number"]),
        ("time-limit = 0", ["pyproject.toml:5", "greater than 0"]),
        ('app = "gone.py"', ["pyproject.toml:5", "there is no gone.py"]),
        ('app = "a.py"\nmodule = "a"', ["pyproject.toml:6", "not both"]),
        ('ignore = ["negaton"]', ["pyproject.toml:5", "did you mean negation"]),
        ('allow-service = ["127.0.0.1:9"]', ["pyproject.toml:5", "unknown key"]),
        ("app = a.py", ["pyproject.toml:5", "not valid TOML"]),
    ],
)
def test_a_bad_setting_is_an_error_with_its_line(shell, text, words):
    shell.write("pyproject.toml", SETTINGS + text + "\n")
    shell("audit", "--sarif", "out.sarif").refused(*words)
    assert "results" not in json.loads((shell.folder / "out.sarif").read_text())["runs"][0]


def test_a_file_with_a_byte_order_mark_and_dotted_keys_reads_as_any_other(shell):
    shell.write("pyproject.toml", '\ufeff[tool]\r\nrolecall.contract = "c.yaml"\r\n')
    shell.write("c.yaml", {"name": "configured"})
    assert "PASS configured" in shell("check", shell.write("run.json", run_of(say("clerk")))).out


def test_the_fixture_takes_the_contract_and_the_script(pytester):
    pytester.makepyprojecttoml('[tool.rolecall]\ncontract = "c.yaml"\nscript = "s.yaml"')
    pytester.makefile(".yaml", c="rules: [{never: {contains: Sorry}}]", s="default: Sorry.")
    pytester.makepyfile(f"""
def test_configured(rolecall):
    with rolecall(expect="rule"):
        exec({APP!r})
def test_given(rolecall):
    with rolecall(script={{"default": "Done."}}):
        exec({APP!r})
""")
    pytester.runpytest_subprocess("-p", "no:asyncio").assert_outcomes(passed=2)


def test_a_script_replaces_only_the_roles_and_tools_that_it_gives(shell):
    base = {"replies": {"Desk Clerk": ["a", "b"], "closer": ["007"]}, "tools": {"look": 1, "pay": None}, "default": "d"}
    shell.write("base.yaml", base)
    shell.write("more/middle.yaml", {"extends": "../base.yaml", "tools": {"look": 2}})
    top = shell.write("more/top.yaml", {"extends": "middle.yaml", "replies": {"desk_clerk": ["c"]}})
    assert as_written(load_script(top)) == {
        "replies": {"desk_clerk": [{"say": "c"}], "closer": [{"say": "007"}]},
        "tools": {"look": 2, "pay": None},
        "default": {"say": "d"},
    }


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ("default: x\nextends: base.yaml", r"base.yaml:2: a script cannot extend itself"),
        ("default: x\nextends: ./top.yaml", r"base.yaml:2: a script cannot extend itself: .*top.yaml extends"),
        ("default: x\nextends: gone.yaml", r"base.yaml:2: extends: there is no file"),
        ("default: x\nreplys: {}", r"base.yaml:2: unknown key"),
    ],
)
def test_a_bad_base_is_an_error_with_its_line(shell, base, cause):
    shell.write("base.yaml", base)
    with pytest.raises(RolecallError, match=cause):
        load_script(shell.write("top.yaml", "extends: base.yaml"))


def test_a_script_may_come_through_a_pipe(shell):
    shell.is_cold = True
    shell.write("app.py", APP), shell.write("contract.yaml", {"name": "bare"})
    done = shell("run", "app.py", "--script", "/dev/stdin", stdin=b"default: piped")
    assert done.code == 0 and "piped" in done.out, done
