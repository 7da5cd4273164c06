"""Which calls in a saved run are handoffs, and which handoffs nobody took up."""

from collections.abc import Container, Sequence

from rolecall._internal.names import fold
from rolecall._internal.readers.build import destination, is_proxy_name
from rolecall._internal.values import as_text, parse_json
from rolecall.run import Message, ModelCall, Step, ToolCall, _AnyEvent

_DROPPED = "Multiple handoffs detected"  # the result that OpenAI's Agents SDK gives to all but the first
_TARGET_KEYS = ({"assistant"}, {"handoff_to"})  # of a handoff's result, in the Agents SDK and in Agent Framework
_PEOPLE = ("user", "human")


def named_target(tool: str) -> str | None:
    """Where a tool's name says that it leads, also as Agent Framework spells that."""
    return tool.removeprefix("handoff_to_") if tool.startswith("handoff_to_") else destination(tool)


def target_of(call: ToolCall, speakers: Container[str]) -> str | None:
    """A tool that moves money may have such a name too. A handoff names a speaker (folded), or has no arguments."""
    keys = call.arguments.keys() - {"transfer_reason", "reasonForHandoff"} if isinstance(call.arguments, dict) else None
    if call.tool == "transfer_to_agent" and keys == {"agent_name"}:
        return as_text(call.arguments["agent_name"])  # Google's ADK has one tool for all handoffs
    target = named_target(call.tool)
    return target if target and (fold(target) in speakers or keys == set()) else None


def confirmed_target(result: str | None) -> str | None:
    """The agent that a handoff's result names. That is its real name, which a tool's name may not spell."""
    fields = parse_json(result) if result and result.startswith("{") else None
    if not (isinstance(fields, dict) and fields.keys() in _TARGET_KEYS):
        return None
    (name,) = fields.values()
    return name if isinstance(name, str) else None


def is_dropped(result: str | None) -> bool:
    return (result or "").startswith(_DROPPED)


def _actor(event: _AnyEvent) -> str | None:
    if isinstance(event, Message):
        return event.sender
    return event.role if isinstance(event, ToolCall | ModelCall) else None


def lead_to_next_agent(handoffs: Sequence[Message], events: Sequence[_AnyEvent]) -> None:
    """For handoffs that were taken, and whose target is no agent's name: it is a pipeline's, or a number."""
    wanted = set(map(id, handoffs))
    waiting: Message | None = None
    for event in events:
        if waiting and (actor := _actor(event)) and actor != waiting.sender:
            if actor != "user":
                waiting.recipient = actor
            waiting = None
        if isinstance(event, Message) and id(event) in wanted:
            waiting = event


def mark_unrouted(events: Sequence[_AnyEvent]) -> None:
    """A handoff is taken up if its target acts before another agent hands off to it. A person may answer later."""
    waiting: dict[str, list[Message]] = {}
    dropped: list[Message] = []
    for event in events:
        waiting.pop(fold(event.name if isinstance(event, Step) else _actor(event) or ""), None)
        if isinstance(event, Message) and event.handoff and not event.fault:
            target = fold(event.recipient or "")
            if target in _PEOPLE or is_proxy_name(target):
                continue
            if target in waiting and waiting[target][-1].sender != event.sender:
                dropped += waiting.pop(target)
            waiting.setdefault(target, []).append(event)
    for message in (*dropped, *(each for messages in waiting.values() for each in messages)):
        message.fault = "unrouted"
