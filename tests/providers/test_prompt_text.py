"""A prompt is all the text that the model gets, and a rule about one that we see only in part is unproven."""

import base64

import pytest
from clients import chat, converse, gemini, messages, ollama, responses
from sdks import HI

import rolecall
from support import codes, events, server

KEY, PDF = 'the "ANSWER" KEY', b"%PDF-1.7 ..."
NEVER = {"rules": [{"never": {"prompt": "system", "contains": KEY}}]}
SCHEMA = {"type": "object", "properties": {"grade": {"type": "string", "description": KEY}}}
NOTE = {"note": KEY}
NOTE_TEXT = r'{"note": "the \"ANSWER\" KEY"}'


def data_url(media_type, data):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def user(*parts):
    return [{"role": "user", "content": list(parts)}]


def after(*parts):
    return [*HI, {"role": "assistant", "content": list(parts)}, *HI]


def gemini_parts(*parts):
    return gemini(contents=[{"role": "user", "parts": list(parts)}])


def document(source, **more):
    return user({"type": "document", "source": source, **more})


def run_of(ask, **options):
    with rolecall.capture(script={"default": "ok"}, prompts=True, whole=True, **options) as recorder:
        recorder.message("a", "Go.")
        ask()
        recorder.stop()
    return recorder


TEXT = {"type": "text", "media_type": "text/plain", "data": "x"}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": NOTE_TEXT}}
SEEN = {
    "chat: arguments": lambda: chat(
        messages=[{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "c", "content": "ok"}]
    ),
    "chat: refusal": lambda: chat(messages=[{"role": "assistant", "refusal": KEY}, *HI]),
    "chat: a new field": lambda: chat(messages=[HI[0] | {"briefing": KEY}]),
    "chat: prediction": lambda: chat(prediction={"type": "content", "content": KEY}),
    "chat: tool": lambda: chat(tools=[{"type": "function", "function": {"name": "f", "description": KEY}}]),
    "chat: schema": lambda: chat(
        response_format={"type": "json_schema", "json_schema": {"name": "o", "schema": SCHEMA}}
    ),
    "responses: file": lambda: responses(
        input=user({"type": "input_file", "filename": "a.txt", "file_data": data_url("text/plain", KEY.encode())})
    ),
    "responses: summary": lambda: responses(
        input=[{"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": KEY}]}]
    ),
    "responses: shell": lambda: responses(
        input=[{"type": "shell_call_output", "call_id": "c", "output": [{"stdout": KEY, "stderr": ""}]}]
    ),
    "anthropic: arguments": lambda: messages(
        messages=[
            {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "f", "input": NOTE}]},
            *user({"type": "tool_result", "tool_use_id": "t", "content": "ok"}),
        ]
    ),
    "anthropic: document": lambda: messages(messages=document(TEXT | {"data": KEY})),
    "anthropic: context": lambda: messages(messages=document(TEXT, context=KEY)),
    "anthropic: thinking": lambda: messages(messages=after({"type": "thinking", "thinking": KEY, "signature": "s"})),
    "anthropic: tool": lambda: messages(tools=[{"name": "f", "input_schema": SCHEMA}]),
    "gemini: file": lambda: gemini_parts({"inline_data": {"mime_type": "text/csv", "data": KEY.encode() + b"???>>>"}}),
    "gemini: code": lambda: gemini_parts({"code_execution_result": {"outcome": "OUTCOME_OK", "output": KEY}}),
    "gemini: schema": lambda: gemini(response_json_schema=SCHEMA),
    "converse: guarded": lambda: converse(messages=user({"guardContent": {"text": {"text": KEY}}})),
    "converse: document": lambda: converse(
        messages=user({"document": {"format": "txt", "name": "a", "source": {"bytes": KEY.encode()}}})
    ),
    "converse: variables": lambda: converse(promptVariables={"name": {"text": KEY}}),
    "ollama: thinking": lambda: ollama().chat("m", [{"role": "assistant", "thinking": KEY}, *HI]),
    "ollama: suffix": lambda: ollama().generate("m", "hi", suffix=KEY),
    "ollama: template": lambda: ollama().generate("m", "hi", template=KEY),
}


@pytest.mark.parametrize("name", SEEN)
def test_text_in_any_field_is_in_the_prompt(name):
    assert codes(NEVER, run_of(SEEN[name]).run) == {"rule"}


UNSEEN = {
    "chat: file": lambda: chat(messages=user({"type": "file", "file": {"file_id": "f"}})),
    "chat: PDF": lambda: chat(messages=user({"type": "file", "file": {"file_data": data_url("application/pdf", PDF)}})),
    "chat: a new part": lambda: chat(messages=user({"type": "memory", "id": "m"})),
    "chat: data sources": lambda: chat(extra_body={"data_sources": [{"type": "azure_search"}]}),
    "responses: conversation": lambda: responses(conversation="conv_1"),
    "responses: stored prompt": lambda: responses(prompt={"id": "p"}),
    "responses: reference": lambda: responses(input=[{"type": "item_reference", "id": "msg_1"}]),
    "responses: compaction": lambda: responses(input=[{"type": "compaction", "encrypted_content": "x"}]),
    "responses: search": lambda: responses(input=[{"type": "web_search_call", "id": "w", "status": "completed"}]),
    "responses: URL": lambda: responses(input=user({"type": "input_file", "file_url": "http://127.0.0.1/a"})),
    "anthropic: file": lambda: messages(messages=document({"type": "file", "file_id": "f"})),
    "anthropic: search": lambda: messages(
        messages=after(
            {"type": "web_search_tool_result", "content": [{"type": "web_search_result", "encrypted_content": "x"}]}
        )
    ),
    "gemini: cache": lambda: gemini(cached_content="cachedContents/c"),
    "gemini: file": lambda: gemini_parts({"file_data": {"mime_type": "text/plain", "file_uri": "files/a"}}),
    "converse: stored prompt": lambda: converse(modelId="arn:aws:bedrock:us-east-1:123456789012:prompt/ABCDE12345"),
    "converse: S3": lambda: converse(
        messages=user({"document": {"name": "a", "source": {"s3Location": {"uri": "s3://a/b"}}}})
    ),
    "ollama: context": lambda: ollama().generate("m", "hi", context=[1, 2]),
}


@pytest.mark.parametrize("name", UNSEEN)
def test_text_that_we_cannot_see_leaves_the_rule_unproven(name):
    recorder = run_of(UNSEEN[name])
    assert codes(NEVER, recorder.run) == {"unproven"}
    assert any("Rolecall cannot see" in warning for warning in recorder.warnings)


PNG = b"\x89PNG\0"
WITHOUT_TEXT = {
    "chat: image": lambda: chat(messages=user({"type": "image_url", "image_url": {"url": data_url("image/png", PNG)}})),
    "responses: thoughts": lambda: responses(input=[{"type": "reasoning", "summary": [], "encrypted_content": "x"}]),
    "responses: an MCP server's token": lambda: responses(
        input=[], tools=[{"type": "mcp", "authorization": KEY, "headers": {"name": KEY}}]
    ),
    "anthropic: image": lambda: messages(messages=user({"type": "image", "source": {"type": "file", "file_id": "f"}})),
    "gemini: image": lambda: gemini_parts({"inline_data": {"mime_type": "image/png", "data": PNG}}),
    "converse: image": lambda: converse(messages=user({"image": {"format": "png", "source": {"bytes": PNG}}})),
}


@pytest.mark.parametrize("name", WITHOUT_TEXT)
def test_what_is_no_text_for_the_model_is_left_out(name):
    assert [call.prompt for call in events(run_of(WITHOUT_TEXT[name]).run, "model_call")] == [""]


def test_an_item_that_the_capture_saw_is_in_a_prompt_that_refers_to_it():
    recorder = run_of(lambda: responses(input=[*HI, {"type": "item_reference", "id": responses().output[0].id}]))
    assert events(recorder.run, "model_call")[-1].prompt == "hi\nok"


def test_a_response_to_a_prompt_that_was_seen_in_part_is_not_known_later():
    recorder = run_of(lambda: responses(previous_response_id=responses(prompt={"id": "p"}).id))
    assert [call.prompt for call in events(recorder.run, "model_call")] == [None, None]


def test_ollamas_context_stands_for_the_text_that_made_it():
    answer = {"response": "Two.", "done": True, "context": [7, 8]}
    with server(lambda *_: answer) as (url, _), rolecall.capture(live=True, prompts=True) as recorder:
        client = ollama(url)
        client.generate("m", "Three?", context=client.generate("m", "One?").context)
    assert events(recorder.run, "model_call")[-1].prompt == "One?\nTwo.\nThree?"


def test_the_guard_judges_the_part_of_a_prompt_that_it_sees():
    with server(lambda *_: {"output": []}) as (url, received), pytest.raises(rolecall.Blocked):
        with rolecall.capture(live=True, contract=NEVER, guard=True, whole=True) as recorder:
            recorder.message("a", "Go.")
            with recorder._open().scope.entered(), pytest.raises(Exception, match="Rolecall stopped the run"):
                responses(url, prompt={"id": "p", "variables": {"notes": KEY}})
    assert received == []
