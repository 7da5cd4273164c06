"""Starts an app for a search, and says what stood in its way."""

import re
import time
from collections.abc import Iterator

from rolecall._internal.errors import RolecallError
from rolecall._internal.isolation.refusals import Refusals
from rolecall._internal.runner.causes import why_not_run
from rolecall._internal.search.engine.corpus import Corpus
from rolecall._internal.search.engine.plan import Plan
from rolecall._internal.search.engine.pool import Pool


def begin(pool: Pool) -> None:
    """Raises RolecallError if the app asks nobody anything."""
    first = pool.start(Plan(), pool.until - time.time())
    if not first.trace.replies:
        raise RolecallError(why_not_run(pool.job, first.result))
    pool.check_reuse()


def require_a_run(pool: Pool, corpus: Corpus) -> None:
    if not any(each.result.runs and each.trace.model_replies for each in corpus.tries):
        raise RolecallError(why_not_run(pool.job, pool.first.result))


def notes_on(pool: Pool, corpus: Corpus) -> Iterator[str]:
    yield from (note for each in corpus.tries for note in each.trace.notes())
    of_isolation = pool.first.result.refusals.notes()
    for warning in pool.first.result.warnings:
        if warning not in of_isolation and not warning.startswith(("model calls outside", "some providers would")):
            yield warning
    for what, answer in pool.first.result.tried.items():
        if re.match(r"5\d\d:", answer):
            yield f"{what} failed before any team ran ({answer}), so what it would start was not searched"
    refusals = Refusals()
    for each in pool.done.values():
        refusals.add(each.result.refusals)
    yield from refusals.notes()
    if lost := next((each for each in pool.done.values() if each.is_lost and not each.is_late), None):
        yield f"some tries died, and show nothing: {lost.result.error or 'it gave no cause'}"
