"""A deterministic slice: agent objects whose functions take text and return text, with no model."""

import asyncio
import builtins
import copy
import pickle
import runpy
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import pytest
from pydantic import BaseModel

import rolecall
from own_loops import turn
from rolecall._internal.values import as_text
from support import EXAMPLES, check, codes, faults, said

FLOW = EXAMPLES / "refund_flow"


def shout(text):
    return text.upper()


@dataclass(frozen=True, slots=True)
class FrozenAgent:
    role: str
    run: Callable


class TupleAgent(NamedTuple):
    role: str
    run: Callable


class ModelAgent(BaseModel):
    name: str
    run: Callable


class BaseAgent:
    name = "writer"

    def prompt(self, text):
        return f"Write about {text}"

    def tidy(self, text):
        return text.strip()

    def count(self, text):
        return len(text)

    def fill(self, form):
        form["text"] = self.run(form["text"])

    def _prepared(self, text):
        return text.lower()


class Writer(BaseAgent):
    def run(self, text):
        return shout(self.tidy(text))

    def __call__(self, text):
        return self.run(text)

    async def arun(self, text):
        await asyncio.sleep(0)
        return self.run(text)


def spoken(work, replies=None, **options):
    with rolecall.capture(script=replies and {"replies": replies}, **options) as recorder:
        value = work()
    return value, [pair for run in recorder.runs for pair in said(run) if pair[0] != "flow"]


def in_a_pool(agent):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(agent.run, "hi").result()


def filled_in():
    Writer().fill(form := {"text": "hi"})
    return form["text"]


def defined_here():
    @dataclass(slots=True)
    class LateAgent:
        role: str

        def run(self, text):
            return shout(text)

    return LateAgent("writer").run(text="hi")


WAYS = {
    "a frozen dataclass": lambda: FrozenAgent("writer", shout).run("hi"),
    "a named tuple": lambda: TupleAgent("writer", shout).run("hi"),
    "a pydantic model": lambda: ModelAgent(name="writer", run=lambda text: shout(text)).run("hi"),
    "a subclass's method": lambda: Writer().run("hi"),
    "a call of the object": lambda: Writer()("hi"),
    "a coroutine": lambda: asyncio.run(Writer().arun("hi")),
    "map": lambda: next(map(Writer().run, ["hi"])),
    "a pool": lambda: in_a_pool(Writer()),
    "inside a method that is no turn": filled_in,
    "a class that is defined in the capture": defined_here,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_call_is_one_turn_and_a_script_answers_in_its_place(way):
    assert spoken(WAYS[way]) == ("HI", [("writer", "HI")])
    assert spoken(WAYS[way], {"writer": ["Scripted."]}) == ("Scripted.", [("writer", "Scripted.")])
    assert WAYS[way]() == "HI"


def test_only_the_roles_own_entry_answers():
    with rolecall.capture(script={"replies": {"system": ["No."]}, "default": "No."}):
        assert Writer().run("hi") == "HI"


def test_a_class_that_the_code_around_the_capture_has_defined_is_seen():
    class LocalAgent:
        role = "writer"

        def run(self, text):
            return text

    with rolecall.capture() as recorder:
        LocalAgent().run("hi")
    assert said(recorder.run) == [("flow", "hi"), ("writer", "hi")]


@pytest.mark.parametrize(
    "work",
    [
        lambda: Writer().prompt("tides"),
        lambda: Writer().count("tides"),
        lambda: FrozenAgent("writer", str).run(3),
        lambda: Writer()._prepared("HI"),
        lambda: (lambda named: FrozenAgent("", shout).run("hi"))(Writer()),
    ],
)
def test_what_prepares_a_turn_or_has_no_text_is_none(work):
    assert spoken(work, {"writer": ["Scripted."]}) == (work(), [])


@dataclass(frozen=True)
class Plan:
    steps: list
    owner: str = "pat"


@pytest.mark.parametrize(
    "own, scripted, given",
    [
        (["Look.", "Pay."], {"json": ["Wait."]}, ["Wait."]),
        (["Look.", "Pay."], "Wait.", ["Wait."]),
        ({"text": "Pay.", "score": 1}, {"json": {"score": 0}}, {"text": "Pay.", "score": 0}),
        (Plan(["Pay."]), {"json": {"steps": []}}, Plan([])),
        ([Plan(["Pay."])], {"json": [{"owner": "sam"}]}, [Plan(["Pay."], "sam")]),
    ],
)
def test_a_reply_may_be_a_structure_with_text(own, scripted, given):
    planner = FrozenAgent("planner", lambda tasks: own)
    assert spoken(lambda: planner.run(["Plan it."])) == (own, [("planner", as_text(own))])
    assert spoken(lambda: planner.run(["Plan it."]), {"planner": [scripted]}) == (given, [("planner", as_text(given))])


def test_a_scripted_reply_that_does_not_fit_the_structure_is_an_error():
    with pytest.raises(rolecall.RolecallError, match="planner returns a Plan, which the script's reply does not fit"):
        spoken(lambda: FrozenAgent("planner", lambda task: Plan([task])).run("Go."), {"planner": ["Wait."]})


def test_agents_with_no_names_are_named_after_their_classes():
    source = "class ResearchAgent:\n    def research(self, topic):\n        return [topic]\nResearchAgent().research('Tides.')"
    with rolecall.capture() as recorder:
        exec(compile(source, "app.py", "exec"), {"__name__": "app"})
    assert said(recorder.run)[-1] == ("ResearchAgent", '["Tides."]')


def test_the_objects_behave_as_before():
    agent = FrozenAgent("writer", shout)
    with rolecall.capture():
        assert agent.run == shout and agent.run.__name__ == "shout" and agent == FrozenAgent("writer", shout)
        assert pickle.loads(pickle.dumps(agent)) == copy.deepcopy(agent) == agent


def test_other_classes_are_built_as_before():
    build = builtins.__build_class__
    with rolecall.capture():
        Item = int

        class OrderAgent: ...

        class Order(BaseModel):
            item: "Item"

    assert Order.__pydantic_complete__ and builtins.__build_class__ is build


def test_an_agent_that_asks_others_keeps_their_turns():
    manager = FrozenAgent("manager", lambda text: Writer().run(text) + "!")
    assert spoken(lambda: manager.run("hi")) == ("HI!", [("writer", "HI"), ("manager", "HI!")])


def test_an_agent_around_a_team_is_no_slice():
    def start(text):
        with turn():
            return text

    assert spoken(lambda: FrozenAgent("writer", start).run("hi"), {"writer": ["No."]}) == ("hi", [("clerk", "Done.")])


@pytest.mark.needs("langgraph")
def test_nor_is_one_that_holds_a_model():
    writer = Writer()
    writer.model = pytest.importorskip("langchain_openai").ChatOpenAI(api_key="dummy")
    assert spoken(lambda: writer.tidy(" hi"), {"writer": ["No."]}) == ("hi", [])


def test_a_script_from_outside_leaves_an_app_that_writes_its_own_run():
    def app():
        with rolecall.capture() as recorder:
            recorder.message("author", Writer().run("hi"))
            recorder.stop()

    assert spoken(app, {"writer": ["Scripted."]})[1] == [("author", "HI")]


def test_a_scripted_failure_is_raised_and_one_that_is_swallowed_does_not_pass():
    with rolecall.capture(script={"replies": {"writer": [{"fail": 500}, {"fail": "truncated"}]}}) as recorder:
        with pytest.raises(RuntimeError, match="scripted failure"):
            Writer().run("hi")
        Writer().run("other")
    assert faults(recorder.run) == ["truncated", "failed"] and codes({}, recorder.run) == {"incomplete"}


@pytest.mark.parametrize("replies, error", [([{"call": {"pay": {}}}], "asks no model"), ([], "ran dry")])
def test_a_script_that_does_not_fit_is_an_error(replies, error):
    with pytest.raises(rolecall.RolecallError, match=error):
        spoken(lambda: Writer().run("hi"), {"writer": replies})


def test_the_guard_stops_a_slice():
    contract, later = {"roles": {"writer": {}}, "rules": [{"never": {"from": "writer", "contains": "HI"}}]}, []
    with pytest.raises(rolecall.Blocked):
        spoken(lambda: later.append(Writer().run("hi")), contract=contract, guard=True)
    assert later == []


@pytest.mark.parametrize(
    "draft, reasons", [(None, []), ("We promise payment now.", ["flow did not accept crew output"])]
)
def test_the_example_is_held_to_the_contract_of_its_crewai_twin(draft, reasons):
    with rolecall.capture(script=draft and {"replies": {"writer": [draft]}}) as recorder:
        runpy.run_path(str(FLOW / "slice.py"), run_name="__main__")
    found = check(FLOW / "contract.yaml", recorder.run).reasons
    assert len(found) == len(reasons) and all(want in got for want, got in zip(reasons, found, strict=True))
    assert "rolecall" not in (FLOW / "slice.py").read_text()


def test_the_fixture_judges_a_slice(rolecall):
    contract, script = {"roles": {"writer": {}, "editor": {}}}, {"replies": {"writer": ["Scripted."]}}
    with rolecall(contract=contract, script=script, expect="missing_role"):
        assert Writer().run("hi") == "Scripted."


@pytest.mark.parametrize(("module", "turns"), [("instructors", 1), ("coherence", 1), ("langchain_openai.chat", 0)])
def test_only_a_part_from_a_model_library_makes_an_agent_a_wrapper(module, turns):
    writer = Writer()
    writer.helper = type("Helper", (), {"__module__": module})()
    with rolecall.capture() as recorder:
        writer.run("hello")
    assert [said(run)[-1] for run in recorder.runs] == [("writer", "HELLO")] * turns
