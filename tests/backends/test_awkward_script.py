"""A script that is as awkward as a provider: forced tools, results that later replies need, and bad requests."""

import json

import httpx
import pytest

import rolecall
from support import events, faults

URL = "http://127.0.0.1:9"
HI = {"role": "user", "content": "hi"}


def post(path, **body):
    return httpx.post(URL + path, json={"model": "m"} | body).json()


def tool(name, *keys):
    schema = {"type": "object", "properties": {key: {} for key in keys}, "required": list(keys)}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


@pytest.mark.parametrize(
    "choice, called", [({"type": "function", "function": {"name": "other"}}, "other"), ("required", "Plan")]
)
def test_json_answers_the_tool_that_is_forced(choice, called):
    tools = [tool("look", "q"), tool("Plan", "ship"), tool("other", "x")]
    with rolecall.capture(script={"default": {"json": {"ship": True}}}):
        reply = post("/chat/completions", messages=[HI], tools=tools, tool_choice=choice)
    assert reply["choices"][0]["message"]["tool_calls"][0]["function"] == {
        "name": called,
        "arguments": '{"ship": true}',
    }


def answer_after_a_result(reply):
    with rolecall.capture(script={"default": reply}) as recorder:
        for number in (1, 7):
            recorder.tool_call("make_folder")
            recorder.tool_result("make_folder", {"ids": [number]})
        return post("/chat/completions", messages=[HI])["choices"][0]["message"]


def test_a_reply_can_use_a_tools_latest_result():
    arguments = {"folder": {"$result": "make_folder", "path": "ids.0"}, "all": [{"$result": "make_folder"}]}
    (call,) = answer_after_a_result({"call": {"add_note": arguments}})["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"folder": 7, "all": ['{"ids": [7]}']}


@pytest.mark.parametrize(
    "reference, words",
    [
        ({"$result": "make_foldr"}, "has given none.*make_folder"),
        ({"$result": "make_folder", "path": "id"}, "not JSON with id in it"),
        ({"$result": "make_folder", "pth": "id"}, "perhaps a path"),
        ({"$reslt": "make_folder"}, r"did you mean .\$result"),
    ],
)
def test_a_result_that_is_not_there_is_an_error(reference, words):
    with pytest.raises(rolecall.RolecallError, match=words):
        answer_after_a_result({"json": {"folder": reference}})


def said(role, key, *parts):
    return {"role": role, key: list(parts)}


# A path, the key of the history, a tool call and its result.
HISTORIES = {
    "chat": (
        "/chat/completions",
        "messages",
        {"role": "assistant", "tool_calls": [{"id": "c1"}]},
        {"role": "tool", "tool_call_id": "c1"},
    ),
    "responses": (
        "/responses",
        "input",
        {"type": "function_call", "call_id": "c1"},
        {"type": "function_call_output", "call_id": "c1"},
    ),
    "anthropic": (
        "/v1/messages",
        "messages",
        said("assistant", "content", {"type": "tool_use", "id": "c1"}),
        said("user", "content", {"type": "tool_result", "tool_use_id": "c1"}),
    ),
    "gemini": (
        "/models/m:generateContent",
        "contents",
        said("model", "parts", {"functionCall": {"name": "look"}}),
        said("user", "parts", {"functionResponse": {"name": "look"}}),
    ),
    "converse": (
        "/model/m/converse",
        "messages",
        said("assistant", "content", {"toolUse": {"toolUseId": "c1"}}),
        said("user", "content", {"toolResult": {"toolUseId": "c1"}}),
    ),
}


@pytest.mark.parametrize("path, key, call, result", HISTORIES.values(), ids=HISTORIES)
def test_a_request_that_a_provider_would_turn_down_is_a_fault(path, key, call, result):
    with rolecall.capture(script={"default": "ok"}) as recorder:
        for history in ([call, result], [call], [result]):
            post(path, **{key: history}, toolConfig={"tools": []})
    assert [event.fault for event in events(recorder.run, "model_call")] == [None, "failed", "failed"]
    assert "has no result" in recorder.warnings[0]


def test_one_that_only_some_providers_would_is_a_warning():
    with rolecall.capture(script={"default": "ok"}) as recorder:
        post("/chat/completions", messages=[HI | {"name": "Risk Reviewer"}])
    assert not faults(recorder.run) and "'Risk Reviewer'" in recorder.warnings[0]
