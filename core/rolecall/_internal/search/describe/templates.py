"""A request as a template: the app's own words, with a slot wherever another's text goes."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from rolecall._internal.analysis import sentences
from rolecall._internal.errors import RolecallError
from rolecall._internal.files import read_text
from rolecall._internal.patterns import without_ids_and_times
from rolecall._internal.runtime.adapters import adapters
from rolecall._internal.samples import Path
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.lexicon import as_word
from rolecall._internal.search.observe.marks import MARK
from rolecall._internal.search.observe.trace import RecordedReply

VARYING = "<varies>"  # in the place of an id or a time
SPEAKERS = ("user", "human", "assistant", "ai")  # beside the roles, these label the lines of a transcript
_MARKED = re.compile(rf"(?:Sample text )?{MARK.pattern}", re.I)
_LONGEST_FILE = 1 << 20
_SURELY_COPIED = 30  # characters. A shorter text without a mark may stand in a prompt as the app's own word.


class Slot(NamedTuple):
    name: str  # `user`, a role or a tool
    answer: RecordedReply | None = None  # None for the task
    path: Path = ()  # to a field of a structured answer

    def __str__(self) -> str:
        return "{" + ".".join([self.name, *(step for step in self.path if isinstance(step, str))]) + "}"


Template = tuple[str | Slot, ...]


class Prompt(NamedTuple):
    instructions: Template
    messages: tuple[Template, ...]

    @property
    def templates(self) -> tuple[Template, ...]:
        return self.instructions, *self.messages

    @property
    def slots(self) -> list[Slot]:
        return [piece for template in self.templates for piece in template if isinstance(piece, Slot)]


def text_of(template: Template) -> str:
    return "".join(map(str, template))


def task_of(each: Try) -> str | None:
    """The text that the app gives its team by itself. None if it takes one from its user, or has none."""
    first = next(iter(each.trace.model_replies), None)
    if first is None or first.sent is None:
        return None
    before = [source for source in each.trace.sources if source.at <= first.at]
    if any(source.kind == "input" and source.has_mark for source in before):
        return None
    prompts = "\n".join(one.sent.text for one in each.trace.model_replies if one.sent)
    given = [source for source in before if source.kind in ("given", "input") and source.text in prompts]
    if given:
        return max((source.text for source in given if source.name == given[0].name), key=len)
    is_plain = not each.trace.maps  # so that it has started no team with any text
    return first.sent.messages[-1] if is_plain and first.sent.messages else None


class Templates:
    """Makes those of one app. Each of the `tasks` stands for the user's text."""

    def __init__(self, corpus: Corpus, tasks: Iterable[str | None]) -> None:
        self._code, self._tasks = corpus.code, [task for task in tasks if task]
        self._read_files = {file for each in corpus.tries for file in each.trace.read_files}
        self._around: dict[str, list[str]] = {}

    def as_sent(self, answer: RecordedReply, each: Try) -> Prompt:
        assert answer.sent
        texts = list(self._texts_before(answer, each))
        templates = [self._template(text, texts) for text in (answer.sent.instructions, *answer.sent.messages)]
        return Prompt(templates[0], tuple(templates[1:]))

    def own(self, answer: RecordedReply, each: Try, keeping: Sequence[str] = (), with_headings: bool = False) -> Prompt:
        """Without the framework's words, but for those that have one of the words to keep."""
        assert answer.sent
        texts, declared = list(self._texts_before(answer, each)), answer.sent.own_texts

        def own_part(text: str) -> str:
            if declared is not None:
                spans = _spans(text, [*((one, None) for one in declared), *texts], self._is_own_word)
                parts = [
                    (slot.name if slot else declared[text[start:end]], text[start:end]) for start, end, slot in spans
                ]
                return "\n\n".join(
                    f"{heading}:\n{part}" if heading and with_headings else part for heading, part in parts
                )
            return self._boilerplate.sub(lambda it: it[0] if any(word in it[0] for word in keeping) else "", text)

        sent = (answer.sent.instructions, *answer.sent.messages)
        templates = [self._template(own_part(text), texts) for text in sent]
        return Prompt(templates[0], tuple(filter(None, templates[1:])))

    @cached_property
    def _boilerplate(self) -> re.Pattern[str]:
        """Of every framework, since a port may carry some along."""
        return re.compile("|".join(f"(?:{each})" for adapter in adapters() for each in adapter.boilerplate), re.S)

    def _texts_before(self, answer: RecordedReply, each: Try) -> Iterator[tuple[str, Slot]]:
        """Of two that are the same, the first is meant."""
        for earlier in reversed(each.trace.replies):
            if earlier.at < answer.at:
                yield from _texts_of(earlier)
        yield from ((task, Slot("user")) for task in self._tasks)
        typed = (source for source in each.trace.sources if source.kind == "input" and source.has_mark)
        yield from ((source.text, Slot("user")) for source in typed)

    def _template(self, text: str, texts: list[tuple[str, Slot]]) -> Template:
        pieces: list[str | Slot] = []
        done = 0
        for start, end, slot in _spans(text, texts, self._is_own_word):
            assert slot
            pieces += [self._mask_varying(text[done:start]), slot]
            done = end
        return tuple(piece for piece in (*pieces, self._mask_varying(text[done:])) if piece != "")

    def _mask_varying(self, text: str) -> str:
        """An id or a time that is written in the app is the same in every run."""

        def masked_line(line: str) -> str:
            fixed = without_ids_and_times(line, "\0").split("\0")
            if len(fixed) == 1 or not (found := re.fullmatch("(.+?)".join(map(re.escape, fixed)), line, re.S)):
                return line
            values = [value if value in self._written else VARYING for value in found.groups()]
            return "".join(part + value for part, value in zip(fixed, [*values, ""], strict=True))

        return "".join(map(masked_line, _MARKED.sub("", text).splitlines(keepends=True)))

    @cached_property
    def _written(self) -> str:
        """All the text in the app's code, and in the files that it reads."""
        texts = [text.value for text in self._code.texts]
        for file in self._read_files:
            with suppress(RolecallError):  # it is no text, or the app has made it
                texts.append(read_text(file, _LONGEST_FILE))
        return "\n".join(texts)

    @cached_property
    def _literals(self) -> set[str]:
        """Each line of the app's texts, in the pieces between its placeholders."""
        return {piece.strip() for text in self._code.texts for piece in re.split(r"\n|\{\w*\}", text.value)}

    def _is_own_word(self, text: str, start: int, end: int) -> bool:
        """Whether that part of a prompt is inside a longer text of the app's, or of its framework's."""
        if any(found.start() <= start and end <= found.end() for found in self._boilerplate.finditer(text)):
            return True
        word = text[start:end]
        if word not in self._around:
            self._around[word] = [literal for literal in self._literals if word in literal and literal != word]
        return any(each in text[max(end - len(each), 0) : start + len(each)] for each in self._around[word])


def _texts_of(answer: RecordedReply) -> Iterator[tuple[str, Slot]]:
    reply, name = answer.reply, answer.point.name
    whole = Slot(name, None if answer.point.kind == "input" else answer)
    if reply.kind == "json":
        compact = json.dumps(reply.data, ensure_ascii=False, separators=(",", ":"))
        yield from ((text, whole) for text in (reply.text, compact, json.dumps(reply.data, indent=2), str(reply.data)))
        fields = ((path, value) for path, value in reply.values.items() if value is not None)
        yield from ((str(value), Slot(name, answer, path)) for path, value in fields)
    elif text := str(reply.written.get("say", "")).strip():
        yield text, whole


def _spans(
    text: str, wanted: Sequence[tuple[str, Slot | None]], is_own_word: Callable[[str, int, int], bool]
) -> list[tuple[int, int, Slot | None]]:
    """Where each is in the text, in order. The longer of two that overlap wins, and a mark alone comes last."""
    found: list[tuple[int, int, Slot | None]] = []
    marks = [(mark[0], slot) for part, slot in wanted if slot and (mark := _MARKED.search(part))]
    marks.sort(key=lambda pair: not pair[1].path)  # a field, and not the whole answer that it is in
    for part, slot in [*sorted(wanted, key=lambda pair: -len(pair[0])), *marks]:
        is_marked = bool(slot and MARK.search(part))
        is_sure = is_marked or len(part) >= _SURELY_COPIED or slot is None
        if not part or not (is_marked or part in text):
            continue
        pattern = re.escape(part) if is_sure else as_word(re.escape(part))
        for start, end in (each.span() for each in re.finditer(pattern, text, re.I if is_marked else 0)):
            is_free = all(end <= other[0] or other[1] <= start for other in found)
            if is_free and (is_sure or not is_own_word(text, start, end)):
                found.append((start, end, slot))
    return sorted(found, key=lambda span: span[0])


def split_sentences(text: str) -> list[str]:
    return [" ".join(part.split()) for part in sentences.split(text)]


def sentences_of(templates: Iterable[Template], is_name: Callable[[str], bool]) -> list[str]:
    """The words around the slots. A name alone is only the label of a speaker."""
    texts = (piece for template in templates for piece in template if isinstance(piece, str))
    parts = (part for text in texts for part in split_sentences(text))
    return list(dict.fromkeys(part for part in parts if re.search(r"\w", part) and not is_name(part)))
