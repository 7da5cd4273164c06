"""Users' regular expressions, in linear time. Masks and `redact` patterns are plain RE2: recordings rely on it."""

from typing import Any


def compile_pattern(pattern: str, most_bytes: int = 8 << 20) -> Any:
    """Raises ValueError, with the cause, for a pattern that RE2 does not accept."""
    import re2

    if "\b" in pattern:
        raise ValueError(r"the pattern has a backspace, which is what \b is in double quotes; use single ones")
    options = re2.Options()
    options.log_errors, options.max_mem = False, most_bytes
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"bad pattern {pattern}: {cause} (the syntax is RE2's)") from None
