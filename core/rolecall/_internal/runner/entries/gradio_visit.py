"""One browser session on a Gradio app: its components' values, and the handlers that an event sets off."""

import os
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from rolecall._internal.files import text_or_nothing
from rolecall._internal.runner.entries.fields import Visitor
from rolecall._internal.samples import leaves

Event = tuple[int | None, str]  # a component's id, and what happens to it

_MOST_HANDLERS = 50  # for one event, since components may change each other without end
_NOT_SHOWN = ("role", "type", "_type", "url", "mime_type")  # keys in a component's value


class Visit:
    def __init__(self, blocks: Any, visitor: Visitor, first_props: dict[int, dict[str, Any]]) -> None:
        from gradio import Request
        from gradio.state_holder import SessionState

        self.blocks, self.visitor = blocks, visitor
        self.props = deepcopy(first_props)  # of each component, by its id
        self.outputs: dict[int, None] = {}  # the components that handlers have set
        self.errors: list[str] = []  # that the app shows on purpose
        self._state = SessionState(blocks)
        self._request = Request(
            username=visitor.made_up_account.name,
            session_hash=f"session{visitor.number}",
            client={"host": f"127.0.0.{visitor.number}", "port": 50000},
            headers={},
            cookies={},
            query_params={},
        )

    def is_usable(self, component: Any) -> bool:
        if self.props.get(component._id, {}).get("interactive") is False:
            return False
        while component is not None:
            if self.props.get(component._id, {}).get("visible", True) is not True:
                return False
            component = getattr(component, "parent", None)
        return True

    def handlers(self, event: Event) -> Iterator[Any]:
        """With all that are chained to them."""
        found = self._listening_to(event)
        for handler in found:
            yield handler
            found += self._after(handler)

    async def fire(self, event: Event) -> None:
        from gradio import Error

        waiting = self._listening_to(event)
        for handler in (each for each, _ in zip(waiting, range(_MOST_HANDLERS), strict=False)):
            try:
                changed, has_failed = await self._call(handler), False
            except Error as error:
                changed, has_failed = [], True
                self.errors.append(error.message)
            unless = "trigger_only_on_success" if has_failed else "trigger_only_on_failure"
            waiting += [each for each in self._after(handler) if not getattr(each, unless, False)]
            waiting += [each for key in changed for each in self._listening_to((key, "change"))]

    @property
    def text(self) -> str:
        texts = list(self.errors)
        for path, value in (leaf for key in self.outputs for leaf in leaves(self.props[key].get("value"))):
            if path[-1:] == ("path",) and os.path.isfile(value):  # a file to download
                texts.append(text_or_nothing(value))
            elif value not in (None, "") and not (path and path[-1] in _NOT_SHOWN):
                texts.append(str(value))
        return "\n".join(texts)

    def _listening_to(self, event: Event) -> list[Any]:
        return [each for each in self.blocks.fns.values() if event in map(tuple, each.targets)]

    def _after(self, handler: Any) -> list[Any]:
        return [each for each in self.blocks.fns.values() if each.trigger_after == handler._id]

    async def _call(self, handler: Any) -> list[int]:
        """Returns the ids of the components whose values have changed."""
        if handler.fn is None:  # it runs in the browser alone
            return []
        inputs = [deepcopy(self.props.get(each._id, {}).get("value")) for each in handler.inputs]
        changed: list[int] = []
        iterator = None
        while True:
            step = await self.blocks.process_api(handler, inputs, self._state, self._request, iterator)
            changed += step.get("changed_state_ids") or ()
            if step["is_generating"] or iterator is None:  # a generator's last step has no values
                pairs = zip(handler.outputs, step["data"], strict=False)
                changed += [each._id for each, value in pairs if not each.stateful and self._update(each._id, value)]
            if not step["is_generating"]:
                return list(dict.fromkeys(changed))
            iterator = step["iterator"]

    def _update(self, key: int, value: Any) -> bool:
        props = self.props.setdefault(key, {})
        before = props.get("value")
        is_update = isinstance(value, dict) and value.get("__type__") == "update"
        props |= value if is_update else {"value": value}
        if not is_update or "value" in value:
            self.outputs[key] = None
        return bool(props.get("value") != before)
