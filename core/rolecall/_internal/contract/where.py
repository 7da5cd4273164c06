"""The tests of `where` and `state`: a value, a list of values, or comparisons."""

import json
import operator
from collections.abc import Callable, Iterable
from typing import Any

from rolecall._internal.contract.view import GARBLED, MISSING, NO, NOT_KEPT, UNSURE, WRONG_TYPE, YES, Items
from rolecall._internal.secrets.placeholders import PLACEHOLDER
from rolecall._internal.yaml_files import Code

_COMPARISONS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def all_of(answers: Iterable[int]) -> int:
    worst = YES
    for answer in answers:
        if answer == NO:
            return NO
        worst = max(worst, answer)
    return worst


def any_of(answers: Iterable[int]) -> int:
    doubt = NO
    for answer in answers:
        if answer == YES:
            return YES
        doubt = max(doubt, answer)
    return doubt


def identity(value: Any) -> str:
    """Equal for equal JSON values: 1 is 1.0, but neither is true."""
    return json.dumps(_whole(value), sort_keys=True, ensure_ascii=False, default=str)


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value == value


def _type(value: Any) -> type:
    return float if is_number(value) else type(value)


def _one_of(options: list[Any]) -> Callable[[Any], int]:
    options = options + [option.text for option in options if isinstance(option, Code)]
    wanted = {identity(option) for option in options}
    types = {_type(option) for option in options if option is not None}

    def test(value: Any) -> int:
        if value is MISSING or value is None:
            return YES if "null" in wanted else NO
        if identity(value) in wanted:
            return YES
        return NO if not types or _type(value) in types else WRONG_TYPE

    return test


def _comparison(name: str, bound: Any) -> Callable[[Any], int]:
    if name == "in":
        if not isinstance(bound, list) or not bound:
            raise ValueError("in takes a list of values")
        return _one_of(bound)
    if name not in _COMPARISONS:
        raise ValueError(f"unknown comparison {name}; there are lt (<), le (<=), gt (>), ge (>=) and in")
    if not is_number(bound):
        raise ValueError(f"{name} takes a number, not {bound!r}")
    compare = _COMPARISONS[name]

    def test(value: Any) -> int:
        if value is MISSING:
            return NO
        return int(compare(value, bound)) if is_number(value) else WRONG_TYPE

    return test


def condition(wanted: Any, of_all_items: bool = False) -> Callable[[Any], int]:
    """Raises ValueError if `wanted` is no condition. Of the items at a path with `*`, any must meet it, or all."""
    if wanted == {}:
        raise ValueError("the condition is empty")
    if isinstance(wanted, dict):
        tests = [_comparison(name, bound) for name, bound in wanted.items()]
    else:
        tests = [_one_of(wanted if isinstance(wanted, list) and wanted else [wanted])]

    def test(value: Any) -> int:
        if isinstance(value, Items):
            return (all_of if of_all_items else any_of)(map(test, value))
        if value is NOT_KEPT or value is GARBLED:
            return UNSURE if value is NOT_KEPT else WRONG_TYPE
        if isinstance(value, str) and PLACEHOLDER.search(value):
            return UNSURE
        return all_of(each(value) for each in tests)

    return test
