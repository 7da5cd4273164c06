"""What else each asker could have answered, from what the app did with its answer in one try."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rolecall._internal.samples import Path, kind_of, resolved, texts_for
from rolecall._internal.search.marks import MARK, NUMBER, marked_text
from rolecall._internal.search.plan import Asker, Move
from rolecall._internal.search.prompts import capital_words
from rolecall._internal.search.trail import Check, Question, Said, Trail

# How likely an idea is to lead somewhere new. The lowest goes first.
SURE, LIKELY, POSSIBLE = 0, 1, 2
_MOST_FIELDS, _MOST_OPTIONS, _MOST_GUESSES = 24, 8, 4


class Idea(NamedTuple):
    asker: Asker
    name: tuple[Any, ...]  # the same idea has the same name in every try
    move: Move
    rank: int
    is_label: bool = False  # the app routes on the answer as it stands


def ideas_from(trail: Trail) -> Iterator[Idea]:
    for check in trail.checks:
        rank = POSSIBLE if not check.is_sure else LIKELY if check.kind in ("key", "separator") else SURE
        for n, move in enumerate(_satisfying(check)):
            yield Idea(check.said.asker, (check.path, check.kind, check.wanted, n), move, rank)
    for asker, question in trail.questions.items():
        if answers := trail.answers(asker):
            yield from _of_question(asker, question, answers, trail)


def _of_question(asker: Asker, question: Question, answers: list[Said], trail: Trail) -> Iterator[Idea]:
    for move in question.actions:
        is_for_agent = move.kind == "handoff" or not any(tool in _plain_tools(trail) for tool in move.data)
        yield Idea(asker, (move,), move, SURE if move.kind == "handoff" else LIKELY if is_for_agent else POSSIBLE)
    structured = [each.move for each in answers if each.move.kind == "json"]
    for base in dict.fromkeys([*structured[:1], *structured[-1:]]):
        for path, value in list(_other_values(question.shape, question.shape, base.data))[:_MOST_FIELDS]:
            is_choice = isinstance(value, bool | str)
            yield Idea(asker, (path, repr(value)), base.having(path, value), SURE if is_choice else POSSIBLE)
        for path, value in base.values.items():
            for name in question.choices if value in question.choices else ():
                yield Idea(asker, (path, name), base.having(path, name), SURE)
        missing = [each for each in trail.checks if each.kind == "key" and each.said.asker == asker]
        keys = [(*each.path, each.wanted) for each in missing if not re.search("error|fail", each.wanted, re.I)]
        for path in keys:
            base = base.having(path, marked_text(asker, path))
        if keys:
            yield Idea(asker, tuple(keys), base, SURE)
    if asker.kind == "tool":
        fields = {"text": marked_text(asker, ("text",))}, [{"text": marked_text(asker, (0, "text"))}]
        for data in fields if question.goes_to_code and not question.shape else ():
            yield Idea(asker, (type(data),), Move.of(data), LIKELY)
        return
    base = answers[-1].move if answers[-1].move.kind == "json" else Move("say", "")
    marked = {path: value for path, value in base.values.items() if MARK.search(str(value))} or {(): marked_text(asker)}
    for path, text in marked.items():
        for word in _labels(trail) if any(text in each.detail for each in trail.log if each.kind == "route") else ():
            yield Idea(asker, (path, "word", word, 0), base.having(path, word), SURE, is_label=True)
    if not structured:
        for word, rank in _words(asker, question, trail):
            yield Idea(asker, ((), "word", word, 0), Move("say", word), rank)


def _plain_tools(trail: Trail) -> set[str]:
    """Those that an agent is declared to have. Any other may lead to a node, or to another agent."""
    return {tool for team in trail.maps.values() for member in team.members.values() for tool in member.tools}


def _labels(trail: Trail) -> list[str]:
    return [each for team in trail.maps.values() for each in [label for _, label in team.routes] or team.steps]


def _words(asker: Asker, question: Question, trail: Trail) -> Iterator[tuple[str, int]]:
    yield from ((name, SURE) for name in question.choices)
    for team in trail.maps.values():
        yield from ((word, SURE) for name, word in team.words if name == asker.name)
        for word in team.stop_words if asker.name in team.members else ():
            if asker.name in (team.closers(word) or team.members):
                yield word.text, SURE
    # Code that we cannot trace, such as a library's, may look for what the prompt asks for.
    quoted = re.findall(r"""["'`]([\w -]{2,24})["'`]""", question.prompt)
    is_told = re.search(r"\b(say|answer|respond|reply|output|return)\b", question.prompt, re.I)
    guesses = [*capital_words(question.prompt), *quoted] if is_told and not question.choices else []
    yield from ((word, POSSIBLE) for word in guesses[:_MOST_GUESSES])


def _other_values(schema: Any, root: Any, value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    options = schema.get("anyOf", ()) if isinstance(schema, dict) else ()
    schema = resolved(schema, root)
    if isinstance(value, bool):
        yield path, not value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _other_values(schema.get("properties", {}).get(key), root, item, (*path, key))
    elif isinstance(value, list) and value:
        yield from _other_values(schema.get("items"), root, value[0], (*path, 0))
        yield from [(path, [])] * (not schema.get("minItems"))
    else:
        listed = [*schema.get("enum", ()), *(each["const"] for each in options if "const" in each)]
        listed += schema.get("examples", ()) if schema and kind_of(schema) == "string" else ()
        yield from ((path, each) for each in listed[:_MOST_OPTIONS] if each != value)
    if path and value is not None and {"type": "null"} in options:
        yield path, None


def _satisfying(check: Check) -> Iterator[Move]:
    """Answers with which the check may come out otherwise."""
    move, path, wanted, asker = check.said.move, check.path, check.wanted, check.said.asker
    old, own_text = move.values.get(path), marked_text(asker, path)
    text = old if isinstance(old, str) else ""

    def put(new: str) -> Move:
        """In the place of the part that the app looked at, or else of all."""
        part = re.compile(re.escape(check.subject.strip()), re.I)
        is_part = check.is_sure and check.subject.strip() and part.search(text)
        return move.having(path, part.sub(lambda _: new, text, count=1) if is_part else new)

    if check.kind in ("word", "entry") and not check.held:
        is_heading = wanted.rstrip().endswith((":", "=", ">")) or wanted.startswith("<")
        yield put(f"{wanted} {own_text}" if is_heading else wanted)
        if check.is_sure and text and text != own_text:  # it may want both
            yield move.having(path, f"{text}\n{wanted} {own_text}" if is_heading else f"{text} {wanted}")
    elif check.kind == "separator" and not check.held:
        yield move.having(path, f"{text}{wanted}{own_text}")
    elif check.kind == "pattern":
        matches = texts_for(wanted)
        for match in matches if not check.held or len(matches) > 1 else ():
            yield move.having(path, match if text == own_text or check.held else f"{text}\n{match}")
    elif check.kind == "number":
        for number in (wanted + 1, wanted, wanted - 1) if isinstance(wanted, int) else (wanted * 1.1, wanted * 0.9):
            yield put(f"{number:g}") if text else move.having(path, number if isinstance(old, float) else round(number))
    elif check.kind == "length" and len(text) <= wanted <= 20_000:
        yield move.having(path, f"{text} " * (int(wanted) // len(text) + 1))
    elif check.kind == "parse_number" and not check.held:
        yield from (put(str(number)) for number in (NUMBER, 1))
    elif check.kind == "parse_json" and not check.held and move.kind == "say":
        yield Move.of({"text": marked_text(asker, ("text",))})
        yield Move.of([marked_text(asker, (0,))])
        yield Move.of([{"text": marked_text(asker, (0, "text"))}])
    elif check.kind == "key":
        field = (*path, wanted)
        values: list[Any] = [marked_text(asker, field), NUMBER, False, [marked_text(asker, (*field, 0))]]
        yield from (move.having(field, value) for value in values)
