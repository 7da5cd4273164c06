"""The model calls that memory and knowledge make. They are not an agent's turns, and a script need not list them."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rolecall._internal.intercept.patches import Outcome, Patches
from rolecall._internal.providers.exchange import Caller
from rolecall._internal.runtime.scope import Scope
from rolecall_crewai import private as _private

# function -> from the text that it is about, the answer that changes nothing
_STOCK: dict[str, Callable[[str], str]] = {
    "_get_knowledge_search_query": lambda prompt: prompt,
    "extract_memories_from_content": lambda content: json.dumps({"memories": [content]}),
    "analyze_query": lambda query: json.dumps({"recall_queries": [query]}),
    "analyze_for_save": lambda content: json.dumps({"suggested_scope": "/"}),
    "analyze_for_consolidation": lambda content: "{}",
}


def install(patches: Patches) -> None:
    for owner, name in _private.MEMORY_CALLS:
        patches.around(owner, name, partial(_housekeeping, _STOCK[name]))


def _housekeeping(
    default_reply: Callable[[str], str], outer: Scope, outcome: Outcome, *args: Any, **kwargs: Any
) -> Iterator[None]:
    text = next((each for each in (*args, *kwargs.values()) if isinstance(each, str)), "")
    with outer.but(Caller("system", default_reply=default_reply(text))).entered():
        yield
