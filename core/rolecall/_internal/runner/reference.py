"""The deterministic run: the contract's turns, spoken from the script, with no framework."""

from contextlib import ExitStack
from typing import Any

from rolecall._internal.backends.script import Script
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.plan import PlannedTurn, turns
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fits
from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.detect import APIS
from rolecall._internal.providers.endings import fault_of
from rolecall._internal.providers.exchange import Call, Reply
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.spans import TeamSpan
from rolecall._internal.runtime.tool_span import ToolSpan
from rolecall._internal.values import as_text, parse_json
from rolecall.run import Approval, Message, Stop

_MOST_REPLIES = 1000  # in one turn; only `repeat` gets there


def play(outer: Scope, contract: Contract) -> None:
    heard: list[str] = []  # what `when` looks at
    with TeamSpan(outer, "reference") as team:
        for turn in turns(contract):
            scope = team.scope.child(caller=Caller(turn.role))
            try:
                scope.record(_take(scope, turn, heard))
            except RolecallError as error:
                if not scope.halted:
                    scope.fail(error)
                raise
        team.finish(Stop(reason="completed", by=turn.role))


def _take(scope: Scope, turn: PlannedTurn, heard: list[str]) -> Message:
    script = scope.backend
    assert isinstance(script, Script)
    for _ in range(_MOST_REPLIES):
        scope.raise_if_halted()
        body = {"messages": [{"content": text} for text in heard]}
        reply = script.reply(Request(APIS["openai-chat"], scope.caller, "", body))
        if reply.fail not in (None, "truncated", "refusal"):
            continue  # an SDK would try again
        with ExitStack() as together:
            for span in [_start(scope, call, together) for call in reply.calls]:
                span.finish("ok", "")  # there is no app, so no tool to execute
                heard.append(span.content)
        if reply.handoff or not reply.calls:
            heard.append(reply.text or "")
            return _message(turn, reply)
    raise RolecallError(f"the script never lets {turn.role} finish its turn")


def _start(scope: Scope, call: Call, together: ExitStack) -> ToolSpan:
    """The baseline of a guarded run: a call that needs approval takes the script's."""
    span, session = ToolSpan(scope, call.tool, call.arguments), scope.sessions[0]
    if (
        session.contract
        and not session.guard
        and any(fits(each, call.tool) for each in session.contract._spec.approvals)
    ):
        decision: Any = scope.backend.approval(f"{call.tool} {as_text(call.arguments)}")
        if decision:
            scope.record(
                Approval(decision=decision, role=scope.role, tool=call.tool, call_id=span.call.call_id, by="user")
            )
        if decision == "rejected":
            span.deny("A person rejected this call.")
            return span
    return together.enter_context(span)


def _message(turn: PlannedTurn, reply: Reply) -> Message:
    data = parse_json(reply.text or "")
    return Message(
        sender=turn.role,
        recipient=reply.handoff or "team",
        type=turn.type,
        content=f"Transferred to {reply.handoff}." if reply.text is None and reply.handoff else reply.text or "",
        data=data if isinstance(data, dict) else None,
        handoff=bool(reply.handoff),
        fault=fault_of(["length" if reply.fail == "truncated" else reply.fail]),
    )
