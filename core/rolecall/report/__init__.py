"""Runs and verdicts, written for people and for other tools."""

__all__: list[str] = []
