"""All that the adapter patches or reads in classic AutoGen.

An agent keeps its reply functions, such as `run_chat`, from when it was made. So none of those is patched.
"""

from typing import Any

from rolecall._internal.kit import Binding, Hook, on_build
from rolecall_ag2 import chats, code, settings, team_map, tools, turns
from rolecall_ag2.tools import offered_names

__all__ = ["BINDINGS", "offered_names"]

_AGENT = "autogen:ConversableAgent"
_READ = "_consecutive_auto_reply_counter", "_reply_func_list", "_is_termination_msg", "_format_json_str"


def _sync_and_async(name: str, hook: Hook, **options: Any) -> list[Binding]:
    return [Binding(f"{_AGENT}.{prefix}{name}", hook, **options) for prefix in ("", "a_")]


BINDINGS = [
    on_build("autogen:GroupChatManager.__init__", team_map.of_group),
    *_sync_and_async("initiate_chat", chats.initiate, starts_team=True),
    *_sync_and_async("generate_reply", turns.generate_reply, overrides=True, starts_team=True),
    *_sync_and_async("get_human_input", turns.ask_person, overrides=True),
    *_sync_and_async("execute_function", tools.execute),
    Binding(f"{_AGENT}._generate_oai_reply_from_client", turns.ask_model),
    *(Binding(f"{_AGENT}.{name}") for name in _READ),
    Binding(f"{_AGENT}.execute_code_blocks", code.run_code, overrides=True),
    Binding(f"{_AGENT}.process_all_messages_before_reply", code.watch_executor),
    Binding("autogen.tools.tool:Tool.__call__", tools.call_by_hand, None),
    Binding("autogen:GroupChat._auto_select_speaker", chats.choose_speaker),
    Binding("autogen:GroupChat.a_auto_select_speaker", chats.choose_speaker),
    Binding("autogen:GroupChat._process_speaker_selection_result", chats.take_choice),
    Binding("autogen.io.run_response:RunIterResponse.__init__", chats.tether_thread, None),
    Binding("autogen.io.run_response:AsyncRunIterResponse.__init__", chats.tether_thread, None),
    Binding("autogen:OpenAIWrapper._separate_create_config", settings.without_cache),
    Binding("autogen.oai.client:count_token", settings.count_tokens, None),
    Binding("autogen:config_list_from_json", settings.read_config_list, None),
    Binding("autogen.llm_config.utils:config_list_from_json", settings.read_config_list, None),
    Binding("autogen.code_utils:check_can_use_docker_or_throw", settings.require_docker),
]
