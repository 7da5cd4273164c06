"""On a resume, the plain values in the work's closure are compared like its arguments."""

import threading
import uuid
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from types import SimpleNamespace

import pydantic
import pytest

import rolecall
from clerk import clerk


@dataclass
class Customer:
    name: str
    session: object


class Letter(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
    to: str


class Names(pydantic.RootModel[list[str]]):
    def __iter__(self):
        return iter(self.root)


class Service:
    def __init__(self):
        self.served = 0


def pay(order):
    return "paid"


def holding(held):
    return lambda: (held, clerk((pay, "A")))[1]


def tool_for(account):
    def refund(order: str) -> str:
        """Pay."""
        return account

    return refund


@pytest.fixture
def waiting(tmp_path):
    """Starts the work and approves its call. Returns what resumes it."""
    store = str(tmp_path / "runs.db")
    gate = rolecall.Gate({"approvals": ["pay"]}, store=store, wait=True)

    def start(*work):
        run = gate.run(*work).run.id
        rolecall.Store(store).approve(run, by="pat")
        return partial(gate.resume, run)

    return start


WORKS = {
    "text": lambda name: [holding(name)],
    "a number": lambda name: [holding(Decimal(len(name)))],
    "a dict": lambda name: [holding({"to": [name], "lock": threading.Lock()})],
    "a set": lambda name: [holding({name, "x"})],
    "a dataclass": lambda name: [holding(Customer(name, object()))],
    "a model": lambda name: [holding(Letter(to=name))],
    "a model that iterates": lambda name: [holding(Names([name]))],
    "a namespace": lambda name: [holding(SimpleNamespace(to=name))],
    "a function": lambda name: [holding(tool_for(name))],
    "a list of functions": lambda name: [holding([pay, tool_for(name)])],
    "a decorated function": lambda name: [holding(cache(tool_for(name)))],
    "a partial": lambda name: [holding(partial(pay, name))],
    "a default": lambda name: [lambda name=name: clerk((pay, "A"))],
    "a function among the arguments": lambda name: [lambda tool: clerk((pay, "A")), tool_for(name)],
}


@pytest.mark.parametrize("holds", WORKS)
def test_an_approval_serves_only_the_closure_that_asked_for_it(waiting, holds):
    resume = waiting(*WORKS[holds]("alice"))
    with pytest.raises(rolecall.RolecallError, match="other values in its closure"):
        resume(*WORKS[holds]("bob"))
    assert resume(*WORKS[holds]("alice")).value == ["paid"]


def test_the_closure_of_a_frameworks_tool_is_compared_and_the_tools_own_state_is_not(waiting, desk):
    desk.needs("tool objects")

    def as_a_tool(account):
        return desk.module.tool(tool_for(account))

    resume = waiting(holding(as_a_tool("alice")))
    with pytest.raises(rolecall.RolecallError, match=r"closure \(held\..*account\)"):
        resume(holding(as_a_tool("bob")))
    assert resume(holding(as_a_tool("alice"))).value == ["paid"]


@pytest.mark.parametrize("is_fresh", [False, True])
def test_what_the_work_changes_itself_and_a_shared_object_do_not_stop_a_resume(waiting, is_fresh):
    service = Service()

    def request():
        log = []

        def work():
            log.append(work)
            service.served += 1
            return clerk((pay, "A"))

        return work

    resume = waiting(work := request())
    service.served += 5
    assert resume(request() if is_fresh else work).value == ["paid"]
