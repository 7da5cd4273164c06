"""A `SelectorGroupChat` whose model names no speaker goes on with the previous one, or else the first."""

from dataclasses import dataclass
from typing import Any

from rolecall._internal.kit import Original, Scope, unchosen_speaker


@dataclass
class _Choice:
    named: list[str] | None = None  # in the model's latest reply


async def choose_speaker(scope: Scope, original: Original, manager: Any, *args: Any, **kwargs: Any) -> Any:
    barred = None if manager._allow_repeated_speaker else manager._previous_speaker
    speaker = await original(scope.child(choice := _Choice()))
    if choice.named is not None and (choice.named != [speaker] or speaker == barred):
        scope.record(unchosen_speaker(speaker))
    return speaker


async def read_names(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    mentions = await original()
    if choice := scope.context(_Choice):
        choice.named = list(mentions)
    return mentions
