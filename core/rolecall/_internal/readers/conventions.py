"""What one span says, in the GenAI or the OpenInference conventions. Mastra adds attributes of its own."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from rolecall._internal.providers.endings import fault_of
from rolecall._internal.readers.span_files import Span
from rolecall._internal.values import as_text, parse_arguments, parse_json
from rolecall.run import ModelCall, Stop, ToolCall, _Reason

Kind = Literal["workflow", "step", "agent", "model", "tool"]

_KINDS: dict[str, Kind] = {
    "invoke_workflow": "workflow",
    "workflow": "workflow",
    "workflow_step": "step",
    "invoke_agent": "agent",
    "agent": "agent",
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "llm": "model",
    "execute_tool": "tool",
    "tool": "tool",
}
_MASTRA_STOPS: dict[str, _Reason] = {
    "success": "completed",
    "failed": "error",
    "suspended": "needs_human",
    "canceled": "cancelled",
    "tripwire": "blocked",
}
_WITHHELD = ("__REDACTED__", "[truncated]")  # how OpenInference and Mastra end a text that they did not keep


@dataclass
class Said:
    """One message of a prompt or a reply."""

    role: str | None
    text: str | None
    calls: list[ToolCall]


def kind_of(span: Span) -> Kind | None:
    stated = span.get("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind")
    kind = _KINDS.get(str(stated).lower())
    if kind == "agent" and span.get("openinference.span.kind") and not _stated_name(span):
        # OpenInference gives a whole run the kind of an agent, and puts its agents below it.
        below = list(span.children)
        while below:
            child = below.pop()
            if (inner := str(child.get("openinference.span.kind"))) in ("LLM", "TOOL"):
                return kind
            if inner != "AGENT":
                below += child.children
            else:
                kind = "workflow"
    return kind or ("step" if span.get("executor.id") else None)


def _stated_name(span: Span) -> Any:
    return span.get("gen_ai.agent.name", "agent.name", "graph.node.id")


def _subject(span: Span) -> str | None:
    """What the span's name says that it is about. In the GenAI conventions, that follows the operation."""
    return span.name.removeprefix(str(span.get("gen_ai.operation.name") or "")).strip() or None


def agent_name(span: Span) -> str | None:
    name = _stated_name(span) or (_subject(span) if kind_of(span) == "agent" else None)
    return str(name) if name else None


def step_name(span: Span) -> str:
    return str(span.get("executor.id", "gen_ai.workflow.name") or _subject(span) or span.name)


def _kept(value: Any) -> str | None:
    text = None if value is None else as_text(value)
    return None if text is None or text.endswith(_WITHHELD) else text


def _data(value: Any) -> Any:
    return parse_json(value) if isinstance(value, str) else value


def _numbered(span: Span, prefix: str) -> list[str]:
    """The entries of a list that is flattened into `prefix.0.…`, `prefix.1.…`."""
    pattern = re.compile(rf"{re.escape(prefix)}\.(\d+)\.")
    numbers = {int(found[1]) for key in span.attributes if (found := pattern.match(key))}
    return [f"{prefix}.{number}" for number in sorted(numbers)]


def _joined(parts: list[Any]) -> str | None:
    texts = [_kept(part) for part in parts]
    return None if not texts or None in texts else "\n".join(map(str, texts))


def messages(span: Span, side: Literal["input", "output"]) -> list[Said]:
    """Empty if the span did not keep them, or kept only the start of their JSON."""
    found = []
    listed = _data(span.get(f"gen_ai.{side}.messages"))
    for message in listed if isinstance(listed, list) else ():
        parts = message.get("parts") or [{"type": "text", "content": message.get("content")}]
        calls = [
            ToolCall(tool=part["name"], call_id=part.get("id"), arguments=parse_arguments(part.get("arguments")))
            for part in parts
            if part.get("type") == "tool_call"
        ]
        texts = [part.get("content") for part in parts if part.get("type") == "text"]
        found.append(Said(message.get("role"), _joined(texts), calls))
    for entry in () if found else _numbered(span, f"llm.{side}_messages"):
        calls = [
            ToolCall(
                tool=span.get(f"{call}.tool_call.function.name"),
                call_id=span.get(f"{call}.tool_call.id"),
                arguments=parse_arguments(_kept(span.get(f"{call}.tool_call.function.arguments"))),
            )
            for call in _numbered(span, f"{entry}.message.tool_calls")
        ]
        keys = [f"{part}.message_content.text" for part in _numbered(span, f"{entry}.message.contents")]
        texts = [span.get(key) for key in keys if span.get(key) is not None] or [span.get(f"{entry}.message.content")]
        found.append(Said(span.get(f"{entry}.message.role"), _joined(texts), calls))
    return found


def answer(span: Span) -> str | None:
    """The text with which an agent's or a model's span ended."""
    if said := messages(span, "output"):
        return None if said[-1].calls else said[-1].text
    if isinstance(output := _data(span.get("mastra.agent_run.output")), dict):
        return _kept(output.get("text"))
    # As JSON, this is a dump of the framework's own result object.
    is_text = kind_of(span) == "agent" and span.get("output.mime_type") != "application/json"
    return _kept(span.get("output.value")) if is_text else None


def finish(span: Span) -> set[str]:
    """Why a model stopped writing."""
    return set(
        re.findall(r"[a-z_-]+", str(span.get("gen_ai.response.finish_reasons", "llm.finish_reason") or "").lower())
    )


def model_call(span: Span, role: str | None) -> ModelCall:
    return ModelCall(
        role=role,
        model=span.get("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
        input_tokens=span.get("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
        output_tokens=span.get(
            "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"
        ),
        usd=span.get("llm.cost.total"),
        fault=fault_of(sorted(finish(span))),
    )


def tool_call(span: Span, role: str | None) -> ToolCall:
    return ToolCall(
        role=role,
        tool=span.get("gen_ai.tool.name", "tool.name") or _subject(span) or "",
        call_id=str(span.get("gen_ai.tool.call.id", "tool.id", "tool_call.id") or span.id),
        arguments=parse_arguments(_kept(span.get("gen_ai.tool.call.arguments", "input.value"))),
    )


def tool_output(span: Span) -> str | None:
    return _kept(span.get("gen_ai.tool.call.result", "output.value"))


def stop(span: Span) -> Stop:
    """A span that ends without an error gives no reason: a team that ran out of turns ends in the same way."""
    if span.error:
        return Stop(reason="error", detail=span.error)
    status = span.get("mastra.workflow_run.status")
    return Stop(reason=_MASTRA_STOPS.get(status, "unknown"), detail=status)
