"""Providers' words for why a reply ended, and which of them mean that it is no finished answer.

The readers of saved runs use the same table as a live run.
"""

from collections.abc import Iterable

from rolecall._internal.names import fold

_WORDS = {
    None: "stop end_turn stop_sequence tool_calls tool_call tool_use function_call completed complete "
    "eos eos_token end",
    "truncated": "length max_tokens max_output_tokens model_length model_context_window_exceeded incomplete pause_turn "
    "content_filter content_filtered recitation image_recitation language",
    "refused": "refusal guardrail_intervened safety image_safety blocklist prohibited_content "
    "image_prohibited_content spii model_armor",
    "unparsed": "malformed_function_call malformed_tool_use malformed_model_output malformed_response "
    "unexpected_tool_call too_many_tool_calls schema_enforcement_failed",
    "failed": "error failed cancelled server_timeout timeout insufficient_system_resource other image_other no_image",
}
_FAULTS = {fold(word): fault for fault, words in _WORDS.items() for word in words.split()}


def is_known(ending: str) -> bool:
    return fold(ending) in _FAULTS


def fault_of(endings: Iterable[object]) -> str | None:
    """The fault of the first ending that has one."""
    return next(filter(None, (_FAULTS.get(fold(each)) for each in endings if isinstance(each, str))), None)
