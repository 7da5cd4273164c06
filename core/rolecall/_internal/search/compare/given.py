"""The differences in what two apps give a role: its model, its prompt, its tools, and whose text."""

import re
from collections.abc import Iterator
from functools import cached_property

from rolecall._internal.names import fold
from rolecall._internal.samples import leaves
from rolecall._internal.search.compare.behaviour import occasion, readable
from rolecall._internal.search.compare.difference import Difference, Kind
from rolecall._internal.search.compare.given_tools import tool_differences
from rolecall._internal.search.compare.pairs import Pair, Sides
from rolecall._internal.search.compare.wording import lacking, quoted, quoted_together
from rolecall._internal.search.describe.course import Course
from rolecall._internal.search.describe.description import sources_of
from rolecall._internal.search.describe.long_replies import cuts_in
from rolecall._internal.search.describe.templates import SPEAKERS, Prompt, Slot, Templates, sentences_of
from rolecall._internal.search.observe.marks import MARK
from rolecall._internal.search.observe.trace import RecordedReply, SentRequest
from rolecall._internal.secrets.printing import hide
from rolecall._internal.values import shared_start

_Turns = tuple[RecordedReply, RecordedReply]


class Given:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._found: dict[tuple[Kind, str, str], Difference] = {}  # by kind, role and subject
        self._seen: set[object] = set()
        self.compared: set[str] = set()  # the roles, by their common names

    @cached_property
    def _tasks(self) -> list[str]:
        """An app with no framework shows its task only together with the words that it puts around it."""
        tasks = [found.task for found in self._sides.surveys if found.task]
        return [task for task in tasks if not any(other in task and other != task for other in tasks)]

    @cached_property
    def _templates(self) -> list[Templates]:
        return [Templates(found.corpus, self._tasks) for found in self._sides.surveys]

    @cached_property
    def _names(self) -> set[str]:
        """Those that only label a speaker, or a part of a prompt."""
        surveys = self._sides.surveys
        sent = (one.sent for found in surveys for each in found.tries for one in each.trace.replies if one.sent)
        headings = {heading for one in sent for heading in (one.own_texts or {}).values() if heading}
        return {fold(name) for found in surveys for name in (*found.corpus.roles, *headings, *SPEAKERS)}

    def differences(self) -> list[Difference]:
        return list(self._found.values())

    def take(self, pair: Pair) -> None:
        for turns in pair.turns():
            self.take_turns(pair, turns, has_same_replies=True)
        if pair.parting is None and not any(pair.last_of(0, step) for step in pair.steps[0] if step.kind == "turn"):
            self._take_results(pair)

    def take_cuts(self, pair: Pair) -> None:
        """Of a pair with long replies."""
        for turns in pair.turns():
            old, new = (cuts_in(turn, each) for turn, each in zip(turns, pair.tries, strict=True))
            resolve = self._sides.role_names.resolve
            names = {resolve(name): name for name in (*new, *old)}
            sizes = [{resolve(name): f"about {size:,} characters" for name, size in own.items()} for own in (old, new)]
            role = turns[0].point.name
            for key in (key for key in names if sizes[0].get(key) != sizes[1].get(key)):
                amounts = self._sides.in_each(*(own.get(key, "all") for own in sizes))
                what = f"{{roles}}: of {names[key]}'s text it gets {amounts}"
                self._found.setdefault(("gets", role, ""), Difference("gets", [role], what, pair, turns))

    def take_turns(self, pair: Pair, turns: _Turns, has_same_replies: bool) -> None:
        old, new = turns[0].sent, turns[1].sent
        role = turns[0].point.name
        self.compared.add(self._sides.role_names.resolve(role))
        if old is None or new is None:
            return
        key = role, old.instructions, old.messages, new.instructions, new.messages
        if key in self._seen:
            return
        self._seen.add(key)
        prompts = [each.own(turn, one) for each, turn, one in zip(self._templates, turns, pair.tries, strict=True)]
        found: list[tuple[Kind, str, str]] = []
        if has_same_replies:
            found += [("gets", "", what) for what in self._gets(pair, turns, prompts)]
        found += [("prompt", "", what) for what in self._words(prompts, (old, new), has_other_slots=bool(found))]
        if old.model and new.model:
            found += [("model", "", what) for what in self._models(old, new)]
            found += [("tools", tool, what) for tool, what in tool_differences(self._sides, old, new)]
            found += [("prompt", "answer", what) for what in self._answers(pair, turns)]
        if not found and has_same_replies and self._sides.is_one_framework:
            found += [("prompt", "", what) for what in self._all_words(pair, turns)]
        for kind, subject, what in found:
            self._found.setdefault((kind, role, subject), Difference(kind, [role], "{roles}" + what, pair, turns))
        self._take_task(pair, turns)

    def _take_task(self, pair: Pair, turns: _Turns) -> None:
        old, new = (found.task for found in self._sides.surveys)
        if old and new and len(set(self._tasks)) == 2:
            texts = [turn.sent.text if turn.sent else "" for turn in turns]
            if old in texts[0] and new in texts[1] and old not in texts[1] and new not in texts[0]:
                what = "the task is " + self._sides.in_each(quoted(old), quoted(new))
                self._found.setdefault(("prompt", "user", ""), Difference("prompt", ["user"], what, pair, turns))

    def _gets(self, pair: Pair, turns: _Turns, prompts: list[Prompt]) -> Iterator[str]:
        resolve = self._sides.role_names.resolve
        both = [sources_of(*each) for each in zip(turns, prompts, pair.tries, strict=True)]
        names = {resolve(name): name for own in both[::-1] for name, _ in own}
        old, new = ({(resolve(name), text) for name, text in own} for own in both)

        def beyond(one: set[tuple[str, str]], other: set[tuple[str, str]]) -> list[str]:
            has_some = {name for name, _ in other}
            roles = sorted({name for name, _ in one - other})
            return [f"{'more of ' if name in has_some else ''}{_whose(names[name])} text" for name in roles]

        if old != new:
            yield f": {self._sides.only(beyond(old, new), beyond(new, old))}"

    def _take_results(self, pair: Pair) -> None:
        """Apps print more or less. It counts if they have nothing in common, or one keeps back its usual result."""
        resolve = self._sides.role_names.resolve
        marks = [{mark for one in course.delivered for mark in MARK.findall(one.reply.text)} for course in pair.courses]
        old, new = ({resolve(name) for name in course.result} for course in pair.courses)
        is_kept_back = bool((old ^ new) & self._results) and not (old and new and self._prints_all)
        if is_kept_back or (old and new and not marks[0] & marks[1]):
            whose = [" and ".join(f"{name}'s" for name in course.result) or "no role's" for course in pair.courses]
            if whose[0] == whose[1]:
                whose[1] = "another of " + whose[1]
            what = ", ".join(
                [*occasion(pair), "the result has " + self._sides.in_each(*(f"{each} text" for each in whose))]
            )
            self._found.setdefault(("gets", "user", "result"), Difference("gets", ["user"], readable(what), pair))

    @cached_property
    def _results(self) -> set[str]:
        """The roles whose text both apps deliver in some try."""
        resolve = self._sides.role_names.resolve
        old, new = (
            {resolve(name) for each in found.tries for name in Course.of(each).result} for found in self._sides.surveys
        )
        return old & new

    @cached_property
    def _prints_all(self) -> bool:
        """Whether either shows its whole transcript."""
        bases = (found.corpus.best() for found in self._sides.surveys)
        courses = [Course.of(each) for each in bases if each]
        return any(
            len(each.result) > 1
            and set(each.result) >= {one.point.name for one in each.turns if MARK.search(one.reply.text)}
            for each in courses
        )

    def _words(
        self, prompts: list[Prompt], sent: tuple[SentRequest, SentRequest], has_other_slots: bool
    ) -> Iterator[str]:
        """In any order and any message, since frameworks lay a prompt out differently."""
        old, new = (sentences_of(prompt.templates, lambda text: fold(text) in self._names) for prompt in prompts)
        old, new = [*map(hide, old)], [*map(hide, new)]  # another key is no other prompt
        lost, gained = lacking(old, new), lacking(new, old)
        if bool(sent[0].model) != bool(sent[1].model):  # a model may be told more than a slice's goal and input
            lost, gained = ([], gained) if sent[0].model else (lost, [])
        is_labels = has_other_slots and all(each.endswith(":") for each in (*lost, *gained))
        if (lost or gained) and not is_labels:
            shown = (lost or _shortened(old, new, gained), gained or _shortened(new, old, lost))
            yield f": {self._sides.only(*map(quoted_together, shown))}"

    def _all_words(self, pair: Pair, turns: _Turns) -> Iterator[str]:
        """On one framework its own words count too, and so does the order, since only the app can have changed them."""
        old, new = (
            [word for template in each.as_sent(turn, one).templates for word in self._tokens(template)]
            for each, turn, one in zip(self._templates, turns, pair.tries, strict=True)
        )
        if old != new:
            same = shared_start(old, new)
            parts = (quoted(" ".join(own[max(same - 3, 0) : same + 12])) for own in (old, new))
            yield f": the prompt has {self._sides.in_each(*parts)}"

    def _tokens(self, template: tuple[str | Slot, ...]) -> Iterator[str]:
        """An alias may have another name in the prompt, as in CrewAI's "You are NAME"."""
        resolve = self._sides.role_names.resolve
        for piece in template:
            if isinstance(piece, Slot):
                yield f"{{{resolve(piece.name)}}}"
                continue
            for role in sorted((role for found in self._sides.surveys for role in found.corpus.roles), key=len)[::-1]:
                piece = re.sub(rf"\b{re.escape(role)}\b", lambda it: resolve(it[0]), piece)
            yield from piece.split()

    def _models(self, old: SentRequest, new: SentRequest) -> Iterator[str]:
        names = [str(each.model).rpartition("/")[2] for each in (old, new)]  # a provider's prefix is optional
        parts = ["the model is " + self._sides.in_each(old.model, new.model)] if names[0] != names[1] else []
        for name in dict.fromkeys([*old.settings, *new.settings]):
            if old.settings.get(name) != new.settings.get(name):
                values = (each.settings.get(name, "not set") for each in (old, new))
                parts.append(f"{name} is {self._sides.in_each(*values)}")
        if parts:
            yield f": {'; '.join(parts)}"

    def _answers(self, pair: Pair, turns: _Turns) -> Iterator[str]:
        old, new = pair.answer_schemas(turns)
        if old == new:
            return
        if old is None or new is None:
            yield ": the answer is to be " + self._sides.in_each(*("JSON" if each else "text" for each in (old, new)))
            return
        one, other = (dict(leaves(each or {})) for each in (old, new))
        path = next(path for path in (*one, *other, ()) if one.get(path) != other.get(path) or not path)
        field = ".".join(str(step) for step in path if step != "fields")
        values = (each.get(path, "missing") for each in (one, other))
        yield f": the answer's {field} is {self._sides.in_each(*values)}"


def _whose(name: str) -> str:
    return "the user's" if name == "user" else f"{name}'s"


def _shortened(sentences: list[str], others: list[str], longer: list[str]) -> list[str]:
    """What is left of the longer ones."""
    return [each for each in sentences if each not in others and any(each.rstrip(".:") in one for one in longer)]
