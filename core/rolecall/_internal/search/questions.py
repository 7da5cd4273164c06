"""Reads from a model request what may be answered to it."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from rolecall._internal.names import fold
from rolecall._internal.providers.api import Request
from rolecall._internal.providers.exchange import DELEGATES
from rolecall._internal.runtime.team_map import Member, TeamMap
from rolecall._internal.samples import leaves, schema_of, value_for, with_value
from rolecall._internal.search.marks import NUMBER, marked_text, without_marks
from rolecall._internal.search.plan import Asker, Move
from rolecall._internal.search.prompts import shape_in
from rolecall._internal.search.trail import Question, Said

_FINISHES = re.compile("done|finish|final|complete|answer|respon", re.I)
_MOST_PROMPT = 40_000


def declared_shape(request: Request, unasked: Collection[str]) -> dict[str, Any] | None:
    """The JSON Schema that a request or its framework has for the answer."""
    shape, forced = request._shape, [tool for tool in request._forced_tools if tool not in unasked]
    if not shape and forced:  # libraries put the tool for the output last
        shape = request._offered.get(next((each for each in forced[::-1] if _FINISHES.search(each)), forced[-1]))
    if not shape and request._caller.output_type:
        shape = schema_of(request._caller.output_type)
    return shape if isinstance(shape, dict) and shape else None


def made_up(asker: Asker, shape: Any) -> Any:
    """An object that may have any keys gets one, so that we can tell which others the app looks for in it."""
    data = value_for(shape, lambda path: marked_text(asker, path), NUMBER, whole=True)
    for path in [(), *([(0,)] if isinstance(data, list) and data else [])]:
        is_open = (data[0] if path else data) == {} and "properties" not in shape
        data = with_value(data, (*path, "text"), marked_text(asker, (*path, "text"))) if is_open else data
    return data


def question_in(
    request: Request, asker: Asker, shape: Any, team: TeamMap | None, said: Sequence[Said], unasked: Collection[str]
) -> Question:
    member = (team and team.members.get(asker.name)) or Member()
    spoken = {value for each in said for _, value in leaves(each.move.data) if each.move.kind == "say"}
    lines = [line for line in request.text[:_MOST_PROMPT].splitlines() if line not in spoken]
    asks_for_json = re.search(r"'json_object'|'application/json'|'format': 'json'", repr(_options(request)))
    question = Question(without_marks("\n".join(lines)), shape)
    question.is_enforced = bool(request._shape or request._forced_tools or asks_for_json)
    # ReAct's instructions have examples of tools' arguments, which are no shape for the answer.
    if not shape and "Action Input:" not in request.text:
        question.shape = shape_in("\n".join(lines)) or ({"type": "object"} if asks_for_json else None)
    if asker.name == "system":
        question.choices = request._peers
    tools = {tool: schema for tool, schema in (request._caller.tools | request._offered).items() if tool not in unasked}
    handoffs = {peer: tool for peer, tool in request._handoffs.items() if tool in tools}
    handoffs = {peer: tool for peer, tool in handoffs.items() if not (tools[tool] or {}).get("required")}
    peers = [*member.hands_off_to, *(each for each in handoffs if fold(each) not in map(fold, member.hands_off_to))]
    question.actions = [Move("handoff", peer) for peer in peers]
    for tool, schema in tools.items():
        is_handoff = tool in handoffs.values() or (member.hands_off_to and fold(tool).startswith(DELEGATES))
        if not is_handoff and (schema is not shape or not schema):
            arguments = value_for(schema or member.tools.get(tool) or {"type": "object"}, lambda _: marked_text(asker))
            question.actions.append(Move.of({tool: arguments}, "call"))
    return question


def _options(request: Request) -> dict[str, Any]:
    keys = ("response_format", "text", "format", "generationConfig")
    return {key: request.body[key] for key in keys if key in request.body}
