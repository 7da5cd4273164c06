"""One user's text reaches another."""

import ast
import re
from collections.abc import Iterator

from rolecall._internal.runtime.own_code import Site
from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.finding import SearchFinding
from rolecall._internal.search.engine.plan import InputPoint
from rolecall._internal.search.engine.tries import Try
from rolecall._internal.search.observe.trace import Sink

_SEEN_BY_USER = {"responded": "the response", "shown": "the page"}
_FIXED_ID = re.compile(r"""(thread|session|conversation)_id["']?\s*[:=]\s*["']""")


class Leak(Check):
    """The app puts one session's text into another session's request or result.

    The second session of a web app or a page has other cookies, and another value in each field that names a user, a
    session or a thread.
    """

    code, rank = "leak", 10
    shows_in_prompts = True
    example = """
        app, history = FastAPI(), []  # one history for everybody

        @app.post("/ask")
        def answer(user_id: str, text: str):
            history.append(text)
            return ask("clerk", "Answer.", *history)
    """
    fix = "Build the team, its thread and its history for each session, and not once for the process."

    def inspect(self, each: Try) -> Iterator[SearchFinding]:
        flows = each.flows
        others = flows.marked & flows.sources(lambda source: not source.is_second_session and source.kind != "given")
        sinks = [*flows.sinks("request"), *(sink for sink in flows.sinks("result") if sink.name in _SEEN_BY_USER)]
        if sink := next((sink for sink in sinks if sink.is_second_session and sink.sources & others), None):
            source = flows.listed(sink.sources & others)[0]
            what = "the first user's input" if source.kind == "input" else f"what {source.name} gave the first user"
            where = f"{sink.name}'s request" if sink.kind == "request" else _SEEN_BY_USER[sink.name]
            point = next((one for one in each.trace.replies if one.request == sink), each.trace.replies[-1]).point
            site, fix = self._cause(each, sink, point)
            yield self.finding(each, point, f"in a second user's session, {where} held {what}", site, fix=fix)

    def _cause(self, each: Try, sink: Sink, point: InputPoint) -> tuple[Site | None, str]:
        """The likeliest line, and its fix."""
        code, question = self.corpus.code, each.trace.questions[point]
        if stored := next((one for one in each.flows.sinks("stored") if one.sources & sink.sources), None):
            return stored.site, "Keep one history for each session."
        if sink.kind != "request":
            return next(reversed(question.callers), None), "Keep what a user is given apart for each session."
        if fixed := next((text.site for text in code.texts if _FIXED_ID.search(text.site.text)), None):
            return fixed, "Take the id from the session, and do not fix it in the code."
        cached = (site for node, site in code.nodes(ast.Attribute) if node.attr == "cache_resource")
        team = each.trace.maps.get(question.team or ())
        return next(cached, None) or (self.corpus.team_site(team) if team else None), self.fix
