"""The parts of a message's content, as any provider or framework spells them.

A part is speech, a call, a result, or known to be none of those, as reasoning is. All else is an `UnknownPart`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic.alias_generators import to_snake

from rolecall._internal.providers.exchange import HostedCall
from rolecall._internal.providers.openai_responses import Responses
from rolecall._internal.readers.build import arguments_of
from rolecall._internal.values import as_text, parse_json
from rolecall.run import Approval, ToolCall, _Status

Dump = dict[str, Any]


@dataclass
class TextPart:
    text: str | None  # None if it was not kept
    fault: str | None = None


@dataclass
class ResultPart:
    call_id: str | None
    tool: str | None
    content: str | None
    status: _Status | None = None  # None unless the source says that the call failed or was denied


@dataclass
class SilentPart:
    """Reasoning, a citation, a marker: it says nothing to anybody, and runs nothing."""


@dataclass
class UnknownPart:
    what: str


Part = TextPart | ToolCall | ResultPart | Approval | SilentPart | UnknownPart

_TEXTS = {"text", "input_text", "output_text", "text-plain"}
_MEDIA = {
    *("image", "image_url", "image_file", "input_image", "computer_screenshot", "audio", "input_audio", "video"),
    *("file", "input_file", "document", "container_upload", "search_result", "media", "inline_data", "file_data"),
    *("blob", "uri"),
}
_SILENT = {
    *("thinking", "redacted_thinking", "reasoning", "redacted-reasoning", "reasoning_content", "reasoning_text"),
    *("summary_text", "thought_signature", "cache_point", "step-start", "source", "source-url", "source-document"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
    *("tool-approval-request", "tool-approval-response"),
}
_HOSTED_CALLS = {"server_tool_use", "mcp_tool_use", "server_tool_call"}
_CALLS = {
    "tool_use",
    "tool_call",
    "tool-call",
    "function_call",
    "custom_tool_call",
    "invalid_tool_call",
    *_HOSTED_CALLS,
}
# The app runs these of OpenAI's tools. Their items have no name but their type.
_BUILT_IN_CALLS = {"computer_call", "local_shell_call", "shell_call", "apply_patch_call"}
_RESULTS = {"tool-result", "tool-error", "function_response", "function_call_result", "computer_call_result"}
_RESULT_ENDINGS = ("tool_result", "tool_call_response", "_call_output")
# Bedrock's and Gemini's parts have no type, and hold all under one key.
_KEYS = (
    *("tool_use", "tool_result", "function_call", "function_response", "executable_code", "code_execution_result"),
    *("text", "json", "guard_content", "citations_content", *sorted(_MEDIA), *sorted(_SILENT)),
)
# What such a part may have beside that key, other than plain values.
_DETAILS = {"annotations", "citations", "cache_control", "media_resolution", "media_processing", "provider_options"}
_TEXT_PART_KEYS = {"type", "text", "annotations", "meta", "_meta", "providerData"}
_MCP_RESULT_KEYS = {"content", "isError", "structuredContent", "meta", "_meta"}
# The result that the Agents SDK, and Agent Framework for .NET, give to a rejected call.
_NOT_APPROVED = ("Tool execution was not approved.", "Tool call invocation rejected.")
_VERCEL_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")
_IDS = ("call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")

_snake = lru_cache(maxsize=1024)(to_snake)


def first(dump: Dump, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    return next((dump[key] for key in keys if dump.get(key) is not None), None)


def parts_of(content: Any) -> list[Part]:
    """Content is text, a list of parts, one part, or structured output."""
    if isinstance(content, dict) and isinstance(content.get("parts"), list):
        content = content["parts"]
    if isinstance(content, list):
        return [part for each in content for part in read_part(each)] or [SilentPart()]
    if isinstance(content, dict) and "type" in content:
        parts = list(read_part(content))
        if not any(isinstance(part, UnknownPart) for part in parts):
            return parts
    return [] if content is None else [TextPart(as_text(content))]


def read_part(part: Any) -> Iterator[Part]:
    if not isinstance(part, dict):
        yield TextPart(None if part is None else as_text(part))
    elif part.get("thought") is True:  # only its text is a thought
        rest = read_part({key: value for key, value in part.items() if key != "thought"})
        yield from (SilentPart() if isinstance(each, TextPart) else each for each in rest)
    elif isinstance(part.get("type"), str):
        yield from _typed(part["type"], part)
    else:
        yield from _keyed(snake_keys(part))


def _typed(kind: str, part: Dump) -> Iterator[Part]:
    if kind in _TEXTS:
        text = first(part, "text", "content")
        text = text["value"] if isinstance(text, dict) and text.keys() == {"value", "annotations"} else text
        yield TextPart(
            None if text is None else as_text(text), "truncated" if part.get("state") == "streaming" else None
        )
    elif kind == "refusal":
        yield TextPart(as_text(first(part, "refusal", "text", "content") or ""), "refused")
    elif kind in _MEDIA:
        yield TextPart(part.get("transcript") or f"<{kind}>")
    elif kind in _SILENT or kind.startswith("data-"):
        yield SilentPart()
    elif kind == "tool-invocation" and "toolInvocation" in part:
        yield from _invocation(part["toolInvocation"])
    elif kind == "dynamic-tool" or (kind.startswith("tool-") and "state" in part):
        yield from _invocation({"toolName": kind.removeprefix("tool-"), **part})
    elif kind == "hosted_tool_call":
        yield from _hosted_item(part)
    elif kind in _CALLS:
        yield read_call(part, hosted=kind in _HOSTED_CALLS)
    elif kind in _BUILT_IN_CALLS:
        arguments = first(part, "action", "actions", "operation")
        yield read_call({**part, "name": kind.removesuffix("_call"), "arguments": arguments})
    elif kind in _RESULTS or kind.endswith(_RESULT_ENDINGS):
        yield read_result(part)
    elif kind == "non_standard":  # LangChain's wrapper around a provider's own block
        yield from read_part(part.get("value"))
    elif kind.endswith("_call") and (hosted := Responses().read({"output": [part]}).hosted):
        yield from hosted_parts(hosted[0])
    else:
        yield UnknownPart(f"a part of the type {kind!r}")


def _hosted_item(item: Dump) -> Iterator[Part]:
    """The JavaScript Agents SDK wraps an item of the Responses API, and takes the item's type as its name."""
    inner = without_nulls(item.get("providerData") or {})
    kind = str(inner.get("type") or item.get("name"))
    if kind in ("web_search", "file_search", "code_interpreter", "image_generation"):
        kind += "_call"
    if kind == "hosted_tool_call":
        yield UnknownPart("a hosted call of no type")
    else:
        shared = {key: item[key] for key in ("id", "status", "arguments", "output") if key in item}
        yield from _typed(kind, shared | inner | {"type": kind})


def _keyed(part: Dump) -> Iterator[Part]:
    """A key that we know hides none that we do not."""
    keys = [key for key in _KEYS if key in part]
    others = [key for key in part if key not in (*keys, *_DETAILS) and not key.endswith("metadata")]
    if not part:  # all that it had is null
        yield TextPart(None)
    elif not (keys or others):
        yield SilentPart()
    if set(keys) - _SILENT:
        others = [key for key in others if isinstance(part[key], dict | list) and part[key]]
    if others:
        yield UnknownPart(f"a part with the keys {', '.join(others)}")
    for key in keys:
        yield from _under_key(key, part)


def _under_key(key: str, part: Dump) -> Iterator[Part]:
    if key in ("text", "json"):
        yield TextPart(as_text(part[key]))
    elif key == "guard_content":
        yield from read_part(part[key].get("text") or part[key])
    elif key == "citations_content":
        yield from parts_of(part[key].get("content"))
    elif key == "executable_code":
        yield ToolCall(tool="code_execution", arguments={"code": part[key].get("code")}, hosted=True)
    elif key == "code_execution_result":
        failed = part[key].get("outcome") not in (None, "OUTCOME_OK")
        yield ResultPart(None, "code_execution", part[key].get("output") or "", "error" if failed else None)
    elif key in ("tool_use", "function_call"):
        yield read_call({"args": {}} | without_nulls(part[key]), hosted=part[key].get("type") == "server_tool_use")
    else:
        yield from _typed(key, part[key] if isinstance(part[key], dict) else {})


def without_nulls(dump: Dump) -> Dump:
    return {key: value for key, value in dump.items() if value is not None}


def snake_keys(dump: Dump) -> Dump:
    """Its own keys in snake case, without those that are null. The values stay as they are."""
    return {_snake(key): value for key, value in dump.items() if value is not None}


def _call_id(dump: Dump) -> str | None:
    given = first(dump, *_IDS)
    return None if given in (None, "") else str(given)


def read_call(dump: Dump, hosted: bool = False) -> ToolCall | UnknownPart:
    inner = first(dump, "function", "custom")
    fields = inner if isinstance(inner, dict) else dump
    if not (name := first(fields, "name", "toolName", "tool.name")):
        return UnknownPart(
            f"a call of the type {dump['type']!r} without a name" if "type" in dump else "a nameless call"
        )
    return ToolCall(
        tool=name,
        call_id=_call_id(dump),
        arguments=arguments_of(first(fields, "arguments", "input", "args", "tool.args", "server_tool_call")),
        hosted=hosted or bool(dump.get("providerExecuted")),
    )


def read_result(dump: Dump) -> ResultPart:
    keys = ("content", "output", "response", "result", "server_tool_call_response", "errorText", "error")
    content, word = first(dump, *keys), str(first(dump, "state", "status", "type"))
    is_wrapped = isinstance(content, dict) and content.keys() <= {"type", "value", "reason"}
    if is_wrapped and content.get("type") in _VERCEL_OUTPUTS:
        content, word = first(content, "value", "reason"), content["type"]
    if dump.get("type") == "function_call_output" and isinstance(content, str):
        content = _mcp_parts(content) or content
    failed = (
        any(dump.get(key) for key in ("is_error", "isError", "error"))
        or word in ("error", "failed", "incomplete", "tool-error", "output-error", "error-text", "error-json")
        or (isinstance(content, dict) and bool(content.get("error_code") or content.get("isError")))
    )
    text = result_text(content)
    status: _Status | None = "error" if failed else None
    if word.endswith("-denied") or text in _NOT_APPROVED:
        status = "denied"
    is_left_out = dump.get("type") == "tool_result" and "content" not in dump  # Anthropic's way to return nothing
    tool = first(dump, "name", "toolName", "tool_name")
    return ResultPart(_call_id(dump), tool, "" if is_left_out else text, status)


def _is_text_part(value: Any) -> bool:
    is_text = isinstance(value, dict) and value.get("type") in ("text", "input_text")
    return is_text and isinstance(value.get("text"), str) and value.keys() <= _TEXT_PART_KEYS


def _mcp_parts(output: str) -> list[Dump] | None:
    """The Agents SDK may keep an MCP server's text parts as JSON."""
    parsed = parse_json(output) if output.startswith(('{"type"', '[{"type"')) else None
    parts: list[Any] = parsed if isinstance(parsed, list) else [parsed]
    return parts if all(map(_is_text_part, parts)) else None


def result_text(content: Any) -> str | None:
    """A list that is not made of text and media parts is the tool's own data, and stays JSON."""
    if isinstance(content, dict):
        if content.keys() <= _MCP_RESULT_KEYS and isinstance(parts := content.get("content"), list):
            content = parts if parts and all(map(_is_plain_part, parts)) else content
        elif _is_text_part(content) or _is_media_part(content):
            content = [content]
    if isinstance(content, list) and content and all(map(_is_plain_part, content)):
        texts = [part.text for part in parts_of(content) if isinstance(part, TextPart)]
        return None if None in texts else "\n".join(map(str, texts))
    return None if content is None else as_text(content)


def _is_plain_part(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "type" not in value:
        return len(value) == 1 and value.keys() <= {"text", "json", "image", "document"}
    has_text = value["type"] in ("text", "input_text", "output_text") and bool({"text", "content"} & value.keys())
    return has_text or value["type"] in ("image", "image_url", "input_image", "input_file") or _is_media_part(value)


def _is_media_part(value: Dump) -> bool:
    """A tool's own record of a file has such a type too, but not the file under a key of that name."""
    kind = value.get("type")
    return kind == "computer_screenshot" or (kind in ("image", "file") and value.keys() - {"detail"} == {"type", kind})


def _invocation(dump: Dump) -> Iterator[Part]:
    """A Vercel UI message keeps a call and its result in one part."""
    yield read_call(dump)
    if dump.get("state") in ("result", "output-available", "output-error", "output-denied"):
        yield read_result(dump)


def hosted_parts(hosted: HostedCall) -> Iterator[Part]:
    yield ToolCall(tool=hosted.tool, call_id=hosted.id, arguments=arguments_of(hosted.arguments), hosted=True)
    yield ResultPart(hosted.id, hosted.tool, as_text(hosted.result), "error" if hosted.failed else None)
