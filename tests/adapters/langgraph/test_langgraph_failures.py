"""Errors that an app catches."""

import asyncio
from contextlib import nullcontext, suppress

import pytest
from langchain_core.output_parsers import BaseOutputParser, JsonOutputParser, PydanticOutputParser, StrOutputParser
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from langgraph_support import GO, chain, create_agent, middleware, model, play, search, talk
from openai import BadRequestError
from pydantic import BaseModel

from support import codes, events, faults, installed, only_with, said

DOWN, FINE = {"fail": 400}, {"messages": [("ai", "Fine.")]}


def alone(node, *replies):
    return play(lambda: asyncio.run(chain(a=node).compile().ainvoke(GO)), {"a": list(replies)})


def twice(work):
    """A node that tries again, and then makes up an answer."""

    def node(state):
        for _ in range(2):
            with suppress(Exception):
                if work() is not None:
                    break
        return FINE

    return node


def read(chunks):
    async def collect():
        return [chunk async for chunk in chunks]

    return asyncio.run(collect()) if hasattr(chunks, "__aiter__") else list(chunks)


@pytest.mark.parametrize(
    "work",
    [
        lambda: model().invoke("x"),
        lambda: asyncio.run(model().ainvoke("x")),
        lambda: read(model().stream("x")),
        lambda: read(model().astream("x")),
        lambda: read((model() | StrOutputParser()).stream("x")),
        pytest.param(lambda: model().stream_events("x", version="v3").output, marks=only_with("langchain-core>=1.4")),
        lambda: create_agent(model(), []).invoke(GO),
    ],
)
@pytest.mark.filterwarnings("ignore:.*beta")
def test_a_caught_error_is_a_fault_unless_a_retry_succeeds(work):
    run = alone(twice(work), DOWN, DOWN)
    assert faults(run) == ["failed"] and codes({"stop": "completed"}, run) == {"incomplete"}
    assert not faults(alone(twice(work), DOWN, "Fine."))


@pytest.mark.parametrize("ask", [model, lambda: create_agent(model(), []).pick("messages")])
def test_other_work_that_goes_well_is_no_retry(ask):
    def node(state):
        for prompt in ("Review item 1", "Review item 10"):
            with suppress(Exception):
                ask().invoke(prompt if ask is model else {"messages": [("user", prompt)]})
        return FINE

    assert faults(alone(node, DOWN, "Fine.")) == ["failed"]


def test_a_fallback_model_and_a_stream_that_is_left_early_are_no_faults():
    assert not faults(alone(twice(lambda: model().with_fallbacks([model()]).invoke("x")), DOWN, "Fine."))
    assert not faults(alone(twice(lambda: next(model().stream("x"))), "One two three."))


@pytest.mark.parametrize("ask", [lambda slow: slow.ainvoke("x"), lambda slow: create_agent(slow, []).ainvoke(GO)])
def test_a_call_that_the_apps_own_timeout_cancels_is_a_fault(ask):
    async def node(state):
        with suppress(TimeoutError):
            await asyncio.wait_for(ask(model()), 0.2)  # the SDK waits longer before it tries again
        return FINE

    assert faults(alone(node, {"fail": "timeout", "repeat": True})) == ["failed"]


def test_a_caught_error_is_kept_when_the_node_hands_over_to_its_parent():
    def node(state):
        twice(lambda: talk(state))(state)
        return Command(goto="b", graph=Command.PARENT)

    def start():
        chain(team=chain(a=node).compile()).add_node("b", talk).compile().invoke(GO)

    assert faults(play(start, {"team": [DOWN, DOWN], "b": ["Done."]})) == ["failed"]


def test_a_caught_error_in_the_edge_that_starts_the_graph():
    def start():
        graph = StateGraph(MessagesState).add_node("a", talk).add_node("b", talk)
        graph.add_conditional_edges(START, lambda state: twice(lambda: talk(state))(state) and "a").compile().invoke(GO)

    assert faults(play(start, {"system": [DOWN, DOWN], "a": ["One."]})) == ["failed"]


class Score(BaseModel):
    score: int


class OwnParser(BaseOutputParser):
    def parse(self, text):
        return Score.model_validate_json(text)


GOOD = {"json": {"score": 1}}
GOOD_CALL, BAD_CALL = ({"call": {"Score": {"score": score}}} for score in (1, "high"))


@pytest.mark.parametrize(
    "work",
    [
        lambda: (model() | JsonOutputParser()).invoke("x"),
        lambda: asyncio.run((model() | PydanticOutputParser(pydantic_object=Score)).ainvoke("x")),
        lambda: read((model() | JsonOutputParser()).stream("x")) or None,
        lambda: OwnParser().parse(model().invoke("x").content),
        lambda: model().with_structured_output(Score).invoke("x"),
        lambda: model().with_structured_output(Score, method="json_mode", include_raw=True).invoke("x")["parsed"],
        lambda: read(model().with_structured_output(Score).astream("x")),
    ],
)
@pytest.mark.parametrize("bad", ["No score.", ""])
def test_an_answer_that_does_not_parse_is_a_fault_unless_a_retry_does(work, bad):
    assert faults(alone(twice(work), bad, bad)) == ["unparsed"]
    assert not faults(alone(twice(work), bad, GOOD))


@pytest.mark.parametrize("bad", ["No score.", BAD_CALL])
def test_structured_output_by_a_tool_call(bad):
    node = twice(lambda: model().with_structured_output(Score, method="function_calling").invoke("x"))
    assert faults(alone(node, bad, bad)) == ["unparsed"]
    assert not faults(alone(node, bad, GOOD_CALL))


@pytest.mark.parametrize(
    ("prompts", "expected"), [(["Score A.", "Score B."], ["unparsed"]), (["Score A.", "Score A. Use JSON."], [])]
)
def test_only_an_answer_to_the_same_prompt_makes_up_for_one_that_did_not_parse(prompts, expected):
    def node(state):
        (model() | JsonOutputParser()).batch(prompts, {"max_concurrency": 1}, return_exceptions=True)
        return FINE

    assert faults(alone(node, "No score.", GOOD)) == expected


def test_plain_text_does_not_make_up_for_structured_output():
    def node(state):
        with suppress(Exception):
            model().with_structured_output(Score).invoke("x")
        return {"messages": [("ai", (model() | StrOutputParser()).invoke("x"))]}

    assert faults(alone(node, "No score.", "Fine.")) == ["unparsed"]


@pytest.mark.parametrize(
    ("strategy", "options", "replies", "expected"),
    [
        ("ProviderStrategy", {}, ["No score."] * 2, ["unparsed"]),
        ("ProviderStrategy", {}, ["No score.", GOOD], []),
        ("ToolStrategy", {}, ["No score."], ["unparsed"]),
        ("ToolStrategy", {}, [BAD_CALL, GOOD_CALL], []),
        ("ToolStrategy", {"handle_errors": False}, [BAD_CALL] * 2, ["unparsed"]),
        ("ToolStrategy", {"handle_errors": False}, [BAD_CALL, GOOD_CALL], []),
    ],
)
@only_with("langchain>=1.1")
def test_a_prebuilt_agents_structured_output(strategy, options, replies, expected):
    from langchain.agents import structured_output

    wanted = getattr(structured_output, strategy)(Score, **options)

    def start():
        retry = middleware("ModelRetryMiddleware", max_retries=1, initial_delay=0, retry_on=(Exception,))
        create_agent(model(), [search], name="a", response_format=wanted, middleware=[retry]).invoke(GO)

    run = play(start, {"a": replies})
    assert faults(run) == expected and not events(run, "tool_call")


def test_tasks_are_roles_and_one_that_fails_is_a_fault():
    @task
    def write(text):
        return model().invoke(text).content

    @task
    def review(text):
        return model().invoke(text)

    @entrypoint()
    def flow(text):
        draft = write(text).result()
        with suppress(Exception):
            return review(draft).result()

    run = play(lambda: flow.invoke("Go."), {"write": ["One."], "review": ["Two."]})
    assert said(run)[1:] == [("write", "One."), ("review", "Two.")] and not faults(run)

    def start():
        # Before 0.4.6, the graph raises a task's error even if the app has caught it.
        with pytest.raises(BadRequestError) if installed("langgraph<0.4.6") else nullcontext():
            flow.invoke("Go.")

    run = play(start, {"write": ["One."], "review": [{"fail": 400}]})
    assert faults(run) == ["failed"]
