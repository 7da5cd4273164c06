"""All that the adapter patches or reads in Pydantic AI."""

from typing import Any

from rolecall._internal.kit import Binding, on_build, tether
from rolecall_pydantic_ai import agents, names, outputs, team_map, tools

BINDINGS = [
    Binding("pydantic_ai.agent:Agent.__init__", names.note_maker),
    on_build("pydantic_ai.agent:Agent.__init__", team_map.of_agent),
    Binding("pydantic_ai.agent:Agent.iter", agents.iterate, starts_team=True),
    Binding("pydantic_ai.agent:Agent._system_prompts"),
    Binding("pydantic_ai.agent:Agent._instructions"),
    Binding("pydantic_ai.agent:Agent._output_toolset"),
    Binding("pydantic_ai.agent:AbstractAgent.run", tether),
    Binding("pydantic_ai.agent:AbstractAgent.run_stream", agents.tether_stream),
    Binding("pydantic_ai.agent:AbstractAgent.run_stream_events", agents.tether_stream),
    Binding("pydantic_ai.agent:AbstractAgent._infer_name", names.infer_name),
    Binding("pydantic_ai._agent_graph:_call_tool", tools.take_answer, "<2"),
    Binding("pydantic_ai._tool_execution:_ToolCallProcessor._call_tool", tools.take_answer, ">=2,<3"),
    Binding("pydantic_ai._tool_manager:ToolManager._call_function_tool", tools.model_asks, "<=1.62"),
    Binding("pydantic_ai._tool_manager:ToolManager.execute_tool_call", tools.model_asks, None),
    Binding("pydantic_ai.tool_manager:ToolManager.execute_tool_call", tools.model_asks, ">=1.93,<3"),
    Binding("pydantic_ai.toolsets:AbstractToolset.call_tool", tools.call_tool, overrides=True),
    Binding("pydantic_ai._function_schema:FunctionSchema.call", outputs.call_function),
    Binding("pydantic_ai._output:ObjectOutputProcessor.call", outputs.process),
    Binding("pydantic_ai._output:ObjectOutputProcessor._function_schema"),
    Binding("pydantic_ai._output:execute_choice_action", outputs.execute, ">=2.55,<3"),
    Binding("pydantic_ai.mcp:MCPServer.direct_call_tool", tools.execute, "<2", if_imported=True),
    Binding("pydantic_ai.mcp:MCPToolset.direct_call_tool", tools.execute, ">=2,<3", if_imported=True),
]


def offered_names(tool: Any) -> list[str]:
    """None: a loop of the app's own cannot call a `Tool`, only its function."""
    return []
