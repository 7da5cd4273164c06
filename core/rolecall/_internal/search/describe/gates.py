"""The words and fields in a role's answer that may decide what follows, and the tries that show how each does."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rolecall._internal.samples import Path, texts_for, value_at
from rolecall._internal.search.describe.course import Course
from rolecall._internal.search.engine.corpus import Corpus, best
from rolecall._internal.search.engine.mutations import label_fields, labels, other_values, planned
from rolecall._internal.search.engine.plan import BLANK, InputPoint, Plan, Reply, ReplySchedule
from rolecall._internal.search.engine.probes import varied
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import SAMPLE, as_planned
from rolecall._internal.search.observe.trace import Comparison
from rolecall._internal.values import shared_start

MOST_WORDS = 24  # of one point
ALONE, MISSING = "alone", "missing"
_MOST_VALUES = 10
_LONGEST = 20_000  # characters


@dataclass(eq=False)
class Gate:
    point: InputPoint
    path: Path  # to the field, in a structured answer
    word: str | None  # None if it is the value that counts: a number, a flag or a label of the schema's
    base: Try
    cases: dict[str, Reply]  # each by what it is called
    is_length: bool = False  # it is the length of the text that counts
    tries: dict[str, Try] = field(default_factory=dict)

    def next_plans(self) -> dict[str, Plan]:
        """The other forms of a word are tried only once it has turned out to decide anything."""
        names = [ALONE, MISSING] if self.word and not self.outcomes() else self.cases
        return {name: varied(self.base, self.point, self.cases[name]) for name in names if name not in self.tries}

    @property
    def name(self) -> str:
        place = ".".join(map(str, self.path))
        if self.word or self.is_length:
            what = f'"{self.word}"' if self.word else "the length"
            return f"{what} in {place}" if place else what
        return place or "the number"

    def outcomes(self) -> dict[str, list[str]]:
        """The cases by the first thing after it in which they differ. It is empty if they all go on alike."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for name, each in self.tries.items():
            groups.setdefault(tuple(Course.of(each).words_after(self.point)), []).append(name)
        if len(groups) < 2:
            return {}
        found: dict[str, list[str]] = {}
        for words, names in groups.items():
            places = [shared_start(words, other) for other in groups if other != words]
            found.setdefault(", then ".join(words[min(places) : max(places) + 1]), []).extend(names)
        return found


def gates_of(corpus: Corpus) -> Iterator[Gate]:
    for point in corpus.points("model", "person"):
        words = words_at(point, corpus)
        for (path, word), is_meant in list(words.items())[:MOST_WORDS]:
            others = [other for place, other in words if place == path and other.lower() not in word.lower()]
            yield _word_gate(point, path, word, others, corpus, is_meant)
        yield from _value_gates(point, corpus, {path for path, _ in words})


def words_at(point: InputPoint, corpus: Corpus) -> dict[tuple[Path, str], bool]:
    """Each word that is looked for, with its field, and whether this role is meant to say it."""
    found: dict[tuple[Path, str], bool] = {}
    for compared in corpus.comparisons[point]:
        if not _has_listed_values(compared, corpus):
            found |= {(compared.path, word): True for word in _words_of(compared)}
    for team in (team for team in corpus.teams.values() if point.name in team.members or point.name == "user"):
        for stop in team.stop_words:
            found.setdefault(((), stop.text), point.name in (team.closers(stop) or team.members))
        found |= {((), word): True for name, word in team.words if name == point.name}
    for each in corpus.tries:
        if first := each.first(point):
            for path in label_fields(first, each.trace):
                found |= {(path, word): True for word in labels(point.name, each.trace)}
    if corpus.questions[point].shape:  # a stop word is no answer that its schema allows
        return {key: is_meant for key, is_meant in found.items() if key[0]}
    return found


def _words_of(comparison: Comparison) -> list[str]:
    if comparison.kind == "pattern":
        return [as_planned(text) for text in texts_for(comparison.wanted, free_text="x") if text.strip()]
    return [comparison.wanted] if comparison.kind in ("word", "part", "ending") else []


def _has_listed_values(comparison: Comparison, corpus: Corpus) -> bool:
    shape, reply = corpus.questions[comparison.answer.point].shape, comparison.answer.reply
    others = other_values(shape, shape, reply.data) if reply.kind == "json" else ()
    return any(path == comparison.path and value is not None for path, value in others)


def _word_gate(point: InputPoint, path: Path, word: str, others: list[str], corpus: Corpus, is_meant: bool) -> Gate:
    pattern = re.compile(re.escape(word), re.I)

    def text_in(each: Try) -> str:
        first = each.first(point)
        return as_planned(str(first.reply.values.get(path, ""))) if first else ""

    base = best(corpus.tries, lambda each: pattern.search(text_in(each)) and _has_frame(text_in(each), word, others))
    frame = text_in(base) if base else None
    base = base or corpus.reaching(point)
    other_case = word.lower() if word != word.lower() else word.upper()
    texts = {ALONE: word, MISSING: SAMPLE}
    if is_meant:
        texts |= {
            "between spaces": f" {word} ",
            "in another case": other_case,
            "with a full stop": f"{word}.",
            "in bold": f"**{word}**",
            "after other text": f"{SAMPLE} {word}",
            "before other text": f"{word} {SAMPLE}",
            "inside another word": f"x{word}x",
        }
    if frame:  # it may count only together with what else the reply has
        texts = {name: pattern.sub(lambda _, text=text: text, frame) for name, text in texts.items()}  # type: ignore[misc]
    first = base.first(point)
    answer = planned(first.reply) if first and path else BLANK
    return Gate(point, path, word, base, {name: answer.having(path, text) for name, text in texts.items()})


def _has_frame(text: str, word: str, others: list[str]) -> bool:
    rest = re.sub(re.escape(word), "", text, flags=re.I).lower()
    return any(other.lower() in rest for other in others if word.lower() not in other.lower())


def _value_gates(point: InputPoint, corpus: Corpus, with_words: set[Path]) -> Iterator[Gate]:
    base = corpus.reaching(point)
    first, shape = base.first(point), corpus.questions[point].shape
    assert first
    answer, values = planned(first.reply), dict[Path, list[object]]()
    for each in corpus.comparisons[point]:
        if each.kind == "number":
            step = 1 if isinstance(each.wanted, int) else abs(each.wanted) / 10
            values.setdefault(each.path, []).extend(round(each.wanted + n * step, 6) for n in (-1, 0, 1))
    if answer.kind == "json":
        steering = _steering_fields(point, corpus)
        for path, value in other_values(shape, shape, answer.data):
            if path in steering and path not in with_words:
                values.setdefault(path, [value_at(answer.data, path)]).append(value)
    for path, own in values.items():
        cases = {_case_name(value): _having(answer, path, value) for value in own[:_MOST_VALUES]}
        yield Gate(point, path, None, base, cases)
    lengths = {(each.path, int(each.wanted)) for each in corpus.comparisons[point] if each.kind == "length"}
    for path in dict.fromkeys(path for path, _ in sorted(lengths, key=str)):
        sizes = sorted({size + n for place, size in lengths if place == path for n in (-1, 0, 1)})
        cases = {str(size): answer.having(path, _text_of_length(size)) for size in sizes if 0 < size <= _LONGEST}
        yield Gate(point, path, None, base, cases, is_length=True)


def _text_of_length(size: int) -> str:
    return SAMPLE.ljust(size, ".") if size >= len(SAMPLE) else "x" * size


def _steering_fields(point: InputPoint, corpus: Corpus) -> set[Path]:
    """Those that a try has changed, and that then took another course. Flags may count only together."""
    fields: set[Path] = set()
    base = corpus.reaching(point)
    pairs = [(parent, each) for parent, each, _ in corpus.mutations_at(point)]
    for one, other in [*pairs, *((base, each) for each in corpus.tries if each not in corpus.origins)]:
        first, second = one.first(point), other.first(point)
        if first and second and Course.of(one).words_after(point) != Course.of(other).words_after(point):
            old, new = planned(first.reply).values, planned(second.reply).values
            changed = [path for path in old if old[path] != new.get(path)]
            fields |= {path[:n] for path in changed for n in range(1, len(path) + 1)}
    return fields


def _case_name(value: object) -> str:
    if isinstance(value, list):
        return "not empty" if value else "empty"
    if value == SAMPLE:
        return "any text"
    return value if isinstance(value, str) else json.dumps(value)


def _having(answer: Reply, path: Path, value: object) -> Reply:
    """A number in a text takes the place of the one that is there."""
    old = answer.values.get(path)
    if isinstance(old, str) and isinstance(value, int | float) and not isinstance(value, bool):
        text, count = re.subn(r"\d+(\.\d+)?", f"{value:g}", old, count=1)
        return answer.having(path, text if count else f"{value:g}")
    return answer.having(path, value)


def late_plans(gate: Gate) -> Iterator[Plan]:
    """Where a case makes the role go round a loop: each other way out of it, in the second round and in the last."""
    rounds = {name: len(each.trace.answers(gate.point)) for name, each in gate.tries.items()}
    longest = max(rounds, key=lambda name: rounds[name], default=None)
    if longest is None or rounds[longest] < 2 or gate.cases.keys() == {ALONE, MISSING}:  # a word that is not its own
        return
    looping = gate.tries[longest]
    for names in gate.outcomes().values():
        for start in dict.fromkeys([1] if looping.trace.loop else [1, rounds[longest] - 1]):
            if longest not in names:
                schedule = ReplySchedule(gate.point, start, (gate.cases[names[0]],))
                yield replace(looping.plan.having(schedule), max_loop_requests=looping.loop_limit)
