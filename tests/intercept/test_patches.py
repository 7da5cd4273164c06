import contextlib
import copy
import functools
import pickle
import sys
from types import ModuleType

from rolecall._internal.intercept.patches import Patches


class Base:
    def work(self, *args):
        return "base"


def louder(wrapped, instance, args, kwargs):
    return wrapped(*args, **kwargs) + "!"


def test_a_patched_method_is_still_an_ordinary_method():
    with Patches() as patches:
        patches.wrap(Base, "work", louder)
        method = Base().work
        assert [each() for each in (copy.deepcopy(method), pickle.loads(pickle.dumps(method)))] == ["base!"] * 2
        with contextlib.ExitStack() as stack:
            stack.push(method)
    assert Base().work() == "base"


def test_overrides_are_patched_whenever_they_are_defined_and_all_are_undone():
    class Mixin:
        def work(self):
            return "mixin"

    class Early(Mixin, Base):
        pass

    before = dict(vars(Base))
    with Patches() as patches:
        patches.wrap_overrides(Base, "work", louder)

        class Late(Base):
            def work(self):
                return "late"

        assert (Early().work(), Late().work()) == ("mixin!", "late!")
    assert (Early().work(), Late().work(), dict(vars(Base))) == ("mixin", "late", before)


def test_a_function_is_patched_where_it_is_imported_by_name(monkeypatch):
    home, early, late = (ModuleType(f"patched.{name}") for name in ("home", "early", "late"))
    for module in (home, early, late):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    home.work = early.work = lambda: "work"
    with Patches() as patches:
        patches.wrap_everywhere(home, "work", louder)
        late.work = home.work
        assert early.work() == "work!"
    assert [module.work() for module in (home, early, late)] == ["work"] * 3


def test_a_patch_that_another_library_wrapped_is_not_applied_twice():
    class Own(Base):
        def work(self):
            return "own"

    with Patches() as patches:
        patches.wrap(Own, "work", louder)
        ours = vars(Own)["work"]
        Own.work = functools.wraps(ours)(lambda self: ours(self))
    with Patches() as patches:
        patches.wrap(Own, "work", louder)
        assert Own().work() == "own!"
