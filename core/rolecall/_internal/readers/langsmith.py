"""LangSmith's runs, as its API, its SDKs and its exports give them. Each is a span."""

from collections.abc import Iterator, Sequence
from typing import Any

from rolecall._internal.readers.build import mark_unread
from rolecall._internal.readers.parts import Dump, first, without_nulls
from rolecall._internal.readers.span_messages import data
from rolecall._internal.readers.spans import ANY_SPAN
from rolecall._internal.values import as_text
from rolecall.run import Run

_HOLDERS = ("runs", "traces", "post", "patch", "child_runs")
_UUID_LENGTH = 36
# LangGraph leaves a node by raising these, which are no failures.
_INTERRUPTS = ("GraphInterrupt(", "NodeInterrupt(")
_JUMPS = ("ParentCommand(", *_INTERRUPTS)


def _is_record(value: Any) -> bool:
    """The update that ends a run has no type, and may have its id only at the end of its dotted order."""
    if not isinstance(value, dict):
        return False
    is_run = "run_type" in value and bool({"id", "run_id"} & value.keys()) and bool({"start_time", "inputs"} & {*value})
    return is_run or isinstance(value.get("dotted_order"), str)


def _held(value: Dump) -> list[Any]:
    return [each for key in _HOLDERS if isinstance(value.get(key), list) for each in value[key]]


def holds_runs(value: Any) -> bool:
    return _is_record(value) or (isinstance(value, dict) and any(map(holds_runs, _held(value))))


def has_more_pages(values: Sequence[Any]) -> bool:
    return bool((values[-1].get("cursors") or {}).get("next"))


def _records_in(value: Any, parent: str | None = None) -> Iterator[Dump]:
    if not isinstance(value, dict) or not (_is_record(value) or value.keys() & set(_HOLDERS)):
        raise ValueError(f"it has {value!r:.40} where a run should be")
    if _is_record(value):
        record = without_nulls({"parent_run_id": parent}) | without_nulls(value)
        parent = record["id"] = str(first(value, "id", "run_id") or value["dotted_order"][-_UUID_LENGTH:])
        yield record
    for each in _held(value):
        yield from _records_in(each, parent)


class Export:
    """The runs of one file, each with its updates."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._records: dict[str, Dump] = {}
        for record in (record for value in values for record in _records_in(value)):
            self._records.setdefault(record["id"], {}).update(record)
        records = self._records.values()
        for record in records:
            record["trace_id"] = str(record.get("trace_id") or self._root_id(record))
        self._model_parents = {each.get("parent_run_id") for each in records if each.get("run_type") == "llm"}
        # `hide_inputs` leaves an empty object, which is also what a tool without arguments has.
        self._with_inputs = {each["trace_id"] for each in records if data(each.get("inputs"))}
        self._interrupted = {each["trace_id"] for each in records if str(each.get("error")).startswith(_INTERRUPTS)}
        self._missing = {
            each["trace_id"]: child
            for each in records
            for child in data(first(each, "child_run_ids", "direct_child_run_ids")) or ()
            if child not in self._records
        }

    def _root_id(self, record: Dump) -> str:
        if order := record.get("dotted_order"):
            return str(order.partition(".")[0][-_UUID_LENGTH:])
        seen = set()
        while record.get("parent_run_id") in self._records and record["id"] not in seen:
            seen.add(record["id"])
            record = self._records[record["parent_run_id"]]
        return str(first(record, "parent_run_id", "id"))

    def spans(self) -> list[Dump]:
        if all(each.get("run_type") == "chain" and "parent_run_id" not in each for each in self._records.values()):
            raise ValueError("it has only the root of each trace; export the traces with their child runs")
        return [self._span(record) for record in self._records.values()]

    def finish(self, run: Run) -> None:
        """Adds what only LangSmith's own fields say."""
        if run.trace_id in self._interrupted and run.stop.reason == "unknown":
            run.stop.reason = "needs_human"
        if child := self._missing.get(run.trace_id):
            mark_unread(run, f"the child run {child} is missing", (*ANY_SPAN, "step"))

    def _span(self, record: Dump) -> Dump:
        kind = record.get("run_type", "unknown")
        metadata = (data(record.get("extra")) or {}).get("metadata") or first(record, "metadata", "custom_metadata")
        metadata = data(metadata) or {}
        is_traced_function = metadata.get("ls_method") == "traceable" and "langgraph_node" not in metadata
        if kind == "chain" and is_traced_function and record["id"] in self._model_parents:
            kind = "agent"  # as in an app with no framework, the function that asks a model is a role
        error = record.get("error") or ("error" if record.get("status") == "error" else None)
        if kind != "tool" and str(error).startswith(_JUMPS):
            error = None
        output, usage = _output(data(record.get("outputs"))), record.get("token_usage") or record
        attributes = {
            "langsmith.span.kind": kind,
            "metadata": metadata,
            "input.value": data(record.get("inputs")) if record["trace_id"] in self._with_inputs else None,
            "output.value": output,
        }
        if kind == "agent":
            attributes["agent.name"] = record.get("name")
        elif kind == "tool":
            attributes["input.value"] = _arguments(attributes["input.value"])
        elif kind in ("llm", "embedding"):  # the counts of any other run are those of its children
            stated = (output.get("usage_metadata") if isinstance(output, dict) else None) or {}
            attributes |= {
                "llm.model_name": metadata.get("ls_model_name"),
                "llm.token_count.prompt": usage.get("prompt_tokens") or stated.get("input_tokens"),
                "llm.token_count.completion": usage.get("completion_tokens") or stated.get("output_tokens"),
                "llm.cost.total": float(record.get("total_cost") or 0) or None,
            }
        return {
            "trace_id": record["trace_id"],
            "span_id": record["id"],
            "parent_id": record.get("parent_run_id"),
            "name": record.get("name", ""),
            "start_time": record.get("start_time"),
            "end_time": record.get("end_time"),
            "status_code": "ERROR" if error else "OK",
            "status_message": error and as_text(error).partition("Traceback (most recent")[0].strip(),
            "attributes": attributes,
        }


def _output(outputs: Any) -> Any:
    """What is no dict stands under one key. `hide_outputs` leaves an empty object."""
    if isinstance(outputs, dict) and outputs.keys() in ({"output"}, {"outputs"}):
        (output,) = outputs.values()
        return "" if output is None else output
    return outputs or None


def _arguments(inputs: Any) -> Any:
    """LangChain's older tracers keep a tool's arguments as Python prints them, under one key."""
    printed = inputs["input"] if isinstance(inputs, dict) and inputs.keys() == {"input"} else None
    return printed if isinstance(printed, str) and printed.startswith(("{'", '{"', "{}")) else inputs
