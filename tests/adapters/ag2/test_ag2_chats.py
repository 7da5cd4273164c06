"""Chats in classic AutoGen: who speaks, and why they stop."""

import asyncio
from importlib.util import find_spec

import autogen
import pytest
from ag2_support import PAY, TASK, agent, capture, group, is_done, needs_ag2, proxy, stop_of, with_refund
from autogen.cache.in_memory_cache import InMemoryCache

import rolecall
from support import EXAMPLES, check, codes, completion, events, example, faults, results, said, senders, server


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_delivery_team_passes_its_contract():
    contract = rolecall.Contract.load(EXAMPLES / "delivery/contract.yaml")
    with rolecall.capture(script=EXAMPLES / "delivery/script.yaml", contract=contract) as recorder:
        example("delivery/ag2_group_chat.py")["main"]()
    assert contract.check(recorder.run).passed


def test_chats_and_replies_share_a_run_and_a_group_has_its_own():
    with capture({name: [f"{name} DONE"] for name in "abcde"}) as recorder:
        user = proxy(is_termination_msg=is_done)
        user.initiate_chats([{"recipient": agent(name), "message": TASK} for name in "ab"])
        agent("c").generate_reply([{"role": "user", "content": "Sum up."}])
        user.initiate_chat(group([agent("d"), agent("e")], speaker_selection_method="round_robin"), message=TASK)
    shared, of_group = recorder.runs
    assert (senders(shared), stop_of(shared)) == (["user", "a", "user", "b", "user", "c"], ("completed", "c"))
    assert (said(of_group), stop_of(of_group)) == ([("user", TASK), ("d", "d DONE")], ("completed", "d"))


@pytest.mark.parametrize(
    ("limit", "options", "reply", "reason"),
    [
        ({}, {}, "TERMINATE", "completed"),
        ({"max_consecutive_auto_reply": 2}, {}, "Done. TERMINATE", "max_turns"),  # the default stop is the bare word
        ({}, {"max_turns": 2}, "Not yet.", "max_turns"),
        ({}, {"max_turns": 1}, "An answer.", "completed"),
        ({"max_consecutive_auto_reply": 0}, {}, "An answer.", "completed"),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_a_limit_is_told_from_an_end(limit, options, reply, reason, is_async):
    with capture({"clerk": [{"say": reply, "repeat": True}]}) as recorder:
        start = proxy(**limit).a_initiate_chat if is_async else proxy(**limit).initiate_chat
        started = start(agent("clerk"), message=TASK, **options)
        if is_async:
            asyncio.run(started)
    assert recorder.run.stop.reason == reason and senders(recorder.run).count("user") == 1


@pytest.mark.parametrize(("last", "reason"), [("DONE", "completed"), ("More.", "max_turns")])
def test_the_last_round_may_still_end_a_group_chat(last, reason):
    with capture({"a": ["Draft."], "b": [last]}) as recorder:
        manager = group([agent("a"), agent("b")], max_round=3, speaker_selection_method="round_robin")
        proxy().initiate_chat(manager, message=TASK)
    assert recorder.run.stop.reason == reason


def test_the_default_limit_of_a_hundred_replies_is_reached():
    with rolecall.capture() as recorder:
        clerk = autogen.ConversableAgent("clerk", human_input_mode="NEVER", default_auto_reply="Soon.", silent=True)
        proxy(silent=True).initiate_chat(clerk, message=TASK)
    assert (recorder.run.stop.reason, senders(recorder.run).count("clerk")) == ("max_turns", 100)


def test_a_call_in_the_last_turn_is_unrouted():
    with capture({"clerk": [PAY]}) as recorder:
        paid = with_refund(clerk := agent("clerk"), user := proxy())
        user.initiate_chat(clerk, message=TASK, max_turns=1)
    assert (paid, faults(recorder.run), codes({}, recorder.run)) == ([], ["unrouted"], {"incomplete"})


@pytest.mark.parametrize("contract", [{}, {"stop": ["max_turns"]}])
@pytest.mark.parametrize(("last", "expected"), [(PAY, {"incomplete"}), ("Not yet.", set())])
@pytest.mark.parametrize("limit", ["max_turns", "max_consecutive_auto_reply", "max_round"])
def test_a_call_that_is_dropped_at_a_limit_fails(limit, last, expected, contract):
    with capture({"clerk": ["Looking.", last]}) as recorder:
        user = proxy(max_consecutive_auto_reply=1 if limit == "max_consecutive_auto_reply" else 9)
        paid = with_refund(clerk := agent("clerk"), user)
        manager = group([user, clerk], max_round=4, speaker_selection_method="round_robin")
        turns = 2 if limit == "max_turns" else None
        user.initiate_chat(manager if limit == "max_round" else clerk, message=TASK, max_turns=turns)
    assert (paid, recorder.run.stop.reason, codes(contract, recorder.run)) == ([], "max_turns", expected)


def test_a_cut_off_reply_does_not_pass():
    with capture({"clerk": [{"fail": "truncated"}]}) as recorder:
        proxy().initiate_chat(agent("clerk"), message=TASK, max_turns=1)
    assert (faults(recorder.run), codes({}, recorder.run)) == (["truncated"], {"incomplete"})


@pytest.mark.parametrize(("choices", "expected"), [(["b"], []), (["Nobody."] * 3, ["unrouted"])])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_selector_is_system_and_must_name_somebody(choices, expected, is_async):
    with capture({"system": choices, "a": ["DONE"], "b": ["DONE"]}) as recorder:
        user, manager = proxy(), group([agent("a"), agent("b"), agent("c")])
        started = (user.a_initiate_chat if is_async else user.initiate_chat)(manager, message=TASK)
        if is_async:
            asyncio.run(started)
    run, speaker = recorder.run, "a" if expected else "b"
    assert [call.role for call in events(run, "model_call")] == ["system"] * len(choices) + [speaker]
    assert (senders(run), faults(run), check({}, run).passed) == (["user", speaker], expected, not expected)


def test_a_summary_whose_outage_is_swallowed_does_not_pass():
    with capture({"clerk": ["Done."], "system": [{"fail": 400}]}) as recorder, pytest.warns(UserWarning):
        proxy().initiate_chat(agent("clerk"), message=TASK, max_turns=1, summary_method="reflection_with_llm")
    assert (faults(recorder.run), codes({}, recorder.run)) == (["failed"], {"incomplete"})


@pytest.mark.parametrize(("limit", "expected"), [({"max_turns": 2}, []), ({}, ["max_iter"])])
def test_a_nested_chat_is_part_of_its_agents_turn(limit, expected):
    with capture({"legal": ["Lawful.", "Quite lawful."]}) as recorder:
        user, clerk = proxy(), agent("clerk")
        inner = {"sender": proxy(max_consecutive_auto_reply=1 if expected else 9), "recipient": agent("legal")}
        clerk.register_nested_chats([inner | limit], trigger=user)
        user.initiate_chat(clerk, message=TASK, max_turns=1)
    assert senders(recorder.run) == ["user", "legal", "legal", "clerk"] and faults(recorder.run) == expected


def test_a_chat_that_send_carries_on_is_in_the_same_run():
    with capture({"clerk": ["DONE", PAY, "Paid. DONE"]}) as recorder:
        with_refund(clerk := agent("clerk"), user := proxy(is_termination_msg=is_done))
        user.initiate_chat(clerk, message="Hello.")
        user.send(TASK, clerk)
    assert said(recorder.run) == [("user", "Hello."), ("clerk", "DONE"), ("user", TASK), ("clerk", "Paid. DONE")]
    assert results(recorder.run) == [("clerk", "refund", "ok")] and check({"final_owner": "clerk"}, recorder.run).passed


@pytest.mark.parametrize(
    ("mode", "typed", "by"),
    [("ALWAYS", ["Shorter.", "exit"], "clerk"), ("TERMINATE", ["Shorter.", ""], "clerk"), ("ALWAYS", ["exit"], "user")],
)
def test_what_a_person_types_is_the_users(mode, typed, by):
    first = "A draft." if by == "user" else "A draft. DONE"
    with capture({"clerk": [first, "Draft. DONE"], "user": typed}) as recorder:
        proxy(human_input_mode=mode, is_termination_msg=is_done).initiate_chat(agent("clerk"), message=TASK)
    assert [text for sender, text in said(recorder.run) if sender == "user"] == [TASK, *typed[:-1]]
    assert stop_of(recorder.run) == ("completed", by)


def test_a_person_who_answers_in_an_agents_place_is_the_user():
    with capture({"user": ["By hand."]}) as recorder:
        proxy().initiate_chat(agent("clerk", human_input_mode="ALWAYS"), message=TASK, max_turns=1)
    assert said(recorder.run) == [("user", TASK), ("user", "By hand.")]


@needs_ag2
@pytest.mark.parametrize("options", [{}, {"whole": True}])
def test_run_is_followed_into_its_thread_with_its_person(options):
    with capture({"clerk": ["A draft.", "Draft."], "user": ["Shorter.", "exit"]}, **options) as recorder:
        agent("clerk").run(message=TASK, user_input=True).process()
    assert said(recorder.run) == [("user", TASK), ("clerk", "A draft."), ("user", "Shorter."), ("clerk", "Draft.")]


def test_the_disk_cache_neither_answers_nor_is_written(monkeypatch):
    in_memory = None if find_spec("diskcache") else InMemoryCache()  # AG2 may come without the one on disk

    def ask():
        clerk = autogen.AssistantAgent(
            "clerk", llm_config={"config_list": [{"model": "gpt-4.1-mini"}], "cache_seed": 41}
        )
        clerk.client_cache = in_memory
        return clerk.generate_reply([{"role": "user", "content": TASK}])

    with capture({"clerk": ["Made up."]}):
        assert ask() == "Made up."
    texts = iter(["Real.", "Real again."])
    with server(lambda path, body: completion(next(texts))) as (url, _):
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        assert (ask(), ask()) == ("Real.", "Real.")  # outside a capture the cache works
        with rolecall.capture(live=True, record="r.yaml") as recorder:
            assert ask() == "Real again."
    with capture({"clerk": ["Scripted."]}):
        assert ask() == "Scripted."
    with rolecall.capture(replay="r.yaml"):
        assert ask() == "Real again." and events(recorder.run, "model_call")[0].model == "gpt-4.1-mini"


@pytest.mark.parametrize("listed", [None, '[{"model": "gpt-4o"}]', '[{"model": "gpt-4o", "api_key": ""}]'])
def test_a_config_list_needs_no_key_offline(listed, tmp_path):
    if listed:
        (tmp_path / "OAI_CONFIG_LIST").write_text(listed)
    with capture({"clerk": ["Done."]}) as recorder:
        if hasattr(autogen, "LLMConfig"):
            config = autogen.LLMConfig.from_json(path="OAI_CONFIG_LIST", filter_dict={"model": ["gpt-4o"]})
        else:
            config = {
                "config_list": autogen.config_list_from_json("OAI_CONFIG_LIST", filter_dict={"model": ["gpt-4o"]})
            }
        autogen.AssistantAgent("clerk", llm_config=config).generate_reply([{"role": "user", "content": TASK}])
    assert events(recorder.run, "model_call")[0].model == "gpt-4o" and bool(recorder.warnings) == (listed is None)


@pytest.mark.slow
@pytest.mark.needs("langgraph")
def test_a_chat_in_a_graphs_node_and_a_graph_in_its_tool_are_seen_once():
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph

    def graph_of(node):
        return StateGraph(MessagesState).add_node(node).add_edge(START, node.__name__).compile()

    def legal(state):
        return {"messages": [ChatOpenAI(model="gpt-4.1-mini").invoke("Lawful?")]}

    def consult() -> str:
        return graph_of(legal).invoke({"messages": []})["messages"][-1].content

    def desk(state):
        with_refund(clerk := agent("clerk"), user := proxy(is_termination_msg=is_done))
        autogen.register_function(consult, caller=clerk, executor=user, description="Asks.")
        user.initiate_chat(clerk, message=TASK)
        return {}

    with capture({"clerk": [{"call": {"consult": {}}}, PAY, "DONE"], "consult": ["Lawful."]}) as recorder:
        graph_of(desk).invoke({"messages": []})
    assert said(recorder.run)[1:] == [("consult", "Lawful."), ("clerk", "DONE")]
    assert results(recorder.run) == [("clerk", "consult", "ok"), ("clerk", "refund", "ok")]
    assert [call.role for call in events(recorder.run, "model_call")] == ["clerk", "consult", "clerk", "clerk"]
