"""A tool may give its node more than text: a `Command`, an artifact, any value. A resumed run must get the same.

The journal keeps the value in the form in which LangGraph checkpoints it.
"""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph._internal._config import recast_checkpoint_ns
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import ParentCommand
from langgraph.types import Command

from rolecall._internal.kit import RolecallError, ToolSpan
from rolecall_langgraph.state import listed

_UUID = 36  # characters


def keep(call: ToolSpan, value: Any, history: Sequence[BaseMessage]) -> None:
    """Before the call is finished. The value may be the `ParentCommand` that the tool raised."""
    call.is_only_text = not any(isinstance(each, Command | ParentCommand) for each in listed(value))
    if not call.is_journalled:
        return
    if raised := isinstance(value, ParentCommand):  # it names its graph by ids, which are new on every run
        value = replace(value.args[0], graph=recast_checkpoint_ns(str(value.args[0].graph)))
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
    if kept["raised"]:
        raise ParentCommand(value)
    return value
