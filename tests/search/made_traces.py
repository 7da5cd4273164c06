"""Tries that are made by hand, with no app and no framework, for testing a check in this process."""

from rolecall._internal.runner.result import Result
from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.checks import all_checks
from rolecall._internal.search.engine.app_code import AppCode
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.plan import InputPoint, Plan, Reply
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.marks import SAMPLE, mark_for
from rolecall._internal.search.observe.trace import Question
from rolecall._internal.search.observe.writer import TraceWriter
from support import run_of


class Made:
    def __init__(self):
        self.writer = TraceWriter()

    def user(self, text="Pens", is_second_session=False):
        if self.writer.trace.replies:
            self.writer.next_turn(is_second_session)
        self.writer.text_given("input", "user", text := f"{text} {mark_for(text)}")
        return text

    def ask(self, role, *texts, says=None, orders="Work.", tools=None, line=1):
        point, prompt = InputPoint("model", role), "\n".join([orders, *texts])
        callers = (Site("app.py", line, ""),)
        self.writer.trace.questions.setdefault(
            point, Question(prompt, orders, "\n".join(texts), tools=tools or {}, callers=callers)
        )
        request = self.writer.sink("request", role, prompt)
        return self.writer.answered(point, 0, says or Reply.of(say=SAMPLE), role, request).reply.text

    def call(self, tool, text):
        point = InputPoint("tool", tool)
        self.writer.trace.questions.setdefault(point, Question())
        return self.writer.answered(
            point, 0, Reply.of(say=SAMPLE), tool, self.writer.sink("arguments", tool, text)
        ).reply.text

    def gives(self, *texts, name="printed"):
        self.writer.sink("result", name, " ".join(texts))

    def stores(self, text):
        self.writer.sink("stored", "history.append", text, Site("app.py", 9, ""))

    def done(self):
        return Try(Plan(), Result([run_of()]), self.writer.finished())

    def check(self, code, source=""):
        return all_checks()[code](Corpus([self.done()], {}, AppCode({"app.py": source})))

    def findings(self, code, source=""):
        return list(self.check(code, source).inspect_all())

    def roles(self, code, source=""):
        return [each.role for each in self.findings(code, source)]
