"""The differences in what two apps give a role: its model, its prompt, its tools, and whose text."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.samples import leaves
from rolecall._internal.search.compare.behaviour import occasion, readable
from rolecall._internal.search.compare.difference import Difference, Kind
from rolecall._internal.search.compare.pairs import Pair, Sides
from rolecall._internal.search.describe.course import Course
from rolecall._internal.search.describe.description import sources_of, tool_entry
from rolecall._internal.search.describe.long_replies import cuts_in
from rolecall._internal.search.describe.schemas import plain_schema
from rolecall._internal.search.describe.templates import SPEAKERS, Prompt, Slot, Templates, sentences_of
from rolecall._internal.search.observe.marks import MARK
from rolecall._internal.search.observe.trace import RecordedReply, SentRequest
from rolecall._internal.secrets.printing import hide
from rolecall._internal.values import shared_start, shorten

_Turns = tuple[RecordedReply, RecordedReply]
_LONGEST_QUOTE = 200


class Given:
    def __init__(self, sides: Sides) -> None:
        self._sides, (self._old, self._new) = sides, sides.names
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
                what = f"{{roles}}: of {names[key]}'s text it gets " + self._in_each(
                    *(own.get(key, "all") for own in sizes)
                )
                self._found.setdefault(("gets", role, ""), Difference("gets", [role], what, pair, turns))

    def take_turns(self, pair: Pair, turns: _Turns, has_same_replies: bool) -> None:
        old, new = turns[0].sent, turns[1].sent
        role = turns[0].point.name
        self.compared.add(self._sides.role_names.resolve(role))
        if (
            old is None
            or new is None
            or (key := (role, old.instructions, old.messages, new.instructions, new.messages)) in self._seen
        ):
            return
        self._seen.add(key)
        prompts = [each.own(turn, one) for each, turn, one in zip(self._templates, turns, pair.tries, strict=True)]
        found: list[tuple[Kind, str, str]] = []
        if has_same_replies:
            found += [("gets", "", what) for what in self._gets(pair, turns, prompts)]
        found += [("prompt", "", what) for what in self._words(prompts, (old, new), has_other_slots=bool(found))]
        if old.model and new.model:
            found += [("model", "", what) for what in self._models(old, new)]
            found += [("tools", tool, what) for tool, what in self._tools(old, new)]
            found += [("prompt", "answer", what) for what in self._answers(pair, turns)]
        if not found and has_same_replies and self._sides.is_one_framework:
            found += [("prompt", "", what) for what in self._all_words(pair, turns)]
        for kind, subject, what in found:
            self._found.setdefault((kind, role, subject), Difference(kind, [role], "{roles}" + what, pair, turns))
        self._take_task(pair, turns)

    def _in_each(self, old: object, new: object) -> str:
        return f"{old} in {self._old}, and {new} in {self._new}"

    def _only(self, old: list[str], new: list[str]) -> str:
        """What each side has, and the other lacks."""
        sides = ((self._old, old), (self._new, new))
        return "; ".join(f"only {name} gives {', '.join(own)}" for name, own in sides if own)

    def _take_task(self, pair: Pair, turns: _Turns) -> None:
        old, new = (found.task for found in self._sides.surveys)
        if old and new and len(set(self._tasks)) == 2:
            texts = [_all_text(turn.sent) for turn in turns]
            if old in texts[0] and new in texts[1] and old not in texts[1] and new not in texts[0]:
                what = "the task is " + self._in_each(_quoted(old), _quoted(new))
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
            yield f": {self._only(beyond(old, new), beyond(new, old))}"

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
            what = ", ".join([*occasion(pair), "the result has " + self._in_each(*(f"{each} text" for each in whose))])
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
        lost, gained = _lacking(old, new), _lacking(new, old)
        if bool(sent[0].model) != bool(sent[1].model):  # a model may be told more than a slice's goal and input
            lost, gained = ([], gained) if sent[0].model else (lost, [])
        is_labels = has_other_slots and all(each.endswith(":") for each in (*lost, *gained))
        if (lost or gained) and not is_labels:
            shown = (lost or _shortened(old, new, gained), gained or _shortened(new, old, lost))
            yield f": {self._only(*([_quoted(' '.join(own))] if own else [] for own in shown))}"

    def _all_words(self, pair: Pair, turns: _Turns) -> Iterator[str]:
        """On one framework its own words count too, and so does the order, since only the app can have changed them."""
        old, new = (
            [word for template in each.as_sent(turn, one).templates for word in self._tokens(template)]
            for each, turn, one in zip(self._templates, turns, pair.tries, strict=True)
        )
        if old != new:
            same = shared_start(old, new)
            parts = (_quoted(" ".join(own[max(same - 3, 0) : same + 12])) for own in (old, new))
            yield f": the prompt has {self._in_each(*parts)}"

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
        parts = ["the model is " + self._in_each(old.model, new.model)] if names[0] != names[1] else []
        for name in dict.fromkeys([*old.settings, *new.settings]):
            if old.settings.get(name) != new.settings.get(name):
                parts.append(
                    f"{name} is " + self._in_each(*(each.settings.get(name, "not set") for each in (old, new)))
                )
        if parts:
            yield f": {'; '.join(parts)}"

    def _tools(self, old: SentRequest, new: SentRequest) -> Iterator[tuple[str, str]]:
        names = {fold(name): name for each in (new, old) for name in each.tools}
        before, now = ({fold(name): tool_entry(tool) for name, tool in each.tools.items()} for each in (old, new))
        for key, name in names.items():
            if key not in before or key not in now:
                yield key, f": only {self._old if key in before else self._new} gives the tool {name}"
                continue
            one, other = (each[key].model_dump() for each in (before, now))
            words = [sentences_of([(_tool_words(each),)], lambda text: False) for each in (one, other)]
            shapes = [_without_descriptions([each["parameters"], sorted(each["optional"])]) for each in (one, other)]
            if shapes[0] != shapes[1]:
                yield key, f": the tool {name} takes " + self._in_each(*map(_signature, (one, other)))
            elif other_default := next(
                (it for it in one["defaults"] if other["defaults"].get(it, one["defaults"][it]) != one["defaults"][it]),
                None,
            ):
                values = (json.dumps(each["defaults"][other_default]) for each in (one, other))
                yield key, f": by default, {other_default} of the tool {name} is " + self._in_each(*values)
            elif (lost := _lacking(*words)) + (gained := _lacking(*words[::-1])):
                quoted = ([_quoted(" ".join(own))] if own else [] for own in (lost, gained))
                yield key, f": to describe the tool {name}, {self._only(*quoted)}"

    def _answers(self, pair: Pair, turns: _Turns) -> Iterator[str]:
        shapes = [each.trace.questions[turn.point].shape for each, turn in zip(pair.tries, turns, strict=True)]
        old, new = (plain_schema(shape) if shape else None for shape in shapes)
        if old != new:
            one, other = (dict(leaves(each or {})) for each in (old, new))
            path = next(path for path in (*one, *other, ()) if one.get(path) != other.get(path) or not path)
            if old is None or new is None:
                yield ": the answer is to be " + self._in_each(*("JSON" if each else "text" for each in (old, new)))
            else:
                field = ".".join(str(step) for step in path if step != "fields")
                yield f": the answer's {field} is " + self._in_each(
                    one.get(path, "missing"), other.get(path, "missing")
                )


def _all_text(sent: SentRequest | None) -> str:
    return "\n".join([sent.instructions, *sent.messages]) if sent else ""


def _whose(name: str) -> str:
    return "the user's" if name == "user" else f"{name}'s"


def _quoted(text: str) -> str:
    return json.dumps(shorten(text, _LONGEST_QUOTE), ensure_ascii=False)


def _lacking(sentences: list[str], others: list[str]) -> list[str]:
    """One side may run two texts together that the other keeps apart, and end one with another mark."""
    whole = " " + " ".join(each.rstrip(".:") for each in others) + " "
    return [each for each in sentences if f" {each.rstrip('.:')} " not in whole]


def _shortened(sentences: list[str], others: list[str], longer: list[str]) -> list[str]:
    """What is left of the longer ones."""
    return [each for each in sentences if each not in others and any(each.rstrip(".:") in one for one in longer)]


def _tool_words(entry: dict[str, Any]) -> str:
    """Some frameworks move what a docstring says of the parameters into the schema."""
    described = (
        value for path, value in leaves(entry["parameters"]) if path[-1:] == ("description",) and len(path) > 1
    )
    labels = "|".join(map(re.escape, ["Args", "Arguments", "Parameters", *entry["parameters"]]))
    description = re.sub(rf"(?m)^\s*(?::param )?(?:{labels})(?: \(.*?\))?:", "", entry["description"])
    return "\n".join([description, *described])


def _without_descriptions(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_descriptions(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    has_own = bool({"type", "one_of", "fields", "list_of"} & schema.keys()) and isinstance(
        schema.get("description"), str
    )
    rest = {
        key: _without_descriptions(value) for key, value in schema.items() if not (has_own and key == "description")
    }
    return rest["type"] if has_own and rest.keys() == {"type"} else rest


def _signature(entry: dict[str, Any]) -> str:
    def typed(name: str, schema: Any) -> str:
        kind = schema if isinstance(schema, str) else json.dumps(schema, ensure_ascii=False)
        return f"{name}{'?' if name in entry['optional'] else ''}: {kind}"

    return f"({', '.join(typed(name, _without_descriptions(each)) for name, each in entry['parameters'].items())})"
