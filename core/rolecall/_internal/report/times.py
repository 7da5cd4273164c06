"""Times, as reports give them."""

from datetime import UTC, datetime


def utc_minute(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"
