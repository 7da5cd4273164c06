"""Regular expressions for users' text: their own, in linear time, and ours for what varies from run to run.

Masks and `redact` patterns are plain RE2: recordings rely on it.
"""

import re
from typing import Any

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]|Z|[+-]\d\d:?\d\d)?"
_IDS_AND_TIMES = rf"""(?x:(\[redacted-[\w-]+\])|(?<![0-9A-Za-z])(?:
    [0-9A-Fa-f]{{8}}(?:-[0-9A-Fa-f]{{4}}){{3}}-[0-9A-Fa-f]{{12}}  # a UUID
    | (?-x:{_WEEKDAY}\d{{4}}[-/]\d\d[-/]\d\d(?:[T ]{_CLOCK})?)
    | (?-x:{_WEEKDAY}(?:\d\d?[./]\d\d?[./]|\d\d? {_MONTH} |{_MONTH}  ?\d\d?,? (?:{_CLOCK} )?)\d{{4}})
    | (?-x:{_CLOCK})
    | \d{{8}}[-_T]?\d{{6}}Z?  # a time in a file's name
    | \d+\.\d{{5,}}  # seconds, with more digits than an amount has
    | (?!\d{{1,6}}0{{4,}}\b)(?:0x)?(?:[0-9a-f]{{8,}}|[0-9A-F]{{8,}})  # a hash, an address, a serial number
    | (?=[A-Za-z]*\d)[0-9A-Za-z]{{20,}}  # a provider's id, a ULID
)(?![0-9A-Za-z]))"""


def without_ids_and_times(text: str, stand_in: str = "#") -> str:
    """The text as it is in every run of one app. Amounts stay, and so do the tags of redacted values."""
    return re.sub(_IDS_AND_TIMES, lambda found: found[1] or stand_in, text)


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
