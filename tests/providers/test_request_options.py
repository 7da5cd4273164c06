"""A script heeds its request's options, and marks a request that a provider would turn down."""

import pytest
from clients import chat, converse, gemini, messages, ollama, responses
from sdks import HI, LOOK, TOOLS

import rolecall
from support import events, faults

LOOKS = {"call": [{"look": {"q": "a"}}, {"look": {"q": "b"}}]}


def scripted(reply="One. Two. Three."):
    return rolecall.capture(script={"replies": {"system": [reply]}})


def stop_on_anthropic(stops):
    reply = messages(stop_sequences=stops)
    assert (reply.stop_reason, reply.stop_sequence) == ("stop_sequence", " Two")
    return reply.content[0].text


def stop_on_converse(stops):
    reply = converse(inferenceConfig={"stopSequences": stops})
    assert reply["stopReason"] == "stop_sequence"
    return reply["output"]["message"]["content"][0]["text"]


STOPS = {
    "chat": lambda stops: chat(stop=stops).choices[0].message.content,
    "chat, one text": lambda stops: chat(stop=stops[1]).choices[0].message.content,
    "chat, streamed": lambda stops: "".join(
        each.choices[0].delta.content or "" for each in chat(stop=stops, stream=True)
    ),
    "anthropic": stop_on_anthropic,
    "gemini": lambda stops: gemini(stop_sequences=stops).text,
    "converse": stop_on_converse,
    "ollama": lambda stops: ollama().chat("m", HI, options={"stop": stops}).message.content,
    "ollama, generate": lambda stops: ollama().generate("m", "hi", options={"stop": stops}).response,
}


@pytest.mark.parametrize("name", STOPS)
def test_a_reply_ends_before_the_first_stop_sequence(name):
    with scripted() as recorder:
        assert STOPS[name](["Three", " Two"]) == "One."
    assert not faults(recorder.run)


CHOICES = {
    "chat": lambda: [each.index for each in chat(n=3, tools=TOOLS).choices],
    "chat, streamed": lambda: sorted({each.choices[0].index for each in chat(n=3, tools=TOOLS, stream=True)}),
    "gemini": lambda: [each.index for each in gemini(candidate_count=3).candidates],
}


@pytest.mark.parametrize("name", CHOICES)
def test_each_choice_is_the_same_reply_and_its_calls_count_once(name):
    with scripted(LOOKS) as recorder:
        assert CHOICES[name]() == [0, 1, 2]
    assert len(events(recorder.run, "tool_call")) == 2


LOGPROBS = {
    "chat": lambda: chat(logprobs=True).choices[0].logprobs.content,
    "responses": lambda: responses(include=["message.output_text.logprobs"]).output[0].content[0].logprobs,
    "gemini": lambda: gemini(response_logprobs=True).candidates[0].logprobs_result.chosen_candidates,
    "ollama": lambda: ollama().chat("m", HI, logprobs=True).logprobs,
}


@pytest.mark.parametrize("name", LOGPROBS)
def test_a_request_for_logprobs_gets_them(name):
    with scripted():
        assert [each.token for each in LOGPROBS[name]()] == ["One.", " Two.", " Three."]


def prefilled(text, **options):
    return messages(messages=[*HI, {"role": "assistant", "content": text}], **options)


def test_json_goes_on_from_its_prefill():
    with scripted({"json": {"score": 9}}) as recorder:
        assert prefilled("{").content[0].text == '"score": 9}'
    assert not faults(recorder.run) and not recorder.warnings


@pytest.mark.parametrize(
    "ask, reply, warning",
    [
        (lambda: chat(max_completion_tokens=2), "One two three.", "limit of 2 tokens"),
        (lambda: gemini(max_output_tokens=2), "One two three.", "limit of 2 tokens"),
        (lambda: chat(tools=TOOLS, parallel_tool_calls=False), LOOKS, "allows one at a time"),
        (lambda: responses(tool_choice="none"), LOOKS, "allows none"),
        (lambda: messages(tool_choice={"type": "none"}), LOOKS, "allows none"),
        (lambda: chat(tools=TOOLS, stop="END"), LOOKS | {"say": "The END."}, "lost its calls"),
    ],
)
def test_a_reply_that_the_request_rules_out_is_a_warning(ask, reply, warning):
    with scripted(reply) as recorder:
        ask()
    assert any(warning in each for each in recorder.warnings)


def chat_tool(name, **options):
    return chat(tools=[{"type": "function", "function": {"name": name}}], **options)


def gemini_tool(name):
    return gemini(tools=[{"function_declarations": [{"name": name}]}])


def converse_prefill(model):
    turns = [{"role": role, "content": [{"text": "So"}]} for role in ("user", "assistant")]
    return converse(modelId=model, messages=turns)


PAUSED = [{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]
REFUSED, DOUBTED, TAKEN = "a real provider would refuse", "some providers would refuse", None
REQUESTS = {
    "chat: a space": (lambda: chat_tool("look up"), REFUSED),
    "chat: too long": (lambda: chat_tool("a" * 65), REFUSED),
    "chat: another host's model": (lambda: chat_tool("look.up", model="llama3"), DOUBTED),
    "chat: five stops": (lambda: chat(stop=list("vwxyz")), REFUSED),
    "responses": (lambda: responses(tools=[{"type": "function", "name": "look.up"}]), REFUSED),
    "anthropic": (lambda: messages(tools=[{"name": "größe", "input_schema": LOOK}]), REFUSED),
    "gemini: a space": (lambda: gemini_tool("look up"), REFUSED),
    "gemini: a dot": (lambda: gemini_tool("shop.look"), TAKEN),
    "converse": (
        lambda: converse(toolConfig={"tools": [{"toolSpec": {"name": "a b", "inputSchema": {"json": LOOK}}}]}),
        REFUSED,
    ),
    "prefill": (lambda: prefilled("So", model="claude-sonnet-4-6"), REFUSED),
    "prefill: a later model": (lambda: prefilled("So", model="claude-opus-5"), REFUSED),
    "prefill: an earlier model": (lambda: prefilled("So", model="claude-opus-4-5-20251101"), TAKEN),
    "prefill: white space": (lambda: prefilled("So "), REFUSED),
    "prefill: thinking": (lambda: prefilled("So", thinking={"type": "enabled", "budget_tokens": 1024}), REFUSED),
    "prefill: a paused turn": (lambda: prefilled(PAUSED, model="claude-sonnet-4-6"), TAKEN),
    "prefill: converse": (lambda: converse_prefill("us.anthropic.claude-opus-4-6-v1"), REFUSED),
    "prefill: a date is no version": (lambda: converse_prefill("anthropic.claude-sonnet-4-20250514-v1:0"), TAKEN),
    "prefill: a gateway": (
        lambda: chat(model="anthropic/claude-sonnet-4.6", messages=[*HI, {"role": "assistant", "content": "So"}]),
        DOUBTED,
    ),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_that_a_provider_would_turn_down_is_marked(name):
    ask, expected = REQUESTS[name]
    with scripted() as recorder:
        ask()
    assert faults(recorder.run) == (["failed"] if expected == REFUSED else [])
    assert [each.partition(" refuse")[0] + " refuse" for each in recorder.warnings] == ([expected] if expected else [])
