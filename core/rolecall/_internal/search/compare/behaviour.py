"""The differences in what two apps do: who is asked, which tools run, and how it ends."""

import json
from collections.abc import Iterator

from rolecall._internal.names import fold
from rolecall._internal.search.compare.difference import Difference
from rolecall._internal.search.compare.pairs import Pair, Sides
from rolecall._internal.search.describe.course import ENDING_WORDS, is_unfinished
from rolecall._internal.search.describe.long_replies import REPEATS
from rolecall._internal.search.engine.plan import Reply
from rolecall._internal.search.observe.marks import MARK, as_planned, without_samples
from rolecall._internal.search.observe.trace import RecordedReply
from rolecall._internal.values import shorten

_LIMIT = "\0limit"  # a cause that is no role's


def one_for_each_cause(pairs: list[Pair], sides: Sides) -> list[Pair]:
    """The simplest pair of each. Partings after the same role, or on the same word, have one cause."""
    words = {gate.word.lower() for found in sides.surveys for gate in found.gates if gate.word}
    parted = [each for each in pairs if each.parting and not (framework_note(each) or _has_other_cause(each))]
    kept, known = [], set[str]()
    for pair in sorted(parted, key=_simplicity):
        causes = {cause_of(pair)}
        if _LIMIT not in causes and (last := _last_answer(pair)):
            causes |= {f'"{word}"' for word in words if word in last.reply.text.lower()}
        if not causes & known:
            kept.append(pair)
        known |= causes
    return kept


def cause_of(pair: Pair) -> str:
    assert pair.parting
    ended = (course.ending for course, step in zip(pair.courses, pair.parting.next_steps, strict=True) if step is None)
    if {"limit", "endless"} & set(ended):
        return _LIMIT
    last = _last_answer(pair)
    return pair.sides.role_names.resolve(last.point.name) if last else ""


def _simplicity(pair: Pair) -> tuple[object, ...]:
    each = pair.tries[pair.origin]
    is_troubled = any(is_unfinished(answer, each) for answer in each.trace.model_replies)
    assert pair.parting
    return is_troubled, len(pair.parting.common), each.plan.size, sum(map(len, pair.steps)), pair.origin


def _last_answer(pair: Pair) -> RecordedReply | None:
    assert pair.parting
    return next((step.answer for step in reversed(pair.parting.common) if step.answer), None)


def _has_other_cause(pair: Pair) -> bool:
    """A role lacks the tool that it is made to call, or is to answer in another form. Each is a difference already."""
    for turns in pair.turns():
        questions = [each.trace.questions[turn.point] for each, turn in zip(pair.tries, turns, strict=True)]
        if any(question.own_reply is not None for question in questions):
            continue
        old, new = pair.answer_schemas(turns)
        offered = [{fold(tool) for tool in question.tools} for question in questions]
        said = (each for each in pair.tries[pair.origin].trace.replies if each.point == turns[pair.origin].point)
        called = {fold(tool) for each in said for tool in each.reply.tools}
        if old != new or called & (offered[0] ^ offered[1]):
            return True
    return False


def framework_note(pair: Pair) -> str | None:
    """If two frameworks have parted over what each does by itself with a reply that ends no turn."""
    if pair.sides.is_one_framework or pair.parting is None:
        return None
    for side, steps in enumerate(pair.steps):
        for turn in (step for step in steps[: len(pair.parting.common)] if step.kind == "turn"):
            if (last := pair.last_of(side, turn)) and (what := _left_to_framework(pair, last.reply)):
                old, new = (found.framework or "no framework" for found in pair.sides.surveys)
                return f"{old} and {new} do not go on alike after {what}"
    return None


def _left_to_framework(pair: Pair, reply: Reply) -> str | None:
    assert pair.parting
    if reply.kind == "call":
        has_run = any(step.kind == "tool" for step in pair.parting.common)
        return "a role's last round of tool calls" if has_run else None
    if reply.kind == "fail":
        has_caught = [
            bool(each.trace.catches) and course.ending != "error"
            for each, course in zip(pair.tries, pair.courses, strict=True)
        ]
        return None if any(has_caught) else "a failed request"
    asks_again = any(step.kind == "again" for course in pair.courses for step in course.steps)
    if asks_again or any(course.ending == "error" for course in pair.courses):
        return "a reply that is not the JSON that was asked for" if reply.text.strip() else "a blank reply"
    return None


def difference_in(pair: Pair) -> Difference:
    assert pair.parting
    common, following = pair.parting
    old, new = (
        f"{name} {step.words if step else ENDING_WORDS[course.ending]}"
        for name, step, course in zip(pair.sides.names, following, pair.courses, strict=True)
    )
    last, planned = _last_answer(pair), list(_planned(pair))
    parts = occasion(pair)
    turns = sum(step.kind == "turn" for step in common)
    if cause_of(pair) == _LIMIT:
        parts.append(f"after {turns} turns" if following != (None, None) else "in its loop")
    elif last is None:
        parts.append("at the start")
    elif not planned or planned[-1].point.name != pair.tries[pair.origin].trace.declared_name(last.point.name):
        parts.append(f"after {last.point.name}")
    about = [*planned[-1:], *filter(None, [last])]
    role = about[0].point.name if about else next((step.name for step in following if step), "user")
    return Difference("behaviour", [role], readable(f"{', '.join(parts)}, {old}, but {new}"), pair)


def occasion(pair: Pair) -> list[str]:
    """The start of a message, which says what was unusual in the replies. It is empty if nothing was."""
    said = [f"{each.point.name} {_says(each.reply)}" for each in list(_planned(pair))[-2:]]
    return ["when " + " and ".join(said)] if said else []


def _planned(pair: Pair) -> Iterator[RecordedReply]:
    """The answers up to the parting that are not the usual ones, each once."""
    steps = pair.steps[pair.origin]
    count = len(pair.parting.common) if pair.parting else len(steps)
    until = next((step.answer.at for step in steps[count:] if step.answer), None)
    answers = (each for each in pair.tries[pair.origin].trace.replies if until is None or each.at < until)
    stops = [word.text for team in pair.tries[pair.origin].trace.maps.values() for word in team.stop_words]
    unusual = (each for each in answers if each.is_planned or any(word in each.reply.text for word in stops))
    yield from {(each.point, as_planned(each.reply.text)): each for each in unusual}.values()


def _says(reply: Reply) -> str:
    if reply.kind == "call":
        return f"calls {', '.join(reply.tools)}"
    if reply.kind == "handoff":
        return f"hands off to {reply.text}"
    if reply.kind == "fail":
        return "fails"
    if len(MARK.findall(reply.text)) >= REPEATS:
        return "gives a long reply"
    if reply.kind == "say" and reply.text and not without_samples(reply.text):
        return "says any other text"
    return f"says {shorten(reply.text if reply.kind == 'json' else json.dumps(reply.text, ensure_ascii=False), 120)}"


def readable(text: str) -> str:
    """With dots for the made-up text in it."""
    return MARK.sub("…", without_samples(text, "…"))
