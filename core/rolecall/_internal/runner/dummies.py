"""Values for settings that are not set. None of them leads to a real service."""

import re
from collections.abc import Callable
from pathlib import Path

from rolecall._internal.providers.detect import DUMMY_KEY

_NOWHERE = "127.0.0.1:9"
_ADDRESS = r"(URL|URI|DSN|CONNECTION(_STRING)?|CONN_STR(ING)?)$"
_DSNS = {
    "REDIS|CACHE|BROKER": f"redis://{_NOWHERE}/0",
    "MONGO": f"mongodb://{_NOWHERE}/app?serverSelectionTimeoutMS=100",
    "MYSQL|MARIA": f"mysql://app:app@{_NOWHERE}/app",
    "AMQP|RABBIT": f"amqp://{_NOWHERE}/",
    "NEO4J": f"bolt://{_NOWHERE}",
    "POSTGRES|(^|_)PG": f"postgresql://app:app@{_NOWHERE}/app",
}
# What a team cannot work without. The app gets these as soon as a start has failed.
_ESSENTIAL = {
    r"(KEY|TOKEN|SECRET|PASSWORD|_PAT)$": DUMMY_KEY,
    r"(ENDPOINT|BASE_URL|API_BASE|API_URL)$": f"http://{_NOWHERE}/v1",
    r"EMBED.*(MODEL|DEPLOYMENT)(_NAME|_ID)?$": "text-embedding-3-small",
    r"(MODEL|DEPLOYMENT)(_NAME|_ID)?$": "gpt-4.1-mini",
    r"API_VERSION$": "2024-10-21",
}
# The first that fits decides. `{scratch}` is a folder that is thrown away.
_OTHER = {
    **{rf"({service}).*{_ADDRESS}": dsn for service, dsn in _DSNS.items()},
    rf"(DATABASE|DB|SQL).*{_ADDRESS}": "sqlite:///{scratch}/app.db",
    rf"{_ADDRESS}|WEBHOOK$|ORIGINS?$": f"http://{_NOWHERE}",
    r"(HOST|HOSTNAME|SERVER|DOMAIN)$": "rolecall.invalid",  # on loopback, the default port may be a real service
    r"(^|_)PORT$": "9",
    r"(^|_)(ENABLED?|DISABLED?|USE|IS|DEBUG|VERBOSE)(_|$)": "false",
    r"TEMPERATURE|THRESHOLD|TOP_P$": "0.5",
    r"(TOKENS|SIZE|LENGTH|DIMENSIONS?)$": "1000",
    r"(^|_)(MAX|MIN|NUM|LIMIT|COUNT|TIMEOUT|RETRIES|SECONDS|MINUTES|DAYS|TTL|WORKERS|INTERVAL|OVERLAP|TOP_K)(_|$)": "3",
    r"(EMAIL|MAIL_FROM|SENDER|RECIPIENT)(_ADDRESS)?$": "someone@example.invalid",
    r"(DIR|DIRECTORY|FOLDER)$": "{scratch}",
    r"(PATH|FILE)$": "{scratch}/setting",
    r"LOG_?LEVEL$": "INFO",
    r"REGION(_NAME)?$": "us-east-1",
    r"PROVIDER$": "openai",
}


def essential(name: str) -> str | None:
    return _first_for(name, _ESSENTIAL)


def dummy_for(name: str, scratch: Callable[[], str]) -> str:
    value = essential(name) or _first_for(name, _OTHER) or DUMMY_KEY
    return value.replace("{scratch}", Path(scratch()).as_posix()) if "{scratch}" in value else value


def other_dummies(scratch: Callable[[], str]) -> list[str]:
    """For a setting whose type or validator refuses the one that fits its name."""
    file = Path(scratch(), "empty")
    file.touch()
    texts = [f"sk-{DUMMY_KEY * 3}", f"http://{_NOWHERE}", f"https://{_NOWHERE}", *_DSNS.values(), f"ws://{_NOWHERE}"]
    return [*texts, "someone@example.com", "3", "false", "1000", "127.0.0.1", scratch(), str(file)]


def _first_for(name: str, dummies: dict[str, str]) -> str | None:
    return next((value for pattern, value in dummies.items() if re.search(pattern, name.upper())), None)
