"""What Python 3.14 and 3.15 do differently. Their syntax is in strings, which the older ones need not parse."""

import sys
from functools import partial
from importlib import import_module

import pytest

import rolecall
from clerk import clerk
from own_loops import in_a_turn, loop
from rolecall._internal.intercept import functions
from rolecall._internal.runtime.app_tools.function_calls import call_function
from rolecall._internal.runtime.team_tools.detect import starts_team
from rolecall._internal.search.observe import rewrite
from rolecall._internal.search.observe.loops import Loops
from rolecall._internal.search.observe.tracer import Tracer
from rolecall._internal.search.observe.writer import TraceWriter
from support import results

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="needs Python 3.14")
needs_315 = pytest.mark.skipif(sys.version_info < (3, 15), reason="needs Python 3.15")


def pay(order):
    return "paid"


def test_a_tool_whose_annotation_names_nothing_is_guarded_and_recorded():
    def annotated_lazily(order: OnlyForTypeCheckers, amount: int = 1) -> OnlyForTypeCheckers:  # noqa: F821
        return f"did {order}"

    replies, tools = ({"call": {"annotated_lazily": {"order": "A1"}}}, "Done."), {"annotated_lazily": annotated_lazily}
    with in_a_turn(*replies, contract={"roles": {"clerk": {}}}, guard=True):
        assert loop(tools)[0].startswith("Refused by the team's contract")
    with in_a_turn(*replies) as recorder:
        assert loop(tools) == ["did A1"]
    assert results(recorder.run) == [("clerk", "annotated_lazily", "ok")]


def test_a_canned_result_has_the_type_that_a_lazy_annotation_gives():
    def counted_lazily(order) -> int:
        raise AssertionError

    with in_a_turn({"call": {"counted_lazily": {"order": "A1"}}}, "Done.", tools={"counted_lazily": "7"}):
        assert loop({"counted_lazily": counted_lazily}) == [7]


def test_a_gate_takes_work_and_a_fallback_whose_annotations_name_nothing(tmp_path):
    def work(account: OnlyForTypeCheckers):  # noqa: F821
        return clerk((pay, "A"))

    def fallback(account: OnlyForTypeCheckers):  # noqa: F821
        return f"sorry, {account}"

    assert rolecall.Gate({"roles": {"absent": {}}}, fallback).run(work, "alice").value == "sorry, alice"
    gate = rolecall.Gate({"approvals": ["pay"]}, store=str(tmp_path / "runs.db"), wait=True)
    run = gate.run(work, "alice").run.id
    rolecall.Store(str(tmp_path / "runs.db")).approve(run, by="pat")
    assert gate.resume(run, work, account="alice").value == ["paid"]


def test_a_function_whose_annotation_names_nothing_is_started(shell):
    shell.write("desk.py", "def answer(question: OnlyForTypeCheckers):\n    print('asked', question)")
    assert "asked Why?" in shell("run", "-m", "desk:answer", "--input", "Why?").out


def test_a_function_with_a_hook_gains_no_docstring():
    def outer():
        def undescribed():
            return "a constant"

        return undescribed

    outer.__code__ = functions.with_inner_hooks(outer.__code__, ["undescribed"], call_function)
    assert (outer().__doc__, outer()()) == (None, "a constant")


@pytest.mark.parametrize("value", ['t"Pay {name}."', pytest.param("frozendict(to=name)", marks=needs_315)])
@pytest.mark.parametrize("place", ["closure", "argument"])
def test_an_approval_serves_only_the_value_that_asked_for_it(tmp_path, value, place):
    def work_for(name):
        held = eval(value)
        return (lambda: (held, clerk((pay, "A")))[1],) if place == "closure" else (lambda _: clerk((pay, "A")), held)

    gate = rolecall.Gate({"approvals": ["pay"]}, store=str(tmp_path / "runs.db"), wait=True)
    run = gate.run(*work_for("alice")).run.id
    rolecall.Store(str(tmp_path / "runs.db")).approve(run, by="pat")
    resume = partial(gate.resume, run)
    with pytest.raises(rolecall.RolecallError, match=place):
        resume(*work_for("bob"))
    assert resume(*work_for("alice")).value == ["paid"]


NEW_SYNTAX = {
    "3.14": """
order = {"id": "A1"}
text = t"Pay {order['id']!r:>{int('4')}} if {order['id'] == 'A1'}"
try:
    order["gone"]
except KeyError, IndexError:
    def later(first: Undefined[int]): ...
result = [text.strings, [(each.value, each.expression, each.format_spec) for each in text.interpolations]]
""",
    "3.15": """
lazy import json
rows = [{"a": [1]}, {"b": [2]}]
result = [[*row.get("a", ()) for row in rows], {**row for row in rows}, json.loads("1"), frozendict(a=1)["a"]]
""",
}


@pytest.mark.parametrize("version", ["3.14", pytest.param("3.15", marks=needs_315)])
def test_rewritten_code_with_new_syntax_gives_the_same(version):
    plain, traced = {}, {"__rolecall__": Tracer(TraceWriter(), Loops(), lambda: None)}
    exec(NEW_SYNTAX[version], plain)
    exec(rewrite._compiled_text(NEW_SYNTAX[version], "app.py", 0), traced)
    assert traced["result"] == plain["result"]


LAZY_APP = """
lazy import lazy_back.kitchen
lazy import lazy_back.kitchen as aliased
lazy from lazy_back import kitchen
lazy from lazy_back.kitchen import cooks, price
lazy from lazy_front import staff, pending
import lazy_front
by_name = frozendict(a=lazy_front.team)
TEAM_TOOLS = {
    "a package": lambda text: lazy_back.kitchen.cooks.START(text),
    "an alias": lambda text: aliased.cooks.START(text),
    "a module": lambda text: kitchen.cooks.START(text),
    "a name": lambda text: cooks.START(text),
    "a name in a loaded module": lambda text: staff.START(text),
    "a name that is lazy there too": lambda text: pending.START(text),
    "a loaded module's lazy name": lambda text: lazy_front.pending.START(text),
    "a frozendict": lambda text: by_name[text].START(text),
}
OTHERS = {"a neighbour": lambda text: price(text), "a neighbour in a module": lambda text: kitchen.price(text)}
"""


@needs_315
def test_a_team_is_found_behind_a_lazy_import_which_stays_pending(desk, monkeypatch):
    facts = desk.facts
    files = {
        "lazy_back/__init__.py": "lazy from . import kitchen",
        "lazy_back/kitchen.py": f"raise SystemExit('imported')\n{facts.maker}\ncooks = Maker()\ndef price(dish): return 1",
        "lazy_front.py": f"import {desk.module.__name__} as desk\nlazy from lazy_back.kitchen import cooks as pending\nteam = staff = desk.{facts.builder}()",
        "lazy_app.py": LAZY_APP.replace("START", facts.starts_with),
    }
    (desk.folder / "lazy_back").mkdir()
    for name, source in files.items():
        (desk.folder / name).write_text(source)
    monkeypatch.syspath_prepend(desk.folder)
    app = import_module("lazy_app")
    try:
        for _ in range(2):  # the second time the package is loaded, and its module is not
            assert [name for name, tool in app.TEAM_TOOLS.items() if not starts_team(tool)] == []
            assert [name for name, tool in app.OTHERS.items() if starts_team(tool)] == []
            import_module("lazy_back")
    finally:
        for name in ("lazy_app", "lazy_front", "lazy_back"):
            sys.modules.pop(name, None)


POOL = """
import multiprocessing, httpx, rolecall
from concurrent.futures import ProcessPoolExecutor
def ask():
    body = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
    return httpx.post("http://127.0.0.1:9/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"]
if __name__ == "__main__":
    with rolecall.capture(script={"default": "Scripted."}), ProcessPoolExecutor(1) as pool:
        print(pool.submit(ask).result())
    print(multiprocessing.get_start_method())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there was the default ever to fork")
def test_a_process_pool_is_answered_by_the_script_and_pythons_default_returns(shell):
    shell.write("pool.py", POOL)
    done = shell.python("pool.py")
    assert done.out.split() == ["Scripted.", "forkserver"], done.err


def test_a_pool_of_interpreters_works_inside_a_capture():
    from concurrent.futures import InterpreterPoolExecutor

    with rolecall.capture(script={"default": "Scripted."}), InterpreterPoolExecutor(1) as pool:
        assert pool.submit(abs, -7).result() == 7


@pytest.mark.skipif(sys.platform != "linux", reason="only there was the default ever to fork")
def test_an_app_that_is_run_forks_unless_it_names_a_start_method(shell):
    source = "import multiprocessing as mp\nprint(mp.get_start_method())"
    assert shell.app(source).out.split()[0] == "fork"
    named = "import multiprocessing as mp\nmp.set_start_method('spawn')\nprint(mp.get_start_method())"
    assert shell.app(named).out.split()[0] == "spawn"
