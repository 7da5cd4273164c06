"""Something fails, and nobody is told."""

import ast
from collections.abc import Iterator
from functools import cached_property

from rolecall._internal.names import BUILT_IN
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check, Findings
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.plan import CUT_OFF, OUTAGE, InputPoint, Reply
from rolecall._internal.search.engine.probes import Probe, varied
from rolecall._internal.search.engine.tries import DONE, Try
from rolecall._internal.search.observe.trace import Catch, Sink

_TOOL_FAILURE = Reply.of(fail="scripted failure")
# Beside an `except`, these let code go on after an error.
_GOES_ON = ("suppress(", "return_exceptions", "with_fallbacks", "handle_tool_error", "model_error_callback")


class Swallowed(Check):
    """A model, a coworker, a tool or a web service fails, and the app goes on and ends as if it were done.

    It is no finding if a later role or the result gets the error's text or a word of failure, or if nothing used what
    failed. What a web app or a page prints is no result, since its user never sees that.
    """

    code, rank = "swallowed", 40
    example = """
        try:
            facts = ask("researcher", "Find the facts.", task)
        except Exception:
            facts = ""
        ask("writer", "Write it up.", task, facts)
    """
    fix = "Let the error through, or tell the roles that follow, and the user, what is missing."

    _passes_on_cut_replies = False

    def probes(self) -> Iterator[Probe[Findings]]:
        for point in self.corpus.points("model", "tool"):
            question = self.corpus.questions[point]
            # A framework tells a model of its own tool's failure.
            is_caught_by_app = point.kind == "model" or question.goes_to_code
            if (is_caught_by_app and self._has_handlers) or (point.kind == "model" and question.is_in_tool):
                yield self._probe(point, self.corpus.reaching(point))
        yield self._cut_off()

    @cached_property
    def _has_handlers(self) -> bool:
        return bool(self.corpus.code.nodes(ast.ExceptHandler) or self._other_handlers)

    @cached_property
    def _other_handlers(self) -> list[Site]:
        return [site for _, site in self.corpus.code.calls if any(each in site.text for each in _GOES_ON)]

    def _probe(self, point: InputPoint, base: Try) -> Probe[Findings]:
        (each,) = yield [varied(base, point, OUTAGE if point.kind == "model" else _TOOL_FAILURE)]
        if not ((failed := each.first(point)) and _ends_as_if_done(each, point)):
            return []
        later = [one for one in each.trace.model_replies if one.at > failed.at and one.point != point]
        has_fallen_back = any(one.point.name == point.name for one in later)
        others = [one for one in later if one.point.name not in BUILT_IN]
        usual, users = base.flows.lines(base.trace.sinks), _users(point, base)
        if has_fallen_back or _tells(each, each.sinks_after(point, "request", "result"), usual):
            return []
        if not (others if self.corpus.steers(point) else users):  # a gate that closes on a failure does no harm
            return []
        untold = next((one for one in others if one.point.name in users), None) or next(iter(others), None)
        until = untold.at if untold else len(each.trace.events)
        handlers = [
            *(catch.site for catch in reversed(each.trace.catches) if failed.at < catch.at <= until),
            *self._other_handlers,
        ]
        what = "met an outage" if point.kind == "model" else "failed"
        how = f"told {untold.point.name} nothing of it" if untold else "said nothing of it"
        message = f"{point.name} {what}, and the app {how}, and ended as if done"
        finding = self.finding(each, point, message, next(iter(handlers), None))
        if point.kind == "tool":
            asked = [one for one in each.trace.model_replies if one.at < failed.at][-1:] or others[:1]
            finding.role = asked[0].point.name if asked else finding.role
        return [finding]

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        """In a try every web service is down, so the app's way with that needs no probe."""
        for catch in each.trace.catches:
            later = [one for one in each.trace.model_replies if one.at >= catch.at and one.point.name not in BUILT_IN]
            if catch.is_of_web_service and later and each.ends_as_done and self._makes_up_a_value(catch):
                role, sinks = later[0].point.name, [sink for sink in each.trace.sinks if sink.at >= catch.at]
                if not _tells(each, sinks, self._instructions):
                    message = f"a web service was down, and the app told {role} nothing of it, and ended as if done"
                    yield self.finding(each, later[0].point, message, catch.site)

    @cached_property
    def _instructions(self) -> set[str]:
        """A word of failure in them tells nothing."""
        return {line.strip() for each in self.corpus.questions.values() for line in each.instructions.splitlines()}

    def _makes_up_a_value(self, catch: Catch) -> bool:
        """Whether the `except` ends by returning or assigning a constant, which may be an empty one."""
        handlers = (node for node, site in self.corpus.code.nodes(ast.ExceptHandler) if site[:2] == catch.site[:2])
        last = next((handler.body[-1] for handler in handlers), None)
        if not (isinstance(last, ast.Return | ast.Assign) and last.value):
            return False
        is_constant = not any(isinstance(node, ast.Name | ast.Call) for node in ast.walk(last.value))
        return is_constant and not lexicon.FAILURE.search(ast.unparse(last.value))

    def _cut_off(self) -> Probe[Findings]:
        base = self.corpus.best(lambda each: each.ends_as_done and len(each.roles) > 1)
        if base and (first := base.trace.model_replies[:1]) and first[0].reply.kind == "say":
            if self.corpus.questions[first[0].point].own_reply is not None:
                return []
            (each,) = yield [varied(base, first[0].point, CUT_OFF)]
            self._passes_on_cut_replies = each.ends_as_done and len(each.roles) > 1
        return []

    def notes(self) -> Iterator[str]:
        if self._passes_on_cut_replies:
            yield "a reply that the model's length limit cuts off is passed on as if it were whole"

    def is_told_by(self, finding: SearchFinding, other: SearchFinding) -> bool:
        return other.code == "fail_open" and (other.point == finding.point or _line(other.site) == _line(finding.site))


def _ends_as_if_done(each: Try, point: InputPoint) -> bool:
    """If a team has failed, another has run after it, or the app has answered its user all the same."""
    reasons = [run.stop.reason for run in each.result.runs]
    has_answered = any(sink.name in ("responded", "shown") for sink in each.sinks_after(point, "result"))
    # Agents that share a Run keep its first error as their stop.
    has_gone_on = reasons[-1:] == ["error"] and each.trace.model_replies[-1].point.name != point.name
    return each.is_over and {*reasons} <= {*DONE, "error"} and (reasons[-1] in DONE or has_answered or has_gone_on)


def _line(site: Site | None) -> object:
    return site and site[:2]


def _users(point: InputPoint, base: Try) -> set[str]:
    """The other roles and the results that get its answer if all goes well."""
    own = sum(one.sources for one in base.trace.answers(point))
    return {sink.name for sink in base.sinks_after(point, "request", "result") if sink.sources & own} - {point.name}


def _tells(each: Try, sinks: list[Sink], usual: set[str]) -> bool:
    return any(lexicon.FAILURE.search(line) for line in each.flows.lines(filter(each.is_for_user, sinks)) - usual)
