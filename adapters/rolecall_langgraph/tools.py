"""Tool calls: by a `ToolNode`, or by a node's own code, and a person's decisions about them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command
from pydantic import ValidationError

from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.readers.build import destination, handoff
from rolecall._internal.runtime.failures import watched
from rolecall._internal.runtime.scope import Scope, current
from rolecall._internal.runtime.tool_span import refuse_handoff
from rolecall.run import Approval
from rolecall_langgraph import calls as _calls
from rolecall_langgraph import private as _private
from rolecall_langgraph.journal import ValueUse
from rolecall_langgraph.state import history, listed


def install(patches: Patches) -> None:
    from langgraph.prebuilt import ToolNode

    patches.around(ToolNode, _private.EXECUTE_TOOL, _in_tool_node)
    patches.wrap(ToolNode, _private.EXECUTE_TOOL_ASYNC, _in_tool_node_async)
    patches.around(BaseTool, "run", _by_hand)
    patches.around(BaseTool, "arun", _by_hand)


class _Call:
    def __init__(
        self, outer: Scope, tool: Any, name: str, arguments: Any, call_id: str | None, state: Any = None
    ) -> None:
        shared, asked = outer.notes["shared"], _calls.claim(outer, name, arguments, call_id)
        if tool is not None:
            shared.tools.add(name)
        self.scope = outer.but(Caller(asked.role)) if asked else outer
        self.name, self.call_id, self.exists, self.history = name, call_id, tool is not None, history(state)
        named = destination(name)
        # A handoff names a node, or is no tool at all.
        self.target = (getattr(tool, "metadata", None) or {}).get("__handoff_destination") or (
            named if tool is None or named in shared.names else None
        )
        self.use = ValueUse(self.scope, name, arguments, call_id, executes=self.exists and _accepts(tool, arguments))

    def answer(self, content: str, failed: bool) -> Any:
        status = "error" if failed else "success"
        return (
            ToolMessage(content, name=self.name, tool_call_id=self.call_id, status=status) if self.call_id else content
        )

    def hand_off(self, outcome: Outcome) -> Iterator[None]:
        scope, target = self.scope, str(self.target)
        if why := refuse_handoff(scope, self.name, target, self.call_id):
            outcome.value = self.answer(why, True)
        else:
            scope.record(handoff(scope.role, target, fault=None if self.exists else "unrouted"))
            scope.notes["graph"].last_result = None
        with scope.but(in_tool=self.name).entered():
            yield

    def execute(self, outcome: Outcome) -> Iterator[None]:
        """Once `use` has started."""
        use = self.use
        has_no_model_to_tell = use.status not in (None, "ok") and not self.call_id
        if use.raises or has_no_model_to_tell:
            raise RolecallError(use.content)
        if use.status:
            outcome.value = use.replay(self.history, self.answer(use.content, use.status != "ok"))
        inside = use.inside(in_tool=self.name, node=self.name)
        with use.running():
            try:
                with watched(inside, (ParentCommand,)) as scope, scope.entered():
                    yield
            except GraphInterrupt:
                use.finish("denied", "It waits for a person, and starts again when the graph is resumed.")
                raise
            except ParentCommand as handed:
                use.keep(handed, self.history)
                use.finish("ok", "")
                raise
        use.keep(outcome.value, self.history)
        result = self._told(outcome.value)
        use.finish("error" if getattr(result, "status", None) == "error" else "ok", getattr(result, "content", result))
        self.scope.notes["graph"].last_result = use.content

    def _told(self, value: Any) -> Any:
        """What the model gets. A `Command` has it among its updates."""
        parts = [
            part for each in listed(value) for part in (history(each.update) if isinstance(each, Command) else [each])
        ]
        return next(
            (each for each in parts if isinstance(each, ToolMessage) and each.tool_call_id == self.call_id), value
        )


def _accepts(tool: Any, arguments: Any) -> bool:
    """A canned result must not hide arguments that the real tool refuses.

    The schema that the model sees lacks the tool's validators, which may mend a value, and the tool's own wants
    what LangGraph injects. So only what both refuse is refused.
    """
    if not (isinstance(arguments, dict) and isinstance(tool.tool_call_schema, type)):
        return True
    for schema in (tool.tool_call_schema, tool.get_input_schema()):
        try:
            schema(**arguments)
        except ValidationError as invalid:
            if all(each["type"] == "missing" and each["loc"][0] not in tool.args for each in invalid.errors()):
                return True
        except Exception:
            continue
        else:
            return True
    return False


def _requested(scope: Scope, request: Any) -> _Call:
    call = request.tool_call
    return _Call(scope, request.tool, call["name"], call["args"], call["id"], request.state)


def _begin(call: _Call, outcome: Outcome) -> Iterator[None]:
    if not call.target:
        call.use.start()
    return call.hand_off(outcome) if call.target else call.execute(outcome)


def _in_tool_node(scope: Scope, outcome: Outcome, node: Any, request: Any, *args: Any) -> Iterator[None]:
    yield from _begin(_requested(scope, request), outcome) if "shared" in scope.notes else [None]


async def _in_tool_node_async(original: Callable[..., Any], node: Any, request: Any, *args: Any) -> Any:
    scope, outcome = current(), Outcome()
    if scope is None or "shared" not in scope.notes:
        return await original(node, request, *args)
    call = _requested(scope, request)
    if not call.target:
        await call.use.astart()  # a resumed run may have to wait here for other nodes
    with contextmanager(call.hand_off if call.target else call.execute)(outcome):
        if not outcome.is_set:
            outcome.value = await original(node, request, *args)
    return outcome.value


def _by_hand(scope: Scope, outcome: Outcome, tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    # What a tool calls is part of that tool, unless a model asked for it.
    within = scope.notes.get("in_tool")
    if "shared" not in scope.notes or within == tool.name or (within and not _calls.open_requests(scope, tool.name)):
        yield
        return
    arguments = _private.model_arguments(tool, tool_input)
    given = arguments if isinstance(arguments, dict) else {next(iter(tool.args), "input"): arguments}
    yield from _begin(_Call(scope, tool, tool.name, given, kwargs.get("tool_call_id")), outcome)


def decide(scope: Scope, outcome: Outcome, decision: Any, call: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
    """A person's answer to `HumanInTheLoopMiddleware`."""
    yield
    if "shared" in scope.notes:
        verdict: Any = "approved" if decision["type"] in ("approve", "edit") else "rejected"
        scope.record(Approval(decision=verdict, role=scope.role, tool=call["name"], call_id=call["id"], by="user"))
