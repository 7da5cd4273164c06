"""A recording on disk: YAML that a person can review.

A request repeats the conversation so far, so only what is new in it is written. An exchange that `extends` an
earlier one, by its number, has that one's request, but for the keys that it gives itself. It `keeps` that many of the
messages, and adds its own. Format 1 has every request whole, and no tool results. Formats 1 and 2 have
placeholders with short tags, which a replay must work out as they were then.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from rolecall._internal import yaml_files
from rolecall._internal.backends.tool_outcome import ToolOutcome
from rolecall._internal.document import Document, Strict, Text
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import RECORDING, StrPath, write_output
from rolecall._internal.providers.detect import APIS

MAX_BYTES = 256 << 20
_FORMAT = 3
_CANDIDATES = 8  # of a role's latest requests, since it may be in several conversations at once


class Recorded(Strict):
    """What the user typed, a tool's result, or a model's answer."""

    role: Text
    typed: Text | None = None
    tool: Text | None = None
    arguments: Any = None
    result: dict[str, Any] | None = None  # None if the tool gave more than text, and cannot be replayed
    api: str | None = None
    extends: int | None = Field(default=None, ge=1)
    keeps: int = Field(default=0, ge=0)
    request: dict[str, Any] | None = None
    response: dict[str, Any] | None = None
    in_tool: bool = False  # it happened inside a tool, whose result has it too

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.result is not None:
            try:
                if ToolOutcome.load(self.result).status not in ("ok", "error"):
                    raise KeyError("status")
            except (KeyError, ValidationError):
                raise ValueError(
                    "a result needs a status of ok or error, content, and events as a Run has them"
                ) from None
        if self.typed is None and self.tool is None:
            if self.api not in APIS or self.request is None or self.response is None:
                raise ValueError(f"an exchange needs request, response and an api out of {', '.join(APIS)}")
            if not APIS[self.api].is_readable(self.response):
                raise ValueError(f"this response is not one of {self.api}")
        return self


class RecordingFile(Strict):
    format: Literal[1, 2, 3]
    mask: list[Text] = Field(default=[])
    redact: list[Text] = Field(default=[])
    exchanges: list[Recorded]
    count: int  # comes last, so that a file which was cut short is known


def load(path: StrPath) -> tuple[RecordingFile, list[int]]:
    """The recording, with each request whole, and the line of each exchange."""
    document = Document.load(path, "recording", MAX_BYTES)
    if isinstance(version := document.data.get("format"), int) and version > _FORMAT:
        raise RolecallError(f"{path}:1: the recording has format {version}; upgrade Rolecall")
    if "replies" in document.data and "exchanges" not in document.data:
        raise RolecallError(f"{path}:1: this is a script, not a recording; give it as the script")
    if "count" not in document.data and "exchanges" in document.data:
        raise RolecallError(f"{path}:{max(document.lines.values())}: the recording is cut short: it has no count")
    recording = document.validate(RecordingFile)
    lines = [document.line(("exchanges", index)) for index in range(len(recording.exchanges))]
    for index, each in enumerate(recording.exchanges):
        if each.extends and each.request is not None:
            earlier = recording.exchanges[each.extends - 1] if each.extends <= index else None
            key = APIS[each.api or ""].history_key
            history, added = ((earlier and earlier.request) or {}).get(key), each.request.get(key, [])
            if not (earlier and earlier.request and isinstance(history, list) and isinstance(added, list)):
                raise RolecallError(f"{path}:{lines[index]}: extends must be the number of an earlier request")
            each.request = earlier.request | each.request | {key: history[: each.keeps] + added}
    return recording, lines


def write(path: StrPath, mask: Sequence[str], redact: Sequence[str], exchanges: list[dict[str, Any]]) -> None:
    head = {key: list(value) for key, value in (("mask", mask), ("redact", redact)) if value}
    short = list(_without_repeats(exchanges))
    write_output(path, RECORDING, yaml_files.dump({"format": _FORMAT, **head, "exchanges": short, "count": len(short)}))


def _without_repeats(exchanges: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    latest: dict[tuple[str, str], list[int]] = {}
    for index, each in enumerate(exchanges):
        request = each.get("request")
        key = APIS[each["api"]].history_key if "api" in each else ""
        if not (request and isinstance(request.get(key), list)):
            yield each
            continue
        own = latest.setdefault((each["role"], each["api"]), [])
        alike = [other for other in own[-_CANDIDATES:] if exchanges[other]["request"].keys() == request.keys()]
        own.append(index)
        shared = [(_common_prefix_length(exchanges[other]["request"][key], request[key]), other) for other in alike]
        if not shared:
            yield each
            continue
        keeps, other = max(shared)
        changed = {name: value for name, value in request.items() if value != exchanges[other]["request"][name]}
        short = {"extends": other + 1, "keeps": keeps, "request": changed | {key: request[key][keeps:]}}
        yield (
            {"role": each["role"], "api": each["api"]}
            | short
            | {name: each[name] for name in each if name != "request"}
        )


def _common_prefix_length(one: list[Any], other: list[Any]) -> int:
    for index, (left, right) in enumerate(zip(one, other, strict=False)):
        if left != right:
            return index
    return min(len(one), len(other))
