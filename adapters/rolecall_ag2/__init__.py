"""Rolecall's adapter for classic AutoGen: pyautogen 0.2 and AG2 0.x. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="ag2",
    package=__name__,
    distributions=("ag2", "pyautogen", "autogen", "autogen-agentchat"),
    oldest="0.2.35",
    newest_tested="0.14.1",
    modules=("autogen",),
    tool_class="autogen.tools.tool:Tool",
    tool_functions=("_func",),
    team_makers=("ConversableAgent", "AssistantAgent", "UserProxyAgent", "GroupChatManager"),
    starting_methods=(
        *("initiate_chat", "a_initiate_chat", "initiate_chats", "a_initiate_chats"),
        *("generate_reply", "a_generate_reply", "run", "a_run", "run_iter", "a_run_iter"),
    ),
    boilerplate=(r"\AYou are a helpful AI Assistant\.\Z",),
)
