"""Langfuse's observations, as its UI downloads them, its API returns them and its Python SDK dumps them."""

from typing import Any

from rolecall._internal.readers.parts import snake_keys
from rolecall._internal.values import parse_json


def is_observation(value: dict[str, Any]) -> bool:
    has_ids = "id" in value and bool({"traceId", "trace_id"} & value.keys())
    has_marks = bool({"level", "parentObservationId", "parent_observation_id"} & value.keys())
    return has_ids and has_marks and isinstance(value.get("type"), str)


def is_trace(value: dict[str, Any]) -> bool:
    """One from the API's list of traces has only the ids of its observations."""
    return isinstance(value.get("observations"), list) and bool({"htmlPath", "html_path"} & value.keys())


def session_of(value: dict[str, Any]) -> dict[str, Any]:
    """Of a trace or an observation, as an attribute."""
    session = value.get("sessionId") or value.get("session_id")
    return {"session.id": session} if session else {}


def _data(value: Any) -> Any:
    """An export may have encoded a value as JSON text, and then once more."""
    for _ in range(2):
        value = parse_json(value, value) if isinstance(value, str) and value[:1] in ('"', "{", "[") else value
    return value


def flat(observation: dict[str, Any]) -> dict[str, Any]:
    """The span that it was made from, with the attributes that Langfuse's own SDK would give it."""
    fields = snake_keys(observation)
    metadata = _data(fields.get("metadata"))
    metadata = dict(metadata) if isinstance(metadata, dict) else {}
    original = _data(metadata.pop("attributes", None))
    own = {
        "type": fields["type"],
        "input": _data(fields.get("input")),
        "output": _data(fields.get("output")),
        "model.name": fields.get("model") or fields.get("provided_model_name"),
        "usage_details": _data(fields.get("usage_details")) or fields.get("usage"),
        "cost_details": _data(fields.get("cost_details")),
    }
    is_instant = fields["type"] == "EVENT" or "output" in fields  # it was logged in one go
    attributes = {"metadata": metadata, **(original if isinstance(original, dict) else {})}
    attributes |= session_of(fields)
    return {
        "trace_id": fields["trace_id"],
        "span_id": fields["id"],
        "parent_id": fields.get("parent_observation_id"),
        "name": fields.get("name", ""),
        "start_time": fields.get("start_time"),
        "end_time": fields.get("end_time") or (fields.get("start_time") if is_instant else None),
        "status_code": fields.get("level"),
        "status_message": fields.get("status_message"),
        "attributes": attributes | {f"langfuse.observation.{key}": value for key, value in own.items()},
    }
