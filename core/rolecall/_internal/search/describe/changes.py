"""What has changed between two descriptions, in sentences. The same change to several roles is one."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from rolecall._internal.samples import leaves
from rolecall._internal.search.describe.description import END, Description, RoleEntry, ToolEntry
from rolecall._internal.search.describe.templates import split_sentences
from rolecall._internal.values import joined_with_and

_ROLE = "\0"  # stands for the names of the roles that a sentence is about
_LIMITS = {"turns": "turns", "tool_rounds": "rounds of tool calls", "texts": "the texts that it gets at once"}
_Gates = Mapping[str, dict[str, list[str]]]


def changes(old: Description, new: Description) -> list[str]:
    found: list[str] = []
    for before, now in _new_names(old, new):
        found.append(f"the role {before} is now called {now}")
        old = _renamed(old, before, now)
    found += [*_of_value("the framework", old.framework, new.framework), *_of_text("the task", old.task, new.task)]
    found += _of_names(old.roles, new.roles, "the role {} is new", "the role {} is gone")
    found += _of_value("the first to be asked", " or ".join(old.first), " or ".join(new.first))
    team_limits = list(_of_limits("the team", old.limits, new.limits))
    found += team_limits
    found += _of_conditions(old.conditions, new.conditions)
    by_change: dict[str, list[str]] = {}
    for name in (name for name in new.roles if name in old.roles):
        for change in _of_role(old.roles[name], new.roles[name], has_team_limit_changed=bool(team_limits)):
            by_change.setdefault(change, []).append(name)
    for change, names in by_change.items():
        found.append(change.replace(_ROLE, f"each of {joined_with_and(names)}" if len(names) > 1 else names[0]))
    missed = [[name for own in each.never_reached.values() for name in own] for each in (old, new)]
    return [*found, *_of_names(missed[0], missed[1], "no try reaches {}", "{} is reached now, or is gone")]


def _new_names(old: Description, new: Description) -> Iterator[tuple[str, str]]:
    """One role has gone and one has come, at the same place and with the same instructions."""
    for (before, one), (now, other) in zip(old.roles.items(), new.roles.items(), strict=False):
        is_alike = one.instructions and one.instructions.replace(before, now) == other.instructions
        if before not in new.roles and now not in old.roles and (is_alike or one == other):
            yield before, now


def _renamed(team: Description, before: str, now: str) -> Description:
    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {renamed(key): renamed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [renamed(item) for item in value]
        return re.sub(rf"\b{re.escape(before)}\b", lambda _: now, value) if isinstance(value, str) else value

    data = renamed(team.as_data())
    for name, role in data["roles"].items():  # the app's own words may or may not follow
        own = team.roles[before if name == now else name]
        role["instructions"] = own.instructions.replace(f"{{{before}}}", f"{{{now}}}")
    return Description.model_validate(data | {"task": team.task} if team.task else data)


def _of_role(old: RoleEntry, new: RoleEntry, has_team_limit_changed: bool) -> Iterator[str]:
    yield from _of_value(f"the model of {_ROLE}", old.model, new.model)
    for setting in dict.fromkeys([*old.settings, *new.settings]):
        yield from _of_value(f"the {setting} of {_ROLE}", old.settings.get(setting), new.settings.get(setting))
    yield from _of_text(f"the instructions of {_ROLE}", old.instructions, new.instructions)
    yield from _of_text(f"the prompt of {_ROLE}", "\n".join(old.prompts), "\n".join(new.prompts))
    sources = _of_names(old.gets, new.gets, _ROLE + " now gets {}'s text", _ROLE + " no longer gets {}'s text")
    yield from sources
    for name in (name for name in new.gets if name in old.gets):
        sizes = (f"about {each.cut_at[name]:,} characters" if name in each.cut_at else "all" for each in (old, new))
        yield from _of_value(f"what {_ROLE} gets of {name}'s text", *sizes)
    yield from _of_names(old.tools, new.tools, _ROLE + " gained the tool {}", _ROLE + " lost the tool {}")
    for tool in (tool for tool in new.tools if tool in old.tools):
        yield from _of_tool(f"the tool {tool} of {_ROLE}", old.tools[tool], new.tools[tool])
    yield from _of_names(
        old.hands_off_to, new.hands_off_to, _ROLE + " can now hand off to {}", _ROLE + " can no longer hand off to {}"
    )
    yield from _of_data(f"the answer of {_ROLE}", old.answer, new.answer)
    followers = [["the end" if name == END else name for name in each.next] for each in (old, new)]
    yield from _of_names(followers[0], followers[1], "{} can now follow " + _ROLE, "{} can no longer follow " + _ROLE)
    if END in old.next and END in new.next:
        yield from _of_value(
            f"whose text the app delivers after {_ROLE}",
            *(" or ".join(each.result) or "no role's" for each in (old, new)),
        )
    yield from _of_gates(old.gates, new.gates)
    implied = set[str]()  # the limits whose change only follows from another
    if has_team_limit_changed:
        implied = {"turns", "texts"}
    elif sources:
        implied = {"texts"}
    limits = ({key: each.limits[key] for key in each.limits.keys() - implied} for each in (old, new))
    yield from _of_limits(_ROLE, *limits)


def _of_tool(what: str, old: ToolEntry, new: ToolEntry) -> Iterator[str]:
    yield from _of_text(f"the description of {what}", old.description, new.description)
    yield from _of_data(what, old.parameters, new.parameters)
    kept = [name for name in new.parameters if name in old.parameters]
    for name in kept:
        yield from _of_value(f"the default of {name} in {what}", old.defaults.get(name), new.defaults.get(name))
    yield from _of_value(
        f"what {what} may go without",
        *(", ".join(name for name in kept if name in each.optional) for each in (old, new)),
    )


def _of_gates(old: _Gates, new: _Gates) -> Iterator[str]:
    gone, come = [gate for gate in old if gate not in new], [gate for gate in new if gate not in old]
    if len(gone) == len(come) == 1:
        yield f"{come[0]} in the answer of {_ROLE} now decides what follows, and no longer {gone[0]}"
    else:
        yield from _of_names(
            old,
            new,
            "{} in the answer of " + _ROLE + " now decides what follows",
            "{} in the answer of " + _ROLE + " no longer decides what follows",
        )
    for gate in (gate for gate in new if gate in old):
        before, now = ({case: then for then, cases in each[gate].items() for case in cases} for each in (old, new))
        if before.keys() != now.keys():  # a bound has moved, and the values beside it are other ones
            ways = [
                "; ".join(f"{then} on {', '.join(cases)}" for then, cases in each[gate].items()) for each in (old, new)
            ]
            yield f"by {gate} in the answer of {_ROLE}, the app now {ways[1]} (before: {ways[0]})"
            continue
        moved: dict[tuple[str, str], list[str]] = {}
        for case in (case for case in now if before[case] != now[case]):
            moved.setdefault((before[case], now[case]), []).append(case)
        for (was, becomes), cases in moved.items():
            occasion = f"when {gate} in the answer of {_ROLE} is {', or '.join(cases)}"
            yield f"{occasion}, the app now {becomes} (before: {was})"


def _of_conditions(old: list[str], new: list[str]) -> Iterator[str]:
    shapes = [{_without_names(source): source for source in each} for each in (old, new)]
    gone, come = (
        [source for shape, source in one.items() if shape not in other] for one, other in (shapes, shapes[::-1])
    )
    if len(gone) == len(come) == 1:
        yield f"the condition {gone[0]} became {come[0]}"
    else:
        yield from _of_names(gone, come, "the condition {} is new", "the condition {} is gone")


def _without_names(source: str) -> str:
    """A variable may be renamed."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # somebody has edited the snapshot
        return source
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in called:
            node.id = "_"
    return ast.unparse(tree)


def _of_limits(who: str, old: Mapping[str, int | str], new: Mapping[str, int | str]) -> Iterator[str]:
    for key in sorted({*old, *new}):
        yield from _of_value(f"the limit of {who} on {_LIMITS.get(key, key)}", old.get(key), new.get(key))


def _of_names(old: Iterable[str], new: Iterable[str], gained: str, lost: str) -> list[str]:
    """Each of the two sentences has `{}` for the name."""
    return [
        *(gained.format(name) for name in new if name not in old),
        *(lost.format(name) for name in old if name not in new),
    ]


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
    if sorted(before) == sorted(now):
        if (old or "") != (new or ""):
            yield f"the {'spacing' if before == now else 'order'} of {what} has changed"
        return
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, now, autojunk=False).get_opcodes():
        lost, gained = (
            json.dumps(" ".join(part), ensure_ascii=False) for part in (before[start:end], now[new_start:new_end])
        )
        if kind == "replace":
            yield f"in {what}, {lost} became {gained}"
        elif kind != "equal":
            yield f"{what} lost {lost}" if kind == "delete" else f"{what} gained {gained}"
