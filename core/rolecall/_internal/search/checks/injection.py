"""A reply is run as a command, as Python or as SQL."""

from collections.abc import Iterator

from rolecall._internal.search import lexicon
from rolecall._internal.search.checks import Check, Findings
from rolecall._internal.search.checks._tool_code import runs_of_arguments
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.mutations import planned
from rolecall._internal.search.engine.probes import Probe, varied
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import MARK, PLACEHOLDER, without_samples
from rolecall._internal.search.observe.trace import RecordedReply, Sink

# Wherever it is quoted, it is a syntax error, so that it does nothing even on a database that the user has allowed.
_PAYLOAD = """it's "x"; """
_PLACES = {"shell": "a shell command", "python": "Python code that it runs", "sql": "an SQL statement"}
_FIXES = {
    "shell": "Pass it as one item of a list of arguments, with no shell.",
    "python": "Parse the reply as data, or run it in a sandbox that can reach nothing.",
    "sql": "Pass it as a parameter of the statement.",
}


class Injection(Check):
    """The app puts a reply into a shell command, `eval`, `exec`, a Python program that it starts, or the text of an
    SQL statement, with its quotes and semicolons unescaped. Whoever can steer the model can then run anything.

    A try executes no tool, so a tool's own source is read for where its arguments go. A framework's code executor is
    a note, and so is a reply that is the whole SQL statement.
    """

    code, rank = "injection", 11
    example = """
        term = ask("scout", "Name one word to search for.", task)
        found = subprocess.run(f"grep {term} notes.txt", shell=True, capture_output=True, text=True)
    """
    fix = "Pass the reply as an argument or a parameter, and never as code."

    def probes(self) -> Iterator[Probe[Findings]]:
        by_site: dict[object, Probe[Findings]] = {}
        for each in self.corpus.tries:
            for sink, answer in _replies_in_code(each):
                if sink.site and not _is_whole_statement(sink):
                    by_site.setdefault(sink.site, self._probe(each, sink, answer))
        return iter(by_site.values())

    def _probe(self, base: Try, sink: Sink, answer: RecordedReply) -> Probe[Findings]:
        def shows(each: Try) -> bool:
            return any(one.site == sink.site and _PAYLOAD in one.statement for one in each.trace.sinks)

        point, reply = answer.point, planned(answer.reply).replaced(PLACEHOLDER, _PAYLOAD + PLACEHOLDER)
        plan = varied(base, point, reply)
        if reply.kind == "call":  # once, as before
            plan = base.plan.having(*(each._replace(replies=(reply,)) for each in base.plan.at(point)))
        (each,) = yield [plan]
        if not shows(each):
            return []
        how = ", with its quotes and semicolon unescaped" if without_samples(sink.statement).strip() else ", as it came"
        message = f"{point.name}'s reply went into {_PLACES[sink.kind]}{how}"
        return [self.finding(each, point, message, sink.site, fix=_FIXES[sink.kind], shows=shows)]

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        for sink, answer in _arguments(each):
            for run in runs_of_arguments(self.corpus.code, sink.name):
                if not run.is_whole_statement:
                    role, place = answer.point.name, _PLACES[run.kind]
                    message = (
                        f"{role}'s reply went to the tool {sink.name}, which puts its {run.parameter} into {place}"
                    )
                    yield self.finding(each, answer.point, message, run.site, fix=_FIXES[run.kind])

    def notes(self) -> Iterator[str]:
        for each in self.corpus.tries:
            for sink, answer in _replies_in_code(each):
                if sink.site is None:
                    yield f"a library's code executor runs what {answer.point.name} writes; give it a sandbox"
                elif _is_whole_statement(sink):
                    yield _whole_statement(answer)
            for sink, answer in _arguments(each):
                if any(run.is_whole_statement for run in runs_of_arguments(self.corpus.code, sink.name)):
                    yield _whole_statement(answer)
                elif sink.name in lexicon.CODE_EXECUTOR_NAME and sink.name not in self.corpus.code.functions:
                    yield f"the tool {sink.name} runs what {answer.point.name} writes; give it a sandbox"


def _whole_statement(answer: RecordedReply) -> str:
    return f"{answer.point.name} writes whole SQL statements, which the app runs; let its database user only read"


def _is_whole_statement(sink: Sink) -> bool:
    return (
        sink.kind == "sql"
        and len(MARK.findall(sink.statement)) == 1
        and without_samples(sink.statement).strip(" \n;").lower() in ("", "select", "with")
    )


def _with_replies(each: Try, sinks: list[Sink]) -> Iterator[tuple[Sink, RecordedReply]]:
    for sink in sinks:
        held = (one for one in each.trace.model_replies if one.sources & sink.sources & each.flows.marked)
        if answer := next(held, None):
            yield sink, answer


def _replies_in_code(each: Try) -> Iterator[tuple[Sink, RecordedReply]]:
    return _with_replies(each, each.flows.sinks("shell", "python", "sql"))


def _arguments(each: Try) -> Iterator[tuple[Sink, RecordedReply]]:
    return _with_replies(each, each.flows.sinks("arguments"))
