"""A Run in the contract's terms: it counts the turns, labels the messages, and pairs questions with answers.

`follow` runs for every event of every Run: measure a change to it with `benchmarks/peers.py`.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.contract.selector import Selector
from rolecall._internal.contract.view import YES, EventGroup, EventView
from rolecall._internal.names import fold
from rolecall.run import Run, ToolCall, ToolResult

Labels = Sequence[tuple[str, Selector]]
_CallKey = tuple[str, str | None]  # the tool and the call's id
_MOST_GROUPS = 4096


class Timeline:
    """Holds the state of one Run at a time; `start` begins the next."""

    def __init__(self, role_names: RoleNames, labels: Labels, subscribe: Callable[[EventGroup], None]) -> None:
        """`subscribe` gives each new group of events its listeners."""
        self.role_names, self._labels, self._subscribe = role_names, labels, subscribe
        self._groups: dict[str, dict[str | None, dict[Any, EventGroup]]] = defaultdict(lambda: defaultdict(dict))
        self._groups_left = _MOST_GROUPS

    def start(self, run: Run, denied: dict[int, bool] | None = None, first_index: int = 0) -> None:
        """`denied` overrules what the calls at those indexes say of themselves."""
        self._index = first_index - 1
        self._turn = 1
        self._opening_messages = 0  # how many messages the user sent before anyone else spoke
        self._denied = denied
        self._open: dict[_CallKey, EventView] = {}
        self._queued: dict[_CallKey, deque[EventView]] = {}  # behind an open call with the same key
        self.actors: dict[str | None, str | None] = {}  # who has acted, as the Run spells it, and their role
        self.task_id = run.task_id
        self.misnumbered: dict[str, EventView] = {}  # the first message whose "turns" or "task_id" is not as expected
        # Each "task" or "handoff" to which a role owes a reply.
        self.awaited_replies: dict[tuple[str, str | None], deque[EventView]] = {}
        self.faults: list[EventView] = []
        self.refusals: list[EventView] = []
        self.corrections: dict[int, bool] = {}  # calls whose result says otherwise than their `denied`

    def open_calls(self) -> list[EventView]:
        """Those that have no result yet."""
        if not self._open:
            return []
        calls = [*self._open.values(), *(call for queue in self._queued.values() for call in queue)]
        return [call for call in calls if not call.denied]

    def peek(self, event: Any) -> EventView:
        """An event other than a result, as it would look if it came next. Changes nothing."""
        if event.kind == "message":
            return self._view_message(
                event, self._group(event.kind, event.sender, event.type), self._index + 1, self._turn
            )
        return EventView(event, self._group_of(event), self._index + 1, self._turn)

    def follow(self, events: Iterable[Any]) -> None:
        """Tells the listeners of each event that happened, and then makes it part of the timeline."""
        actors, open_calls, awaited_replies, overruled = self.actors, self._open, self.awaited_replies, self._denied
        messages, calls, results = self._groups["message"], self._groups["tool_call"], self._groups["tool_result"]
        index, turn = self._index, self._turn
        for index, event in enumerate(events, self._index + 1):
            kind = event.kind
            if kind == "message":
                try:
                    group = messages[event.sender][event.type]
                except KeyError:
                    group = self._group(kind, event.sender, event.type)
                if (
                    group.takes_fast_path
                    and event.turn == turn
                    and event.task_id == self.task_id
                    and event.content
                    and not (awaited_replies or event.handoff or event.fault or event.content.isspace())
                ):
                    actors[group.name] = group.role  # all that `_take_message` would do
                else:
                    self._take_message(self._view_message(event, group, index, turn))
                turn += 1
            elif kind == "tool_call":
                try:
                    group = calls[event.role][event.tool] if event.alias is None else self._group_of(event)
                except KeyError:
                    group = self._group_of(event)
                denied = overruled.get(index, event.denied) if overruled else event.denied
                view = EventView(event, group, index, turn, denied)
                if denied:  # a refused call did not happen
                    self.refusals.append(view)
                    for listener in group.denial_listeners:
                        listener(view)
                else:
                    for listener in group.listeners:
                        listener(view)
                    actors[group.name] = group.role
                    if event.fault:
                        self.faults.append(view)
                if open_calls.setdefault((event.tool, event.call_id), view) is not view:
                    self._queued.setdefault((event.tool, event.call_id), deque()).append(view)
            elif kind == "tool_result":
                call = None if self._queued else open_calls.pop((event.tool, event.call_id), None)
                if call is None:
                    call = self._pair_call(event) or self._imply_call(event, index, turn)
                if call.denied != (event.status == "denied") and event.status is not None:
                    self.corrections[call.index] = not call.denied
                name = call.name if event.role is None else event.role
                alias = call.group.alias
                try:
                    group = results[name][event.tool] if alias is None else self._group(kind, name, event.tool, alias)
                except KeyError:
                    group = self._group(kind, name, event.tool)
                view = EventView(event, group, index, turn, False, call)
                for listener in group.listeners:
                    listener(view)
                if event.fault:
                    self.faults.append(view)
            else:
                self._take(EventView(event, self._group_of(event), index, turn), kind == "output")
        self._index, self._turn = index, turn

    def _take(self, view: EventView, acts: bool) -> None:
        group = view.group
        for listener in group.listeners:
            listener(view)
        if acts:
            self.actors[group.name] = group.role
        if view.event.fault:
            self.faults.append(view)

    def _view_message(self, event: Any, group: EventGroup, index: int, turn: int) -> EventView:
        view, content = EventView(event, group, index, turn), event.content
        view.blank = (content.isspace() if content else content is not None) and event.data is None
        if not group.agent:
            view.dispatch = group.coordinator and fold(event.recipient or "team") not in ("team", "user")
            view.is_task = view.dispatch or (group.user and turn == self._opening_messages + 1)
        if group.labels and not view.blank:
            self._label(view)
        return view

    def _take_message(self, view: EventView) -> None:
        event = view.event
        self._take(view, not view.blank)
        if event.turn != view.turn or event.task_id != self.task_id:
            self._note_numbers(view)
        if view.is_task and view.group.user:
            self._opening_messages = view.turn
        if self.awaited_replies or view.dispatch or event.handoff:
            self._pair_reply(view)

    def _group_of(self, event: Any) -> EventGroup:
        kind = event.kind
        topic = event.tool if kind in ("tool_call", "approval") else None
        return self._group(kind, None if kind == "step" else event.role, topic, getattr(event, "alias", None))

    def _group(self, kind: str, name: str | None, topic: str | None, alias: str | None = None) -> EventGroup:
        key = topic if alias is None else (topic, alias)
        if group := self._groups[kind][name].get(key):
            return group
        self._groups_left -= 1
        if not self._groups_left:
            for known in self._groups.values():
                known.clear()
            self._groups_left = _MOST_GROUPS
        group = self._groups[kind][name][key] = EventGroup(kind, name, topic, self.role_names, alias)
        if kind == "message" and not topic:
            group.labels = [label for label in self._labels if label[1].may_be_from(name)]
        self._subscribe(group)
        group.takes_fast_path = group.agent and not (group.labels or group.listeners)
        return group

    def _label(self, view: EventView) -> None:
        for name, selector in view.group.labels:
            answer = selector.match(view)
            if answer == YES and not view.possible_labels:
                view.group = self._group("message", view.group.name, name)
            elif answer:
                view.possible_labels += (name,)
            if answer == YES:
                break

    def _note_numbers(self, view: EventView) -> None:
        event = view.event
        if event.turn not in (None, view.turn):
            self.misnumbered.setdefault("turns", view)
        if self.task_id is None:  # a Run that states none: its messages must still agree
            self.task_id = event.task_id
        elif event.task_id not in (None, self.task_id):
            self.misnumbered.setdefault("task_id", view)

    def _pair_reply(self, view: EventView) -> None:
        event, awaited_replies = view.event, self.awaited_replies
        # Delegating a task is no reply to it. A blank is none either, but a person may answer by pressing Enter.
        key = ("handoff" if event.handoff or ("handoff", view.role) in awaited_replies else "task", view.role)
        if key in awaited_replies and (not view.blank or event.handoff or not view.agent):
            awaited_replies[key].popleft()
            if not awaited_replies[key]:
                del awaited_replies[key]
        if (view.dispatch or event.handoff) and not event.fault:
            key = ("task" if view.dispatch else "handoff", self.role_names.resolve(event.recipient or "team"))
            awaited_replies.setdefault(key, deque()).append(view)

    def _pair_call(self, result: Any) -> EventView | None:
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

    def _imply_call(self, result: Any, index: int, turn: int) -> EventView:
        """A result without its call still shows that the tool was called."""
        event = ToolCall(tool=result.tool, role=result.role, call_id=result.call_id, denied=result.status == "denied")
        call = EventView(event, self._group_of(event), index, turn, event.denied)
        if not call.denied:
            self._take(call, True)
        return call


def calls_with_results(run: Run) -> list[tuple[ToolCall, ToolResult | None]]:
    """Those that were not denied."""
    views: list[EventView] = []
    timeline = Timeline(RoleNames({}), (), lambda group: group.listeners.append(views.append))
    timeline.start(run)
    timeline.follow(run.events)
    results = {view.call.index: view.event for view in views if view.kind == "tool_result"}
    calls = [view for view in views if view.kind == "tool_call" and view.index not in timeline.corrections]
    return [(view.event, results.get(view.index)) for view in calls]
