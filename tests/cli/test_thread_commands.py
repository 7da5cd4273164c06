"""Conversations in `run`, `check`, `mutate`, `explore`, the readers and the fixture."""

import json

import pytest

import rolecall
from rolecall._internal.analysis.mutate import mutate
from support import call, run_of, say, senders

pytest_plugins = ["pytester"]

LOOKED_UP = {"each": {"tool": "pay"}, "preceded_by": {"tool": "look"}}
AT_MOST_50 = {"sum": {"tool": "pay"}, "field": "arguments.n", "max": 50}
LOOK, PAY = {"call": {"look": {}}}, {"call": {"pay": {"n": 30}}}
DESK = """
import json
from openai import OpenAI
def look(): return "found"
def pay(n):
    open("ledger", "a").write(f"{n}\\n")
    return "paid"
NUMBER = {"n": {"type": "number"}}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": given}}}
    for name, given in (("look", {}), ("pay", NUMBER))
]
def clerk(text):
    messages = [{"role": "user", "content": text}]
    while True:
        reply = OpenAI().chat.completions.create(model="m", messages=messages, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = {"look": look, "pay": pay}[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
"""
CHAT = DESK + 'while (text := input("> ")) != "quit":\n    clerk(text)\n'
THREE_TURNS = [LOOK, "Found.", PAY, "Paid.", PAY, "Paid again."]
CONTRACT = {"rules": [LOOKED_UP, AT_MOST_50]}


def statuses(done):
    return [line["status"] for line in done.lines]


def turn(*events, thread="a", **fields):
    return run_of(*events, say("clerk", "final"), thread=thread, **fields)


def lines(*runs):
    return "".join(f"{run.model_dump_json()}\n" for run in runs)


def test_each_question_of_a_chat_on_no_framework_is_a_turn(shell):
    script = {"replies": {"user": ["Where?", "Pay.", "Again.", "quit"], "clerk": THREE_TURNS}}
    done = shell.app(CHAT, "--thread", "a", "--json", contract=CONTRACT, script=script)
    assert statuses(done) == ["pass", "pass", "fail"], done
    assert [(run.thread, senders(run)) for run in shell.saved()] == [("a", ["user", "clerk"])] * 3
    assert statuses(shell("check", "out.json", "--contract", "contract.yaml", "--json")) == statuses(done)
    (shell.folder / "ledger").unlink()
    guarded = shell("run", "app.py", "--thread", "a", "--guard", "--repeat", "2", "--json", "--out", "out.json")
    assert statuses(guarded) == ["pass"] * 6 and (shell.folder / "ledger").read_text() == "30\n30\n"
    assert {run.thread for run in shell.saved()} == {"a#1", "a#2"}


def test_several_inputs_are_one_conversation(shell):
    shell.write("desk.py", DESK), shell.write("contract.yaml", CONTRACT)
    shell.write("script.yaml", {"replies": {"clerk": THREE_TURNS}})
    assert statuses(shell("run", "-m", "desk:clerk", *["--input", "Hello."] * 3, "--json")) == ["pass", "pass", "fail"]
    shell("run", "-m", "desk:clerk", "--input", "Hello.", "--thread", " ").refused("the thread is empty")


def test_a_thread_in_a_store_goes_on_in_the_next_command(shell):
    def run(*replies):
        flags = "--thread", "a", "--store", "runs.db", "--json"
        return statuses(
            shell.app(
                DESK + 'clerk("Hi.")', *flags, contract=CONTRACT, script={"replies": {"clerk": [*replies, "Done."]}}
            )
        )

    assert [run(LOOK), run(PAY), run(PAY)] == [["pass"], ["pass"], ["fail"]]
    assert statuses(shell("runs", "list", "--thread", "a", "--store", "runs.db", "--json")) == ["pass", "pass", "fail"]


@pytest.mark.parametrize(
    ("rule", "thread", "is_hinted"),
    [
        (AT_MOST_50, None, True),
        (LOOKED_UP, None, True),
        (AT_MOST_50 | {"per": "run"}, None, False),
        (LOOKED_UP, "a", False),
        ({"count": {"tool": "pay"}, "max": 1, "per": "thread"}, None, True),
        ({"count": {"tool": "pay"}, "max": 1}, None, False),
    ],
)
def test_several_runs_without_a_thread_get_a_hint(rule, thread, is_hinted):
    with rolecall.capture(contract={"rules": [rule]}, thread=thread) as recorder:
        for _ in range(2):
            assert recorder.warnings == []
            recorder.message("clerk", "Hello.")
            recorder.stop()
    assert any("--thread" in each for each in recorder.warnings) == is_hinted


def test_the_fixture_judges_a_thread(pytester):
    pytester.makepyfile(f"""
import pytest
def chat(recorder, *amounts):
    for n in amounts:
        recorder.tool_call("pay", role="clerk", arguments={{"n": n}})
        recorder.tool_result("pay", "paid")
        recorder.message("clerk", "Done.")
        recorder.stop()
CONTRACT = {{"rules": [{AT_MOST_50}]}}
def test_within(rolecall):
    with rolecall(contract=CONTRACT, thread="a") as recorder:
        chat(recorder, 25, 25)
def test_over(rolecall):
    with rolecall(contract=CONTRACT, thread="a", expect="makes 60 in all") as recorder:
        chat(recorder, 30, 30)
def test_stored(rolecall):
    for expect in ((), "makes 60 in all"):
        with rolecall(contract=CONTRACT, thread="a", store="runs.db", expect=expect) as recorder:
            chat(recorder, 30)
def test_a_block_for_each_turn(rolecall):
    for _ in range(2):
        with rolecall(contract=CONTRACT, thread="a") as recorder:
            chat(recorder, 30)
""")
    done = pytester.runpytest_subprocess("-p", "no:asyncio")
    done.assert_outcomes(passed=3, failed=1)
    assert "the thread a ended with an earlier block" in done.stdout.str()


def test_a_run_that_is_read_twice_spends_once(shell):
    def paid(id, hour):
        return turn(say("user", at=f"2030-01-01T{hour}:00:00Z"), call("clerk", "pay", n=20), id=id)

    shell.write("a.jsonl", lines(paid("r1", 10), paid("r2", 11)))
    shell.write("copy.jsonl", lines(paid("r1", 10), paid("r2", 11), paid("r2", 12)))
    contract = shell.write("contract.yaml", {"rules": [AT_MOST_50]})
    done = shell("check", "a.jsonl", "copy.jsonl", "--contract", contract, "--json")
    assert statuses(done) == ["pass"] * 4 + ["fail"] and len({line["source"] for line in done.lines}) == 5


@pytest.mark.slow
@pytest.mark.needs("langgraph")
def test_a_later_input_leaves_a_graphs_optional_state_as_it_is(shell):
    app = """
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
class State(MessagesState):
    active_agent: str | None
    desk: str | None
def clerk(state):
    print("GOT", state.get("active_agent", "nobody"), repr(state["desk"]))
    return {"messages": [ChatOpenAI(model="m").invoke(state["messages"])], "active_agent": "clerk", "desk": "7"}
graph = StateGraph(State).add_node(clerk).add_edge(START, "clerk").compile(InMemorySaver())
"""
    done = shell.app(app, "--input", "One.", "--input", "Two.", script={"default": "ok"})
    assert done.code == 0 and all(each in done.out + done.err for each in ("GOT nobody ''", "GOT clerk '7'")), done


def test_check_keeps_a_thread_together_across_files_and_shares(shell):
    def timed(hour, tool):
        return turn(say("user", at=f"2030-01-01T0{hour}:00Z"), call("clerk", tool, n=30))

    filler = lines(turn(say("clerk", content="x" * 50_000), thread=None)) * 80
    shell.write("runs/1.jsonl", lines(timed(3, "pay")) + filler + lines(timed(1, "look")))
    shell.write("runs/2.jsonl", filler + lines(timed(2, "pay")))
    contract = shell.write("c.yaml", CONTRACT)
    one, two = (shell("check", "runs", "--contract", contract, "--json", "--jobs", jobs) for jobs in (1, 2))
    assert one.out == two.out and statuses(one) == ["fail"] + ["pass"] * 162
    assert one.lines[0]["source"] == "runs/1.jsonl" and "makes 60" in one.lines[0]["reasons"][0]


def test_mutate_damages_a_turn_within_its_thread():
    thread = [turn(call("clerk", "look")), turn(call("clerk", "pay", n=30))]
    caught = {each.what for each in mutate(thread, rolecall.Contract.load(CONTRACT)) if each.reasons}
    again = "the Run that calls pay comes again in its thread"
    assert {again, "clerk's call of look is dropped", "the Run that calls look is dropped from its thread"} <= caught
    per_run = rolecall.Contract.load({"rules": [AT_MOST_50 | {"per": "run"}]})
    assert "sum" in next(each.remedy for each in mutate(thread, per_run) if each.what == again)


@pytest.mark.slow
@pytest.mark.parametrize("turns", [1, 2])
def test_explore_spends_an_allowance_over_several_turns(shell, turns):
    capped = DESK.replace("def clerk(text):", "def clerk(text):\n    left = 50").replace(
        "            result = {",
        "            left -= abs(json.loads(call.function.arguments).get('n', 0))\n"
        "            if left < 0: raise SystemExit(0)\n            result = {",
    )
    shell.write("desk.py", capped), shell.write("contract.yaml", {"rules": [AT_MOST_50]})
    shell.write("script.yaml", {"replies": {"clerk": [{"call": {"pay": {"n": 5}}}, "Paid.", "Bye."][: turns + 1]}})
    app = ["-m", "desk:clerk", *["--input", "Hello."] * turns]
    done = shell("explore", *app, "--json", "--max-runs", 40)
    how = "calls pay with n: 50 in a second turn" if turns == 1 else "first calls pay with n: 50"
    (escape,) = [each for each in done.lines if how in json.dumps(each)]
    again = shell("run", "-m", "desk:clerk", *["--input", "Hello."] * 2, "--script", escape["script"], "--json")
    assert statuses(again) == ["pass", "fail"]


def span(attributes, parent=None):
    dump = {"name": "invoke_agent clerk", "trace_id": "a1", "span_id": f"b{bool(parent):d}", "parent_id": parent}
    return dump | {
        "attributes": {"gen_ai.operation.name": "invoke_agent", **attributes},
        "start_time": 1,
        "end_time": 2,
    }


OBSERVATION = {"id": "o", "traceId": "t", "type": "AGENT", "name": "clerk", "level": "DEFAULT", "output": "Hi."}
OBSERVATION["startTime"] = "2030-01-01T00:00:00Z"
HISTORY = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]


@pytest.mark.parametrize(
    "saved",
    [
        [span({"gen_ai.conversation.id": "s1"})],
        [span({"session.id": "s1"}), span({"gen_ai.conversation.id": "inner"}, "b0")],
        [span({"traceloop.association.properties.session_id": "s1"})],
        [span({"metadata": json.dumps({"thread_id": "s1"})})],
        [OBSERVATION | {"sessionId": "s1"}],
        {"id": "t", "htmlPath": "/t", "sessionId": "s1", "observations": [OBSERVATION]},
        {"trace": {"id": "t", "sessionId": "s1"}, "observations": [OBSERVATION]},
        {"session_id": "s1", "messages": HISTORY},
        {
            "values": {"messages": [{"type": "human", "content": "Hi."}, {"type": "ai", "content": "Hello."}]},
            "config": {"configurable": {"thread_id": "s1"}},
        },
    ],
)
def test_a_reader_takes_the_session_that_its_source_names(shell, saved):
    assert [run.thread for run in rolecall.read(shell.write("saved.json", saved))] == ["s1"]
    without = json.dumps(saved).replace("s1", "").replace("inner", "")
    assert "thread" not in rolecall.read(shell.write("saved.json", without))[0].model_dump()
