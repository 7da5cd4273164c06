"""Known findings fail nothing, and a comment leaves one out."""

import json
import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from rolecall import RolecallError
from rolecall._internal.analysis.coverage import Coverage
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.baseline import Baseline
from rolecall._internal.search.comments import Comments
from rolecall._internal.search.engine.app_code import AppCode
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.identity import Identities
from rolecall.verdict import Finding
from small_apps import GRAPH
from support import ROOT

APP = """\
from openai import OpenAI
def ask(role, text):
    messages = [{"role": "system", "content": f"You are the {role}."}, {"role": "user", "content": text}]
    return OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message.content
def polish():
    draft = ask("author", "Write.")
    if "APPROVED" in ask("reviewer", "Say APPROVED if this is good: " + draft):
        print(ask("editor", draft))
    return draft
polish()
"""
SECOND = """\
payment = ask("payer", "Pay for: " + polish())
if "APPROVED" in ask("auditor", "Say APPROVED if this may go out: " + payment):
    print(ask("sender", payment))
"""


def audit(shell, *flags):
    done = shell("audit", "--json", *flags)
    return done.code, done.lines[:-1], "\n".join(done.lines[-1]["notes"])


@pytest.mark.slow
def test_the_frozen_baseline_knows_its_finding_in_another_checkout_until_it_is_fixed(shell):
    shutil.copy(ROOT / "tests/fixtures/format1/baseline.json", shell.folder)
    shell.write("pyproject.toml", '[tool.rolecall]\napp = "src/app.py"\nbaseline = "baseline.json"\n')
    shell.write("src/app.py", "# Moved down.\n\n" + APP.replace("draft):\n", "draft):  # why\n"))
    shell.folder /= "src"
    code, (known,), _ = audit(shell, "--junit", "out.xml")
    assert (code, known["known"], known["where"]) == (0, True, "app.py:9")
    assert ElementTree.parse(shell.folder / "out.xml").getroot().attrib == {
        "tests": "2",
        "failures": "0",
        "errors": "0",
        "skipped": "1",
    }
    shell.write("app.py", APP.removesuffix("polish()\n") + SECOND)
    code, findings, _ = audit(shell)
    assert (code, [(each["role"], each["known"]) for each in findings]) == (1, [("auditor", False), ("reviewer", True)])
    shell.write("app.py", APP.replace('"APPROVED" in', '"APPROVED" =='))
    assert "fixed: the baseline's negation of reviewer in src/app.py" in audit(shell)[2]
    assert audit(shell, "--update-baseline")[0] == 0
    assert "negation" not in (shell.folder.parent / "baseline.json").read_text()


@pytest.mark.slow
def test_a_comment_leaves_out_one_finding_and_an_idle_one_is_a_note(shell):
    ignored = APP.replace("draft):\n", "draft):  # rolecall: ignore[negation, leak]\n")
    shell.write("app.py", ignored.removesuffix("polish()\n") + SECOND)
    code, findings, notes = audit(shell, "app.py")
    assert (code, [each["role"] for each in findings]) == (1, ["auditor"])
    assert "app.py:7: the comment ignores leak, but" in notes and "comments left out 1 finding" in notes


def at(line):
    return SearchFinding("negation", "clerk", "Some words.", Site("/team/app.py", line, ""), "", None)


SOURCE = '''\
a = "# rolecall: ignore[negation]"
b = check(
    1,
)  # rolecall: ignore[negation]
c = [
    one,  # noqa  # rolecall: ignore[negation]
    """Text
    {left}
    """,  # rolecall: ignore[ negation ]
    two,  # rolecall: ignore[negaton]
]  # rolecall: ignore
'''


def test_the_lines_that_a_comment_covers():
    comments = Comments(AppCode({"/team/app.py": SOURCE}))
    assert [line for line in range(1, 12) if comments.ignores(at(line))] == [2, 4, 6, 7, 8, 9]
    assert list(comments.notes("/team", True)) == [
        "app.py:10: there is no code negaton to ignore; did you mean negation?",
        "app.py:11: the comment names no code; write `# rolecall: ignore[CODE]`",
    ]


def test_equal_lines_have_ids_of_their_own_which_no_message_changes(tmp_path):
    def ids(source, *lines):
        code = AppCode({"/team/app.py": source})
        return [Identities(code, Comments(code), "app.py", "/team").finding(at(line)).id for line in lines]

    before = ids("def f():\n    go(1)\n    go(1)\ndef g():\n    go(1)\n", 2, 3, 5)
    assert len(set(before)) == 3
    assert ids("def g():\n  go( 1 )  # note\n\ndef f():\n  x = 1\n  go(1)\n  go(1)\n", 6, 7, 2) == before


def searched(is_complete=True, is_over=True, **roles):
    coverage = Coverage()
    coverage.parts["roles"] = roles
    return SimpleNamespace(
        is_complete=is_complete, coverage=coverage, corpus=SimpleNamespace(tries=[SimpleNamespace(is_over=is_over)])
    )


OLD = Finding(code="negation", message="Mail jo@example.org.", role="clerk", id="old")


@pytest.mark.parametrize(
    ("search", "present", "note", "is_kept"),
    [
        (searched(clerk=True), [], "fixed: ", False),
        (searched(False, clerk=True), [], "was not checked, since the search was cut short", True),
        (searched(True, False, clerk=True), [], "was not checked, since no try ran to the end", True),
        (searched(clerk=False), [], "was not checked, since no try reached clerk", True),
        (searched(clerk=True), [Finding(code="crash", message="", role="x")], "a new crash may hide it", True),
        (searched(other=True), [], "no longer fits anything", False),
        (searched(clerk=True), [OLD.model_copy(update={"id": "new"})], "no longer fits anything", False),
    ],
)
def test_a_finding_is_fixed_only_if_its_check_ran(tmp_path, search, present, note, is_kept):
    (app := tmp_path / "app.py").touch()
    path = str(tmp_path / "known.json")
    Baseline(path, str(app), False).update(searched(), [OLD])
    baseline = Baseline(path, str(app), False)
    (said,) = baseline.notes(search, present, [])
    baseline.update(search, present)
    assert note in said and Baseline(path, str(app), False).knows(OLD) == is_kept


def test_apps_share_a_baseline_and_keep_their_own_entries(tmp_path):
    def of(app):
        return Baseline(str(tmp_path / "known.json"), str(tmp_path / app), False)

    (tmp_path / "a.py").touch(), (tmp_path / "b.py").touch()
    of("a.py").update(searched(), [OLD])
    of("b.py").update(searched(), [])
    assert of("a.py").knows(OLD) and not of("b.py").knows(OLD)
    assert "jo@example.org" not in (tmp_path / "known.json").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"format": 2, "findings": [], "more": 1}', "known.json:2: the baseline has format 2, which is newer"),
        ('{"format": 1,\n"findings": [\n{"id": "a"}]}', "known.json:3: app: is missing"),
        ('{"format": 1,\n<<<<<<< HEAD\n"findings": []}', r"known.json:\d: "),
        (json.dumps({"name": "package"}), "known.json:1: unknown key name"),
    ],
)
def test_a_bad_baseline_is_an_error_with_its_line(tmp_path, text, cause):
    (tmp_path / "known.json").write_text(text)
    with pytest.raises(RolecallError, match=cause):
        Baseline(str(tmp_path / "known.json"), "app.py", False)


TWO_CYCLES = """
graph.add_node("boss", role("Say RESEARCH or WRITE.")).add_node("researcher", role("Dig."))
graph.add_node("writer", role("Write.")).add_node("reviewer", role("Say ACCEPT or REDO."))
graph.add_edge(START, "boss").add_edge("researcher", "boss").add_edge("writer", "reviewer")
graph.add_conditional_edges("boss", lambda s: "researcher" if bare(s["said"]) == "RESEARCH" else "writer", ["researcher", "writer"])
graph.add_conditional_edges("reviewer", lambda s: END if bare(s["said"]) == "ACCEPT" else "writer", ["writer", END])
graph.compile().invoke({"text": "Ink."}, {"recursion_limit": 9999})
"""


@pytest.mark.slow
@pytest.mark.needs("langgraph")
def test_each_cycle_of_a_graph_is_a_finding_with_an_id_of_its_own(shell):
    shell.write("app.py", GRAPH + TWO_CYCLES)
    loops = [each for each in audit(shell, "app.py")[1] if each["code"] == "endless"]
    assert sorted(each["role"] for each in loops) == ["boss", "reviewer"] and loops[0]["id"] != loops[1]["id"]
