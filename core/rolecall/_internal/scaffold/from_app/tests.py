"""The tests that a route may be made of, as code, and the states that they are tried on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

from rolecall._internal.samples import Path
from rolecall._internal.scaffold.code import literal, pattern_literal
from rolecall._internal.scaffold.from_app.stages import SeenPath, SeenStage, SeenTurn
from rolecall._internal.scaffold.models import Model
from rolecall._internal.search.describe.gates import Gate
from rolecall._internal.search.describe.survey import Survey

TURNS = "MAX_TURNS"


class Test(NamedTuple):
    form: str  # Python, with VALUE in the place of what it looks at
    value: str = ""
    stage: SeenStage | None = None  # whose whole latest text the value is
    word: str | None = None  # if it holds just when the text contains that

    def on(self, value: str) -> str:
        return self.form.replace(VALUE, value)

    @property
    def code(self) -> str:
        return self.on(self.value)


VALUE = "\0"  # no literal has it unescaped


def tests_after(stage: SeenStage, stages: list[SeenStage], found: Survey, limits: dict[str, int]) -> Iterator[Test]:
    """The likeliest first: the stage's own reply, then the others', and then the limits."""
    for source in sorted(stages, key=lambda each: each is not stage):
        has_spoken = all(any(one.stage is source for one in _up_to(turn)) for turn in stage.turns)
        for gate in found.gates:
            if gate.point in source.points and gate.outcomes() and (code := source.field_code(gate.path)) is not None:
                if has_spoken or not code:
                    value = f"state.{source.name}[-1]{code}" if has_spoken else f"latest(state.{source.name})"
                    yield from _of_gate(gate, Test("", value, None if code else source), found)
                else:
                    tests = _of_gate(gate, Test("", f"state.{source.name}[-1]{code}"), found)
                    yield from (Test(f"(bool(state.{source.name}) and {each.code})") for each in tests)
    for source in (each for each in stages if not each.model):
        yield from (Test(form, f"latest(state.{source.name})", source) for form in (VALUE, f"{VALUE}.strip()"))
    is_chat = any(team.is_conversation for team in found.corpus.teams.values())
    counts = [
        Test(f"len(state.{each.name}) >= {limit_name(each)}")
        for each in sorted(stages, key=lambda each: each is not stage)
        if limit_name(each) in limits
    ]
    turns = [Test(f"state.turns >= {TURNS}")]
    yield from [*turns, *counts] if is_chat else [*counts, *turns]
    yield from (Test(f"state.{each.name}") for each in stages)
    yield from (Test(f"len(state.{stage.name}) > len(state.{each.name})") for each in stages)


def limit_name(stage: SeenStage) -> str:
    return f"MAX_{stage.name.upper()}_TURNS"


def limits_of(paths: list[SeenPath], stages: list[SeenStage]) -> dict[str, int]:
    """The most turns that any try took, of all and of each stage that is in a loop, by the name of its constant."""
    most = {
        limit_name(stage): max(sum(turn.stage is stage for turn in path.turns) for path in paths) for stage in stages
    }
    return {TURNS: max(len(path.turns) for path in paths)} | {name: count for name, count in most.items() if count > 1}


def _of_gate(gate: Gate, about: Test, found: Survey) -> Iterator[Test]:
    compared = [each for each in found.corpus.comparisons[gate.point] if each.path == gate.path]
    if gate.word is None:
        kind, value = (
            ("length", f"len({VALUE})") if gate.is_length else ("number", VALUE if gate.path else f"float({VALUE})")
        )
        for bound in dict.fromkeys(each.wanted for each in compared if each.kind == kind):
            yield from (about._replace(form=f"{value} {sign} {literal(bound)}") for sign in (">=", ">", "=="))
        for case in () if gate.is_length else [_value_at(reply.data, gate.path) for reply in gate.cases.values()]:
            yield about._replace(form=f"{VALUE} == {literal(case)}" if isinstance(case, str) and gate.path else VALUE)
        return
    kinds = {each.kind for each in compared if each.wanted == gate.word}
    patterns = [each.wanted for each in compared if each.kind == "pattern" and not kinds]
    for pattern in dict.fromkeys(patterns):
        calls = (
            f"re.{name}({pattern_literal(pattern)}, {text}{flag})"
            for flag in ("", ", re.I")
            for name in ("search", "match", "fullmatch")
            for text in (VALUE, f"{VALUE}.strip()")
        )
        yield from (about._replace(form=form) for form in calls)
    word = literal(gate.word)
    in_one_case = ".upper()" if gate.word.isupper() else ".lower()" if gate.word.islower() else ""
    for case in dict.fromkeys(["", in_one_case]):
        if "part" in kinds or not kinds:
            yield about._replace(form=f"{word} in {VALUE}{case}", word=None if case else gate.word)
        for text in (f"{VALUE}{case}", f"{VALUE}.strip(){case}"):
            forms = {
                "word": f"{text} == {word}",
                "part": f"{text}.startswith({word})",
                "ending": f"{text}.endswith({word})",
            }
            yield from (about._replace(form=form) for kind, form in forms.items() if kind in kinds or not kinds)


def _value_at(data: Any, path: Path) -> Any:
    for step in path:
        data = data[step]
    return data


def _up_to(turn: SeenTurn) -> list[SeenTurn]:
    return [each for each in turn.path.turns if each.first.at <= turn.first.at]


def holds_after(test: Test, turns: list[SeenTurn], stages: list[SeenStage], limits: dict[str, int]) -> int | None:
    """A bit for each of the turns after which it holds. None if it raises after any."""
    code, bits = compile(test.code, "<test>", "eval"), 0
    names = {"re": re, "latest": lambda replies: replies[-1] if replies else "", **limits}
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        for number, turn in enumerate(turns):
            bits |= bool(eval(code, names | {"state": _state(_up_to(turn), stages)})) << number
        return bits
    return None


def _state(turns: list[SeenTurn], stages: list[SeenStage]) -> SimpleNamespace:
    replies: dict[str, list[Any]] = {stage.name: [] for stage in stages}
    for turn in turns:
        reply, model = turn.last.reply, turn.stage.model
        replies[turn.stage.name].append(_as_object(reply.data, model) if model else reply.text)
    return SimpleNamespace(turns=len(turns), **replies)


def _as_object(data: Any, model: Model | None) -> Any:
    if model is None or not isinstance(data, dict):
        return data
    return SimpleNamespace(**{own.name: _as_object(data.get(key), own.inner) for key, own in model.fields.items()})
