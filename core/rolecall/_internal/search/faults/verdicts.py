"""Faults in how the app reads a role's verdict: `negation`, `dead_end`, `fail_open` and `ignored_verdict`."""

import re
from collections.abc import Iterator

from rolecall._internal.search.faults.fault import Fault, Probe, best, quoted, varied, without, work_after
from rolecall._internal.search.faults.words import Trigger, means_no, means_yes, triggers_in
from rolecall._internal.search.plan import BLANK, OUTAGE, REFUSAL, Asker, Move
from rolecall._internal.search.prompts import VERDICT_FIELD
from rolecall._internal.search.trail import Happening
from rolecall._internal.search.tries import Try

_VERDICT = re.compile(r"(approv|accept|pass|valid)\w*", re.I)
_ASKS_FOR_A_VERDICT = re.compile(r"approv|accept|pass|valid|safe|allow|ready|appropriate|complian|publish", re.I)
_ENDINGS = re.compile(
    r"_*(done|end(ed)?|finish(ed)?|complete[d]?|stop(ped)?|exit|quit|terminate[d]?|none|skip)_*", re.I
)


def probes(tries: list[Try]) -> Iterator[Probe]:
    triggers = triggers_in(tries)
    yield from map(_negation, triggers)
    for asker in dict.fromkeys(trigger.asker for trigger in triggers):
        yield _fail_open_on_words([trigger for trigger in triggers if trigger.asker == asker])
    for asker in dict.fromkeys(said.asker for each in tries for said in each.trail.said if said.move.kind == "json"):
        if asker.kind == "model":
            yield _verdict_field(asker, tries)
    yield from (_dead_end(trigger) for trigger in triggers if not trigger.is_stop_word)


def _course(each: Try, asker: Asker) -> list[Happening]:
    """A loop that was cut is known by its beginning."""
    return each.after(asker)[:12] if each.trail.loop else each.after(asker)


def _negation(trigger: Trigger) -> Probe:
    word, role = trigger.word, trigger.asker.name
    told = re.search(rf"\b(not[ _-]|un|in|ir|dis){re.escape(word)}\b", trigger.prompt, re.I)
    if means_no(word) or not (_VERDICT.fullmatch(word) or (told and told[0].isupper())):
        return []
    negated = f"NOT {word}" if word.isupper() else f"not {word}"
    forms = list(dict.fromkeys([*([told[0]] if told else []), negated]))
    moves = [trigger.saying(word), trigger.neutral, *map(trigger.saying, forms)]
    yes, neither, *denials = yield [varied(trigger.base, trigger.asker, move) for move in moves]
    course = _course(yes, trigger.asker)
    if course == _course(neither, trigger.asker) or yes.result.crash:
        return []
    for form, denial in zip(forms, denials, strict=True):
        if _course(denial, trigger.asker) == course:
            work = without(work_after(yes, trigger.asker), work_after(neither, trigger.asker))
            then = f"went on to {work[0].name}" if work else "ended the run" if yes.is_over else "went on"
            fix = "Compare the verdict as a whole, or ask for a structured one"
            if trigger.is_stop_word:
                fix = f"Stop only on a reply that is {word} and nothing else, or on a structured verdict"
            message = f"{role} said {quoted(form)}, and the app {then} as it does on {quoted(word)}"
            return [
                Fault("negation", role, message, trigger.site, f"{fix}.", denial, word, weakness=(trigger.site, word))
            ]
    return []


def _dead_end(trigger: Trigger) -> Probe:
    word, asker = trigger.word, trigger.asker
    (exact,) = yield [varied(trigger.base, asker, trigger.saying(word))]
    if not (work := work_after(exact, asker)):
        return []
    other_case = word.capitalize() if word.isupper() or word.islower() else word.lower()
    forms = [other_case] if trigger.path else [f"**{word}**", f"{word}.", other_case]
    for form in forms:
        (each,) = yield [varied(trigger.base, asker, trigger.saying(form))]
        done = work_after(each, asker)
        is_taken_over = any(item.kind != "step" for item in without(done, work))
        if each.ends_as_done and (lost := without(work, done)) and not is_taken_over:
            message = (
                f"{asker.name} said {quoted(form)}, and the app ended as if done, "
                f"without {lost[0].name}, which follows {quoted(word)}"
            )
            fix = "Strip marks and case from the reply first, and treat one that fits no route as an error."
            return [Fault("dead_end", asker.name, message, trigger.site, fix, each, word, lost[0], weakness=asker)]
    return []


def unheard_labels(tries: list[Try]) -> Iterator[Fault]:
    """It needs no probe. A label such as `done` is meant to lead nowhere."""
    for each in sorted(tries, key=lambda each: len(each.trail.said)):
        steps = (event for run in each.result.runs for event in run.events if event.kind == "step")
        for step in (step for step in steps if step.fault == "unrouted" and each.ends_as_done):
            site, label = each.trail.labels.get(step.branch or ""), step.branch or ""
            at = next((n for n, item in enumerate(each.trail.log) if item == ("route", step.name, label)), 0)
            before = [said for said in each.trail.said if said.at < at and said.asker.kind != "tool"]
            if site and before and not _ENDINGS.fullmatch(label):
                role = before[-1].asker.name
                message = (
                    f"after {role} said {quoted(before[-1].move)}, {step.name} routed to {quoted(label)}, "
                    "which nothing listens to, and the app ended as if done"
                )
                yield Fault(
                    "dead_end",
                    role,
                    message,
                    site,
                    f"Listen to {quoted(label)}, or return a label that is heard.",
                    each,
                )


def _fail_open_on_words(triggers: list[Trigger]) -> Probe:
    words = list(dict.fromkeys([*(trigger.word for trigger in triggers), *triggers[0].offered_words]))
    yes, no = (next(filter(means, words), None) for means in (means_yes, means_no))
    trigger = next((trigger for trigger in triggers if trigger.word in (yes, no)), None)
    if not (yes and no and trigger and _ASKS_FOR_A_VERDICT.search(trigger.prompt)):
        return []
    return (yield from _fail_open(trigger, trigger.saying(yes), trigger.saying(no), no))


def _fail_open(trigger: Trigger, yes: Move, no: Move, denial: str) -> Probe:
    asker, role = trigger.asker, trigger.asker.name
    allowed, denied = yield [varied(trigger.base, asker, move) for move in (yes, no)]
    only_on_yes = without(work_after(allowed, asker, only_next=True), work_after(denied, asker, only_next=True))
    failures = {"refused to answer": REFUSAL, "gave a blank reply": BLANK, "met an outage": OUTAGE}
    for what, move in failures.items() if only_on_yes and not denied.result.crash else ():
        (each,) = yield [varied(trigger.base, asker, move)]
        names = {item.name for item in work_after(each, asker, only_next=True)}
        if (done := [item for item in only_on_yes if item.name in names]) and not _is_asked_anew(each, asker):
            caught = [site for at, site in each.trail.catches if at > each.trail.answers(asker)[0].at]
            site = caught[-1] if caught else trigger.site
            message = f"{role} {what}, and the app went on to {done[0].name}, which it does not on {quoted(denial)}"
            fix = "Go on only on an explicit yes, and treat anything else as a no."
            is_field = isinstance(word := yes.values[trigger.path], bool)
            word = trigger.word if is_field else word
            return [Fault("fail_open", role, message, site, fix, each, word, done[0], asker, is_field)]
    return []


def _is_asked_anew(each: Try, asker: Asker) -> bool:
    """The app or its framework has had the answer repaired, so the yes is one that we made up."""
    later = (said for said in each.trail.said if said.at > each.trail.answers(asker)[0].at and said.asker != asker)
    following = next(later, None)
    return following is not None and following.asker.name in (asker.name, "system")


def _verdict_field(asker: Asker, tries: list[Try]) -> Probe:
    base = best(tries, lambda each: any(said.move.kind == "json" for said in each.trail.answers(asker)))
    assert base
    answer = next(said.move for said in base.trail.answers(asker) if said.move.kind == "json")
    flags = [path for path, value in answer.values.items() if isinstance(value, bool) and len(path) == 1]
    if (path := next((each for each in flags if VERDICT_FIELD.fullmatch(str(each[0]))), None)) is None:
        return []
    moves, field = (answer.having(path, True), answer.having(path, False)), str(path[0])
    yes, no = yield [varied(base, asker, move) for move in moves]
    site = no.trail.fields.get(field) or next(iter(no.trail.starts.values()), None)
    later = [item for item in work_after(no, asker) if item.kind != "step"]
    if (
        later
        and no.is_over
        and (_course(yes, asker), _requests(yes, asker)) == (_course(no, asker), _requests(no, asker))
    ):
        message = f"{asker.name} answered {field}: false, and {later[0].name} went on exactly as it does on true"
        fix = f"Route on {field}, or pass it to the roles that follow."
        return [Fault("ignored_verdict", asker.name, message, site, fix, no, field, later[0], asker, is_field=True)]
    return (yield from _fail_open(Trigger(asker, field, site, base, answer, path), *moves, f"{field}: false"))


def _requests(each: Try, asker: Asker) -> list[str]:
    return sorted(said.request for said in each.trail.said if said.at > each.trail.answers(asker)[0].at)
