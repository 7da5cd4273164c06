"""Has an agent call one tool in each of CrewAI's two ways, with a model that needs no provider."""

from collections.abc import Callable
from typing import Any

from crewai import Agent, BaseLLM, Crew, Task
from crewai.tools import tool


def call_tool(name: str, function: Callable[[], str]) -> None:
    native = [{"id": "1", "type": "function", "function": {"name": name, "arguments": "{}"}}]
    react = f"Thought: I need it.\nAction: {name}\nAction Input: {{}}"
    for calls_functions in (True, False):
        agent = Agent(role="caller", goal="Call.", backstory="None.", llm=_model(native, react, calls_functions))
        task = Task(description="Go.", expected_output="A word.", agent=agent, tools=[tool(name)(function)])
        Crew(agents=[agent], tasks=[task]).kickoff()


def _model(native: Any, react: str, calls_functions: bool) -> Any:
    asked: list[bool] = []

    class Model(BaseLLM):
        def call(self, messages: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
            asked.append(True)
            if len(asked) > 1:
                return "Final Answer: Done."
            return native if tools else react

        def supports_function_calling(self) -> bool:
            return calls_functions

    return Model(model="rolecall-proof")
