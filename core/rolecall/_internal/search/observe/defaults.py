"""What a model or a person says in a try, where neither the plan nor a script has anything."""

from rolecall._internal.names import fold
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.samples import leaves, with_value
from rolecall._internal.search.engine.plan import BLANK, InputPoint, Plan, Reply
from rolecall._internal.search.lexicon import LEAVE_CHAT, SPEAKER_NAME
from rolecall._internal.search.observe.marks import SAMPLE
from rolecall._internal.search.observe.questions import made_up
from rolecall._internal.search.observe.trace import Question, Trace
from rolecall._internal.values import parse_json

_MOST_WORDS = 4  # that a person tries at one prompt
_LONGEST_LABEL = 3  # words


def of_model(point: InputPoint, trace: Trace, plan: Plan, team: TeamMap | None) -> Reply:
    question, earlier = trace.questions[point], trace.answers(point)
    choice = question.choices[len(earlier) % len(question.choices)] if question.choices else None
    if question.shape:
        return Reply.of(json=_structured(question, choice))
    if choice:
        return Reply.of(say=choice)
    if team and team.key != plan.never_stops:
        turns = sum(not each.is_planned and each.turn == trace.replies[-1].turn for each in earlier)
        if closing := _closing(team, point.name, turns):
            return closing
    return Reply.of(say=SAMPLE)


def of_function(own: str) -> Reply:
    """What a role that asks no model has returned, with a mark in each text that the app will not compare whole."""
    if isinstance(data := parse_json(own), dict | list):
        for path, value in list(leaves(data)):
            data = with_value(data, path, _marked(value)) if isinstance(value, str) else data
        return Reply.of(json=data)
    return Reply.of(say=_marked(own))


def _marked(text: str) -> str:
    return f"{text} {SAMPLE}" if len(text.split()) > _LONGEST_LABEL else text


def _structured(question: Question, choice: str | None) -> object:
    data = made_up(question.shape)
    if choice:
        for path, _ in list(leaves(data)):
            if SPEAKER_NAME.search(" ".join(map(str, path))) and path[-1] != "reason":
                data = with_value(data, path, choice)
    return data


def _closing(team: TeamMap, role: str, turns: int) -> Reply | None:
    """On a second turn, whoever is meant to say the stop word says it, and others hand back to them."""
    if turns < 1 or (member := team.members.get(role)) is None:
        return None
    for word in team.stop_words:
        closers = team.closers(word)
        back = next((each for each in closers if fold(each) in map(fold, member.hands_off_to)), None)
        if back and role not in closers:
            return Reply.of(handoff=back, say=SAMPLE)
        if role in closers or not closers or turns >= 3:
            return Reply.of(say=word.said_after(SAMPLE))
    return None


def of_person(point: InputPoint, number: int, trace: Trace, plan: Plan) -> Reply | None:
    """A line for each turn, and then the words that the app has looked for, first one that leaves. None to give up."""
    number -= sum(not each.repeats and each.start < number for each in plan.at(point))
    if number < plan.turns:
        return Reply.of(say=SAMPLE)
    compared = (each for each in trace.comparisons if each.answer.point == point and each.is_sure)
    words = list(dict.fromkeys(each.wanted for each in compared if each.kind in ("word", "part", "ending")))
    words.sort(key=lambda word: not (len(word) > 1 and word in LEAVE_CHAT))
    words += [word for team in trace.maps.values() for name, word in team.words if name == "user"]
    words += [word.text for team in trace.maps.values() for word in team.stop_words]
    replies = [*(Reply.of(say=word) for word in words[:_MOST_WORDS]), BLANK]
    return replies[number - plan.turns] if number - plan.turns < len(replies) else None
