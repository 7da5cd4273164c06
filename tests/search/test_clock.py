"""Which pauses a try cuts short."""

import sys
import time
from types import ModuleType

import pytest

from rolecall._internal.intercept.patches import Patches
from rolecall._internal.search.observe import clock

LIBRARY = """
from time import sleep
def fetch(error):
    try:
        raise error
    except Exception:
        sleep(30)
def back_off(error): sleep(30)
def poll(error): sleep(30)
"""


@pytest.mark.parametrize(
    "function, error, is_cut",
    [
        ("fetch", ConnectionRefusedError(), True),
        ("fetch", KeyError(), False),
        ("back_off", None, True),
        ("poll", None, False),
    ],
)
def test_a_librarys_pause_is_cut_only_if_it_comes_before_a_retry(monkeypatch, function, error, is_cut):
    slept, library = [], ModuleType("client")
    monkeypatch.setattr(time, "sleep", lambda seconds: slept.append(seconds))
    monkeypatch.setitem(sys.modules, "client", library)
    exec(LIBRARY, vars(library))
    with Patches() as patches:
        clock._shorten_sleeps(patches)
        getattr(library, function)(error)
    assert (30 not in slept) == is_cut and slept and library.sleep is time.sleep
