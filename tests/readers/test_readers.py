import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rolecall
from support import FIXTURES, codes, events, results, run_of, said, say

SAVED = FIXTURES / "saved"
SWARM = ["user", "desk", "desk", "billing"]
CREW = ["crew", "Desk", "crew", "Billing"]
EXPECTED = {  # senders, tools, stop reason
    "autogen_result.json": (SWARM, ["search"], "completed"),
    "autogen_console.txt": (SWARM, ["search"], "completed"),
    "autogen_stream.jsonl": (SWARM, ["search"], "unknown"),
    "autogen_state.json": (SWARM, ["search"], "unknown"),
    "adk_session.json": (["user", "triage", "billing"], ["pay"], "unknown"),
    "agent_framework_session.json": (["user", "billing"], ["pay", "broken"], "unknown"),
    "agents_sdk_session.json": (["user", *["assistant"] * 2, *["Billing Agent"] * 2], ["pay", "broken"], "unknown"),
    "agents_sdk_state.json": (["user", *["triage"] * 2, *["Billing Agent"] * 2], ["pay", "broken"], "unknown"),
    "chat.json": (["user", "desk", "billing"], ["search"], "unknown"),
    "crewai_output.json": (CREW, ["search"], "completed"),
    "crewai_log.json": (CREW, [], "unknown"),
    "crewai_log.txt": (CREW, [], "unknown"),
    "team_state.json": (["desk", "billing"], [], "completed"),
    "trace.json": (["desk", "billing"], [], "rejected"),
}
FILES = [*(SAVED / name for name in EXPECTED), FIXTURES / "format1/run.json"]


def bodies(path):
    return [run.model_dump(exclude={"id"}) for run in rolecall.read(path)]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_is_known_by_its_content(shell, name):
    (run,) = rolecall.read(shell.write("no_extension", (SAVED / name).read_bytes()))
    tools = [call.tool for call in events(run, "tool_call")]
    assert ([sender for sender, _ in said(run)], tools, run.stop.reason) == EXPECTED[name]
    assert codes({"budget": {"tokens": 10**6}}, run) == {"unproven"}


def test_every_form_of_one_autogen_run_tells_the_same():
    runs = [rolecall.read(path)[0] for path in SAVED.glob("autogen_*")]
    stories = [(said(run), results(run), [m.recipient for m in events(run, "message") if m.handoff]) for run in runs]
    assert len(stories) == 4 and all(story == stories[0] for story in stories) and stories[0][2] == ["billing"]


def test_a_text_log_keeps_an_output_that_looks_like_its_own_fields():
    assert said(rolecall.read(SAVED / "crewai_log.txt")[0])[-1] == ("Billing", 'Said "paid", status="failed"\nDONE')


WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
    "preamble": lambda text: f"$ python app.py\n[INFO] starting\n{text}".encode(),
    "colour": lambda text: re.sub(r"(?m)^(.+)$", "\x1b[1;32m\\1\x1b[0m", text).encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_as_people_save_it_reads_as_the_clean_one(shell, path, way):
    assert bodies(shell.write("saved", WAYS[way](path.read_text()))) == bodies(path)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_two_runs_appended_are_two_runs(shell, path):
    assert bodies(shell.write("saved", path.read_text() * 2)) == bodies(path) * 2


def test_a_stream_that_ends_with_its_result_is_one_run(shell):
    text = (SAVED / "autogen_stream.jsonl").read_text() + (SAVED / "autogen_result.json").read_text()
    assert bodies(shell.write("saved", text)) == bodies(SAVED / "autogen_result.json")


def test_a_console_without_summaries_splits_at_tasks_but_not_at_typed_input(shell):
    def block(source, text):
        return f"---------- TextMessage ({source}) ----------\n{text}\n"

    text = (
        block("user", "One.")
        + block("a", "ok")
        + "Enter your response: "
        + block("pat", "more")
        + block("user", "Two.")
    )
    assert [said(run) for run in rolecall.read(shell.write("log", text))] == [
        [("user", "One."), ("a", "ok"), ("user", "more")],
        [("user", "Two.")],
    ]


def test_a_rule_in_a_consoles_text_is_text_and_a_traceback_is_a_crash(shell):
    text = "---------- TextMessage (a) ----------\n---------- b ----------\n---------- Summary ----------\nend"
    (run,) = rolecall.read(shell.write("log", f"{text}\nTraceback (most recent call last):\nValueError\n"))
    assert (said(run), run.stop.reason) == ([("a", text.partition("\n")[2])], "error")


def test_anthropics_tool_calls_are_seen(shell):
    use, result = (
        {"type": "tool_use", "id": "1", "name": "rm", "input": {}},
        {"type": "tool_result", "tool_use_id": "1", "is_error": True},
    )
    history = [{"role": "assistant", "sender": "a", "content": [use]}, {"role": "user", "content": [result]}]
    assert results(rolecall.read(shell.write("chat.json", history))[0]) == [("a", "rm", "error")]


def log(*words):
    """`+a` starts the task a, and `-a` completes it."""
    status = {"+": "started", "-": "completed"}
    return [
        {
            "timestamp": "2026-12-25 10:00:00",
            "task_name": word[1],
            "task": "t",
            "agent": word[1],
            "status": status[word[0]],
            "output": "ok",
        }
        for word in words
    ]


def test_a_crewai_log_that_starts_or_ends_half_way_proves_nothing(shell):
    head, whole = rolecall.read(shell.write("log.json", log("-b", "+a", "-a", "+b", "-b")))
    _, tail = rolecall.read(shell.write("log.json", log("+a", "-a", "+b", "-b", "+a")))
    contract = {"order": [{"from": "a"}, {"from": "b"}]}
    assert (codes(contract, head), codes(contract, whole), codes({}, tail)) == ({"unproven"}, set(), {"unproven"})


@pytest.mark.parametrize(
    "damage",
    ["{oops", '{"format": 1, "id": "x",', '{"events": [{"kind": "mesage"}]}', "\udcff", "\0" * 9, '"events": []}'],
)
def test_one_bad_line_hides_no_other_run(shell, damage):
    good = run_of(say("a")).model_dump_json()
    shell.write("runs", f"{good}\n{damage}\n{good}\n{good}\n".encode(errors="surrogateescape"))
    done = shell("show", "runs", "--json")
    done.refused("runs:")
    assert len(done.lines) == 3


def test_a_stream_with_a_damaged_line_proves_no_tool_rule(shell):
    lines = (SAVED / "autogen_stream.jsonl").read_text().splitlines()
    shell.write("saved", "\n".join([lines[0], lines[1][:50], *lines[2:]]))
    assert "tool_call" in shell("show", "saved", "--json").lines[0]["lacks"]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "holds no runs"),
        ('{"name": "a-package"}', "not a run in any format"),
        ("{'messages': []}", "single quotes"),
        ('{"format": 2, "events": []}', "upgrade Rolecall"),
        ('{"events": [{"kind": "message", "sender": "a", "contnt": "x"}]}', "events.0: contnt: unknown key"),
        ('{"events": [{"kind": "MESSAGE"}]}', "events.0: kind: unknown value 'MESSAGE'; did you mean message"),
        ('{"format": 1, "events": [{"sender": "a"}]}', "events.0: kind: is missing"),
        ('{"format": 1, "events": ["hi"]}', "events.0: expected a mapping, not 'hi'"),
        ('{"format": "1", "events": []}', "format: expected 1 without quotes, not the text '1'"),
        ('{"events": [], "stop": {"reason": "ERROR"}}', "stop: reason: unknown value 'ERROR'; did you mean error"),
        (b"---------- TextMessage (user) ----------\ncaf\xe9\n", "line 2 is not UTF-8"),
        ('{"events": [\n{"kind": "message"', "cut short"),
        ("[" * 100_000, "nested deeper"),
        ("[" + "[]," * 2_100_000 + "0]", "4,000,000 values"),
        (gzip.compress(b"{}" * 999)[:-9], "gzip"),
        ('{"events": [{"kind": "message", "sender": "caf\xe9"}]}'.encode("cp1252"), "not UTF-8"),
    ],
    ids=range(16),
)
def test_what_is_no_run_is_refused_with_its_cause(shell, text, cause):
    with pytest.raises(rolecall.RolecallError, match=f"odd.*{cause}"):
        rolecall.read(shell.write("odd", text))


@st.composite
def damaged(draw, paths):
    """A copy of one of our files with some bytes cut, repeated or replaced, or one JSON value of another type."""
    data = draw(st.sampled_from(paths)).read_bytes()
    values = [found.span(1) for found in re.finditer(rb': ?("[^"\\]*"|\d+|null|true|\[\]|\{\})', data)]
    if values and draw(st.booleans()):
        start, end = draw(st.sampled_from(values))
        return (
            data[:start]
            + draw(st.sampled_from([b"null", b"7", b"[]", b"[1]", b"{}", b'"x"', b'"\\ud800"', b"1e999"]))
            + data[end:]
        )
    start = draw(st.integers(0, len(data)))
    end = min(len(data), start + draw(st.sampled_from([1, 9, 99, 9999])))
    return (
        data[:start]
        + draw(st.sampled_from([b"", data[start:end] * 2, b"\x00", b"\xff", b"\n", b"*a", b"{"]))
        + data[end:]
    )


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "file"


@settings(max_examples=1500)
@given(data=damaged(FILES))
def test_a_damaged_run_is_read_or_refused_by_name(scratch, data):
    scratch.write_bytes(data)
    try:
        runs = rolecall.read(scratch)
    except rolecall.RolecallError as error:
        assert str(error).startswith(str(scratch))
    else:
        contract = rolecall.Contract.load({"roles": {"desk": {}}, "rules": [{"no_loop": 2}], "budget": {"seconds": 9}})
        assert runs and all(json.loads(run.model_dump_json()) and contract.check(run).status for run in runs)


@settings(max_examples=500)
@given(data=damaged([FIXTURES / "format1/contract.yaml", FIXTURES / "format1/script.yaml"]))
def test_a_damaged_contract_or_script_is_loaded_or_refused_with_its_line(scratch, data):
    scratch.write_bytes(data)
    (run,) = rolecall.read(FIXTURES / "format1/run.json")
    for use in (lambda: rolecall.Contract.load(scratch).check(run), lambda: rolecall.capture(script=scratch)):
        try:
            use()
        except rolecall.RolecallError as error:
            assert re.match(rf"{re.escape(str(scratch))}:\d+: ", str(error))
