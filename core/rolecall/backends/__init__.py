"""Who answers model calls, and the wire formats that they are answered in."""

__all__: list[str] = []
