"""Holds a conversation with a Streamlit page through its own widgets."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.runner.entries.background import Background
from rolecall._internal.runner.entries.entry import Entry, Turn
from rolecall._internal.runner.entries.fields import IDENTIFYING, UNDOES, Account, Visitor
from rolecall._internal.runner.entries.page_reader import PageReader
from rolecall._internal.runner.entries.page_visit import Visit, purpose_of_field, signature
from rolecall._internal.runner.entries.uploads import upload
from rolecall._internal.runtime.own_code import compile_own

_MOST_STEPS = 60
_MOST_OPTIONS = 6  # of one menu
_FIELDS = ("text_input", "text_area", "selectbox", "radio", "number_input", "multiselect", "checkbox", "file_uploader")
_TEXTS = ("task", "other", "url")  # the purposes of fields that may get the input
_NO_CHOICE = re.compile(r"^\W*((please )?(select|choose|pick)\b.*|none)?\W*$", re.I)


def is_page(file: Path) -> bool:
    return file.suffix == ".py" and bool(re.search(rb"^(import|from) streamlit\b", file.read_bytes(), re.M))


class _IsPage(BaseException):
    """Ends the run of a script that has turned out to be a page."""


@contextmanager
def noticing(entry: Entry) -> Iterator[list[bool]]:
    """For a script that leaves Streamlit to its other modules. The list is filled if it goes on to show anything."""
    noticed: list[bool] = []

    def show(original: Callable[..., Any], instance: Any, args: Any, kwargs: Any) -> Any:
        noticed.append(True)
        raise _IsPage

    def watch(streamlit: Any) -> None:
        patches.wrap(streamlit.delta_generator.DeltaGenerator, "_enqueue", show)
        patches.wrap(streamlit.delta_generator.DeltaGenerator, "_block", show)
        patches.wrap(streamlit.runtime.state.session_state_proxy, "get_session_state", show)

    with Patches() as patches, suppress(_IsPage):
        if entry.input is not None:
            patches.on_import("streamlit", watch)
        yield noticed


def use(file: Path, entry: Entry, package: str | None) -> None:
    """Works through the page until a team has run, and gives the same widgets the later turns."""
    ast.parse(file.read_bytes(), file)  # Streamlit would only log a syntax error
    _prepare_streamlit(entry, package)
    reader, background = PageReader(entry.patches), Background(entry)
    first = _Conversation(Visit(file, Visitor(1), reader), entry, background)
    if not first.open(entry.first_turn("the page")):
        if first.failure:
            raise first.failure
        return
    entry.takes_input = bool(first.input_widgets)
    for turn in entry.later_turns:
        if not first.go_on(turn):
            break
    if entry.second_session and entry.takes_input:
        second = _Conversation(Visit(file, Visitor(2), reader), entry, background, first)
        second.open(entry.second_session)


def _prepare_streamlit(entry: Entry, package: str | None) -> None:
    import streamlit
    from streamlit.testing.v1.local_script_runner import LocalScriptRunner

    def in_package(original: Callable[..., Any], runner: Any, args: Any, kwargs: Any) -> Any:
        module = original(*args, **kwargs)
        module.__package__ = package
        return module

    def forgetting_reruns(original: Callable[..., None], runner: Any, args: Any, kwargs: Any) -> None:
        """An older `AppTest` keeps what was shown before `st.rerun()`, and then fails on those widgets."""

        def on_event(sender: Any, event: Any, **about: Any) -> None:
            if event.name == "SCRIPT_STARTED" and not about.get("fragment_ids_this_run"):
                runner.forward_msg_queue.clear()

        original(*args, **kwargs)
        runner.on_event.connect(on_event, weak=False)

    entry.patches.wrap(LocalScriptRunner, "__init__", forgetting_reruns)
    if package and hasattr(LocalScriptRunner, "_new_module"):
        entry.patches.wrap(LocalScriptRunner, "_new_module", in_package)
    if cache := sys.modules.get("streamlit.runtime.scriptrunner.script_cache"):  # it compiles the page itself
        entry.patches.set(cache, "compile", lambda source, name, *args, **kwargs: compile_own(source, name))
    if components := sys.modules.get("streamlit.components.v2.component_manager"):
        _put_off_scan(components.BidiComponentManager, entry.patches)
    entry.patches.callback(streamlit.cache_resource.clear)
    entry.patches.callback(streamlit.cache_data.clear)


def _put_off_scan(manager_class: Any, patches: Patches) -> None:
    """Each session would read the metadata of every installed package, which takes longer than all else in it."""
    if not hasattr(manager_class, "build_definition_with_validation"):
        return
    scans: list[Callable[[], None]] = []

    def put_off(scan: Callable[..., None], manager: Any, args: Any, kwargs: Any) -> None:
        scans.append(partial(scan, *args, **kwargs))

    def scan_first(define: Callable[..., Any], manager: Any, args: Any, kwargs: Any) -> Any:
        while scans:
            scans.pop()()
        return define(*args, **kwargs)

    patches.wrap(manager_class, "discover_and_register_components", put_off)
    patches.wrap(manager_class, "build_definition_with_validation", scan_first)


class _Conversation:
    def __init__(
        self, visit: Visit, entry: Entry, background: Background, first: "_Conversation | None" = None
    ) -> None:
        """`first` is the first visitor's, if this is the second's."""
        self._visit, self._entry, self._background, self._first = visit, entry, background, first
        self.input_widgets: set[tuple[str, str]] = set()  # the widgets that hold the input
        self.trigger: tuple[str, str] | None = None  # the chat box or the button that started the team
        self.failure: Exception | None = None
        self._presses: Counter[tuple[str, str] | None] = Counter()
        self._in_forms: dict[tuple[str, str], Any] = {}  # what was put into forms, which may empty themselves
        self._used: set[Any] = set()
        self._is_thorough = False  # whether what looks optional is filled in too
        self._is_locked_out = False

    @property
    def account(self) -> Account | None:
        return self._visit.visitor.account

    def open(self, turn: Turn) -> bool:
        """Gives the first turn. False if no team ran."""
        if failure := self._visit.run():
            raise failure
        has_greeted = self._entry.has_run_team()
        for what in islice(self._steps(turn), _MOST_STEPS):
            self._presses[self.trigger] += 1
            failure = self._show()
            if self._background.has_run_team or self._has_caught_up():
                if not self._first:
                    self._entry.taken = what
                if failure or self.input_widgets or not self._visit.widgets("chat_input"):  # or it was a greeting
                    self._report(failure)
                    return True
            elif not self._first:
                self.failure, self._entry.taken = self.failure or failure, what
                self._entry.failed(next((each.value for each in self._visit.page.error), ""))
        if has_greeted and not self._first:
            self._entry.taken = "the page"
            self._report(None)
        return False

    def _has_caught_up(self) -> bool:
        """Whether the second visitor has done what started the first one's team, even if none has run this time."""
        first = self._first
        if first is None or self.trigger != first.trigger:
            return False
        return self.input_widgets >= first.input_widgets and self._presses[self.trigger] >= first._presses[self.trigger]

    def go_on(self, turn: Turn) -> bool:
        """False if the page no longer has the widgets that took the first turn."""
        if not self._is_ready():
            self._visit.run()  # as any click would
        if not self._is_ready():
            return False
        for widget in self._visit.widgets(*_FIELDS, "chat_input"):
            if signature(widget) in self.input_widgets:
                self._put(widget, turn)
            elif signature(widget) in self._in_forms:
                widget.set_value(self._in_forms[signature(widget)])
        for button in self._visit.buttons:
            if signature(button) == self.trigger:
                button.click()
                break
        self._report(self._show())
        return True

    def _is_ready(self) -> bool:
        present = {signature(each) for each in self._visit.widgets(*_FIELDS, "chat_input", "button")}
        return bool(present & self.input_widgets) and (self.trigger is None or self.trigger in present)

    def _show(self) -> Exception | None:
        self._background.begin()
        failure = self._visit.run()
        progress = self._entry.progress()
        self._background.wait()
        is_unfinished = self._entry.progress() != progress
        # A page that does not call `st.rerun()` shows what a click has changed only on the next run.
        if not failure and (is_unfinished or (self.trigger and not self._background.has_run_team)):
            failure = self._visit.run()
        return failure

    def _report(self, failure: Exception | None) -> None:
        self._entry.gave("shown", self._visit.text)
        if failure:
            raise failure

    def _steps(self, turn: Turn) -> Iterator[str]:
        """Sets widgets, and yields what it has done whenever the page is to run."""
        yield from self._use_view(turn)
        for page in self._visit.other_pages():
            if self._is_locked_out:
                return
            self._visit.go_to(page)
            self.trigger = None
            yield "another of the app's pages"
            yield from self._use_view(turn)
        while not self._is_locked_out and (choice := next(self._other_choices(), None)):
            menu, option = choice
            menu.set_value(option)
            self.trigger = None
            yield f"the page's choice {option}"
            self._used -= {each.id for each in (*self._visit.buttons, *self._visit.widgets("chat_input"))}
            yield from self._use_view(turn)

    def _use_view(self, turn: Turn) -> Iterator[str]:
        visit, self._is_thorough = self._visit, False
        while True:
            self.trigger = None
            if visit.asks_for_password and "login" not in self._used and not visit.widgets("chat_input"):
                self._used.add("login")
                taken = self._first.account if self._first else None
                if not visit.sign_in(taken) and taken:
                    self._is_locked_out = True
                    return
            changed = self._fill(turn)
            chats = [each for each in visit.widgets("chat_input") if each.id not in self._used]
            buttons = [each for each in visit.buttons if each.id not in self._used]
            if any(not each.form_id for each in changed):  # a form sends its values only with its button
                yield "the page's fields"
            elif chats:
                self._put(chats[0], turn)
                self._press(chats[0])
                yield "the page's chat box"
            elif buttons and (self._is_thorough or not self._has_optional_parts()):
                button = next((each for each in buttons if changed and each.form_id == changed[0].form_id), buttons[0])
                self._press(button.click())
                yield f"the page's button {button.label}"
                if visit.widgets("chat_input") and not self._background.has_run_team:  # it may have set the chat up
                    self._used -= {each.id for each in visit.widgets("chat_input")}
            elif not self._is_thorough:
                self._is_thorough = True
                self._used -= {each.id for each in (*visit.buttons, *visit.widgets("chat_input"))}
            else:
                return

    def _has_optional_parts(self) -> bool:
        """Whether there is a file to upload before any button is worth pressing."""
        return not self.input_widgets and bool(self._visit.widgets("file_uploader"))

    def _press(self, widget: Any) -> None:
        self._used.add(widget.id)
        self.trigger = signature(widget)

    def _put(self, widget: Any, turn: Turn) -> None:
        self.input_widgets.add(signature(widget))
        task = turn.task
        if widget.type == "file_uploader":
            widget.set_value(upload(task.text, widget.proto.type))
        else:
            widget.set_value(str(_named(widget, task.fields) or task.text))

    def _fill(self, turn: Turn) -> list[Any]:
        """Returns the widgets that it has set. Those of a form are set again until its button has been pressed."""
        visit, changed = self._visit, []
        waiting_forms = {each.form_id for each in visit.buttons if each.form_id and each.id not in self._used}
        takers = self._takers()
        for widget in visit.widgets(*_FIELDS):
            if widget.id in self._used and widget.form_id not in waiting_forms:
                continue
            if any(widget is each for each in takers):
                self._put(widget, turn)
            elif (value := _named(widget, turn.task.fields) or self._made_up(widget)) is not None:
                widget.set_value(value)
                if widget.form_id:
                    self._in_forms[signature(widget)] = value
            else:
                continue
            self._used.add(widget.id)
            changed.append(widget)
        return changed

    def _takers(self) -> list[Any]:
        """The widgets that get the input: the empty ones that take any text, and the one that suits it best."""
        visit = self._visit
        if visit.widgets("chat_input"):
            return []
        fields = {purpose: [each for each in visit.fields if purpose_of_field(each) == purpose] for purpose in _TEXTS}
        empty = [each for each in (*fields["task"], *fields["other"]) if not each.value]
        best = [*fields["task"], *empty, *fields["other"], *fields["url"]]
        if self._is_thorough:
            best += visit.widgets("file_uploader")
        return [*best[:1], *empty]

    def _made_up(self, widget: Any) -> Any:
        """None if it is to stay as it is."""
        if widget.type in ("text_input", "text_area"):
            purpose = purpose_of_field(widget)
            is_identifying = purpose in IDENTIFYING
            is_needed = self._is_thorough or purpose in ("key", "password") or not self._visit.widgets("chat_input")
            if is_identifying and widget.value and self._first:  # the app's default is the first visitor's
                return self._visit.visitor.text_for(purpose, widget.label)
            if widget.value or not (is_needed or is_identifying):
                return None
            return self._visit.visitor.text_for(purpose, widget.label) or "Notes"
        if widget.type in ("selectbox", "radio"):
            options = [each for each in widget.options if not _NO_CHOICE.match(each)]
            if self._first and len(options) > 1 and re.search(r"\b(user|customer|account)\b", widget.label, re.I):
                return options[1]
            is_unchosen = widget.value is None or (widget.options[widget.index or 0] not in options)
            return options[0] if options and is_unchosen else None
        if widget.type == "number_input" and widget.value is None:
            return widget.min if widget.proto.has_min and widget.min > 1 else 1
        if not self._is_thorough:
            return None
        if widget.type == "file_uploader":
            return upload("Some notes.", widget.proto.type)
        if widget.type == "multiselect" and not widget.value:
            return widget.options[:1]
        return True if widget.type == "checkbox" and not (widget.value or UNDOES.search(widget.label)) else None

    def _other_choices(self) -> Iterator[tuple[Any, str]]:
        """A menu may lead to another view."""
        for menu in self._visit.widgets("radio", "selectbox"):
            for option in menu.options[:_MOST_OPTIONS]:
                is_current = menu.value is not None and option == menu.options[menu.index or 0]
                is_new = (signature(menu), option) not in self._used
                self._used.add((signature(menu), option))
                if is_new and not (is_current or _NO_CHOICE.match(option) or UNDOES.search(option)):
                    yield menu, option


def _named(widget: Any, values: dict[str, Any]) -> Any:
    """What an input in JSON has for the widget's key or label."""
    value = values.get(widget.key or "", values.get(getattr(widget, "label", "")))
    return str(value) if value is not None and widget.type in ("text_input", "text_area") else value
