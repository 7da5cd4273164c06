"""The tries that the search has made, and what they show together."""

from collections.abc import Callable, Iterable
from functools import cached_property

from rolecall._internal.names import BUILT_IN, fold
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.runtime.team_map import TeamMap
from rolecall._internal.search.engine.app_code import AppCode
from rolecall._internal.search.engine.plan import InputPoint, ReplySchedule
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Comparison, Question, TeamKey

Origin = tuple[Try, ReplySchedule]  # the try that another is a mutation of, and what was changed

_PARSING = ("separator", "pattern", "parse_json", "parse_number")


def _order(each: Try) -> tuple[int, ...]:
    is_completed = all(run.stop.reason == "completed" for run in each.result.runs)
    return not each.ends_as_done, not is_completed, -len(each.roles), len(each.trace.replies), each.plan.size


def best(tries: Iterable[Try], fits: Callable[[Try], object] = lambda each: True) -> Try | None:
    """The try to probe from: one that ends well, with the most roles and the shortest script."""
    return min(filter(fits, tries), key=_order, default=None)


class Corpus:
    """It has no probe's try, and so no reply that is meant to do harm."""

    def __init__(self, tries: list[Try], origins: dict[Try, Origin], code: AppCode | None = None) -> None:
        self.tries, self.origins = sorted(tries, key=lambda each: each.plan.size), origins
        self.code = code or AppCode({file: text for each in tries for file, text in each.trace.files.items()})

    @cached_property
    def questions(self) -> dict[InputPoint, Question]:
        found: dict[InputPoint, Question] = {}
        for each in self.tries:
            found |= {point: question for point, question in each.trace.questions.items() if point not in found}
        return found

    def points(self, *kinds: str) -> list[InputPoint]:
        """Without a framework's own requests, such as a chat's choice of its next speaker."""
        asked = self.questions.items()
        return [point for point, each in asked if point.kind in kinds and not (point.name == "system" and each.team)]

    @cached_property
    def roles(self) -> list[str]:
        """Those that have asked a model."""
        return list(dict.fromkeys(point.name for point in self.points("model") if point.name not in BUILT_IN))

    @cached_property
    def teams(self) -> dict[TeamKey, TeamMap]:
        return {key: team for each in self.tries for key, team in each.trace.maps.items()}

    @cached_property
    def comparisons(self) -> dict[InputPoint, list[Comparison]]:
        """Those that are sure to be of that point's answers."""
        found: dict[InputPoint, list[Comparison]] = {point: [] for point in self.questions}
        for comparison in (one for each in self.tries for one in each.trace.comparisons if one.is_sure):
            found[comparison.answer.point].append(comparison)
        return found

    def best(self, fits: Callable[[Try], object] = lambda each: True) -> Try | None:
        return best(self.tries, fits)

    def furthest_if_all_failed(self) -> Try | None:
        """If every try has crashed or been refused, the one that got the most replies."""
        if all(each.result.failure in ("crash", "refused") for each in self.tries):
            return max(self.tries, key=lambda each: len(each.trace.replies))
        return None

    def reaching(self, point: InputPoint) -> Try:
        """The try from which to probe that point."""
        found = self.best(lambda each: each.first(point))
        assert found
        return found

    def mutations_at(self, point: InputPoint) -> list[tuple[Try, Try, ReplySchedule]]:
        """Each try that differs from another only in an answer at that point: the other, itself, and the change."""
        return [(parent, each, change) for each, (parent, change) in self.origins.items() if change.point == point]

    def steers(self, point: InputPoint) -> bool:
        """Whether what it says there changes which roles, steps or tools follow."""
        return any(
            parent.course(point) != each.course(point)
            for parent, each, change in self.mutations_at(point)
            if change.replies[0].kind in ("say", "json")
        )

    def is_understood(self, point: InputPoint) -> bool:
        """Whether some try has got past each place where the app takes an answer there apart."""
        parsed = [each for each in self.comparisons.get(point, ()) if each.kind in _PARSING]
        return {each.site for each in parsed} == {each.site for each in parsed if each.held}

    def site_of(self, point: InputPoint) -> Site | None:
        """The line at which the app puts that request together."""
        question = self.questions[point]
        others = [each for other, each in self.questions.items() if other.name != point.name]
        shared = {site for each in others for site in each.callers}
        team = self.teams.get(question.team or ())
        is_alone = team is None or len(team.members) < 2 or bool(team.steps)
        if is_alone and (own := [site for site in question.callers if site not in shared]):
            # The innermost may be in a helper that only passes the prompt on.
            in_node = (site for site in own if fold(point.name) in fold(self.code.function_at(site) or ""))
            written = {text.site for text in self.code.texts_in(question.prompt)}
            return next(in_node, None) or next((site for site in own if site in written), own[0])
        for part in (question.task, question.prompt):
            for text in self.code.texts_in(part):
                if text.node and not any(text in self.code.texts_in(each.prompt) for each in others):
                    return text.site
        named = [site for _, site in self.code.calls_with(point.name)]
        return next(iter([*named, *question.callers]), None) or (self.team_site(team) if team else None)

    def team_site(self, team: TeamMap) -> Site | None:
        started = next((each.trace.starts[team.key] for each in self.tries if team.key in each.trace.starts), None)
        return self.code.team_site(team, started)
