"""What else each input point could have answered, from what the app did with its answer in one try."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.samples import Path, kind_of, resolved, texts_for, with_value
from rolecall._internal.search import lexicon
from rolecall._internal.search.engine.plan import BLANK, InputPoint, Plan, Reply, ReplySchedule
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import MARK, NUMBER, SAMPLE, as_planned
from rolecall._internal.search.observe.prompts import offered_words
from rolecall._internal.search.observe.trace import Comparison, Question, RecordedReply, Trace

# How likely a mutation is to lead somewhere new. The lowest goes first.
SURE, LIKELY, POSSIBLE = 0, 1, 2
_MOST_FIELDS, _MOST_OPTIONS, _MOST_GUESSES = 24, 8, 4
_OPEN_SHAPES = ({"text": SAMPLE}, [SAMPLE], [{"text": SAMPLE}])


class Mutation(NamedTuple):
    point: InputPoint
    name: tuple[Any, ...]  # the same mutation has the same name in every try
    reply: Reply
    rank: int
    site: Site | None = None  # of the comparison that it is to satisfy


def planned(reply: Reply) -> Reply:
    """A recorded reply as a plan has it."""
    return Reply(as_planned(reply._json))


def mutations_of(each: Try) -> Iterator[Mutation]:
    trace = each.trace
    for comparison in trace.comparisons:
        rank = _rank_of(comparison)
        for n, reply in enumerate(_satisfying(comparison)):
            kind = "word" if comparison.kind in ("part", "ending") else comparison.kind
            name = comparison.path, kind, comparison.wanted, n
            yield Mutation(comparison.answer.point, name, planned(reply), rank, comparison.site)
    for point, question in trace.questions.items():
        if answers := trace.answers(point):
            yield from _actions(point, question, trace)
            yield from _of_fields(point, question, answers, trace)
            yield from _of_text(point, question, answers[-1], each)


def _rank_of(comparison: Comparison) -> int:
    if not comparison.is_sure or comparison.kind == "key":  # all the keys are first given at once
        return POSSIBLE
    return LIKELY if comparison.kind == "separator" else SURE


def with_all_flipped(each: Try) -> Plan | None:
    """Where several checks must all say no, a change to one alone shows nothing new. None if there are not several."""
    schedules, count = [], 0
    for point in each.trace.questions:
        if (first := each.first(point)) and point.kind == "model" and first.reply.kind == "json":
            reply = planned(first.reply)
            flags = {path: value for path, value in reply.values.items() if isinstance(value, bool)}
            for path, value in flags.items():
                reply, count = reply.having(path, not value), count + 1
            if flags:
                schedules.append(ReplySchedule(point, 0, (reply,), repeats=True))
    return each.plan.having(*schedules) if count > 1 else None


def _actions(point: InputPoint, question: Question, trace: Trace) -> Iterator[Mutation]:
    """The tools that do nothing but give a result are called all at once. Any other may lead to a node or an agent."""
    teams = trace.maps.values()
    plain = {tool for team in teams for member in team.members.values() for tool in member.tools}
    plain |= {tool for team in teams for tool in team.tools}
    plain -= {tool for team in teams for tool in team.agent_tools}
    calls = [call for reply in question.actions for call in reply.written.get("call", ()) if call.keys() <= plain]
    if len(calls) > 1:
        yield Mutation(point, ("all tools",), Reply.of(call=calls), SURE)
    for reply in question.actions:
        is_among_others = len(calls) > 1 and reply.kind == "call" and reply.data[0] in calls
        yield Mutation(point, (reply,), reply, POSSIBLE if is_among_others else SURE)
        if reply.kind == "call" and any(reply.tools[0] in team.agent_tools for team in teams):
            yield from _other_arguments(point, question, reply)


def _other_arguments(point: InputPoint, question: Question, call: Reply) -> Iterator[Mutation]:
    """A tool that starts an agent may choose it by an argument."""
    tool = call.tools[0]
    schema, arguments = question.tools.get(tool), call.data[0][tool]
    for path, value in list(other_values(schema, schema, arguments))[:_MOST_OPTIONS]:
        if isinstance(value, bool | str):
            reply = Reply.of(call=[{tool: with_value(arguments, path, value)}])
            yield Mutation(point, (reply,), reply, SURE)


def _of_fields(point: InputPoint, question: Question, answers: list[RecordedReply], trace: Trace) -> Iterator[Mutation]:
    structured = [planned(each.reply) for each in answers if each.reply.kind == "json"]
    for base in dict.fromkeys([*structured[:1], *structured[-1:]]):
        for path, value in list(other_values(question.shape, question.shape, base.data))[:_MOST_FIELDS]:
            if isinstance(value, bool | str):
                rank = SURE
            elif value == []:
                rank = LIKELY
            else:
                rank = POSSIBLE
            yield Mutation(point, (path, repr(value)), base.having(path, value), rank)
        for path, value in base.values.items():
            if value in question.choices:
                yield from (Mutation(point, (path, name), base.having(path, name), SURE) for name in question.choices)
        missing = [each for each in trace.comparisons if each.kind == "key" and each.answer.point == point]
        keys = [(*each.path, each.wanted) for each in missing if not lexicon.FAILURE.search(each.wanted)]
        for path in keys:
            base = base.having(path, SAMPLE)
        if keys:
            yield Mutation(point, tuple(keys), base, SURE)


def _of_text(point: InputPoint, question: Question, last: RecordedReply, each: Try) -> Iterator[Mutation]:
    trace = each.trace
    # A library may have parsed it, where we cannot see.
    wants_json = each.result.crash and last is trace.replies[-1] and "json" in question.prompt.lower()
    if not question.shape and (question.goes_to_code or wants_json):
        yield from (Mutation(point, ("shape", n), Reply.of(json=data), LIKELY) for n, data in enumerate(_OPEN_SHAPES))
    if point.kind in ("tool", "input"):
        return
    if question.own_reply is not None and last.reply.kind == "say":  # it may have all that the app looks for
        yield Mutation(point, ("other words",), Reply.of(say=SAMPLE), SURE)
    base = planned(last.reply) if last.reply.kind == "json" else BLANK
    for path in label_fields(last, trace):
        for word in labels(point.name, trace):
            yield Mutation(point, (path, "word", word, 0), base.having(path, word), SURE)
    if last.reply.kind != "json":
        for word, text, rank in _words(point, question, trace):
            yield Mutation(point, ((), "word", word, 0), Reply.of(say=text), rank)


def label_fields(answer: RecordedReply, trace: Trace) -> list[Path]:
    """Those of its made-up texts that the app has returned as the label of a route."""
    routes = " ".join(event.detail.lower() for event in trace.events if event.kind == "route")
    marks = {path: MARK.search(str(value)) for path, value in answer.reply.values.items()}
    return [path for path, mark in marks.items() if mark and mark[0] in routes]


def labels(step: str, trace: Trace) -> list[str]:
    """Of the routes out of that step, or of all if it declares none."""
    teams = trace.maps.values()
    own = [label for team in teams for source, label in team.routes if source == step]
    return own or [each for team in teams for each in [label for _, label in team.routes] or team.steps]


def _words(point: InputPoint, question: Question, trace: Trace) -> Iterator[tuple[str, str, int]]:
    """Each word, with a reply that says it."""
    yield from ((name, name, SURE) for name in question.choices)
    for team in trace.maps.values():
        yield from ((word, f"{word} {SAMPLE}", SURE) for name, word in team.words if name == point.name)
        for word in team.stop_words:
            if point.name in (team.closers(word) or team.members):
                yield word.text, word.said_after(SAMPLE), SURE
    # Code that we cannot trace, such as a library's, may look for what the prompt asks for.
    if lexicon.ANSWER_WITH.search(question.prompt) and not question.choices:
        yield from ((word, word, POSSIBLE) for word in offered_words(question.prompt)[:_MOST_GUESSES])


def other_values(schema: Any, root: Any, value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """What else the schema allows at each place in the value."""
    options = schema.get("anyOf", ()) if isinstance(schema, dict) else ()
    schema = resolved(schema, root)
    if isinstance(value, bool):
        yield path, not value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from other_values(schema.get("properties", {}).get(key), root, item, (*path, key))
    elif isinstance(value, list) and value:
        yield from other_values(schema.get("items"), root, value[0], (*path, 0))
        if not schema.get("minItems"):
            yield path, []
    else:
        listed = [*schema.get("enum", ()), *(each["const"] for each in options if "const" in each)]
        if schema and kind_of(schema) == "string":
            listed += schema.get("examples", ())
        yield from ((path, each) for each in listed[:_MOST_OPTIONS] if each != value)
    if path and value is not None and {"type": "null"} in options:
        yield path, None


def _satisfying(comparison: Comparison) -> Iterator[Reply]:
    """Answers with which the comparison may come out otherwise."""
    reply, path, wanted, kind = comparison.answer.reply, comparison.path, comparison.wanted, comparison.kind
    old = reply.values.get(path)
    text = old if isinstance(old, str) else ""
    is_plain = as_planned(text) == SAMPLE

    def put(new: str) -> Reply:
        """In the place of the part that the app looked at, or else of all."""
        part = re.compile(re.escape(comparison.subject.strip()), re.I)
        is_part = comparison.is_sure and comparison.subject.strip() and part.search(text)
        return reply.having(path, part.sub(lambda _: new, text, count=1) if is_part else new)

    if kind in ("word", "part", "ending", "entry") and not comparison.held:
        # The reply keeps its mark wherever the word need not be all of it.
        said = {"part": f"{wanted} {SAMPLE}", "ending": f"{SAMPLE} {wanted}"}.get(kind, wanted)
        if comparison.answer.point.kind == "input" and kind == "part":
            if not comparison.answer.is_planned:  # one word at a time
                yield reply.having(path, f"{wanted} {text}")
            return
        yield put(said)
        if comparison.is_sure and text and not is_plain:  # it may want both
            yield reply.having(path, f"{text}\n{said}")
    elif kind == "separator" and not comparison.held:
        yield reply.having(path, f"{text}{wanted}{SAMPLE}")
    elif kind == "pattern":
        matches = texts_for(wanted, free_text=SAMPLE)
        if not comparison.held or len(matches) > 1:
            yield from (
                reply.having(path, each if is_plain or comparison.held else f"{text}\n{each}") for each in matches
            )
    elif kind == "number":
        for number in (wanted + 1, wanted, wanted - 1) if isinstance(wanted, int) else (wanted * 1.1, wanted * 0.9):
            if text:
                yield put(f"{number:g}")
            else:
                yield reply.having(path, number if isinstance(old, float) else round(number))
    elif kind == "length" and len(text) <= wanted <= 20_000:
        yield reply.having(path, f"{text} " * (int(wanted) // len(text) + 1))
    elif kind == "parse_number" and not comparison.held:
        yield from (put(str(number)) for number in (NUMBER, 1))
    elif kind == "parse_json" and not comparison.held and reply.kind == "say":
        yield from (Reply.of(json=data) for data in _OPEN_SHAPES)
    elif kind == "key":
        yield from (reply.having((*path, wanted), value) for value in (NUMBER, False, [SAMPLE]))
