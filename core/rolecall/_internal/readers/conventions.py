"""What kind of work a span is, and whose, by GenAI, OpenInference, OpenLLMetry, Langfuse or Vercel."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from rolecall._internal.names import fold
from rolecall._internal.readers import span_messages
from rolecall._internal.readers.autogen import STOP_AGENT
from rolecall._internal.readers.build import is_proxy_name
from rolecall._internal.readers.span_files import TraceSpan, below
from rolecall._internal.readers.span_messages import data
from rolecall.run import ModelCall, Stop, ToolCall, _Reason

# A node is LangGraph's: a step, which is also an agent's turn if it asks a model or writes a message.
Kind = Literal["workflow", "step", "node", "agent", "model", "embedding", "tool", "unknown"]

_WORDS: dict[Kind | None, str] = {
    "workflow": "invoke_workflow workflow invoke_graph invoke_swarm",
    "step": "workflow_step",
    "agent": "invoke_agent agent ai.generatetext ai.streamtext ai.generateobject ai.streamobject",
    "model": "chat text_completion completion generate_content llm call_llm generation model_generation "
    "dogenerate dostream",
    "embedding": "embeddings embedding doembed",
    "tool": "execute_tool tool client_tool_call ai.toolcall tools/call agent_handoff handoff",
    # Plumbing, which is known to be no turn, no model call and no tool call.
    None: "span event chain task prompt parser retriever retrieval reranker guardrail guardrail_check evaluator "
    "create_agent execute_task execute_event_loop_cycle ai.embed ai.embedmany processor_run memory_operation "
    "generic mapping skill_resolution agent_step model_step model_chunk model_inference workflow_conditional "
    "workflow_conditional_eval workflow_parallel workflow_loop workflow_sleep workflow_wait_event",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_KIND_KEYS = (
    *("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type"),
    *("ai.operationId", "langfuse.observation.type", "langsmith.span.kind"),
)
# How conventions that we do not know say that a span is an agent's, a model's or a tool's.
_FOREIGN_KEY = re.compile(r"span[._]?(?:kind|type)\Z|span_attributes\.type\Z", re.IGNORECASE)
_FOREIGN_WORK = re.compile(r"agent|llm|model|chat|generation|tool|function|handoff", re.IGNORECASE)
# Instrumentations of LangChain take all that has "agent" in its name for one.
_PLUMBING = re.compile(r"Runnable|ChannelWrite|Branch<|__|\w*(?:Parser|PromptTemplate)\Z")
_MASTRA_STOPS: dict[str, _Reason] = {
    "success": "completed",
    "failed": "error",
    "suspended": "needs_human",
    "canceled": "cancelled",
    "tripwire": "blocked",
}
_INPUT_TOKENS = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    *("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
)
_OUTPUT_TOKENS = (
    *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    *("ai.usage.outputTokens", "ai.usage.completionTokens"),
)
_THREAD_KEYS = (
    *("session.id", "langfuse.session.id", "gen_ai.conversation.id", "gcp.vertex.agent.session_id"),
    "ai.telemetry.metadata.sessionId",
)
_THREAD_NAMES = ("session_id", "thread_id", "conversation_id", "langfuse_session_id")  # in a span's metadata
_TOTAL_TOKENS = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens")


def stated_kinds(span: TraceSpan) -> list[str]:
    """The span's own words for its kind. Vercel names a request after the function that makes it."""
    words = [str(word).lower() for key in _KIND_KEYS if (word := span.get(key))]
    if is_mcp_call(span):
        words.append("tools/call")
    if not words:
        foreign = (str(word) for key, word in span.attributes.items() if _FOREIGN_KEY.search(key))
        return [f"{word} in another convention" for word in foreign if _FOREIGN_WORK.search(word)]
    return [re.sub(r"^ai\.\w+\.(?=do)", "", word) for word in words]


def is_mcp_call(span: TraceSpan) -> bool:
    return bool(span.get("mcp.method.name") == "tools/call")


def _stated_kind(span: TraceSpan) -> Kind | None:
    return next(filter(None, map(_KINDS.get, stated_kinds(span))), None)


def _metadata(span: TraceSpan, key: str) -> Any:
    prefixes = ("metadata", "langfuse.observation.metadata", "traceloop.association.properties", "langsmith.metadata")
    return span.get(*(f"{prefix}.{key}" for prefix in prefixes))


def thread(spans: Iterable[TraceSpan]) -> str | None:
    """The session that the outermost span names. An inner agent may have a conversation of its own."""
    for span in spans:
        in_metadata = filter(None, (_metadata(span, key) for key in _THREAD_NAMES))
        if named := span.get(*_THREAD_KEYS) or next(in_metadata, None):
            return str(named)
    return None


def is_same_node(inner: TraceSpan, outer: TraceSpan) -> bool:
    """A subgraph that has the name of its node looks like that node once more."""
    place = _metadata(outer, "langgraph_checkpoint_ns")
    return bool(place) and place == _metadata(inner, "langgraph_checkpoint_ns")


def _is_node(span: TraceSpan) -> bool:
    """All that runs within a node has the node's name in its metadata, and the node itself has it as its name."""
    node = _metadata(span, "langgraph_node")
    return bool(node) and span.name in (node, f"{node}.task", f"execute_task {node}") and not node.startswith("__")


def kind_of(span: TraceSpan) -> Kind | None:
    """None for plumbing, and for the spans of a service's other work."""
    kind = _stated_kind(span)
    if span.get("target") and re.fullmatch(rf"{re.escape(str(span.get('target')))}-\d+", span.name):
        return "unknown"  # BeeAI's older spans are single events, each with the kind of whatever emitted it
    if kind == "tool" and str(_tool_name(span)).startswith("(merged"):  # ADK's summary of calls that ran at once
        return None
    if kind in (None, "agent") and _is_node(span) and not span.get("gen_ai.agent.name", "agent.name"):
        return "node"
    if kind == "agent":
        return _agent_kind(span)
    return kind or _implied_kind(span)


def _agent_kind(span: TraceSpan) -> Kind | None:
    if (name := _stated_name(span)) or span.name.startswith("invoke_agent "):
        return None if (name or _subject(span)) == STOP_AGENT else "agent"
    if _PLUMBING.match(span.name) or any(map(_is_node, span.children)):
        return None
    # A whole run may have the kind of an agent, with its agents below it.
    kind: Kind | None = None if _metadata(span, "langgraph_step") is not None else "agent"
    waiting = list(span.children)
    while waiting:
        child = waiting.pop()
        if (inner := _stated_kind(child)) in ("model", "tool"):
            return kind if _metadata(span, "langgraph_step") is not None else "agent"
        if inner == "agent" and not _PLUMBING.match(child.name):
            kind = kind and "workflow"
        else:
            waiting += child.children
    return kind


def _implied_kind(span: TraceSpan) -> Kind | None:
    """For a span that states no kind, or one that we do not know."""
    words = stated_kinds(span)
    if span.get("executor.id"):
        return "step"
    if span.get("agent_name") and span.get("logfire.msg") and not span.get("gen_ai.tool.name"):  # Pydantic AI
        return "agent"
    if span.get("gen_ai.tool.name", "tool.name") or (words and span_messages.tool_message(span) and not span.children):
        return "tool"
    if span.get("gcp.vertex.agent.llm_request") is not None and span.get("gen_ai.request.model"):
        return "model"
    if any(tokens(span)) and not any(any(tokens(each)) for each in below(span.children)):
        return "model"
    strange = {word for word in words if word not in _KINDS}
    is_wrapper = strange == {"unknown"} and bool(span.children or _PLUMBING.match(span.name))
    return "unknown" if strange and not is_wrapper else None


def _stated_name(span: TraceSpan) -> Any:
    if span.get("ai.operationId") and _stated_kind(span) == "agent":
        return span.get("gen_ai.agent.name", "ai.telemetry.functionId") or "assistant"
    if name := span.get("gen_ai.agent.name", "agent.name", "graph.node.id", "agent_name"):
        return name
    output = data(span.get("output.value")) if span.name.endswith("._execute_core") else None  # CrewAI's task
    return output.get("agent") if isinstance(output, dict) else None


def _subject(span: TraceSpan) -> str | None:
    """What the span's name says that it is about. In the GenAI conventions, that follows the operation."""
    if found := re.fullmatch(r"agent_run \[(.+)\]|tools/call (.+)", span.name):
        return found[1] or found[2]
    name = span.get("traceloop.entity.name") or span.name.removeprefix(str(span.get("gen_ai.operation.name") or ""))
    return str(name).strip() or None


def agent_name(span: TraceSpan, kind: Kind | None) -> str | None:
    """A node's agent is its subgraph, or else the node."""
    if kind == "node":
        path = [each.partition(":")[0] for each in str(_metadata(span, "langgraph_checkpoint_ns") or "").split("|")]
        outer = [each for each in path[:-1] if not each.isdigit()]
        return str(_metadata(span, "lc_agent_name") or (outer[-1] if outer else _metadata(span, "langgraph_node")))
    name = _stated_name(span) or (_subject(span) if kind == "agent" else None)
    return str(name).strip() if name else None


def is_person(span: TraceSpan, name: str) -> bool:
    """AutoGen's `UserProxyAgent` has this description, unless the app gave it another."""
    return is_proxy_name(name) or fold(str(span.get("gen_ai.agent.description"))) == fold("A human user")


def step_name(span: TraceSpan) -> str:
    node = _metadata(span, "langgraph_node") if _is_node(span) else None
    return str(node or span.get("executor.id", "gen_ai.workflow.name") or _subject(span) or span.name)


def endings(span: TraceSpan) -> list[str]:
    """Why a model stopped writing."""
    keys = ("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason", "gen_ai.response.stop_reason")
    stated = span.get(*keys, "llm.finish_reason", "llm.response.finish_reason", "ai.response.finishReason")
    return re.findall(r"[a-z_-]+", str(stated or "").lower())


def _count(span: TraceSpan, keys: tuple[str, ...]) -> int | None:
    value = span.get(*keys)
    try:
        return None if value in (None, "") else int(float(value))
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"span {span} has {value!r:.40} for a count of tokens") from None


def tokens(span: TraceSpan) -> tuple[int | None, int | None]:
    """In and out. What a total has beyond those two, such as reasoning, counts as output."""
    asked, answered, total = (_count(span, keys) for keys in (_INPUT_TOKENS, _OUTPUT_TOKENS, _TOTAL_TOKENS))
    if asked is None and isinstance(usage := data(span.get("langfuse.observation.usage_details")), dict):
        # Langfuse lists cached and reasoning tokens under keys of their own, and has zeros for what is not known.
        counts = {key: value for key, value in usage.items() if isinstance(value, int) and "cost" not in key.lower()}
        if any(counts.values()):
            asked, answered = (sum(n for key, n in counts.items() if side in key) for side in ("input", "output"))
            total = counts.get("total")
    if asked is not None and total is not None and total > asked + (answered or 0):
        answered = total - asked
    return asked, answered


def model_call(span: TraceSpan, role: str | None) -> ModelCall:
    asked, answered = tokens(span)
    keys = ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name", "embedding.model_name", "ai.model.id")
    costs = data(span.get("langfuse.observation.cost_details"))
    return ModelCall(
        role=role,
        model=span.get(*keys, "langfuse.observation.model.name"),
        input_tokens=asked,
        output_tokens=answered,
        usd=span.get("llm.cost.total") or (isinstance(costs, dict) and costs.get("total")) or None,
    )


def _tool_name(span: TraceSpan) -> str | None:
    return span.get("gen_ai.tool.name", "tool.name", "ai.toolCall.name") or _subject(span)


def call_id(span: TraceSpan) -> str | None:
    stated = span.get("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
    stated = stated or (span_messages.tool_message(span) or {}).get("tool_call_id")
    return str(stated) if stated else None


def tool_call(span: TraceSpan, role: str | None) -> ToolCall:
    """A handoff's own span counts as the call that asks for it."""
    named = re.fullmatch(r"handoff to (.+)", span.name)
    if target := span.get("gen_ai.handoff.to_agent") or (named and named[1]):
        return ToolCall(role=role, tool=f"transfer_to_{target}", call_id=span.id, arguments={})
    return ToolCall(
        role=role,
        tool=_tool_name(span) or "",
        call_id=call_id(span) or span.id,
        arguments=span_messages.tool_arguments(span),
        alias=span.alias,
        hosted=span.get("mastra.span.type") == "provider_tool_call",
    )


def stop(span: TraceSpan) -> Stop:
    """A span that ends without an error gives no reason: a team that ran out of turns ends in the same way."""
    if span.error:
        return Stop(reason="error", detail=span.error)
    status = span.get("mastra.workflow_run.status")
    return Stop(reason=_MASTRA_STOPS.get(status, "unknown"), detail=status)
