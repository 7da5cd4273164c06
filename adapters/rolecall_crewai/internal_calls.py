"""The model calls that CrewAI makes for itself. They are no agent's turns."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rolecall._internal.kit import Caller, Original, Scope, crewai_data

# A function of memory or knowledge -> from the text that it is about, the answer that changes nothing
_DEFAULT_REPLIES: dict[str, Callable[[str], str]] = {
    "_get_knowledge_search_query": lambda prompt: prompt,
    "evaluate": lambda output: json.dumps({"suggestions": [], "quality": 5, "entities": []}),
    "extract_memories_from_content": lambda content: json.dumps({"memories": [content]}),
    "analyze_query": lambda query: json.dumps({"recall_queries": [query]}),
    "analyze_for_save": lambda content: json.dumps({"suggested_scope": "/"}),
    "analyze_for_consolidation": lambda content: "{}",
}


async def memory_request(outer: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    """Memory or knowledge asks a model. It has a default reply, so a script need not list it."""
    text = next((each for each in (*args, *kwargs.values()) if isinstance(each, str)), "")
    reply = _DEFAULT_REPLIES[original.function.__name__](text)
    return await original(outer.child(caller=Caller("system", default_reply=reply), framework_internal=True))


async def convert(outer: Scope, original: Original, converter: Any, *args: Any, **kwargs: Any) -> Any:
    """CrewAI asks the agent's model to repair an answer that does not parse."""
    if outer.caller.default_reply is not None:
        return await original()
    role = crewai_data.role(converter.agent.role) if getattr(converter, "agent", None) else outer.role
    caller = Caller("system", stand_ins=("system", role), output_type=converter.model)
    with suppress(ValueError):  # some versions ask even about one that does, which a script need not repeat
        converter.model.model_validate_json(converter.text)
        caller.default_reply = converter.text
    return await original(outer.child(caller=caller))


async def built_in_agent(outer: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    """Those that plan, or judge a guardrail, are no members of the team."""
    return await original(outer.child(caller=Caller("system", takes_default=False), framework_internal=True))


async def sort_feedback(outer: Scope, original: Original, *args: Any, **kwargs: Any) -> Any:
    """A model sorts a person's feedback into an outcome."""
    return await original(outer.child(caller=Caller("system")))
