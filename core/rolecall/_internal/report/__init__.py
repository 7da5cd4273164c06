"""Runs and verdicts, written for people and for other tools."""
