"""The `rolecall` fixture. pytest loads this at every start, so it imports the rest only when a test asks."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from rolecall._internal.runtime.recorder import Recorder

__all__ = ["rolecall"]

_UNREPORTED = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "call the real provider, and write each test's `replay` file again"
    parser.getgroup("rolecall").addoption("--rolecall-record", action="store_true", help=help)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """After a test that has passed. It may have caught an exception from the block, with `pytest.raises`."""
    if failures := item.stash.get(_UNREPORTED, None):
        pytest.fail("\n\n".join(failures), pytrace=False)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Not through `warnings`, which `-W error` would turn into failures."""
    lines = [
        f"{report.nodeid}: {line}"
        for report in terminalreporter.stats.get("passed", ())
        for _, text in report.get_sections("Captured rolecall")
        for line in text.splitlines()
    ]
    if lines:
        terminalreporter.write_sep("=", "rolecall warnings", yellow=True)
        terminalreporter.write_line("\n".join(lines))


@pytest.fixture
def rolecall(request: pytest.FixtureRequest) -> Callable[..., AbstractContextManager[Recorder]]:
    """`rolecall.capture`, and the test fails on findings. A relative path is looked for beside the test first."""
    from click import unstyle

    from rolecall import Blocked, Contract, RolecallError, capture
    from rolecall._internal.report.terminal import report
    from rolecall._internal.report.text import one_line

    def locate(path: Any, new: bool) -> Any:
        if not isinstance(path, str | os.PathLike):
            return path
        beside = request.path.parent / path
        return beside if beside.exists() or (new and not os.path.exists(path)) else path

    @contextmanager
    def judged(**options: Any) -> Iterator[Recorder]:
        __tracebackhide__ = True
        for key in {"contract", "script", "replay", "record"} & options.keys():
            options[key] = locate(options[key], new=key in ("replay", "record"))
        if options.get("replay") and request.config.getoption("rolecall_record"):
            options |= {"live": True, "record": options["replay"], "replay": None, "replay_tools": False}
        warnings = ["no contract was given, so only the basics were checked"] * (options.get("contract") is None)
        recorder, problem = None, None
        ended: BaseException | None = None
        try:
            contract = options["contract"] = Contract.load(options.get("contract") or {})
            with capture(**options) as recorder:
                try:
                    yield recorder
                except SystemExit as error:  # a test may expect it, and the Run is judged all the same
                    ended = error
        except RolecallError as error:
            problem = error
        except Exception as error:
            if recorder is None:
                raise
            ended = error
        verdicts = [(run, contract._verdict(run)) for run in recorder.runs] if recorder else []
        failures = [unstyle(report(run, verdict, contract)) for run, verdict in verdicts if not verdict.passed]
        failures += [verdict.error for _, verdict in verdicts if verdict.error]
        if problem and not (failures and isinstance(problem, Blocked)):
            failures.append(str(problem))
        if not (verdicts or failures or isinstance(ended, Exception)):
            failures.append("no team ran inside the `with rolecall(...)` block")
        warnings += [warning for _, verdict in verdicts if verdict.passed for warning in verdict.warnings]
        if warnings := warnings + (recorder.warnings if recorder else []):
            request.node.add_report_section("call", "rolecall", "\n".join(map(one_line, warnings)))
        if failures and isinstance(ended, Exception):  # it says more, unless the test catches it
            request.node.stash.setdefault(_UNREPORTED, []).extend(failures)
        elif failures:
            pytest.fail("\n\n".join(failures), pytrace=False)
        if ended:
            raise ended

    return judged
