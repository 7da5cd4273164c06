"""A Run in the contract's terms: it counts the turns, labels the messages, and pairs questions with answers.

`follow` runs for every event of every Run: measure a change to it with `benchmarks/peers.py`.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from rolecall._names import fold
from rolecall.contract._cast import Cast
from rolecall.contract._seen import YES, Listener, Seen, Sort
from rolecall.contract._selector import Selector
from rolecall.run import Run, ToolCall

Labels = Sequence[tuple[str, Selector]]
_CallKey = tuple[str, str | None]  # the tool and the call's id
_MOST_SORTS = 4096


class Story:
    """Holds the state of one Run at a time; `start` begins the next."""

    def __init__(self, cast: Cast, labels: Labels, listeners: Callable[[Sort], list[Listener]]) -> None:
        self._cast, self._labels, self._listeners = cast, labels, listeners
        self._sorts: dict[str, dict[str | None, dict[str | None, Sort]]] = defaultdict(lambda: defaultdict(dict))
        self._room = _MOST_SORTS

    def start(self, run: Run, denied: dict[int, bool] | None = None) -> None:
        """`denied` overrules what the calls at those indexes say of themselves."""
        self._index = -1
        self._turn = 1
        self._opening = 0  # how many messages the user sent before anyone else spoke
        self._denied = denied
        self._open: dict[_CallKey, Seen] = {}
        self._queued: dict[_CallKey, deque[Seen]] = {}  # behind an open call with the same key
        self.actors: dict[str | None, str | None] = {}  # who has acted, as the Run spells it, and their role
        self.task_id = run.task_id
        self.strays: dict[str, Seen] = {}  # the first message whose "turns" or "task_id" is not as expected
        self.waits: dict[tuple[str, str | None], deque[Seen]] = {}  # each "task" or "handoff" that a role owes a reply
        self.faults: list[Seen] = []
        self.refusals: list[Seen] = []
        self.corrections: dict[int, bool] = {}  # calls whose result says otherwise than their `denied`

    def open_calls(self) -> list[Seen]:
        """Those that have no result yet."""
        if not self._open:
            return []
        calls = [*self._open.values(), *(call for queue in self._queued.values() for call in queue)]
        return [call for call in calls if not call.denied]

    def peek(self, event: Any) -> Seen:
        """An event other than a result, as it would be seen if it came next. Changes nothing."""
        if event.kind == "message":
            return self._see_message(
                event, self._sort(event.kind, event.sender, event.type), self._index + 1, self._turn
            )
        return Seen(event, self._sort_of(event), self._index + 1, self._turn)

    def follow(self, events: Iterable[Any]) -> None:
        """Tells the listeners of each event that happened, and then makes it part of the story."""
        actors, open_calls, waits, overruled = self.actors, self._open, self.waits, self._denied
        messages, calls, results = self._sorts["message"], self._sorts["tool_call"], self._sorts["tool_result"]
        index, turn = self._index, self._turn
        for index, event in enumerate(events, self._index + 1):
            kind = event.kind
            if kind == "message":
                try:
                    sort = messages[event.sender][event.type]
                except KeyError:
                    sort = self._sort(kind, event.sender, event.type)
                if (
                    sort.unheeded
                    and event.turn == turn
                    and event.task_id == self.task_id
                    and event.content
                    and not (waits or event.handoff or event.fault or event.content.isspace())
                ):
                    actors[sort.name] = sort.role  # all that `_take_message` would do
                else:
                    self._take_message(self._see_message(event, sort, index, turn))
                turn += 1
            elif kind == "tool_call":
                try:
                    sort = calls[event.role][event.tool]
                except KeyError:
                    sort = self._sort(kind, event.role, event.tool)
                denied = overruled.get(index, event.denied) if overruled else event.denied
                seen = Seen(event, sort, index, turn, denied)
                if denied:  # a refused call did not happen
                    self.refusals.append(seen)
                else:
                    for listener in sort.listeners:
                        listener(seen)
                    actors[sort.name] = sort.role
                    if event.fault:
                        self.faults.append(seen)
                if open_calls.setdefault((event.tool, event.call_id), seen) is not seen:
                    self._queued.setdefault((event.tool, event.call_id), deque()).append(seen)
            elif kind == "tool_result":
                call = None if self._queued else open_calls.pop((event.tool, event.call_id), None)
                if call is None:
                    call = self._pair_call(event) or self._imply_call(event, index, turn)
                if call.denied != (event.status == "denied") and event.status is not None:
                    self.corrections[call.index] = not call.denied
                name = call.name if event.role is None else event.role
                try:
                    sort = results[name][event.tool]
                except KeyError:
                    sort = self._sort(kind, name, event.tool)
                seen = Seen(event, sort, index, turn, False, call)
                for listener in sort.listeners:
                    listener(seen)
                if event.fault:
                    self.faults.append(seen)
            else:
                self._take(Seen(event, self._sort_of(event), index, turn), kind == "output")
        self._index, self._turn = index, turn

    def _take(self, seen: Seen, acts: bool) -> None:
        sort = seen.sort
        for listener in sort.listeners:
            listener(seen)
        if acts:
            self.actors[sort.name] = sort.role
        if seen.event.fault:
            self.faults.append(seen)

    def _see_message(self, event: Any, sort: Sort, index: int, turn: int) -> Seen:
        seen, content = Seen(event, sort, index, turn), event.content
        seen.blank = (content.isspace() if content else content is not None) and event.data is None
        if not sort.agent:
            seen.dispatch = sort.coordinator and fold(event.recipient or "team") not in ("team", "user")
            seen.aside = seen.dispatch or (sort.user and turn == self._opening + 1)
        if sort.labels and not seen.blank:
            self._label(seen)
        return seen

    def _take_message(self, seen: Seen) -> None:
        event = seen.event
        self._take(seen, not seen.blank)
        if event.turn != seen.turn or event.task_id != self.task_id:
            self._note_numbers(seen)
        if seen.aside and seen.sort.user:
            self._opening = seen.turn
        if self.waits or seen.dispatch or event.handoff:
            self._pair_reply(seen)

    def _sort_of(self, event: Any) -> Sort:
        kind = event.kind
        topic = event.tool if kind in ("tool_call", "approval") else None
        return self._sort(kind, None if kind == "step" else event.role, topic)

    def _sort(self, kind: str, name: str | None, topic: str | None) -> Sort:
        if sort := self._sorts[kind][name].get(topic):
            return sort
        self._room -= 1
        if not self._room:
            for known in self._sorts.values():
                known.clear()
            self._room = _MOST_SORTS
        sort = self._sorts[kind][name][topic] = Sort(kind, name, topic, self._cast)
        if kind == "message" and not topic:
            sort.labels = [label for label in self._labels if label[1].may_be_from(name)]
        sort.listeners = self._listeners(sort)
        sort.unheeded = sort.agent and not (sort.labels or sort.listeners)
        return sort

    def _label(self, seen: Seen) -> None:
        for name, selector in seen.sort.labels:
            answer = selector.match(seen)
            if answer == YES and not seen.maybe:
                seen.sort = self._sort("message", seen.sort.name, name)
            elif answer:
                seen.maybe += (name,)
            if answer == YES:
                break

    def _note_numbers(self, seen: Seen) -> None:
        event = seen.event
        if event.turn not in (None, seen.turn):
            self.strays.setdefault("turns", seen)
        if self.task_id is None:  # a Run that states none: its messages must still agree
            self.task_id = event.task_id
        elif event.task_id not in (None, self.task_id):
            self.strays.setdefault("task_id", seen)

    def _pair_reply(self, seen: Seen) -> None:
        event, waits = seen.event, self.waits
        # Delegating a task is no reply to it. A blank is none either, but a person may answer by pressing Enter.
        key = ("handoff" if event.handoff or ("handoff", seen.role) in waits else "task", seen.role)
        if key in waits and (not seen.blank or event.handoff or not seen.agent):
            waits[key].popleft()
            if not waits[key]:
                del waits[key]
        if (seen.dispatch or event.handoff) and not event.fault:
            key = ("task" if seen.dispatch else "handoff", self._cast.resolve(event.recipient or "team"))
            waits.setdefault(key, deque()).append(seen)

    def _pair_call(self, result: Any) -> Seen | None:
        """The open call that a result ends, even where one of the two has no id, or they spell the tool differently."""
        key = tool, call_id = result.tool, result.call_id
        if key not in self._open:
            near = (each for each in islice(self._open, 1000) if fold(each[0]) == fold(tool))
            key = next((each for each in near if each[1] == call_id or None in (each[1], call_id)), key)
        call = self._open.pop(key, None)
        if key in self._queued:
            self._open[key] = self._queued[key].popleft()
            if not self._queued[key]:
                del self._queued[key]
        return call

    def _imply_call(self, result: Any, index: int, turn: int) -> Seen:
        """A result without its call still shows that the tool was called."""
        event = ToolCall(tool=result.tool, role=result.role, call_id=result.call_id, denied=result.status == "denied")
        call = Seen(event, self._sort_of(event), index, turn, event.denied)
        if not call.denied:
            self._take(call, True)
        return call
