from frameworks import OPENAI, Framework

DESK = """
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.toolsets import FunctionToolset, WrapperToolset
class Forgiving(WrapperToolset):  # or a tool's error would end the run
    async def call_tool(self, *call):
        try:
            return await super().call_tool(*call)
        except Exception as error:
            return f"Error: {error}"
agents = [Agent("openai-chat:gpt-4.1-mini", name=role, instructions="Help.", toolsets=[Forgiving(FunctionToolset(TOOLS))]) for role in ROLES]
def main(task):
    first = agents[0].run_sync(task)
    return agents[1].run_sync(f"Check this: {first.output}", message_history=first.all_messages()).output
main(TASK)
"""
CLERK = """
from pydantic_ai import Agent
team = Agent("openai-chat:gpt-4.1-mini", name="clerk", instructions="Work.")
"""
FRAMEWORK = Framework(
    distributions={"pydantic-ai-slim": ""},
    module="pydantic_ai",
    libraries=["pydantic_ai", "pydantic_ai.models.openai", *OPENAI],
    patched=("pydantic_ai._function_schema", "FunctionSchema.call"),
    desk=DESK,
    to_define=("\nmain(TASK)", ""),
    clerk=CLERK,
    maker="from pydantic_ai import Agent as Maker",
    starts_with="run_sync",
    handoff=lambda target: {f"to_{target}": {"task": "Take over."}},
    shares_run=True,
    lacks={
        "teams": "",  # it has only agents, which the app's own code starts
        "join": "",  # and so no edges
    },
)
