"""How the names of roles and tools compare."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

COORDINATORS = frozenset({"flow", "crew"})
BUILT_IN = COORDINATORS | {"user", "system"}

_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def _is_letter(char: str) -> bool:
    return unicodedata.category(char)[0] in "LNM"  # marks are the vowels of many scripts


@lru_cache(maxsize=8192)
def fold(name: str) -> str:
    """A name's letters and digits, case folded: `Risk reviewer` and `risk_reviewer` fold alike."""
    text = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(_is_letter, text)) or text.strip()


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name


def _spellings(name: str, keep: str = "") -> set[str]:
    """The name with `_` for each word break, with and without the breaks of camelCase."""
    texts = (unicodedata.normalize("NFKC", text).casefold().strip() for text in (name, _CAMEL.sub("_", name)))
    return {re.sub("_+", "_", "".join(c if _is_letter(c) or c in keep else "_" for c in text)) for text in texts}


@lru_cache(maxsize=8192)
def fits(pattern: str, name: str) -> bool:
    """Whether a name is the given one, or fits a glob. Globs keep word breaks: `read_*` is not `ready`."""
    if not is_glob(pattern):
        return fold(pattern) == fold(name)
    from fnmatch import fnmatchcase

    return any(fnmatchcase(text, glob) for glob in _spellings(pattern, "*?") for text in _spellings(name))


def is_model(glob: str, model: str) -> bool:
    """Not folded as names are: gpt-4.1* must not cover gpt-4-1106. A provider's prefix is optional."""
    from fnmatch import fnmatchcase

    return any(fnmatchcase(name.casefold(), glob.casefold()) for name in (model, model.rpartition("/")[2]))


def _are_related(one: str, other: str) -> bool:
    """Such as agent1 and agent2, or lock and unlock."""
    short, long = sorted((re.sub(r"\d", "", fold(name)) for name in (one, other)), key=len)
    return long.endswith(short) and len(long) - len(short) != 1


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """The known name that differs from this one by no more than a typo, if none covers it."""
    from difflib import get_close_matches

    options = list(known)
    if any(fits(each, name) for each in options):
        return None
    spellings = {fold(each): each for each in options if not (is_glob(each) or _are_related(each, name))}
    return next((spellings[each] for each in get_close_matches(fold(name), spellings, 1, cutoff=0.86)), None)


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint for a name that is not known: the closest one, or else what exists."""
    from difflib import get_close_matches

    options = list(dict.fromkeys(known))
    if not options:
        return "there are none"
    if close := get_close_matches(name, options, 1):
        return f"did you mean {close[0]}?"
    ranked = get_close_matches(name, options, 20, cutoff=0)
    return f"known: {', '.join(ranked)}"
