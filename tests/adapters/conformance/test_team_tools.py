"""Which tools start a team, as told from their code."""

import sys
from importlib import import_module

import pytest

from rolecall._internal.runtime.team_tools.detect import starts_team

KITCHEN = """
raise AssertionError("it was imported")
IMPORT
cooks = Maker()
def cook(dish): return cooks.START(dish)
def price(dish): return len(dish)
class Pantry:
    def __init__(self): self.team = Maker()
    def ask(self, dish): return self.team.START(dish)
"""
APP = """
import functools, subprocess
from dataclasses import dataclass
from some_model import model
from pydantic import BaseModel, PrivateAttr
import DESK as desk
IMPORT

team, later = desk.BUILD(), None
teams = {"a": team}

def helper(which, text): return which.START(text)
def logged(function):
    def wrapper(*args): return function(*args)
    return wrapper
@functools.cache
def cached(): return Maker()

class Office:
    def __init__(self): self.team, self.model, self.count = team, model, 0
    def ask(self, text): return self.team.START(text)
    def forward(self, text): return self.ask(text)
    @logged
    def decorated(self, text): return self.team.START(text)
    @property
    def staff(self): return self.team
    def through_property(self, text): return self.staff.START(text)
    def chat(self, text):
        self.count += 1
        return self.model.START(text)
    def __call__(self, text): return self.ask(text)
office = Office()

@dataclass(slots=True)
class Slotted:
    team: object
class Private(BaseModel):
    _team: object = PrivateAttr(default_factory=lambda: team)
    def ask(self, text): return self._team.START(text)
slotted = Slotted(team)

class Trap:
    def __getattribute__(self, name): raise SystemExit("the app's code was called")
trap = Trap()

def closing_over(inner): return lambda text: inner.START(text)
def imports_the_framework(text):
    IMPORT
    return Maker().START(text)
def imports_a_team(text):
    from back.kitchen import cooks
    return cooks.START(text)
def imports_a_module(text):
    import back.kitchen
    return back.kitchen.cook(text)
def imports_from_a_package(text):
    from back import cook
    return cook(text)
def imports_a_class(text):
    from back.kitchen import Pantry
    return Pantry().ask(text)
def imports_a_neighbour(text):
    from back import kitchen
    return model.START(kitchen.price(text))
def imports_a_library(text):
    import not_installed
    return model.START(not_installed.Client(team).get(text).json().items)
def builds_once(text):
    global later
    later = later or Maker()
    return later.START(text)
def recurs(text): return recurs(model.START(text))

TEAM_TOOLS = {
    "a global": lambda text: team.START(text),
    "the team's own method": team.START,
    "a closure": closing_over(team),
    "a default": lambda text, which=team: which.START(text),
    "a dict": lambda text: teams[text].START(text),
    "a dict's method": lambda text: teams.get(text).START(text),
    "a helper": lambda text: helper(team, text),
    "a partial": functools.partial(helper, team),
    "a class": lambda text: Maker().START(text),
    "a factory in another module": lambda text: desk.BUILD().START(text),
    "a cached factory": lambda text: cached().START(text),
    "an inner function": lambda texts: [team.START(each) for each in texts],
    "a method": office.forward,
    "a decorated method": office.decorated,
    "a decorated function": logged(lambda text: team.START(text)),
    "a property": office.through_property,
    "a callable object": office,
    "a new object": lambda text: Office().ask(text),
    "a slot": lambda text: slotted.team.START(text),
    "a private attribute": Private().ask,
    **{each.__name__: each for each in (
        imports_the_framework, imports_a_team, imports_a_module, imports_from_a_package, imports_a_class, builds_once
    )},
}
OTHERS = {
    "a bare model": lambda text: model.START(text),
    "a program": lambda text: subprocess.run(text),
    "an argument": lambda thing: thing.START(),
    "a method beside the team": office.chat,
    "an object that has a team": lambda text: office.chat(text),
    "a team that is only shown": lambda text: model.START(str(team)),
    "a class that is only compared": lambda thing: isinstance(thing, Maker),
    "a neighbour in a loaded module": lambda text: desk.model().START(text),
    "a neighbour in a module that is not loaded": imports_a_neighbour,
    "a library that is not loaded": imports_a_library,
    "recursion": recurs,
    "an object with hooks": lambda text: (trap, trap.team.START(text)),
    "a builtin": print,
}
"""


@pytest.fixture
def app(desk, monkeypatch):
    imports, build, start = desk.facts.maker, desk.facts.builder, desk.facts.starts_with

    def write(name, source):
        for old, new in {"IMPORT": imports, "BUILD": build, "START": start, "DESK": desk.module.__name__}.items():
            source = source.replace(old, new)
        (desk.folder / name).write_text(source)

    (desk.folder / "back").mkdir()
    write("back/__init__.py", "from .kitchen import cook\nfrom . import kitchen")
    write("back/kitchen.py", KITCHEN)
    write("some_model.py", "class Model:\n    def START(self, text): return text\nmodel = Model()")
    write("tool_shapes.py", APP)
    monkeypatch.syspath_prepend(desk.folder)
    yield import_module("tool_shapes")
    del sys.modules["tool_shapes"], sys.modules["some_model"]


def test_a_tool_starts_a_team_only_if_its_code_leads_to_one(app):
    assert [name for name, tool in app.TEAM_TOOLS.items() if not starts_team(tool)] == []
    assert [name for name, tool in app.OTHERS.items() if starts_team(tool)] == []


@pytest.mark.parametrize("starts", [True, False])
def test_a_tool_class_of_the_apps_own_is_read(app, desk, starts):
    desk.needs("tool objects")
    assert starts_team(desk.module.tool_with(app.Office.ask if starts else app.Office.chat, app.office)) is starts
