"""The roles of a contract's blueprint: their names, models and tools."""

from typing import Any

from rolecall._internal.backends.script_model import ReplySpec
from rolecall._internal.contract.contract import Contract
from rolecall._internal.names import fold, is_glob, is_model
from rolecall._internal.scaffold.blueprint import RESERVED, Role, Tool
from rolecall._internal.scaffold.code import identifier

_ANNOTATIONS = {bool: "bool", int: "float", float: "float", str: "str"}
_OPENAI_MODELS = (
    "gpt-4.1-mini",
    "gpt-4.1",
    "gpt-4.1-nano",
    "gpt-4o-mini",
    "gpt-4o",
    "gpt-5-mini",
    "gpt-5",
    "o4-mini",
    "o3",
)
_OTHER_MODELS = ("claude-sonnet-4-5", "claude-haiku-4-5", "claude-opus-4-1", "gemini-2.5-flash", "gemini-2.5-pro")


def is_of_openai(model: str) -> bool:
    return model in _OPENAI_MODELS


def roles_of(contract: Contract, spoken: dict[str, list[ReplySpec]], notes: list[str]) -> dict[str, Role]:
    """`spoken` has each role that has a turn, with its replies in the script."""
    role_names, taken = contract._role_names, set(RESERVED)
    names = {name: identifier(name, taken) for name in spoken}
    calls = [pair for own in spoken.values() for reply in own for call in reply.call or () for pair in call.items()]
    roles = {}
    for name, own in spoken.items():
        entry = (contract._spec.roles or {}).get(name)
        called = [tool for reply in own for call in reply.call or () for tool in call]
        listed = [tool for tool in [*(entry.tools if entry else ()), *called] if not is_glob(tool)]
        targets = [*((entry and entry.hands_off_to) or ()), *(reply.handoff for reply in own if reply.handoff)]
        roles[name] = Role(
            name,
            names[name],
            _model((entry and entry.models) or ["*"], name, notes),
            [f"You are the {name}. Do your part of the task, and no more."],
            list({fold(tool): _tool(tool, calls) for tool in listed}.values()),
            hands_off_to=[
                names[other]
                for other in names
                if other != name and any(role_names.means(each, other) for each in targets)
            ],
        )
    return roles


def _model(globs: list[str], role: str, notes: list[str]) -> str:
    """One that exists, and by preference one that the OpenAI client reaches as it is."""
    known = (model for model in (*_OPENAI_MODELS, *_OTHER_MODELS) if any(is_model(glob, model) for glob in globs))
    model = next(known, None) or next((glob for glob in globs if not is_glob(glob)), None)
    if model is None:
        model = globs[0].replace("*", "model").replace("?", "x")
        notes.append(f"no model that Rolecall knows fits {globs[0]}, so put a real one in the place of {model}")
    elif model not in _OPENAI_MODELS:
        notes.append(f"{role} asks {model} through OpenAI's client; set OPENAI_BASE_URL, or use its provider's client")
    return model


def _tool(name: str, calls: list[tuple[str, Any]]) -> Tool:
    given = [arguments for tool, arguments in calls if fold(tool) == fold(name) and isinstance(arguments, dict)]
    parameters = {}
    for key, value in (pair for arguments in given for pair in arguments.items()):
        if identifier(key, set()) == key.lower():
            kind = next((text for kind, text in _ANNOTATIONS.items() if isinstance(value, kind)), "Any")
            parameters[key] = kind if all(key in arguments for arguments in given) else f"{kind} | None = None"
    return Tool(identifier(name, set()), dict(sorted(parameters.items(), key=lambda pair: "=" in pair[1])))
