"""The trajectories that tau-bench saves: a chat history for each trial of a task."""

from typing import Any

from rolecall._internal.readers import chat
from rolecall._internal.values import parse_json
from rolecall.run import Run, Stop

_OUTPUT = "API output: "


def is_trial(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("traj"), list) and "reward" in value


def run(trial: dict[str, Any]) -> Run:
    history = trial["traj"]
    if not any(message.get("tool_calls") for message in history):
        history = list(map(_from_react, history))
    found = chat.run(history, _stop(history, trial.get("info") or {}))
    found.framework = "tau-bench"
    found.task_id = None if trial.get("task_id") is None else str(trial["task_id"])
    return found


def _from_react(message: dict[str, Any]) -> dict[str, Any]:
    """The `react` and `act` agents write each action as JSON after their thought. To speak is the action `respond`."""
    text = message.get("content") or ""
    if message["role"] == "user" and text.startswith(_OUTPUT):
        return {"role": "tool", "content": text.removeprefix(_OUTPUT)}
    if message["role"] != "assistant" or "Action:" not in text:
        return message
    written = text.rpartition("Action:")[2].strip()
    match parse_json(written):
        case {"name": "respond", "arguments": {"content": content}}:
            return {"role": "assistant", "content": content}
        case {"name": str(), "arguments": _} as action:
            return {"role": "assistant", "tool_calls": [action]}
    return {"role": "assistant", "content": written}  # tau-bench says to the user what it cannot parse


def _stop(history: list[dict[str, Any]], info: dict[str, Any]) -> Stop:
    """The reward says whether the outcome was right, and not why the trial ended."""
    if info.get("error"):
        return Stop(reason="error", detail=str(info["error"]))
    last = history[-1] if history else {}
    if last.get("role") == "user" and "###STOP###" in (last.get("content") or ""):
        return Stop(reason="completed", detail="###STOP###")
    if last.get("name") == "transfer_to_human_agents":
        return Stop(reason="needs_human", detail=last["name"])
    return Stop()
