"""Whether a function that has a tool's name can be that tool.

To take the wrong function lets the real one execute unguarded, while to miss the right one only makes the guard stop
the Run instead of refusing the call. So a function that could take the arguments only by position is not the tool.
"""

import inspect
from types import CodeType
from typing import Any

from rolecall._internal.intercept.functions import without_hook

_NAMES_FOR_ALL = {"args", "arguments", "input", "inputs", "tool_input", "params", "parameters", "payload", "kwargs"}


def can_take(code: CodeType, schema: Any) -> bool:
    """By their names, or all as one. Any function can, if the schema names no arguments."""
    offered = schema.get("properties") if isinstance(schema, dict) else None
    if not (offered and isinstance(offered, dict)) or code.co_flags & inspect.CO_VARKEYWORDS:
        return True
    code = without_hook(code)
    parameters = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self", "cls"}
    required = schema["required"] if isinstance(schema.get("required"), list) else ()
    if parameters & offered.keys():
        return all(name in parameters for name in offered if name in required)
    reads_one = any(name in code.co_consts or name in code.co_names for name in offered)
    return bool(parameters & _NAMES_FOR_ALL) or (len(parameters) == 1 and reads_one)
