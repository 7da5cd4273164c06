"""A port from an app is the same team, or says what it is not."""

import pytest

from desks import CHAT, ON_SDK, SLICE, changed

pytestmark = pytest.mark.slow


def port(shell, source, target, *words):
    shell.write("old.py", source)
    done = shell("port", "--from", "old.py", "--to", target, "new", *words)
    assert done.code in (0, 1), done
    return done, (shell.folder / "new/app.py").read_text()


def test_a_slice_keeps_its_goals_and_its_acceptance(shell, port_target):
    goal = "Quote the {rule}. Say \"no\" \\\\ or '''never'''."
    done, code = port(shell, changed(SLICE, ('"Quote the rule. Never guess."', repr(goal))), port_target)
    assert done.code == 0 and "No difference" in done.out and "TODO" not in code, done
    assert shell("run", "new/app.py", "--prompts", "--out", "out.json").code == 0
    assert goal in next(each.prompt for each in shell.saved()[0].events if each.kind == "model_call")
    shell.write("bad.yaml", {"replies": {"finder": "We have ten days.", "writer": "No."}})
    assert shell("run", "new/app.py", "--script", "bad.yaml", "--out", "out.json").code == 1
    assert shell.saved()[0].stop.reason == "rejected"


@pytest.mark.needs("langgraph")
def test_a_loop_keeps_its_prompts_its_limit_and_how_it_tidies_a_reply(shell):
    done, code = port(shell, ON_SDK, "langgraph")
    assert done.code == 0, done
    assert '.strip("*. ") == "GOOD"' in code and "Mend it: {" in code and "temperature=0.2" in code


@pytest.mark.needs("langgraph")
def test_a_draft_that_the_critic_turns_down_is_still_kept_back(shell):
    gated = ON_SDK[: ON_SDK.index("for _ in")] + 'if "GOOD" in critic(draft):\n    print(draft)\n'
    assert port(shell, gated, "langgraph")[0].code == 0
    for verdict in ("GOOD", "Too long."):
        script = shell.write("try.yaml", {"replies": {"writer": "My draft.", "critic": verdict}})
        assert shell("run", "new/app.py", "--script", script).out.startswith("My draft.") == (verdict == "GOOD")


@pytest.mark.needs("autogen", "langgraph", "agent_framework")
@pytest.mark.parametrize("target", ["langgraph", "agent-framework"])
def test_a_role_in_a_chat_still_sees_its_own_earlier_calls(shell, target):
    assert (done := port(shell, CHAT, target)[0]).code == 0 and "earlier turns" not in done.out, done
    replies = {"clerk": [{"call": {"weigh": {"parcel": "A"}}}, "Five.", "Six."], "boss": ["No.", "DONE"]}
    shell(
        "run", "new/app.py", "--script", shell.write("try.yaml", {"replies": replies}), "--prompts", "--out", "out.json"
    )
    prompts = [each.prompt for each in shell.saved()[0].events if each.kind == "model_call"]
    assert ["2 kg" in each for each in prompts] == [False, True, False, True, False]


@pytest.mark.needs("autogen")
def test_a_chat_stays_a_plain_round_robin_with_its_tool(shell):
    done, code = port(shell, CHAT, "autogen")
    assert done.code == 0, done
    assert 'TextMentionTermination("DONE", sources=["boss"])' in code and "BaseChatAgent" not in code
    assert 'return "2 kg"' in (shell.folder / "new/tools.py").read_text()


@pytest.mark.needs("langgraph")
def test_what_the_tries_cannot_tell_from_the_real_thing_is_a_todo(shell):
    key = "sk-" + "a1B2" * 10
    gate = ('== "GOOD":', '== "GOOD" or sum(map(ord, verdict)) % 100_003 == 7:')
    looked_up = (
        '"You are the mailer.", draft',
        '"You are the mailer. " + open("rates.csv").read(), draft, tools=[{"type": "web_search"}]',
    )
    shell.write("rates.csv", "Parcels cost seven euros today.")
    done, code = port(shell, changed(ON_SDK, gate, looked_up, ("Be brief.", f"Use {key}.")), "langgraph")
    assert "copied as it was: Parcels cost seven" in done.out and "tools.py: TODO: " in done.out, done
    assert done.code == 1 and "TODO: carry over the condition at old.py:20" in done.out
    assert "map(ord" in code and "the prompt has a secret" in code
    assert not any(key in text for text in (done.out, *(path.read_text() for path in shell.folder.glob("new/*.*"))))


@pytest.mark.needs("langgraph")
def test_no_file_is_overwritten(shell):
    shell.write("old.py", SLICE)
    kept = shell.write("new/script.yaml", "mine")
    done = shell("port", "--from", "old.py", "--to", "langgraph", "new")
    assert done.code == 2 and "script.yaml exists" in done.err and list(kept.parent.iterdir()) == [kept]
