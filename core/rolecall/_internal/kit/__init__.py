"""The one door for adapters."""
