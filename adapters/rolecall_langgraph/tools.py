"""Tool calls: by a `ToolNode` behind its middleware, or by a node's own code, and a person's decisions about them."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.errors import ParentCommand
from langgraph.types import Command
from pydantic import ValidationError

from rolecall._internal import kit
from rolecall._internal.kit import Original, Scope, ToolSpan
from rolecall.run import Approval
from rolecall_langgraph import calls, executors, mcp, values, versions
from rolecall_langgraph.state import Graph, Node, history, listed, listed_routes

_HOW_TO_DECLARE = (
    ". If it is a handoff, list {0} in the role's hands_off_to or the node's destinations, "
    "or annotate the tool to return Command"
)


@dataclass
class _Execution:
    scope: Scope
    graph: Graph
    original: Original
    tool: Any  # None if there is no such tool
    name: str
    arguments: Any
    call_id: str | None
    history: list[BaseMessage]
    is_asked_for: bool = False  # by a model

    async def run(self) -> Any:
        asked = calls.claim(self.scope, self.graph, self.name, self.arguments, self.call_id)
        self.scope = self.scope.child(caller=kit.Caller(asked.role)) if asked else self.scope
        self.is_asked_for = asked is not None or self.scope.context(executors.Action) is not None
        self.scope = self.scope.child(without=(executors.Action,))
        if target := self._declared_handoff():
            value = await self._hand_off(target)
        else:
            value = await (self._intercept() if mcp.has_interceptors(self.tool) else self._execute())
        leaving = [each for each in listed(value) if isinstance(each, Command) and each.graph == Command.PARENT]
        self.graph.exits.update(dict.fromkeys(_routes(leaving), self.scope.role))
        return value

    @property
    def _function(self) -> Any:
        return getattr(self.tool, "func", None) or getattr(self.tool, "coroutine", None) or self.tool._run

    def _declared_handoff(self) -> str | None:
        """A tool that moves money may be named like a handoff too, so the name is not enough."""
        if stated := (getattr(self.tool, "metadata", None) or {}).get("__handoff_destination"):
            return str(stated)
        target, node = kit.destination(self.name), self.scope.context(Node)
        if target is None or self.tool is None:
            return target
        returns_command = re.search(r"\bCommand\b", str(kit.signature_of(self._function).return_annotation))
        is_declared = returns_command or (node and target in node.destinations) or self.scope.may_hand_off_to(target)
        return target if is_declared and target in self.graph.shared.names else None

    async def _hand_off(self, target: str) -> Any:
        with kit.HandoffSpan(self.scope, self.name, target, self.call_id) as handoff:
            if handoff.refusal:
                return self._message(handoff.refusal, failed=True)
            self._record_handoff(target)
            return await self.original(handoff.scope)

    def _record_handoff(self, target: str) -> None:
        self.scope.record(kit.handoff(self.scope.role, target, fault="unrouted" if self.tool is None else None))
        self.graph.last_result = None

    async def _execute(self) -> Any:
        target = kit.destination(self.name)
        may_hand_off = target in self.graph.shared.names  # only its result will tell
        call = ToolSpan(
            self.scope,
            self.name,
            self.arguments,
            self.call_id,
            server_name=mcp.server_name(self.tool),
            executes=self.tool is not None and _accepts(self.tool, self.arguments),
            is_agent=may_hand_off and not self.arguments,  # so that a glob among canned results does not stop it
            code=self.tool,
            provisional=may_hand_off,
        )
        call.advice = _HOW_TO_DECLARE.format(target) if may_hand_off else ""
        value = None
        try:
            async with call:
                value = self._given_result(call) if call.status else await self._executed(call)
        except ParentCommand as handed:
            value = handed.args[0]
            raise
        finally:
            self.graph.last_result = call.content if call.status else None
            if may_hand_off and target in _routes(value):
                self._record_handoff(str(target))
            else:
                call.confirm()
        return value

    async def _executed(self, call: ToolSpan) -> Any:
        try:
            value = await self.original(call.scope)
        except ParentCommand as handed:
            values.keep(call, handed, self.history)
            raise
        values.keep(call, value, self.history)
        told = self._told(value)
        content = kit.as_text(getattr(told, "content", told))
        # Without a call's id, a tool that handles its own errors returns them as plain text.
        handles_errors = self.tool and (self.tool.handle_tool_error or self.tool.handle_validation_error)
        says_error = self.call_id is None and handles_errors and kit.reports_error(content)
        failed = self.tool is None or getattr(told, "status", None) == "error" or says_error
        call.finish("error" if failed else "ok", content)
        return value

    async def _intercept(self) -> Any:
        request = kit.ToolRequest(self.name, self.arguments, self.call_id)
        value = await self.original(self.scope.child(request, mcp.Intercepted(self.tool), in_tool=self.name))
        told = getattr(value, "content", value)
        await kit.note_unexecuted(self.scope, request, told, server_name=mcp.server_name(self.tool))
        return value

    def _given_result(self, call: ToolSpan) -> Any:
        if call.value:
            return values.replay(call, self.history)
        failure = partial(self._message, failed=True)
        if self.is_asked_for and call.status == "denied" and not call.scope.halted:
            return failure(call.content)
        results = kit.Results(partial(self._message, failed=False), failure)
        return kit.given_result(call, results, None if self.call_id or self.tool is None else self._function)

    def _message(self, content: str, failed: bool) -> Any:
        if self.call_id is None:
            return content
        return ToolMessage(content, name=self.name, tool_call_id=self.call_id, status="error" if failed else "success")

    def _told(self, value: Any) -> Any:
        """What the model gets. A `Command` has it among its updates."""
        parts = [
            part for each in listed(value) for part in (history(each.update) if isinstance(each, Command) else [each])
        ]
        return next(
            (each for each in parts if isinstance(each, ToolMessage) and each.tool_call_id == self.call_id), value
        )


def _routes(value: Any) -> list[str]:
    return [name for each in listed(value) if isinstance(each, Command) for name in listed_routes(each.goto)]


def _accepts(tool: Any, arguments: Any) -> bool:
    """A canned result must not hide arguments that the real tool refuses.

    The schema that the model sees lacks the tool's validators, which may fix a value, and the tool's own wants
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


def offered_names(tool: Any) -> list[str]:
    return [tool.name]


async def run_in_tool_node(scope: Scope, original: Original, node: Any, request: Any, *args: Any) -> Any:
    if (graph := scope.context(Graph)) is None:
        return await original()
    name, arguments, call_id = (request.tool_call[key] for key in ("name", "args", "id"))
    name = request.tool.name if request.tool else name  # middleware may have put another tool in its place
    return await _Execution(
        scope, graph, original, request.tool, name, arguments, call_id, history(request.state)
    ).run()


async def run_by_hand(scope: Scope, original: Original, tool: Any, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    graph = scope.context(Graph)
    if graph is None or not kit.is_tool_call(scope, tool.name):
        return await original()
    if executors.is_its_own(tool):
        if (action := scope.context(executors.Action)) is None:
            return await original()
        return await _Execution(scope, graph, original, None, action.tool, action.arguments, None, []).run()
    given = tool_input if isinstance(tool_input, dict) else {next(iter(tool.args), "input"): tool_input}
    arguments, call_id = versions.own_arguments(tool, given), kwargs.get("tool_call_id")
    messages = [message for name in given if name not in arguments for message in history(given[name])]
    return await _Execution(scope, graph, original, tool, tool.name, arguments, call_id, messages).run()


async def decide(scope: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    """A person's answer to `HumanInTheLoopMiddleware`."""
    result, (decision, call) = await original(), original.args[:2]
    if scope.context(Graph):
        verdict: Any = "approved" if decision["type"] in ("approve", "edit") else "rejected"
        scope.record(Approval(decision=verdict, role=scope.role, tool=call["name"], call_id=call["id"], by="user"))
    return result
