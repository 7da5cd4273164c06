"""Faults in how the app meets a failure: `swallowed` and `crash`."""

import json
import re
from collections.abc import Iterator

from rolecall._internal.search.faults.fault import Fault, Probe, best, quoted, varied
from rolecall._internal.search.marks import MARK
from rolecall._internal.search.plan import OUTAGE, Asker, Move
from rolecall._internal.search.trail import Check
from rolecall._internal.search.tries import Try
from rolecall._internal.values import excerpt

# Errors that a wrong line of code raises. Others may only mean that no made-up reply was good enough.
_NAME_ERRORS = ("NameError", "UnboundLocalError")  # no reply can cause these
_CODE_ERRORS = (*_NAME_ERRORS, "AttributeError", "TypeError", "KeyError", "ZeroDivisionError")


def probes(tries: list[Try]) -> Iterator[Probe]:
    parsed: dict[tuple[Asker, str], list[tuple[Try, Check]]] = {}
    for each in tries:
        for check in each.trail.checks:
            is_parse = check.kind in ("parse_json", "parse_number") and check.held and check.is_sure
            question = each.trail.questions[check.said.asker]
            if is_parse and check.said.asker.kind == "model" and not (question.is_enforced or each.result.crash):
                parsed.setdefault((check.said.asker, check.kind), []).append((each, check))
    for pairs in parsed.values():
        base = best(each for each, _ in pairs)
        yield _strict_parser(*next(pair for pair in pairs if pair[0] is base))
    # Only an `except` of the app's own can swallow anything.
    for asker in dict.fromkeys(said.asker for each in tries for said in each.trail.said):
        if asker.kind == "model" and any(each.trail.has_handlers for each in tries):
            yield _swallowed(asker, tries)


def _strict_parser(base: Try, check: Check) -> Probe:
    asker, move = check.said.asker, check.said.move
    if check.kind == "parse_json" and move.kind == "json":
        text, what = f"```json\n{json.dumps(move.data)}\n```", "its JSON in a code fence"
    elif move.kind == "say" and re.fullmatch(r"[\d.]+", move.text):
        text = f"I would give it {move.text} out of 10."
        what = quoted(text)
    else:
        return []
    (each,) = yield [varied(base, asker, Move("say", text))]
    if (crash := each.result.crash) is None or crash.needs or crash.kind == "SystemExit":
        return []
    message = f"{asker.name} answered with {what}, and the app crashed: {excerpt(crash.text, 100)}"
    fix = "Send a schema with the request, or pick the value out of the reply and handle one that has none."
    return [Fault("crash", asker.name, message, crash.site or check.site, fix, each)]


def _swallowed(asker: Asker, tries: list[Try]) -> Probe:
    base = best(tries, lambda each: bool(each.trail.answers(asker)))
    assert base
    (each,) = yield [varied(base, asker, OUTAGE)]
    if not (each.ends_as_done and (failed := each.trail.answers(asker))):
        return []
    later = [said for said in each.trail.said if said.at > failed[0].at and said.asker.kind == "model"]
    others = [said for said in later if said.asker.name != asker.name and said.asker.name != "system"]
    caught = [site for at, site in each.trail.catches if others and failed[0].at < at <= others[0].at]
    has_fallen_back = any(said.asker.name == asker.name and said.asker != asker for said in later)
    usual = {said.asker: said.alarms for one in (*tries, base) for said in reversed(one.trail.said)}
    is_told = any(said.alarms > usual.get(said.asker, 0) for said in others)
    # The app's result may own up to it.
    ends = [(run.state, [event for event in run.events if event.kind == "message"][-1:]) for run in each.result.runs]
    if not caught or has_fallen_back or is_told or "scripted failure" in repr(ends):
        return []
    message = (
        f"{asker.name} met an outage, and the app caught it, told {others[0].asker.name} nothing of it, "
        "and ended as if done"
    )
    fix = "Let the error through, or tell the roles that follow, and the user, what is missing."
    return [Fault("swallowed", asker.name, message, caught[-1], fix, each)]


def certain_crash(tries: list[Try]) -> Iterator[Fault]:
    """The same line fails in every try, and not over what was made up."""
    crashes = {each.result.crash and (each.result.crash.site, each.result.crash.kind) for each in tries}
    with_a_model = (each for each in tries if any(said.asker.kind == "model" for said in each.trail.said))
    each = min(with_a_model, key=lambda each: len(each.trail.said), default=None)
    if each is None or len(crashes) > 1 or (crash := each.result.crash) is None or crash.needs or crash.site is None:
        return
    is_over_answer = any(check.site == crash.site for check in each.trail.checks) or MARK.search(crash.text)
    has_guessed = any(
        asked.goes_to_code or (asked.shape and not asked.is_enforced) for asked in each.trail.questions.values()
    )
    is_vague = has_guessed or "NoneType" in crash.text or bool(each.result.refusals)
    if crash.kind in (_NAME_ERRORS if is_vague else _CODE_ERRORS) and not is_over_answer:
        role = [said.asker.name for said in each.trail.said if said.asker.kind == "model"][-1]
        message = f"whatever {role} said, the app crashed: {excerpt(crash.text, 100)}"
        yield Fault("crash", role, message, crash.site, "Mend this line: no reply gets past it.", each)
