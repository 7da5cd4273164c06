"""Turns a framework's plain data into Runs, without importing the framework."""

__all__: list[str] = []
