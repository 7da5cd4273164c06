"""The words that a role is told to answer with, and that the app looks for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.samples import Path
from rolecall._internal.search.faults.fault import best
from rolecall._internal.search.marks import marked_text
from rolecall._internal.search.plan import Asker, Move
from rolecall._internal.search.prompts import capital_words, spelling_in
from rolecall._internal.search.tries import Try

_NO = (
    r"no|not\b.*|reject\w*|den(y|ied)|declined?|fail(ed)?|block(ed)?|re(do|vise|vision|work|try)\b.*|needs?[ _].*|false"
)
_NO += r"|(un|in|ir|dis|non.?)(approv|accept|valid|safe|relevant|correct|sufficient|compl|appropriate)\w*"
_YES = r"(approv|accept|pass|valid|safe|allow|compliant)\w*|yes|true|ok|lgtm"


def means_no(word: str) -> bool:
    return bool(re.fullmatch(_NO, word, re.I))


def means_yes(word: str) -> bool:
    return bool(re.fullmatch(_YES, word, re.I))


class Trigger(NamedTuple):
    """A word in a role's reply that decides what the app does next."""

    asker: Asker
    word: str  # as the prompt spells it
    site: Site | None
    base: Try
    answer: Move  # into which the word goes
    path: Path = ()
    is_stop_word: bool = False

    def saying(self, text: str) -> Move:
        return self.answer.having(self.path, text)

    @property
    def neutral(self) -> Move:
        return self.saying(marked_text(self.asker, self.path))

    @property
    def prompt(self) -> str:
        return self.base.trail.questions[self.asker].prompt

    @property
    def offered_words(self) -> list[str]:
        """The prompt's other answers, which the app may not look for."""
        listed = re.findall(r"""["'`*]([\w -]{2,24})["'`*]""", self.prompt)
        return [
            *capital_words(self.prompt),
            *listed,
            *(["yes", "no"] if re.search(r"\byes( or |/)no\b", self.prompt, re.I) else []),
        ]


def triggers_in(tries: list[Try]) -> list[Trigger]:
    found: dict[tuple[Asker, Path, str], list[Trigger]] = {}
    # A stop word has its effect before any check of the app's own.
    for trigger in sorted(
        (trigger for each in tries for trigger in _triggers(each)), key=lambda trigger: not trigger.is_stop_word
    ):
        found.setdefault((trigger.asker, trigger.path, trigger.word), []).append(trigger)
    chosen = (best(trigger.base for trigger in alike) for alike in found.values())
    return [
        next(trigger for trigger in alike if trigger.base is base)
        for base, alike in zip(chosen, found.values(), strict=True)
    ]


def _triggers(each: Try) -> Iterator[Trigger]:
    trail, blank = each.trail, Move("say", "")
    for check in trail.checks:
        asker, question = check.said.asker, trail.questions[check.said.asker]
        if asker.kind != "model" or not check.is_sure or check.kind not in ("word", "pattern"):
            continue
        if check.said.move.kind == "json" and not _is_free_text(check.path, each, asker):
            continue
        words = (
            [check.wanted]
            if check.kind == "word"
            else re.findall(r"(?<!\\)\b[A-Za-z_]{3,}\b", check.wanted.replace(r"\b", " "))
        )
        for wanted in (word.strip() for word in words):
            if re.fullmatch(r"[^\W\d][\w :-]*[^\W\d]", wanted) and (word := spelling_in(question.prompt, wanted)):
                yield Trigger(asker, word, check.site, each, check.said.move if check.path else blank, check.path)
    for asker, question in trail.questions.items():
        for team in (team for team in trail.maps.values() if asker.kind == "model" and asker.name in team.members):
            for stop in team.stop_words:
                is_told = asker.name in (team.closers(stop) or team.members) and stop.text in question.prompt
                if is_told and not question.shape:
                    yield Trigger(asker, stop.text, trail.stop_sites.get(stop.text), each, blank, is_stop_word=True)
            for name, word in team.words:
                if name == asker.name and word in question.prompt:
                    yield Trigger(asker, word, trail.starts.get(team.key), each, blank)


def _is_free_text(path: Path, each: Try, asker: Asker) -> bool:
    """A field that a schema limits to some values gets no other from a model."""
    first = each.trail.answers(asker)[0].move
    return first.values.get(path) == marked_text(asker, path)
