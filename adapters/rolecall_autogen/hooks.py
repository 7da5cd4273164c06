"""What the core calls."""

import logging
from typing import Any

from autogen_agentchat.base import TaskResult

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.readers import autogen as _autogen
from rolecall._internal.runtime.scope import current
from rolecall.run import Run
from rolecall_autogen import agents as _agents
from rolecall_autogen import private as _private
from rolecall_autogen import teams as _teams
from rolecall_autogen import tools as _tools


def install(patches: Patches) -> None:
    _private.check()
    _agents.install(patches)
    _teams.install(patches)
    _tools.install(patches)
    logger = logging.getLogger("autogen_core")
    logger.addFilter(_is_news)
    patches.callback(logger.removeFilter, _is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """AutoGen logs some sixty lines of traceback for an error that it then raises out of `run` anyway."""
    return not (record.exc_info and str(record.msg).startswith("Error processing publish message") and current())


def read(result: Any) -> Run | None:
    if not isinstance(result, TaskResult):
        return None
    dumps = [_agents.dump(message) for message in result.messages]
    return _autogen.run(dumps, result.stop_reason, lone=result.stop_reason is None)
