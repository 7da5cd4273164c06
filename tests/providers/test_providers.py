"""Recordings, and the frameworks' clients for OpenAI and Anthropic."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from pydantic import BaseModel

import rolecall
from support import FIXTURES, completion, events, server

openai = pytest.importorskip("openai")
HI = [{"role": "user", "content": "hi"}]


class Score(BaseModel):
    score: int


both_ways = pytest.mark.parametrize("stream", [False, True])


def test_structured_output_natively_and_by_a_forced_tool():
    forced = {
        "tools": [{"name": "out", "input_schema": {"type": "object"}}],
        "tool_choice": {"type": "tool", "name": "out"},
    }
    with rolecall.capture(script={"default": {"json": {"score": 91}}}):
        assert openai.OpenAI().responses.parse(model="m", input="hi", text_format=Score).output_parsed.score == 91
        assert anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=HI, **forced).content[
            0
        ].input == {"score": 91}


def test_embeddings_are_deterministic_and_near_for_shared_words():
    with rolecall.capture(script={}):
        texts = ["refund policy", "refund policy", "the refund window", "blue sky"]
        a, same, near, far = (
            each.embedding for each in openai.OpenAI().embeddings.create(model="e", input=texts, dimensions=64).data
        )
    assert a == same and len(a) == 64 and sum(map(float.__mul__, a, near)) > sum(map(float.__mul__, a, far))


def echo(text, url="http://127.0.0.1:9/v1"):
    client = openai.OpenAI(base_url=url, api_key="k")
    return (
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
        .choices[0]
        .message.content
    )


def test_concurrent_calls_replay_rightly_with_their_secrets_put_back(tmp_path):
    texts, path = [f"mail p{n}@example.org" for n in range(8)], tmp_path / "recording.yaml"
    with server(lambda _, body: completion(body["messages"][0]["content"] + "!")) as (url, _):
        with rolecall.capture(live=True, record=path):
            [echo(text, url) for text in texts]
    with rolecall.capture(replay=path), ThreadPoolExecutor(8) as pool:
        assert list(pool.map(echo, texts[::-1])) == [f"{text}!" for text in texts[::-1]]
    assert "@example" not in path.read_text()


def test_an_interrupted_recording_leaves_the_old_file(shell):
    path = shell.write("recording.yaml", "old")
    with server(lambda *_: completion("new")) as (url, _), pytest.raises(KeyboardInterrupt):
        with rolecall.capture(live=True, record=path):
            echo("hi", url)
            raise KeyboardInterrupt
    assert [each.read_text() for each in shell.folder.iterdir()] == ["old"]


def test_the_frozen_recording_replays_and_a_damaged_one_is_named_with_its_line(shell):
    path = FIXTURES / "format1/recording.yaml"
    with rolecall.capture(replay=path):
        assert (echo("Mail pat@example.org on day 9."), input()) == ("Mailed pat@example.org.", "yes")
    for damaged in (path.read_text().replace("choices", "chioces"), path.read_text()[:-40]):
        with pytest.raises(rolecall.RolecallError, match=r"damaged.yaml:\d+: "):
            rolecall.capture(replay=shell.write("damaged.yaml", damaged))


SEARCH = {"replies": {"a": [{"call": {"search": {"q": "x"}}}, "Done."]}}


def search(q: str) -> str:
    """Search."""
    return "found"


@pytest.mark.needs("autogen")
@both_ways
def test_anthropic_through_autogen(stream):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.anthropic import AnthropicChatCompletionClient

    with rolecall.capture(script=SEARCH) as recorder:
        model = AnthropicChatCompletionClient(model="claude-sonnet-4-20250514")
        asyncio.run(
            AssistantAgent("a", model, tools=[search], max_tool_iterations=2, model_client_stream=stream).run(
                task="Go."
            )
        )
    assert events(recorder.run, "tool_result")[0].content == "found" and recorder.run.events[-1].content == "Done."


@pytest.mark.needs("crewai")
@both_ways
@pytest.mark.parametrize(
    "options", [{"model": "anthropic/claude-sonnet-4-5"}, {"model": "gpt-4.1-mini", "api": "responses"}]
)
def test_anthropic_and_responses_through_crewai(options, stream):
    from crewai import LLM, Agent
    from crewai.tools import tool

    with rolecall.capture(script=SEARCH) as recorder:
        Agent(role="a", goal="g", backstory="b", tools=[tool(search)], llm=LLM(**options, stream=stream)).kickoff("Go.")
    assert events(recorder.run, "tool_result")[0].content == "found" and recorder.run.events[-1].content == "Done."


@pytest.mark.needs("crewai")
def test_a_crew_with_memory_and_knowledge_needs_nothing_more_in_its_script(shell):
    source = """
from crewai import Agent, Crew, Task
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
agent = Agent(role="a", goal="g", backstory="b", llm="gpt-4.1-mini")
tasks = [Task(description="State the refund window.", expected_output="A line.", agent=agent) for _ in range(2)]
Crew(agents=[agent], tasks=tasks, memory=True, knowledge_sources=[StringKnowledgeSource(content="The refund window is 30 days.")]).kickoff()
"""
    shell.env["XDG_DATA_HOME"] = str(shell.folder)
    done = shell.app(source, script={"replies": {"a": [{"when": "is 30 days", "say": "30 days."}, "Still 30."]}})
    assert done.code == 0 and "unused" not in done.out, done


def test_a_secret_that_a_replay_cannot_put_back_proves_no_rule(tmp_path):
    path, contract = tmp_path / "recording.yaml", rolecall.Contract.load({"rules": [{"never": {"contains": "@rival"}}]})
    with server(lambda *_: completion("Ask bob@rival.com.")) as (url, _), rolecall.capture(live=True, record=path):
        echo("Whom?", url)
    with rolecall.capture(replay=path) as recorder:
        recorder.message("a", echo("Whom?"))
    assert [finding.code for finding in contract.check(recorder.run).findings] == ["unproven"]


def test_a_recording_masks_a_secret_that_varies_and_spells_out_no_pattern(tmp_path):
    path, options = tmp_path / "recording.yaml", {"contract": {"redact": "Falcon"}, "mask": r"abc\d+"}
    with server(lambda *_: completion("ok")) as (url, _), rolecall.capture(live=True, record=path, **options):
        echo("Falcon, token=abc111", url)
    with rolecall.capture(replay=path, contract=options["contract"]):
        assert echo("Falcon, token=abc222") == "ok"
    assert "Falcon" not in path.read_text()


def test_a_run_that_ends_in_an_error_leaves_the_old_recording(shell):
    path = shell.write("recording.yaml", "old")
    with rolecall.capture(live=True, record=path) as recorder:
        recorder.stop("error")
    assert path.read_text() == "old" and "not written" in recorder.warnings[0]


def test_a_live_answer_that_makes_no_sense_is_a_fault():
    with server(lambda *_: {"choices": []}) as (url, _), rolecall.capture(live=True) as recorder:
        openai.OpenAI(base_url=url, api_key="k").chat.completions.create(model="m", messages=[])
        recorder.message("a", "Done.")
        recorder.stop()
    assert [event.fault for event in recorder.run.events] == ["unparsed", None]


def test_a_mask_that_touches_a_secret_from_the_model_does_not_spoil_the_replay(tmp_path):
    path = tmp_path / "recording.yaml"
    with server(lambda *_: completion("Call 415-555-2671")) as (url, _):
        with rolecall.capture(live=True, record=path, mask=r"\b\d{4}\b"):
            echo(echo("Whom?", url), url)
    with rolecall.capture(replay=path):
        assert echo(echo("Whom?")).startswith("Call [redacted-phone-")
