"""What the hooks know of the Flow, the crew, the task and the turn around them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.kit import Scope, ToolRequest
from rolecall.run import Step


@dataclass(frozen=True)
class Coordinator:
    """Who hands out tasks."""

    role: str = "crew"
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))  # to tell like crews apart in `parent`
    crew: object = None  # the one that is running

    @staticmethod
    def of(scope: Scope) -> "Coordinator":
        return scope.context(Coordinator) or Coordinator()


@dataclass
class Assignment:
    """One task, over all of its attempts."""

    task: Any
    given: tuple[str, ...] = ()  # the texts that the agent got beside a task, or in the place of one
    attempts: int = 0
    fault: str | None = None

    def attempt(self, scope: Scope) -> None:
        self.attempts, self.fault = self.attempts + 1, None
        if self.attempts > 1:  # only the attempt that the guardrail lets through is the task's message
            scope.record(Step(name="guardrail", branch="retry"))


@dataclass
class TurnState:
    """An agent at work."""

    agent: Any
    work: Assignment
    tools: dict[str, Any] = field(default_factory=dict)  # by the names under which they are offered
    requests: list[ToolRequest] = field(default_factory=list)  # of its model, that nothing has executed
    passed_over: list[ToolRequest] = field(default_factory=list)  # those that CrewAI did not even answer
    conversation: Callable[[], list[Any]] = list  # the messages so far, which hold what the model was told of each
