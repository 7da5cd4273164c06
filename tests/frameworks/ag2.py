from frameworks import OPENAI, Framework

DESK = """
from autogen import AssistantAgent, GroupChat, GroupChatManager, UserProxyAgent, register_function
agents = [AssistantAgent(role, "Help.", llm_config={"config_list": [{"model": "gpt-4.1-mini"}]}) for role in ROLES]
proxy = UserProxyAgent("proxy", human_input_mode="NEVER", code_execution_config=False)
for agent in agents:
    for function in TOOLS:
        register_function(function, caller=agent, executor=proxy, description=function.__doc__)
def whose_turn(last, group):
    if group.messages[-1].get("tool_calls"):
        return proxy
    answers = [each for each in group.messages[1:] if not (each.get("tool_calls") or each.get("tool_responses"))]
    return agents[len(answers)] if len(answers) < len(agents) else None
team = GroupChatManager(GroupChat([proxy, *agents], [], max_round=10_000, speaker_selection_method=whose_turn))
proxy.initiate_chat(team, message=TASK)
"""
CLERK = """
from autogen import AssistantAgent, GroupChat, GroupChatManager, UserProxyAgent
clerk = AssistantAgent("clerk", llm_config={"config_list": [{"model": "gpt-4.1-mini"}]})
proxy = UserProxyAgent("proxy", human_input_mode="NEVER", code_execution_config=False)
team = GroupChatManager(GroupChat([proxy, clerk], [], max_round=2, speaker_selection_method="round_robin"))
"""
FRAMEWORK = Framework(
    distributions={"ag2": "<1", "autogen": "<1", "pyautogen": "<0.10", "autogen-agentchat": "<0.4"},
    module="autogen",
    libraries=["autogen", *OPENAI],
    patched=("autogen", "ConversableAgent.execute_function"),
    desk=DESK,
    to_define=("proxy.initiate_chat(team, message=TASK)", ""),
    clerk=CLERK,
    maker="from autogen import GroupChatManager as Maker",
    starts_with="initiate_chat",
    agent_class="AssistantAgent",
    handoff=lambda target: {f"transfer_to_{target}_{1 if target == 'auditor' else 2}": {}},
    lacks={
        "join": "",  # it has no graphs
        # These came with AG2: its patterns, its MCP client, and the class Tool.
        **dict.fromkeys(("handoffs", "mcp"), "<0.9"),
        **dict.fromkeys(("tools by hand", "tool objects"), "<0.6"),
    },
)
