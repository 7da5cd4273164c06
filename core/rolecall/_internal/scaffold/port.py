"""A native project for a contract: the framework's adapter writes the app, and this the rest."""

import copy
from importlib import import_module
from pathlib import Path
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.backends.script import load_script
from rolecall._internal.backends.script_model import ReplySpec
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.plan import turns
from rolecall._internal.document import MAX_BYTES, Document
from rolecall._internal.files import read_text
from rolecall._internal.kit.adapter import Adapter
from rolecall._internal.kit.blueprint import Blueprint, Role, Stage, Tool, identifier
from rolecall._internal.names import fits, fold, is_glob
from rolecall._internal.scaffold.app_test import app_test
from rolecall._internal.scaffold.first_script import demands, script_for
from rolecall._internal.values import as_text

_ANNOTATIONS = {bool: "bool", int: "float", float: "float", str: "str"}


def project(contract: Contract, script_path: str | None, adapter: Adapter) -> tuple[dict[str, str], list[str]]:
    """The files by name, and what the user should know about them."""
    script = copy.deepcopy(Document.load(script_path, "script").data) if script_path else script_for(contract)
    plan = _blueprint(contract, load_script(script_path or script).replies)
    template = import_module(f"{adapter.package}.template")
    files = {
        "app.py": template.app(plan),
        f"test_{adapter.name.replace('-', '_')}_app.py": app_test("app.py", guard=bool(contract._spec.approvals)),
    }
    if tools := {tool.function: tool for role in plan.roles for tool in role.tools}:
        files["tools.py"] = _tools(list(tools.values()))
        canned = script.setdefault("tools", {})
        canned |= {name: "ok" for name in tools if not any(fits(each, name) for each in canned)}
    if not template.HANDS_OFF:
        _drop_handoffs(script, plan)
    files["script.yaml"] = yaml_files.dump(script)
    return files | _contract_files(contract, plan), plan.notes


def _blueprint(contract: Contract, replies: dict[str, list[ReplySpec]]) -> Blueprint:
    spec, role_names, planned = contract._spec, contract._role_names, turns(contract)
    taken = {"user", "system", "team"}
    names = {name: identifier(name, taken) for name in dict.fromkeys(turn.role for turn in planned)}
    spoken = {
        name: [reply for key, own in replies.items() if role_names.means(key, name) for reply in own] for name in names
    }
    calls = [pair for own in replies.values() for reply in own for call in reply.call or () for pair in call.items()]
    roles = {}
    for name, own in spoken.items():
        entry = (spec.roles or {}).get(name)
        called = [tool for reply in own for call in reply.call or () for tool in call]
        tools = {
            fold(tool): _tool(tool, calls) for tool in [*(entry.tools if entry else ()), *called] if not is_glob(tool)
        }
        targets = [*((entry and entry.hands_off_to) or ()), *(reply.handoff for reply in own if reply.handoff)]
        peers = [
            names[other] for other in names if other != name and any(role_names.means(each, other) for each in targets)
        ]
        model = next(
            (glob.replace("*", "") for glob in (entry and entry.models) or () if glob.strip("*")), "gpt-4.1-mini"
        )
        roles[name] = Role(name, names[name], model.rstrip("-"), list(tools.values()), peers)
    stages, taken = (
        [],
        {"accepted", "request", "turns", "messages", "id", "state", "name", "finish", "copy", "json", "dict", "schema"},
    )
    texts = {name: iter([r.say or as_text(r.data) for r in own if r.say or r.data]) for name, own in spoken.items()}
    for turn in planned:
        wanted = demands(contract, turn)
        phrases, patterns = (
            [each.contains for each in wanted if each.contains],
            [each.matches for each in wanted if each.matches],
        )
        stage_name = identifier(turn.type or turn.role, taken)
        stages.append(
            Stage(roles[turn.role], turn.type, stage_name, phrases, patterns, next(texts[turn.role], "Done."))
        )
    most = spec.budget.turns if spec.budget and spec.budget.turns else len(stages) + 2
    coordinator = next(
        (role for name, role in roles.items() if role_names.resolve("flow") == role_names.resolve(name)), None
    )
    return Blueprint(list(roles.values()), stages, most, spec.outputs.fallback if spec.outputs else None, coordinator)


def _tool(name: str, calls: list[tuple[str, Any]]) -> Tool:
    given = [arguments for tool, arguments in calls if fold(tool) == fold(name) and isinstance(arguments, dict)]
    parameters = {}
    for key, value in (pair for arguments in given for pair in arguments.items()):
        if identifier(key, set()) == key.lower():
            kind = next((text for kind, text in _ANNOTATIONS.items() if isinstance(value, kind)), "Any")
            parameters[key] = kind if all(key in arguments for arguments in given) else f"{kind} | None = None"
    return Tool(identifier(name, set()), dict(sorted(parameters.items(), key=lambda pair: "=" in pair[1])))


def _tools(tools: list[Tool]) -> str:
    text = '"""The tools, to fill in. Until you take one out of `tools` in script.yaml, it is not executed."""\n'
    if any("Any" in kind for tool in tools for kind in tool.parameters.values()):
        text += "\nfrom typing import Any\n"
    for tool in tools:
        parameters = ", ".join(f"{name}: {kind}" for name, kind in tool.parameters.items())
        summary = tool.function.replace("_", " ").strip().capitalize()
        text += f'\n\ndef {tool.function}({parameters}) -> str:\n    """{summary}."""\n    raise NotImplementedError\n'
    return text


def _drop_handoffs(script: dict[str, Any], plan: Blueprint) -> None:
    for own in script.get("replies", {}).values():
        for reply in own if isinstance(own, list) else [own]:
            if isinstance(reply, dict) and "handoff" in reply:
                reply.setdefault("say", f"Over to {reply['handoff']}.")
                del reply["handoff"]
                plan.notes[:] = {
                    *plan.notes,
                    "the app passes the work on itself, so the script's handoffs became plain replies",
                }


def _contract_files(contract: Contract, plan: Blueprint) -> dict[str, str]:
    """The contract as it is, with the files that it names. A name that code cannot hold gets an alias."""
    document = contract._document
    data = copy.deepcopy(document.data)
    for role in plan.roles:
        if not contract._role_names.means(role.name, role.identifier):
            entry = data.setdefault("roles", {})[role.name] = data.get("roles", {}).get(role.name) or {}
            aliases = entry.get("aliases", [])
            entry["aliases"] = [*(aliases if isinstance(aliases, list) else [aliases]), role.identifier]
    files = {"contract.yaml": read_text(document.source, MAX_BYTES) if data == document.data else yaml_files.dump(data)}
    named = [entry.shape for entry in (contract._spec.messages or {}).values()] + [
        rule.python for rule in contract._spec.rules
    ]
    for name in (each.partition(":")[0] for each in named if isinstance(each, str)):
        for path in (Path(name), Path(f"{name}.py")):
            if not path.is_absolute() and (document.folder / path).is_file():
                if ".." in path.parts or str(path) in ("app.py", "tools.py"):
                    plan.notes.append(f"the contract names {path}, which was not copied")
                else:
                    files[str(path)] = read_text(document.folder / path, MAX_BYTES)
    return files
