"""A tool may give its node more than text: a `Command`, an artifact, any value. A resumed run must get the same.

The journal keeps the value in the form in which LangGraph checkpoints it.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import ParentCommand
from langgraph.types import Command

from rolecall._internal.kit import RolecallError, ToolSpan
from rolecall_langgraph.state import listed
from rolecall_langgraph.versions import configs

_UUID = 36  # characters


def keep(call: ToolSpan, value: Any, history: Sequence[BaseMessage]) -> None:
    """Before the call is finished. The value may be the `ParentCommand` that the tool raised."""
    call.is_only_text = not any(isinstance(each, Command | ParentCommand) for each in listed(value))
    if not call.is_journalled:
        return
    if raised := isinstance(value, ParentCommand):  # it names its graph by ids, which are new on every run
        value = replace(value.args[0], graph=configs.recast_checkpoint_ns(str(value.args[0].graph)))
    try:
        form, data = JsonPlusSerializer().dumps_typed(value)
    except Exception:
        # Text may do for another value. If not, the next request shows that the run has diverged.
        call.value = {"form": None} if any(isinstance(each, Command) for each in listed(value)) else None
    else:
        ids = [message.id for message in history]
        call.value = {"form": form, "data": b64encode(data).decode(), "ids": ids, "raised": raised}


def replay(call: ToolSpan, history: Sequence[BaseMessage]) -> Any:
    """Returns or raises what the tool did before the run was resumed."""
    kept = call.value
    if kept["form"] is None:
        error = RolecallError(f"cannot resume: the Command of {call.call.tool} holds what cannot be checkpointed")
        call.scope.fail(error)
        raise error
    data = b64decode(kept["data"])
    # A Command may repeat the history, whose random ids are new on every run. The old ones would double it.
    for old, message in zip(kept["ids"], history, strict=False):
        if len(old or "") == len(message.id or "") >= _UUID:
            data = data.replace(old.encode(), str(message.id).encode())
    value = JsonPlusSerializer().loads_typed((kept["form"], data))
    for command in listed(value):
        if isinstance(command, Command) and _are_pairs(command.update):  # LangGraph knows them only as tuples
            command.update[:] = map(tuple, command.update)
    if kept["raised"]:
        raise ParentCommand(replace(value, graph=_with_ids(value.graph)))
    return value


def _are_pairs(update: Any) -> TypeGuard[list[Any]]:
    return isinstance(update, list) and all(isinstance(each, list) and len(each) == 2 for each in update)


def _with_ids(graph: str) -> str:
    """The name that one of the graphs around the tool has in this run."""
    path = configs.ensure_config()["configurable"].get("checkpoint_ns", "").split("|")
    around = ("|".join(path[:depth]) for depth in range(1, len(path) + 1))
    return next((each for each in around if configs.recast_checkpoint_ns(each) == graph), graph)
