"""Which of a search's tries are runs that the app's author would accept."""

from typing import Any

from rolecall._internal.contract.contract import Contract
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.engine.corpus import best
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.engine.triggers import triggers_of
from rolecall._internal.search.observe.marks import without_samples
from rolecall._internal.search.observe.trace import LAST_MESSAGE
from rolecall.run import Run


def passes(contract: dict[str, Any], runs: list[Run]) -> bool:
    loaded = Contract.load(contract)
    return all(loaded.check(run).passed for run in runs)


def good_tries(found: Audit) -> list[Try]:
    """Those that ended well and with a result, on replies that the app means its roles to give."""
    rules = {"rules": finding_rules(found)}
    tries = [each for each in ended_well(found) if passes(rules, each.result.runs)]
    tries = [each for each in tries if _has_result(each, found)] or tries
    # Where the app looks for one word only, it means any other reply to take its other way.
    as_told = [each for each in tries if _answers_in_words(each, _asked_for_words(found, at_least=2))]
    reached = {role for each in as_told for role in each.roles}
    return [each for each in tries if each in as_told or not {*each.roles} <= reached]


def script_try(found: Audit) -> Try:
    """The good one with the most roles, and by preference with the words that the prompts ask for."""
    good = good_tries(found) or found.corpus.tries
    fullest = best(good)
    assert fullest
    as_told = best(good, lambda each: _answers_in_words(each, _asked_for_words(found, at_least=1)))
    return as_told if as_told and len(as_told.roles) == len(fullest.roles) else fullest


def ended_well(found: Audit) -> list[Try]:
    return [
        each for each in found.corpus.tries if each.is_over and _stops_as_meant(each) and passes({}, each.result.runs)
    ]


def finding_rules(found: Audit) -> list[dict[str, Any]]:
    """Each must fail the try that shows its finding, and pass those in which the role answered as it was told."""
    rules, tries = [], ended_well(found)
    for finding in found.findings:
        if finding.rule:
            spec, shown = finding.rule.spec, finding.shown_by.result.runs
            runs = [run for each in tries if finding.rule.must_pass(each) for run in each.result.runs]
            catches = not passes({"rules": [spec], "stop": [run.stop.reason for run in shown]}, shown)
            if catches and runs and passes({"rules": [spec]}, runs):
                rules.append(spec)
    return rules


def _has_result(each: Try, found: Audit) -> bool:
    """Whether it has not ended early for want of anything to do, or with its work lost."""
    if any(finding.code == "dead_end" and finding.is_shown_by(each) for finding in found.findings):
        return False
    last = each.trace.model_replies[-1:]
    has_ended_on_nothing = any(one.is_planned and one.reply.has_empty_list for one in last)
    results = [sink for sink in each.flows.sinks("result") if sink.name != LAST_MESSAGE]
    return not has_ended_on_nothing and (not results or any(sink.lines or sink.sources for sink in results))


def _answers_in_words(each: Try, points: set[InputPoint]) -> bool:
    """Whether each role that is told to answer with certain words has, and has not given plain made-up text."""
    answers = (one for one in each.trace.model_replies if one.point in points and one.reply.kind == "say")
    return all(without_samples(one.reply.text).strip() for one in answers)


def _asked_for_words(found: Audit, at_least: int) -> set[InputPoint]:
    """The points at which the app looks for that many of the prompt's words. A stop word is not due in each reply."""
    triggers = triggers_of(found.corpus, "model")
    return {own[0].point for own in triggers if sum(each.how != "stop word" for each in own) >= at_least}


def _stops_as_meant(each: Try) -> bool:
    """Only a role that is told the stop word says it, and one that also opens the round waits for the others."""
    for team in each.trace.maps.values():
        for word in team.stop_words:
            closers = team.closers(word)
            said = (one for one in each.trace.replies if word.text.casefold() in one.reply.text.casefold())
            sayers = {one.point.name for one in said} & team.members.keys()
            is_early = bool(sayers) and not {*team.order} <= {*each.roles} and (not closers or team.order[0] in sayers)
            if is_early or (closers and not sayers <= {*closers}):
                return False
    return True
