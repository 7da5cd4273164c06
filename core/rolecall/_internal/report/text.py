"""Users' text, made safe to show."""

import os
import re

from rolecall._internal.secrets.printing import hide

# What moves the cursor, reorders a line or is forbidden in XML. Newlines and tabs stay.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


# GitHub Actions takes a line that starts with `::`, or has `##[` anywhere, for a command.
_WORKFLOW_COMMAND = re.compile(r"(?<!\S):(?=:)|#(?=#\[)")


def is_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def visible(text: str) -> str:
    """All that is printed of users' text passes through here, so this also hides the secrets in it."""
    return escaped(hide(text))


def escaped(text: str) -> str:
    text = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    if ("::" in text or "##[" in text) and is_github_actions():
        return _WORKFLOW_COMMAND.sub(lambda found: f"\\x{ord(found[0]):x}", text)
    return text


def one_line(text: str) -> str:
    """So that nobody's words can pass for a line of the report."""
    return " ".join(visible(text).split())


def plural(count: int, noun: str) -> str:
    if count != 1:
        noun += "es" if noun.endswith("sh") else "s"
    return f"{count:,} {noun}"
