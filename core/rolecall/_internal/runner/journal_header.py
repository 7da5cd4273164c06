"""A job as the first entry of its journal. This is a stored format: add keys, and never change one."""

from pathlib import Path
from typing import Any

from rolecall._internal.backends.script_file import load_script
from rolecall._internal.backends.script_model import as_written
from rolecall._internal.contract.contract import Contract
from rolecall._internal.document import Document
from rolecall._internal.runner.job import Access, App, Checking, Job, Owners, Replies
from rolecall._internal.yaml_files import Code, Number, scalar


def header_of(job: Job) -> dict[str, Any]:
    app, replies, checking, owners = job.app, job.replies, job.checking, job.owners
    return {
        "app": app.target,
        "is_module": app.is_module,
        "arguments": app.arguments,
        "input": app.inputs[0] if app.inputs else None,
        "later_inputs": app.inputs[1:],
        "second_session": app.second_session,
        "folder": app.folder,
        "failed_with": app.failures[0] if app.failures else None,
        "later_failures": app.failures[1:],
        "script": replies.script and as_written(replies.script),
        "replay": replies.replay,
        "live": replies.live,
        "record": replies.record,
        "replay_tools": replies.replay_tools,
        "mask": replies.mask,
        "contract": checking.contract and _saved_contract(checking.contract),
        "guard": checking.guard,
        "whole": checking.whole,
        "prompts": checking.prompts,
        "redact": checking.redact,
        "task_id": owners.task_id,
        "tenant": owners.tenant,
        "actor": owners.actor,
        "trace_id": owners.trace_id,
        "thread": owners.thread,
        "allow_network": job.access.allow_network,
        "timeout": job.timeout,
    }


def job_in(header: dict[str, Any]) -> Job:
    """A key that an earlier release did not write has its default."""
    get = header.get
    inputs = () if get("input") is None else (header["input"], *get("later_inputs", ()))
    app = App(
        header["app"],
        get("is_module", False),
        tuple(get("arguments", ())),
        inputs,
        get("second_session"),
        get("folder"),
        () if get("failed_with") is None else (header["failed_with"], *get("later_failures", ())),
    )
    script = None if get("script") is None else load_script(header["script"])
    replies = Replies(
        script, get("replay"), get("live", False), get("record"), get("replay_tools", False), tuple(get("mask", ()))
    )
    contract = _loaded_contract(header["contract"]) if get("contract") else None
    checking = Checking(
        contract, get("guard", False), get("whole", False), get("prompts", False), tuple(get("redact", ()))
    )
    owners = Owners(get("task_id"), get("tenant"), get("actor"), get("trace_id"), get("thread"))
    return Job(app, replies, checking, owners, Access(get("allow_network", False)), timeout=get("timeout"))


def _saved_contract(contract: Contract) -> dict[str, Any]:
    document = contract._document
    return {"data": _with_spellings(document.data), "source": document.source, "folder": str(document.folder)}


def _loaded_contract(saved: dict[str, Any]) -> Contract:
    return Contract(Document(_with_numbers(saved["data"]), saved["source"], Path(saved["folder"])))


def _with_spellings(value: Any) -> Any:
    """As JSON data that keeps how each number was written: `contains: 40.00` is not `40.0`."""
    if isinstance(value, Number | Code):
        return {"$number": value.text}
    if isinstance(value, dict):
        return {key: _with_spellings(item) for key, item in value.items()}
    return [_with_spellings(item) for item in value] if isinstance(value, list) else value


def _with_numbers(value: Any) -> Any:
    """Undoes `_with_spellings`."""
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$number" in value:
        return scalar(value["$number"])
    return {key: _with_numbers(item) for key, item in value.items()}
