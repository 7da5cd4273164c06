"""Whether the stages are a plain group chat, which some frameworks have a class for."""

from rolecall._internal.scaffold.blueprint import ENDS, REJECT, Chat, ChatStop, Stage
from rolecall._internal.scaffold.from_app.route_tests import TURNS, limit_name
from rolecall._internal.scaffold.from_app.routes import LearntRoute
from rolecall._internal.scaffold.from_app.stages import SeenStage


def as_chat(
    seen: list[SeenStage], stages: list[Stage], learnt: dict[str, list[LearntRoute]], most_turns: int
) -> Chat | None:
    if not _take_turns(stages) or any(len(stage.routes) != len(learnt[stage.name]) for stage in stages):
        return None
    stops: dict[tuple[str, str], ChatStop] = {}
    has_limit = stages[-1].routes[-1].to in ENDS
    for own, stage in zip(seen, stages, strict=True):
        limits = f"state.turns >= {TURNS}", f"len(state.{own.name}) >= {limit_name(own)}"
        for route in (LearntRoute([option], each.to) for each in learnt[stage.name] for option in each.options):
            if route.to != REJECT and route.on() in limits:
                has_limit = True
            elif all(term.test.stage is own for term in route.terms):
                first, *others = route.terms
                word, test = first.test.word if first.is_wanted and not others else None, route.on("text")
                stop = stops.setdefault((test, route.to), ChatStop([], word, test, route.to))
                stop.speakers = [*(stop.speakers or ()), stage.role.identifier]
            else:
                return None
    for stop in stops.values():
        stop.speakers = None if len(stop.speakers or ()) == len(stages) else stop.speakers
    return Chat(most_turns if has_limit else None, list(stops.values()))


def _take_turns(stages: list[Stage]) -> bool:
    """Each role has one stage, in which it gets the chat and nothing else. A test can only end it."""
    if len({stage.role.identifier for stage in stages}) < len(stages):
        return False
    for stage, following in zip(stages, [*stages[1:], stages[0]], strict=True):
        *tested, last = stage.routes
        is_after_one_round = stage is stages[-1] and last.to in ENDS and last.to != REJECT
        if stage.prompt or stage.model or not stage.sees_chat or any(route.to not in ENDS for route in tested):
            return False
        if last.to != following.name and not is_after_one_round:
            return False
    return True
