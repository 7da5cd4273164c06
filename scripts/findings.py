"""Writes `docs/findings.md` from the checks: `python scripts/findings.py`."""

import inspect
from pathlib import Path
from textwrap import dedent

from rolecall._internal.search.checks import Check, all_checks

HEAD = """# The findings of `audit`

Each section is made from one file in `core/rolecall/_internal/search/checks`, by `scripts/findings.py`. The most
harmful come first. In the examples, `ask(role, instructions, *texts)` runs one agent, and returns its reply.
"""


def entry(check: type[Check]) -> str:
    parts = [f"## {check.code}", inspect.getdoc(check) or "", f"```py\n{dedent(check.example).strip()}\n```"]
    parts.append(f"**Fix:** {check.fix}")
    if check.forbidden_by:
        parts.append(f"A contract forbids such a run with `{check.forbidden_by}`.")
    return "\n\n".join(parts) + "\n"


def row(check: type[Check]) -> str:
    return f"| [`{check.code}`](#{check.code}) | {inspect.getdoc(inspect.getmodule(check))} |\n"


TABLE = "| Code | In short |\n| --- | --- |\n" + "".join(map(row, all_checks().values()))
PAGE = "\n".join([HEAD, TABLE, *map(entry, all_checks().values())])

if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs/findings.md").write_text(PAGE, encoding="utf-8")
