"""The `rolecall` fixture. pytest loads this at every start, so it imports the rest only when a test asks."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from rolecall import Contract, Verdict
    from rolecall._internal.runtime.recorder import Recorder

__all__ = ["rolecall"]

_THREAD_ENDED = (
    "the thread {} ended with an earlier block of this test; put all its turns in one block, or give each block a store"
)
_UNREPORTED = pytest.StashKey[list[str]]()
_COVERAGE = pytest.StashKey[list[Any]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "call the real provider, and write each test's `replay` file again"
    group = parser.getgroup("rolecall")
    group.addoption("--rolecall-record", action="store_true", help=help)
    help = "list the roles, tools, routes and rules that no test exercised"
    group.addoption("--rolecall-coverage", action="store_true", help=help)
    help = "fail if the tests exercised less than this percentage of those"
    group.addoption("--rolecall-fail-under", type=float, metavar="N", help=help)


def _wants_coverage(config: pytest.Config) -> bool:
    return bool(config.getoption("rolecall_coverage")) or config.getoption("rolecall_fail_under") is not None


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_SuiteCoverage(config), "rolecall-suite")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    report = yield
    if call.when == "teardown":  # pytest-xdist carries a report's attributes from its worker
        report.rolecall_coverage = item.stash.get(_COVERAGE, [])
    if "rolecall" in getattr(item, "fixturenames", ()):
        _hide_secrets(report, item)
    return report


def _hide_secrets(report: pytest.TestReport, item: pytest.Item) -> None:
    """A traceback shows values, and the captured output has all that the app printed."""
    from rolecall._internal.secrets.printing import hide
    from rolecall._internal.secrets.variables import read_files

    read_files(item.path.parent)
    report.sections = [(name, hide(text)) for name, text in report.sections]
    if report.failed:
        text = report.longreprtext
        if (hidden := hide(text)) != text:
            report.longrepr = hidden


class _SuiteCoverage:
    """Adds up what each test exercised."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._parts = config, list[Any]()
        self._lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._parts += getattr(report, "rolecall_coverage", ())

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config, least = self._config, self._config.getoption("rolecall_fail_under")
        if (
            hasattr(config, "workerinput")
            or config.getoption("collectonly")
            or not (self._parts or _wants_coverage(config))
        ):
            return
        from click import unstyle

        from rolecall._internal.analysis.coverage import Coverage
        from rolecall._internal.report.coverage import coverage_lines
        from rolecall._internal.report.text import one_line

        coverage = Coverage()
        for parts, nodes in self._parts:
            coverage.merge(parts, nodes)
        self._lines = [one_line(f"{rule} applied to no event in any test") for rule in coverage.missed("rules")]
        if _wants_coverage(config):
            self._lines = [*map(unstyle, coverage_lines(coverage)), f"in all: {int(coverage.percent)}%"]
        if least is not None and coverage.percent < least:
            self._lines.append(f"FAILED: that is under --rolecall-fail-under {least:g}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.write_sep("=", "rolecall coverage")
            terminalreporter.write_line("\n".join(self._lines))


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


def _judge(recorder: Recorder, contract: Contract) -> list[Verdict]:
    """A thread ends with the block, unless it is in a store."""
    session = recorder._session
    if session.store and session.conversation:
        return [live.verdict() for live in session.runs]
    return contract._verdicts(recorder.runs)


def _configured(folder: Path, options: dict[str, Any]) -> dict[str, str]:
    """The contract and the script of `[tool.rolecall]`, where the test gives none."""
    from rolecall._internal.project_settings import ProjectSettings

    settings = ProjectSettings(folder)
    has_replies = options.get("replay") or options.get("live")
    wanted = {"contract"} if has_replies else {"contract", "script"}
    return {key: path for key in wanted - options.keys() if (path := settings.path(key))}


def _locate(path: Any, folder: Path, may_be_new: bool) -> Any:
    """A relative path is looked for in the test's folder first, and a new file goes there."""
    if not isinstance(path, str | os.PathLike):
        return path
    beside = folder / path
    return beside if beside.exists() or (may_be_new and not os.path.exists(path)) else path


def _not_found(expected: Sequence[str], verdicts: Sequence[Verdict]) -> list[str]:
    """Those that are neither a finding's code nor a part of its message."""
    found = [finding for verdict in verdicts for finding in verdict.findings]
    return [text for text in expected if not any(text == each.code or text in each.message for each in found)]


@pytest.fixture
def rolecall(request: pytest.FixtureRequest) -> Callable[..., AbstractContextManager[Recorder]]:
    """`rolecall.capture`, and the test fails on findings. A relative path is looked for beside the test first.

    With `expect`, a finding's code or a part of its message, or a list of those, the test fails unless each is found.
    """
    from click import unstyle

    from rolecall import Blocked, Contract, RolecallError, capture
    from rolecall._internal.analysis.coverage import Coverage
    from rolecall._internal.report.terminal import report
    from rolecall._internal.report.text import one_line
    from rolecall._internal.secrets.variables import read_files

    read_files(request.path.parent)

    threads: set[tuple[Any, Any]] = set()  # of this test's blocks that have no store

    @contextmanager
    def judged(expect: str | Sequence[str] = (), **options: Any) -> Iterator[Recorder]:
        __tracebackhide__ = True
        for key in {"contract", "script", "replay", "record"} & options.keys():
            options[key] = _locate(options[key], request.path.parent, may_be_new=key in ("replay", "record"))
        if options.get("replay") and request.config.getoption("rolecall_record"):
            options |= {"live": True, "record": options["replay"], "replay": None, "replay_tools": False}
        if options.get("thread") and not options.get("store"):
            if (thread := (options.get("tenant"), options["thread"])) in threads:
                pytest.fail(_THREAD_ENDED.format(options["thread"]), pytrace=False)
            threads.add(thread)
        warnings: list[str] = []
        recorder, problem, teams = None, None, dict[Any, Any]()
        ended: BaseException | None = None
        try:
            options = _configured(request.path.parent, options) | options
            if options.get("contract") is None:
                warnings.append("no contract was given, so only the basics were checked")
            contract = Contract.load(options.get("contract") or {})
            if options.get("contract") is not None or options.get("guard"):  # or a store would list the Run as `pass`
                options["contract"] = contract
            with capture(**options) as recorder:
                if _wants_coverage(request.config):
                    recorder._session.map_listener = lambda team: teams.update({team.map.key: team.map})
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
        verdicts = list(zip(recorder.runs, _judge(recorder, contract), strict=True)) if recorder else []
        if recorder:
            coverage = Coverage()
            coverage.take(recorder.runs, list(teams.values()), contract)
            for _, verdict in verdicts:
                coverage.take_rules(contract, verdict)
            request.node.stash.setdefault(_COVERAGE, []).append((coverage.parts, coverage.nodes))
        failures = [unstyle(report(run, verdict, contract)) for run, verdict in verdicts if not verdict.passed]
        expected = [expect] if isinstance(expect, str) else list(expect)
        if expected:
            missing = _not_found(expected, [verdict for _, verdict in verdicts])
            failures = [*failures, f"expected, but not found: {'; '.join(missing)}"] if missing else []
            problem = None if isinstance(problem, Blocked) else problem
        failures += [verdict.error for _, verdict in verdicts if verdict.error]
        if problem and not (failures and isinstance(problem, Blocked)):
            failures.append(str(problem))
        if not (verdicts or failures or isinstance(ended, Exception)):
            failures.append("no team ran inside the `with rolecall(...)` block")
        warnings += [warning for _, verdict in verdicts if verdict.passed for warning in verdict.warnings]
        if recorder:
            warnings += recorder.warnings
        if warnings:
            request.node.add_report_section("call", "rolecall", "\n".join(map(one_line, warnings)))
        if failures and isinstance(ended, Exception):  # the exception says more, unless the test catches it
            request.node.stash.setdefault(_UNREPORTED, []).extend(failures)
        elif failures:
            pytest.fail("\n\n".join(failures), pytrace=False)
        if ended:
            raise ended

    return judged
