"""Says why an app did not run, and what to do about it."""

import sys
from importlib import metadata

from rolecall._internal.errors import RolecallError, describe
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result
from rolecall._internal.runtime.adapters import adapters, without_adapter
from rolecall._internal.runtime.own_code import is_own
from rolecall._internal.runtime.tool_span import ToolRefused
from rolecall._internal.values import first_few
from rolecall.verdict import Blocked

_MOST_NAMED = 6


def explain_crash(error: BaseException, place: str) -> str:
    if isinstance(error, ToolRefused):
        return f"{place}: the app crashed, as a tool failed or was refused: {error}"
    if isinstance(error, RolecallError) and not isinstance(error, Blocked):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, SystemExit):
        how = f"with status {error.code}" if isinstance(error.code, int) else f"with: {error.code}"
        return f"{place}: the app exited {how}"
    if isinstance(error, ModuleNotFoundError):
        missing = error.name or ""
        if missing == "autogen" and (other := next(iter(metadata.distributions(name="ag2")), None)):
            return (
                f"{place}: the app imports autogen, but ag2 {other.version} is another framework, which has no such "
                'module; install "ag2<1"'
            )
        for adapter in adapters():
            if package := next((each for each in adapter.modules if f"{each}.".startswith(f"{missing}.")), None):
                extra = adapter.name
                return (
                    f"{place}: {package} is not installed; add Rolecall's {extra} extra: "
                    f'pip install "rolecall[{extra}]", or in a clone, uv run --extra {extra} rolecall ...'
                )
        return f"{place}: the app crashed: {describe(error)}; install what it needs where Rolecall is installed"
    return f"{place}: the app crashed: {describe(error)}"


def why_no_team(job: Job) -> str:
    if other := without_adapter(is_own):
        return f"; {other} has no adapter, so only its model requests could be seen, and it made none"
    if "chainlit" in sys.modules and job.app.inputs:
        return "; Rolecall does not drive a Chainlit app, so name the function that runs its team: -m MODULE:FUNCTION"
    if not job.app.inputs:
        return "; if it only defines one, give it a task with --input, or name what starts it: -m MODULE:FUNCTION"
    return "; name what starts one: -m MODULE:FUNCTION, or give its arguments after --"


def with_attempts(error: str, result: Result) -> str:
    """Adds what was tried, if no team has run."""
    if result.runs or not result.tried:
        return error
    tried = [f"{what} ({answer})" if answer else what for what, answer in result.tried.items()]
    return f"{error}; Rolecall tried {first_few(tried, _MOST_NAMED)}"


def why_not_run(job: Job, result: Result) -> str:
    """The cause, the next step, and what was tried."""
    return with_attempts(_cause(job, result), result)


def _cause(job: Job, result: Result) -> str:
    needs = result.crash and result.crash.needs
    if result.error is None:
        advice = result.refusals.notes() or ["check the input that starts it"]
        return "; ".join([f"{job.app.name} asked no model, so there is nothing to vary", *advice])
    if result.failure == "timeout":
        advice = result.refusals.notes() or ["see --time-limit, or -m MODULE:NAME"]
        return "; ".join([f"{job.app.name} had asked no model when it was ended ({result.error})", *advice])
    if needs == "service" and not result.refusals:
        return f"{result.error}; it needs a service: start one, and give its address with --allow-service HOST:PORT"
    if result.failure == "crash" and not (needs or result.refusals or result.refusals.has_mcp_server):
        return f"{result.error.rstrip('.')}; see that it starts without Rolecall, and give it its arguments after --"
    return result.error
