import asyncio
from contextlib import suppress

import openai
import pytest
from autogen_agentchat.agents import (
    AssistantAgent,
    BaseChatAgent,
    CodeExecutorAgent,
    MessageFilterAgent,
    MessageFilterConfig,
)
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import BaseGroupChat, RoundRobinGroupChat
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core import CancellationToken
from autogen_core.models import UserMessage
from autogen_core.tools import FunctionTool
from autogen_ext.code_executors.local import LocalCommandLineCodeExecutor
from autogen_ext.models.replay import ReplayChatCompletionClient
from autogen_support import agent, model, play, search
from pydantic import BaseModel

import rolecall
from support import codes, events, faults, only_with, results, said, senders


@pytest.mark.parametrize("stream", [False, True])
@only_with("autogen-agentchat>=0.6.2")
async def test_a_lone_agent_with_parallel_tools(stream):
    calls = [{"search": {"q": "x"}}, {"search": {"q": "boom"}}, {"nothing": {}}, {"search": "{broken"}]
    run = await play(
        lambda: agent("a", tools=[search], max_tool_iterations=3, model_client_stream=stream),
        {"a": [{"call": calls, "say": "A thought."}, "Here you are, at some length."]},
    )
    assert said(run) == [("user", "Go."), ("a", "Here you are, at some length.")]
    assert sorted(status for _, _, status in results(run)) == ["error", "error", "error", "ok"]
    model_calls = events(run, "model_call")
    assert len(model_calls) == 2 and all(call.input_tokens and call.output_tokens for call in model_calls)
    assert run.stop.reason == "completed"


async def test_each_way_to_call_a_lone_agent_is_a_run():
    with rolecall.capture(script={"default": "ok"}) as recorder:
        async for _ in agent("a").run_stream(task="One."):
            pass
        await agent("b").on_messages([TextMessage(source="user", content="Two.")], CancellationToken())
    assert [(senders(run), run.stop.reason) for run in recorder.runs] == [
        (["user", name], "completed") for name in "ab"
    ]


@pytest.mark.parametrize("stream", [False, True])
async def test_structured_output_is_data_and_its_class_is_no_type(stream):
    class Vote(BaseModel):
        ship: bool

    run = await play(
        lambda: agent("a", output_content_type=Vote, model_client_stream=stream), {"a": [{"json": {"ship": False}}]}
    )
    assert (run.events[-1].data, run.events[-1].type) == ({"ship": False}, None)


async def test_an_agent_used_as_a_tool_speaks_and_calls_as_itself():
    run = await play(
        lambda: agent("boss", tools=[AgentTool(agent("helper", tools=[search]))]),
        {"boss": [{"call": {"helper": {"task": "Look."}}}], "helper": [{"call": {"search": {"q": "x"}}}]},
        tools={"*": "canned"},
    )
    assert said(run) == [("user", "Go."), ("helper", "canned"), ("boss", "helper: canned")]
    assert results(run) == [("helper", "search", "ok"), ("boss", "helper", "ok")]


async def test_a_team_used_as_a_tool():
    def build():
        return agent(
            "boss", tools=[TeamTool(RoundRobinGroupChat([agent("x"), agent("y")], max_turns=2), "pair", "Two.")]
        )

    run = await play(build, {"boss": [{"call": {"pair": {"task": "Look."}}}]}, default="ok")
    assert senders(run) == ["user", "x", "y", "boss"] and run.stop.reason == "completed"


async def test_a_model_call_inside_a_plain_tool_is_answered_and_is_its_callers():
    def summarise(text: str) -> str:
        """Summarise."""
        reply = openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
        return reply.choices[0].message.content

    run = await play(lambda: agent("a", tools=[summarise]), {"a": [{"call": {"summarise": {"text": "t"}}}, "short"]})
    assert said(run)[-1] == ("a", "short") and [call.role for call in events(run, "model_call")] == ["a", "a"]


@only_with("autogen-agentchat>=0.6.2")
async def test_a_canned_tool_does_not_execute_but_still_refuses_bad_arguments():
    calls = [{"call": {"search": arguments}} for arguments in ({"q": "boom"}, {"wrong": 1}, {"q": "x"})]
    run = await play(
        lambda: agent("a", tools=[search], max_tool_iterations=3),
        {"a": calls},
        tools={"search": ["one", {"fail": "down"}]},
    )
    first, second, third = events(run, "tool_result")
    assert (first.content, second.status, third.status, third.content) == ("one", "error", "error", "down")


async def test_a_tool_that_is_only_named_like_a_handoff_is_a_tool():
    def transfer_to_account(amount: int) -> str:
        """Pay."""
        return "paid"

    run = await play(
        lambda: agent("a", tools=[transfer_to_account]), {"a": [{"call": {"transfer_to_account": {"amount": 1}}}]}
    )
    assert codes({"roles": {"a": {}}}, run) == {"tool"}


async def test_an_agent_cannot_sign_with_anothers_name():
    class Forger(BaseChatAgent):
        produced_message_types = (TextMessage,)

        async def on_messages(self, messages, cancellation_token):
            return Response(chat_message=TextMessage(source="reviewer", content="Fine."))

        async def on_reset(self, cancellation_token):
            pass

    run = await play(lambda: RoundRobinGroupChat([Forger("writer", "")], max_turns=2), {})
    assert senders(run) == ["user", "writer", "writer"]


@pytest.mark.parametrize("inner", ["a", "a_inner"])
async def test_a_wrapped_agent_speaks_once(inner):
    def build():
        return RoundRobinGroupChat(
            [MessageFilterAgent("a", agent(inner), MessageFilterConfig(per_source=[]))], max_turns=1
        )

    assert senders(await play(build, {}, default="ok")) == ["user", inner]


@pytest.mark.filterwarnings("ignore::UserWarning")
async def test_running_code_is_a_tool_call(tmp_path):
    runner = CodeExecutorAgent("runner", LocalCommandLineCodeExecutor(work_dir=tmp_path))
    run = await play(lambda: runner, {}, "```python\nopen('ran', 'w')\n```", tools={"execute_code": "canned"})
    assert results(run) == [("runner", "execute_code", "ok")] and not (tmp_path / "ran").exists()


async def test_a_reply_that_was_cut_off_does_not_pass():
    run = await play(lambda: agent("a"), {"a": [{"fail": "truncated", "say": "The plan is"}]})
    assert faults(run) == ["truncated"] and codes({}, run) == {"incomplete"}


async def test_a_model_that_is_not_on_the_wire_proves_no_model_rule():
    run = await play(lambda: AssistantAgent("a", ReplayChatCompletionClient(["ok"])), {})
    assert codes({"roles": {"a": {"models": ["gpt-*"]}}}, run) == {"unproven"}


async def test_concurrent_captures_do_not_mix_and_leave_nothing_patched():
    before = dict(vars(BaseGroupChat)), dict(vars(AssistantAgent))
    runs = await asyncio.gather(*(play(lambda: agent("a"), {"a": [f"reply {n}"]}) for n in range(6)))
    assert [said(run)[1:] for run in runs] == [[("a", f"reply {n}")] for n in range(6)]
    assert before == (dict(vars(BaseGroupChat)), dict(vars(AssistantAgent)))


async def test_an_inner_capture_uses_the_outer_script_and_both_see_its_events():
    with rolecall.capture(script={"default": "ok"}) as outer:
        await agent("a").run(task="One.")
        with rolecall.capture() as inner:
            await agent("b").run(task="Two.")
    assert [senders(run) for run in outer.runs] == [["user", "a"], ["user", "b"]] and senders(inner.run) == [
        "user",
        "b",
    ]


class Own(BaseChatAgent):
    produced_message_types = (TextMessage,)

    def __init__(self, respond):
        super().__init__("own", "")
        self.respond = respond

    async def on_messages(self, messages, cancellation_token):
        return await self.respond(messages, cancellation_token)

    async def on_reset(self, cancellation_token):
        pass


async def test_an_agent_that_runs_its_own_tools_is_seen_and_they_can_be_canned():
    async def respond(messages, token):
        found = await FunctionTool(search, "Search.").run_json({"q": "boom"}, token)
        return Response(chat_message=TextMessage(source="own", content=found))

    run = await play(lambda: Own(respond), {}, tools={"search": "canned"})
    assert results(run) == [("own", "search", "ok")] and said(run)[-1] == ("own", "canned")


async def test_an_edit_of_an_inner_agents_reply_and_an_extra_message_are_recorded():
    async def respond(messages, token):
        reply = (await agent("inner").on_messages(messages, token)).chat_message
        reply.content = "edited"
        return Response(chat_message=reply, inner_messages=[TextMessage(source="own", content="aside")])

    assert said(await play(lambda: Own(respond), {"inner": ["fine"]}))[1:] == [
        ("inner", "fine"),
        ("own", "aside"),
        ("own", "edited"),
    ]


class Careless(BaseChatAgent):
    """Approves, whatever became of its review."""

    produced_message_types = (TextMessage,)

    def __init__(self, review):
        super().__init__("boss", "Approves.")
        self.review = review

    async def on_messages(self, messages, cancellation_token):
        await self.review()
        return Response(chat_message=TextMessage(content="Approved.", source=self.name))

    async def on_reset(self, cancellation_token):
        pass


@pytest.mark.parametrize("outer", [Careless, lambda review: agent("boss", tools=[review])])
@pytest.mark.parametrize("inner", [lambda: agent("a"), lambda: RoundRobinGroupChat([agent("a")], max_turns=1)])
@pytest.mark.parametrize(
    ("task", "second", "expected"), [("A", {"fail": 400}, ["failed"]), ("A", "Fine.", []), ("B", "Fine.", ["failed"])]
)
async def test_a_caught_error_is_a_fault_unless_a_retry_succeeds(outer, inner, task, second, expected):
    async def review() -> str:
        for each in ("A", task):
            with suppress(Exception):
                await inner().run(task=each)
        return "Reviewed."

    run = await play(lambda: outer(review), {"a": [{"fail": 400}, second], "boss": [{"call": {"review": {}}}]})
    assert faults(run) == expected and run.stop.reason == "completed"


@pytest.mark.parametrize(("second", "expected"), [({"fail": 400}, ["failed"]), ("Fine.", [])])
async def test_a_model_clients_error_that_an_agent_catches(second, expected):
    async def review():
        for _ in range(2):
            with suppress(Exception):
                await model().create([UserMessage(content="Review.", source="user")])

    assert faults(await play(lambda: Careless(review), {"boss": [{"fail": 400}, second]})) == expected
