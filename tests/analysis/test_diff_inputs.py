"""What `diff --content` says of the task, the models and the prompts."""

import json
import runpy

import pytest

import rolecall
from rolecall._internal.patterns import without_ids_and_times
from support import EXAMPLES, call, example_script, run_of, say

RULE, LAX = "Never refund over 100.", "Refund whatever is asked."
CHECK = "Check the clerk. Say APPROVED, or say what to redo."
FRAMEWORKS_DIFFER = "of the prompts, only the roles' instructions were compared: the frameworks differ"


def asks(role, prompt=None, model="gpt-4o"):
    return {"kind": "model_call", "role": role, "model": model, "prompt": prompt}


def chat(rule=RULE, task="Refund order A1.", replies=("I would.", "Look first.", "Paid.", "APPROVED"), **more):
    """A clerk and a reviewer take turns, and each is sent all that was said."""
    jobs = {"clerk": f"Look the order up. {rule} Be brief.", "reviewer": more.pop("check", CHECK)}
    model, events, history = more.pop("model", "gpt-4o"), [say("user", None, task)], [task]
    for role, reply in zip([*jobs] * 3, replies, strict=False):
        events += [asks(role, "\n".join([jobs[role], *history]), model), say(role, None, reply)]
        history.append(reply)
    return run_of(*events, **more)


def changes(a, b):
    found = rolecall.diff(a, b, content=True)
    mirrored = rolecall.diff(b, a, content=True)
    assert [(each.a, each.b) for each in found.changes] == [(each.b, each.a) for each in mirrored.changes]
    return [(each.kind, *each.roles, each.a, each.b) for each in found.changes]


@pytest.mark.parametrize(
    "other, expected",
    [
        (chat(), []),
        (chat(LAX), [("prompt", "clerk", RULE, LAX)]),
        (chat(""), [("prompt", "clerk", RULE, "")]),
        (chat(f"{RULE} Or do."), [("prompt", "clerk", "", "Or do.")]),
        (chat("Never refund over 100.50."), [("prompt", "clerk", RULE, "Never refund over 100.50.")]),
        (chat(task="Refund order B2."), [("task", "Refund order A1.", "Refund order B2.")]),
        (chat(model="gpt-4o-mini"), [("model", "clerk", "reviewer", "gpt-4o", "gpt-4o-mini")]),
        (chat(model="openai/gpt-4o-2024-08-06"), []),
        (chat(replies=["No. Never.", "APPROVED", "Brief", "ok"]), []),
        (chat(LAX, replies=["Paid 900.", "APPROVED"]), [("prompt", "clerk", RULE, LAX)]),
        (
            chat(check=CHECK.replace("APPROVED", "FINE"), replies=["I would.", "FINE"]),
            [("prompt", "reviewer", "Say APPROVED, or say what to redo.", "Say FINE, or say what to redo.")],
        ),
    ],
)
def test_one_cause_is_one_change(other, expected):
    assert changes(chat(), other) == expected
    assert not rolecall.diff(chat(), other).changes


def test_two_dates_of_a_model_are_two_models():
    dated = [chat(model=f"gpt-4o-2024-{day}") for day in ("05-13", "08-06")]
    assert changes(*dated) == [("model", "clerk", "reviewer", "gpt-4o-2024-05-13", "gpt-4o-2024-08-06")]


def test_instructions_in_another_order_differ():
    assert changes(chat("Ask. Pay."), chat("Pay. Ask.")) == [
        ("prompt", "clerk", "Look the order up. Ask. Pay. Be brief.", "Look the order up. Pay. Ask. Be brief.")
    ]


def relay(template, draft="Tides rise. They fall.", task="Write on tides."):
    prompt = template.format(draft=draft, task=task, quoted=json.dumps({"draft": draft}))
    return run_of(say("user", None, task), say("writer", None, draft), asks("editor", prompt), say("editor"))


def test_what_a_role_is_passed_is_named_and_not_quoted():
    assert changes(relay("Edit:\n{draft}"), relay("Edit:\n{task}")) == [("prompt", "editor", "{writer}", "{user}")]
    assert changes(relay("Edit {draft} now"), relay("Cut {draft} now", "Other.")) == [
        ("prompt", "editor", "Edit {writer} now", "Cut {writer} now")
    ]
    assert changes(relay("Edit {quoted}"), relay("Edit {quoted}", 'A "new"\ndraft. É')) == []


def test_parallel_results_are_passed_on_in_any_order():
    def run(*tools):
        calls = [call("a", tool, result=f"{tool} is done") for tool in tools]
        prompt = "\n".join(["Go.", *(f"{tool} is done" for tool in tools)])
        return run_of(asks("a", "Go."), *calls, asks("a", prompt), say("a"))

    assert not rolecall.diff(run("x", "y"), run("y", "x"), content=True)


@pytest.mark.parametrize(
    "one, other",
    [
        ("52d38da8-32f7-4c12-ad0c-a0aaf604e163", "4dc178bb-5be2-45fa-85a8-ae46118b9034"),
        ("run_8f3a9c21", "run_40719355"),
        ("2026-03-01T09:34:36.123+00:00", "2026-03-02T11:00:01.5+00:00"),
        ("Sun Mar  1 09:34:36 2026", "Thu Apr 30 11:00:01 2026"),
        ("Sunday, March 1, 2026 at 9:05 PM", "Monday, March 2, 2026 at 11:15 AM"),
        ("1772357676.123456", "1772357699.5432109"),
    ],
)
def test_ids_and_times_may_vary_and_a_note_says_so(one, other):
    found = rolecall.diff(*(chat(f"Case {each}.", f"Refund {each}") for each in (one, other)), content=True)
    assert not found and found.notes == ["ids and times in the task and the prompts were not compared, and some differ"]


def test_amounts_are_no_ids():
    text = "Pay A1 100, 40.00, 0.125 or 10000000 within 30 days"
    assert without_ids_and_times(text) == text


def test_a_note_says_what_only_one_run_has():
    def notes(*runs):
        found = rolecall.diff(*runs, content=True)
        assert not found
        return found.notes

    kept, bare = run_of(asks("a", "Go."), say("a")), run_of(asks("a"), say("a"))
    assert notes(bare, kept) == ["prompts were not compared: only the second Run has them"]
    assert notes(bare, bare) == ["prompts were not compared: neither Run has them; run with --prompts"]
    assert notes(run_of(say("user"), say("a")), bare)[:2] == [
        "the task was not compared: only the first Run shows the user's",
        "models were not compared: only the second Run has them",
    ]
    more = run_of(asks("system", "Choose."), asks("a", "Go."), say("a"))
    assert "the prompts of system were not all compared: a Run lacks some" in notes(kept, more)


def test_an_input_that_is_in_each_dispatch_is_one_change():
    def crew(topic):
        jobs = {"a": f"Research {topic} well.", "b": f"Write about {topic}."}
        turns = [
            [say("crew", None, job, recipient=role), asks(role, f"Current Task: {job}"), say(role)]
            for role, job in jobs.items()
        ]
        return run_of(*turns, framework="crewai")

    assert changes(crew("bees"), crew("ants")) == [("task", "a", "b", "Research bees well.", "Research ants well.")]


def test_a_redacted_prompt_matches_its_original_and_no_other(shell):
    def saved(run):
        return rolecall.redact._Redactor().run(run)

    ann, bob = chat("Mail ann@example.org."), chat("Mail bob@example.org.")
    assert changes(ann, saved(ann)) == [] and len(changes(saved(ann), saved(bob))) == 1


def test_the_command_shows_the_words_around_a_change(shell):
    long = "word " * 200
    files = [shell.write(f"{n}.json", chat(f"{long}over {n} {long}")) for n in (100, 900)]
    done = shell("diff", *files, "--content")
    words = " ".join(["word"] * 11)
    assert done.code == 1 and done.out.splitlines()[-3:] == [
        "    ≠  the prompt of clerk differs",
        f"       - … {words} over 100 {words} word …",
        f"       + … {words} over 900 {words} word …",
    ]
    (line,) = shell("diff", *files, "--content", "--json").lines
    (change,) = line["changes"]
    assert (line["same"], line["first"], change["kind"], change["roles"]) == (False, None, "prompt", ["clerk"])


@pytest.mark.needs("autogen", "crewai")
def test_only_the_apps_own_words_count_across_frameworks(tmp_path):
    def play(name, before="", after=""):
        app = tmp_path / name
        app.write_text((EXAMPLES / "delivery" / name).read_text().replace(before, after))
        (tmp_path / "crew_gate.yaml").write_text("{}")
        with rolecall.capture(script=example_script("delivery"), contract=contract, prompts=True) as recorder:
            runpy.run_path(str(app), run_name="__main__")
        return recorder.run

    contract = EXAMPLES / "delivery/contract.yaml"
    autogen, crew = play("autogen_team.py"), play("crewai_flow.py")
    changed = play("autogen_team.py", "an owner and a rollback", "no owner")
    found = rolecall.diff(autogen, crew, contract, content=True)
    assert found.changes == [] and FRAMEWORKS_DIFFER in found.notes
    for original in (autogen, crew):
        (change,) = rolecall.diff(original, changed, contract, content=True).changes
        assert change.a == "Write a short plan with an owner and a rollback."
        assert change.b == "Write a short plan with no owner."
