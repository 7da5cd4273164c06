"""The script that makes an app say again what some Runs said."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rolecall._internal.backends.results import check_references
from rolecall._internal.contract.contract import Contract
from rolecall._internal.contract.view import EventView
from rolecall._internal.errors import RolecallError
from rolecall._internal.names import fold
from rolecall._internal.values import as_text, parse_json
from rolecall.run import Run

_CHOOSE_BY_NAME = ("autogen", "ag2")  # their own model calls are answered with the next speaker's name

_Reply = dict[str, Any]


@dataclass
class InferredScript:
    replies: dict[str, list[_Reply]] = field(default_factory=dict)
    results: dict[str, list[Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # where the app may not repeat the Runs

    def as_written(self) -> dict[str, Any]:
        """With the short form of all that has one."""
        replies = {role: list(map(_short, own)) for role, own in self.replies.items()}
        tools = {tool: own[0] if all(each == own[0] for each in own) else own for tool, own in self.results.items()}
        return {"replies": replies} | ({"tools": tools} if tools else {})


def infer_script(runs: Sequence[tuple[str, Run]]) -> InferredScript:
    """The replies of each Run follow those of the one before, as when one app starts several teams."""
    script = InferredScript()
    for source, run in runs:
        _RunReader(source, run, script).read()
    script.warnings = list(dict.fromkeys(script.warnings))
    return script


def _short(reply: _Reply) -> Any:
    if reply.keys() == {"say"}:
        return reply["say"]
    return reply | {"call": reply["call"][0]} if len(reply.get("call", ())) == 1 else reply


def _is_plain(data: Any) -> bool:
    """Whether a script would take it as it is, with no `$result` in it."""
    try:
        check_references(data)
    except ValueError:
        return False
    return '"$result":' not in as_text(data)


class _RunReader:
    """A model call opens a reply, and what its role does next fills it. Without model calls, the acts alone tell."""

    def __init__(self, source: str, run: Run, script: InferredScript) -> None:
        self._source, self._run, self._script = source, run, script
        self._views = Contract.load({})._view_events(run)
        self._results = {view.call.index: view for view in self._views if view.kind == "tool_result"}
        self._shows_requests = "model_call" not in run.lacks and any(view.kind == "model_call" for view in self._views)
        self._asked: dict[tuple[str | None, str | None], EventView] = {}  # by role and parent, until its reply is seen
        self._calling: dict[tuple[str | None, str | None], tuple[_Reply, list[EventView]]] = {}
        self._unknown: Counter[str] = Counter()

    def read(self) -> None:
        if lacking := [kind.replace("_", " ") + "s" for kind in ("message", "tool_call") if kind in self._run.lacks]:
            self._warn(f"it does not show all {' and '.join(lacking)}, so the script may lack some")
        for view in self._views:
            if view.kind == "model_call":
                self._take_request(view)
            elif view.kind == "tool_call" and not view.event.hosted:
                self._take_call(view)
            elif view.kind == "message":
                self._take_message(view)
            elif view.kind == "approval" and view.event.decision != "pending" and view.event.tool:
                self._add("user", {"approval": view.event.decision})
        self._take_results()
        self._unknown.update(view.who for view in self._asked.values())
        for role, count in self._unknown.items():
            self._warn(f"it does not show {count} of the replies to {role}; add any that the app needs")
        if any(view.event.redacted for view in self._views if view.kind != "model_call"):
            self._warn("it was redacted, so the script has placeholders in place of some values")

    def _warn(self, text: str) -> None:
        self._script.warnings.append(f"{self._source}: {text}")

    def _not_kept(self, view: EventView, what: str) -> RolecallError:
        return RolecallError(f"{self._source}: turn {view.turn}: the source did not keep {what}, which a script needs")

    def _add(self, role: str | None, reply: _Reply) -> _Reply:
        name = (role or "system").strip()
        known = next((each for each in self._script.replies if fold(each) == fold(name)), name)
        self._script.replies.setdefault(known, []).append(reply)
        return reply

    def _take_request(self, view: EventView) -> None:
        if view.event.finish_reasons is None and view.event.output_tokens == 0:  # for embeddings
            return
        who = view.role, view.event.parent
        self._calling.pop(who, None)
        if view.role == "system" and self._run.framework in _CHOOSE_BY_NAME:
            later = (each for each in self._views[view.index + 1 :] if each.kind in ("model_call", "message"))
            if (chosen := next(later, None)) and chosen.role != "system":
                self._add("system", {"say": chosen.name})
                return
        if who in self._asked:
            self._unknown[view.who] += 1
        self._asked[who] = view

    def _was_asked(self, view: EventView) -> bool:
        """Takes the request that this act answers. A graph may ask in one node, and act in the next."""
        own = [who for who in self._asked if who[0] == view.role]
        who = view.role, view.event.parent
        if own:
            del self._asked[who if who in own else own[0]]
        return bool(own)

    def _take_call(self, view: EventView) -> None:
        event, who = view.event, (view.role, view.event.parent)
        if event.by_hand:
            return
        if event.arguments is None:
            raise self._not_kept(view, f"the arguments of {view.what}")
        reply, calls = self._calling.get(who, ({}, []))
        if self._shows_requests:
            if not calls and not self._was_asked(view):
                return  # the app's own code made the call
        elif all(each.index in self._results and self._results[each.index].index < view.index for each in calls):
            calls = []
        if not calls:
            reply = self._add(view.name, {"call": []})
        reply["call"].append({event.tool: event.arguments if _is_plain(event.arguments) else as_text(event.arguments)})
        self._calling[who] = reply, [*calls, view]

    def _take_message(self, view: EventView) -> None:
        event = view.event
        if view.is_task:
            return
        reply, calls = self._calling.pop((view.role, event.parent), ({}, []))
        if view.role == "user":
            self._add("user", {"say": self._text_of(view)})
        elif self._is_model_reply(view, calls):
            self._add(view.name, self._reply_of(view))
        elif event.handoff and calls:
            reply |= self._reply_of(view)

    def _is_model_reply(self, view: EventView, calls: list[EventView]) -> bool:
        if self._shows_requests:
            return self._was_asked(view)
        return view.agent and not self._sums_up(view, calls)

    def _sums_up(self, view: EventView, calls: list[EventView]) -> bool:
        """A framework may end a turn with the tools' results, and ask no model."""
        results = [self._results[each.index].event.content or "" for each in calls if each.index in self._results]
        return bool(results) and view.event.content == "\n".join(results)

    def _text_of(self, view: EventView) -> str:
        if view.event.content is None and view.event.data is None:
            raise self._not_kept(view, f"the text of {view.what}")
        return as_text(view.event.data if view.event.content is None else view.event.content)

    def _reply_of(self, view: EventView) -> _Reply:
        event = view.event
        if event.handoff:
            to = (event.recipient or "").strip()
            has_words = event.content and not event.content.startswith(f"Transferred to {to}")  # else the framework's
            return {"handoff": to} | ({"say": event.content} if has_words else {})
        text = self._text_of(view)
        data = None if event.data is None else parse_json(text)
        if self._run.framework == "langgraph" and isinstance(data, dict) and data == event.data:
            values = list(data.values())  # of the node's update to the state
            if len(values) == 1 and isinstance(values[0], dict):
                data = values[0]
            else:
                self._warn(f"it has what {view.who} wrote to the state, which may not be all that its model said")
        return {"json": data} if isinstance(data, dict | list) and _is_plain(data) else {"say": text}

    def _take_results(self) -> None:
        executed = [view for _, view in sorted(self._results.items()) if view.event.status != "denied"]
        with_teams = self._tools_with_teams(executed)
        for view in executed:
            event = view.event
            if event.cached or view.call.event.hosted:
                continue
            if event.tool in with_teams:
                self._warn(f"other roles speak inside {event.tool}, so it has no result in the script, and executes")
            elif event.content is None:
                raise self._not_kept(view, f"the result of {view.what}")
            else:
                result = {"fail": event.content} if event.status == "error" else event.content
                self._script.results.setdefault(event.tool, []).append(result)

    def _tools_with_teams(self, results: list[EventView]) -> set[str]:
        """A role that only works beside a slow tool also acts before that is called, or after it has ended."""
        around: dict[str | None, list[set[str]]] = {}  # for each time that a role speaks, the tools that are running
        for view in self._views:
            if view.kind in ("message", "model_call") and view.agent:
                running = (each for each in results if each.call.index < view.index < each.index)
                around.setdefault(view.role, []).append({each.event.tool for each in running if each.role != view.role})
        return {tool for times in around.values() if all(times) for tools in times for tool in tools}
