"""A reviser lacks its draft, or the review."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from rolecall._internal.names import BUILT_IN
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.finding import Finding
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.engine.triggers import triggers_of
from rolecall._internal.search.observe.trace import RecordedReply


class _Revision(NamedTuple):
    """A review has sent a draft back, and the first role after it has been asked."""

    review: RecordedReply
    answer: RecordedReply
    has_draft: bool
    has_words: bool | None  # None if the review had none

    @property
    def roles(self) -> tuple[str, str]:
        return self.review.point.name, self.answer.point.name


class BlindRevision(Check):
    """Within one turn, a review sends a draft back, and the role that is to revise it does not get that draft, or the
    review's words if it has any. It can only start again.

    What the provider has kept of a conversation counts as given. In a loop only the first role is the reviser, and a
    loop whose results add up, as in research, revises nothing.
    """

    code, rank = "blind_revision", 21
    example = """
        feedback = ""
        for _ in range(3):
            draft = ask("writer", "Write the note, or improve your draft.", task, feedback)
            feedback = ask("critic", "Answer APPROVED, or give your feedback.", draft)
            if feedback.strip("*. ").upper() == "APPROVED":
                break
    """
    fix = "Put the draft and the review into the reviser's request."

    def inspect(self, each: Try) -> Iterator[Finding]:
        for revision in self._revisions(each):
            alike = self._by_roles.get(revision.roles, [revision])
            reviewer, reviser = revision.roles
            lacks = ["the draft"] if not any(one.has_draft for one in alike) else []
            if revision.has_words is False and not any(one.has_words for one in alike):
                lacks.append(f"{reviewer}'s words")
            if lacks:
                message = (
                    f"{reviewer} sent a draft back, and {reviser} was asked to revise it without {' or '.join(lacks)}"
                )
                fix = f"Put {' and '.join(lacks)} into {reviser}'s request."
                yield self.finding(each, revision.answer.point, message, fix=fix)

    @cached_property
    def _by_roles(self) -> dict[tuple[str, str], list[_Revision]]:
        found: dict[tuple[str, str], list[_Revision]] = {}
        for revision in (revision for each in self.corpus.tries for revision in self._revisions(each)):
            found.setdefault(revision.roles, []).append(revision)
        return found

    @cached_property
    def _gates(self) -> list[InputPoint]:
        """The roles whose verdict decides what follows. That a draft is too short is no verdict of its author's."""
        corpus = self.corpus
        by_word = {triggers[0].point for triggers in triggers_of(corpus, "model")}

        def gives_verdict(point: InputPoint) -> bool:
            by_score = any(each.kind == "number" for each in corpus.comparisons[point])
            by_score = by_score and bool(lexicon.SCORE.search(corpus.questions[point].prompt))
            return point in by_word or by_score or bool(corpus.questions[point].shape)

        points = (point for point in corpus.points("model") if point.name not in BUILT_IN)
        return [point for point in points if corpus.steers(point) and gives_verdict(point)]

    def _revisions(self, each: Try) -> Iterator[_Revision]:
        flows = each.flows
        for point in self._gates:
            for review, again in list(pairwise(each.trace.answers(point)))[:1]:
                between = [one for one in each.trace.replies if review.at < one.at < again.at]
                workers = [
                    one
                    for one in between
                    if one.point.kind == "model" and one.point.name not in (point.name, *BUILT_IN)
                ]
                has_person = any(one.point.kind == "person" for one in between)
                if not (workers and review.request and again.request) or has_person or review.turn != again.turn:
                    continue
                reviser = workers[0].point.name
                others = flows.work & ~flows.of_role(point.name)
                new = sum(one.sources for one in workers) & others
                # What the review was given, and the next one no longer is.
                draft = review.request.sources & others & ~again.request.sources
                if not (draft and again.request.sources & new and self._revises(each, workers[0], draft, workers)):
                    continue
                got = flows.into(one.request for one in workers if one.point.name == reviser and one.request)
                has_draft = bool(got & (draft | (flows.with_origins(draft) & flows.of_role(reviser))))
                has_words = bool(got & review.sources & flows.marked) if self._has_words(review, each) else None
                yield _Revision(review, workers[0], has_draft, has_words)

    def _revises(self, each: Try, answer: RecordedReply, draft: int, workers: list[RecordedReply]) -> bool:
        """Whether it is the draft's author, or else alone in writing the next one. A query or a plan is no draft."""
        authors = {source.name for source in each.flows.listed(draft)}
        return answer.point.name in authors or {one.point.name for one in workers} == {answer.point.name}

    def _has_words(self, review: RecordedReply, each: Try) -> bool:
        question = self.corpus.questions[review.point]
        if not (review.sources & each.flows.marked and self.corpus.is_understood(review.point)):
            return False
        if review.reply.kind == "json":
            fields = (source.path for source in each.flows.listed(review.sources & each.flows.marked))
            return any(lexicon.FEEDBACK.search(" ".join(map(str, path))) for path in fields)
        return bool(lexicon.FEEDBACK.search(question.prompt))
