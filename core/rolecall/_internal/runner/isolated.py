"""What a job needs in order to run isolated."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rolecall._internal.files import RECORDING, write_output
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runner.job import Job
from rolecall._internal.runner.result import Result
from rolecall._internal.secrets.placeholders import current_key

if TYPE_CHECKING:
    from rolecall._internal.isolation.isolation import Isolation

# How native code words a refusal by the kernel, or the lack of a folder that only Python can see.
_NATIVE_FAILURE = re.compile(r"permission denied|operation not permitted|os error (2|13)\b", re.I)


def isolation_of(job: Job) -> Isolation:
    from rolecall._internal.isolation.isolation import Isolation, roots_of
    from rolecall._internal.isolation.scratch import scratch_folder
    from rolecall._internal.isolation.services import Address

    folder = Path(job.app.folder or "").resolve()
    roots = roots_of(folder, folder if job.app.is_module else (folder / (job.app.target or "")).resolve())
    scratch = os.path.dirname(job.access.scratch) if job.access.scratch else scratch_folder()
    return Isolation(
        scratch, roots, tuple(map(Address.parse, job.access.allow_service)), job.access.allow_network, job.replies.live
    )


@contextmanager
def in_scratch(job: Job) -> Iterator[Job]:
    """In the parent: the job with a scratch folder of its own. A recording is Rolecall's file, and so is kept."""
    if job.replies.record:
        current_key(create=True)  # one that the app's process made would be thrown away
    with tempfile.TemporaryDirectory(dir=isolation_of(job).scratch, ignore_cleanup_errors=True) as folder:
        recording = Path(folder, "recording.yaml")
        replies = replace(job.replies, record=job.replies.record and str(recording))
        yield replace(job, access=replace(job.access, scratch=folder), replies=replies)
        if job.replies.record and recording.exists():
            write_output(job.replies.record, RECORDING, recording.read_text(encoding="utf-8"))


def begin(job: Job) -> Refusals:
    """In the app's process, before any of its code."""
    assert job.access.scratch
    isolation = isolation_of(replace(job, app=replace(job.app, folder=os.getcwd())))
    isolation.confine()
    return isolation.begin(job.access.scratch)


def explain(result: Result, refusals: Refusals, job: Job) -> None:
    """What was refused may be why the app stopped, even if it caught the error."""
    result.refusals.add(refusals)
    notes = refusals.notes()
    if result.failure == "no_team" and notes:
        result.error = "; ".join([f"{job.app.name} ran no team", *notes])
    elif result.failure == "crash" and result.error:
        if refusals.has_mcp_server and not result.runs:
            notes.append("its MCP server may have failed: isolation lets it change no real file, and reach no service")
        elif not notes and _NATIVE_FAILURE.search(result.error):
            notes = ["isolation lets native code and other programs change no file, and reach no service"]
        result.error = "; ".join([result.error, *notes])
    else:
        result.warnings += notes
