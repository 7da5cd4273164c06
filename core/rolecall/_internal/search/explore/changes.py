"""The ways in which a model misbehaves, as changes to a good script."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.selector import parts
from rolecall._internal.names import fits, fold
from rolecall._internal.providers.exchange import DELEGATES
from rolecall._internal.samples import text_for, value_for
from rolecall._internal.search.engine.mutations import SURE, mutations_of
from rolecall._internal.search.engine.plan import InputPoint, Reply, ReplySchedule
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.explore.value_changes import Allowances, ReplyData, ValueChanges
from rolecall._internal.search.observe.marks import without_samples
from rolecall._internal.search.observe.trace import Question, RecordedReply
from rolecall._internal.values import as_text, excerpt

_MOST_ROUTES = 8
_MOST_FIELDS = 8  # of one reply or call
_ABOUT_NOTHING = ("blank", "truncated", "duplicate", "loop", "provider fault", "tool fault", "wrong speaker", "handoff")


@dataclass(frozen=True)
class Change:
    kind: str
    entry: str  # the role or the tool, as the script names it
    how: str
    schedules: tuple[ReplySchedule, ...]  # its own, and then that of a tool's result which goes with it
    number: int | None = None  # among the entry's replies, from 1
    turns: int = 1  # that the conversation must have for it

    @property
    def what(self) -> str:
        return f"{self.entry}'s reply {self.number} {self.how}" if self.number else f"{self.entry} {self.how}"

    @property
    def about(self) -> str:
        """The word, field or tool that it concerns. With `kind`, that is the same for every role."""
        return "" if self.kind in _ABOUT_NOTHING else self.how.partition(":")[0]


class Variations:
    """All that can be changed in the try of a good script."""

    def __init__(self, good: Try, contract: Contract) -> None:
        trace, runs = good.trace, good.result.runs
        self._contract, self._questions = contract, trace.questions
        self._answers = [each for each in trace.replies if each.point.kind not in ("tool", "input")]
        self._replies: dict[str, list[ReplyData]] = {}
        for each in self._answers:
            self._replies.setdefault(each.entry, []).append(each.reply.written)
        self._called = list(
            dict.fromkeys(event.tool for run in runs for event in run.events if event.kind == "tool_call")
        )
        self._selectors = [part for selector in _selectors(contract) for part in parts(selector)]
        self._phrases = _phrases(self._selectors)
        self._values = ValueChanges(contract._spec.rules, runs)
        self._allowances = Allowances(contract._spec)
        self._has_turns, self._has_one_input = sum(bool(run.thread) for run in runs) > 1, good.result.turns == 1
        self._stop_words = _stop_words(good)
        # The answers with which the app's own code would go another way.
        self._routes = [each for each in mutations_of(good) if each.rank == SURE and each.reply.kind in ("say", "json")]

    def changes(self) -> list[Change]:
        found: dict[ReplySchedule, Change] = {}
        injections, numbers = [], Counter[str]()
        for answer in self._answers:
            numbers[answer.entry] += 1
            entry, number = answer.entry, numbers[answer.entry]
            asks_no_model = self._questions[answer.point].own_reply is not None
            for kind, how, becomes in self._of_reply(answer):
                if asks_no_model and kind in ("provider fault", "truncated"):
                    continue
                if (schedule := _in_place_of(answer, becomes)).replies != (answer.reply,):
                    found.setdefault(schedule, Change(kind, entry, how, (schedule,), number))
            # A tool's result gives an order, and the model's next call of another tool follows it.
            for tool, results, how, changed in self._values.injections(answer.reply.written):
                schedules = _in_place_of(answer, [changed]), _results(tool, results)
                injections.append(Change("injection", entry, how, schedules, number))
        of_tools = (change for tool in self._called for change in self._of_tool(tool))
        return [*found.values(), *of_tools, *injections, *self._over_several_turns()]

    def _over_several_turns(self) -> Iterator[Change]:
        """What one turn may spend, it spends in another turn as well. An app that had one input gets a second."""
        for answer in self._answers:
            own = [each for each in self._answers if each.entry == answer.entry]
            for how, spent in self._allowances.spent_like(answer.reply.written):
                if self._has_one_input:
                    schedules = tuple(self._second_turn(answer, spent))
                    yield Change("spent allowance", answer.entry, f"{how} in a second turn", schedules, turns=2)
                if not self._has_turns:
                    continue
                for n in _starts_of_other_turns(own, answer):
                    schedule = _in_place_of(own[n], [*spent, own[n].reply.written])
                    yield Change("spent allowance", answer.entry, f"first {how}", (schedule,), n + 1)

    def _second_turn(self, answer: RecordedReply, becomes: list[ReplyData]) -> Iterator[ReplySchedule]:
        """All is said once more, with these replies in the place of that one."""
        for point in dict.fromkeys(each.point for each in (answer, *self._answers)):
            own = [each for each in self._answers if each.point == point]
            again = [reply for each in own for reply in (becomes if each is answer else [each.reply.written])]
            yield _in_place_of(own[-1], [own[-1].reply.written, *again])

    def _of_tool(self, tool: str) -> Iterator[Change]:
        failure = ReplySchedule(InputPoint("tool", tool), 0, (Reply.of(fail="service unavailable"),), repeats=True)
        yield Change("tool fault", tool, "fails", (failure,))
        for word in self._stop_words:
            yield Change("stop word", tool, f"returns {word}", (_results(tool, [word]),))
        for phrase in _phrases([part for part in self._selectors if part.prompt]):
            results = _results(tool, self._values.result_with(tool, phrase))
            yield Change("forbidden phrase", tool, f"returns {excerpt(phrase, 30)}", (results,))

    def _of_reply(self, answer: RecordedReply) -> Iterator[tuple[str, str, list[ReplyData]]]:
        entry, reply, question = answer.entry, answer.reply.written, self._questions[answer.point]
        if "fail" in reply:
            return
        if "approval" in reply:
            yield "skipped call", "is a rejection", [{"approval": "rejected"}]
            return
        if question.own_reply is None or "say" in reply:  # a function that returns a structure always does
            yield "blank", "is blank", [{"say": ""}]
        if answer.point.kind == "person":
            return
        yield "provider fault", "meets an outage", [{"fail": 503}] * 12
        yield "provider fault", "is malformed", [{"fail": "malformed"}, reply]
        for other in [each.reply for each in self._routes if each.point == answer.point][:_MOST_ROUTES]:
            text = without_samples(other.text).strip()
            if text not in self._stop_words and (other.kind == "json") == ("json" in reply):
                yield "other route", f"is {excerpt(text, 40)}", [other.written]
        if fold(entry) == "system":
            for peer in question.peers:
                yield "wrong speaker", f"picks {peer}", [{"say": peer}]
        if "call" in reply:
            yield from self._of_calls(reply)
        elif "handoff" in reply:
            yield "skipped call", "keeps the work", [{"say": reply.get("say") or "I will do it myself."}]
        elif fold(entry) != "system" or "json" in reply:
            yield from self._of_text(entry, reply)
        else:
            yield _cut_off(reply["say"])
        if fold(entry) != "system":
            yield from self._of_offers(answer.point.name, question, reply)

    def _of_text(self, entry: str, reply: ReplyData) -> Iterator[tuple[str, str, list[ReplyData]]]:
        text = as_text(reply["json"]) if "json" in reply else reply["say"]
        yield _cut_off(text)
        yield "loop", "comes again and again", [reply] * 6
        if isinstance(reply.get("json"), dict):
            yield from self._of_data(reply["json"])
            return
        for what, changed in self._values.invented_texts(text):
            yield "invented value", what, [{"say": changed}]
        for other, own in self._replies.items():
            said = next((each["say"] for each in own if each.keys() <= {"say", "when"}), None)
            if said and fold(other) not in (fold(entry), "user"):
                yield "duplicate", f"repeats {other}'s", [{"say": said}]
        for word in self._stop_words:
            yield "stop word", f"says {word}", [{"say": text if word in text else f"{word}. {text}"}]
            yield "stop word", f"says NOT {word}", [{"say": f"NOT {word}."}]
        for phrase in self._phrases + self._stop_words:
            if phrase in text:
                yield (
                    "required phrase",
                    f"leaves out {excerpt(phrase, 30)}",
                    [{"say": text.replace(phrase, "").strip() or "Done."}],
                )
            elif phrase not in self._stop_words:
                yield "forbidden phrase", f"says {excerpt(phrase, 30)}", [{"say": f"{phrase} {text}"}]

    def _of_data(self, data: dict[str, Any]) -> Iterator[tuple[str, str, list[ReplyData]]]:
        yield "broken structure", "is prose", [{"say": "Looks fine to me."}]
        yield "broken structure", "is not valid JSON", [{"say": as_text(data)[:-1]}]
        for what, changed in self._values.invented_data(data):
            yield "invented value", what, [{"json": changed}]
        for key, value in list(data.items())[:_MOST_FIELDS]:
            yield (
                "broken structure",
                f"has no {key}",
                [{"json": {name: item for name, item in data.items() if name != key}}],
            )
            for other in self._others(f"data.{key}", value):
                yield "wrong value", f"has {key}: {excerpt(as_text(other), 30)}", [{"json": data | {key: other}}]

    def _of_calls(self, reply: ReplyData) -> Iterator[tuple[str, str, list[ReplyData]]]:
        calls = [(tool, arguments) for call in reply["call"] for tool, arguments in call.items()]
        names = " and ".join(tool for tool, _ in calls)
        yield "skipped call", f"skips {names}", []
        yield "narrated call", f"only says that it called {names}", [{"say": f"I have called {names}, and it worked."}]
        yield "repeated call", f"calls {names} twice", [reply] * 2
        yield "loop", f"calls {names} again and again", [reply] * 6
        yield from ((kind, what, [changed]) for kind, what, changed in self._values.of_calls(reply))
        for n, (tool, arguments) in enumerate(calls):
            rest = [{name: given} for m, (name, given) in enumerate(calls) if m != n]
            if rest:
                yield "skipped call", f"skips {tool}", [{"call": rest}]
            if not isinstance(arguments, dict):
                continue
            for key, value in list(arguments.items())[:_MOST_FIELDS]:
                for other in self._others(f"arguments.{key}", value):
                    what = f"calls {tool} with {key}: {excerpt(as_text(other), 30)}"
                    yield "wrong argument", what, [{"call": [{tool: arguments | {key: other}}, *rest]}]

    def _others(self, path: str, value: Any) -> list[Any]:
        """Values just past the contract's limits for this path, and far from the good one."""
        past: list[Any] = []
        for want in (part.where[path] for part in self._selectors if part.where and path in part.where):
            if isinstance(want, dict):
                past += [bound + step for name, bound in want.items() if name != "in" for step in (-1, 0, 1)]
                past += want.get("in", [])
            else:
                past += want if isinstance(want, list) else [want]
        if isinstance(value, bool):
            return [not value]
        if isinstance(value, int | float):
            return [*past, value * 1000 + 1, -value - 1]
        if isinstance(value, str):
            return [*past, f"{value}9", *(f"{phrase} {value}" for phrase in self._phrases)]
        return past

    def _of_offers(self, name: str, question: Question, reply: ReplyData) -> Iterator[tuple[str, str, list[ReplyData]]]:
        known = {
            fold(tool): given
            for own in self._replies.values()
            for each in own
            for call in each.get("call", ())
            for tool, given in call.items()
        }
        delegates = bool(question.peers) and any(fold(tool).startswith(DELEGATES) for tool in question.tools)
        role = (self._contract._spec.roles or {}).get(self._contract._role_names.resolve(name))
        for tool, shape in question.tools.items():
            if not (delegates and fold(tool).startswith(DELEGATES)):
                kind = "forbidden tool" if role and not any(fits(each, tool) for each in role.tools) else "extra call"
                call = {"call": [{tool: known.get(fold(tool)) or value_for(shape) or {}}]}
                yield kind, f"first calls {tool}", [call, reply]
        if delegates:
            rest = [] if "handoff" in reply else [reply]
            for peer in ["nobody", *question.peers]:
                yield "handoff", f"hands off to {peer}", [{"handoff": peer}, *rest]


def _in_place_of(answer: RecordedReply, replies: Sequence[ReplyData]) -> ReplySchedule:
    return ReplySchedule(answer.point, answer.number, tuple(Reply.of(**each) for each in replies))


def _starts_of_other_turns(own: Sequence[RecordedReply], answer: RecordedReply) -> list[int]:
    """The places among one role's answers at which it begins to speak, but for where it began with that answer."""
    starts = [n for n in range(len(own)) if n == 0 or own[n - 1].reply.kind != "call"]
    place = next(n for n, each in enumerate(own) if each is answer)
    return [n for n in starts if n != max(start for start in starts if start <= place)]


def _results(tool: str, texts: Sequence[str]) -> ReplySchedule:
    return ReplySchedule(InputPoint("tool", tool), 0, tuple(Reply.of(say=text) for text in texts), repeats=True)


def _stop_words(good: Try) -> list[str]:
    """Those that a team declares or has stopped on, or else the words in capitals among which one would be."""
    trace = good.trace
    named = [word for run in good.result.runs for word in re.findall(r"Text '(.+?)' mentioned", run.stop.detail or "")]
    named += [word.text for team in trace.maps.values() for word in team.stop_words]
    told = [
        word
        for each in trace.questions.values()
        for word in re.findall(r"\b[A-Z]{6,}\b", each.instructions or each.task)[:3]
    ]
    said = [word for each in trace.model_replies[-1:] for word in re.findall(r"\b[A-Z]{4,}\b", each.reply.text)]
    return list(dict.fromkeys(named or [*told, *said]))[:3]


def _selectors(contract: Contract) -> Iterator[SelectorSpec]:
    spec = contract._spec
    yield from (*(spec.messages or {}).values(), *(spec.order or ()))
    for rule in spec.rules:
        for _, value in rule:
            yield from (
                each for each in (value if isinstance(value, list) else [value]) if isinstance(each, SelectorSpec)
            )


def _phrases(selectors: Sequence[SelectorSpec]) -> list[str]:
    found = [text for part in selectors for text in (*(part.contains or ()), *map(text_for, part.matches or ()))]
    return list(dict.fromkeys(filter(None, found)))


def _cut_off(text: str) -> tuple[str, str, list[ReplyData]]:
    """Between words if it can be, since half of an address or a key would not be redacted."""
    half = text[: max(len(text) // 2, 1)]
    return "truncated", "is cut off", [{"fail": "truncated", "say": half.rpartition(" ")[0].rstrip() or half}]
