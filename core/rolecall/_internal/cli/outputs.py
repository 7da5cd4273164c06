"""The options that write files: none destroys one, and no report outlives a command that failed to renew it."""

import itertools
import os
import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any

import click

from rolecall._internal.analysis.sources import places
from rolecall._internal.cli.common import complain
from rolecall._internal.cli.defaults import ConfiguredCommand
from rolecall._internal.contract.contract import Contract
from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.files import (
    BASELINE,
    JUNIT,
    PAGE,
    RECORDING,
    SARIF,
    Kind,
    StrPath,
    check_store_file,
    check_writable,
    identity,
    is_stream,
)
from rolecall._internal.readers.stream import MAX_BYTES, as_run
from rolecall._internal.store.address import is_url

_RUN_START = b'{"format":1,"id":'
_PATTERNS = "rolecall.redact"  # a key of the context's `meta`


def _holds_runs(path: StrPath) -> bool:
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES)
    if len(data) == MAX_BYTES:
        return data.startswith(_RUN_START)
    lines = [line for line in data.splitlines() if line.strip()]
    return bool(lines and all(line.startswith(_RUN_START) or as_run(line) for line in lines)) or bool(as_run(data))


RUNS = Kind("a file of saved Runs", _holds_runs)
_REPORTS = {"html": PAGE, "junit": JUNIT, "sarif": SARIF}
_KINDS = {"out": RUNS, "record": RECORDING, "baseline": BASELINE, **_REPORTS}


def check_outputs(inputs: Callable[[], Iterable[str | None]], store: str | None = None, **outputs: str | None) -> None:
    """Each output has its option's name. `inputs` is called only if there is one, since it may walk large folders."""
    database = _file_of(store) if store else None
    own_files = [database + suffix for suffix in ("", "-wal", "-shm", "-journal")] if database else []
    options: dict[Hashable, str] = {identity(file): "store" for file in own_files}
    for option, path in outputs.items():
        if not path:
            continue
        other = options.setdefault(identity(path), option)
        if other != option and not is_stream(path):
            raise RolecallError(f"{path}: --{other} and --{option} both use it, and it would be overwritten")
        check_writable(path, inputs(), _KINDS[option])
    if database:
        check_store_file(database)


def files_at(paths: Iterable[str]) -> list[str | None]:
    """What is read for these files, folders, globs and stores."""
    return [_file_of(place) for place in places(paths) if isinstance(place, str)]


def _file_of(address: str) -> str | None:
    """Of a path or a store's URL."""
    if sqlite := re.fullmatch(r"sqlite(?:\+\w+)?:///([^?]*).*", address):
        return sqlite[1]
    return None if is_url(address) else address


def load_contract(path: str) -> Contract:
    """What it redacts also stays out of the report of a failure."""
    contract = Contract.load(path)
    click.get_current_context().meta[_PATTERNS] = contract._spec.redact
    return contract


class ReportingCommand(ConfiguredCommand):
    """A command that writes reports. If it fails, a report of that failure takes the place of the last one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except (click.UsageError, RolecallError) as error:
            lenient = click.Context(
                self, ctx.parent, ctx.info_name, resilient_parsing=True, ignore_unknown_options=True
            )
            super().parse_args(lenient, args)
            _report_failure(lenient, _reports(lenient), error)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        reports = _reports(ctx)
        # Before the work, since a process that is killed writes nothing more.
        for option, path in reports.items():
            if _is_report(option, path):
                with suppress(RolecallError):
                    _write_failure(ctx, option, path, "has not finished: it is still running, or it was killed")
        before = {option: _stamp(path) for option, path in reports.items()}
        out = ctx.params.get("out") or ""
        saved = _stamp(out) if os.path.isfile(out) and not is_stream(out) else None
        try:
            return super().invoke(ctx)
        except (Exception, KeyboardInterrupt) as error:
            _report_failure(ctx, {key: path for key, path in reports.items() if _stamp(path) == before[key]}, error)
            if saved and saved == _stamp(out):
                complain(f"{out}: not renewed; what it holds is from before")
            raise


def _reports(ctx: click.Context) -> dict[str, str]:
    """A stream holds no earlier report."""
    given = {option: ctx.params.get(option) for option in _REPORTS}
    return {option: path for option, path in given.items() if isinstance(path, str) and path and not is_stream(path)}


def _stamp(path: str) -> tuple[int, int] | None:
    """It changes when the file is written."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _is_report(option: str, path: str) -> bool:
    try:
        return _REPORTS[option].fits(path)
    except OSError:
        return False


def _report_failure(ctx: click.Context, reports: dict[str, str], error: BaseException) -> None:
    if isinstance(error, click.ClickException):
        cause = error.format_message()
    else:
        cause = "interrupted" if isinstance(error, KeyboardInterrupt | click.Abort) else describe(error)
    for option, path in reports.items():
        is_report = _is_report(option, path)
        if not is_report and (os.path.exists(path) or _is_named_twice(ctx, option, path)):
            continue
        try:
            _write_failure(ctx, option, path, f"failed: {cause}")
        except RolecallError:
            if is_report:
                _empty(path)


def _is_named_twice(ctx: click.Context, option: str, path: str) -> bool:
    others = (value for name, value in ctx.params.items() if name != option)
    words = itertools.chain.from_iterable(value if isinstance(value, tuple) else [value] for value in others)
    return any(identity(_file_of(word) or word) == identity(path) for word in words if isinstance(word, str))


def _empty(path: str) -> None:
    """Truncating needs no room on the disk, and no right to write in the folder."""
    try:
        os.truncate(path, 0)
    except OSError as error:
        complain(f"{path}: is still the report of an earlier command: {error.strerror}")


def _write_failure(ctx: click.Context, option: str, path: str, what: str) -> None:
    from rolecall._internal.report import junit, sarif
    from rolecall._internal.report.html import page
    from rolecall.redact import _Redactor

    given = ctx.params.get("redact")
    try:
        redactor = _Redactor([*ctx.meta.get(_PATTERNS, ()), *(given if isinstance(given, tuple) else ())])
    except RolecallError:
        redactor, what = _Redactor(()), "failed: a pattern of --redact is not valid"
    command = ctx.command_path.replace(ctx.find_root().command_path, "rolecall", 1)
    write = {"html": page.write_failure, "junit": junit.write_failure, "sarif": sarif.write_failure}[option]
    write(path, command, f"The report was not renewed, since `{command}` {what}", redactor)
