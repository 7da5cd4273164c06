"""Starts a team through a Streamlit page's own widgets."""

import re
import sys
from pathlib import Path
from typing import Any

from rolecall._internal.providers.detect import DUMMY_KEY
from rolecall._internal.runner.entries.entry import Entry
from rolecall._internal.runtime.own_code import compile_own

_PAGE_TIMEOUT = 24 * 3600  # seconds; the time limit is the job's
_MOST_PRESSES = 12
_UNDOES = re.compile(r"clear|reset|delete|remove|cancel|log ?out|new (chat|conversation)", re.I)


class PageFailed(Exception):
    """The page shows an exception."""


def is_page(file: Path) -> bool:
    return file.suffix == ".py" and bool(re.search(rb"^\s*(import|from) streamlit\b", file.read_bytes(), re.M))


def use(file: Path, entry: Entry) -> None:
    """Fills in the fields, then sends a chat message or presses one button after another, until a team has run."""
    from streamlit.testing.v1 import AppTest

    if cache := sys.modules.get("streamlit.runtime.scriptrunner.script_cache"):  # it compiles the page itself
        vars(cache)["compile"] = lambda source, name, *args, **kwargs: compile_own(source, name)
    task, page = entry.task("the page"), AppTest.from_file(str(file.absolute()), default_timeout=_PAGE_TIMEOUT)
    used: set[str] = set()
    _show(page)
    for _ in range(_MOST_PRESSES):
        if entry.has_run_team():
            return
        fields = [each for each in (*page.text_input, *page.text_area) if not each.disabled and each.id not in used]
        chats = [each for each in page.chat_input if not each.disabled and each.id not in used]
        buttons = [each for each in page.button if not (each.disabled or each.id in used or _UNDOES.search(each.label))]
        for each in fields:
            is_secret = re.search(r"\b(key|token|password)\b", each.label, re.I)
            given = task.fields.get(each.key or "", task.fields.get(each.label))
            each.set_value(str(given or each.value or (DUMMY_KEY if is_secret else task.text)))
        used.update(each.id for each in fields)
        if fields and not any(each.form_id for each in fields):  # a form keeps its values only with its button
            entry.taken = "the page's fields"
        elif chats:
            used.add(chats[0].set_value(task.text).id)
            entry.taken = "the page's chat box"
        elif buttons:
            used.add(buttons[0].click().id)
            entry.taken = f"the page's button {buttons[0].label}"
        else:
            return
        _show(page)


def _show(page: Any) -> None:
    for shown in page.run().exception:
        error = PageFailed(shown.message)
        error.add_note("\n".join(shown.stack_trace))
        raise error
