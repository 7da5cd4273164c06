import pytest

from rolecall import Store
from support import completion, server

TESTS = """
import pytest

def speak(recorder, name):
    recorder.message(name, "hello")
    recorder.stop(by=name)

@pytest.mark.parametrize("name", ["writer", "stranger"])
def test_sync(rolecall, name):
    with rolecall(contract="contract.yaml") as recorder:
        speak(recorder, name)

@pytest.mark.asyncio
async def test_async(rolecall):
    with rolecall(contract="contract.yaml") as recorder:
        speak(recorder, "writer")

def test_idle(rolecall):
    with rolecall(contract="contract.yaml"):
        pass
"""


@pytest.mark.slow
def test_findings_fail_a_test_with_the_marked_transcript_also_under_xdist(shell):
    shell.write("deep/test_team.py", TESTS)
    shell.write("deep/contract.yaml", {"roles": {"writer": {}}})
    out = shell.python("-m", "pytest", "-q", "-n", "1").out
    assert (
        "2 failed, 2 passed" in out and "   1  stranger  hello\n      ^ stranger acted" in out and "no team ran" in out
    )


@pytest.mark.slow
def test_the_option_records_again(shell):
    pytest.importorskip("openai")
    ask = "openai.OpenAI(api_key='k').chat.completions.create(model='m', messages=[]).choices[0].message.content"
    shell.write(
        "test_team.py",
        f"import openai\ndef test(rolecall):\n    with rolecall(replay='r.yaml') as r:\n        r.message('a', {ask})",
    )
    with server(lambda *_: completion("real")) as (shell.env["OPENAI_BASE_URL"], received):
        assert [shell.python("-m", "pytest", *flag).code for flag in ([], ["--rolecall-record"], [])] == [1, 0, 0]
    assert len(received) == 1


def test_loading_the_plugin_imports_nothing_else(shell):
    shell.is_cold = True
    code = "import sys, pytest; before = set(sys.modules); import rolecall.pytest_plugin; print(sorted(set(sys.modules) - before))"
    assert shell.python("-c", code).out.strip() == "['rolecall', 'rolecall.pytest_plugin']"


def test_an_app_that_exits_is_judged_and_a_passing_test_shows_its_warnings(shell):
    tests = """
def test_exits(rolecall):
    with rolecall(contract={"roles": {"writer": {}}}) as recorder:
        recorder.message("stranger", "hello")
        raise SystemExit(0)

def test_bare(rolecall):
    with rolecall(script={"replies": {"reveiwer": ["Fine."]}}) as recorder:
        recorder.message("writer", "hello")
"""
    out = shell.python("-m", "pytest", "-q", shell.write("test_team.py", tests)).out
    assert "1 failed, 1 passed" in out and "stranger acted" in out
    assert "test_bare: no contract was given" in out and "test_bare: unused in the script" in out


def test_a_block_whose_error_the_test_expects_is_judged_all_the_same(shell):
    tests = """
import pytest

@pytest.mark.parametrize("name", ["writer", "stranger"])
def test_expects(rolecall, name):
    with pytest.raises(ValueError), rolecall(contract={"roles": {"writer": {}}}) as recorder:
        recorder.message(name, "hello")
        recorder.stop()
        raise ValueError

def test_does_not_expect(rolecall):
    with rolecall(contract={"roles": {"writer": {}}}) as recorder:
        recorder.message("writer", "hello")
        raise KeyError("its own")
"""
    out = shell.python("-m", "pytest", "-q", shell.write("test_team.py", tests)).out
    assert "2 failed, 1 passed" in out and "stranger acted" in out and "KeyError: 'its own'" in out


def test_a_run_with_no_contract_is_not_stored_as_passed(rolecall, tmp_path):
    with rolecall(store=tmp_path / "runs.db") as recorder:
        recorder.message("clerk", "Done.")
        recorder.stop()
    assert [run.id for run in Store(tmp_path / "runs.db").runs(status="unjudged")] == [recorder.run.id]
