"""Many runs of one app, each by itself, paying for its framework's import once."""

import gc
import io
import sys
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from importlib import import_module

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner import launch, platform
from rolecall._internal.runner.job import Job, Result
from rolecall._internal.runtime import adapters
from rolecall._internal.runtime.capture import capture

_GRACE = 0.5  # seconds in which a try that is out of time may report by itself


def attempt(job: Job, deadline: float = float("inf")) -> Result:
    """Runs the job isolated, so that it changes nothing, and sees nothing of another try."""
    if (left := deadline - time.time()) <= 0:
        return Result(error="timed out before it started", failure="timeout")
    return launch.launch(replace(job, isolate=True, timeout=min(job.timeout or left, left) + _GRACE))


def warm(first: Result, deadline: float = float("inf")) -> None:
    """Imports here the libraries that a try has loaded, and builds their classes, so that every later fork has them."""
    if platform.CAN_FORK:
        gc.disable()
        warnings.filterwarnings("ignore", "lancedb fork support")  # at each fork, though no try has used it yet
        with Patches() as patches, redirect_stderr(io.StringIO()), redirect_stdout(io.StringIO()):
            adapters.silence(patches)
            for name in first.modules:
                if name not in sys.modules and time.time() < deadline:
                    with suppress(Exception):
                        import_module(name)
        for module, name in first.models:
            with suppress(Exception):
                getattr(sys.modules[module], name).model_rebuild()
        with suppress(Exception):
            _rehearse_openai()
        gc.freeze()  # or each fork's first collection would touch, and so copy, every page
        gc.enable()


def _rehearse_openai() -> None:
    """Its SDK builds a validator for each type of a reply as it first meets it, which takes a third of a try."""
    if (openai := sys.modules.get("openai")) is None:
        return
    with capture(script={"default": "text"}), openai.OpenAI(base_url="http://127.0.0.1:9/v1") as client:
        asked = [{"role": "system", "content": "text"}, {"role": "user", "content": "text"}]
        client.chat.completions.create(model="model", messages=asked)
        if "openai.resources.responses" in sys.modules:
            client.responses.create(model="model", input=asked)
