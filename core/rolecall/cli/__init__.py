"""The `rolecall` command."""

__all__: list[str] = []
