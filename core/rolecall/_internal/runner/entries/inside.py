"""Starts what a module only defines: a web app, a page, a team or a function."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from rolecall._internal.runner.entries import gradio_app, web
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runner.entries.function import Function
from rolecall._internal.runtime import adapters
from rolecall._internal.runtime.own_code import is_own

# Other functions are never called on a guess.
_STARTS_OR_BUILDS = re.compile(
    r"a?(main|run|kickoff)(_\w+)?|(build|create|make|get)_\w*(graph|team|crew|flow)|(create|make|build|get)_(app|ui|interface|demo)"
)


def search_module(names: Mapping[str, Any], entry: Entry) -> None:
    """After a module has run. Of several teams the last is taken, since it is usually made of the others."""
    if entry.input is None:
        return
    used = [_driver(each) for each in entry.served]
    use_served(entry)
    things = list(names.items())[::-1]
    # A server that is given "main:app" imports the file again, so its app is another object than the one here.
    interfaces = [(name, thing) for name, thing in things if _driver(thing) and _driver(thing) not in used]
    ranks: dict[str, float] = {name: starter.rank(thing) for name, thing in things if (starter := _starter(thing))}
    for name in ranks.keys() & {each.entry_name for each in adapters.imported()}:
        ranks[name] = max(ranks[name], 2.5)  # before other teams, which may be its tools, and after an app around it
    teams = sorted(((name, thing) for name, thing in things if name in ranks), key=lambda each: -ranks[each[0]])
    functions = [
        (name, thing)
        for name, thing in things
        if inspect.isfunction(thing) and is_own(thing.__code__.co_filename) and _STARTS_OR_BUILDS.fullmatch(name)
    ]
    whole_teams = [each for each in teams if ranks[each[0]] > 1]
    failure: Exception | None = None
    for name, thing in (*interfaces, *whole_teams, *functions, *teams[len(whole_teams) :]):
        if entry.has_run_team():
            return
        entry.taken = f"the function {name}"  # unless it turns out to be something else
        try:
            start_named(name, thing, entry)
        except Exception as error:
            if entry.has_run_team() or not inspect.isfunction(thing):
                raise
            failure = failure or error  # the function was only a guess
        if not entry.has_run_team():
            entry.failed()
    if failure and not entry.has_run_team():
        raise failure


def start_named(name: str, thing: Any, entry: Entry, is_served: bool = False) -> bool:
    """False if it is nothing that can be started. `is_served` says that a server would keep its conversations."""
    if driver := _driver(thing):
        driver.use(thing, entry)
    elif _starter(thing):
        _talk_to_team(f"the team {name}", thing, entry, is_served)
    elif callable(thing):
        _talk_to_function(name, thing, entry, is_served)
    else:
        return False
    return True


def use_served(entry: Entry) -> None:
    """What the app has asked a server to run is used even if a team has run on the way there."""
    before = entry.progress()
    while entry.served and entry.progress() == before:
        thing = entry.served.pop(0)
        while not (_driver(thing) or _starter(thing)) and hasattr(thing, "app"):  # inside a middleware
            thing = thing.app
        if _driver(thing) or _starter(thing):
            start_named(getattr(thing, "name", None) or "that it serves", thing, entry)


def _talk_to_team(what: str, team: Any, entry: Entry, is_served: bool) -> None:
    turn = entry.first_turn(what)
    uses, run = turn.uses, _starter(team).start(team, is_served)
    try:
        entry.finish(run(turn.task))
    finally:
        entry.takes_input = turn.uses > uses
    for turn in entry.later_turns:
        entry.finish(run(turn.task))


def _talk_to_function(name: str, thing: Callable[..., Any], entry: Entry, is_served: bool) -> None:
    """It may run a team, return one, or start a server."""
    function = Function(name, thing, entry)
    result = function.call_first()
    if not entry.has_run_team():
        for made in result if isinstance(result, tuple) else [result]:
            if _driver(made) and made not in entry.served:
                entry.served.append(made)
            if _starter(made):
                return _talk_to_team(f"the team that {name} returns", made, entry, is_served)
        return use_served(entry)
    entry.gave("returned", result)
    for turn in entry.later_turns:
        entry.gave("returned", function.call(turn))
    return None


def _driver(thing: Any) -> Any:
    return next((each for each in (web, gradio_app) if each.is_app(thing)), None)


def _starter(thing: Any) -> Any:
    starters = (each.load("start") for each in adapters.imported())
    return next((each for each in starters if each.rank(thing)), None)
