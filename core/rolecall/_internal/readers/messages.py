"""A message of a history, a prompt or a reply, brought into one shape from any provider's or framework's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic.alias_generators import to_camel

from rolecall._internal.providers.anthropic import Messages
from rolecall._internal.providers.api import Api
from rolecall._internal.providers.bedrock import Converse
from rolecall._internal.providers.endings import fault_of
from rolecall._internal.providers.gemini import GenerateContent
from rolecall._internal.providers.openai_chat import ChatCompletions
from rolecall._internal.providers.openai_responses import Responses
from rolecall._internal.readers.parts import (
    Dump,
    Part,
    ResultPart,
    TextPart,
    UnknownPart,
    first,
    hosted_parts,
    parts_of,
    read_call,
    read_part,
    read_result,
)
from rolecall.run import ModelCall, ToolCall

LANGCHAIN_TYPES = ("human", "ai", "tool", "function", "system", "chat", "remove")
_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer", "remove"), "system"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
}
_BODIES = {"content", "parts", "tool_calls", "function_call", "refusal"}
# How the Agents SDK starts the summary that `nest_handoff_history` puts in the place of the items.
_FOLDED_HISTORY = "For context, here is the conversation so far between the user and the previous agent:"
_ENDINGS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "status")


@dataclass
class ChatEntry:
    role: str  # user, assistant, system or tool
    parts: list[Part]
    name: str | None = None
    endings: list[str] = field(default_factory=list)  # the provider's words for why it ended
    model_call: ModelCall | None = None
    recipient: str = "team"
    at: datetime | None = None

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def asks(self) -> bool:
        """Whether it waits for the app to run a tool."""
        return any(not call.hosted for call in self.calls)

    @property
    def text(self) -> str | None:
        """None if it was not kept. A message that holds only reasoning is blank."""
        texts = [part.text for part in self.parts if isinstance(part, TextPart)]
        is_unread = not texts and any(isinstance(part, UnknownPart) for part in self.parts)
        return None if is_unread or not self.parts or None in texts else "\n".join(map(str, texts))

    @property
    def fault(self) -> str | None:
        of_parts = (part.fault for part in self.parts if isinstance(part, TextPart) and part.fault)
        return next(of_parts, None) or fault_of(self.endings)


def langchain_fields(value: Any) -> Dump | None:
    """A message from LangChain's `model_dump`, `messages_to_dict` or `dumpd`, in the first of those forms."""
    if not isinstance(value, dict) or "source" in value:
        return None
    if "lc" in value and isinstance(value.get("id"), list) and value["id"]:
        name, fields = str(value["id"][-1]), value.get("kwargs")
    else:
        name, fields = str(value.get("type")), value if "content" in value else value.get("data")
    kind = name.removesuffix("Chunk").removesuffix("Message").lower()
    if kind not in LANGCHAIN_TYPES or not isinstance(fields, dict) or "content" not in fields:
        return None
    return {**fields, "type": kind, "is_chunk": name.endswith("Chunk") or bool(fields.get("is_chunk"))}


def is_message(value: Any) -> bool:
    """A message with a role, a Responses item that is a call or its result, or a provider's whole reply."""
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("role"), str) and _BODIES & value.keys():
        return True
    return is_tool_item(value) or _reply_api(value) is not None


def is_tool_item(value: Any) -> bool:
    """A call or a result of the Responses API, or of OpenAI's Agents SDK."""
    has_id = isinstance(value, dict) and bool({"call_id", "callId"} & value.keys())
    return has_id and str(value.get("type")).endswith(("_call", "_call_output", "_call_result"))


def _is_item(value: Dump) -> bool:
    """Whether it is no message, though it has a role: its type says that it is a call, or it has no content."""
    if not isinstance(kind := value.get("type"), str) or kind == "message" or _ROLES.get(value["role"]) == "tool":
        return False
    if value.get("tool_calls") or value.get("function_call") or value.get("parts"):
        return False
    return not _BODIES & value.keys() or kind.endswith(("_call", "-call", "_call_output", "_use"))


def entries(value: Any) -> list[ChatEntry]:
    """Most values are one entry. A provider's reply is one for each choice."""
    if not isinstance(value, dict):
        raise ValueError(f"a message must be an object, and one is {value!r:.40}")
    if api := _reply_api(value):
        return _reply(api, value)
    if fields := langchain_fields(value):
        return [_message(fields.get("role") or fields["type"], fields)]
    if isinstance(value.get("role"), str) and not _is_item(value):
        return [_message(value["role"], value)]
    if isinstance(value.get("name"), str) and "type" not in value and _BODIES & value.keys():
        return [_message("assistant", value)]
    parts = list(read_part(value))  # an item of the Responses API
    if any(isinstance(part, TextPart) for part in parts):
        parts = [UnknownPart("text without a role")]
    return [ChatEntry("assistant" if any(isinstance(part, ToolCall) for part in parts) else "tool", parts)]


def _message(stated_role: str, dump: Dump) -> ChatEntry:
    role, name = _ROLES.get(stated_role.strip().lower()), first(dump, "name", "sender") or None
    if role is None or (role == "assistant" and not stated_role.islower()):  # the role is the speaker's name
        role, name = "assistant", name or stated_role
    if dump.get("tool_responses"):  # AG2 joins their texts as the content
        return ChatEntry("tool", [read_result(each) for each in dump["tool_responses"]])
    if role == "tool":
        return ChatEntry(role, _results(dump))
    extra, about = dump.get("additional_kwargs") or {}, dump.get("response_metadata") or {}
    parts = parts_of(dump.get("parts") or dump.get("content", dump.get("parts")))
    if dump.get("contents") and not parts:
        parts = [UnknownPart("the contents of a message")]
    for source in (dump, extra):
        parts += _beside_content(source)
    parts += _new_calls(parts, dump, extra)
    parts += _grounding(about)
    if role == "assistant" and any(_is_folded_history(part) for part in parts):
        parts = [UnknownPart("earlier turns that a handoff has folded into one message")]
    endings = [each[key] for each in (dump, about) for key in _ENDINGS if isinstance(each.get(key), str)]
    return ChatEntry(role, parts, name, endings if role == "assistant" else [], _langchain_model_call(dump, about))


def _is_folded_history(part: Part) -> bool:
    return isinstance(part, TextPart) and (part.text or "").startswith(_FOLDED_HISTORY)


def _results(dump: Dump) -> list[Part]:
    content = dump.get("parts") or dump.get("content")
    if isinstance(content, list) and not dump.get("tool_call_id"):
        parts = parts_of(content)
        if not all(isinstance(part, TextPart) for part in parts) and not dump.get("name"):
            return parts
        if any(isinstance(part, ResultPart) for part in parts):
            return parts
    return [read_result({**dump, "content": content})]


def _beside_content(source: Dump) -> Iterator[Part]:
    if source.get("refusal"):
        yield from read_part({"type": "refusal", "refusal": source["refusal"]})
    if isinstance(source.get("audio"), dict):
        yield TextPart(source["audio"].get("transcript"))
    for item in source.get("tool_outputs") or ():  # where older LangChain keeps what the provider ran
        yield from read_part(item)
    if not source.get("parts"):
        for each in source.get("toolInvocations") or ():
            yield from read_part({"type": "tool-invocation", "toolInvocation": each})
    if executed := source.get("executed_tools"):
        for hosted in ChatCompletions().read({"choices": [{"message": {"executed_tools": executed}}]}).hosted:
            yield from hosted_parts(hosted)


def _new_calls(parts: list[Part], dump: Dump, extra: Dump) -> Iterator[Part]:
    """The calls that are listed beside the content, but for those that the content has too."""
    listed = [*(first(dump, "tool_calls", "toolCalls") or ()), *(dump.get("invalid_tool_calls") or ())]
    legacy = dump.get("function_call") or extra.get("function_call")
    known = {part.call_id: part for part in parts if isinstance(part, ToolCall) and part.call_id}
    for call in map(read_call, listed or extra.get("tool_calls") or ([legacy] if legacy else ())):
        if isinstance(call, ToolCall) and call.call_id in known:
            known[call.call_id].arguments = call.arguments  # a streamed block's own may be empty
        else:
            yield call


def _camel(value: Any, depth: int = 3) -> Any:
    """Gemini's Python SDK dumps in snake case, with nulls, what its API sends in camel case."""
    if isinstance(value, list):
        return [_camel(each, depth) for each in value]
    if not (isinstance(value, dict) and depth):
        return value
    return {
        to_camel(key) if "_" in key else key: _camel(item, depth - 1) for key, item in value.items() if item is not None
    }


def _grounding(candidate: Dump) -> Iterator[Part]:
    """The searches and page loads that Gemini reports beside its content."""
    keys = ("groundingMetadata", "grounding_metadata", "urlContextMetadata", "url_context_metadata")
    if about := {key: candidate[key] for key in keys if candidate.get(key)}:
        for hosted in GenerateContent().read({"candidates": [_camel(about)]}).hosted:
            yield from hosted_parts(hosted)


def _langchain_model_call(dump: Dump, about: Dump) -> ModelCall | None:
    model, usage = first(about, "model_name", "model"), dump.get("usage_metadata") or about.get("token_usage") or {}
    if not (model or usage):
        return None
    asked, answered = first(usage, "input_tokens", "prompt_tokens"), first(usage, "output_tokens", "completion_tokens")
    return ModelCall(model=model, input_tokens=asked, output_tokens=answered)


def _holds(value: Dump, key: str, *inner: str) -> bool:
    listed = value.get(key)
    return isinstance(listed, list) and any(isinstance(each, dict) and each.keys() & set(inner) for each in listed)


def _reply_api(value: Dump) -> Api | None:
    if _holds(value, "choices", "message"):
        return ChatCompletions()
    if value.get("object") == "response" and isinstance(value.get("output"), list):
        return Responses()
    if _holds(value, "candidates", "finishReason", "finish_reason"):
        return GenerateContent()
    if "stopReason" in value and isinstance(value.get("output"), dict) and "message" in value["output"]:
        return Converse()
    is_anthropic = value.get("type") == "message" and "stop_reason" in value and isinstance(value.get("content"), list)
    return Messages() if is_anthropic and isinstance(value.get("usage"), dict) else None


def _reply(api: Api, payload: Dump) -> list[ChatEntry]:
    if isinstance(api, ChatCompletions):
        found = [_message("assistant", {**choice, **choice["message"]}) for choice in payload["choices"]]
    elif isinstance(api, GenerateContent):
        payload = _camel(payload)
        found = [_message("assistant", candidate) for candidate in payload["candidates"]]
        for entry, candidate in zip(found, payload["candidates"], strict=True):
            entry.parts += _grounding(candidate)
    elif isinstance(api, Responses):
        parts = [part for item in payload["output"] for entry in entries(item) for part in entry.parts]
        found = [ChatEntry("assistant", parts or parts_of([]))]
    else:
        found = [_message("assistant", payload["output"]["message"] if isinstance(api, Converse) else payload)]
    answer = api.read(payload)
    for entry, ending in zip(found, answer.endings, strict=False):
        if ending:
            entry.endings.append(ending)
    usage = answer.usage
    found[0].model_call = ModelCall(
        model=answer.model, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens
    )
    return found
