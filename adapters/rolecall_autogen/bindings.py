"""All that the adapter patches or reads in AutoGen."""

from rolecall._internal.kit import Binding, on_build, tether
from rolecall_autogen import agents, code, selector, team_map, teams, tools
from rolecall_autogen.results import read
from rolecall_autogen.tools import offered_names

__all__ = ["BINDINGS", "offered_names", "read"]

_AGENTS, _TEAMS, _TOOLS = "autogen_agentchat.agents", "autogen_agentchat.teams", "autogen_core.tools"
_CHAT = f"{_TEAMS}._group_chat"
_MANAGER = f"{_CHAT}._base_group_chat_manager:BaseGroupChatManager"
_SELECTOR = f"{_CHAT}._selector_group_chat:SelectorGroupChatManager"

BINDINGS = [
    on_build(f"{_TEAMS}:BaseGroupChat.__init__", team_map.of_chat),
    Binding(f"{_TEAMS}:BaseGroupChat.run", tether),
    Binding(f"{_TEAMS}:BaseGroupChat.run_stream", teams.run_stream, starts_team=True),
    Binding(f"{_TEAMS}:BaseGroupChat.reset", teams.reset),
    Binding(f"{_TEAMS}:BaseGroupChat.load_state", teams.load_state),
    Binding(f"{_CHAT}._sequential_routed_agent:SequentialRoutedAgent.on_message_impl", tether, scope_of=teams.scope_of),
    Binding(f"{_MANAGER}.update_message_thread", teams.update_thread, overrides=True),
    Binding(f"{_MANAGER}._signal_termination", teams.signal_stop),
    Binding(f"{_SELECTOR}._select_speaker", selector.choose_speaker),
    Binding(f"{_SELECTOR}._mentioned_agents", selector.read_names),
    *(Binding(f"{_SELECTOR}.{name}") for name in ("_allow_repeated_speaker", "_previous_speaker")),
    Binding(f"{_TEAMS}:DiGraphEdge.check_condition", teams.check_edge, ">=0.6"),
    *(Binding(f"{_TEAMS}:BaseGroupChat.{name}") for name in ("_team_id", "_participants", "_termination_condition")),
    Binding(f"{_TEAMS}:BaseGroupChat._max_turns"),
    Binding(f"{_TEAMS}:GraphFlow._graph"),
    Binding("autogen_agentchat.base:OrTerminationCondition._conditions"),
    Binding("autogen_agentchat.base:AndTerminationCondition._conditions"),
    Binding("autogen_agentchat.conditions:HandoffTermination._target"),
    Binding("autogen_agentchat.conditions:TextMentionTermination._sources"),
    Binding("autogen_agentchat.conditions:TextMentionTermination._termination_text"),
    Binding(f"{_AGENTS}:BaseChatAgent.run", tether),
    Binding(f"{_AGENTS}:BaseChatAgent.run_stream", tether),
    Binding(f"{_AGENTS}:BaseChatAgent.on_messages", agents.on_messages, overrides=True, starts_team=True),
    Binding(f"{_AGENTS}:BaseChatAgent.on_messages_stream", agents.on_messages_stream, overrides=True, starts_team=True),
    Binding(f"{_AGENTS}:AssistantAgent._handoffs"),
    Binding(f"{_AGENTS}:AssistantAgent._max_tool_iterations", versions=">=0.6.2"),
    Binding(f"{_AGENTS}:AssistantAgent._system_messages"),
    Binding(f"{_AGENTS}:AssistantAgent._workbench"),
    Binding(f"{_AGENTS}:AssistantAgent._call_llm", tools.ask_model),
    Binding(f"{_AGENTS}:AssistantAgent._execute_tool_call", tools.model_asks),
    Binding(f"{_AGENTS}:AssistantAgent._check_and_handle_handoff", tools.choose_handoff),
    Binding(f"{_AGENTS}:CodeExecutorAgent.execute_code_block", code.ask_to_run_code),
    Binding("autogen_core.code_executor:CodeExecutor.execute_code_blocks", code.run_code, overrides=True),
    Binding(f"{_TOOLS}:Workbench.call_tool", tools.call_workbench, overrides=True),
    Binding(f"{_TOOLS}:Workbench.list_tools", tools.list_tools, overrides=True),
    Binding(f"{_TOOLS}:StaticWorkbench._override_name_to_original", versions=">=0.6.4"),
    Binding(f"{_TOOLS}:StaticWorkbench._tools"),
    Binding(f"{_TOOLS}:FunctionTool._func"),
    Binding(f"{_TOOLS}:BaseTool.run_json", tools.run_tool, overrides=True),
    Binding(f"{_TOOLS}:BaseTool.run", tools.run_tool, overrides=True),
    Binding(f"{_TOOLS}:BaseTool.return_value_as_string", tools.format_result, overrides=True),
    Binding(f"{_TOOLS}:BaseStreamTool.run_json_stream", tools.stream_tool, ">=0.6.2", overrides=True),
    Binding(f"{_TOOLS}:BaseStreamTool.run_stream", tools.stream_tool, ">=0.6.2", overrides=True),
    Binding("autogen_ext.models.openai._model_info:_MODEL_POINTERS", versions=None),
]
