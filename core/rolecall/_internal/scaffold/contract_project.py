"""A native project for a contract: the app, with tools to fill in, a script and the contract."""

import copy
from pathlib import Path
from typing import Any

from rolecall._internal import yaml_files
from rolecall._internal.backends.script_file import load_script
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.machine import Machine
from rolecall._internal.document import MAX_BYTES, Document
from rolecall._internal.files import read_text
from rolecall._internal.kit.adapter import Adapter
from rolecall._internal.names import fits
from rolecall._internal.runner.reference import machine_for
from rolecall._internal.scaffold.blueprint import Blueprint
from rolecall._internal.scaffold.first_script import script_for
from rolecall._internal.scaffold.from_contract import blueprint_of
from rolecall._internal.scaffold.port import project
from rolecall._internal.scaffold.rendering import render

_WITHOUT_STATE = ("agent-framework", "autogen")  # in their Runs


def contract_project(contract: Contract, script_path: str | None, adapter: Adapter) -> tuple[dict[str, str], list[str]]:
    """The files by name, and what is left to do by hand."""
    if script_path:
        script = copy.deepcopy(Document.load(script_path, "script").data)
    else:
        script = script_for(contract, Machine(contract))
    replies = load_script(script_path or script).replies
    plan = blueprint_of(contract, machine_for(contract, replies), replies)
    files = project(plan, adapter, guard=bool(contract._spec.approvals))
    if tools := {tool.function: tool for role in plan.roles for tool in role.tools}:
        files["tools.py"] = render("tools.py.jinja", adapter.package, tools=list(tools.values()))
        canned = script.setdefault("tools", {})
        canned |= {name: "ok" for name in tools if not any(fits(each, name) for each in canned)}
    if not adapter.ports_handoffs:
        _drop_handoffs(script, plan)
    files["script.yaml"] = yaml_files.dump(script)
    return files | _contract_files(contract, plan, adapter), plan.notes


def _drop_handoffs(script: dict[str, Any], plan: Blueprint) -> None:
    for own in script.get("replies", {}).values():
        for reply in own if isinstance(own, list) else [own]:
            if isinstance(reply, dict) and "handoff" in reply:
                reply.setdefault("say", f"Over to {reply['handoff']}.")
                del reply["handoff"]
                plan.notes.append("the app passes the work on itself, so the script's handoffs became plain replies")


def _restate_acceptance(data: dict[str, Any], plan: Blueprint) -> None:
    """For a Run with no state. The app accepts its work exactly if it stops as `completed`."""
    rules = [rule for rule in data.get("rules") or () if rule.get("state") != {"accepted": True}]
    if len(rules) < len(data.get("rules") or ()):
        data["rules"], data["stop"] = rules, ["completed"]
        plan.notes.append("this framework's Runs have no state, so `stop: [completed]` stands for `accepted: true`")


def _contract_files(contract: Contract, plan: Blueprint, adapter: Adapter) -> dict[str, str]:
    """The contract as it is, with the files that it names. A role gets an alias if code cannot hold its name."""
    document = contract._document
    data = copy.deepcopy(document.data)
    if adapter.name in _WITHOUT_STATE:
        _restate_acceptance(data, plan)
    for role in plan.roles:
        if not contract._role_names.means(role.name, role.identifier):
            entry = data.setdefault("roles", {})[role.name] = data.get("roles", {}).get(role.name) or {}
            aliases = entry.get("aliases", [])
            entry["aliases"] = [*(aliases if isinstance(aliases, list) else [aliases]), role.identifier]
    if saved := [stage.file for stage in plan.stages if stage.file]:
        assert contract._spec.outputs
        data["outputs"]["files"] = list(dict.fromkeys([*contract._spec.outputs.files, *saved]))
    files = {"contract.yaml": read_text(document.source, MAX_BYTES) if data == document.data else yaml_files.dump(data)}
    named: list[Any] = [entry.shape for entry in (contract._spec.messages or {}).values()]
    named += [rule.python for rule in contract._spec.rules]
    for name in (each.partition(":")[0] for each in named if isinstance(each, str)):
        for path in (Path(name), Path(f"{name}.py")):
            if not path.is_absolute() and (document.folder / path).is_file():
                if ".." in path.parts or str(path) in ("app.py", "tools.py"):
                    plan.notes.append(f"the contract names {path}, which was not copied")
                else:
                    files[str(path)] = read_text(document.folder / path, MAX_BYTES)
    return files
