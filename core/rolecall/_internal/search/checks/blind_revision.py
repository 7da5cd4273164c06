"""A reviser lacks its draft, or the review."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rolecall._internal.names import BUILT_IN
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check
from rolecall._internal.search.checks._gates import verdicts_at
from rolecall._internal.search.engine.finding import MissingLink, SearchFinding
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.engine.triggers import triggers_of
from rolecall._internal.search.observe.trace import Bits, RecordedReply


class _Revision(NamedTuple):
    """A review has sent a draft back, and the first role after it has been asked."""

    review: RecordedReply
    answer: RecordedReply
    author: str  # of the draft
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
    shows_in_prompts = True
    example = """
        feedback = ""
        for _ in range(3):
            draft = ask("writer", "Write the note, or improve your draft.", task, feedback)
            feedback = ask("critic", "Answer APPROVED, or give your feedback.", draft)
            if feedback.strip("*. ").upper() == "APPROVED":
                break
    """
    fix = "Put the draft and the review into the reviser's request."

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        for revision in self._revisions(each):
            alike = self._by_roles.get(revision.roles, [revision])
            reviewer, reviser = revision.roles
            lacks, links = [], []
            if not any(one.has_draft for one in alike):
                lacks.append("the draft")
                links.append(MissingLink(revision.author, reviser, "the draft"))
            if revision.has_words is False and not any(one.has_words for one in alike):
                lacks.append(f"{reviewer}'s words")
                links.append(MissingLink(reviewer, reviser, "the review"))
            if lacks:
                message = (
                    f"{reviewer} sent a draft back, and {reviser} was asked to revise it without {' or '.join(lacks)}"
                )
                fix = f"Put {' and '.join(lacks)} into {reviser}'s request."
                yield self.finding(each, revision.answer.point, message, fix=fix, missing_links=tuple(links))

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
            question, compared = corpus.questions[point], {each.kind for each in corpus.comparisons[point]}
            is_score = "number" in compared and lexicon.SCORE.search(question.prompt)
            return bool(point in by_word or is_score or question.shape)

        points = (point for point in corpus.points("model") if point.name not in BUILT_IN)
        return [point for point in points if corpus.steers(point) and gives_verdict(point)]

    def _revisions(self, each: Try) -> Iterator[_Revision]:
        flows = each.flows
        for point in self._gates:
            if (review := each.first(point)) is None or not (workers := _sent_back_to(each, review)):
                continue
            reviser = workers[0].point.name
            if draft := self._draft(each, review, workers):
                got = flows.into(one.request for one in workers if one.point.name == reviser and one.request)
                has_draft = bool(got & (draft | (flows.with_origins(draft) & flows.of_role(reviser))))
                has_words = bool(got & review.sources & flows.marked) if self._has_words(review, each) else None
                authors = [source.name for source in flows.listed(draft)]
                author = reviser if reviser in authors else authors[-1]
                yield _Revision(review, workers[0], author, has_draft, has_words)

    def _draft(self, each: Try, review: RecordedReply, workers: list[RecordedReply]) -> Bits:
        """The work that the review was given, if the first of the workers is to revise it."""
        flows, reviser = each.flows, workers[0].point.name
        first, *later = (one.request.sources for one in each.trace.answers(review.point) if one.request)
        reviewed = first & flows.work & ~flows.of_role(review.point.name)
        latest = flows.listed(reviewed)[-1].name if reviewed else None
        if latest == reviser and self._asks_for_approval(review.point):
            return reviewed & flows.of_role(reviser)
        # Otherwise it shows as what the next review no longer gets. Research adds up, and a query is no draft.
        if not (later and any(one.sources & later[0] & flows.marked for one in workers)):
            return 0
        replaced = reviewed & ~later[0]
        is_alone = all(one.point.name == reviser for one in workers)
        return replaced if is_alone or replaced & flows.of_role(reviser) else 0

    def _asks_for_approval(self, point: InputPoint) -> bool:
        words = (each.word for own in triggers_of(self.corpus, "model") for each in own if each.point == point)
        fields = (each.name for each in verdicts_at(point, self.corpus))
        return any(word in lexicon.YES for word in words) or any(name in lexicon.VERDICT_NAME for name in fields)

    def _has_words(self, review: RecordedReply, each: Try) -> bool:
        question = self.corpus.questions[review.point]
        if not (review.sources & each.flows.marked and self.corpus.is_understood(review.point)):
            return False
        if review.reply.kind == "json":
            fields = (source.path for source in each.flows.listed(review.sources & each.flows.marked))
            return any(lexicon.FEEDBACK.search(" ".join(map(str, path))) for path in fields)
        return bool(lexicon.FEEDBACK.search(question.prompt))


def _sent_back_to(each: Try, review: RecordedReply) -> list[RecordedReply]:
    """The other roles' replies up to the next review, in that turn. There are none if a person speaks in between."""
    workers: list[RecordedReply] = []
    for one in (one for one in each.trace.replies if one.at > review.at and one.turn == review.turn):
        if one.point == review.point:
            break
        if one.point.kind == "person" and not workers:
            return []
        if one.point.kind == "model" and one.point.name not in (review.point.name, *BUILT_IN):
            workers.append(one)
    return workers
