"""All that the adapter patches or reads in CrewAI.

CrewAI's public hooks do not do: handlers on its event bus run out of order, tool hooks cannot supply a result and
let the tool run if they fail, and neither reaches a thread that the app starts.
"""

from rolecall._internal.kit import Binding, on_build, tether
from rolecall_crewai import agents, crews, flows, internal_calls, requests, team_map, tools
from rolecall_crewai.results import read
from rolecall_crewai.tools import offered_names

__all__ = ["BINDINGS", "offered_names", "read"]

_FLOW, _UTILS, _STREAMS = "crewai.flow.flow:Flow", "crewai.utilities.agent_utils", "crewai.utilities.streaming"
# The class that runs an agent's loop, and the versions in which it is the default.
_EXECUTORS = {
    "crewai.agents.crew_agent_executor:CrewAgentExecutor": "<1.14",
    "crewai.experimental.agent_executor:AgentExecutor": ">=1.14.7,<=1.15.25",
    "crewai.agents.agent_executor:AgentExecutor": ">=1.15.30",
}

BINDINGS = [
    on_build(f"{_FLOW}.__init__", team_map.of_flow, flows.is_own),
    on_build("crewai:Crew.__init__", team_map.of_crew),
    Binding(f"{_FLOW}.kickoff_async", flows.kickoff, starts_team=True),
    Binding(f"{_FLOW}.akickoff", tether, None),
    Binding(f"{_FLOW}.resume_async", flows.kickoff, ">=1.8", starts_team=True),
    Binding(f"{_FLOW}._execute_method", flows.run_method),
    Binding(f"{_FLOW}._collapse_to_outcome", internal_calls.sort_feedback, ">=1.8"),
    Binding(f"{_FLOW}.human_feedback_history", versions=">=1.8"),
    Binding(f"{_FLOW}._method_outputs"),
    Binding(f"{_FLOW}._completed_methods", versions=">=1.6"),
    Binding(f"{_FLOW}._state"),  # in some versions `state` is a proxy
    *(Binding(f"{_FLOW}.{name}", versions="<1.14") for name in ("_listeners", "_routers", "_start_methods")),
    *(
        Binding(f"{_FLOW}.{name}", versions=">=1.14.7")
        for name in ("_listener_methods", "_is_router", "_start_method_names", "_start_condition")
    ),
    Binding("crewai:Crew.kickoff", crews.kickoff, starts_team=True),
    Binding("crewai:Crew.replay", crews.kickoff, starts_team=True),
    Binding("crewai:Crew.akickoff", crews.kickoff, ">=1.7", starts_team=True),
    # These two catch a `kickoff` that was looked up before the capture.
    Binding("crewai:Crew._execute_tasks", crews.kickoff, starts_team=True),
    Binding("crewai:Crew._aexecute_tasks", crews.kickoff, ">=1.7", starts_team=True),
    Binding("crewai:Crew.kickoff_async", tether),
    Binding("crewai:Crew.kickoff_for_each_async", tether),
    Binding("crewai:Crew.akickoff_for_each", tether, None),
    *(Binding(f"{_STREAMS}:create_{kind}_generator", tether, ">=1.6.1") for kind in ("chunk", "async_chunk")),
    *(Binding(f"{_STREAMS}:create_{kind}_generator", tether, ">=1.15.44") for kind in ("frame", "async_frame")),
    Binding("crewai:Task._execute_core", crews.run_task, starts_team=True),
    Binding("crewai:Task._aexecute_core", crews.run_task, ">=1.7", starts_team=True),
    Binding("crewai:Task._execute_task_async", crews.run_task_in_thread),
    Binding("crewai:Agent.execute_task", agents.execute_task, starts_team=True),
    Binding("crewai:Agent.aexecute_task", agents.execute_task, ">=1.7", starts_team=True),
    Binding("crewai:Agent.kickoff", agents.kickoff, starts_team=True),
    Binding("crewai:Agent.kickoff_async", agents.kickoff, starts_team=True),
    Binding("crewai.lite_agent:LiteAgent.kickoff", agents.kickoff, starts_team=True),
    Binding("crewai.lite_agent:LiteAgent._execute_core", agents.attempt_kickoff),
    Binding("crewai:Agent._execute_and_build_output", agents.attempt_kickoff, ">=1.9"),
    Binding("crewai:Agent._execute_and_build_output_async", agents.attempt_kickoff, ">=1.9"),
    Binding("crewai.tools.agent_tools.base_agent_tools:BaseAgentTool._execute", agents.delegate),
    *(Binding(f"{name}._handle_human_feedback", agents.review, versions) for name, versions in _EXECUTORS.items()),
    *(Binding(f"{name}._ahandle_human_feedback", agents.review, None) for name in _EXECUTORS),
    Binding("crewai.core.providers.human_input:_async_readline", agents.read_line, ">=1.10"),
    Binding(f"{_UTILS}:handle_max_iterations_exceeded", agents.force_answer),
    Binding(f"{_UTILS}:parse_tools", requests.offer_tools),
    Binding(f"{_UTILS}:get_llm_response", requests.ask_model),
    Binding(f"{_UTILS}:aget_llm_response", requests.ask_model, ">=1.7"),
    Binding(f"{_UTILS}:execute_single_native_tool_call", requests.act_in_plan, ">=1.11"),
    Binding("crewai.agents.step_executor:StepExecutor.execute", agents.take_planned_step, ">=1.11"),
    Binding(f"{_UTILS}:extract_tool_call_info", versions=">=1.9"),
    Binding(f"{_UTILS}:format_native_tool_output_for_agent", versions=">=1.15"),
    Binding("crewai.utilities.string_utils:sanitize_tool_name", versions=">=1.9"),
    Binding("crewai.utilities.tool_utils:execute_tool_and_check_finality", requests.act),
    Binding("crewai.utilities.tool_utils:aexecute_tool_and_check_finality", requests.act, ">=1.7"),
    Binding("crewai.tools:BaseTool.run", tools.run, overrides=True),
    Binding("crewai.tools:BaseTool.arun", tools.run, ">=1.7", overrides=True),
    Binding("crewai.tools.structured_tool:CrewStructuredTool.invoke", tools.invoke),
    Binding("crewai.tools.structured_tool:CrewStructuredTool.ainvoke", tools.invoke),
    Binding("crewai.tools.tool_failure:ToolFailure", versions=">=1.15.10"),
    Binding("crewai.agents.cache.cache_handler:CacheHandler.read", tools.read_cache),
    Binding("crewai.agents.cache.cache_handler:CacheHandler.add", tools.add_to_cache),
    Binding("crewai.llms.base_llm:BaseLLM.call", tools.ask_with_functions, overrides=True),
    Binding("crewai.llms.base_llm:BaseLLM.acall", tools.ask_with_functions, None, overrides=True),
    Binding("crewai.llms.base_llm:BaseLLM._handle_tool_execution", tools.call_for_llm, ">=1"),
    Binding("crewai.llm:LLM._handle_tool_call", tools.call_for_litellm),
    *(
        Binding(f"crewai.utilities.converter:Converter.{name}", internal_calls.convert, versions)
        for name, versions in {"to_pydantic": "", "to_json": "", "ato_pydantic": ">=1.14.5", "ato_json": None}.items()
    ),
    Binding("crewai.tasks.llm_guardrail:LLMGuardrail._validate_output", internal_calls.built_in_agent),
    Binding("crewai.utilities.planning_handler:CrewPlanner._handle_crew_planning", internal_calls.built_in_agent),
    Binding("crewai.utilities.reasoning_handler:AgentReasoning.handle_agent_reasoning", internal_calls.built_in_agent),
    Binding("crewai.agents.planner_observer:PlannerObserver.observe", internal_calls.built_in_agent, ">=1.11"),
    Binding("crewai:Agent._get_knowledge_search_query", internal_calls.memory_request),
    Binding(
        "crewai.utilities.evaluators.task_evaluator:TaskEvaluator.evaluate", internal_calls.memory_request, "<1.10"
    ),
    *(
        Binding(f"crewai.memory.analyze:{name}", internal_calls.memory_request, ">=1.10")
        for name in ("extract_memories_from_content", "analyze_query", "analyze_for_save", "analyze_for_consolidation")
    ),
]
