"""Many runs of one app, paying for its framework's import once."""

import gc
import sys
from contextlib import suppress
from importlib import import_module

from rolecall.capture import _adapters
from rolecall.capture._patches import Patches
from rolecall.runner import _launch
from rolecall.runner._job import Job, Result


def warm(job: Job) -> Result:
    """Runs the job once, then imports here the libraries that it loaded, so that every later fork has them."""
    result = _launch.launch(job)
    if _launch.CAN_FORK:
        with Patches() as patches:
            _adapters.silence(patches)
            for name in result.modules:
                if name not in sys.modules:
                    with suppress(Exception):
                        import_module(name)
        gc.freeze()  # or each fork's first collection would touch, and so copy, every page
    return result
