"""Tools that no framework runs. A function keeps its hook, so each test's tools have names of their own."""

import asyncio
import functools
import gc
import inspect
import json
import queue
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from pydantic import BaseModel

import rolecall
from own_loops import ask, in_a_turn, loop, turn
from rolecall._internal.journal.checkpoint import Checkpoint
from rolecall._internal.runtime.app_tools import lookup
from support import codes, events, results, served

NO_TOOLS = {"contract": {"roles": {"clerk": {}}}, "guard": True}
GO = [{"role": "user", "content": "Go."}]


def calling(tool, **arguments):
    return {"call": {tool: arguments}}


def statuses(recorder):
    return [status for _, _, status in results(recorder.run)]


def arguments(recorder):
    return [call.arguments for call in events(recorder.run, "tool_call")]


def passes_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Base:
    def work(self, order):
        return f"did {order}"


class Till(Base):
    def as_method(self, order):
        return super().work(order)

    @staticmethod
    def as_static(order):
        return f"did {order}"

    @classmethod
    def as_class_method(cls, order):
        return f"did {order}"


@passes_on
def as_decorated(order):
    return f"did {order}"


def as_odd_signature(first=1, /, *rest, order, last=2, **more):
    return f"did {order}"


def closure(word):
    def as_closure(order):
        return f"{word} {order}"

    return as_closure


def renamed(name):
    def made(order):
        return f"did {order}"

    made.__name__ = name
    return made


def made_for_each_call(order):
    def as_late(order):
        return f"did {order}"

    return as_late(order)


async def as_async(order):
    await asyncio.sleep(0)
    return f"did {order}"


SHAPES = {
    "as_method": lambda: Till().as_method,
    "as_static": lambda: Till.as_static,
    "as_class_method": lambda: Till.as_class_method,
    "as_decorated": lambda: as_decorated,
    "as_odd_signature": lambda: as_odd_signature,
    "as_closure": lambda: closure("did"),
    "as_renamed": lambda: renamed("as_renamed"),
    "as_late": lambda: made_for_each_call,
    "as_async": lambda: lambda order: asyncio.run(as_async(order)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_function_of_any_shape_is_the_tool(name):
    for _ in range(2):  # the second time it is made after its name was looked up
        with in_a_turn(calling(name, order="A1"), "Done.", **NO_TOOLS):
            assert loop({name: SHAPES[name]()})[0].startswith("Refused by the team's contract")
    with in_a_turn(calling(name, order="A1"), "Done.") as recorder:
        assert loop({name: SHAPES[name]()}) == ["did A1"]
    assert results(recorder.run) == [("clerk", name, "ok")] and arguments(recorder) == [{"order": "A1"}]
    assert SHAPES[name]()(order="B2") == "did B2"


def described(word):
    async def self_described(order: str, /, amount: float = 1, *, note=word, **more) -> dict:
        """Pay."""
        return {word: order}

    return self_described


def test_a_function_with_a_hook_reads_as_before():
    def facts(function):
        kind = inspect.iscoroutinefunction(function)
        return inspect.signature(function), function.__doc__, function.__qualname__, inspect.getsource(function), kind

    early = described("paid")
    before, code = facts(early), early.__code__
    with in_a_turn(calling("self_described"), "Done."):
        ask(GO, {})
    assert early.__code__ is not code and facts(early) == facts(described("paid")) == before
    assert asyncio.run(described("kept")("A1")) == {"kept": "A1"}


def test_code_that_is_loaded_again_or_defined_anew_in_a_loop_is_found(tmp_path):
    (tmp_path / "app.py").write_text("def reloaded(): return 'ran'")
    for _ in range(3):
        with in_a_turn(calling("reloaded"), "Done.", **NO_TOOLS):
            assert loop({"reloaded": runpy.run_path(str(tmp_path / "app.py"))["reloaded"]}) != ["ran"]
    for _ in range(3):

        def in_a_loop():
            pytest.fail("it executed")

        with in_a_turn(calling("in_a_loop"), "Done.", **NO_TOOLS):
            loop({"in_a_loop": in_a_loop})


@passes_on
def frozen():
    pytest.fail("it executed")


def test_a_function_from_before_the_collector_was_frozen_is_found():
    gc.freeze()
    try:
        with in_a_turn(calling("frozen"), "Done.", **NO_TOOLS) as recorder:
            loop({"frozen": frozen})
    finally:
        gc.unfreeze()
    assert statuses(recorder) == ["denied"]


def charge(order, amount, currency="EUR", database=None):
    return f"charged {amount}"


def test_the_arguments_are_those_that_the_app_left():
    schema = {"properties": {"order": {}, "amount": {}, "currency": {}}}
    asked = calling("charge", order="A1", amount=40)
    with in_a_turn(asked, "Done.", asked, "Done.") as recorder:
        loop({"charge": lambda order, amount: charge(order, amount * 100, database=object())}, schema)
        loop({"charge": lambda **given: charge(**given, currency="USD")}, schema)
    assert arguments(recorder) == [{"order": "A1", "amount": 4000}, {"order": "A1", "amount": 40, "currency": "USD"}]


def takes_one(given):
    return "ok"


def test_a_function_may_take_its_arguments_as_one():
    with in_a_turn(calling("takes_one", amount=40), "Done.") as recorder:
        loop({"takes_one": lambda amount: takes_one({"amount": amount + 1})})
    assert arguments(recorder) == [{"amount": 41}]


class Ledger:
    def cancel(self, timer):
        return "unrelated"


def cancel_by_name(order, reason=None, database=None): ...


def cancel_as_one(given):
    return given["order"]


ORDER = {"properties": {"order": {}, "reason": {}}, "required": ["order"]}


def test_a_namesake_that_cannot_take_the_arguments_is_not_the_tool():
    asked = calling("cancel", order="A1")
    with pytest.raises(rolecall.Blocked), in_a_turn(asked, "Done.", **NO_TOOLS):
        loop({"cancel": lambda order: pytest.fail("it executed")}, ORDER)
    with in_a_turn(asked, "Done.") as recorder:
        loop({"cancel": lambda order: Ledger().cancel(1) and "cancelled"}, ORDER)
    assert [each.content for each in events(recorder.run, "tool_result")] == ["cancelled"]


@pytest.mark.parametrize("function", [cancel_by_name, cancel_as_one])
def test_a_function_that_can_take_the_arguments_is_the_tool(function):
    with in_a_turn(calling(function.__name__, order="A1"), "Done.", **NO_TOOLS):
        assert loop({function.__name__: lambda **given: function(given)}, ORDER)[0].startswith("Refused")


def balance():
    return "40"


def statement():
    return f"balance {balance()}"


def test_what_no_model_asked_for_is_no_call():
    both = {"call": [{"statement": {}}, {"balance": {}}]}
    with in_a_turn(both, "Done.", tools={"balance": "0"}) as recorder:
        assert balance() == "40"
        assert loop({"statement": statement, "balance": balance}) == ["balance 40", "0"]
        assert balance() == "40"
    assert [tool for _, tool, _ in results(recorder.run)] == ["statement", "balance"]


def test_each_execution_for_one_call_is_judged():
    contract = {"rules": [{"count": {"tool": "charge"}, "max": 2}]}
    with in_a_turn(calling("charge", orders=[1, 2, 3]), "Done.", contract=contract, guard=True) as recorder:
        loop({"charge": lambda orders: [charge(order, 40) for order in orders]})
    assert statuses(recorder) == ["ok", "ok", "denied"]
    assert len({call.call_id for call in events(recorder.run, "tool_call")}) == 3


def fails(how):
    if how == "raises":
        raise KeyError("A1")
    return "Error: no such order"


def told_of_errors(how):
    try:
        return fails(how)
    except Exception as error:
        return f"caught {error}"


def test_a_result_that_is_an_error():
    both = {"call": [{"fails": {"how": "raises"}}, {"fails": {"how": "says"}}]}
    with in_a_turn(both, "Done.") as recorder:
        assert loop({"fails": told_of_errors}) == ["caught 'A1'", "Error: no such order"]
    assert statuses(recorder) == ["error", "error"]
    with in_a_turn(calling("fails", how="says"), "Done.", tools={"fails": {"fail": "down"}}):
        assert loop({"fails": told_of_errors}) == ["caught down"]


@pytest.mark.parametrize("tool", ["balance", "never_a_function"])
def test_a_call_that_the_app_drops_has_no_result(tool):
    with in_a_turn(calling(tool)) as recorder:
        ask(GO, {tool: None})
    assert arguments(recorder) == [{}] and codes({"name": "any"}, recorder.run) == {"incomplete"}


def test_a_call_that_the_app_answers_without_its_function_counts():
    with in_a_turn(calling("balance"), "Done.") as recorder:
        loop({"balance": lambda: "7"})
    assert results(recorder.run) == [("clerk", "balance", "ok")]


def test_a_call_that_is_executed_after_its_team_has_ended_is_still_scripted():
    with rolecall.capture(script={"default": calling("balance"), "tools": {"balance": "0"}}) as recorder:
        with turn():
            ask(GO, {"balance": None})
        assert balance() == "0"
    assert len(arguments(recorder)) == 1 and statuses(recorder) == ["ok"]


@pytest.mark.parametrize("whole", [False, True])
def test_the_guard_holds_outside_any_team(whole):
    script = {"replies": {"system": [calling("balance"), "Done."]}}
    contract = {"roles": {"clerk": {"aliases": ["ask"]}}} if whole else NO_TOOLS["contract"]
    with rolecall.capture(script=script, whole=whole, contract=contract, guard=True) as recorder:
        assert loop({"balance": balance}) != ["40"]
        with turn():
            pass
    assert statuses(recorder) == (["denied"] if whole else []) and recorder.run.stop.reason == "completed"
    assert any("balance was called outside any team" in each for each in recorder.warnings) != whole


@pytest.mark.parametrize("tool", ["balance", "never_a_function"])
def test_a_call_that_the_app_reports_with_the_recorder_counts_once(tool):
    def reported():
        recorder.tool_call(tool, role="clerk")
        recorder.tool_result(tool, balance())

    with in_a_turn(calling(tool), "Done.") as recorder:
        loop({tool: reported})
    assert len(arguments(recorder)) == 1 and statuses(recorder) == ["ok"]


class Escalation(BaseModel):
    reason: str


def forcing(tool):
    return {"tool_choice": {"type": "function", "function": {"name": tool}}}


@pytest.mark.parametrize("tool", ["Escalation", "never_a_function"])
def test_structured_output_is_no_call_even_if_it_is_asked_for_again(tool):
    with in_a_turn({"json": {}}, {"json": {"reason": "late"}}, **NO_TOOLS) as recorder:
        reply = ask(GO, {tool: None}, **forcing(tool))
        told = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "It needs a reason."}
        ask([*GO, reply, told], {tool: None}, **forcing(tool))
    assert arguments(recorder) == []


def test_a_forced_tool_that_the_contract_knows_is_judged():
    with pytest.raises(rolecall.Blocked, match="approval"):
        with in_a_turn({"json": {}}, contract={"approvals": ["never_a_function"]}, guard=True):
            ask(GO, {"never_a_function": None}, **forcing("never_a_function"))


def test_a_class_is_a_call_that_needs_no_result():
    with in_a_turn(calling("Escalation", reason="late"), tools={"*": "ok"}) as recorder:
        ask(GO, {"Escalation": None})
    assert statuses(recorder) == ["ok"] and codes(NO_TOOLS["contract"], recorder.run) == {"tool"}


def test_parallel_calls_that_are_no_function_share_one_limit():
    contract, ran = {"rules": [{"count": {"tool": "never_a_function"}, "max": 1}]}, []
    with pytest.raises(rolecall.Blocked):
        with in_a_turn({"call": [{"never_a_function": {}}] * 2}, contract=contract, guard=True) as recorder:
            loop({"never_a_function": lambda: ran.append(1)})
    assert ran == [] and statuses(recorder) == ["denied", "denied"]


def test_a_script_that_answers_for_no_function_stops_the_run():
    with pytest.raises(rolecall.RolecallError, match="never_a_function must not execute"):
        with in_a_turn(calling("never_a_function"), "Done.", tools={"*": "ok"}):
            loop({"never_a_function": lambda: pytest.fail("it executed")})


RETURNED = ['{"paid": 40}', 40, None, {"rows": [1]}, (1, 2), date(2020, 1, 2), Escalation(reason="x"), "Error: none"]
executed = []


def fetch_nth(n):
    executed.append(n)
    return RETURNED[n]


def fetching(*more):
    return {"call": [*({"fetch_nth": {"n": n}} for n in range(len(RETURNED))), *more]}


def test_a_replay_gives_what_the_function_returned(tmp_path):
    with served({"replies": {"a": [fetching(), "Done."]}}) as url, in_a_turn(live=True, record=tmp_path / "r.yaml"):
        loop({"fetch_nth": fetch_nth}, url=f"{url}/roles/a/v1")
    for replay_tools in (True, False):
        executed.clear()
        with in_a_turn(replay=tmp_path / "r.yaml", replay_tools=replay_tools):
            assert loop({"fetch_nth": fetch_nth}) == RETURNED
        assert len(executed) == (0 if replay_tools else len(RETURNED))


def waiting_gate(tmp_path, *replies):
    script = {"replies": {"clerk": [*replies, "Done."]}}
    gate = rolecall.Gate({"approvals": ["balance"]}, store=tmp_path / "runs.db", wait=True, script=script)
    return gate, rolecall.Store(tmp_path / "runs.db")


def work():
    with turn():
        return loop({"fetch_nth": fetch_nth, "balance": balance, "never_a_function": lambda: executed.append("lambda")})


def test_a_resumed_run_gets_what_the_function_returned(tmp_path):
    executed.clear()
    gate, store = waiting_gate(tmp_path, fetching({"balance": {}}))
    run = gate.run(work).run.id
    store.approve(run, by="pat")
    assert gate.resume(run, work).value == [*RETURNED, "40"] and len(executed) == len(RETURNED)


def test_one_that_is_no_function_runs_again_only_if_a_person_says_so(tmp_path):
    executed.clear()
    gate, store = waiting_gate(tmp_path, calling("never_a_function"), calling("balance"))
    run = gate.run(work).run.id
    calls = {each.tool: each.call for each in store.waiting()}
    store.approve(run, by="pat", call=calls["balance"])
    assert gate.resume(run, work).waiting and executed == ["lambda"]
    store.approve(run, by="pat", call=calls["never_a_function"], again=True)
    assert gate.resume(run, work).value == [None, "40"] and executed == ["lambda"] * 2
    assert store.waiting() == []


def write_as_version_2(checkpoint, entry, write=Checkpoint.write):
    """With whole requests, and nothing of the tools that no framework ran."""
    if entry["kind"] == "model":
        checkpoint.journal.append(entry)
    elif entry.get("tool") in (None, "balance"):
        write(checkpoint, entry)


@pytest.mark.parametrize("is_last_reply", [False, True])
@pytest.mark.parametrize(
    ("call", "decision", "times"),
    [
        (calling("fetch_nth", n=1), {"result": "40"}, 1),
        (calling("fetch_nth", n=1), {"again": True}, 2),
        (calling("never_a_function"), {"again": True}, 2),
    ],
)
def test_a_call_that_an_old_journal_lacks_waits_for_a_person(
    tmp_path, monkeypatch, is_last_reply, call, decision, times
):
    executed.clear()
    together = [{"call": [call["call"], {"balance": {}}]}]
    gate, store = waiting_gate(tmp_path, *(together if is_last_reply else [call, calling("balance")]))
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "write", write_as_version_2)
        run = gate.run(work).run.id
    store.approve(run, by="pat")
    assert gate.resume(run, work).waiting and len(executed) == 1
    (waiting,) = store.waiting()
    store.approve(run, by="pat", call=waiting.call, **decision)
    assert gate.resume(run, work).value[-1] == "40" and len(executed) == times


def account_of(name, paid):
    def debit(amount):
        paid.append((name, amount))
        return name

    return debit


def test_requests_side_by_side_keep_to_their_own_calls_and_search_no_more(monkeypatch):
    contract = {"rules": [{"each": {"tool": "debit"}, "must": {"where": {"arguments.amount": {"le": 3}}}}]}
    paid, together = [], threading.Barrier(8)

    def request(n, wait=together.wait):
        def team():
            debit = account_of(n, paid)
            with turn():
                return loop({"debit": lambda amount: (wait(), debit(amount))[1]})

        script = {"replies": {"clerk": [calling("debit", amount=n), "Done."]}}
        return rolecall.Gate(contract, script=script).run(team).value

    for _ in range(2):
        request(9, lambda: None)
    monkeypatch.setattr(lookup, "_search", lambda names: pytest.fail("it searched again"))
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(request, range(8)))
    assert values[:4] == [[n] for n in range(4)] and sorted(paid) == [(n, n) for n in range(4)]


TABLE = {"renamed_at_import": renamed("renamed_at_import")}


def test_a_function_that_was_renamed_once_is_searched_for_once(monkeypatch):
    for _ in range(2):
        with in_a_turn(calling("renamed_at_import", order="A1"), "Done.", **NO_TOOLS):
            assert loop(TABLE) != ["did A1"]
        monkeypatch.setattr(lookup, "_search", lambda names: pytest.fail("it searched again"))


def test_a_worker_thread_from_before_the_capture_is_guarded():
    jobs, done = queue.Queue(), queue.Queue()
    threading.Thread(target=lambda: done.put(charge(**jobs.get())), daemon=True).start()
    with in_a_turn(calling("charge", order="A1", amount=40), "Done.", **NO_TOOLS) as recorder:
        loop({"charge": lambda **given: jobs.put(given) or done.get(timeout=20)})
    assert statuses(recorder) == ["denied"]


def test_parallel_async_calls_keep_their_ids():
    async def main(calls):
        await asyncio.gather(*(as_async(**json.loads(each["function"]["arguments"])) for each in reversed(calls)))

    with in_a_turn({"call": [{"as_async": {"order": order}} for order in "AB"]}) as recorder:
        asyncio.run(main(calls := ask(GO, {"as_async": None})["tool_calls"]))
    told = {each.call_id: each.content for each in events(recorder.run, "tool_result")}
    assert [told[each["id"]] for each in calls] == ["did A", "did B"]


@functools.cache
def cached_price(order):
    return "40"


def test_the_apps_cache_does_not_keep_what_was_given_in_a_functions_place():
    with in_a_turn(calling("cached_price", order="A1"), "Done.", **NO_TOOLS):
        loop({"cached_price": cached_price})
    assert cached_price(order="A1") == "40"
