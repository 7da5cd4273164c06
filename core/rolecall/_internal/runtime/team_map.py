"""What an app declares of a team, as its adapter reports it. Only a search asks for it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

PLACEHOLDER = re.compile(r"\{[\w-]+\}")
HIGHEST_LIMIT = 1000  # a limit on a loop's rounds that is above this is as good as none


@dataclass
class Member:
    """An agent, or a node that may turn out to be one."""

    is_agent: bool = True
    instructions: str = ""
    tools: dict[str, Any] = field(default_factory=dict)  # each with the JSON Schema of its arguments, if that is known
    hands_off_to: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StopWord:
    text: str
    sources: tuple[str, ...] | None  # who may say it; None for anybody
    declared_with: str  # the name in the app's code that it is given to
    is_whole: bool = False  # it counts only as a whole reply

    def said_after(self, text: str) -> str:
        """A reply that stops the team, with that text too if it may have any."""
        return self.text if self.is_whole else f"{text} {self.text}"


@dataclass
class TeamMap:
    name: str
    declared_with: str  # the name in the app's code that makes the team
    members: dict[str, Member] = field(default_factory=dict)
    tools: list[str] = field(default_factory=list)  # that it does not declare for any one member
    steps: list[str] = field(default_factory=list)  # its nodes, executors or Flow methods
    unseen_steps: list[str] = field(default_factory=list)  # those of the framework's own, which no Run shows
    # The choices that it can make: (step, label), with "" for a step that is not declared. Each label leads to a step.
    routes: dict[tuple[str, str], str] = field(default_factory=dict)
    words: list[tuple[str, str]] = field(default_factory=list)  # (member, text) that the framework routes on
    stop_words: list[StopWord] = field(default_factory=list)
    order: list[str] = field(default_factory=list)  # of its members, if the framework fixes that
    is_conversation: bool = False  # its members take turns until something stops them
    has_limit: bool = False  # of the app's own, which ends any loop in it
    how_to_limit: str = ""
    agent_tools: list[str] = field(default_factory=list)  # those whose own code starts a team or an agent
    # (source, target) of each declared edge between steps that triggers its target on its own, if it is taken
    edges: list[tuple[str, str]] = field(default_factory=list)
    joins: list[tuple[str, str]] = field(default_factory=list)  # the other edges, whose targets wait for all
    entries: list[str] = field(default_factory=list)  # the steps at which it starts

    @property
    def key(self) -> tuple[str, ...]:
        """The same in every try."""
        return self.declared_with, *self.members, *self.steps

    def declared_name(self, role: str) -> str | None:
        """Of a member whose name has `{placeholders}`, which the app's input has filled in."""
        patterns = {name: ".+".join(map(re.escape, PLACEHOLDER.split(name))) for name in self.members if "{" in name}
        return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, role, re.S)), None)

    def closers(self, word: StopWord) -> list[str]:
        """The members who are meant to say a stop word, if the app names any."""
        allowed = [name for name in self.members if word.sources is None or name in word.sources]
        told = [name for name in allowed if word.text in self.members[name].instructions]
        return told or (allowed if word.sources else [])


@dataclass(eq=False)
class MappedTeam:
    """The context of a team that is running."""

    map: TeamMap
    around: "MappedTeam | None"
    given: tuple[str, ...] = ()  # the texts that this run of it was started with


MapListener = Callable[[MappedTeam], None]
BuiltListener = Callable[[Callable[[], TeamMap]], None]  # it gets a function that reads the map, and may raise


def lone_agent_map(agent: object, name: str, member: Member, most_rounds: int | None, how_to_limit: str) -> TeamMap:
    """Of an agent that runs outside any team of its own. `most_rounds` is the framework's limit on its tool loop."""
    has_limit = most_rounds is not None and most_rounds <= HIGHEST_LIMIT
    members = {name: replace(member, hands_off_to=[])}  # nobody is there to take over
    return TeamMap(name, type(agent).__name__, members, has_limit=has_limit, how_to_limit=how_to_limit)


def declared_name(role: str, teams: Iterable[TeamMap]) -> str:
    """The role's name as one of these teams declared it."""
    return next(filter(None, (team.declared_name(role) for team in teams)), role)
