"""Finds the tools whose own code starts a team. A search executes those, and no others."""
