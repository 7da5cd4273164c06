"""Rolecall's adapter for Pydantic AI. It has no public names."""

from rolecall._internal import kit as _kit

__all__: list[str] = []

_ADAPTER = _kit.Adapter(
    name="pydantic-ai",
    package=__name__,
    distributions=("pydantic-ai-slim",),
    oldest="1.39",
    newest_tested="2.85.0",
    modules=("pydantic_ai",),
)
