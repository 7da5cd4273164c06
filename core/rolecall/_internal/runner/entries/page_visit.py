"""One browser session on a Streamlit page: its widgets, and how to get past its login."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rolecall._internal.runner.entries.accounts import accounts_to_try
from rolecall._internal.runner.entries.fields import SIGNS_IN, SIGNS_UP, UNDOES, Account, Purpose, Visitor, purpose_of
from rolecall._internal.runner.entries.page_reader import PageReader

_TIMEOUT = 24 * 3600  # seconds; the time limit is the job's
_GOES = re.compile(
    r"\b(send|submit|run|go|start|ask|generate|analy[sz]e|research|search|create|plan|write|process|enter|continue)\b",
    re.I,
)
_ASIDE = re.compile(r"example|sample|demo|download|export|refresh|save|test|about|help|history", re.I)
_PASSWORD = 1  # the `type` of a text input that hides what is typed


class Visit:
    def __init__(self, file: Path, visitor: Visitor, reader: PageReader) -> None:
        from streamlit.testing.v1 import AppTest

        self.visitor, self._file, self._reader = visitor, file, reader
        self.page: Any = AppTest.from_file(str(file), default_timeout=_TIMEOUT)
        if hasattr(self.page, "user"):  # for `st.login`
            self.page.user = {"is_logged_in": True, "email": visitor.email, "name": visitor.made_up_account.name}

    def run(self) -> Exception | None:
        """Returns the error that has ended it, if any."""
        self._reader.errors.clear()
        self.page.run()
        return next(iter(self._reader.errors), None)

    @property
    def text(self) -> str:
        return self._reader.text_of(self.page)

    def widgets(self, *kinds: str) -> list[Any]:
        """Those that can be used, with the sidebar's last. An older Streamlit cannot set every kind."""
        found = [node for node in self.page._tree if node.type in kinds and hasattr(node, "set_value")]
        aside = {id(node) for node in self.page.sidebar}
        return sorted((each for each in found if not each.disabled), key=lambda each: id(each) in aside)

    @property
    def fields(self) -> list[Any]:
        return self.widgets("text_input", "text_area")

    @property
    def buttons(self) -> list[Any]:
        """Those that are likeliest to start a team come first."""
        found = [each for each in self.widgets("button") if not UNDOES.search(each.label)]
        return sorted(found, key=lambda each: (bool(_ASIDE.search(each.label)), not _starts_work(each)))

    def other_pages(self) -> list[str]:
        """Each as the hash by which Streamlit knows it."""
        registered = getattr(self.page, "_registered_pages", None)
        if registered is not None:
            return [key for key, page in registered.items() if not UNDOES.search(page.get("page_name", ""))]
        files = sorted((self._file.parent / "pages").glob("*.py"))
        return [self.page.switch_page(str(file))._page_hash for file in files]

    def go_to(self, page_hash: str) -> None:
        self.page._page_hash = page_hash

    @property
    def asks_for_password(self) -> bool:
        return any(purpose_of_field(each) == "password" for each in self.fields)

    def sign_in(self, taken: Account | None) -> bool:
        """With any account, or else a new one, or else one that the app's code or its page gives away."""
        accounts = accounts_to_try(self.visitor, taken, self.text, self._file, *self._file.parent.glob("pages/*.py"))
        own = next(accounts)
        if self._submit(own, SIGNS_IN):
            return True
        if self._turn_to(SIGNS_UP) and (self._submit(own, SIGNS_UP) or self._sign_in_again(own)):
            return True
        if any(self._sign_in_again(account) for account in accounts):
            return True
        self.visitor.account = None
        return False

    def _sign_in_again(self, account: Account) -> bool:
        self._turn_to(SIGNS_IN)
        return self._submit(account, SIGNS_IN)

    def _turn_to(self, wanted: re.Pattern[str]) -> bool:
        """Picks that form from a menu, if there is one. False if the page does not offer it at all."""
        for menu in self.widgets("radio", "selectbox"):
            for option in filter(wanted.search, menu.options):
                menu.set_value(option)
                self.run()
                return True
        return any(wanted.search(each.label) for each in self.buttons)

    def _submit(self, account: Account, wanted: re.Pattern[str]) -> bool:
        """Whether that got us in."""
        self.visitor.account, before = account, self._signatures()
        for _ in range(2):  # a button may only bring up the form
            fields = self._signatures("text_input")
            for each in self.widgets("text_input"):
                if text := self.visitor.text_for(purpose_of_field(each), each.label):
                    each.set_value(text)
                elif not each.value:
                    each.set_value(account.name or "visitor")
            for each in self.widgets("checkbox"):
                each.set_value(True)
            if button := next(self._login_buttons(wanted), None):
                button.click()
            self.run()
            self.run()  # without `st.rerun()`, the next page comes only now
            if not self.asks_for_password or self._signatures("text_input") == fields:
                break
        return not self.asks_for_password or bool(self._signatures("chat_input", "text_area") - before)

    def _login_buttons(self, wanted: re.Pattern[str]) -> Iterator[Any]:
        forms = {each.form_id for each in self.fields if purpose_of_field(each) == "password"}
        buttons = sorted(self.buttons, key=lambda each: each.form_id not in forms)
        yield from (each for each in buttons if wanted.search(each.label))
        yield from (each for each in buttons if each.form_id in forms and not SIGNS_UP.search(each.label))

    def _signatures(self, *kinds: str) -> set[tuple[str, str]]:
        return {signature(each) for each in self.widgets(*(kinds or ("chat_input", "text_area")))}


def signature(widget: Any) -> tuple[str, str]:
    """What stays the same when an app gives a widget a new key in order to empty it."""
    return widget.type, getattr(widget, "label", "")


def purpose_of_field(field: Any) -> Purpose:
    purpose = purpose_of(field.label, field.key)
    if field.type == "text_input" and field.proto.type == _PASSWORD:
        return "password" if purpose == "password" or not re.search("key|token|api", field.label, re.I) else "key"
    return "other" if field.type == "text_area" and purpose not in ("task", "setting", "url") else purpose


def _starts_work(button: Any) -> bool:
    return bool(button.form_id or button.proto.type == "primary" or _GOES.search(button.label))
