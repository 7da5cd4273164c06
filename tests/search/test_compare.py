"""Two apps are the same team, or each cause is one difference."""

import pytest

from desks import CHAT, ON_LANGGRAPH, ON_SDK, SLICE, changed
from support import EXAMPLES


def compare(shell, old, new, *words):
    shell.write("old.py", old)
    shell.write("new.py", new)
    done = shell("compare", "old.py", "new.py", "--json", *words)
    assert done.code == (len(done.lines) > 1) and done.lines[-1]["complete"], done
    return done.lines[:-1], done.lines[-1]


def said(differences):
    return [(each["kind"], each["message"]) for each in differences]


def test_a_changed_gate_goal_and_input_of_a_slice_are_one_difference_each(shell):
    edits = (" Never guess.", ""), ("run(case.facts)", "run(request)"), ("in case.draft", "in case.draft.lower()")
    found, _ = compare(shell, SLICE, changed(SLICE, *edits), "--out", "found")
    assert said(found) == [
        ("behaviour", 'when writer says "SORRY", old.py ends as rejected, but new.py ends as done'),
        ("prompt", 'finder: only old.py gives "Never guess."'),
        ("gets", "writer: only old.py gives finder's text; only new.py gives the user's text"),
    ]
    for name in ("old", "new"):
        shell("run", f"{name}.py", "--script", found[0]["script"], "--out", f"{name}.json")
    assert [shell.saved(f"{name}.json")[0].stop.reason for name in ("old", "new")] == ["rejected", "completed"]


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_a_loop_on_a_providers_sdk_is_the_same_team_as_its_graph(shell):
    found, summary = compare(shell, ON_SDK, ON_LANGGRAPH)
    assert found == [] and summary["coverage"]["new"]["roles"]["reached"] == ["Writer", "Critic", "Mailer"]


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_across_frameworks_a_limit_a_setting_a_time_and_the_task_still_count(shell):
    edits = (">= 3", ">= 4"), ("temperature=0.2", "temperature=1"), ("9:30", "9:45"), ("on ink", "on glue")
    found, _ = compare(shell, ON_SDK, changed(ON_LANGGRAPH, *edits))
    assert [(each["kind"], each["role"]) for each in found] == [
        ("behaviour", "writer"),
        ("prompt", "writer"),
        ("prompt", "user"),
        ("model", "writer"),
    ]
    assert "old.py ends as done, but new.py asks Critic" in found[0]["message"] and "9:45" in found[1]["message"]
    assert found[2]["message"] == 'the task is "A note on ink." in old.py, and "A note on glue." in new.py'


@pytest.mark.needs("langgraph")
@pytest.mark.slow
def test_an_error_that_only_one_app_swallows_is_the_apps_and_not_its_frameworks(shell):
    swallows = "    try:\n        return ask('You are the mailer.', draft)\n    except Exception:\n        return ''"
    found, _ = compare(shell, changed(ON_SDK, ('    return ask("You are the mailer.", draft)', swallows)), ON_LANGGRAPH)
    ((kind, message),) = said(found)
    assert kind == "behaviour" and message.endswith("mailer fails, old.py ends as done, but new.py ends in an error")


@pytest.mark.needs("autogen")
@pytest.mark.slow
def test_one_model_one_stop_word_and_one_tool_are_one_difference_each(shell):
    edits = ('"gpt-4o"', '"gpt-4o-mini"'), (', sources=["boss"]', ""), ("parcel: str", "parcel: str, unit: str = ''")
    found, _ = compare(shell, changed(CHAT, ("(6)", "(20)")), changed(CHAT, ("(6)", "(22)"), *edits))
    assert said(found) == [
        ("behaviour", 'when clerk says "DONE", old.py asks boss, but new.py ends as done'),
        ("behaviour", "after 19 turns, old.py ends at its limit, but new.py asks boss"),
        ("model", "clerk and boss: the model is gpt-4o in old.py, and gpt-4o-mini in new.py"),
        (
            "tools",
            "clerk: the tool weigh takes (parcel: string) in old.py, and (parcel: string, unit?: string) in new.py",
        ),
    ]


@pytest.mark.needs("autogen", "agent_framework")
@pytest.mark.slow
def test_history_that_the_provider_keeps_counts_as_given(shell):
    old, new = ((EXAMPLES / f"delivery/{name}.py").read_text() for name in ("autogen_team", "agent_framework_chat"))
    found, _ = compare(shell, old, new)
    assert [each["kind"] for each in found] == ["behaviour", "behaviour"]
    assert found[0]["message"].startswith('when delivery_manager says "… ACCEPTED", old.py ends as done')
    assert found[1]["message"].startswith("after 7 turns, old.py ends at its limit")


@pytest.mark.slow
def test_aliases_and_ignore_accept_what_is_meant(shell):
    shell.write("names.yaml", {"roles": {"finder": {"aliases": ["seeker"]}, "writer": {}}})
    new = changed(SLICE, ('"finder"', '"seeker"'), ("Draft a reply.", "Draft a letter."))
    assert [each["kind"] for each in compare(shell, SLICE, new)[0]] == ["behaviour", "prompt"]
    found, summary = compare(shell, SLICE, new, "--contract", "names.yaml", "--ignore", "prompt:writer")
    assert found == [] and summary["notes"] == ["--ignore left out 1 difference"]


@pytest.mark.slow
def test_a_search_that_was_cut_short_is_no_match(shell):
    slow = changed(
        SLICE,
        (
            "    case = Case()",
            "    case, began = Case(), time.process_time()\n    while time.process_time() < began + 0.4: pass",
        ),
    )
    shell.write("slow.py", "import time" + slow)
    done = shell("compare", "slow.py", "slow.py", "--time-limit", "10", "--jobs", "1")
    assert done.code == 2 and "time-limit" in done.err and "No difference in 0" not in done.out, done


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["gone.py", "old.py"], "the old app, gone.py: no such file"),
        (["old.py", "broken.py"], "the new app, broken.py, cannot be run: broken.py:1: the app crashed: KeyError"),
        (["old.py", "old.py", "--ignore", "promt"], "there is no kind promt; did you mean prompt?"),
    ],
)
def test_bad_input_is_named_with_its_side(shell, words, cause):
    shell.write("old.py", SLICE)
    shell.write("broken.py", "{}[1]")
    done = shell("compare", *words)
    assert done.code == 2 and cause in done.err, done
