"""The deterministic run: the contract's state machine, spoken from the script, with no framework."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from rolecall._internal.backends.script import Script
from rolecall._internal.backends.script_model import ReplySpec
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.machine import Machine, Rejected, Taken, Turn
from rolecall._internal.contract.turn_reply import MOST_ATTEMPTS, is_usable, schema_for
from rolecall._internal.errors import RolecallError, ScriptRanDry
from rolecall._internal.names import fits
from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.detect import APIS
from rolecall._internal.providers.endings import fault_of
from rolecall._internal.providers.exchange import Call, Reply
from rolecall._internal.runtime.scope import Scope
from rolecall._internal.runtime.spans import TeamSpan
from rolecall._internal.runtime.tool_span import ToolSpan
from rolecall._internal.values import as_text, parse_json
from rolecall.run import Approval, Message, Output, Stop

_MOST_REPLIES = 1000  # in one turn; only `repeat` gets there


def replies_of(contract: Contract, replies: dict[str, list[ReplySpec]], role: str) -> list[ReplySpec]:
    return [each for name, own in replies.items() if contract._role_names.means(name, role) for each in own]


def machine_for(contract: Contract, replies: dict[str, list[ReplySpec]]) -> Machine:
    """A final owner opens as well as closes if the script has two things for it to say."""
    own = replies_of(contract, replies, contract._role_names.resolve(contract._spec.final_owner or ""))
    said = [each for each in own if (each.say or each.data is not None) and not (each.call or each.when or each.fail)]
    return Machine(contract, owner_opens=len(said) > 1)


def play(outer: Scope, contract: Contract) -> None:
    assert isinstance(outer.backend, Script)
    replies = outer.backend._spec.replies
    machine, taken = machine_for(contract, replies), list[Taken]()
    heard: list[str] = []  # what `when` looks at
    turn: Turn | None = machine.turns[0]
    with TeamSpan(outer, "reference") as team:
        try:
            while turn:
                scope = team.scope.child(caller=Caller(turn.role))
                samples = [
                    each.data for each in replies_of(contract, replies, turn.role) if isinstance(each.data, dict)
                ]
                schema = schema_for(contract, machine, turn, samples)
                passes = partial(is_usable, contract, machine, turn, schema=schema)
                taken.append(Taken(turn, _last_attempt(scope, turn, heard, passes)))
                scope.record(taken[-1].message)
                if not passes(taken[-1].message):
                    raise Rejected(f"{turn.role} gave no usable {turn.type or 'reply'}")
                if turn.delivers and turn.delivers.form == "document":
                    _save(scope, taken[-1].message.content or "")
                turn = machine.after(taken)
            stop = Stop(reason="completed", by=taken[-1].turn.role)
        except Rejected as rejection:
            stop = Stop(reason="rejected", detail=str(rejection))
        except RolecallError as error:
            if not team.scope.halted:
                team.scope.fail(error)
            raise
        team.finish(stop, {"accepted": stop.reason == "completed"})


def _save(scope: Scope, text: str) -> None:
    """A document is a file. This one lasts as long as the capture."""
    folder = tempfile.mkdtemp(prefix="rolecall-")
    scope.sessions[0].on_close.append(partial(shutil.rmtree, folder))
    file = Path(folder, "document.md")
    file.write_text(text, encoding="utf-8")
    scope.record(Output(form="document", role=scope.role, path=str(file)))


def _last_attempt(scope: Scope, turn: Turn, heard: list[str], passes: Callable[[Message], bool]) -> Message:
    """A role whose reply fails its check is asked again, while the script has more for it."""
    message = _take(scope, turn, heard)
    with suppress(ScriptRanDry):
        for _ in range(MOST_ATTEMPTS - 1):
            if passes(message):
                break
            message = _take(scope, turn, heard)
    return message


def _take(scope: Scope, turn: Turn, heard: list[str]) -> Message:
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


def _message(turn: Turn, reply: Reply) -> Message:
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
