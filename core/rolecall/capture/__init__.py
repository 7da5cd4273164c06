"""Records what a team does while it runs. Adapters report to this package."""

__all__: list[str] = []
