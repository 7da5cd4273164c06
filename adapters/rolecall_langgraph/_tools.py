"""Tool calls: by a `ToolNode`, or by a node's own code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt, ParentCommand

from rolecall._errors import RolecallError
from rolecall.backends._exchange import Caller
from rolecall.capture._patches import Outcome, Patches
from rolecall.capture._scope import Scope, current
from rolecall.capture._tools import ToolUse, refuse_handoff
from rolecall.run import Message
from rolecall_langgraph import _private
from rolecall_langgraph._failures import watched
from rolecall_langgraph._graphs import Asked


def install(patches: Patches) -> None:
    from langgraph.prebuilt import ToolNode

    patches.around(ToolNode, _private.EXECUTE_TOOL, _in_tool_node)
    patches.wrap(ToolNode, _private.EXECUTE_TOOL_ASYNC, _in_tool_node_async)
    patches.around(BaseTool, "run", _by_hand)
    patches.around(BaseTool, "arun", _by_hand)


class _Call:
    def __init__(self, outer: Scope, tool: Any, name: str, arguments: Any, call_id: str | None) -> None:
        shared = outer.notes["shared"]
        with outer.lock:
            # A node that runs a model's calls by hand often passes on only their arguments.
            alike = (each for each in list(shared.asked.values()) if each == Asked(each.role, name, arguments))
            if asked := shared.asked.get(call_id) if call_id else next(alike, None):
                asked.open = False
        self.scope = outer.but(Caller(asked.role)) if asked else outer
        self.name, self.call_id = name, call_id
        named = name.removeprefix("transfer_to_").removeprefix("transfer_back_to_")
        # A tool that moves money may have such a name too. A handoff names a node, or is no tool at all.
        is_handoff = named != name and (tool is None or named in shared.names)
        self.target = (getattr(tool, "metadata", None) or {}).get("__handoff_destination") or (
            named if is_handoff else None
        )
        self.exists = tool is not None
        self.use = ToolUse(self.scope, name, arguments, call_id, executes=self.exists and _accepts(tool, arguments))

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
            fault = None if self.exists else "unrouted"
            scope.record(
                Message(
                    sender=scope.role, recipient=target, content=f"Transferred to {target}.", handoff=True, fault=fault
                )
            )
            scope.notes["graph"].last_result = None
        with scope.but(in_tool=True).entered():
            yield

    def execute(self, outcome: Outcome) -> Iterator[None]:
        """Once `use` has started."""
        use = self.use
        if use.raises or (
            use.status not in (None, "ok") and not self.call_id
        ):  # the node's own code has no model to tell
            raise RolecallError(use.content)
        if use.status:
            outcome.value = self.answer(use.content, use.status != "ok")
        with use.running(), watched(use.inside(in_tool=True, node=self.name)) as scope, scope.entered():
            try:
                yield
            except GraphInterrupt:
                use.finish("denied", "It waits for a person, and starts again when the graph is resumed.")
                raise
            except ParentCommand:
                use.finish("ok", "")
                raise
        result = outcome.value
        use.finish("error" if getattr(result, "status", None) == "error" else "ok", getattr(result, "content", result))
        self.scope.notes["graph"].last_result = use.content


def _accepts(tool: Any, arguments: Any) -> bool:
    """A canned result must not hide arguments that the real tool refuses."""
    try:
        if isinstance(arguments, dict) and isinstance(tool.tool_call_schema, type):
            tool.tool_call_schema(**arguments)
    except Exception:
        return False
    return True


def _requested(scope: Scope, request: Any) -> _Call:
    return _Call(scope, request.tool, request.tool_call["name"], request.tool_call["args"], request.tool_call["id"])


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
    if "shared" not in scope.notes or scope.notes.get("in_tool"):
        yield
        return
    arguments = _private.model_arguments(tool, tool_input)
    given = arguments if isinstance(arguments, dict) else {next(iter(tool.args), "input"): arguments}
    yield from _begin(_Call(scope, tool, tool.name, given, kwargs.get("tool_call_id")), outcome)
