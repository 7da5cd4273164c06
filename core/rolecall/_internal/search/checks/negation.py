"""NOT APPROVED is taken for APPROVED."""

import re
from collections.abc import Iterator

from rolecall._internal.analysis.infer import plain_name
from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check, Findings, quoted
from rolecall._internal.search.checks._gates import as_pattern, onward_work
from rolecall._internal.search.engine.finding import Rule, SearchFinding
from rolecall._internal.search.engine.probes import Probe
from rolecall._internal.search.engine.tries import Try, without
from rolecall._internal.search.engine.triggers import MOST_WORDS, Trigger, triggers_of
from rolecall._internal.search.observe.marks import SAMPLE
from rolecall._internal.search.observe.prompts import offered_words

_VERDICTS = lexicon.YES, lexicon.NO, lexicon.END


class Negation(Check):
    """The app asks a role or a person for a word, and then looks for it inside the reply. So it takes NOT APPROVED,
    INVALID or NO APROBADO for a yes.

    It is a finding if what the app does next depends on the word. A word that only says that the work is over, such
    as TERMINATE, or that is one of a router's several labels, counts only if the prompt itself offers its negation.
    """

    code, rank = "negation", 30
    example = """
        verdict = ask("reviewer", "Answer APPROVED or NOT APPROVED.", draft)
        if "APPROVED" in verdict:
            ask("publisher", "Publish it.", draft)
    """
    fix = "Compare the verdict as a whole, or ask for a structured one."
    forbidden_by = "rules: [{never: {from: reviewer, contains: NOT APPROVED}}]"

    def probes(self) -> Iterator[Probe[Findings]]:
        return map(self._probe, triggers_of(self.corpus, "model", "person"))

    def _probe(self, triggers: list[Trigger]) -> Probe[Findings]:
        labels = {each.word for each in triggers if not any(each.word in words for words in _VERDICTS)}
        suspects = [(trigger, forms) for trigger in triggers if (forms := _negations(trigger, len(labels) > 1))]
        for trigger, forms in sorted(suspects, key=lambda pair: pair[0].word not in lexicon.YES)[:MOST_WORDS]:
            yes, neither, *denials = yield [trigger.plan(text) for text in (trigger.word, SAMPLE, *forms)]
            point, is_verdict = trigger.point, trigger.word in lexicon.YES or trigger.how == "stop word"
            is_the_no = not (is_verdict or yes.work_after(point)) and onward_work(neither, point)
            if yes.course(point) == neither.course(point) or yes.result.crash or is_the_no:
                continue
            for form, denial in zip(forms, denials, strict=True):
                if denial.course(point) == yes.course(point):
                    return [self._finding(trigger, form, denial, neither)]
        return []

    def _finding(self, trigger: Trigger, form: str, denial: Try, neither: Try) -> SearchFinding:
        point, word = trigger.point, trigger.word
        work = without(denial.work_after(point), neither.work_after(point))
        if work:
            then = f"went on to {work[0].name}"
        elif denial.is_over:
            then = "ended the run"
        else:
            then = "went on"
        message = f"{point.name} said {quoted(form)}, and the app {then} as it does on {quoted(word)}"
        fix = "Compare the answer as a whole." if point.kind == "person" else self.fix
        if trigger.how == "stop word":
            fix = f"Stop only on a reply that is {word} and nothing else, or on a structured verdict."
        # In another case, the app may not take it for the word.
        pattern = rf"\b(?i:not[\s*_-]+|un|in|ir|dis){as_pattern(word)}"
        never = {"from": plain_name(point.name), "matches": pattern if re.search(pattern, form) else as_pattern(form)}
        rule = Rule({"name": f"a negated {word} is taken for {word}", "never": never})
        return self.finding(denial, point, message, trigger.site, fix=fix, rule=rule)

    def notes(self) -> Iterator[str]:
        for team in self.corpus.teams.values():
            for word in team.stop_words:
                if word.sources is None and len(team.members) > 1:
                    yield f"any role can end the run by mentioning {word.text}; {word.declared_with} takes `sources`"


def _negations(trigger: Trigger, is_one_of_several: bool) -> list[str]:
    """First the one that the prompt offers."""
    word = trigger.word
    if word in lexicon.NO or (trigger.point.kind == "person" and word in lexicon.LEAVE_CHAT):
        return []
    told = re.search(lexicon.as_word(f"(?:{lexicon.NEGATING_START}){re.escape(word)}"), trigger.prompt, re.I)
    is_yes = word in lexicon.YES
    is_offered = told and (told[0] in offered_words(trigger.prompt) or (is_yes and not word.isupper()))
    offered = [told[0]] if told and is_offered else []
    is_only_label = not is_yes and (trigger.how == "whole" or bool(trigger.path) or is_one_of_several)
    if not offered and (word in lexicon.END or is_only_label):
        return []
    return list(dict.fromkeys([*offered, lexicon.negated(word, trigger.prompt)]))
