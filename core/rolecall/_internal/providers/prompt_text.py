"""Finds all the text in a request's messages, in any provider's format, and notes text that cannot be seen.

Every string counts unless it is known to be structure or an image, so the text of a new field is never missed.
"""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.values import parse_json


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Keys, by what is under them.
_STRUCTURE = _words(
    "role type id call_id tool_call_id tool_use_id toolUseId item_id file_id container_id approval_request_id status "
    "phase caller created_by execution fingerprint annotations logprobs cache_control cachePoint detail format "
    "prompt_cache_breakpoint qualifiers language outcome media_type mimeType mime_type signature thoughtSignature "
    "thought_signature encrypted_content encrypted_index redactedContent"
)
_MEDIA = _words(
    "image images image_url input_image computer_screenshot audio audio_url input_audio video video_url "
    "image_generation_call redacted_thinking reasoning.encrypted"
)  # a part's type too
_NAMES = _words("name tool_name toolName namespace server_name server_label filename displayName display_name")
_ANY_JSON = _words("arguments input args response json")
_FILES = _words("source file inlineData inline_data fileData file_data")
_PART_LISTS = _words("content parts output")
_FILE_CONTENTS = ("data", "bytes", "file_data")
_FILE_PLACES = ("file_id", "file_url", "url", "fileUri", "file_uri", "s3Location", "document_url")

_PART_TYPES = _MEDIA | _words(
    # OpenAI
    "message text input_text output_text summary_text reasoning_text refusal reasoning file input_file item_reference "
    "function_call function_call_output custom_tool_call custom_tool_call_output computer_call computer_call_output "
    "local_shell_call local_shell_call_output shell_call shell_call_output apply_patch_call apply_patch_call_output "
    "web_search_call file_search_call code_interpreter_call tool_search_call tool_search_output additional_tools "
    "mcp_call mcp_list_tools mcp_approval_request mcp_approval_response program program_output compaction "
    "compaction_trigger "
    # Anthropic
    "document search_result thinking tool_use tool_result server_tool_use mcp_tool_use mcp_tool_result tool_reference "
    "web_search_tool_result web_search_result web_fetch_tool_result advisor_tool_result tool_search_tool_result "
    "code_execution_tool_result code_execution_output bash_code_execution_tool_result bash_code_execution_output "
    "text_editor_code_execution_tool_result container_upload tool_addition tool_removal fallback"
)
# The parts of Gemini and Converse have no type, but one of these keys. Nor has a message, or a shell's output.
_PART_KEYS = _words(
    "role parts stdout text inlineData inline_data fileData file_data functionCall function_call functionResponse "
    "function_response executableCode executable_code codeExecutionResult code_execution_result toolCall tool_call "
    "toolResponse tool_response thought thoughtSignature thought_signature audioTranscription audio_transcription "
    "json image document video audio toolUse toolResult guardContent cachePoint reasoningContent citationsContent "
    "searchResult toolAddition toolRemoval"
)
# In a tool's declaration or a schema. The rest is structure, or for the provider alone, as an MCP server's token is.
_DECLARED = _words("name description server_description enum const default examples input_examples pattern definition")


@dataclass
class PromptText:
    texts: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)  # names, and strings that `texts` has only with JSON's escapes
    references: list[str] = field(default_factory=list)  # the ids of items that the provider keeps
    unseen: list[str] = field(default_factory=list)  # what else has text that we cannot read

    @classmethod
    def of(cls, messages: Any, *others: Any) -> "PromptText":
        found = cls()
        found._read(messages, are_parts=True)
        found._read(list(others))
        return found

    def _read(self, value: Any, are_parts: bool = False) -> None:
        if isinstance(value, str):
            self.texts.append(value)
        elif isinstance(value, list):
            for item in value:
                if are_parts and isinstance(item, dict):
                    self._check_part(item)
                self._read(item)
        elif isinstance(value, dict) and str(value.get("type")) not in _MEDIA:
            if value.get("type") == "input_file":
                self._read_file(value)
            else:
                self._read_fields(value)

    def _read_fields(self, fields: dict[str, Any]) -> None:
        for key, value in fields.items():
            if key in _STRUCTURE or key in _MEDIA or value is None:
                continue
            if key in _NAMES:
                self.extras += strings_in(value)
            elif key in _ANY_JSON:
                self._read_json(value)
            elif key in _FILES and isinstance(value, dict):
                self._read_file(value)
            else:
                self._read(value, key in _PART_LISTS)

    def _read_json(self, value: Any) -> None:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        self.texts.append(text)
        if "\\" in text:
            self.extras += (each for each in strings_in(parse_json(text)) if each not in text)

    def _read_file(self, file: dict[str, Any]) -> None:
        media_type = file.get("mimeType") or file.get("mime_type") or file.get("media_type") or ""
        if str(media_type).startswith(("image/", "audio/", "video/")):
            return
        if any(file.get(key) for key in _FILE_PLACES):
            self.unseen.append("a file that the provider holds or fetches")
        for content in (file[key] for key in _FILE_CONTENTS if isinstance(file.get(key), str)):
            text = content if file.get("type") == "text" else _plain_text(content)
            if text is None:
                self.unseen.append("a file that is not plain text")
            else:
                self.texts.append(text)
        self._read_fields({key: value for key, value in file.items() if key not in (*_FILE_CONTENTS, *_FILE_PLACES)})

    def _check_part(self, part: dict[str, Any]) -> None:
        kind = part.get("type")
        if kind == "item_reference" or (kind is None and part.keys() - {"type"} == {"id"}):
            self.references.append(str(part.get("id")))
        elif kind is None:
            if part and _PART_KEYS.isdisjoint(part):
                self.unseen.append(f"a part of the unknown kind {next(iter(part))!r}")
            elif isinstance(part.get("audio"), dict) and part["audio"].get("id"):
                self.unseen.append("an earlier spoken reply")
        elif str(kind) not in _PART_TYPES:
            self.unseen.append(f"a part of the unknown kind {kind!r}")
        elif _hides_its_text(part):
            self.unseen.append(f"the content of a {kind}")


def _hides_its_text(part: dict[str, Any]) -> bool:
    """The model's own hidden thoughts do not count: they are nothing that it was given."""
    match part["type"]:
        case "web_search_call":
            return True
        case "file_search_call":
            return part.get("results") is None
        case "code_interpreter_call":
            return part.get("outputs") is None
        case "reasoning":
            return False
    content = part.get("content")
    if content and not isinstance(content, dict):
        return False
    holder = content if isinstance(content, dict) else part
    return any(key.startswith("encrypted_") and value for key, value in holder.items())


def _plain_text(encoded: str) -> str | None:
    """Decodes a text file from base64 or a data URL. Google's SDK writes the URL-safe alphabet."""
    encoded = encoded.rpartition("base64,")[2]
    if encoded.startswith("JVBERi"):  # a PDF, which can be all ASCII and still hide its words
        return None
    try:
        text = base64.urlsafe_b64decode(encoded + "==").decode()
    except ValueError:
        return None
    return None if "\0" in text else text


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def declared_texts(value: Any) -> Iterator[str]:
    """What the declarations of tools, and schemas, tell the model."""
    if isinstance(value, list):
        for item in value:
            yield from declared_texts(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "properties" and isinstance(item, dict):
                yield from item
                yield from declared_texts(list(item.values()))
            elif key in _DECLARED:
                yield from strings_in(item)
            elif key != "headers":
                yield from declared_texts(item)
