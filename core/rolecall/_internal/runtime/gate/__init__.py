"""`rolecall.Gate`."""
