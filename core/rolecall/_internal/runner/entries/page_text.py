"""All the text that a Streamlit page shows."""

from collections.abc import Callable, Iterator
from typing import Any

from rolecall._internal.intercept.patches import Patches

# Where the elements' messages keep what is shown. A widget's `default` is the app's text, and its `value` the user's.
_SHOWN = ("label", "body", "code_text", "text", "message", "delta", "srcdoc", "spec", "default", "options")


class PageReader:
    def __init__(self, patches: Patches) -> None:
        from streamlit.runtime.media_file_manager import MediaFileManager

        self._downloads: dict[str, bytes] = {}
        patches.wrap(MediaFileManager, "add", self._note_file)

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
            yield self._downloads.get(proto.url, b"").decode(errors="replace")
        for name in _SHOWN:
            value = getattr(proto, name, None)
            if isinstance(value, str):
                yield value
            elif name == "options" and value:
                yield from (each for each in value if isinstance(each, str))
