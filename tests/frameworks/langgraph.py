from frameworks import OPENAI, Framework

DESK = """
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent
agents = [(role, create_react_agent(ChatOpenAI(model="gpt-4.1-mini"), ToolNode(TOOLS, handle_tool_errors=True))) for role in ROLES]
StateGraph(MessagesState).add_sequence(agents).add_edge(START, "clerk").compile().invoke({"messages": [("user", TASK)]})
"""
CLERK = """
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
def clerk(state):
    return {"messages": [ChatOpenAI(model="gpt-4.1-mini").invoke(state["messages"])]}
team = StateGraph(MessagesState).add_node(clerk).add_edge(START, "clerk").compile()
"""
FRAMEWORK = Framework(
    distributions={"langgraph": ""},
    module="langgraph",
    libraries=["langgraph.graph", "langgraph.prebuilt", "langchain.agents", "langchain_openai", *OPENAI],
    patched=("langgraph.types", "Command._update_as_tuples"),
    desk=DESK,
    to_define=(
        "StateGraph(Mess",
        "team = StateGraph(Mess",
        '.invoke({"messages": [("user", TASK)]})',
        ".with_config(recursion_limit=12)",
    ),
    clerk=CLERK,
    maker="from langgraph.graph import StateGraph as Maker",
    starts_with="invoke",
    agent_class=None,  # its agents are graphs
    lacks={"middleware": "<1", "answering middleware": "<1"},  # it came with `create_agent`
)
