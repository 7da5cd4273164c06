from frameworks import Framework

# Without the callback, a tool that raises ends the run, and on ADK 1 so does a call of an unknown tool.
DESK = """
import asyncio
from google.adk.agents import LlmAgent, SequentialAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai.types import HttpRetryOptions
model = Gemini(model="gemini-2.5-flash", retry_options=HttpRetryOptions(attempts=2, initial_delay=0.001, max_delay=0.001))
def tell_the_model(error, **call):
    return {"error": str(error)}
agents = [LlmAgent(name=role, model=model, instruction="Help.", tools=TOOLS, on_tool_error_callback=tell_the_model) for role in ROLES]
root_agent = SequentialAgent(name="desk", sub_agents=agents)
asyncio.run(InMemoryRunner(root_agent).run_debug(TASK, quiet=True))
"""
CLERK = """
from google.adk.agents import LlmAgent, SequentialAgent
root_agent = SequentialAgent(name="desk", sub_agents=[LlmAgent(name="clerk", model="gemini-2.5-flash", instruction="Work.")])
"""
FRAMEWORK = Framework(
    distributions={"google-adk": ""},
    module="google.adk",
    libraries=[
        "google.adk.runners",
        "google.adk.agents.llm_agent",
        "google.adk.models.google_llm",
        "httpx",
        "httpcore",
    ],
    patched=("google.adk.tools.function_tool", "FunctionTool._invoke_callable"),
    desk=DESK,
    to_define=("asyncio.run(InMemoryRunner(root_agent).run_debug(TASK, quiet=True))", ""),
    clerk=CLERK,
    maker="from google.adk.runners import InMemoryRunner as Maker",
    starts_with="run_async",
    agent_class="LlmAgent",
    handoff=lambda target: {"transfer_to_agent": {"agent_name": target}},
    lacks={"join": "<2"},  # graphs came with ADK 2, and a ParallelAgent always runs all of its branches
)
