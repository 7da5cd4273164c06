"""One invocation of a runner: its task, its state, and why it stopped, which ADK does not say."""

import logging
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.invocation_context import LlmCallsLimitExceededError

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope
from rolecall.run import Message, Step, Stop
from rolecall_adk import team_map

Events = AsyncGenerator[Any, None]

_ERROR_LOGGERS = "google_adk.google.adk.runners", "google_adk.google.adk.workflow._node_runner"


@dataclass
class Invocation:
    root: Any
    reason: Any = "completed"  # of its stop, if it ends by itself
    is_over: bool = False  # nothing will follow the event that is on its way to the app
    taken: set[str] = field(default_factory=set)  # the ids of the events that a turn has read


@dataclass
class Branches:
    """Those of the `ParallelAgent` that is running."""

    ended: set[str]  # the names of the agents in it that have done their work
    has_escalated: bool = False  # so ADK cancels the others


def text_of(content: Any) -> str:
    return kit.as_text("".join(part.text or "" for part in getattr(content, "parts", None) or () if not part.thought))


def _should_log(record: logging.LogRecord) -> bool:
    """ADK logs a traceback for any error that it raises, also for ours, which may be only a wait for approval."""
    return not (record.exc_info and isinstance(record.exc_info[1], kit.RolecallError))


async def run_async(outer: Scope, original: Original, runner: Any, /, **given: Any) -> Events:
    """Apps often stop reading at the answer, or at a question for a person, so the Run ends before they get that."""
    root, message, state = runner.agent, given.get("new_message"), dict[str, Any]()
    key = runner.session_service, runner.app_name, given.get("user_id"), given.get("session_id")
    task, this = text_of(message), Invocation(root)
    for name in _ERROR_LOGGERS:
        logging.getLogger(name).addFilter(_should_log)

    def finish() -> None:
        is_rejected = this.reason == "completed" and state.get("accepted") is False
        team.finish(Stop(reason="rejected" if is_rejected else this.reason), kit.plain(state) or None)

    is_alone = isinstance(root, LlmAgent) and not root.sub_agents
    async with kit.TeamSpan(outer, "adk", key, root.name, task, shares_run=is_alone) as team:
        team.declare(lambda: team_map.of(root, given.get("run_config")), task)
        answers = (part.function_response for part in getattr(message, "parts", None) or ())
        typed = [kit.as_text(each.response) for each in answers if each and each.name == "adk_request_input"]
        for text in filter(None, [task, *typed]):
            team.record_if_outermost(Message(sender="user", recipient="team", content=text))
        try:
            async with aclosing(original.stream(team.scope.child(this))) as events:
                async for event in events:
                    state |= {name: value for name, value in event.actions.state_delta.items() if name[:1] != "_"}
                    if any(call.name.startswith("adk_request_") for call in event.get_function_calls()):
                        this.reason = "needs_human"
                        team.end(Stop(reason="needs_human"))
                    elif this.is_over or (event.error_code and team.scope.halted):  # ADK 2 yields before it raises
                        finish()
                    yield event
        except LlmCallsLimitExceededError as error:
            team.end(Stop(reason="max_turns", detail=str(error)), ended_well=True)
            raise
        if team.is_nested and this.reason == "max_turns":  # the team around it goes on
            team.scope.record(Step(name=root.name, fault="max_iter"))
        elif outer.in_tool == root.name and this.reason == "needs_human":  # an `AgentTool` throws its session away
            team.scope.record(Step(name=root.name, branch="user", fault="unrouted"))
        finish()


def run_in_thread(scope: Scope, original: Original, runner: Any, /, **given: Any) -> Generator[Any, None, None]:
    """ADK 1 leaves every error in that thread."""
    yield from original.stream()
    scope.raise_if_halted()


def run_live(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> None:
    scope.refuse(error := kit.RolecallError("Runner.run_live uses a WebSocket, which Rolecall cannot follow"))
    raise error


def start_telemetry(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> None:
    if not scope.backend.sealed:
        original.call()
