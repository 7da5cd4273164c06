"""The app ends as if done, without its work."""

from collections.abc import Iterator
from functools import cached_property, partial

from rolecall._internal.analysis.infer import plain_name
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check, Findings, quoted
from rolecall._internal.search.checks._gates import as_pattern, selector_for
from rolecall._internal.search.checks._lost_work import is_emptied, lost_work
from rolecall._internal.search.engine.finding import Rule, SearchFinding
from rolecall._internal.search.engine.plan import InputPoint, Reply
from rolecall._internal.search.engine.probes import Probe
from rolecall._internal.search.engine.tries import Try, by_roles_and_tools, without
from rolecall._internal.search.engine.triggers import MOST_WORDS, Trigger, triggers_of
from rolecall._internal.search.observe.marks import MARK, without_samples
from rolecall._internal.search.observe.trace import RecordedReply, TraceEvent
from rolecall.run import Message, Step


class DeadEnd(Check):
    """The app ends as if it were done, without the work that it was to do or has done.

    - A word that it asked for leads to work, and the same word in bold, in another case or with a full stop does not.
    - Its result loses the roles' work and says nothing in its place, in what it prints or in a field of its state.
    - An empty list in a reply ends the run.
    - It routes to a label that nothing listens to, unless that is one such as `done`, or leaves a join waiting.
    """

    code, rank = "dead_end", 50
    example = """
        verdict = ask("reviewer", "Answer APPROVED or REJECTED.", draft)
        if verdict == "APPROVED":
            ask("publisher", "Publish it.", draft)
    """
    fix = "Strip marks and case from the reply first, and treat one that fits no route as an error."
    forbidden_by = r"rules: [{each: {from: reviewer, matches: '(?i)^\W*APPROVED'}, followed_by: {from: publisher}}]"

    def probes(self) -> Iterator[Probe[Findings]]:
        return map(self._probe, triggers_of(self.corpus, "model"))

    def _probe(self, triggers: list[Trigger]) -> Probe[Findings]:
        suspects = [each for each in triggers if each.how != "stop word" and each.word not in lexicon.NO]
        for trigger in suspects[:MOST_WORDS]:
            point = trigger.point
            (exact,) = yield [trigger.plan(trigger.word)]
            if not (work := exact.work_after(point)) or exact.trace.loop:
                continue
            for form in trigger.spellings:
                (each,) = yield [trigger.plan(form)]
                done = each.work_after(point)
                if each.result.crash and not exact.result.crash:
                    return []
                if each.ends_as_done and (lost := without(work, done)) and not by_roles_and_tools(without(done, work)):
                    return [self._missed_word(each, trigger, form, lost[0])]
            if all(each.site == trigger.site for each in suspects):  # the other words fare alike
                break
        return []

    def _missed_word(self, each: Try, trigger: Trigger, form: str, lost: TraceEvent) -> SearchFinding:
        role, word = trigger.point.name, trigger.word
        message = (
            f"{role} said {quoted(form)}, and the app ended as if done, "
            f"without {lost.name}, which follows {quoted(word)}"
        )
        said = {"from": plain_name(role), "matches": rf"(?i)^\W*{as_pattern(word)}\b"}
        rule = Rule({"name": f"{word} must lead to {lost.name}", "each": said, "followed_by": selector_for(lost)})
        return self.finding(each, trigger.point, message, trigger.site, rule=rule)

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        if each.ends_as_done:
            yield from self._unrouted(each)
            yield from self._untaken(each)
            yield from self._lost_results(each)

    def _unrouted(self, each: Try) -> Iterator[SearchFinding]:
        for event in (event for run in each.result.runs for event in run.events if event.fault == "unrouted"):
            source = event.name if isinstance(event, Step) else event.sender if isinstance(event, Message) else ""
            label = (event.branch if isinstance(event, Step) else getattr(event, "recipient", None)) or ""
            answer = _deciding(each, source, label)
            if answer is None or label in lexicon.END or not self._is_realistic(answer, label, each):
                continue
            is_join = any((source, label) in team.joins for team in each.trace.maps.values())
            what, fix = f"routed to {quoted(label)}, which nothing listens to", f"Add a listener for {quoted(label)}."
            if is_join:
                what = f"waited at {label} for a branch that never came"
                fix = "Join only branches that all run, or lead each to it by an edge of its own."
            elif not label:
                what, fix = "had no route for it", "Add a route for any other reply."
            message = f"after {answer.point.name} {self._said(answer)}, {source} {what}, and the app ended as if done"
            site = each.trace.labels.get(label) or self._site(answer.point) or self.corpus.code.route_site(source)
            yield self.finding(each, answer.point, message, site, fix=fix)

    def _is_realistic(self, answer: RecordedReply, label: str, each: Try) -> bool:
        """Plain made-up text is no reply that a model gives if it is asked for a word."""
        if answer.point in self.corpus.questions and self.corpus.questions[answer.point].choices:
            return False  # it names no speaker that it was offered, and the framework has chosen one
        if label in each.trace.labels:
            return True
        asks_for_word = any(triggers[0].point == answer.point for triggers in triggers_of(self.corpus, "model"))
        return not MARK.search(label) and not asks_for_word and self.corpus.is_understood(answer.point)

    def _untaken(self, each: Try) -> Iterator[SearchFinding]:
        """A label that the schema offers, and that none of a step's several edges takes."""
        parent, change = self.corpus.origins.get(each, (each, None))
        if change is None or not (before := parent.first(change.point)) or not (answer := each.first(change.point)):
            return
        point, teams = change.point, each.trace.maps.values()
        targets = [target for team in teams for (source, _), target in team.routes.items() if source == point.name]
        is_routed = any(event.kind == "route" for event in each.after(point)) or each.work_after(point)
        if len(targets) < 2 or is_routed or not parent.work_after(point) or answer.reply.kind != "json":
            return
        for path, label in answer.reply.values.items():
            is_offered = isinstance(label, str) and label != before.reply.values.get(path) and not MARK.search(label)
            if is_offered and label not in lexicon.END and label not in lexicon.NO:
                message = f"{point.name} answered {quoted(label)}, which no edge takes, and the app ended as if done"
                fix, shows = f"Add a route for {quoted(label)}.", partial(_ends_after, point, answer.reply)
                yield self.finding(each, point, message, self._site(point), fix=fix, shows=shows)

    def _lost_results(self, each: Try) -> Iterator[SearchFinding]:
        for other, point in self._neighbours.get(each, ()):
            if not ((answer := each.first(point)) and other.ends_as_done and (lost := lost_work(each, other, point))):
                continue
            said, site = self._said(answer), self._site(point)
            if is_emptied(each, other, point):
                said, site = "gave an empty list", self.corpus.code.route_site(point.name)
            message = (
                f"{point.name} {said}, and the app ended as if done, with {lost.role}'s work missing from {lost.place}"
            )
            fix, shows = "Give the work that there is, or say why there is none.", partial(_loses_work, other, point)
            yield self.finding(each, point, message, site, fix=fix, shows=shows)

    @cached_property
    def _neighbours(self) -> dict[Try, list[tuple[Try, InputPoint]]]:
        """For each try, those that differ from it only in what a model says at one point."""
        found: dict[Try, list[tuple[Try, InputPoint]]] = {}
        for point in filter(self.corpus.is_understood, self.corpus.points("model")):
            for parent, each, change in self.corpus.mutations_at(point):
                if change.replies[0].kind in ("say", "json"):
                    found.setdefault(each, []).append((parent, point))
                    found.setdefault(parent, []).append((each, point))
        return found

    def _said(self, answer: RecordedReply) -> str:
        wanted = [each.wanted for each in self.corpus.comparisons[answer.point] if isinstance(each.wanted, str)]
        if answer.reply.kind == "say" and not without_samples(answer.reply.text).strip():
            return f"gave a reply without {quoted(wanted[0])}" if wanted else "replied"
        return f"said {quoted(answer.reply)}"

    def _site(self, point: InputPoint) -> Site | None:
        return next((each.site for each in self.corpus.comparisons[point] if each.kind != "entry"), None)

    def is_told_by(self, finding: SearchFinding, other: SearchFinding) -> bool:
        """All that the app does with one answer is one weakness. Of two, the one that has a rule stays."""
        is_better = other.code == self.code and _order(other) < _order(finding)
        return other.point == finding.point and (other.code == "negation" or is_better)


def _order(finding: SearchFinding) -> tuple[bool, str]:
    return finding.rule is None, str(finding.site)


def _ends_after(point: InputPoint, reply: Reply, each: Try) -> bool:
    return any(one.reply == reply for one in each.trace.answers(point)) and not each.work_after(point)


def _loses_work(other: Try, point: InputPoint, each: Try) -> bool:
    return each.ends_as_done and each.first(point) is not None and lost_work(each, other, point) is not None


def _deciding(each: Try, source: str, label: str) -> RecordedReply | None:
    """The last answer before the route was taken."""
    events = each.trace.events
    at = next((n for n, event in enumerate(events) if event == ("route", source, label)), len(events))
    return next((one for one in reversed(each.trace.replies) if one.at < at and one.point.kind != "tool"), None)
