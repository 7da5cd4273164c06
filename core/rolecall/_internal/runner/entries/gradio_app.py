"""Holds a conversation with a Gradio app through its own handlers."""

import re
import sys
import tempfile
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

from rolecall._internal.runner.entries.accounts import accounts_to_try
from rolecall._internal.runner.entries.background import Background, until
from rolecall._internal.runner.entries.entry import Entry, Turn
from rolecall._internal.runner.entries.fields import IDENTIFYING, UNDOES, Account, Purpose, Visitor, purpose_of
from rolecall._internal.runner.entries.gradio_visit import Event, Visit
from rolecall._internal.runner.entries.uploads import upload

_ACTIONS = ("submit", "click", "upload")
_MOST_PRESSES = 20
_LEAVES_ALONE = re.compile(rf"{UNDOES.pattern}|^Flag\b", re.I)
_TEXTS, _FILES = ("textbox", "multimodaltextbox", "code"), ("file", "uploadbutton", "image")


def is_app(thing: Any) -> bool:
    return "gradio" in sys.modules and isinstance(thing, getattr(sys.modules["gradio"], "Blocks", ()))


def use(blocks: Any, entry: Entry) -> None:
    """Sets off one event after another until a team has run, and gives that event the later turns."""
    entry.taken = None
    entry.finish(_Conversation(blocks, entry).hold())


class _Conversation:
    def __init__(self, blocks: Any, entry: Entry) -> None:
        self._blocks, self._entry, self._background = blocks, entry, Background(entry)
        self._preparations: list[Event] = []  # what the first visitor did before the event that ran a team
        self._account: Account | None = None  # the first visitor's
        # Taken now, since some versions write what a visitor sends into the components.
        self._first_props = {each["id"]: deepcopy(each["props"]) for each in blocks.get_config_file()["components"]}
        self._notices: list[str] = []
        entry.patches.wrap(sys.modules["gradio.helpers"], "log_message", self._note)

    def _note(self, original: Callable[..., Any], instance: None, args: Any, kwargs: Any) -> None:
        self._notices.append(str(args[0] if args else kwargs["message"]))

    async def hold(self) -> None:
        entry, first = self._entry, await self._open(1)
        if (event := await self._find_event(first)) is None:
            return
        for turn in entry.later_turns:
            if first.is_usable(self._blocks.blocks[event[0]]):
                await self._take_turn(first, event, turn)
        if entry.second_session and entry.takes_input:
            second = await self._open(2)
            for each in self._preparations:
                if not await self._prepare(second, each):
                    return
            await self._take_turn(second, event, entry.second_session)

    async def _open(self, number: int) -> Visit:
        visit = Visit(self._blocks, Visitor(number), self._first_props)
        targets = (tuple(target) for each in self._blocks.fns.values() for target in each.targets)
        for event in dict.fromkeys(target for target in targets if target[1] == "load"):
            await visit.fire(event)
        return visit

    async def _find_event(self, visit: Visit) -> Event | None:
        entry, used, failure = self._entry, set[Event](), None
        for _ in range(_MOST_PRESSES):
            if (event := next((each for each in self._events(visit) if each not in used), None)) is None:
                break
            used.add(event)
            turn = entry.first_turn(self._describe(visit, event))
            uses, before = turn.uses, entry.progress()
            try:
                if self._asks_for_password(visit, event):
                    await self._prepare(visit, event)
                else:
                    await self._fire(visit, event, turn)
            except Exception as error:
                if entry.progress() != before:
                    entry.takes_input = turn.uses > uses
                    raise
                failure = failure or error
            else:
                if entry.progress() != before:
                    entry.takes_input = turn.uses > uses
                    self._report(visit)
                    return event
                if turn.uses == uses or event[1] == "upload":  # it may have set up what an earlier one lacked
                    self._preparations.append(event)
                    used = {*self._preparations}
            entry.failed(next(iter([*visit.errors, *self._notices]), ""))
        if failure:
            raise failure
        return None

    async def _prepare(self, visit: Visit, event: Event) -> bool:
        """False at a login for which the app has no account left."""
        if not self._asks_for_password(visit, event):
            await self._fire(visit, event, None)
            return True
        before = self._events(visit)
        for account in accounts_to_try(visit.visitor, self._account):
            visit.visitor.account = account
            await self._fire(visit, event, None)
            if self._events(visit) != before:
                self._account = self._account or account
                return True
        visit.visitor.account = None
        return self._account is None

    async def _take_turn(self, visit: Visit, event: Event, turn: Turn) -> None:
        await self._fire(visit, event, turn)
        self._report(visit)

    async def _fire(self, visit: Visit, event: Event, turn: Turn | None) -> None:
        inputs = self._inputs(visit, event)
        takers = self._takers(visit, event) if turn else []
        named = turn.task.fields if turn and takers else {}
        for each in inputs:
            props = visit.props[each._id]
            if props.get("label") in named:
                props["value"] = named[props["label"]]
            elif turn and each in takers:
                props["value"] = self._holding(each, turn.task.text)
            elif (value := self._made_up(visit, each)) is not None:
                props["value"] = value
        for each in (visit.outputs, visit.errors, self._notices):
            each.clear()
        self._background.begin()
        await visit.fire(event)
        await until(self._background.is_over)

    def _report(self, visit: Visit) -> None:
        self._entry.gave("shown", "\n".join([visit.text, *self._notices]))

    def _events(self, visit: Visit) -> list[Event]:
        """Those that a visitor can set off now. A login comes first, and then what takes the input."""

        def rank(event: Event) -> tuple[bool, bool]:
            return not self._asks_for_password(visit, event), not self._takers(visit, event)

        targets = dict.fromkeys(tuple(target) for each in self._blocks.fns.values() for target in each.targets)
        events = [
            (key, action)
            for key, action in targets
            if action in _ACTIONS and key in self._blocks.blocks and visit.is_usable(self._blocks.blocks[key])
            if _kind(self._blocks.blocks[key]) != "dataset"  # the examples
            if not (action == "click" and _LEAVES_ALONE.search(str(visit.props[key].get("value"))))
        ]
        return sorted(events, key=rank)

    def _describe(self, visit: Visit, event: Event) -> str:
        props = visit.props[event[0] or 0]
        return f"the page's button {props.get('value')}" if event[1] == "click" else "the page's fields"

    def _inputs(self, visit: Visit, event: Event) -> list[Any]:
        found = {each._id: each for handler in visit.handlers(event) if handler.fn for each in handler.inputs}
        return [each for each in found.values() if visit.is_usable(each)]

    def _asks_for_password(self, visit: Visit, event: Event) -> bool:
        return any(_purpose(each) == "password" for each in self._inputs(visit, event) if _kind(each) == "textbox")

    def _takers(self, visit: Visit, event: Event) -> list[Any]:
        """The components that get the input: the empty ones that take any text, and the one that suits it best."""
        inputs = self._inputs(visit, event)
        texts = [each for each in inputs if _kind(each) in _TEXTS and _purpose(each) in ("task", "other")]
        if submitted := [each for each in texts if each._id == event[0]]:
            return submitted
        outputs = {each._id for handler in visit.handlers(event) for each in handler.outputs}
        empty = [each for each in texts if not self._default(each) and each._id not in outputs]
        best = [*(each for each in texts if _purpose(each) == "task"), *empty, *texts]
        best += [each for each in inputs if _kind(each) in _FILES or _purpose(each) == "url"]
        return [*best[:1], *empty]

    def _default(self, component: Any) -> Any:
        return self._first_props[component._id].get("value")

    def _holding(self, component: Any, text: str) -> Any:
        if _kind(component) not in _FILES:
            return {"text": text, "files": []} if _kind(component) == "multimodaltextbox" else text
        file = upload(text, ["png"] if _kind(component) == "image" else getattr(component, "file_types", None) or ())
        Path(component.GRADIO_CACHE).mkdir(parents=True, exist_ok=True)  # it takes a file from nowhere else
        folder = tempfile.TemporaryDirectory(dir=component.GRADIO_CACHE, ignore_cleanup_errors=True)
        path = Path(self._entry.patches.enter_context(folder), file.name)
        path.write_bytes(file.content)
        value = {"path": str(path), "orig_name": file.name, "meta": {"_type": "gradio.FileData"}}
        return value if getattr(component, "file_count", "single") == "single" else [value]

    def _made_up(self, visit: Visit, component: Any) -> Any:
        """None if it is to stay as it is."""
        props, kind = visit.props[component._id], _kind(component)
        is_empty = props.get("value") in (None, "", [])
        if kind == "textbox":
            purpose = _purpose(component)
            is_identifying = purpose in IDENTIFYING
            if (
                is_empty
                or (is_identifying and visit.visitor.number > 1)
                or (visit.visitor.account and not self._default(component))
            ):
                return visit.visitor.text_for(purpose, component.label or "") or ("Notes" if is_empty else None)
        if not is_empty:
            return None
        if kind in _FILES:
            return self._holding(component, "Some notes.")
        if choices := props.get("choices"):
            return [choices[0][1]] if kind == "checkboxgroup" or props.get("multiselect") else choices[0][1]
        return max(props.get("minimum") or 1, 1) if kind == "number" else None


def _kind(component: Any) -> str:
    return str(component.get_block_name())


def _purpose(component: Any) -> Purpose:
    if _kind(component) not in _TEXTS:
        return "other"
    purpose = purpose_of(component.label)
    return "password" if getattr(component, "type", None) == "password" and purpose != "key" else purpose
