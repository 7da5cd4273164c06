"""A snapshot says what each role is given, and changes when the team does and only then."""

import shutil

import pytest
import yaml

from desks import CHAT, ON_SDK, SLICE, changed
from rolecall._internal.report.snapshot import markdown
from rolecall._internal.search.describe.changes import changes
from rolecall._internal.search.describe.description import Description
from rolecall._internal.search.describe.schemas import plain_schema
from rolecall._internal.search.describe.snapshot_file import read_snapshot
from rolecall._internal.search.describe.templates import Slot, Templates
from rolecall._internal.search.engine.corpus import Corpus
from support import ROOT

FROZEN = ROOT / "tests/fixtures/format1/desk.snapshot.yaml"


def test_it_has_prompts_gates_and_limits_and_nothing_that_varies_or_is_secret(shell):
    key = "sk-" + "a1B2" * 10
    varying = ('"You are the mailer."', f'f"You are the mailer.\\nCase {{uuid.uuid4()}}. Use {key}."')
    shell.write("desk.py", "import uuid" + changed(ON_SDK, varying))
    assert (done := shell("snapshot", "desk.py")).code == 0, done
    text = (shell.folder / "desk.snapshot.yaml").read_text()
    assert "    instructions: |-\n      You are the mailer.\n      Case <varies>. Use [redacted-" in text
    assert key not in text and "zq" not in text
    team = yaml.safe_load(text)
    writer, critic = team["roles"]["writer"], team["roles"]["critic"]
    assert (team["task"], team["first"], team["limits"]) == ("A note on ink.", ["writer"], {"turns": 7})
    assert writer["instructions"].endswith("The shop opens at 9:30.") and writer["prompts"] == ["Mend it: {critic}"]
    assert (writer["model"], writer["settings"]) == ("gpt-4.1-mini", {"temperature": 0.2})
    assert [role["gets"] for role in team["roles"].values()] == [["user", "critic"], ["writer"], ["writer"]]
    assert critic["gates"]['"GOOD"']["asks mailer"] == ["alone", "between spaces", "with a full stop", "in bold"]


def test_check_says_what_has_changed_and_writes_nothing(shell):
    shell.write("desk.py", SLICE)
    assert shell("snapshot", "desk.py").code == 0
    saved = (shell.folder / "desk.snapshot.yaml").read_text()
    shell.write("desk.py", "# Only moved.\n\n" + SLICE)
    assert shell("snapshot", "desk.py", "--check").out == "No change since desk.snapshot.yaml.\n"
    edits = (" Never guess.", ""), ("run(case.facts)", "run(request)"), ("in case.draft", "in case.draft.lower()")
    shell.write("desk.py", changed(SLICE, *edits))
    done = shell("snapshot", "desk.py", "--check")
    assert done.code == 1 and done.out.splitlines()[:-1] == [
        'the instructions of finder lost "Never guess."',
        "writer now gets user's text",
        "writer no longer gets finder's text",
        'when "sorry" in the answer of writer is in another case, the app now ends as done (before: ends as rejected)',
    ]
    assert (shell.folder / "desk.snapshot.yaml").read_text() == saved


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_the_frozen_sample_still_fits_its_app(shell):
    shutil.copy(FROZEN, shell.folder)
    shell.write("desk.py", CHAT)
    assert (done := shell("snapshot", "desk.py", "--check")).code == 0, done


@pytest.mark.slow
def test_what_only_a_file_a_long_reply_the_result_or_the_source_shows_is_a_change_too(shell):
    first = [('"You are the mailer.", draft', '"You are the mailer. " + open("rules.txt").read(), draft[:2000]')]
    first += [('== "GOOD":', '== "GOOD" and len(draft.split()) < 9000:')]
    shell.write("rules.txt", "It holds from 2024-01-15.")
    shell.write("desk.py", source := changed(ON_SDK, *first))
    assert shell("snapshot", "desk.py").code == 0
    shell.write("rules.txt", "It holds from 2025-06-01.")
    shell.write("desk.py", changed(source, (":2000", ":200"), ("9000", "8000")) + "else:\n    print(draft)\n")
    said = shell("snapshot", "desk.py", "--check", "--json").lines[0]["changes"]
    assert said[0].endswith("len(draft.split()) < 8000") and said[1:] == [
        "whose text the app delivers after writer is now writer, and was no role's",
        'in the instructions of mailer, "It holds from 2024-01-15." became "It holds from 2025-06-01."',
        "what mailer gets of writer's text is now about 200 characters, and was about 2,000 characters",
    ]


def test_the_frozen_sample_opens_whole():
    assert read_snapshot(str(FROZEN)).as_data() == yaml.safe_load(FROZEN.read_text())


def edited(edit):
    data = yaml.safe_load(FROZEN.read_text())
    edit(data, *data["roles"].values())
    return Description.model_validate(data)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda team, clerk, boss: clerk["tools"].update(pay={}), ["clerk gained the tool pay"]),
        (lambda team, clerk, boss: boss.update(model="o3"), ["the model of boss is now o3, and was gpt-4o"]),
        (lambda team, clerk, boss: boss.pop("settings"), ["the temperature of boss is now not set, and was 0"]),
        (
            lambda team, clerk, boss: clerk["tools"]["weigh"]["parameters"].update(parcel="integer"),
            ["parcel in the tool weigh of clerk is now integer, and was string"],
        ),
        (
            lambda team, clerk, boss: [each["limits"].update(turns=9) for each in (team, clerk, boss)],
            ["the limit of the team on turns is now 9, and was 5"],
        ),
        (
            lambda team, clerk, boss: clerk.update(instructions="Price  the parcel."),
            ["the spacing of the instructions of clerk has changed"],
        ),
        (lambda team, clerk, boss: boss["next"].remove("(end)"), ["the end can no longer follow boss"]),
        (
            lambda team, clerk, boss: [each.update(model="o3") for each in (clerk, boss)],
            ["the model of each of clerk and boss is now o3, and was gpt-4o"],
        ),
        (
            lambda team, clerk, boss: team.update(
                yaml.safe_load(yaml.dump(team, sort_keys=False).replace("boss", "chief"))
            ),
            ["the role boss is now called chief"],
        ),
        (lambda team, clerk, boss: team["roles"].pop("boss"), ["the role boss is gone"]),
        (lambda team, clerk, boss: team.update(never_reached={"roles": ["cook"]}), ["no try reaches cook"]),
    ],
)
def test_each_change_is_one_sentence(edit, said):
    assert changes(read_snapshot(str(FROZEN)), edited(edit)) == said


def test_markdown_keeps_text_as_text_and_draws_the_new_ways():
    def edit(team, clerk, boss):
        team["roles"]['a"]<b>'] = {}
        boss["next"].append('a"]<b>')
        clerk["instructions"] += " See [this](https://x.example) @all <img>."

    old, new = read_snapshot(str(FROZEN)), edited(edit)
    text, picture = markdown("desk.py", changes(old, new), new, old).split("```mermaid")
    assert text.startswith("### desk.py: 3 changes") and not set("[<@") & set(text) and "://" not in text
    assert 'n2["a#34;#93;#60;b#62;"]:::changed' in picture and "n1 == new ==> n2" in picture


def test_schemas_that_frameworks_write_differently_are_the_same():
    loose = {"title": "A", "properties": {"n": {"type": "integer", "description": "n"}, "s": {"type": "string"}}}
    strict = {"n": {"$ref": "#/$defs/N"}, "s": {"anyOf": [{"type": "string"}, {"type": "null"}]}}
    strict = {"type": "object", "properties": strict, "required": ["n", "s"], "$defs": {"N": {"type": "integer"}}}
    wanted = {"fields": {"n": "integer", "s": "string"}, "optional": ["s"]}
    assert plain_schema(loose | {"required": ["n"]}) == plain_schema(strict) == wanted


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        (None, ["--check"], "desk.snapshot.yaml: there is no such snapshot"),
        ("snapshot: 2\nroles: {}\n", ["--check"], "desk.snapshot.yaml:1: a newer Rolecall wrote it"),
        ("snapshot: 1\nroles:\n  a: {modle: x}\n", ["--check"], "desk.snapshot.yaml:3: unknown key modle"),
        ("roles: {a: {}}\n", ["--check"], "this is no snapshot"),
        ("roles: {a: {}}\n", [], "is not a snapshot, and would be overwritten"),
        (None, ["--out", "desk.py"], "is one of this command's inputs"),
    ],
)
def test_a_file_that_is_no_snapshot_is_refused_and_stays(shell, text, words, cause):
    files = {"desk.py": SLICE} | ({"desk.snapshot.yaml": text} if text else {})
    for name, content in files.items():
        shell.write(name, content)
    done = shell("snapshot", "desk.py", *words)
    assert done.code == 2 and cause in done.err, done
    assert {path.name: path.read_text() for path in shell.folder.glob("desk.*")} == files


def test_a_word_of_the_frameworks_own_prompt_is_no_slot():
    templates = Templates(Corpus([], {}), [])
    default = "You are a helpful AI assistant. Solve tasks using your tools. Reply with TERMINATE when the task has been completed."
    said = [("TERMINATE", Slot("clerk"))]
    assert templates._template(default, said) == (default,)
    assert templates._template("It said TERMINATE", said) == ("It said ", Slot("clerk"))
