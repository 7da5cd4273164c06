"""Starts a crew or a Flow that the app only defines."""

import re
from collections.abc import Callable
from typing import Any

from crewai import Crew
from crewai.flow.flow import Flow

from rolecall._internal.kit import Task


def rank(thing: Any) -> int:
    """A Flow comes before a crew, which it may run, and an object before its class."""
    if isinstance(thing, Flow):
        return 5
    if not isinstance(thing, type):
        return 3 if isinstance(thing, Crew) else 0
    if issubclass(thing, Flow):
        return 0 if thing.__module__.startswith("crewai.") else 4
    return 2 if getattr(thing, "is_crew_class", False) and hasattr(thing, "crew") else 0


def start(thing: Any, is_served: bool) -> Callable[[Task], Any]:
    """The places for the input are looked for now, since the first turn fills them."""
    team = thing() if isinstance(thing, type) else thing
    if isinstance(team, Flow):
        state = team.state if isinstance(team.state, dict) else team.state.model_dump()
        blanks = {name: {"type": "string"} for name in state if state[name] == "" and name != "id"}
        return lambda task: team.kickoff(inputs=task.state(blanks, ()))
    crew = team if isinstance(team, Crew) else team.crew()
    texts = [f"{each.description} {each.expected_output}" for each in crew.tasks]
    texts += [f"{each.role} {each.goal} {each.backstory}" for each in crew.agents]
    names = re.findall(r"\{([A-Za-z_][\w-]*)\}", " ".join(texts))
    return lambda task: crew.kickoff(inputs=dict.fromkeys(names, task.text) | task.fields)
