"""One blueprint is the same team on every framework."""

import ast
import json
import shutil
import subprocess
import sys
import types
from dataclasses import replace

import pytest

import rolecall
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.scaffold.blueprint import (
    ACCEPT,
    LIMIT,
    REJECT,
    Blueprint,
    Chat,
    ChatStop,
    Code,
    Role,
    Route,
    Stage,
    Tool,
)
from rolecall._internal.scaffold.layout import wrapped
from rolecall._internal.scaffold.models import ReplyModels
from rolecall._internal.scaffold.port import has_template, project
from rolecall._internal.scaffold.texts import Texts

TARGETS = {adapter.name: adapter for adapter in adapters() if has_template(adapter)}
AWKWARD = 'Say "{x}" or {{y}}, it\'s C:\\new\\ """ \t\x1b\u2028 %s\r\nraise SystemExit  # é\\'


def role(name, instructions, **more):
    return Role(name, name.lower().replace(" ", "_"), "gpt-4o", [instructions], **more)


def chat(word=None, end=ACCEPT):
    test = f'"{word}" in text' if word else 'text.strip() == "APPROVED"'
    tools = [Tool("lookup_order", {"order": "str"}), Tool("file_note", {"note": "str"}, is_async=True)]
    clerk = role("clerk", "Never refund over 100.", tools=tools, most_tool_rounds=4, settings={"temperature": 0})
    routes = [
        Route(test.replace("text", "state.result"), end),
        Route("state.turns >= 6", LIMIT),
        Route("", "clerk"),
    ]
    stages = [
        Stage("clerk", clerk, [], [Route("", "reviewer")], sees_chat=True),
        Stage("reviewer", role("reviewer", "Check the clerk."), [], routes, sees_chat=True),
    ]
    stops = [ChatStop(["reviewer"], word, test, end)]
    return Blueprint(stages, "Refund A1.", [Code("latest(state.clerk)")], chat=Chat(6, stops), most_steps=6)


def line(instructions="Quote the warranty.", name="Fact finder"):
    gate = [Route('"two years" in latest(state.facts) and "inspection" in state.result', ACCEPT), Route("", REJECT)]
    finder = Role(name, "fact_finder", "gpt-4o", [instructions])
    stages = [
        Stage("facts", finder, [Code("state.request")], [Route("", "writer")], todos=[AWKWARD]),
        Stage("writer", role("writer", "Offer no money."), [instructions, Code("latest(state.facts)")], gate),
    ]
    return Blueprint(stages, "a cracked kettle", [Code("state.result")], todos=[AWKWARD], most_steps=2)


def relay():
    """A line whose prompts have no words of their own."""
    plan = line()
    del plan.stages[1].prompt[0]
    return plan


def loop():
    models = ReplyModels([])
    fields = {"verdict": {"enum": ["good", "again", "doubt"]}, "notes": {"type": "string"}}
    review = models.add("review", {"type": "object", "properties": fields, "required": [*fields]})
    settings = {"temperature": 0.5, "max_tokens": 99, "seed": 7, "top_p": 0.9}
    critic = replace(role("critic", "Judge it.", settings=settings), model="house-model")
    routes = [
        Route('latest(state.review).verdict == "good"', ACCEPT),
        Route('latest(state.review).verdict == "doubt"', "lawyer"),
        Route("len(state.review) >= 2", LIMIT),
        Route("", "revision"),
    ]
    draft = Code("latest(state.revision) or latest(state.draft)")
    revise = ["Revise this draft.\n\nDraft: ", draft, "\nNotes: ", Code("latest(state.review).notes")]
    lawyer = Role("lawyer", "lawyer", "gpt-4o", ["Advise on ", Code("state.request"), "."])
    stages = [
        Stage("draft", role("writer", "Write."), ["Topic: ", Code("state.request")], [Route("", "review")]),
        Stage("review", critic, [draft], routes, review),
        Stage("revision", role("writer", "Revise."), revise, [Route("", "review")]),
        Stage("lawyer", lawyer, [draft], [Route('re.search("VETO", state.result)', REJECT), Route("", ACCEPT)]),
    ]
    return Blueprint(stages, None, [draft], models.all, most_steps=5, asks_for_request="Topic? ")


def source_of(plan, target):
    return project(plan, TARGETS[target.replace("_", "-")])["app.py"]


@pytest.fixture
def play(port_target, monkeypatch):
    """Gives the Run, what the app returned, and each request to a model. The app's tools note their calls."""

    def lookup_order(order: str) -> str:
        """Look an order up."""
        play.calls.append(order)
        return "paid"

    async def file_note(note: str) -> str:
        """File a note."""
        play.calls.append(note)
        return "filed"

    def play(plan, replies, *arguments):
        left, requests = {name: iter(own) for name, own in replies.items()}, []

        def answer(request):
            requests.append(request)
            return next(left[request.role.lower().replace(" ", "_")])

        app = types.ModuleType("ported_app")
        monkeypatch.setitem(sys.modules, "ported_app", app)
        exec(source_of(plan, port_target), vars(app))
        with rolecall.capture(script=answer) as recorder:
            result = app.main(*arguments)
        return recorder.run, result, requests

    play.calls = []
    monkeypatch.setitem(sys.modules, "tools", types.SimpleNamespace(lookup_order=lookup_order, file_note=file_note))
    return play


def said(run):
    return [each.content for each in run.events if each.kind == "message" and each.sender not in ("user", "flow")]


def test_a_chat_keeps_its_tools_its_history_and_its_limit(play):
    calls = [{"call": {"lookup_order": {"order": "A1"}}}, {"call": {"file_note": {"note": "seen"}}}]
    replies = {"clerk": ["I would.", *calls, "In order."], "reviewer": ["NOT APPROVED", "APPROVED"]}
    run, result, requests = play(chat(), replies)
    assert said(run) == ["I would.", "NOT APPROVED", "In order.", "APPROVED"]
    assert (run.stop.reason, result, play.calls) == ("completed", "In order.", ["A1", "seen"])
    assert all(text in requests[2].text for text in ("Never refund over 100.", "Refund A1.", "I would.", "NOT APP"))
    speakers = [[each["role"] for each in request.body["messages"][1:]] for request in requests]
    assert len(speakers) >= 4
    assert all(each[-1] != "assistant" for each in speakers)  # which a provider refuses, or goes on with
    assert speakers[2] in (["user", "assistant", "user"], ["user"])  # CrewAI has one transcript
    assert (requests[0].body["temperature"], requests[1].body.get("temperature")) == (0, None)

    run, _, _ = play(chat("STOP"), {"clerk": ["STOP"] * 9, "reviewer": ["Again."] * 9})
    assert len(said(run)) == 6 and run.stop.reason in ("completed", "max_turns")
    run, _, _ = play(chat("FRAUD", REJECT), {"clerk": ["Refund it."], "reviewer": ["It is FRAUD."]})
    assert run.stop.reason == "rejected"


def test_each_role_gets_only_its_prompt_and_awkward_text_stays_text(play):
    for draft, reason in (("An inspection.", "completed"), ("", "rejected")):
        replies = {"fact_finder": ["It lasts two years {0}."], "writer": [draft or "We pay."]}
        run, result, (finder, writer) = play(line(AWKWARD), replies)
        assert (run.stop.reason, result) == (reason, draft or "We pay.")
    sent = [[each["content"] for each in request.body["messages"]] for request in (finder, writer)]
    assert AWKWARD in sent[0][0] and AWKWARD + "It lasts two years {0}." in sent[1][1]
    assert "kettle" in finder.text and "kettle" not in writer.text


@pytest.mark.parametrize(
    ("verdicts", "roles", "reason", "text"),
    [
        (["again", "good"], "writer critic writer critic", "completed", "Two."),
        (["again", "again"], "writer critic writer critic", "completed", "Two."),
        (["doubt"], "writer critic lawyer", "rejected", "One."),
    ],
)
def test_a_loop_with_structured_output_a_branch_and_a_limit(play, verdicts, roles, reason, text):
    reviews = [{"json": {"verdict": each, "notes": "Shorter."}} for each in verdicts]
    run, result, requests = play(loop(), {"writer": ["One.", "Two."], "critic": reviews, "lawyer": ["VETO"]}, "tides")
    assert (" ".join(each.role for each in requests), run.stop.reason, result) == (roles, reason, text)
    critic = requests[1].body
    assert (critic["model"], critic["temperature"], critic["seed"], critic["top_p"]) == ("house-model", 0.5, 7, 0.9)
    assert critic.get("max_tokens", critic.get("max_completion_tokens")) == 99
    assert "verdict" in json.dumps(critic["response_format"])
    assert ("Advise on tides." if "doubt" in verdicts else "Draft: One.\nNotes: Shorter.") in requests[2].text


def test_autogen_gets_a_selector_only_for_branches():
    kinds = ["SelectorGroupChat" in source_of(plan, "autogen") for plan in (chat(), line(), loop())]
    assert kinds == [False, False, True]
    assert ["BaseChatAgent" in source_of(plan, "autogen") for plan in (chat(), relay(), line())] == [False, False, True]
    assert 'TextMentionTermination("DONE", sources=["reviewer"])' in source_of(chat("DONE"), "autogen")


@pytest.mark.parametrize("target", TARGETS)
def test_an_app_has_nothing_that_its_original_lacks(target):
    source = source_of(chat(), target).lower()
    assert [word for word in ("reject", "accept", "attempts", "fallback", "team_enabled") if word in source] == []


@pytest.mark.parametrize("target", TARGETS)
def test_a_todo_stays_in_its_comment(target):
    plan = line()
    source = source_of(plan, target)
    plan.todos.clear()
    plan.stages[0].todos.clear()
    assert source.count("# TODO: Say") == 2
    assert ast.dump(ast.parse(source)) == ast.dump(ast.parse(source_of(plan, target)))


def test_a_placeholder_that_crewai_would_fill_in_is_a_todo():
    source = source_of(line("Use {tools} on {topic}."), "crewai")
    found = [each.split("fills in ")[1].partition(",")[0] for each in source.splitlines() if "# TODO: CrewAI" in each]
    assert found == ["{tools} in a goal", "{tools} in a task"]


@pytest.mark.skipif(not shutil.which("ruff"), reason="ruff is not installed")
def test_ruff_finds_nothing_to_change(tmp_path):
    for target in TARGETS:
        for number, plan in enumerate((chat(), chat("NO", REJECT), line(), line(AWKWARD), relay(), loop())):
            (tmp_path / f"{target.replace('-', '_')}_{number}.py").write_text(source_of(plan, target), encoding="utf-8")
    (tmp_path / "tools.py").touch()
    for words in (["check"], ["format", "--diff"]):
        done = subprocess.run(
            ["ruff", *words, "--isolated", "--no-cache"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "words",
    [AWKWARD, "{a}", "\ud800", "word " * 40, "x" * 200, "One {line}.\n\n  Another \\ one.\n" * 3, 'a\nb "c"' * 9],
)
def test_a_text_is_the_same_after_it_has_been_code(words):
    texts = Texts(set())
    expressions = [texts.expression(text, "text") for text in ([words], [words, Code("n"), words, Code('"!" * n')])]
    names = {"n": 2}
    exec("\n".join(texts.definitions()), names)
    assert [eval(each, names) for each in expressions] == [words, f"{words}2{words}!!"]


@pytest.mark.parametrize(
    "statement",
    [
        'if "a, (b" in LONG and LONG or not LONG:',
        "x = [(LONG, b) for a, b in LONG if LONG]",
        'x = sorted(LONG, key=lambda a, b: LONG, reverse=f"{LONG} or {LONG[0]}")',
        "x = LONG[LONG] if LONG else (LONG,)",
        "x = LONG[LONG, LONG][LONG + LONG + LONG]",
    ],
)
def test_a_wrapped_line_means_what_it_did(statement):
    whole = statement.replace("LONG", "a_name_that_is_long_enough_to_matter")
    body = "\n    pass" if whole.endswith(":") else ""
    assert len(lines := wrapped(whole)) > 1
    assert ast.dump(ast.parse("\n".join(lines) + body)) == ast.dump(ast.parse(whole + body))
