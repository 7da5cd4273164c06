"""A chat stores its turns, and gives them to no role."""

from collections.abc import Iterator
from functools import cached_property

from rolecall._internal.names import BUILT_IN
from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.finding import Endpoint, MissingLink, SearchFinding
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Sink


class UnusedHistory(Check):
    """A chat stores both sides of its conversation, and on later turns no role gets any of it. A follow-up such as
    "make it shorter" then means nothing to the team.
    """

    code, rank = "unused_history", 25
    shows_in_prompts = True
    example = """
        history = []
        while (text := input("> ")) != "quit":
            history.append(text)
            history.append(answer := ask("clerk", "Answer.", text))
            print(answer)
    """
    fix = "Give the earlier turns to the first role, or keep one thread for the conversation."

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        later = [
            one for one in each.trace.model_replies if one.turn and one.request and not one.request.is_second_session
        ]
        if later and self._is_never_given and (store := _store(each)):
            message = f"the app stores each turn with {store.name}, and gives none of it to any role on the next"
            point = min(later, key=lambda one: one.point.name in BUILT_IN).point
            link = MissingLink(Endpoint.HISTORY, point.name, "earlier turns")
            yield self.finding(each, point, message, store.site, missing_links=(link,))

    @cached_property
    def _is_never_given(self) -> bool:
        if all(self.corpus.questions[point].own_reply is not None for point in self.corpus.points("model")):
            return False  # a slice's functions read the history themselves
        for each in self.corpus.tries:
            flows = each.flows
            first_turn = flows.marked & flows.of_turn(0)
            if flows.into(sink for sink in flows.sinks("request", "arguments") if sink.turn) & first_turn:
                return False
        return True


def _store(each: Try) -> Sink | None:
    """Where the first turn's input went, if a reply went there too."""
    flows = each.flows
    inputs = flows.marked & flows.sources(lambda source: source.kind == "input" and source.turn == 0)
    stores = flows.sinks("stored")
    # A log has both in one entry, beside other facts, and is not meant for the model.
    asked = (sink for sink in stores if sink.sources & inputs and not sink.sources & flows.work)
    return next((sink for sink in asked if flows.into(stores) & flows.work and _lasts(each, sink.name)), None)


def _lasts(each: Try, store: str) -> bool:
    """A list that is made anew for each turn only collects that turn's messages."""
    later = [sink for sink in each.flows.sinks("history", name=store) if sink.turn]
    return not later or bool(each.flows.into(later) & each.flows.of_turn(0))
