"""The framework's settings that would hide a model call, or keep an offline run from starting."""

from typing import Any

from rolecall._internal.kit import Original, Scope


async def without_cache(scope: Scope, original: Original, *args: Any) -> Any:
    """A cached reply would go past the script, the recording and the guard, and a made-up one must not be cached."""
    request, options = await original()
    return request, options | {"cache": None, "cache_seed": None}


async def read_config_list(
    scope: Scope, original: Original, env_or_file: Any, file_location: Any = "", filter_dict: Any = None
) -> Any:
    """The list holds keys, so it is rarely in a repository. Offline, the app gets one model that it asks for."""
    if not scope.backend.sealed:
        return await original()
    try:
        found = await original()
    except FileNotFoundError:
        wanted = (filter_dict or {}).get("model") or "gpt-4.1-mini"
        scope.warn(f"not there, so filled in with a dummy: {env_or_file}")
        return [{"model": wanted if isinstance(wanted, str) else min(wanted)}]
    return [{key: value for key, value in each.items() if value or key != "api_key"} for each in found]


async def count_tokens(scope: Scope, original: Original, input: Any, *args: Any, **kwargs: Any) -> Any:
    """0.2 would download a tokenizer for each streamed reply, so a scripted run has estimates."""
    return len(str(input)) // 4 if scope.backend.is_made_up else await original()


async def require_docker(scope: Scope, original: Original, *args: Any) -> None:
    """An offline run needs Docker only once code executes. It never runs that code on the host instead."""
    if scope.in_tool or not scope.backend.sealed:
        await original()
