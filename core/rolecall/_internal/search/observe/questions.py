"""Reads from a model request what may be answered to it."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.providers.api import Request
from rolecall._internal.providers.exchange import DELEGATES
from rolecall._internal.runtime.team_map import Member
from rolecall._internal.samples import schema_of, value_for, with_value
from rolecall._internal.search.engine.plan import Reply
from rolecall._internal.search.lexicon import FINISHING_NAME
from rolecall._internal.search.observe.marks import NUMBER, SAMPLE, without_samples
from rolecall._internal.search.observe.prompts import shape_in
from rolecall._internal.search.observe.trace import Question, RecordedReply

_MOST_PROMPT = 40_000


def declared_shape(request: Request, unasked: Collection[str]) -> dict[str, Any] | None:
    """The JSON Schema that a request or its framework has for the answer."""
    shape, forced = request._shape, [tool for tool in request._forced_tools if tool not in unasked]
    if not shape and forced:  # libraries put the tool for the output last
        shape = request._offered.get(next(filter(FINISHING_NAME.search, forced[::-1]), forced[-1]))
    if not shape and request._caller.output_type:
        shape = schema_of(request._caller.output_type)
    return shape if isinstance(shape, dict) and shape else None


def made_up(shape: Any) -> Any:
    """An object that may have any keys gets one, so that we can tell which others the app looks for in it."""
    data = value_for(shape, lambda path: SAMPLE, NUMBER, whole=True)
    if "properties" in shape:
        return data
    if data == {}:
        return {"text": SAMPLE}
    return with_value(data, (0, "text"), SAMPLE) if isinstance(data, list) and data[:1] == [{}] else data


def question_in(
    request: Request, role: str, shape: Any, member: Member, earlier: Sequence[RecordedReply], unasked: Collection[str]
) -> Question:
    spoken = {each.reply.text for each in earlier if each.reply.kind == "say"}
    text = "\n".join(line for line in request.text[:_MOST_PROMPT].splitlines() if line not in spoken)
    asks_for_json = re.search(r"'json_object'|'application/json'|'format': 'json'", repr(_options(request)))
    question = Question(
        without_samples(text), request._instructions[:_MOST_PROMPT], request._task[:_MOST_PROMPT], shape
    )
    question.is_enforced = bool(request._shape or request._forced_tools or asks_for_json)
    # ReAct's instructions have examples of tools' arguments, which are no shape for the answer.
    if not shape and "Action Input:" not in request.text:
        question.shape = shape_in(text) or ({"type": "object"} if asks_for_json else None)
    question.offers_search = bool(re.search(r"'type': '(web|file)_search", repr(request.body.get("tools"))))
    question.peers = request._peers
    question.choices = request._peers if role == "system" else []
    offered = request._caller.tools | request._offered
    question.tools = {tool: schema for tool, schema in offered.items() if tool not in unasked}
    question.actions = _actions(request, question.tools, member, shape)
    return question


def _actions(request: Request, tools: dict[str, Any], member: Member, shape: Any) -> list[Reply]:
    handoffs = {peer: tool for peer, tool in request._handoffs.items() if tool in tools}
    handoffs = {
        peer: tool
        for peer, tool in handoffs.items()
        if peer in (*member.hands_off_to, *request._caller.handoff_tools) or not (tools[tool] or {}).get("required")
    }
    peers = [*member.hands_off_to, *(each for each in handoffs if fold(each) not in map(fold, member.hands_off_to))]
    actions = [Reply.of(handoff=peer, say=SAMPLE) for peer in peers]
    for tool, schema in tools.items():
        is_handoff = tool in handoffs.values() or (member.hands_off_to and fold(tool).startswith(DELEGATES))
        if tool in request._caller.answer_tools:
            if schema and schema is not shape:
                actions.append(Reply.of(json=made_up(schema)))
        elif not is_handoff and (schema is not shape or not schema):
            arguments = value_for(schema or member.tools.get(tool) or {"type": "object"}, lambda _: SAMPLE)
            actions.append(Reply.of(call=[{tool: arguments}]))
    return actions


def _options(request: Request) -> dict[str, Any]:
    keys = ("response_format", "text", "format", "generationConfig")
    return {key: request.body[key] for key in keys if key in request.body}
