"""The tests that a route may be made of, as code, and the states that they are tried on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

from rolecall._internal.samples import value_at
from rolecall._internal.scaffold.code import literal, pattern_literal
from rolecall._internal.scaffold.from_app.stages import SeenPath, SeenStage, SeenTurn
from rolecall._internal.scaffold.models import Model
from rolecall._internal.search.describe.gates import Gate
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.search.describe.tidying import tidyings
from rolecall._internal.search.observe.trace import Comparison

TURNS = "MAX_TURNS"
VALUE = "\0"  # no literal has it unescaped
_FLAGS = ("", ", re.I")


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


def tests_after(
    turns: list[SeenTurn], stages: list[SeenStage], found: Survey, limits: dict[str, int]
) -> Iterator[Test]:
    """The likeliest first: the stage's own reply, then the others', and then the limits."""
    stage = turns[0].stage
    for source in sorted(stages, key=lambda each: each is not stage):
        has_spoken = all(any(one.stage is source for one in _up_to(turn)) for turn in turns)
        replies = f"state.{source.name}"
        for gate in (gate for gate in found.gates if gate.point in source.points and gate.outcomes()):
            if (field := source.field_code(gate.path)) is None:
                continue
            for form in _forms(gate, found):
                if not field:
                    word = gate.word if form == f"{literal(gate.word)} in {VALUE}" else None
                    yield Test(form, f"{replies}[-1]" if has_spoken else f"latest({replies})", source, word)
                else:
                    yield Test(form if has_spoken else f"(bool({replies}) and {form})", f"{replies}[-1]{field}")
    is_chat = any(team.is_conversation for team in found.corpus.teams.values())
    counts = [
        Test(f"len(state.{each.name}) >= {limit_name(each)}")
        for each in sorted(stages, key=lambda each: each is not stage)
        if limit_name(each) in limits
    ]
    in_all = Test(f"state.turns >= {TURNS}")
    yield from [in_all, *counts] if is_chat else [*counts, in_all]
    yield from (Test(f"state.{each.name}") for each in stages)
    for source in (each for each in stages if not each.model):
        yield from (Test(form, f"latest(state.{source.name})", source) for form in (VALUE, f"{VALUE}.strip()"))
    yield from (Test(f"len(state.{stage.name}) > len(state.{each.name})") for each in stages)


def limit_name(stage: SeenStage) -> str:
    return f"MAX_{stage.name.upper()}_TURNS"


def limits_of(paths: list[SeenPath], stages: list[SeenStage]) -> dict[str, int]:
    """The most turns that any try took, of all and of each stage that is in a loop, by the name of its constant."""
    most = {
        limit_name(stage): max(sum(turn.stage is stage for turn in path.turns) for path in paths) for stage in stages
    }
    return {TURNS: max(len(path.turns) for path in paths)} | {name: count for name, count in most.items() if count > 1}


def _forms(gate: Gate, found: Survey) -> Iterator[str]:
    compared = [each for each in found.corpus.comparisons[gate.point] if each.path == gate.path]
    if gate.word is None:
        yield from _value_forms(gate, compared)
        return
    own = [each for each in compared if each.wanted == gate.word]
    patterns = [] if own else [each for each in compared if each.kind == "pattern"]
    kinds = {each.kind for each in own} or {"part", "word"}  # a framework's own test has left no comparison
    word, code = literal(gate.word), found.corpus.code
    for text in (VALUE + each for each in tidyings(code, [each.site for each in (*own, *patterns)])):
        for pattern, site in dict.fromkeys((pattern_literal(each.wanted), each.site) for each in patterns):
            names = sorted(("search", "match", "fullmatch"), key=lambda name: f".{name}(" not in site.text)
            yield from (f"re.{name}({pattern}, {text}{flags})" for name in names for flags in _FLAGS)
        if "part" in kinds:
            yield from (f"{word} in {text}", f"{text}.startswith({word})")
        if "word" in kinds:
            yield f"{text} == {word}"
        if "ending" in kinds:
            yield f"{text}.endswith({word})"


def _value_forms(gate: Gate, compared: list[Comparison]) -> Iterator[str]:
    if gate.is_length:
        kind, value = "length", f"len({VALUE})"
    else:
        kind, value = "number", VALUE if gate.path else f"float({VALUE})"
    for bound in dict.fromkeys(each.wanted for each in compared if each.kind == kind):
        yield from (f"{value} {sign} {literal(bound)}" for sign in (">=", ">", "=="))
    if gate.path and not gate.is_length:
        cases = (value_at(reply.data, gate.path) for reply in gate.cases.values())
        yield from (f"{VALUE} == {literal(case)}" if isinstance(case, str) else VALUE for case in cases)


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
