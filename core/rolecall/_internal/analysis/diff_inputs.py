"""How two Runs differ in what they were given: the task, the models and the prompts.

One cause is one difference. A prompt repeats the task, the earlier replies and itself, so only the sentences that are
its own are compared, each once. After the row at which the Runs part ways they are in different conversations, and
only a role's first prompt is still compared.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from itertools import takewhile
from typing import Literal

from rolecall._internal.analysis import sentences
from rolecall._internal.analysis.run_inputs import GivenText, Inputs, RoleInputs
from rolecall._internal.analysis.sentences import QUOTE, Sentence, comparable
from rolecall._internal.names import BUILT_IN
from rolecall._internal.values import joined_with_and

_VERSION = re.compile(r"(?:[-@](?:\d{4}-\d\d-\d\d|\d{8}|[01]\d[0-3]\d|0\d\d)|[-:](latest))$")
# Where a framework puts the app's instructions among words of its own. The others send them first, as they are.
_INSTRUCTIONS = {
    "crewai": r"(?s)\nYour personal goal is: (.*?)\n+(?:Current Task:|You ONLY have|To give my best|\Z)",
    "adk": r"(?s)\A(.*?)You are an agent\. Your internal name is",
}
_DEFAULT_INSTRUCTIONS = re.compile(r"You are a helpful AI [Aa]ssistant\.(?:\sSolve tasks using your |\n|\Z)")

_Pair = tuple[str, str]  # what each Run has in one place


@dataclass(frozen=True)
class Change:
    """`a` and `b` are what each Run has there: a model's name, or the sentences that differ. One may be empty."""

    kind: Literal["task", "model", "prompt"]
    roles: tuple[str, ...]  # none for the team's task
    a: str
    b: str

    @property
    def heading(self) -> str:
        names = joined_with_and(self.roles)
        return f"the {self.kind} of {names} differs" if names else f"the {self.kind} differs"

    @property
    def excerpts(self) -> _Pair:
        return sentences.excerpts(self.a, self.b)

    @property
    def message(self) -> str:
        one, other = (f'"{text}"' if text else "nothing" for text in self.excerpts)
        return f"{self.heading}: {one} | {other}"


def compare_inputs(a: Inputs, b: Inputs) -> tuple[list[Change], list[str]]:
    """The changes, and notes on what was not compared."""
    comparison = _Comparison(a, b)
    return comparison.changes(), list(comparison.notes())


class _Comparison:
    def __init__(self, a: Inputs, b: Inputs) -> None:
        self._sides = a, b
        self._shared = {key: (role, b.roles[key]) for key, role in a.roles.items() if key in b.roles}
        self._is_one_framework = a.run.framework == b.run.framework
        self._rows_match = a.parts_at is None  # so far, nothing explains a difference in a prompt
        self._ignored_ids = False

    def changes(self) -> list[Change]:
        found = [Change("task", (), *pair) for pair in self._task()]
        if self._is_one_framework:  # another one words its dispatches otherwise
            for one, other in self._shared.values():
                ours, theirs = (
                    [each for each in role.dispatches if each.index not in side.in_rows]
                    for role, side in zip((one, other), self._sides, strict=True)
                )
                found += [Change("task", (one.name,), *pair) for pair in self._texts(ours, theirs, not found)]
        has_same_task = not found
        for key, (one, other) in self._shared.items():
            found += [Change("model", (one.name,), *pair) for pair in self._models(one.models, other.models)]
            if self._is_one_framework:
                pairs = self._texts(one.prompts, other.prompts, has_same_task)
            else:
                pairs = [] if key in BUILT_IN else self._instructions(one.prompts, other.prompts)
            found += [Change("prompt", (one.name,), *pair) for pair in pairs]
        return _one_for_each_cause(found)

    def notes(self) -> Iterator[str]:
        ours, theirs = (bool(side.task) for side in self._sides)
        has_dispatches = any(role.dispatches for side in self._sides for role in side.roles.values())
        if ours != theirs:
            yield f"the task was not compared: only the {'first' if ours else 'second'} Run shows the user's"
        elif has_dispatches and not (ours or self._is_one_framework):
            yield "the task was not compared: it is only in dispatches, which each framework words in its own way"
        yield from self._not_compared("models", lambda role: role.models)
        yield from self._not_compared("prompts", lambda role: role.prompts)
        if not self._is_one_framework and any(one.prompts and other.prompts for one, other in self._shared.values()):
            yield "of the prompts, only the roles' instructions were compared: the frameworks differ"
        if self._ignored_ids:
            yield "ids and times in the task and the prompts were not compared, and some differ"

    def _not_compared(self, what: str, texts_of: Callable[[RoleInputs], list[GivenText]]) -> Iterator[str]:
        ours, theirs = ({key for key, role in side.roles.items() if texts_of(role)} for side in self._sides)
        roles = self._sides[1].roles | self._sides[0].roles
        if bool(ours) != bool(theirs):
            yield f"{what} were not compared: only the {'first' if ours else 'second'} Run has them"
        elif not ours:
            if any(role.calls for side in self._sides for role in side.roles.values()):
                hint = "; run with --prompts" if what == "prompts" else ""
                yield f"{what} were not compared: neither Run has them{hint}"
        elif self._rows_match:
            partial = {key for side in self._sides for key, r in side.roles.items() if len(texts_of(r)) < r.calls}
            if names := [role.name for key, role in roles.items() if key in partial | (ours ^ theirs)]:
                yield f"the {what} of {', '.join(names)} were not all compared: a Run lacks some"

    def _task(self) -> list[_Pair]:
        if not all(side.task for side in self._sides):
            return []
        texts = ["\n".join(each.text for each in side.task) for side in self._sides]
        if not self._is_one_framework:  # one may take as a field of its input what the other takes as text
            texts = [sentences.only_value(text) for text in texts]
        self._look_for_ids(*([text] for text in texts))
        ours, theirs = (sentences.sentences(text, {}) for text in texts)
        return [(_shown(one), _shown(other)) for one, other in sentences.changed_runs(ours, theirs)]

    def _look_for_ids(self, ours: Sequence[str], theirs: Sequence[str]) -> None:
        only_ours, only_theirs = ({" ".join(text.split()) for text in side} for side in (ours, theirs))
        if {*map(comparable, only_ours - only_theirs)} & {*map(comparable, only_theirs - only_ours)}:
            self._ignored_ids = True

    def _in_step(self, ours: list[GivenText], theirs: list[GivenText]) -> tuple[list[GivenText], list[GivenText]]:
        """Those of a role's requests that both Runs made in the same conversation, and always its first."""
        if self._rows_match:
            return ours, theirs
        count = max(min(self._sides[0].count_before_parting(ours), self._sides[1].count_before_parting(theirs)), 1)
        return ours[:count], theirs[:count]

    def _models(self, ours: list[GivenText], theirs: list[GivenText]) -> list[_Pair]:
        if not (ours and theirs):
            return []
        names, others = ([*dict.fromkeys(each.text for each in side)] for side in self._in_step(ours, theirs))
        if all(_is_among(name, others) for name in names) and all(_is_among(name, names) for name in others):
            return []
        return [(", ".join(names), ", ".join(others))]

    def _texts(self, ours: list[GivenText], theirs: list[GivenText], has_same_task: bool) -> list[_Pair]:
        """A role's prompts or dispatches, in two Runs on one framework."""
        if not (ours and theirs) or {each.text for each in ours} == {each.text for each in theirs}:
            return []
        in_step = self._in_step(ours, theirs)
        one, other = (_RoleTexts(side, texts) for side, texts in zip(self._sides, in_step, strict=True))
        self._look_for_ids(*([each.sent for each in side.own] for side in (one, other)))
        changed = [
            (_shown([each for each in left if other.lacks(each)]), _shown([each for each in right if one.lacks(each)]))
            for left, right in sentences.changed_runs(one.own, other.own)
        ]
        if found := [pair for pair in changed if any(pair)] or self._reordered(one, other):
            return found
        return self._passed_on(ours, theirs) if self._rows_match and has_same_task else []

    def _reordered(self, one: _RoleTexts, other: _RoleTexts) -> list[_Pair]:
        """Only of the instructions: what is passed on comes in the order in which concurrent work has ended."""
        ours, theirs = ([each.key for each in side.opening] for side in (one, other))
        is_reordered = ours != theirs and sorted(ours) == sorted(theirs)
        return [(_shown(one.opening), _shown(other.opening))] if is_reordered else []

    def _passed_on(self, ours: list[GivenText], theirs: list[GivenText]) -> list[_Pair]:
        """No sentence is new, but a prompt may have other texts in it. Later ones would only repeat that."""
        key_of = cache(comparable)  # most sentences come again in every prompt
        distinct = [
            {tuple(sorted(map(key_of, sentences.split(each.text)))): each for each in side} for side in (ours, theirs)
        ]
        unmatched = [
            [each for key, each in own.items() if key not in other] for own, other in (distinct, distinct[::-1])
        ]
        if not any(unmatched):
            return []
        earliest = [only[0] if only else side[-1] for only, side in zip(unmatched, (ours, theirs), strict=True)]
        one, other = (
            sentences.sentences(each.text, side.said_before(each.index))
            for each, side in zip(earliest, self._sides, strict=True)
        )
        runs = list(sentences.changed_runs(one, other, by_sent=True))
        left, right = ([each for run in runs for each in run[side]] for side in (0, 1))
        if _shown(left) == _shown(right):  # two texts of one author
            return [(" ".join(each.sent for each in left), " ".join(each.sent for each in right))] if runs else []
        return [(_shown(left), _shown(right))]

    def _instructions(self, ours: list[GivenText], theirs: list[GivenText]) -> list[_Pair]:
        """Across frameworks, each sentence of a role's instructions must be somewhere in its other prompts."""
        if not (ours and theirs):
            return []
        tasks = {sentences.only_value(each.text).strip(): "user" for side in self._sides for each in side.task}
        said = [tasks | side.said_before(own[0].index) for side, own in zip(self._sides, (ours, theirs), strict=True)]
        missing, everything = [], []
        for side, own, other, quotes in zip(self._sides, (ours, theirs), (theirs, ours), said, strict=True):
            words = _words("\n".join(each.text for each in other))
            instructions = _instructions_in(own[0].text, side.run.framework, quotes)
            missing.append([each.shown for each in instructions if _words(each.sent) not in words])
            everything.append(sentences.split(own[0].text))
        if bool(missing[0]) != bool(missing[1]):  # its new wording may be outside what is known to be instructions
            side_with = 0 if missing[0] else 1
            new = [each for each in everything[1 - side_with] if each not in everything[side_with]]
            missing[1 - side_with] = [near for each in missing[side_with] for near in get_close_matches(each, new, 1)]
        return [(" ".join(missing[0]), " ".join(missing[1]))] if any(missing) else []


class _RoleTexts:
    """The sentences of a role's prompts that are their own, each once."""

    def __init__(self, inputs: Inputs, texts: Sequence[GivenText]) -> None:
        self.own: list[Sentence] = []
        self.opening: list[Sentence] = []  # of the first, before any text is passed on
        self._keys: set[str] = set()
        self._sent: set[str] = set()
        previous = None
        for each in texts:
            new = each.text.removeprefix(f"{previous}\n") if previous else each.text  # a conversation only grows
            previous, said = each.text, inputs.said_before(each.index)
            found = sentences.sentences(new, said)
            if each is texts[0]:
                self.opening = list(takewhile(lambda sentence: QUOTE not in sentence.key, found))
            for sentence in found:
                is_part_of_quote = len(sentence.sent) > 20 and any(sentence.sent in text for text in said)
                if self.lacks(sentence) and sentence.has_own_words and not is_part_of_quote:
                    self.own.append(sentence)
                self._keys.add(sentence.key)
            self._sent.update(map(comparable, sentences.split(new)))

    def lacks(self, sentence: Sentence) -> bool:
        """A short reply, such as APPROVED, may be taken for a quote in a sentence that both have word for word."""
        is_sent = self._sent.issuperset(map(comparable, sentences.split(sentence.sent)))
        return not (is_sent or sentence.key in self._keys)


def _shown(run: Sequence[Sentence]) -> str:
    return " ".join(each.shown for each in run)


def _words(text: str) -> str:
    """So that one text can be looked for in another, whatever stands between their words."""
    return "".join(f" {word} " for word in re.findall(r"\w+", comparable(text)))


def _instructions_in(prompt: str, framework: str | None, said: dict[str, str]) -> Iterator[Sentence]:
    """The sentences of a first prompt that are surely the app's: those before the first text that is passed on."""
    if pattern := _INSTRUCTIONS.get(framework or ""):
        found = re.search(pattern, prompt)
        prompt = found[1] if found else ""
    elif framework in ("autogen", "ag2") and _DEFAULT_INSTRUCTIONS.match(prompt):
        return
    for sentence in sentences.sentences(prompt, said):
        is_instruction = len(sentence.key.replace(QUOTE, " ").split()) > 2  # and no label, such as "Task:"
        if QUOTE not in sentence.key:
            if is_instruction or not sentence.key.endswith(":"):
                yield sentence
        elif not is_instruction:
            return
        else:
            yield replace(sentence, sent=max(sentence.key.split(QUOTE), key=len))


def _is_among(model: str, others: Sequence[str]) -> bool:
    """A provider answers for `gpt-4o` as `gpt-4o-2024-08-06`. Two dates are two models."""
    name, version = _name_and_version(model)
    alike = (other for each, other in map(_name_and_version, others) if each == name)
    return any(version == other or not (version and other) for other in alike)


def _name_and_version(model: str) -> _Pair:
    name = model.rpartition("/")[2].casefold()
    found = _VERSION.search(name)
    return (name[: found.start()], "" if found[1] else found[0][1:]) if found else (name, "")


def _one_for_each_cause(changes: Sequence[Change]) -> list[Change]:
    """The same words, changed in the same way, are one change. In a task, they are no change of the prompts too."""
    merged: dict[object, Change] = {}
    for change in changes:
        cause = (change.a, change.b) if change.kind == "model" else sentences.changed_words(change.a, change.b)
        first = merged.setdefault(cause, change)
        if first.roles and first.kind == change.kind:
            merged[cause] = replace(first, roles=tuple(dict.fromkeys(first.roles + change.roles)))
    return list(merged.values())
