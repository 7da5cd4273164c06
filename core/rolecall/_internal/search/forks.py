"""Many runs of one app, each by itself, paying for its framework's import once."""

import gc
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner import launch, platform
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result
from rolecall._internal.runtime import adapters
from rolecall._internal.runtime.capture import capture

_GRACE = 0.5  # seconds in which a try that is out of time may report by itself


def attempt(job: Job, deadline: float = float("inf")) -> Result:
    """Runs the job isolated, so that it changes nothing, and sees nothing of another try."""
    if (left := deadline - time.time()) <= 0:
        return Result(error="timed out before it started", failure="timeout")
    job = replace(job, access=replace(job.access, isolate=True), reporting=replace(job.reporting, silent=True))
    return launch.launch(replace(job, timeout=min(job.timeout or left, left) + _GRACE))


def warm(first: Result, deadline: float = float("inf")) -> None:
    """Imports here the libraries that a try has loaded, and builds their classes, so that every later fork has them."""
    if platform.CAN_FORK:
        gc.disable()
        warnings.filterwarnings("ignore", "lancedb fork support")  # at each fork, though no try has used it yet
        with Patches() as patches, _silenced():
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


@contextmanager
def _silenced() -> Iterator[None]:
    """By the descriptors, since a library keeps the `sys.stderr` that it finds, as MCP's does for its servers."""
    streams = {1: sys.stdout, 2: sys.stderr}
    kept = {descriptor: os.dup(descriptor) for descriptor in streams}
    with open(os.devnull, "wb") as nothing:
        for descriptor, stream in streams.items():
            stream.flush()
            os.dup2(nothing.fileno(), descriptor)
    try:
        yield
    finally:
        for descriptor, stream in streams.items():
            stream.flush()
            os.dup2(kept[descriptor], descriptor)
            os.close(kept[descriptor])


def _rehearse_openai() -> None:
    """Its SDK builds a validator for each type of a reply as it first meets it, which takes a third of a try."""
    if (openai := sys.modules.get("openai")) is None:
        return
    with capture(script={"default": "text"}), openai.OpenAI(base_url="http://127.0.0.1:9/v1") as client:
        asked = [{"role": "system", "content": "text"}, {"role": "user", "content": "text"}]
        client.chat.completions.create(model="model", messages=asked)
        if "openai.resources.responses" in sys.modules:
            client.responses.create(model="model", input=asked)
