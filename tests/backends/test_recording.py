"""Recordings: what they keep, what they refuse, and how they grow."""

import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

import rolecall
from apps import CONTRACT, LOOKUP, desk_source, ledger
from rolecall._internal import kit
from support import FIXTURES, completion, events, provider_settings, served, server

openai = pytest.importorskip("openai")

OLD = "format: 2\nexchanges: []\ncount: 0\n"


def echo(text, url="http://127.0.0.1:9/v1"):
    client = openai.OpenAI(base_url=url, api_key="k")
    return (
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
        .choices[0]
        .message.content
    )


def test_concurrent_calls_replay_rightly_with_their_secrets_put_back(tmp_path):
    texts, path = [f"mail p{n}@example.org" for n in range(8)], tmp_path / "recording.yaml"
    with server(lambda _, body: completion(body["messages"][0]["content"] + "!")) as (url, _):
        with rolecall.capture(live=True, record=path):
            [echo(text, url) for text in texts]
    with rolecall.capture(replay=path), ThreadPoolExecutor(8) as pool:
        assert list(pool.map(echo, texts[::-1])) == [f"{text}!" for text in texts[::-1]]
    assert "@example" not in path.read_text()


def test_a_recording_does_not_replace_a_file_of_another_kind(shell):
    path = shell.write("script.yaml", {"default": "Done."})
    with pytest.raises(rolecall.RolecallError, match="is not a recording"), rolecall.capture(live=True, record=path):
        pass
    assert path.read_text() == "default: Done.\n"


def test_an_interrupted_recording_leaves_the_old_file(shell):
    path = shell.write("recording.yaml", OLD)
    with server(lambda *_: completion("new")) as (url, _), pytest.raises(KeyboardInterrupt):
        with rolecall.capture(live=True, record=path):
            echo("hi", url)
            raise KeyboardInterrupt
    assert [each.read_text() for each in shell.folder.iterdir()] == [OLD]


def test_the_frozen_recording_replays_and_a_damaged_one_is_named_with_its_line(shell):
    path = FIXTURES / "format1/recording.yaml"
    with rolecall.capture(replay=path):
        assert (echo("Mail pat@example.org on day 9."), input()) == ("Mailed pat@example.org.", "yes")
    for damaged in (path.read_text().replace("choices", "chioces"), path.read_text()[:-40]):
        with pytest.raises(rolecall.RolecallError, match=r"damaged.yaml:\d+: "):
            rolecall.capture(replay=shell.write("damaged.yaml", damaged))


def test_a_secret_that_a_replay_cannot_put_back_proves_no_rule(tmp_path):
    path, contract = tmp_path / "recording.yaml", rolecall.Contract.load({"rules": [{"never": {"contains": "@rival"}}]})
    with server(lambda *_: completion("Ask bob@rival.com.")) as (url, _), rolecall.capture(live=True, record=path):
        echo("Whom?", url)
    with rolecall.capture(replay=path) as recorder:
        recorder.message("a", echo("Whom?"))
    assert [finding.code for finding in contract.check(recorder.run).findings] == ["unproven"]


def test_a_recording_masks_a_secret_that_varies_and_spells_out_no_pattern(tmp_path):
    path, options = tmp_path / "recording.yaml", {"contract": {"redact": "Falcon"}, "mask": r"abc\d+"}
    with server(lambda *_: completion("ok")) as (url, _), rolecall.capture(live=True, record=path, **options):
        echo("Falcon, token=abc111", url)
    with rolecall.capture(replay=path, contract=options["contract"]):
        assert echo("Falcon, token=abc222") == "ok"
    assert "Falcon" not in path.read_text()


def test_a_run_that_ends_in_an_error_leaves_the_old_recording(shell):
    path = shell.write("recording.yaml", OLD)
    with rolecall.capture(live=True, record=path) as recorder:
        recorder.stop("error")
    assert path.read_text() == OLD and "not written" in recorder.warnings[0]


def test_a_mask_that_touches_a_secret_from_the_model_does_not_spoil_the_replay(tmp_path):
    path = tmp_path / "recording.yaml"
    with server(lambda *_: completion("Call 415-555-2671")) as (url, _):
        with rolecall.capture(live=True, record=path, mask=r"\b\d{4}\b"):
            echo(echo("Whom?", url), url)
    with rolecall.capture(replay=path):
        assert echo(echo("Whom?")).startswith("Call [redacted-masked-")


def test_a_recording_is_not_replaced_by_one_that_missed_a_call(shell):
    path, body = shell.write("recording.yaml", OLD), json.dumps({"model": "m", "messages": []}).encode()
    with server(lambda *_: {"choices": []}) as (url, received):
        with pytest.raises(rolecall.RolecallError, match="could not be read"), rolecall.capture(live=True, record=path):
            openai.OpenAI(base_url=url, api_key="k").chat.completions.create(model="m", messages=[])
        with pytest.raises(rolecall.RolecallError, match=r"http\.client"), rolecall.capture(live=True, record=path):
            urllib.request.urlopen(f"{url}/chat/completions", body)
    assert path.read_text() == OLD and len(received) == 1


def test_only_what_a_recording_lacks_is_sent(tmp_path):
    path = tmp_path / "recording.yaml"
    with server(lambda _, body: completion(body["messages"][0]["content"] + "!")) as (url, received):
        for texts in ("ab", "bc"):  # the first time, there is no file
            with rolecall.capture(live=True, replay=path, record=path) as topped_up:
                assert [echo(text, url) for text in texts] == [f"{text}!" for text in texts]
    assert [body["messages"][0]["content"] for body in received] == ["a", "b", "c"]
    assert topped_up.warnings == ["system's requests that were sent, since the recording lacks them: 1"]
    with rolecall.capture(replay=path) as recorder:
        assert [echo("c"), echo("b")] == ["c!", "b!"]
    assert recorder.warnings == []


def converse(turns, url="http://127.0.0.1:9/v1"):
    client, messages = openai.OpenAI(base_url=url, api_key="k"), []
    for turn in range(turns):
        messages.append({"role": "user", "content": f"Question {turn}."})
        reply = client.chat.completions.create(model="m", messages=messages).choices[0].message.content
        messages.append({"role": "assistant", "content": reply})
    return messages


def test_a_recording_grows_as_the_run_does(tmp_path):
    path, sizes = tmp_path / "recording.yaml", []
    with server(lambda _, body: completion(f"{len(body['messages'])} " + "word " * 200)) as (url, _):
        for turns in (4, 40):
            with rolecall.capture(live=True, record=path):
                live = converse(turns, url)
            sizes.append(path.stat().st_size)
    with rolecall.capture(replay=path):
        assert converse(40) == live
    assert sizes[1] < 12 * sizes[0]


@pytest.mark.slow
def test_a_replay_can_answer_for_the_tools(shell, framework):
    shell.write("app.py", desk_source(framework))
    shell.write("contract.yaml", CONTRACT)
    failing = {"call": {"refund": {"order": "A1", "amount": -1}}}
    with served({"replies": {"system": [LOOKUP, failing, "No refund.", "Audited."]}}) as url:
        shell.env |= provider_settings(url, "k")
        assert shell("run", "app.py", "--live", "--record", "r.yaml", "--out", "live.json").code == 0
    executed = ledger(shell.folder)
    done = shell("run", "app.py", "--replay", "r.yaml", "--replay-tools", "--out", "out.json")
    assert done.code == 0 and ledger(shell.folder) == [*executed, "shipped"], done
    live, replayed = (
        [(each.tool, each.status, each.content) for each in events(shell.saved(name)[0], "tool_result")]
        for name in ("live.json", "out.json")
    )
    assert live == replayed and [status for _, status, _ in live] == ["ok", "error"]


def look_up_and_answer(url="http://127.0.0.1:9/v1"):
    messages = converse(2, url)
    with kit.TeamSpan(kit.current(), None) as team, kit.ToolSpan(team.scope, "lookup", {"order": "A1"}) as call:
        call.finish("ok", "executed")
    return messages[-1]["content"], call.content


def test_the_frozen_recording_of_format_2_replays_with_its_tool():
    with rolecall.capture(replay=FIXTURES / "format2/recording.yaml", replay_tools=True):
        assert look_up_and_answer() == ("Answer 3.", "paid")


@pytest.mark.parametrize(
    "old, new, words",
    [
        ("extends: 1", "extends: 9", r"r.yaml:\d+: extends must be"),
        ("status: ok", "status: fine", r"r.yaml:\d+: .*a result needs"),
        ("tool: lookup", "tool: other", "r.yaml is stale: it has no result for system's call of lookup"),
        ("format: 2", "format: 4", "r.yaml:1: .*upgrade Rolecall"),
    ],
)
def test_a_damaged_or_stale_recording_is_named(shell, old, new, words):
    path = shell.write("r.yaml", (FIXTURES / "format2/recording.yaml").read_text().replace(old, new))
    with pytest.raises(rolecall.RolecallError, match=words), rolecall.capture(replay=path, replay_tools=True):
        look_up_and_answer()


def test_the_order_of_the_tools_does_not_matter_but_that_of_the_messages_does(tmp_path):
    def ask(tools, texts, url="http://127.0.0.1:9/v1"):
        return openai.OpenAI(base_url=url, api_key="k").chat.completions.create(
            model="m",
            messages=[{"role": "user", "content": text} for text in texts],
            tools=[{"type": "function", "function": {"name": name}} for name in tools],
        )

    with server(lambda *_: completion("Yes.")) as (url, _), rolecall.capture(live=True, record=tmp_path / "r.yaml"):
        ask("ab", "xy", url)
    with rolecall.capture(replay=tmp_path / "r.yaml"):
        assert ask("ba", "xy").choices[0].message.content == "Yes."
    with pytest.raises(rolecall.RolecallError), rolecall.capture(replay=tmp_path / "r.yaml"):
        ask("ab", "yx")
