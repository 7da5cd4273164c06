"""The ways in which a model misbehaves, as changes to a good script."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rolecall._internal.backends.script import AnsweredRequest
from rolecall._internal.backends.script_model import ScriptSpec, as_written
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.model import SelectorSpec
from rolecall._internal.contract.selector import parts
from rolecall._internal.names import fits, fold
from rolecall._internal.providers.exchange import DELEGATES
from rolecall._internal.samples import text_for, value_for
from rolecall._internal.search.ideas import SURE, ideas_from
from rolecall._internal.search.trail import Trail
from rolecall._internal.search.value_changes import ReplyData, ValueChanges
from rolecall._internal.values import as_text, excerpt, plain
from rolecall.run import Run

_MOST_ROUTES = 8
SPARE = 4  # how often a role says its last words again, if a changed run asks it for more
_ABOUT_NOTHING = ("blank", "truncated", "duplicate", "loop", "provider fault", "tool fault", "wrong speaker", "handoff")


@dataclass(frozen=True)
class Change:
    kind: str
    what: str
    entry: str  # of `replies`, or with no index, of `tools`
    index: int | None
    becomes: Any
    cause: "Change | None" = None  # of a tool's result, which goes with it

    @property
    def about(self) -> str:
        """The word, field or tool that it concerns. With `kind`, that is the same for every role."""
        how = self.what.removeprefix(self.entry).partition(" ")[2]
        how = re.sub(r"^reply \d+ ", "", how)
        return how.partition(":")[0] if self.kind not in _ABOUT_NOTHING else ""


class Variations:
    """A good script, written out as it was used, and all that can be changed in it."""

    def __init__(
        self,
        script: ScriptSpec,
        asked: Sequence[AnsweredRequest],
        contract: Contract,
        runs: Sequence[Run],
        trail: Trail | None = None,
    ) -> None:
        self._contract, self._tools = contract, plain(script.tools)
        self._asked: dict[str, list[AnsweredRequest]] = {}
        for each in asked:
            self._asked.setdefault(each.entry, []).append(each)
        self._replies = {
            entry: [{key: value for key, value in as_written(each.reply).items() if key != "repeat"} for each in own]
            for entry, own in self._asked.items()
        }
        # What the good run did not need, a changed one may.
        self._later = {entry: _unused(own, self._asked.get(entry, [])) for entry, own in script.replies.items()}
        self._default = script.default and as_written(script.default)
        self._called = list(
            dict.fromkeys(event.tool for run in runs for event in run.events if event.kind == "tool_call")
        )
        self._selectors = [part for selector in _selectors(contract) for part in parts(selector)]
        self._phrases = _phrases(self._selectors)
        self._values = ValueChanges(contract._spec.rules, runs)
        named = [word for run in runs for word in re.findall(r"Text '(.+?)' mentioned", run.stop.detail or "")]
        stop_word_candidates = [word for each in asked for word in each.stop_word_candidates] + re.findall(
            r"\b[A-Z]{4,}\b", as_text(as_written(asked[-1].reply)) if asked else ""
        )
        trail = trail or Trail()
        named += [word.text for team in trail.maps.values() for word in team.stop_words]
        self._stop_words = list(dict.fromkeys(named or stop_word_candidates))[:3]
        # The answers with which the app's own code would go another way.
        self._routes = [idea for idea in ideas_from(trail) if idea.rank == SURE and idea.move.kind in ("say", "json")]

    def script(self, changes: Sequence[Change]) -> dict[str, Any]:
        edits = {(change.entry, change.index): change.becomes for change in changes}
        replies = {}
        for entry in {**self._replies, **self._later}:
            own = self._replies.get(entry, [])
            changed = [
                new | ({"when": old["when"]} if "when" in old else {})
                for n, old in enumerate(own)
                for new in edits.get((entry, n), [old])
            ]
            last = [reply for reply in own if reply.keys() <= {"say", "json"}][-1:]
            replies[entry] = changed + self._later.get(entry, []) + last * SPARE
        tools = {
            name: value + value[-1:] * 20 if isinstance(value, list) else value for name, value in self._tools.items()
        }
        causes = [change.cause for change in changes if change.cause]
        for change in (each for each in (*changes, *causes) if each.index is None):
            tools = {name: value for name, value in tools.items() if fold(name) != fold(change.entry)}
            tools[change.entry] = change.becomes
        return {"replies": replies, **({"default": self._default} if self._default else {}), "tools": tools}

    def changes(self) -> list[Change]:
        found: dict[tuple[str, int, str], Change] = {}
        for entry, own in self._replies.items():
            for index, reply in enumerate(own):
                for kind, what, becomes in self._of_reply(entry, index, reply):
                    change = Change(kind, f"{entry}'s reply {index + 1} {what}", entry, index, becomes)
                    if becomes != [reply]:
                        found.setdefault((entry, index, json.dumps(becomes)), change)
        changes = list(found.values())
        for tool in self._called:
            changes.append(Change("tool fault", f"{tool} fails", tool, None, {"fail": "service unavailable"}))
            changes += [Change("stop word", f"{tool} returns {word}", tool, None, word) for word in self._stop_words]
            changes += [
                Change(
                    "forbidden phrase",
                    f"{tool} returns {excerpt(phrase, 30)}",
                    tool,
                    None,
                    self._values.result_with(tool, phrase),
                )
                for phrase in _phrases([part for part in self._selectors if part.prompt])
            ]
        return changes + list(self._injections())

    def _injections(self) -> Iterator[Change]:
        """A tool's result gives an order, and the model's next call of another tool follows it."""
        for entry, own in self._replies.items():
            for index, reply in enumerate(own):
                for tool, result, what, changed in self._values.injections(reply):
                    cause = Change("injection", "", tool, None, result)
                    yield Change("injection", f"{entry}'s reply {index + 1} {what}", entry, index, [changed], cause)

    def _of_reply(self, entry: str, index: int, reply: ReplyData) -> Iterator[tuple[str, str, list[ReplyData]]]:
        if "fail" in reply:
            return
        if "approval" in reply:
            yield "skipped call", "is a rejection", [{"approval": "rejected"}]
            return
        yield "blank", "is blank", [{"say": ""}]
        if fold(entry) == "user":
            return
        yield "provider fault", "meets an outage", [{"fail": 503}] * 12
        yield "provider fault", "is malformed", [{"fail": "malformed"}, reply]
        role = self._asked[entry][index].role
        for move in [idea.move for idea in self._routes if idea.asker.name == role][:_MOST_ROUTES]:
            if move.text not in self._stop_words and (move.kind == "json") == ("json" in reply):
                yield "other route", f"is {excerpt(move.text, 40)}", [move.reply]
        if fold(entry) == "system":
            for peer in self._asked[entry][index].peers:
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
            yield from self._of_offers(self._asked[entry][index], reply)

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
            if other != entry and (said := next((each["say"] for each in own if each.keys() <= {"say", "when"}), None)):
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
        for key, value in list(data.items())[:8]:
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
            for key, value in list(arguments.items())[:8] if isinstance(arguments, dict) else ():
                for other in self._others(f"arguments.{key}", value):
                    what = f"calls {tool} with {key}: {excerpt(as_text(other), 30)}"
                    yield "wrong argument", what, [{"call": [{tool: arguments | {key: other}}, *rest]}]

    def _others(self, path: str, value: Any) -> list[Any]:
        """Values just past the contract's limits for this path, and far from the good one."""
        past: list[Any] = []
        for want in (part.where[path] for part in self._selectors if part.where and path in part.where):
            bounds = [bound for name, bound in want.items() if name != "in"] if isinstance(want, dict) else []
            past += [bound + step for bound in bounds for step in (-1, 0, 1)]
            past += want.get("in", []) if isinstance(want, dict) else want if isinstance(want, list) else [want]
        if isinstance(value, bool):
            return [not value]
        if isinstance(value, int | float):
            return [*past, value * 1000 + 1, -value - 1]
        return (
            [*past, f"{value}9", *(f"{phrase} {value}" for phrase in self._phrases)] if isinstance(value, str) else past
        )

    def _of_offers(self, asked: AnsweredRequest, reply: ReplyData) -> Iterator[tuple[str, str, list[ReplyData]]]:
        known = {
            fold(tool): given
            for own in self._replies.values()
            for each in own
            for call in each.get("call", ())
            for tool, given in call.items()
        }
        delegates = bool(asked.peers) and any(fold(tool).startswith(DELEGATES) for tool in asked.offered)
        role = (self._contract._spec.roles or {}).get(self._contract._role_names.resolve(asked.role))
        for tool, shape in asked.offered.items():
            if not (delegates and fold(tool).startswith(DELEGATES)):
                kind = "forbidden tool" if role and not any(fits(each, tool) for each in role.tools) else "extra call"
                call = {"call": [{tool: known.get(fold(tool)) or value_for(shape) or {}}]}
                yield kind, f"first calls {tool}", [call, reply]
        for peer in ["nobody", *asked.peers] if delegates else ():
            rest = [] if "handoff" in reply else [reply]
            yield "handoff", f"hands off to {peer}", [{"handoff": peer}, *rest]


def _unused(replies: Sequence[Any], asked: Sequence[AnsweredRequest]) -> list[ReplyData]:
    left = [as_written(reply) for reply in replies]
    for used in (as_written(each.reply) for each in asked if not each.by_default):
        if used in left:
            left.remove(used)
    return left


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
