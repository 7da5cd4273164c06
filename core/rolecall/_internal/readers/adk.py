"""Google ADK's sessions and events. As in a live run, each message of the user's starts a Run."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from rolecall._internal.providers.endings import fault_of
from rolecall._internal.readers import handoffs
from rolecall._internal.readers.build import HISTORY_LACKS, handoff
from rolecall._internal.readers.messages import ChatEntry, entries
from rolecall._internal.readers.parts import Dump, Part, ResultPart, TextPart, first, snake_keys
from rolecall._internal.readers.transcript import Transcript
from rolecall._internal.values import as_text, parse_json
from rolecall.run import Approval, Message, ModelCall, Run, Step, Stop, ToolCall

# What ADK writes as calls, and no tool runs.
_CONFIRMATION, _QUESTION, _CREDENTIAL = "adk_request_confirmation", "adk_request_input", "adk_request_credential"
_FINISH, _STRUCTURED_ANSWER = "finish_task", "set_model_response"
_OWN_CALLS = (_CONFIRMATION, _QUESTION, _CREDENTIAL, _FINISH, _STRUCTURED_ANSWER)
_MARKS = {"invocationId", "invocation_id", "nodeInfo", "node_info"}


def is_event(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("author"), str) and bool(_MARKS & value.keys())


def could_be_event(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("author"), str)


def is_session(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(value.get("events"), list)):
        return False
    return bool({"appName", "app_name"} & value.keys()) or any(map(is_event, value["events"]))


def session(value: Dump) -> list[Run]:
    return runs(value["events"], value.get("id"))


def runs(values: Sequence[Any], session_id: Any = None) -> list[Run]:
    """Events that name no session still are one conversation, so their content gives it a name."""
    turns: list[list[Dump]] = [[]]
    for event in map(snake_keys, values):
        if _starts_turn(event) and any(each["author"] != "user" for each in turns[-1]) and not _task_asks(turns[-1]):
            turns.append([])
        turns[-1].append(event)
    authors = {event["author"] for turn in turns for event in turn}
    found = [run for turn in turns if (run := _TurnReader(turn, authors).run()).events]
    if not found:
        raise ValueError("it has no messages, calls or steps")
    if not session_id and len(found) > 1:
        session_id = hashlib.sha256(as_text(list(values)).encode()).hexdigest()[:16]
    for run in found:
        run.thread = str(session_id) if session_id else None
    return found


def _starts_turn(event: Dump) -> bool:
    """The answer to a call continues the Run that waits for it."""
    if event["author"] != "user" or not (entry := _entry(event)):
        return False
    return not any(isinstance(part, ResultPart) for part in entry.parts)


def _task_asks(events: Sequence[Dump]) -> bool:
    """Whether they end with the words of an agent in the mode `task`, which goes on with the user's answer."""
    last = next((each for each in reversed(events) if "content" in each), None)
    if last is None or last["author"] == "user" or "isolation_scope" not in last or not (entry := _entry(last)):
        return False
    return not any(isinstance(part, ToolCall | ResultPart) for part in entry.parts)


def _node_path(event: Dump) -> str:
    return str(event.get("node_info", {}).get("path") or "")


def _node(event: Dump) -> str | None:
    """A workflow is the author of what its functions give. Their own names are at the end of the path."""
    *outer, own = (each.partition("@")[0] for each in _node_path(event).split("/"))
    return own if event["author"] in outer and own != event["author"] else None


def _time(event: Dump) -> datetime | None:
    """Python writes seconds, and Java and TypeScript milliseconds."""
    if not isinstance(stamp := event.get("timestamp"), int | float):
        return None
    return datetime.fromtimestamp(stamp / 1000 if stamp > 1e11 else stamp, UTC)


def _entry(event: Dump) -> ChatEntry | None:
    """None for an event that only changes the state."""
    is_user = event["author"] == "user" or "input_transcription" in event
    transcription = first(event, "input_transcription", "output_transcription")
    parts = event.get("content", {}).get("parts") or []
    if transcription and not parts:
        parts = [{"text": transcription.get("text") or ""}]
    if not (parts or "finish_reason" in event or "error_code" in event):
        return None
    about = {"grounding_metadata": event.get("grounding_metadata")}
    (entry,) = entries({"role": "user" if is_user else "model", "parts": parts, "response_metadata": about})
    entry.name, entry.at = None if is_user else _node(event) or event["author"], _time(event)
    entry.endings = [event["finish_reason"]] if "finish_reason" in event else []
    if code := event.get("error_code"):
        entry.endings.append(code if fault_of([code]) else "error")
        if not parts:
            entry.parts.append(TextPart(event.get("error_message", "")))
    if event.get("interrupted"):
        entry.endings.append("incomplete")
    if usage := snake_keys(event.get("usage_metadata", {})):
        asked, total = usage.get("prompt_token_count"), usage.get("total_token_count")
        answered = int(total) - int(asked) if asked and total else usage.get("candidates_token_count")
        entry.model_call = ModelCall(model=event.get("model_version"), input_tokens=asked, output_tokens=answered)
    return entry


def _unwrapped(result: ResultPart) -> ResultPart:
    """ADK puts what is no dict under the key `result`, and its tools report a failure under `status`."""
    fields = parse_json(result.content or "")
    if isinstance(fields, dict) and fields.keys() == {"result"}:
        result.content = "" if fields["result"] is None else as_text(fields["result"])
    elif isinstance(fields, dict) and fields.get("status") == "error":
        result.status = "error"
    return result


def _without_retried(events: Sequence[Dump]) -> list[Dump]:
    """Leaves out a node's error if the node was tried again, and a partial reply if more of it follows."""
    kept: list[Dump] = []
    later_paths: set[str] = set()
    later_authors: set[str] = set()
    for event in reversed(events):
        is_error = "error_code" in event and "content" not in event and not fault_of([event["error_code"]])
        if event.get("partial"):
            if event["author"] not in later_authors:
                kept.append(event | {"interrupted": True})
        elif not (is_error and _node_path(event) in later_paths - {""}):
            kept.append(event)
        later_paths.add(_node_path(event))
        later_authors.add(event["author"])
    return kept[::-1]


class _TurnReader:
    def __init__(self, events: Sequence[Dump], authors: set[str]) -> None:
        self._authors = authors
        self._task_asks = _task_asks(events)
        self._transcript = Transcript(authors, has_names=True)
        self._state: Dump = {}
        self._requests: dict[str | None, ToolCall] = {}  # the open requests to a person, by id
        self._long_running: set[str] = set()  # the ids of such calls, until the user sends a result
        self._asked_transfers: list[Message] = []  # in the last reply
        self._pipeline_transfers: list[Message] = []
        self._steps: dict[str, Step] = {}  # by the node's path
        for event in _without_retried(events):
            self._add(event)

    def run(self) -> Run:
        handoffs.lead_to_next_agent(self._pipeline_transfers, self._transcript.events)
        self._transcript.note_agent_tools("request")
        is_waiting = self._requests or self._long_running or self._task_asks
        stop = Stop(reason="needs_human" if is_waiting else "unknown")
        return self._transcript.run(framework="adk", lacks=[*HISTORY_LACKS], stop=stop, state=self._state or None)

    def _add(self, event: Dump) -> None:
        actions = snake_keys(event.get("actions", {}))
        self._state |= actions.get("state_delta", {})
        self._step(event, actions.get("route"))
        if entry := _entry(event):
            call_ids = {each.call_id or "" for each in entry.calls}
            self._long_running |= call_ids.intersection(event.get("long_running_tool_ids", ()))
            # A call that waits for a person gets a result that only says so, and its real one later.
            waiting = {*actions.get("requested_tool_confirmations", ()), *actions.get("requested_auth_configs", ())}
            entry.parts = [new for part in entry.parts for new in self._parts(part, entry.role == "user", waiting)]
            if not entry.parts:
                entry.role = "tool"  # nobody speaks, but its model call counts
            count = len(self._transcript.events)
            self._transcript.add(entry)
            if entry.calls:
                added = self._transcript.events[count:]
                self._asked_transfers = [each for each in added if isinstance(each, Message) and each.handoff]
        if target := actions.get("transfer_to_agent"):
            self._transfer(event, target)

    def _step(self, event: Dump, route: Any) -> None:
        node = _node(event)
        if route is None and (node is None or _node_path(event) in self._steps):
            return
        for branch in route if isinstance(route, list) else [route]:
            label = None if branch is None else as_text(branch)
            if (step := self._steps.get(_node_path(event))) and step.branch is None:
                step.branch = label
            else:
                self._steps[_node_path(event)] = step = Step(
                    name=node or event["author"], branch=label, at=_time(event)
                )
                self._transcript.events.append(step)

    def _parts(self, part: Part, is_users: bool, waiting: set[str]) -> Iterator[Part]:
        if isinstance(part, ToolCall) and part.tool in _OWN_CALLS:
            yield from self._own_call(part)
        elif isinstance(part, ResultPart):
            if is_users:
                self._long_running.discard(part.call_id or "")
            if part.tool in _OWN_CALLS:
                yield from self._answer(self._requests.pop(part.call_id, None), _unwrapped(part))
            elif part.call_id not in waiting:
                yield _unwrapped(part)
        else:
            yield part

    def _own_call(self, call: ToolCall) -> Iterator[Part]:
        if call.tool in (_CONFIRMATION, _QUESTION, _CREDENTIAL):
            self._requests[call.call_id] = call
        if call.tool == _CONFIRMATION:
            yield Approval(decision="pending", call_id=_confirmed_call(call))
        elif call.tool == _QUESTION:
            yield TextPart(as_text(call.arguments.get("message") or ""))
        elif call.tool == _FINISH:
            yield TextPart(as_text(call.arguments))

    def _answer(self, request: ToolCall | None, result: ResultPart) -> Iterator[Part]:
        if request and request.tool == _CONFIRMATION:
            fields = parse_json(result.content or "", {})
            if isinstance(fields.get("response"), str):  # as ADK's web page sends it
                fields = parse_json(fields["response"], {})
            decision: Any = "approved" if fields.get("confirmed") is True else "rejected"
            yield Approval(decision=decision, call_id=_confirmed_call(request))
        elif result.tool == _QUESTION:
            yield TextPart(result.content)

    def _transfer(self, event: Dump, target: str) -> None:
        """Of several in one reply, ADK takes one. A tool or a callback can make one that no reply asked for."""
        asked, self._asked_transfers = self._asked_transfers, []
        taken = next((each for each in reversed(asked) if each.recipient == target), None)
        if taken is None:
            taken = handoff(event["author"], target)
            taken.at = _time(event)
            self._transcript.events.append(taken)
        for other in asked:
            if other.recipient != target:
                other.fault = other.fault or "unrouted"
        if target not in self._authors:
            self._pipeline_transfers.append(taken)


def _confirmed_call(request: ToolCall) -> Any:
    return snake_keys(request.arguments)["original_function_call"].get("id")
