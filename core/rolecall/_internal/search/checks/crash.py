"""An ordinary reply crashes the app."""

import ast
import re
from collections.abc import Iterator

from rolecall._internal.runner.result import Crash as AppCrash
from rolecall._internal.search.checks import Check, Findings, quoted
from rolecall._internal.search.engine.corpus import Origin, best
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.plan import Reply
from rolecall._internal.search.engine.probes import Probe, varied
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.engine.triggers import Trigger, triggers_of
from rolecall._internal.search.observe.marks import MARK, SAMPLE, as_planned
from rolecall._internal.search.observe.trace import Comparison
from rolecall._internal.values import as_text, excerpt

# Errors that a wrong line of code raises. Others may only mean that no made-up reply was good enough.
_NAME_ERRORS = ("NameError", "UnboundLocalError")  # no reply can cause these
_CODE_ERRORS = (*_NAME_ERRORS, "AttributeError", "TypeError", "KeyError", "IndexError", "ZeroDivisionError")
_LIMITS = ("GraphRecursionError", "RecursionError", "SystemExit")


class Crash(Check):
    """The app crashes on a finished reply that real models give, and that fits the schema that was sent: a label with
    a full stop, JSON in a code fence, words around a number, a second colon, an empty list or a null. Or one line
    fails in every try.

    A blank, refused or cut-off reply does not count, nor does an error that the app raises on purpose, or its own
    limit.
    """

    code, rank = "crash", 70
    example = """
        label = ask("desk", "Reply with PLUMBER or ROOFER.", task).strip().upper()
        ask({"PLUMBER": "plumber", "ROOFER": "roofer"}[label], "Price this job.", task)
    """
    fix = "Send a schema with the request, or pick the value out of the reply and handle one that has none."

    def probes(self) -> Iterator[Probe[Findings]]:
        parsed: dict[object, dict[Try, Comparison]] = {}
        for each in (each for each in self.corpus.tries if not each.result.crash):
            for one in each.trace.comparisons:
                point = one.answer.point
                is_free = point.kind == "model" and not each.trace.questions[point].is_enforced
                if is_free and one.held and one.is_sure and _as_models_write(one):
                    parsed.setdefault((point, one.kind), {})[each] = one
        for alike in parsed.values():
            base = best(alike)
            assert base
            yield self._strict_parser(base, alike[base])
        yield from (self._strict_label(triggers[0]) for triggers in triggers_of(self.corpus, "model"))

    def _strict_parser(self, base: Try, comparison: Comparison) -> Probe[Findings]:
        point, written = comparison.answer.point, _as_models_write(comparison)
        assert written
        text, what = written
        (each,) = yield [varied(base, point, Reply.of(say=text))]
        if (crash := self._unintended(each)) is None:
            return []
        message = f"{point.name} answered with {what}, and the app crashed: {excerpt(crash.text, 100)}"
        return [self.finding(each, point, message, crash.site or comparison.site)]

    def _strict_label(self, trigger: Trigger) -> Probe[Findings]:
        point = trigger.point
        (exact,) = yield [trigger.plan(trigger.word)]
        if exact.result.crash or trigger.how == "stop word":
            return []
        for form in sorted(trigger.spellings, key=lambda form: not form.endswith(".")):
            (each,) = yield [trigger.plan(form)]
            if (crash := self._unintended(each)) and not any(event.kind != "step" for event in each.work_after(point)):
                message = f"{point.name} said {quoted(form)}, and the app crashed: {excerpt(crash.text, 100)}"
                is_in_library = form.strip("*.").lower() in crash.text.lower() and crash.site not in self._compared
                fix = "Strip marks and case from the reply first, and handle one that fits no route."
                return [self.finding(each, point, message, trigger.site if is_in_library else crash.site, fix=fix)]
        return []

    @property
    def _compared(self) -> set[object]:
        return {each.site for comparisons in self.corpus.comparisons.values() for each in comparisons}

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        crash, origin = self._unintended(each), self.corpus.origins.get(each)
        if crash is None or crash.site is None or not each.trace.model_replies:
            return
        point, text = each.trace.model_replies[-1].point, excerpt(crash.text, 100)

        def shows(again: Try) -> bool:
            return again.result.crash is not None and again.result.crash.site == crash.site

        if origin and (value := _allowed_value(each, origin, crash)):
            message = f"{origin[1].point.name} answered {value}, as its schema allows, and the app crashed: {text}"
            fix = "Handle that value, or rule it out in the schema."
            yield self.finding(each, origin[1].point, message, crash.site, fix=fix, shows=shows)
        elif self._is_certain(each, crash):
            is_always = all(map(shows, (one for one in self.corpus.tries if one.first(point))))
            if is_always or crash.kind in _NAME_ERRORS:
                message = f"{'whatever' if is_always else 'after what'} {point.name} said, the app crashed: {text}"
                yield self.finding(
                    each, point, message, crash.site, fix="Fix this line: no reply gets past it.", shows=shows
                )

    def _is_certain(self, each: Try, crash: AppCrash) -> bool:
        """Whether the line is wrong, and does not only fail over what was made up."""
        is_over_answer = crash.site in self._compared or MARK.search(crash.text)
        has_guessed = any(
            one.goes_to_code or (one.shape and not one.is_enforced) for one in each.trace.questions.values()
        )
        is_vague = has_guessed or "NoneType" in crash.text or bool(each.result.refusals) or crash.kind == "IndexError"
        return crash.kind in (_NAME_ERRORS if is_vague else _CODE_ERRORS) and not is_over_answer

    def _unintended(self, each: Try) -> AppCrash | None:
        crash = each.result.crash
        if crash is None or crash.needs or crash.kind in _LIMITS:
            return None
        statement = crash.site and self.corpus.code.statement_at(crash.site)
        return None if isinstance(statement, ast.Raise | ast.Assert) else crash


def _as_models_write(parsed: Comparison) -> tuple[str, str] | None:
    """The same answer in a form that its parser may not take, and what that is, in words."""
    reply = parsed.answer.reply
    if parsed.kind == "parse_json" and reply.kind == "json":
        return f"```json\n{as_planned(reply.text)}\n```", "its JSON in a code fence"
    if parsed.kind == "parse_number" and re.fullmatch(r"[\d.]+", reply.text):
        return (text := f"I would give it {reply.text} out of 10."), quoted(text)
    if parsed.kind == "separator" and reply.kind == "say" and parsed.wanted.strip() in (":", ",", "-"):
        return f"{as_planned(reply.text)}{parsed.wanted} {SAMPLE}", f'a second "{parsed.wanted.strip()}"'
    return None


def _allowed_value(each: Try, origin: Origin, crash: AppCrash) -> str | None:
    """The empty list or null in which the try differs from one that did not crash."""
    parent, change = origin
    before, data = parent.first(change.point), change.replies[0].data
    if parent.result.crash or before is None or crash.kind not in _CODE_ERRORS:
        return None
    old = before.reply.data
    if not (each.trace.questions[change.point].is_enforced and isinstance(data, dict) and isinstance(old, dict)):
        return None
    emptied = (key for key, value in data.items() if value in ([], None) and old.get(key) not in ([], None))
    return next((f"{key}: {as_text(data[key])}" for key in emptied), None)
