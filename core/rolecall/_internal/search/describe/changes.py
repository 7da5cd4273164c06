"""What has changed between two descriptions, in sentences."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from rolecall._internal.samples import leaves
from rolecall._internal.search.describe.description import END, Description, RoleEntry, ToolEntry
from rolecall._internal.search.describe.templates import split_sentences

_LIMITS = {"turns": "turns", "tool_rounds": "rounds of tool calls"}


def changes(old: Description, new: Description) -> list[str]:
    found = [*_of_value("the framework", old.framework, new.framework), *_of_text("the task", old.task, new.task)]
    found += _of_names(
        old.roles, new.roles, lambda name: f"the role {name} is new", lambda name: f"the role {name} is gone"
    )
    found += _of_value("the first to be asked", " or ".join(old.first), " or ".join(new.first))
    team_limits = list(_of_limits("the team", old.limits, new.limits))
    found += team_limits
    for name in (name for name in new.roles if name in old.roles):
        before, now = old.roles[name], new.roles[name]
        found += _of_role(name, before, now)
        skipped = {"turns"} if team_limits else set()  # each role's follow from the team's
        found += _of_limits(
            name, *({k: v for k, v in each.limits.items() if k not in skipped} for each in (before, now))
        )
    missed = ([name for own in each.never_reached.values() for name in own] for each in (old, new))
    return found + _of_names(
        next(missed), next(missed), lambda it: f"no try reaches {it}", lambda it: f"{it} is reached now, or is gone"
    )


def _of_role(name: str, old: RoleEntry, new: RoleEntry) -> Iterator[str]:
    yield from _of_value(f"{name}'s model", old.model, new.model)
    for setting in dict.fromkeys([*old.settings, *new.settings]):
        yield from _of_value(f"{name}'s {setting}", old.settings.get(setting), new.settings.get(setting))
    yield from _of_text(f"{name}'s instructions", old.instructions, new.instructions)
    yield from _of_text(f"{name}'s prompt", "\n".join(old.prompts), "\n".join(new.prompts))
    yield from _of_names(
        old.gets, new.gets, lambda it: f"{name} now gets {it}'s text", lambda it: f"{name} no longer gets {it}'s text"
    )
    yield from _of_names(
        old.tools, new.tools, lambda it: f"{name} gained the tool {it}", lambda it: f"{name} lost the tool {it}"
    )
    for tool in (tool for tool in new.tools if tool in old.tools):
        yield from _of_tool(f"{name}'s tool {tool}", old.tools[tool], new.tools[tool])
    yield from _of_names(
        old.hands_off_to,
        new.hands_off_to,
        lambda it: f"{name} can now hand off to {it}",
        lambda it: f"{name} can no longer hand off to {it}",
    )
    yield from _of_data(f"{name}'s answer", old.answer, new.answer)
    yield from _of_names(
        old.next,
        new.next,
        lambda it: f"the run can now end after {name}" if it == END else f"{it} can now follow {name}",
        lambda it: f"the run can no longer end after {name}" if it == END else f"{it} can no longer follow {name}",
    )
    yield from _of_gates(name, old.gates, new.gates)


def _of_tool(what: str, old: ToolEntry, new: ToolEntry) -> Iterator[str]:
    yield from _of_text(f"the description of {what}", old.description, new.description)
    yield from _of_data(what, old.parameters, new.parameters)
    yield from _of_value(f"what {what} may go without", ", ".join(old.optional), ", ".join(new.optional))


def _of_gates(
    name: str, old: Mapping[str, dict[str, list[str]]], new: Mapping[str, dict[str, list[str]]]
) -> Iterator[str]:
    yield from _of_names(
        old,
        new,
        lambda it: f"{it} in {name}'s answer now decides what follows",
        lambda it: f"{it} in {name}'s answer no longer decides what follows",
    )
    for gate in (gate for gate in new if gate in old):
        before, now = ({case: then for then, cases in each[gate].items() for case in cases} for each in (old, new))
        moved: dict[tuple[str | None, str | None], list[str]] = {}
        for case in dict.fromkeys([*before, *now]):
            if before.get(case) != now.get(case):
                moved.setdefault((before.get(case), now.get(case)), []).append(case)
        for (was, becomes), cases in moved.items():
            outcome = f"the app now {becomes}" if becomes else "nothing is decided any more"
            yield f"when {gate} in {name}'s answer is {', or '.join(cases)}, {outcome}" + (
                f" (before: {was})" if was else ""
            )


def _of_limits(who: str, old: Mapping[str, int | str], new: Mapping[str, int | str]) -> Iterator[str]:
    for key in dict.fromkeys([*old, *new]):
        yield from _of_value(f"{who}'s limit on {_LIMITS.get(key, key)}", old.get(key), new.get(key))


def _of_names(
    old: Iterable[str], new: Iterable[str], gained: Callable[[str], str], lost: Callable[[str], str]
) -> list[str]:
    return [*(gained(name) for name in new if name not in old), *(lost(name) for name in old if name not in new)]


def _of_value(what: str, old: Any, new: Any) -> Iterator[str]:
    if old != new:
        before, now = ("not set" if each in (None, "") else each for each in (old, new))
        yield f"{what} is now {now}, and was {before}"


def _of_data(what: str, old: Any, new: Any) -> Iterator[str]:
    before, now = (
        {".".join(str(step) for step in path if step != "fields"): value for path, value in leaves(each or {})}
        for each in (old, new)
    )
    for path in dict.fromkeys([*before, *now]):
        yield from _of_value(f"{path or 'the type'} in {what}", before.get(path), now.get(path))


def _of_text(what: str, old: str | None, new: str | None) -> Iterator[str]:
    before, now = split_sentences(old or ""), split_sentences(new or "")
    if before == now and (old or "") != (new or ""):
        yield f"the spacing of {what} has changed"
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, now, autojunk=False).get_opcodes():
        lost, gained = (
            json.dumps(" ".join(part), ensure_ascii=False) for part in (before[start:end], now[new_start:new_end])
        )
        if kind == "replace":
            yield f"in {what}, {lost} became {gained}"
        elif kind != "equal":
            yield f"{what} lost {lost}" if kind == "delete" else f"{what} gained {gained}"
