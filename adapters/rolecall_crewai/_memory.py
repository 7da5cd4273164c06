"""The model calls that memory and knowledge make. They are not an agent's turns, and a script need not list them."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rolecall.backends._exchange import Caller
from rolecall.capture._patches import Outcome, Patches
from rolecall.capture._scope import Scope
from rolecall_crewai import _private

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
    stock: Callable[[str], str], outer: Scope, outcome: Outcome, *args: Any, **kwargs: Any
) -> Iterator[None]:
    text = next((each for each in (*args, *kwargs.values()) if isinstance(each, str)), "")
    with outer.but(Caller("system", stock=stock(text))).entered():
        yield
