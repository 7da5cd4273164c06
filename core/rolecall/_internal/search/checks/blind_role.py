"""A role gets nothing from the run."""

import ast
from collections.abc import Iterator
from functools import cached_property

from rolecall._internal.names import BUILT_IN
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check, quoted
from rolecall._internal.search.engine.finding import Endpoint, MissingLink, SearchFinding
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import OUTPUTS, Bits, RecordedReply, Source, Trace

_SHORTEST_TASK = 3
_FIX_FOR_INPUT = "Put the input into the first role's task."


class BlindRole(Check):
    """A role, after the first, never gets anything from the run: not the input, nor a reply or a result. Or the app's
    input reaches no role at all.

    The input is what the user gave, or else the first role's task, or a task that two roles both get. A role is not
    blind if a later one joins its reply with the earlier roles'.
    """

    code, rank = "blind_role", 20
    shows_in_prompts = True
    example = """
        facts = ask("researcher", "Find the facts.", task)
        print(ask("writer", "Write a note from the facts."))
    """
    fix = "Put the input, or the earlier reply that it needs, into its request."
    forbidden_by = "rules: [{each: {prompt: writer}, must: {contains: ocean tides}}]"

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        for role in self._blind_roles:
            answer = next((one for one in each.trace.model_replies if one.point.name == role), None)
            if answer and (earlier := _earlier(each, answer)):
                whose = earlier[-1].point.name
                message = (
                    f"{role} was asked after {whose}, and got nothing from the run: not the input, nor {whose}'s reply"
                )
                link = MissingLink(whose, role, "the reply")
                yield self.finding(each, answer.point, message, missing_links=(link,))
        if each.trace.model_replies and each.is_over and (unread := self._unread_input):
            point = each.trace.model_replies[0].point
            what = "the user's input" if unread.kind == "input" else f"the input {quoted(unread.text)}"
            message = f"{what} reaches no role, not even the first, {point.name}"
            link = MissingLink(Endpoint.INPUT, point.name, "the input")
            yield self.finding(each, point, message, subject="input", fix=_FIX_FOR_INPUT, missing_links=(link,))

    @cached_property
    def _blind_roles(self) -> list[str]:
        return [role for role in self.corpus.roles if all(self._is_blind(role, each) for each in self.corpus.tries)]

    def _is_blind(self, role: str, each: Try) -> bool:
        """True also if it was not asked."""
        flows, own = each.flows, [one for one in each.trace.model_replies if one.point.name == role]
        if not own:
            return True
        earlier = _earlier(each, own[0])
        if not earlier or not all(self.corpus.is_understood(one.point) for one in earlier):
            return False
        got = flows.into(flows.sinks("request", name=role)) & ~flows.of_role(role) & ~self._own_tasks(each)
        theirs = sum(one.sources for one in earlier) & flows.marked
        mine = flows.of_role(role) & flows.marked
        later = (flows.with_origins(sink.sources) for sink in flows.sinks("request") if sink.name != role)
        is_joined = any(sources & mine and sources & theirs for sources in later)
        return not (
            got or is_joined or self._shares_a_task(own[0], earlier[0]) or _is_another_job(each, own[0], theirs)
        )

    def _own_tasks(self, each: Try) -> Bits:
        """The texts of the app's own code that it starts a later team with, and that only one role gets."""
        flows, first = each.flows, each.trace.model_replies[0].at

        def is_own_task(source: Source) -> bool:
            if source.kind != "given" or source.at <= first or source.text.strip() not in self.corpus.code.literals:
                return False
            alike = flows.sources(lambda other: other.text == source.text)
            return len({sink.name for sink in flows.sinks("request") if sink.sources & alike}) < 2

        return flows.sources(is_own_task)

    def _shares_a_task(self, answer: RecordedReply, first: RecordedReply) -> bool:
        """Where the app's code has the input, as the first role's task or as a variable in both prompts."""
        questions = self.corpus.questions
        mine, theirs = questions[answer.point], questions[first.point]
        others = [each.task for point, each in questions.items() if point.name != answer.point.name]
        tasks = [theirs.task, *(task for task in others if task == mine.task)]
        values = (each.value for each in self.corpus.code.variables.values() if isinstance(each, ast.Constant))
        tasks += [value for value in values if isinstance(value, str) and value in theirs.prompt]
        return any(len(task.strip()) >= _SHORTEST_TASK and task.strip() in mine.prompt for task in tasks)

    @cached_property
    def _unread_input(self) -> Source | None:
        """If the app's own code starts a team with it. One that we start may want its input in another field."""
        first = self.corpus.tries[0]
        trace = first.trace
        if trace.maps and next(iter(trace.maps)) not in trace.starts:
            return None
        typed = (one for one in trace.replies if one.point.kind in ("person", "input") and self._is_a_task(one, trace))
        tasks = [first.flows.listed(one.sources)[0] for one in typed]
        # A single word may be a setting or the name of a file.
        given = [each for each in trace.sources if each.kind == "given" and " " in each.text.strip()]
        kinds = ("input",) if tasks else ("input", "given")
        for each in self.corpus.tries:
            inputs = each.flows.sources(lambda source: source.kind in kinds)
            may_have_gone_to_service = each.result.refusals or each.trace.catches
            if may_have_gone_to_service or each.flows.into(each.flows.sinks("request", "arguments", "sql")) & inputs:
                return None
        return next(iter(tasks or given), None)

    def _is_a_task(self, answer: RecordedReply, trace: Trace) -> bool:
        """It is not if it comes after the work, chooses from a menu, is a setting, or only lets the app go on."""
        question = self.corpus.questions[answer.point]
        words = (each.wanted for each in self.corpus.comparisons[answer.point] if each.kind != "length")
        is_choice = any(str(word) not in lexicon.LEAVE_CHAT for word in words)
        is_dropped = any(
            isinstance(self.corpus.code.statement_at(site), ast.Expr) and site.text.startswith("input(")
            for site in question.callers
        )
        is_first = answer.sources and all(one.at > answer.at for one in trace.model_replies)
        return bool(is_first) and not (is_choice or is_dropped or lexicon.SETTING.search(question.prompt[-80:]))


def _earlier(each: Try, answer: RecordedReply) -> list[RecordedReply]:
    others = (one for one in each.trace.model_replies if one.point.name not in (answer.point.name, *BUILT_IN))
    return [one for one in others if one.at < answer.at]


def _is_another_job(each: Try, answer: RecordedReply, earlier: Bits) -> bool:
    """The app has delivered the earlier work, and has then started this role by itself."""
    team = each.trace.maps.get(each.trace.questions[answer.point].team or ())
    shown = (sink for sink in each.flows.sinks("result") if sink.name in OUTPUTS and sink.at <= answer.at)
    is_first_of_team = (
        team is not None and not team.steps and answer.point.name in (team.order or list(team.members))[:1]
    )
    return is_first_of_team and bool(each.flows.into(shown) & earlier)
