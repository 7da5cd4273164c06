from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

import rolecall


def model():
    return OpenAIChatCompletionClient(model="gpt-4.1-mini")


def agent(name, **more):
    return AssistantAgent(name, model(), **more)


def search(q: str) -> str:
    """Search."""
    if q == "boom":
        raise ValueError("index is down")
    return f"found {q}"


async def play(build, replies, task="Go.", contract=None, **script):
    with rolecall.capture(script={"replies": replies, **script}, contract=contract) as recorder:
        await build().run(task=task)
    return recorder.run
