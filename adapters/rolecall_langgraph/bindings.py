"""All that the adapter patches or reads in LangGraph and LangChain.

It is loaded while `langgraph.graph` may still be importing, so the adapter's modules import nothing from there.
"""

from rolecall._internal.kit import Binding, on_build, tether
from rolecall_langgraph import executors, graphs, mcp, models, nodes, team_map, tools, updates
from rolecall_langgraph.tools import offered_names
from rolecall_langgraph.versions import BRANCH, CONFIG, LOOP, RETRY, WRITE

__all__ = ["BINDINGS", "offered_names"]

_PARSERS, _CALLBACKS = "langchain_core.output_parsers", "langchain_core.callbacks"
_EXECUTORS = "langchain.agents.agent:AgentExecutor", "langchain_classic.agents.agent:AgentExecutor"

BINDINGS = [
    on_build("langgraph.pregel:Pregel.validate", team_map.of_built, note=team_map.name_inner_agents),
    Binding("langgraph.pregel:Pregel.stream", graphs.stream, starts_team=True),
    Binding("langgraph.pregel:Pregel.astream", graphs.astream, starts_team=True),
    *(Binding(f"langgraph.pregel:Pregel.{name}", tether) for name in ("ainvoke", "abatch", "astream_events")),
    Binding("langgraph.pregel:Pregel.stream_events", tether, None),
    Binding(f"{LOOP}:PregelLoop._suppress_interrupt", graphs.end_loop),
    Binding("langgraph.channels.named_barrier_value:NamedBarrierValue.seen"),
    Binding(f"{RETRY}:run_with_retry", nodes.run_node, starts_team=True),
    Binding(f"{RETRY}:arun_with_retry", nodes.run_node, starts_team=True),
    Binding(f"{LOOP}:SyncPregelLoop.match_cached_writes", nodes.read_cache, ">=0.4.5"),
    Binding(f"{LOOP}:AsyncPregelLoop.amatch_cached_writes", nodes.read_cache, ">=0.4.5"),
    Binding(f"{BRANCH}._finish", nodes.choose_branch),
    Binding(f"{WRITE}:ChannelWrite.do_write", updates.write),
    Binding("langgraph.types:Command._update_as_tuples"),
    *(Binding(f"{CONFIG}:{name}") for name in ("recast_checkpoint_ns", "ensure_config", "DEFAULT_RECURSION_LIMIT")),
    Binding(f"{_CALLBACKS}:CallbackManager.on_chat_model_start", models.start),
    Binding(f"{_CALLBACKS}:AsyncCallbackManager.on_chat_model_start", models.start),
    Binding(f"{_PARSERS}:BaseLLMOutputParser.parse_result", models.parse, overrides=True),
    Binding(f"{_PARSERS}:BaseLLMOutputParser.aparse_result", models.parse, overrides=True),
    Binding(f"{_PARSERS}:BaseOutputParser.parse", models.parse, overrides=True),
    Binding(f"{_PARSERS}:BaseOutputParser.aparse", models.parse, overrides=True),
    Binding("langchain_core.tools:BaseTool.run", tools.run_by_hand, overrides=True),
    Binding("langchain_core.tools:BaseTool.arun", tools.run_by_hand, overrides=True),
    Binding("langchain_core.tools:BaseTool._filter_injected_args", versions=None),
    # The rest come from packages with versions of their own. A ToolNode without these methods has no middleware, and
    # its calls are seen in `BaseTool.run`. Without the hook on a review, no call counts as approved.
    Binding("langgraph.prebuilt.tool_node:ToolNode._execute_tool_sync", tools.run_in_tool_node, None),
    Binding("langgraph.prebuilt.tool_node:ToolNode._execute_tool_async", tools.run_in_tool_node, None),
    Binding(
        "langchain.agents.middleware.human_in_the_loop:HumanInTheLoopMiddleware._process_decision", tools.decide, None
    ),
    Binding("langchain.agents.structured_output:ProviderStrategyBinding.parse", models.parse, None),
    Binding("langchain.agents.factory:_handle_structured_output_error", models.reject, None),
    *(Binding(f"{name}._perform_agent_action", executors.act, None) for name in _EXECUTORS),
    *(Binding(f"{name}._aperform_agent_action", executors.act, None) for name in _EXECUTORS),
    *(Binding(f"{name}._should_continue", executors.check_limits, None) for name in _EXECUTORS),
    Binding("langchain_mcp_adapters.tools:_build_interceptor_chain", mcp.behind_interceptors, None),
]
