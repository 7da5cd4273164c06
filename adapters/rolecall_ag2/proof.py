"""Has an agent execute one tool, with no model."""

from collections.abc import Callable

from autogen import ConversableAgent


def call_tool(name: str, function: Callable[[], str]) -> None:
    agent = ConversableAgent(
        "caller", human_input_mode="NEVER", function_map={name: function}, default_auto_reply="Hi."
    )
    agent.generate_reply([{"role": "user", "content": "Hello."}])
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    agent.generate_reply([{"role": "assistant", "content": None, "tool_calls": [call]}])
