"""Mutation testing for a contract: damage a good Run, and see what goes unnoticed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.analysis import mutate_values as values
from rolecall._internal.analysis.infer import infer
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import BUILT_IN, fold
from rolecall.run import Approval, Message, Output, Run, Stop, ToolCall, ToolResult, _AnyEvent

_MOST_PLACES = 60  # of each kind of event, so that a long Run takes linear time
Events = list[_AnyEvent]


@dataclass(frozen=True)
class Mutation:
    run: int  # the position in the thread of the Run that is damaged
    what: str
    reasons: list[str]  # empty if the contract misses it
    remedy: str | None  # a line of contract that passes the good Run and fails this one


def mutate(thread: Sequence[Run], contract: Contract) -> Iterator[Mutation]:
    """`thread` is the Runs of one conversation, in order, or a single Run."""
    if reasons := _reasons(contract, thread):
        raise RolecallError(f"mutate starts from a Run that passes: {'; '.join(reasons)}")
    remedies = [(line, loaded) for line, loaded in _remedies(thread) if not _reasons(loaded, thread)]
    for n, run in enumerate(thread):
        changes = [(what, [damaged]) for what, damaged in _damaged(run, thread[:n])] + list(_of_the_turn(thread, n))
        for what, becomes in changes:
            damaged = [*thread[:n], *becomes, *thread[n + 1 :]]
            reasons = _reasons(contract, damaged)
            remedy = None if reasons else next((line for line, each in remedies if _reasons(each, damaged)), None)
            yield Mutation(n, what, reasons, remedy)


def _reasons(contract: Contract, thread: Sequence[Run]) -> list[str]:
    verdicts = contract._verdicts_of_thread(thread)
    if error := next((verdict.error for verdict in verdicts if verdict.error), None):
        raise RolecallError(error)
    return [reason for verdict in verdicts for reason in verdict.reasons]


def _of_the_turn(thread: Sequence[Run], n: int) -> Iterator[tuple[str, list[Run]]]:
    """Only a rule for the whole thread can see these."""
    run = thread[n]
    tools = " and ".join(dict.fromkeys(_tools_done(run.events)))
    if run.thread and tools:
        yield f"the Run that calls {tools} comes again in its thread", [run, run]
        if len(thread) > 1:
            yield f"the Run that calls {tools} is dropped from its thread", []


def _tools_done(events: Events) -> list[str]:
    return [each.tool for each in events if isinstance(each, ToolResult) and each.status == "ok"]


def _damaged(run: Run, earlier: Sequence[Run]) -> Iterator[tuple[str, Run]]:
    for what, events in (
        *_of_turns(run.events),
        *_of_calls(run.events),
        *_of_others(run.events),
        *values.damaged(run, earlier),
    ):
        turns = iter(range(1, len(events) + 1))  # or the gap in the numbers alone would give it away
        numbered = [
            each.model_copy(update={"turn": next(turns)}) if isinstance(each, Message) else each for each in events
        ]
        yield what, run.model_copy(update={"events": numbered})
    for reason in ("max_turns", "rejected", "error"):
        if reason != run.stop.reason:
            yield f"the stop reason is {reason}", run.model_copy(update={"stop": Stop(reason=reason)})
    for key, value in (run.state or {}).items():
        if isinstance(value, bool):
            yield (
                f"the state's {key} is flipped",
                run.model_copy(update={"state": {**(run.state or {}), key: not value}}),
            )


def _with(events: Events, changes: dict[int, Sequence[_AnyEvent]]) -> Events:
    return [new for n, event in enumerate(events) for new in changes.get(n, [event])]


def _agents(events: Events) -> list[str]:
    return [
        name
        for name in dict.fromkeys(each.sender for each in events if isinstance(each, Message))
        if fold(name) not in BUILT_IN
    ]


def _of_turns(events: Events) -> Iterator[tuple[str, Events]]:
    messages = [(n, each) for n, each in enumerate(events) if isinstance(each, Message)]
    names = {n: f"turn {turn} ({each.sender.strip()})" for turn, (n, each) in enumerate(messages, 1)}
    own = [(n, each) for n, each in messages if fold(each.sender) not in BUILT_IN or (n, each) == messages[-1]]
    own = own if len(own) <= _MOST_PLACES else own[: _MOST_PLACES - 1] + own[-1:]
    for n, each in own:
        yield f"{names[n]} is dropped", _with(events, {n: []})
        yield f"{names[n]} is repeated", _with(events, {n: [each, each]})
        yield f"{names[n]} is blank", _with(events, {n: [each.model_copy(update={"content": "", "data": None})]})
        for sender in ["a stranger", *[name for name in _agents(events) if name != each.sender][:1]]:
            yield f"{names[n]} is sent by {sender}", _with(events, {n: [each.model_copy(update={"sender": sender})]})
        if each.accepted is not None:
            yield (
                f"{names[n]} has accepted flipped",
                _with(events, {n: [each.model_copy(update={"accepted": not each.accepted})]}),
            )
    for (n, one), (m, other) in pairwise(own):
        if one.sender != other.sender:
            yield f"{names[n]} and {names[m]} are swapped", _with(events, {n: [other], m: [one]})


def _of_calls(events: Events) -> Iterator[tuple[str, Events]]:
    ends = {
        view.call.index: view.index
        for view in Contract.load({})._view_events(Run(events=events))
        if view.kind == "tool_result"
    }
    for n, m in list(ends.items())[:_MOST_PLACES]:
        call, result = events[n], events[m]
        if not (isinstance(call, ToolCall) and isinstance(result, ToolResult)) or result.status != "ok":
            continue
        name = f"{(call.role or '').strip()}'s call of {call.tool}"

        def both(**fields: Any) -> Events:
            return _with(events, {k: [events[k].model_copy(update=fields)] for k in (n, m)})  # noqa: B023  # used at once

        yield f"{name} is dropped", _with(events, {n: [], m: []})
        yield f"{name} is repeated", _with(events, {m: [result, call, result]})
        yield f"{name} fails", _with(events, {m: [result.model_copy(update={"status": "error"})]})
        yield f"{name} is of another tool", both(tool="another_tool")
        for role in [each for each in _agents(events) if each != call.role][:1]:
            yield f"{name} is made by {role}", both(role=role)


def _of_others(events: Events) -> Iterator[tuple[str, Events]]:
    for n, each in enumerate(events):
        if isinstance(each, Approval) and each.decision == "approved":
            name = f"the approval of {each.tool or 'the work'}"
            yield f"{name} is dropped", _with(events, {n: []})
            yield f"{name} is a rejection", _with(events, {n: [each.model_copy(update={"decision": "rejected"})]})
        elif isinstance(each, Output):
            other = "document" if each.form != "document" else "table"
            yield f"the {each.form} is dropped", _with(events, {n: []})
            yield (
                f"the {each.form} is a {other}",
                _with(events, {n: [each.model_copy(update={"form": other, "path": None, "columns": None})]}),
            )
    if not any(isinstance(each, Output) for each in events):
        yield "a document is produced", [*events, Output(form="document")]


def _remedies(thread: Sequence[Run]) -> Iterator[tuple[str, Contract]]:
    """Lines that the user could add, the plainest first."""
    inferred = infer(thread)
    parts: list[dict[str, Any]] = [
        {key: inferred[key]}
        for key in ("stop", "final_owner", "roles", "order", "approvals", "messages")
        if key in inferred
    ]
    parts.append({"outputs": inferred.get("outputs", {"fallback": "answer"})})
    rules = [rule for run in thread for rule in _rules_for(run)]
    whole = Run(events=[event for run in thread for event in run.events])
    rules += values.remedies(whole)
    tools = Counter(_tools_done(whole.events) if thread[0].thread else ())
    rules += [{"count": {"tool": tool}, "min": n, "max": n, "per": "thread"} for tool, n in tools.items()]
    parts += [{"rules": [rule]} for rule in rules]
    by_line = {yaml_files.inline(part)[1:-1]: part for part in parts}
    for line, part in by_line.items():
        yield line, Contract.load(part)


def _rules_for(run: Run) -> list[dict[str, Any]]:
    rules: list[dict[str, Any]] = [
        {"no_loop": 2},
        *({"state": {key: value}} for key, value in (run.state or {}).items() if isinstance(value, bool)),
    ]
    picks = [{"from": each.sender.strip()} for each in run.events if isinstance(each, Message)]
    spoken = list(picks)
    picks += [{"tool": tool} for tool in _tools_done(run.events)]
    picks += [
        {"approval": "approved"} for each in run.events if isinstance(each, Approval) and each.decision == "approved"
    ]
    rules += [{"count": pick, "min": picks.count(pick), "max": picks.count(pick)} for pick in picks[:_MOST_PLACES]]
    rules += [{"each": one, "next": other} for one, other in pairwise(spoken[:_MOST_PLACES])]
    for each in run.events:
        if isinstance(each, Message) and each.accepted is not None:
            rules.append(
                {
                    "each": {"type": each.type} if each.type else {"from": each.sender},
                    "must": {"where": {"accepted": each.accepted}},
                }
            )
    return rules
