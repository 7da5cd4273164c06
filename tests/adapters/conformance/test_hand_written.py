"""A tool that no framework runs: a loop on a bare SDK, in a node, a Flow method, an agent class or an executor."""

import inspect
import json
from functools import partial
from importlib import import_module

import openai
import pytest

import own_loops
import rolecall
from support import codes, events, results

PAY = {"call": {"refund": {"order": "A1", "amount": 40}}}
BOTH = {"call": [{"lookup": {"order": "A1"}}, PAY["call"]]}
PAY_OUT = {"call": {"pay_by_lambda": {"order": "A1", "amount": 40}}}


def loop(**more):
    """With the shop's functions."""
    functions = {each.__name__: each for each in import_module("shop").TOOLS} | more
    offered = [{"type": "function", "function": {"name": name}} for name in functions]

    async def work():
        messages = [{"role": "user", "content": "Refund A1."}]
        async with openai.AsyncOpenAI() as client:
            while True:
                reply = await client.chat.completions.create(model="gpt-4.1-mini", messages=messages, tools=offered)
                if not (message := reply.choices[0].message).tool_calls:
                    return message.content
                messages.append(message)
                for call in message.tool_calls:
                    result = functions[call.function.name](**json.loads(call.function.arguments))
                    result = await result if inspect.isawaitable(result) else result
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return work


def with_lambda():
    return loop(pay_by_lambda=lambda **given: import_module("shop").refund(**given))


def asker(desk):
    return desk.facts.own_code[0]


def replies(desk, *own):
    """Outside an agent's turn, a model call takes the replies of `system`."""
    return {desk.facts.own_code[1]: [*own, "Done."], "auditor": ["Audited."]}


def allowing(desk, *tools, **more):
    return {"roles": {asker(desk): {"tools": list(tools)}, "auditor": {}}, **more}


def test_it_is_a_call_of_the_role_that_asked(desk):
    run = desk.play("own_code", replies(desk, BOTH), loop())
    assert results(run) == [(asker(desk), "lookup", "ok"), (asker(desk), "refund", "ok")]
    assert [each.arguments for each in events(run, "tool_call")] == [{"order": "A1"}, {"order": "A1", "amount": 40}]
    assert desk.ledger == ["lookup A1", "refund A1 40"]
    assert codes(allowing(desk, "lookup", "refund"), run) == set() and codes(allowing(desk, "lookup"), run) == {"tool"}


def test_the_guard_refuses_it_and_the_script_answers_for_it(desk):
    options = {"contract": allowing(desk, "lookup"), "guard": True, "tools": {"lookup": "canned"}}
    run = desk.play("own_code", replies(desk, BOTH), loop(), **options)
    assert [each.status for each in events(run, "tool_result")] == ["ok", "denied"] and desk.ledger == []
    assert events(run, "tool_result")[0].content == "canned" and run.stop.reason == "completed"


def test_a_tool_object_returns_its_refusal_only_if_a_model_asked(desk):
    desk.needs("tools by hand")
    call, told = partial(desk.module.call_tool, desk.module.tool(import_module("shop").refund)), []

    async def refund_and_note(**given):
        told.append(await call(**given))
        return told[-1]

    async def work():
        with pytest.raises(rolecall.RolecallError, match="Refused"):
            await call(order="A1", amount=40)
        return await loop(refund=refund_and_note)()

    contract = {"rules": [{"never": {"tool": "refund"}}]}
    run = desk.play("own_code", replies(desk, PAY), work, contract=contract, guard=True)
    assert told[0].startswith("Refused by the team's contract") and desk.ledger == []
    assert [status for *_, status in results(run)] == ["denied"] * 2 and run.stop.reason == "completed"


@pytest.mark.parametrize("guard", [False, True])
def test_middleware_that_enters_the_tools_function_itself_is_judged(desk, guard):
    desk.needs("answering middleware")

    def pay_and_skip(name, arguments):
        import_module("shop").refund(**arguments)
        return []

    script = {"clerk": [PAY, "Done."], "auditor": ["Audited."]}
    run = desk.play("middleware", script, pay_and_skip, contract=allowing(desk), guard=guard)
    assert results(run) == [("clerk", "refund", "denied" if guard else "ok")]
    assert desk.ledger == ([] if guard else ["refund A1 40"])


@pytest.mark.parametrize(("decision", "paid"), [("approve", ["refund A1 40"]), ("reject", [])])
def test_it_waits_for_a_person_and_nothing_runs_twice(desk, decision, paid):
    desk.needs("own_code")
    contract = allowing(desk, "lookup", "refund", approvals=["refund"])
    gate = rolecall.Gate(contract, store="runs.db", wait=True, script={"replies": replies(desk, BOTH)})
    first = gate.run(lambda: desk.module.own_code(loop()))
    assert first.waiting and desk.ledger == ["lookup A1"]
    getattr(rolecall.Store("runs.db"), decision)(first.run.id, by="pat")
    assert gate.resume(first.run.id, lambda: desk.module.own_code(loop())).verdict.passed
    assert desk.ledger == ["lookup A1", *paid]


def test_one_that_is_no_function_has_its_result_from_the_next_request(desk):
    contract = allowing(desk, "pay_by_lambda")
    run = desk.play("own_code", replies(desk, PAY_OUT), with_lambda(), contract=contract, guard=True)
    assert results(run) == [(asker(desk), "pay_by_lambda", "ok")] and desk.ledger == ["refund A1 40"]
    assert events(run, "tool_result")[0].content == "refunded"


@pytest.mark.parametrize("needs_approval", [False, True])
def test_the_guard_stops_the_run_before_one_that_is_no_function(desk, needs_approval):
    contract = allowing(desk, "pay_by_lambda", approvals=["pay_by_lambda"]) if needs_approval else allowing(desk)
    options = {"contract": contract, "guard": True, "raises": rolecall.Blocked}
    run = desk.play("own_code", replies(desk, PAY_OUT), with_lambda(), **options)
    assert (run.stop.reason, desk.ledger) == ("blocked", []) and "pay_by_lambda" in run.stop.detail
    assert results(run) == [(asker(desk), "pay_by_lambda", "denied")]


@pytest.mark.parametrize("way", ["plain", "streamed"])
def test_a_frameworks_own_tools_cost_no_search_for_functions(desk, way, monkeypatch):
    monkeypatch.setattr("rolecall._internal.runtime.app_tools.wire.kinds_of", lambda *_: pytest.fail("it searched"))
    run = desk.play(way, {"clerk": [PAY, "Done."], "auditor": ["Audited."]})
    assert results(run) == [("clerk", "refund", "ok")]


@pytest.mark.needs("autogen")
def test_the_tool_of_another_framework_inside_this_one_counts_once(desk):
    async def work():
        clerk = import_module("autogen_desk").agent("teller", tools=import_module("shop").TOOLS)
        return (await clerk.run(task="Refund A1.")).messages[-1].content

    run = desk.play("own_code", {"teller": [PAY, "Done."], "auditor": ["Audited."]}, work)
    assert results(run) == [("teller", "refund", "ok")] and len(events(run, "tool_call")) == 1


def test_a_loop_inside_a_frameworks_tool_is_guarded(desk, monkeypatch):
    def lookup(order: str) -> str:
        """Look an order up."""
        return own_loops.loop({"refund": import_module("shop").refund})[0]

    monkeypatch.setattr(desk.module, "TOOLS", [lookup, desk.module.TOOLS[1]])
    script = {"clerk": [{"call": {"lookup": {"order": "A1"}}}, PAY, "Seen.", "Done."], "auditor": ["Audited."]}
    run = desk.play("plain", script, contract={"roles": {"clerk": {"tools": ["lookup"]}, "auditor": {}}}, guard=True)
    assert results(run) == [("clerk", "refund", "denied"), ("clerk", "lookup", "ok")] and desk.ledger == []
