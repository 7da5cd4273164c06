"""What a run of a Streamlit page comes to: all the text that it shows, or the error that ends it."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from rolecall._internal.intercept.patches import Patches

# Where the elements' messages keep what is shown. A widget's `default` is the app's text, and its `value` the user's.
_SHOWN = ("label", "body", "code_text", "text", "message", "delta", "srcdoc", "spec", "default", "options")
# Which of these modules has which of these functions depends on the version.
_RUNNERS = ("scriptrunner.script_runner", "scriptrunner.exec_code", "fragment")
_ERROR_HANDLERS = ("handle_user_script_exception", "handle_uncaught_app_exception")


class PageReader:
    def __init__(self, patches: Patches) -> None:
        from streamlit.runtime.media_file_manager import MediaFileManager

        self._downloads: dict[str, bytes] = {}
        patches.wrap(MediaFileManager, "add", self._note_file)
        self.errors: list[Exception] = []  # that the page has not caught
        for module in filter(None, (sys.modules.get(f"streamlit.runtime.{name}") for name in _RUNNERS)):
            for name in vars(module).keys() & _ERROR_HANDLERS:
                patches.wrap(module, name, lambda original, instance, args, kwargs: self.errors.append(args[0]))

    def _note_file(self, add: Callable[..., str], manager: Any, args: Any, kwargs: Any) -> str:
        url = add(*args, **kwargs)
        if args and isinstance(args[0], bytes):
            self._downloads[url] = args[0]
        return url

    def text_of(self, page: Any) -> str:
        return "\n".join(text for node in page._tree for text in self._texts(node) if text)

    def _texts(self, node: Any) -> Iterator[str]:
        proto = getattr(node, "proto", None)
        if node.type in ("dataframe", "table", "arrow_data_frame", "arrow_table"):
            yield node.value.to_csv()
            return
        if node.type == "download_button":
            yield self._downloads.get(node.proto.url, b"").decode(errors="replace")
        for name in _SHOWN:
            value = getattr(proto, name, None)
            if isinstance(value, str):
                yield value
            elif name == "options" and value:
                yield from (each for each in value if isinstance(each, str))
