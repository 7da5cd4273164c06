"""Starts a team that the app only defines."""

from collections.abc import Callable
from typing import Any

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.teams import BaseGroupChat

from rolecall._internal.kit import Task


def rank(thing: Any) -> int:
    return 2 if isinstance(thing, BaseGroupChat) else int(isinstance(thing, BaseChatAgent))


def start(team: Any, is_served: bool) -> Callable[[Task], Any]:
    return lambda task: team.run(task=task.text)
