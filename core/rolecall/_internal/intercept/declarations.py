"""Reads a function's declaration. From Python 3.14 that evaluates its annotations, which may name what is not there."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    import annotationlib


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """In place of `inspect.signature`. A name that is imported only for type checkers stays a forward reference."""
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)
