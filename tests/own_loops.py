"""A hand-written tool loop, and a turn to run it in, with no framework."""

import json
from contextlib import contextmanager

import httpx

import rolecall
from rolecall._internal import kit

URL = "http://127.0.0.1:9/v1"
_client = httpx.Client()


@contextmanager
def turn(role="clerk"):
    with kit.TurnSpan(kit.current(), "none", None, kit.Caller(role)) as span:
        with span.scope.entered():
            yield
        span.reply(rolecall.run.Message(sender=role, content="Done."))


@contextmanager
def in_a_turn(*replies, tools=None, **options):
    script = {"replies": {"clerk": list(replies)}, "tools": tools or {}} if replies else None
    with rolecall.capture(script=script, **options) as recorder, turn():
        yield recorder


def ask(messages, schemas, url=URL, **more):
    offered = [{"type": "function", "function": {"name": name, "parameters": each}} for name, each in schemas.items()]
    body = {"model": "m", "messages": messages, "tools": offered, **more}
    return _client.post(f"{url}/chat/completions", json=body).raise_for_status().json()["choices"][0]["message"]


def loop(functions, schema=None, url=URL):
    """Returns what the functions returned."""
    messages, returned = [{"role": "user", "content": "Go."}], []
    while (reply := ask(messages, dict.fromkeys(functions, schema), url)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            returned.append(functions[call["function"]["name"]](**json.loads(call["function"]["arguments"])))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": str(returned[-1])})
    return returned
