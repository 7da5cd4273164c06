"""The messages, arguments and results that a span keeps, wherever its convention puts them."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from rolecall._internal.readers.build import arguments_of, is_cut_short
from rolecall._internal.readers.messages import ChatEntry, entries, is_message, langchain_fields
from rolecall._internal.readers.parts import (
    Dump,
    Part,
    ResultPart,
    TextPart,
    UnknownPart,
    first,
    read_result,
    result_text,
)
from rolecall._internal.readers.span_files import TraceSpan
from rolecall._internal.values import as_text, parse_json, parse_result
from rolecall.run import ToolCall

_WITHHELD = ("__REDACTED__", "[truncated]")  # how OpenInference and Mastra end a text that they did not keep
_PRINTED_ITEM = re.compile(r"Response[A-Z]\w+\(\w+=")
_INPUTS = ("input.value", "langfuse.observation.input")
_OUTPUTS = ("output.value", "langfuse.observation.output")


def kept(value: Any) -> str | None:
    text = None if value is None else as_text(value)
    return None if text is None or text.endswith(_WITHHELD) else text


def data(value: Any) -> Any:
    """An attribute may hold JSON as text."""
    return parse_json(value, value) if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else value


def _numbered(attributes: Dump, prefix: str) -> list[Dump]:
    """The items of a list that is flattened into `prefix.0.…`, `prefix.1.…`."""
    items: dict[int, Dump] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            number, _, rest = key[len(prefix) + 1 :].partition(".")
            if number.isdecimal() and rest:
                items.setdefault(int(number), {})[rest.removeprefix("message.")] = value
    return [items[number] for number in sorted(items)]


def _unflattened(message: Dump, role: str) -> Dump:
    """A message of OpenInference's or OpenLLMetry's, in OpenAI's form."""
    parts = [
        {"type": "text"} | {key.removeprefix("message_content."): value for key, value in part.items()}
        for part in _numbered(message, "contents")
    ]
    calls = [
        {key.rpartition(".")[2]: value for key, value in call.items() if "arguments." not in key}
        for call in _numbered(message, "tool_calls")
    ]
    parts = [part for part in parts if not (calls and part["type"] == "tool_use")]  # a call may be in both lists
    if name := first(message, "function_call_name", "function_call.name"):
        calls.append(
            {"name": name, "arguments": first(message, "function_call_arguments_json", "function_call.arguments")}
        )
    content = first(message, "content", "content.0")
    listed = data(content)  # OpenLLMetry writes a list of parts as JSON
    if isinstance(listed, list) and listed and all(isinstance(each, dict) and "type" in each for each in listed):
        content = listed if any(each["type"] in ("text", "thinking", "tool_use") for each in listed) else content
    elif content is not None:
        content = as_text(content)
    role = message.get("role") or role
    if role == "thinking":
        role, content = "assistant", []
    same = {key: message.get(key) for key in ("tool_call_id", "finish_reason", "refusal")}
    return {"role": role, "content": parts or content, "tool_calls": calls, **same}


def _messages_in(value: Any) -> list[ChatEntry]:
    """The messages in a value. Empty if it has none, or if only the start of it was kept."""
    try:
        return _by_shape(value)
    except (LookupError, TypeError, AttributeError, ValueError):  # an app's own data may look much like a message
        return [ChatEntry("assistant", [UnknownPart("a message of an unknown shape")])]


def _by_shape(value: Any) -> list[ChatEntry]:
    match data(value):
        case {"generations": [*groups]}:  # LangChain's result
            choices = [each for group in groups for each in (group if isinstance(group, list) else [group])]
            return [entry for each in choices for entry in _choice(each | (each.get("generation_info") or {}))]
        case dict() as one if is_message(one) or langchain_fields(one):
            return entries(one)
        case {"content": {"parts": list()}} as response:  # Google's ADK
            return entries({**response, "role": "assistant", "usage_metadata": None})
        case {"message": dict()} as choice:
            return _choice(choice)
        case {"messages": inner} | {"contents": inner} | [list() as inner] | {"update": inner, "goto": _}:
            return _messages_in(inner)
        case [{"update": _, "goto": _}, *_] as commands:  # LangGraph's
            return [entry for each in commands for entry in _messages_in(each)]
        case [*items] if any(is_message(each) or langchain_fields(each) for each in items):
            return [entry for each in items if isinstance(each, dict) for entry in entries(each)]
        case [{"toolName": _} | {"tool.name": _}, *_] as calls:
            return entries({"role": "assistant", "tool_calls": calls})
    return []


def _choice(choice: Dump) -> list[ChatEntry]:
    found = _messages_in(choice.get("message"))
    for entry in found:
        entry.endings += filter(None, [choice.get("finish_reason")])
    return found


def _literal(node: Any) -> Any:
    if isinstance(node, ast.Call):
        return {each.arg: _literal(each.value) for each in node.keywords}
    return [_literal(each) for each in node.elts] if isinstance(node, ast.List) else ast.literal_eval(node)


def _restored(part: Part) -> list[Part]:
    """Undoes what instrumentations do to a text: they withhold it, or print an item of the Responses API as one."""
    if isinstance(part, ToolCall) and kept(part.arguments) is None:
        part.arguments = None
    if not isinstance(part, TextPart):
        return [part]
    if part.text and _PRINTED_ITEM.match(part.text):
        try:  # it is parsed and never evaluated
            return entries(_literal(ast.parse(part.text, mode="eval").body))[0].parts
        except (ValueError, SyntaxError, MemoryError):
            return [UnknownPart(f"a printed {part.text.partition('(')[0]}")]
    return [TextPart(kept(part.text), part.fault)]


def _first_kept(sources: Iterator[list[ChatEntry]]) -> list[ChatEntry]:
    found = next(filter(None, sources), [])
    for entry in found:
        entry.parts = [each for part in entry.parts for each in _restored(part)]
    return found


def _flattened(span: TraceSpan, prefix: str, role: str) -> list[ChatEntry]:
    return [entry for each in _numbered(span.attributes, prefix) for entry in entries(_unflattened(each, role))]


def _events(span: TraceSpan, name: str) -> list[Dump]:
    return [attributes for each, attributes in span.events if each == name]


def _from_event(role: str, value: Any, ending: Any = None) -> list[ChatEntry]:
    content = data(value)
    if is_cut_short(content):
        return []
    message = content if is_message(content) else {"role": role, "content": content}
    return entries({**message, "finish_reason": ending})


def _prompts(span: TraceSpan) -> Iterator[list[ChatEntry]]:
    yield _messages_in(span.get("gen_ai.input.messages"))
    yield _flattened(span, "llm.input_messages", "user")
    yield _flattened(span, "gen_ai.prompt", "user")
    for key in ("gen_ai.prompt", "ai.prompt.messages", "gcp.vertex.agent.llm_request", *_INPUTS):
        yield _messages_in(span.get(key))
    yield [entry for each in _events(span, "gen_ai.user.message") for entry in _from_event("user", each.get("content"))]


def prompt(span: TraceSpan) -> list[ChatEntry]:
    return _first_kept(_prompts(span))


def _replies(span: TraceSpan) -> Iterator[list[ChatEntry]]:
    yield _messages_in(span.get("gen_ai.output.messages"))
    yield _flattened(span, "llm.output_messages", "assistant")
    yield _flattened(span, "gen_ai.completion", "assistant")
    for key in ("gen_ai.completion", "gcp.vertex.agent.llm_response", "gen_ai.output", "ai.response.toolCalls"):
        yield _messages_in(span.get(key))
    if span.get("gen_ai.operation.name") == "call_llm" and (text := span.get("gen_ai.output")):  # any-agent
        yield [] if is_cut_short(text) else [ChatEntry("assistant", [TextPart(as_text(text))])]
    choices = _events(span, "gen_ai.choice")
    yield [
        entry for each in choices for entry in _from_event("assistant", each.get("message"), each.get("finish_reason"))
    ]
    yield from (_messages_in(span.get(key)) for key in _OUTPUTS)


def reply(span: TraceSpan) -> list[ChatEntry]:
    """The messages that a span gave back. Empty if it did not keep them."""
    return _first_kept(_replies(span))


def model_reply(span: TraceSpan) -> list[ChatEntry]:
    """With what only the provider's own payload shows: why it ended, the tools that it ran, and what we do not know."""
    found = reply(span)
    if not found:
        return []
    shown = {call.call_id or call.tool for entry in found for call in entry.calls}
    tools = {call.tool for entry in found for call in entry.calls}
    for raw in _messages_in(span.get(*_OUTPUTS)):
        hidden = [call for call in raw.calls if call.tool not in tools and call.call_id not in shown]
        keys = {call.call_id or call.tool for call in hidden}
        results = [part for part in raw.parts if isinstance(part, ResultPart) and (part.call_id or part.tool) in keys]
        found[-1].parts += [*hidden, *results, *(part for part in raw.parts if isinstance(part, UnknownPart))]
        found[-1].endings += raw.endings
        found[0].model_call = found[0].model_call or raw.model_call
    return found


def plain_output(span: TraceSpan) -> str | None:
    """The text with which a span ended, where it is not kept as a message."""
    if (text := span.get("final_result", "ai.response.text", "ai.response.object")) is not None:
        return kept(text)
    match data(span.get("mastra.agent_run.output", *_OUTPUTS)):
        case {"text": text} if span.get("mastra.agent_run.output"):
            return kept(text)
        case {"raw": str(text), "agent": _}:  # CrewAI's output of a task
            return kept(text)
        case str(text) if span.get("output.mime_type") != "application/json" and not is_cut_short(text):
            return None if text == "None" else kept(text)
    return None  # as JSON, it is a dump of the framework's own result object


def _adk_kept_nothing(span: TraceSpan) -> bool:
    """Google's ADK writes an empty object for content that it was told not to keep."""
    return bool(data(span.get("gcp.vertex.agent.tool_response")) == {})


def tool_arguments(span: TraceSpan) -> Any:
    keys = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "tool_arguments")
    given = span.get(*keys, "gen_ai.tool.args", "traceloop.entity.input", *_INPUTS)
    if given is None:
        given = next((each.get("content") for each in _events(span, "gen_ai.tool.message")), None)
    arguments = None if _adk_kept_nothing(span) else arguments_of(kept(given))
    match arguments:
        case str(text) if text.startswith("{'"):  # as Python prints a dict
            return parse_result(text, text)
        case {"args": [], "kwargs": dict(named)}:
            return named
        case {"args": list(), "kwargs": dict()}:  # without their names, no path leads to them
            return as_text(arguments)
        case {"input": dict(named), **rest} if span.get("langsmith.span.kind") and not rest:
            return named
        case {"input_str": _, "inputs": dict(named)}:  # OpenLLMetry on LangChain
            return named
    return arguments


def tool_output(span: TraceSpan) -> Any:
    keys = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "ai.toolCall.result", "tool_response")
    output = span.get(*keys, "gen_ai.output", "traceloop.entity.output", *_OUTPUTS)
    if output is None:
        return next((result_text(data(each.get("message"))) for each in _events(span, "gen_ai.choice")), None)
    return None if _adk_kept_nothing(span) else output


def tool_message(span: TraceSpan) -> Dump | None:
    """LangChain's tools return a message, which has the call's id and status."""
    output = data(tool_output(span))
    if isinstance(output, dict) and span.get("traceloop.entity.output"):
        output = output.get("output")
    fields = langchain_fields(output) or output
    return fields if isinstance(fields, dict) and {"tool_call_id", "content"} <= fields.keys() else None


def tool_result(span: TraceSpan) -> ResultPart:
    output = tool_output(span)
    result = read_result(message) if (message := tool_message(span)) else ResultPart(None, None, kept(output))
    parsed = data(output)
    is_mcp_error = isinstance(parsed, dict) and True in (parsed.get("isError"), parsed.get("is_error"))
    if span.error or is_mcp_error or span.get("gen_ai.tool.status", "tool.status") == "error":
        result.status, result.content = "error", span.error if result.content is None else result.content
    return result
