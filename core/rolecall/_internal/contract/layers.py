"""How a rule goes on from what it remembers of a thread, without changing that and without copying it.

What grows with a thread is kept as a stack of layers, the oldest first, and a Run writes only to a new one on top.
Layers of about the same size are merged into a new one, so a stack's height is the logarithm of its contents.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Sized
from operator import or_
from typing import Any, TypeVar

_Layer = TypeVar("_Layer", bound=Sized)


def stacked(layers: Iterable[_Layer], merge: Callable[[_Layer, _Layer], _Layer]) -> list[_Layer]:
    """`merge` takes the older layer and the newer one, and changes neither."""
    stack = [layer for layer in layers if len(layer)]
    while len(stack) > 1 and 2 * len(stack[-1]) >= len(stack[-2]):
        stack[-2:] = [merge(*stack[-2:])]
    return stack


def branch(value: Any) -> Any:
    """An equal value that can be changed while this one stays. The items of a mapping must never change."""
    if hasattr(value, "branch"):
        return value.branch()
    if isinstance(value, dict | ChainMap):
        layers = reversed(value.maps) if isinstance(value, ChainMap) else [value]
        return ChainMap({}, *reversed(stacked(layers, or_)))
    return value
