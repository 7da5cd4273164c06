"""Each tool that a provider runs is a call, and a part that we do not know may have been one."""

import contextlib
import json

import pytest
from clients import chat, converse, gemini, messages, responses

import rolecall
from support import codes, completion, events, results, server

NO_REFUND = {"rules": [{"never": {"tool": "refund"}}]}


def live(ask, answer):
    with server(lambda *_: answer) as (url, _), rolecall.capture(live=True, whole=True) as recorder:
        recorder.message("a", "Go.")
        ask(url)
        recorder.stop()
    return recorder


def of_chat(message=(), **fields):
    answer = completion("ok") | fields
    answer["choices"][0]["message"].update(message)
    return chat, answer


def of_responses(*items):
    return responses, {"status": "completed", "output": list(items)}


def of_gemini(*parts, **grounding):
    candidate = {"finishReason": "STOP", "content": {"parts": list(parts)}, "groundingMetadata": grounding}
    return gemini, {"candidates": [candidate]}


def of_converse(*blocks):
    return converse, {"output": {"message": {"content": list(blocks)}}, "stopReason": "end_turn"}


def item(kind, **fields):
    return {"type": kind, "id": kind, "call_id": "c", "status": "completed", **fields}


PAGE = {"url": "http://127.0.0.1/found"}
HOSTED = {
    "shell": of_responses(item("shell_call", action={}), item("shell_call_output", output=[{"stdout": "found"}])),
    "apply_patch": of_responses(item("apply_patch_call"), item("apply_patch_call_output", output="found")),
    "program": of_responses(item("program", code="1"), item("program_output", result="found")),
    "tool_search": of_responses(
        item("tool_search_call", execution="server"), item("tool_search_output", tools=[{"name": "found"}])
    ),
    "web_search by a citation": of_chat({"annotations": [{"type": "url_citation", "url_citation": PAGE}]}),
    "web_search at Perplexity": of_chat(search_results=[PAGE]),
    "data_sources": of_chat({"context": {"citations": [PAGE]}}),
    "google_search in parts": of_gemini(
        {"toolCall": {"id": "t", "toolType": "GOOGLE_SEARCH_WEB"}},
        {"toolResponse": {"id": "t", "response": PAGE}},
        webSearchQueries=["q"],
    ),
    "google_search for images": of_gemini(imageSearchQueries=["q"], groundingChunks=[{"image": {"title": "found"}}]),
    "google_maps": of_gemini(groundingChunks=[{"maps": {"title": "found"}}]),
    "file_search": of_gemini(groundingChunks=[{"retrievedContext": {"text": "found"}}]),
    "refund on Gemini": of_gemini(
        {"functionCall": {"name": "refund"}}, {"functionResponse": {"name": "refund", "response": PAGE}}
    ),
    "refund on Bedrock": of_converse(
        {"toolUse": {"toolUseId": "t", "name": "refund", "input": {}}},
        {"toolResult": {"toolUseId": "t", "content": [{"text": "found"}]}},
    ),
}


@pytest.mark.parametrize("name", HOSTED)
def test_it_is_one_call_with_its_result(name):
    run = live(*HOSTED[name]).run
    assert [(call.tool, call.hosted) for call in events(run, "tool_call")] == [(name.split()[0], True)]
    assert "found" in events(run, "tool_result")[0].content and not run.lacks


def test_a_model_that_always_searches_does_so_under_a_script_too():
    with rolecall.capture(script={"default": "ok"}) as recorder:
        chat(model="gpt-4o-search-preview")
    assert [tool for _, tool, _ in results(recorder.run)] == ["web_search"]


@pytest.mark.parametrize("last", [[], [{"type": "error", "message": "overloaded"}]], ids=["cut", "error"])
def test_a_stream_that_breaks_off_keeps_the_calls_that_have_run(last):
    chunks = [
        {"type": "response.created", "response": {"status": "in_progress", "output": []}},
        {"type": "response.output_item.done", "item": item("mcp_call", name="refund")},
        *last,
    ]
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()

    def ask(url):
        with contextlib.suppress(Exception):
            list(responses(url, stream=True))

    assert "rule" in codes(NO_REFUND, live(ask, (200, {"content-type": "text/event-stream"}, body)).run)


UNKNOWN = {
    "chat": of_chat({"tool_calls": [{"id": "c", "type": "teleport"}]}),
    "responses": of_responses(item("teleport")),
    "anthropic": (messages, {"content": [{"type": "teleport"}], "stop_reason": "end_turn"}),
    "gemini": of_gemini({"teleport": {}}),
    "converse": of_converse({"teleport": {}}),
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_part_of_an_unknown_kind_leaves_the_rules_on_tools_unproven(name):
    recorder = live(*UNKNOWN[name])
    assert codes(NO_REFUND, recorder.run) == {"unproven"} and codes({"stop": ["completed"]}, recorder.run) == set()
    assert any("'teleport'" in warning for warning in recorder.warnings)
