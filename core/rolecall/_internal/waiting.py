"""The exception with which a Run pauses for a person."""

from rolecall.verdict import Blocked


class Waiting(Blocked):
    """The guard holds a call for a person."""
