"""Picks a reader by what a file holds, never by its name."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from pydantic import ValidationError

from rolecall._internal.contract.view import dig
from rolecall._internal.document import explain
from rolecall._internal.encoding import undecoded_line
from rolecall._internal.errors import RolecallError
from rolecall._internal.readers import (
    adk,
    agent_framework,
    agents_sdk,
    autogen_console,
    autogen_saved,
    chat,
    crewai,
    crewai_log,
    labs,
    langchain,
    langgraph,
    langsmith,
    messages,
    span_files,
    tau_bench,
    traces,
)
from rolecall._internal.readers.build import ANY_ACT
from rolecall._internal.readers.stream import COLOUR, Damage, Item, check_length, documents, text_of
from rolecall._internal.values import shorten
from rolecall.run import Run, _Kind


@dataclass(frozen=True)
class _Whole:
    """A format in which one JSON value is a Run, or a session of several."""

    name: str
    fits: Callable[[Any], Any]
    read: Callable[[Any], Run | list[Run]]


@dataclass(frozen=True)
class _Pieces:
    """A format in which a Run is many values: a list of them, or one a line."""

    name: str
    fits: Callable[[Any], bool]
    read: Callable[[list[Any]], Sequence[Run | Damage]]
    starts_run: Callable[[list[Any], Any], bool] = lambda before, value: False
    continues: Callable[[Any], bool] = lambda value: False  # a piece that could be anything, were it alone


@dataclass
class _Unclaimed(Damage):
    """A value that no format takes for its own."""


@dataclass
class _Unreadable(Damage):
    """A value that has a format's marks, and not its shape."""


def _own(value: dict[str, Any]) -> Run:
    if isinstance(version := value.get("format"), int) and version > 1:
        raise ValueError(f"it has format {version}, and this Rolecall reads up to 1; upgrade Rolecall")
    return Run.model_validate(value)


def _is_own(value: Any) -> bool:
    """Spans, sessions and logs have events too."""
    if not (isinstance(value, dict) and "events" in value):
        return False
    events = value["events"] if isinstance(value["events"], list) else []
    kinds = [event["kind"] for event in events if isinstance(event, dict) and "kind" in event]
    if isinstance(value.get("format"), int) or any(kind in get_args(_Kind) for kind in kinds):
        return True
    return value.keys() <= Run.model_fields.keys() and bool(kinds or not events)


def _trace_runs(values: list[Any], is_paged: bool = False) -> list[Run | Damage]:
    """A broken trace hides no other in its file."""
    read = partial(traces.runs, is_paged=is_paged or span_files.has_more_pages(values))
    return [each for spans in traces.traces(values) for each in _attempt("trace", read, spans)]


def _langsmith_runs(values: list[Any]) -> list[Run | Damage]:
    export = langsmith.Export(values)
    found = _trace_runs(export.spans(), langsmith.has_more_pages(values))
    for each in found:
        if isinstance(each, Run):
            export.finish(each)
    return found


_WHOLE = [
    _Whole("Run", _is_own, _own),
    _Whole("ADK session", adk.is_session, adk.session),
    _Whole("RunState", agents_sdk.is_state, agents_sdk.state),
    _Whole("Agent Framework session", agent_framework.is_session, agent_framework.session),
    _Whole("CrewOutput", crewai.is_output, crewai.crew_run),
    _Whole("AutoGen state", autogen_saved.is_state, autogen_saved.state),
    _Whole("TaskResult", autogen_saved.is_result, autogen_saved.result),
    _Whole("team state", labs.is_team_state, labs.team_state),
    _Whole("workflow trace", labs.is_trace, labs.trace),
    _Whole("flow state", labs.is_flow_state, labs.flow_state),
    _Whole("state with its evaluation", labs.is_evaluated, labs.evaluated),
    _Whole("LangGraph state", langchain.history_in, lambda value: langchain.run(langchain.history_in(value) or ())),
    _Whole("tau-bench trial", tau_bench.is_trial, tau_bench.run),
    _Whole("chat history", chat.history_key, chat.wrapped),
]
_PIECES = [
    _Pieces(
        "AutoGen message",
        autogen_saved.is_message,
        lambda values: [autogen_saved.messages(values)],
        autogen_saved.starts_run,
        autogen_saved.could_be_message,
    ),
    _Pieces("CrewAI log", crewai_log.is_entry, crewai_log.from_json),
    _Pieces("ADK event", adk.is_event, adk.runs, continues=adk.could_be_event),
    _Pieces(
        "Agent Framework message",
        agent_framework.is_message,
        lambda values: [agent_framework.run(values)],
        agent_framework.starts_run,
    ),
    _Pieces("LangSmith run", langsmith.holds_runs, _langsmith_runs),
    _Pieces("span", span_files.holds_spans, _trace_runs),
    _Pieces(
        "LangChain message",
        langchain.is_message,
        lambda values: [langchain.run(values)],
        langchain.starts_run,
        langchain.could_be_message,
    ),
    _Pieces(
        "chat message", messages.is_message, lambda values: [chat.run(values)], chat.starts_run, chat.could_be_message
    ),
    _Pieces(
        "LangGraph update",
        langgraph.is_update,
        lambda values: [langgraph.stream(values)],
        continues=langgraph.could_be_update,
    ),
]
_THREAD_PLACES = ((), ("config", "configurable"), ("metadata",))
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id", "threadId", "sessionId", "conversationId")
_HEAD = 1 << 20
_TEXT = [
    (autogen_console.HEADER, autogen_console.runs),
    (crewai_log.HEADER, crewai_log.from_text),
    (labs.FLOW_HEADER, labs.printed_flow_states),
]


def runs(lines: Iterator[bytes], first_line: int) -> Iterator[Item]:
    """Each Run, or what is wrong where one should be. A log is told by a header within its first megabyte."""
    head: list[bytes] = []
    size = 0
    for line in lines:
        head.append(line)
        text = _log_line(line) if len(line) < _HEAD else ""
        if read := next((read for header, read in _TEXT if header.search(text)), None):
            return read(_texts(itertools.chain(head, lines), first_line))
        if (size := size + len(line)) > _HEAD:
            break
    items = _from_documents(documents(itertools.chain(head, lines), first_line))
    return _refused_once(items) if first_line == 1 else items


def _refused_once(items: Iterator[Item]) -> Iterator[Item]:
    """All that stands before the first Run gets one message, and so does a file in which there is none."""
    first, more = None, 0
    for item in items:
        if not isinstance(item[1], Damage) or isinstance(item[1], _Unreadable):
            items = itertools.chain([item], items)
            break
        if first is None:
            first = item
        else:
            more += 1
    if first:
        rest = f"; nor can the {more:,} after it be read" if more else ""
        yield first[0], Damage(first[1].cause + rest)
    yield from items


def _log_line(line: bytes) -> str:
    return text_of(COLOUR.sub(b"", line)).rstrip("\r\n")


def _texts(lines: Iterator[bytes], first_line: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, first_line):
        if undecoded_line(text := _log_line(line)):
            raise RolecallError(f"line {number} is not UTF-8 text; save the file as UTF-8")
        yield number, text


def _from_documents(values: Iterator[Item]) -> Iterator[Item]:
    """Gathers the values that belong to one Run, and reads each Run."""
    held: list[Any] = []
    start, kind, torn = 0, None, False
    for line, value in itertools.chain(values, [(0, None)]):
        if isinstance(value, Damage):
            torn = True
            yield line, value
            continue
        pieces, found = None, []
        if not (isinstance(value, Run) or _whole(value)):
            pieces = _pieces(value) or (kind if held and kind and kind.continues(value) else None)
        if line and not pieces:
            found = _read(value)
            if isinstance(found[0], _Unclaimed) and len(found) == 1:  # it may be an event of the Run around it
                torn = True
                yield line, found[0]
                continue
        if held and kind and (pieces is not kind or kind.starts_run(held, value)):
            if not (autogen_saved.is_result(value) and _repeats(value, held)):  # a stream ends with all of it again
                yield from ((start, _with_gaps(each, torn)) for each in _attempt(kind.name, kind.read, held))
            held, torn = [], False
        if pieces:
            start, kind = start if held else line, pieces
            held.append(value)
            check_length(held)
        elif line:
            torn = False
            yield from ((line, each) for each in found)


def _whole(value: Any) -> _Whole | None:
    return next((each for each in _WHOLE if each.fits(value)), None)


def _pieces(value: Any) -> _Pieces | None:
    return next((each for each in _PIECES if each.fits(value)), None)


def _pieces_of(values: list[Any]) -> _Pieces | None:
    """The first format that any value fits: a list of LangChain's messages may start with a plain chat message."""
    return next((each for each in _PIECES if any(map(each.fits, values))), None)


def _repeats(result: Any, held: list[Any]) -> bool:
    return held[0] in result["messages"]


def _with_gaps(item: Run | Damage, torn: bool) -> Run | Damage:
    """A damaged line may have been any of this Run's events."""
    if torn and isinstance(item, Run):
        item.lacks = list(dict.fromkeys([*item.lacks, *ANY_ACT, "model_call"]))
    return item


def _read(value: Any, depth: int = 0) -> list[Run | Damage]:
    if isinstance(value, Run):
        return [value]
    if whole := _whole(value):
        return _attempt(whole.name, lambda each: _with_thread(whole.read(each), each), value)
    if isinstance(value, list) and value and depth < 2:
        if autogen_saved.is_result(value[-1]) and _repeats(value[-1], value):  # a stream, collected in a list
            return _read(value[-1])
        if not any(map(_whole, value)) and (pieces := _pieces_of(value)):
            return _attempt(f"list of {pieces.name}s", pieces.read, value)
        if any(_whole(item) or isinstance(item, list) for item in value):
            return [each for item in value for each in _read(item, depth + 1)]
    what = f"an object with the keys {', '.join(value)}" if isinstance(value, dict) and value else repr(value)[:200]
    return [_Unclaimed(f"not a run in any format that Rolecall reads: {shorten(what, 80)}")]


def _with_thread(found: Run | list[Run], value: Any) -> list[Run]:
    """A saved history or state may name its session, as a LangGraph snapshot does in its config."""
    places = (dig(value, (*place, key)) for place in _THREAD_PLACES for key in _THREAD_KEYS)
    named = next((each for each in places if each and type(each) in (str, int)), None)
    runs = found if isinstance(found, list) else [found]
    for run in runs:
        run.thread = run.thread or (named and str(named))
    return runs


def _attempt(name: str, read: Callable[[Any], Sequence[Run | Damage]], value: Any) -> list[Run | Damage]:
    """The readers take a format's shape for granted. Here, what does not have it becomes an error."""
    try:
        return list(read(value))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        cause = explain(error)
        if name == "Run" and len(error["loc"]) > 1:
            outer, inner = error["loc"][:2]
            place = f"{outer}.{inner}" if isinstance(inner, int) else outer
            cause = f"{place}: {cause.removeprefix(f'{outer}: ')}"
    except KeyError as error:
        cause = f"an entry has no {error}"
    except ValueError as error:
        cause = str(error)
    except RecursionError:
        cause = "it is nested too deeply"
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        cause = f"a value has the wrong type ({error})"
    return [_Unreadable(f"cannot read this {name}: {cause}")]
