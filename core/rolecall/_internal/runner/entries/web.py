"""Holds a conversation with a FastAPI or Flask app through its own routes."""

import sys
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.kit.task import Task
from rolecall._internal.runner.entries import fastapi_routes, flask_routes, follow_ups
from rolecall._internal.runner.entries.accounts import accounts_to_try
from rolecall._internal.runner.entries.asgi import Server
from rolecall._internal.runner.entries.background import Background
from rolecall._internal.runner.entries.entry import Entry, Turn
from rolecall._internal.runner.entries.fields import Account, Visitor
from rolecall._internal.runner.entries.routes import Route, to_try
from rolecall._internal.runner.entries.web_client import Answer, Client
from rolecall._internal.runner.entries.wsgi import FlaskAsAsgi
from rolecall._internal.values import shorten

_MOST_FOLLOW_UPS = 4
_MOST_RESUMES = 3
_APPROVAL = "yes"
# Seconds of silence after which a stream is left, when it is the only source of the result and when it is not.
_FOR_THE_ONLY_STREAM, _FOR_A_FURTHER_STREAM = 1.2, 0.25


class RouteFailed(Exception):
    """The app answered with a server error."""


def is_app(thing: Any) -> bool:
    return _is_a(thing, "fastapi", "FastAPI") or _is_a(thing, "flask", "Flask")


def _is_a(thing: Any, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(thing, getattr(sys.modules[module], kind))


def use(app: Any, entry: Entry) -> None:
    """Calls one route after another until a team has run, and gives that route the later turns."""
    entry.taken = None
    entry.finish(_Conversation(app, entry).hold())


@dataclass
class _Outcome:
    """Of one turn: the route's answer, and those of the routes that followed it up."""

    answers: list[Answer] = field(default_factory=list)
    error: Exception | None = None
    has_run_team: bool = False


class _Conversation:
    def __init__(self, app: Any, entry: Entry) -> None:
        self._app, self._entry = app, entry
        self._background = Background(entry)
        is_flask = _is_a(app, "flask", "Flask")
        self._server = Server(FlaskAsAsgi(app, entry.patches) if is_flask else app, self._background)
        self._routes_of = flask_routes.routes_of if is_flask else fastapi_routes.routes_of
        self._routes: list[Route] = []
        self._preparations: list[Route] = []  # what the first visitor did before the route that ran a team
        self._account: Account | None = None  # the first visitor's
        self._unfit: list[Route] = []  # those that looked as if they showed a result, but hung or ran a team

    async def hold(self) -> None:
        entry = self._entry
        first, second = (Client(self._server, self._background, Visitor(number)) for number in (1, 2))
        async with self._server.running():
            self._routes = to_try(self._routes_of(self._app))  # only now, since a lifespan may add some
            try:
                if route := await self._find_route(first):
                    for turn in entry.later_turns:
                        self._report(await self._take_turn(first, route, turn))
                    if entry.second_session and entry.takes_input and await self._prepare(second):
                        self._report(await self._take_turn(second, route, entry.second_session))
            finally:
                await first.close()
                await second.close()

    async def _find_route(self, client: Client) -> Route | None:
        entry, failure = self._entry, None
        for route in self._routes:
            turn = entry.first_turn(str(route))
            uses, outcome = turn.uses, await self._take_turn(client, route, turn)
            if outcome.has_run_team:
                entry.takes_input = turn.uses > uses
                self._report(outcome)
                return route
            answer, failure = outcome.answers[0], failure or outcome.error
            if answer.status < 400 and (route.prepares or (route.method == "POST" and answer.ids)):
                self._preparations.append(route)
            entry.failed(f"{answer.status}: {answer.text}" if answer.status >= 400 else "")
        if failure:
            raise failure
        return None

    async def _prepare(self, client: Client) -> bool:
        """False if the app has no account for a second visitor."""
        for route in self._preparations:
            answer = await self._call(client, route, None)
            if route.signs_in and answer.status >= 400:
                return False
        return True

    async def _call(self, client: Client, route: Route, task: Task | None) -> Answer:
        if not route.signs_in or client.visitor.account:
            return await client.call(route, task)
        for account in accounts_to_try(client.visitor, self._account):
            client.visitor.account = account
            if (answer := await client.call(route, task)).status < 400:
                self._account = self._account or account
                return answer
        client.visitor.account = None
        return answer

    async def _take_turn(self, client: Client, route: Route, turn: Turn) -> _Outcome:
        before = self._entry.progress()
        answer = await self._call(client, route, None if route.prepares else turn.task)
        outcome = _Outcome([answer], _error_in(route, answer), self._entry.progress() != before)
        if outcome.error or route.prepares:
            return outcome
        await self._fetch_result(client, route, answer, outcome)
        for _ in range(_MOST_RESUMES):
            if outcome.error or not outcome.has_run_team or not await self._resume(client, route, outcome):
                break
        return outcome

    async def _resume(self, client: Client, route: Route, outcome: _Outcome) -> bool:
        """Whether the team was waiting for a person, and a route has made it go on."""
        if not self._entry.may_approve or (state := self._entry.paused_state()) is None:
            return False
        for other in follow_ups.resuming([each for each in self._routes if each is not route], state):
            before = self._entry.progress()
            answer = await client.call(other, Task(_APPROVAL, lambda: None))
            if self._entry.progress() != before:
                outcome.answers.append(answer)
                outcome.error = _error_in(other, answer)
                if not outcome.error:
                    await self._fetch_result(client, route, answer, outcome)
                return True
        return False

    async def _fetch_result(self, client: Client, route: Route, answer: Answer, outcome: _Outcome) -> None:
        if outcome.has_run_team and not answer.came_early:
            return
        count = len(outcome.answers)
        if route.takes:
            await self._follow_ids(client, route, answer, outcome)
        if outcome.has_run_team and not outcome.error and len(outcome.answers) == count:
            await self._read_results(client, route, outcome)

    async def _read_results(self, client: Client, route: Route, outcome: _Outcome) -> None:
        quiet_seconds = _FOR_THE_ONLY_STREAM
        for other in follow_ups.showing_results(self._routes):
            if other is route or other in self._unfit:
                continue
            before = self._entry.progress()
            answer = await client.read(other, quiet_seconds if other.is_stream else _FOR_THE_ONLY_STREAM)
            if answer is None or self._entry.progress() != before:
                self._unfit.append(other)
            elif answer.status not in (401, 403, 404, 405, 422) and not answer.error:  # a 500 may show the team's error
                outcome.answers.append(answer)
                quiet_seconds = _FOR_A_FURTHER_STREAM

    async def _follow_ids(self, client: Client, route: Route, answer: Answer, outcome: _Outcome) -> None:
        for other in self._follow_ups(route, answer.ids):
            is_stream = other.method == "WEBSOCKET" or "stream" in other.path
            if outcome.has_run_team and (other.method == "POST" or (is_stream and len(outcome.answers) > 1)):
                continue
            before = self._entry.progress()
            later = await client.call(other, None)
            if self._entry.progress() != before:
                outcome.has_run_team, outcome.error = True, _error_in(other, later)
            if later.status < 400:
                outcome.answers.append(later)

    def _follow_ups(self, route: Route, ids: set[str]) -> list[Route]:
        """The routes that take an id which this one has handed out: to start the work, or to fetch its result."""
        found = [
            other
            for other in self._routes
            if other is not route and other.ids and (other.ids & ids or "" in ids) and len(other.ids - ids) <= 1
            if other.method != "POST" or not (other.takes or other.prepares)
        ]
        found.sort(key=lambda other: (other.method != "POST", other.method != "GET", "stream" in other.path))
        return found[:_MOST_FOLLOW_UPS]

    def _report(self, outcome: _Outcome) -> None:
        for answer in outcome.answers:
            self._entry.gave("responded", answer.text)
        if outcome.error:
            raise outcome.error


def _error_in(route: Route, answer: Answer) -> Exception | None:
    if answer.error or answer.status < 500:
        return answer.error
    return RouteFailed(f"{route} answered {answer.status}: {shorten(answer.text, 300)}")
