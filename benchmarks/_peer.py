"""One peer's verdicts on a file of Runs, in an environment of its own: `python _peer.py NAME FILE`.

Each is called directly, built once, and given only the tool calls. It reports the time without its import.
"""

import json
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

TOOLS = ["find_order", "read_policy", "check_fraud", "draft_reply", "issue_refund", "file_note"]
Check = Callable[[list[dict[str, Any]]], bool]


def pydantic_evals() -> Check:
    from pydantic_evals.evaluators import EvaluatorContext, TrajectoryMatch
    from pydantic_evals.otel import SpanNode, SpanTree

    match, times = TrajectoryMatch(TOOLS, order="exact"), [datetime.now(UTC) + timedelta(seconds=n) for n in range(20)]
    unused = dict.fromkeys(("name", "inputs", "metadata", "expected_output", "output"))

    def span(n: int, name: str, attributes: dict[str, str]) -> Any:
        where = {"trace_id": 1, "span_id": n + 1, "parent_span_id": 1 if n else None}
        return SpanNode(name=name, start_timestamp=times[n], end_timestamp=times[n], attributes=attributes, **where)

    def check(calls: list[dict[str, Any]]) -> bool:
        spans = [span(0, "agent", {"gen_ai.operation.name": "invoke_agent"})]
        spans += [span(n, f"execute_tool {c['tool']}", {"gen_ai.tool.name": c["tool"]}) for n, c in enumerate(calls, 1)]
        tree = SpanTree()
        tree.add_spans(spans)
        return (
            match.evaluate(EvaluatorContext(**unused, duration=0, _span_tree=tree, attributes={}, metrics={})).value
            == 1
        )

    return check


def deepeval() -> Check:
    from deepeval.metrics import ToolCorrectnessMetric
    from deepeval.test_case import LLMTestCase, ToolCall

    metric = ToolCorrectnessMetric(should_exact_match=True, async_mode=False, include_reason=False)
    expected = [ToolCall(name=tool) for tool in TOOLS]

    def check(calls: list[dict[str, Any]]) -> bool:
        called = [ToolCall(name=call["tool"]) for call in calls]
        case = LLMTestCase(input="task", actual_output="done", tools_called=called, expected_tools=expected)
        return metric.measure(case, _show_indicator=False) == 1

    return check


def agentevals() -> Check:
    from agentevals.trajectory.match import create_trajectory_match_evaluator

    def messages(tools: list[str]) -> list[dict[str, Any]]:
        calls = ([{"function": {"name": tool, "arguments": "{}"}}] for tool in tools)
        return [{"role": "assistant", "content": "", "tool_calls": each} for each in calls]

    match = create_trajectory_match_evaluator(trajectory_match_mode="strict", tool_args_match_mode="ignore")
    expected = messages(TOOLS)
    return lambda calls: bool(
        match(outputs=messages([call["tool"] for call in calls]), reference_outputs=expected)["score"]
    )


if __name__ == "__main__":
    check = {"pydantic-evals": pydantic_evals, "deepeval": deepeval, "agentevals": agentevals}[sys.argv[1]]()
    start = time.perf_counter()
    with open(sys.argv[2], "rb") as lines:
        verdicts = [
            check([each for each in json.loads(line)["events"] if each["kind"] == "tool_call"]) for line in lines
        ]
    print(json.dumps({"seconds": time.perf_counter() - start, "verdicts": verdicts}))
