"""A role's reply goes nowhere."""

from collections.abc import Iterator
from functools import cached_property

from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.coverage import coverage_of
from rolecall._internal.search.engine.finding import Endpoint, MissingLink, SearchFinding
from rolecall._internal.search.engine.tries import Try


class UnusedReply(Check):
    """The app asks a role, and in no try does any part of a reply reach another role, a tool, a comparison or the
    result, or change what follows.

    The result is what the app prints, writes, returns, shows or responds, and its last Run's last message and state.
    Where this and `blind_role` show one missing link, it is one `blind_role`.
    """

    code, rank = "unused_reply", 22
    example = """
        plan = ask("planner", "Plan it.", task)
        risks = ask("skeptic", "List the risks.", plan)
        print(ask("author", "Write the memo.", plan))
    """
    fix = "Pass the reply to the role that needs it, or do not ask for it."

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        for role in self._unused:
            answer = next((one for one in each.trace.model_replies if one.point.name == role), None)
            if answer and each.ends_as_done:
                message = f"{role}'s reply reached no other role, no tool and no result"
                link = MissingLink(role, Endpoint.NOBODY, "the reply")
                yield self.finding(each, answer.point, message, missing_links=(link,))

    @cached_property
    def _unused(self) -> list[str]:
        """None if the reply may have gone where no try could follow it."""
        tries = self.corpus.tries
        has_gone_out = any(each.trace.has_unread_result or each.result.refusals.services for each in tries)
        if has_gone_out or coverage_of(tries).missed("roles"):
            return []
        return [role for role in self.corpus.roles if not self._is_used(role)]

    def _is_used(self, role: str) -> bool:
        corpus = self.corpus
        points = [point for point in corpus.points("model") if point.name == role]
        if any(corpus.comparisons[point] or corpus.steers(point) for point in points):
            return True
        if any(corpus.questions[point].offers_search for point in points):  # the app may drop a reply with no sources
            return True
        return any(_may_reach_a_sink(each, role) for each in corpus.tries)

    def is_told_by(self, finding: SearchFinding, other: SearchFinding) -> bool:
        roles = [one.point.name for one in other.shown_by.trace.model_replies]
        is_before = finding.role in roles and other.role in roles[roles.index(finding.role) :]
        is_its_verdict = other.code == "ignored_verdict" and other.role == finding.role
        return is_its_verdict or (other.code in ("blind_role", "blind_revision") and is_before)


def _may_reach_a_sink(each: Try, role: str) -> bool:
    """A call is no reply, and one that has only numbers or yes-or-no fields cannot be followed."""
    flows = each.flows
    replies = [one for one in each.trace.model_replies if one.point.name == role and one.reply.values]
    if any(not (one.is_planned or one.sources & flows.marked) for one in replies):
        return True
    reached = flows.into(sink for sink in each.trace.sinks if sink.name != role)
    return any(one.sources & reached for one in replies)
