"""The providers' HTTP formats, a file for each."""

__all__: list[str] = []
