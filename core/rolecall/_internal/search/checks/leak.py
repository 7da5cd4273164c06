"""One user's text reaches another."""

from collections.abc import Iterator

from rolecall._internal.search.checks import Check
from rolecall._internal.search.engine.finding import Finding
from rolecall._internal.search.engine.tries import Try

_SEEN_BY_USER = ("responded", "shown")


class Leak(Check):
    """The app puts one session's text into another session's request or result.

    The second session of a web app or a page has other cookies, and another value in each field that names a user, a
    session or a thread.
    """

    code, rank = "leak", 10
    example = """
        app, history = FastAPI(), []  # one history for everybody

        @app.post("/ask")
        def answer(user_id: str, text: str):
            history.append(text)
            return ask("clerk", "Answer.", *history)
    """
    fix = "Build the team, its thread and its history for each session, and not once for the process."

    def inspect(self, each: Try) -> Iterator[Finding]:
        flows = each.flows
        others = flows.marked & flows.sources(lambda source: not source.is_second_session and source.kind != "given")
        sinks = [*flows.sinks("request"), *(sink for sink in flows.sinks("result") if sink.name in _SEEN_BY_USER)]
        if sink := next((sink for sink in sinks if sink.is_second_session and sink.sources & others), None):
            source = flows.listed(sink.sources & others)[0]
            what = "the first user's input" if source.kind == "input" else f"what {source.name} gave the first user"
            where = f"{sink.name}'s request" if sink.kind == "request" else f"what the app has {sink.name}"
            point = next((one for one in each.trace.replies if one.request == sink), each.trace.replies[-1]).point
            stored = (one.site for one in flows.sinks("stored") if one.sources & sink.sources & others)
            team = each.trace.maps.get(each.trace.questions[point].team or ())
            site = next(stored, None) or (self.corpus.team_site(team) if team else None)
            yield self.finding(each, point, f"in a second user's session, {where} held {what}", site)
