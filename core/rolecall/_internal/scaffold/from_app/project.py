"""The contract and the script of a port from an app, and the TODOs for what `compare` has found in it."""

import io
import re
import tokenize
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.analysis.infer import render
from rolecall._internal.names import fold
from rolecall._internal.scaffold.blueprint import Blueprint
from rolecall._internal.scaffold.draft import DRAFT_HEADING, draft
from rolecall._internal.scaffold.good_tries import script_try
from rolecall._internal.scaffold.tool_source import without_secrets
from rolecall._internal.search.audit import Audit
from rolecall._internal.search.compare.difference import Difference
from rolecall._internal.search.compare.pairs import Sides
from rolecall._internal.search.describe.survey import Survey
from rolecall._internal.search.engine.scripts import script_for_both
from rolecall._internal.search.observe.marks import MARK, without_samples

_LONGEST_WORD = 24  # A reply that is no longer without its made-up text is only a word that the app looks for.


def contract_and_script(old: Survey, sides: Sides | None) -> dict[str, str]:
    """The script is a good run of the old app. The contract is drafted from the port, if that could be run."""
    ported = sides.surveys[1] if sides else old
    contract = draft(_as_audit(ported))
    if "completed" in contract["stop"]:  # the tries have made the gates reject, which no good run does
        contract["stop"] = [reason for reason in contract["stop"] if reason != "rejected"]
    shown = script_try(_as_audit(old))
    script = script_for_both(shown, shown)
    script["replies"] = {role: _readable(said, role) for role, said in script["replies"].items()}
    if sides:
        own = {sides.role_names.resolve(name): name for name in ported.corpus.roles}
        script["replies"] = {
            own.get(sides.role_names.resolve(name), name): said for name, said in script["replies"].items()
        }
    return {
        "contract.yaml": render(contract, DRAFT_HEADING, {}),
        "script.yaml": "# Write what your model would say. The tools below do not execute.\n" + yaml_files.dump(script),
    }


def _as_audit(found: Survey) -> Audit:
    return Audit([], found.coverage, [], found.corpus, [], found.is_complete)


def _readable(value: Any, role: str) -> Any:
    """Without marks. A slice's replies are then its own again."""
    if isinstance(value, dict):
        return {key: _readable(item, role) for key, item in value.items()}
    if isinstance(value, list):
        return [_readable(item, role) for item in value]
    if not (isinstance(value, str) and MARK.search(value)):
        return value
    if len(own := without_samples(value, "\0")) > _LONGEST_WORD:
        return without_secrets(re.sub(" ?\0", "", own))
    return without_samples(value, f"Some words of {role}'s.")


def add_todos(plan: Blueprint, differences: list[Difference]) -> None:
    for each in differences:
        own = next((stage for stage in plan.stages if fold(stage.role.name) == fold(each.role)), None)
        (own.todos if own else plan.todos).append(f"{each.kind} differs: {without_secrets(each.message)}")


def todos_in(code: str) -> list[str]:
    """A template may add one of its own. The further lines of each are indented."""
    todos: list[str] = []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT and token.string.startswith("# TODO: "):
            todos.append(token.string.removeprefix("# TODO: "))
        elif token.type == tokenize.COMMENT and token.string.startswith("#   ") and todos:
            todos[-1] += " " + token.string.lstrip("# ")
    return todos
