"""The frameworks' own clients for each provider, with a tool, plain and streamed."""

import asyncio

import pytest
from sdks import CLAUDE, NOWHERE

import rolecall
from support import events, faults, served

SEARCH = {"replies": {"a": [{"call": {"search": {"q": "x"}}}, "Done."]}}
AWS = {"AWS_ACCESS_KEY_ID": "k", "AWS_SECRET_ACCESS_KEY": "k", "AWS_DEFAULT_REGION": "us-east-1"}
CLIENTS = {}


def search(q: str) -> str:
    """Search."""
    return "found"


def client(framework, names):
    def add(run):
        CLIENTS.update({f"{framework}-{name}": (framework, run, name) for name in names.split()})

    return add


@client("autogen", "anthropic ollama azure")
def autogen(name, url, stream):
    from autogen_agentchat.agents import AssistantAgent

    if name == "anthropic":
        from autogen_ext.models.anthropic import AnthropicChatCompletionClient

        model = AnthropicChatCompletionClient(model="claude-sonnet-4-20250514", base_url=url, api_key="k")
    elif name == "ollama":
        from autogen_ext.models.ollama import OllamaChatCompletionClient

        model = OllamaChatCompletionClient(model="llama3.1", host=url)
    else:
        from autogen_ext.models.azure import AzureAIChatCompletionClient
        from azure.core.credentials import AzureKeyCredential

        info = dict.fromkeys(("vision", "function_calling", "json_output", "structured_output"), True)
        model = AzureAIChatCompletionClient(
            model="Phi-4", endpoint=url, credential=AzureKeyCredential("k"), model_info=info | {"family": "unknown"}
        )

    async def run():
        await AssistantAgent("a", model, tools=[search], max_tool_iterations=2, model_client_stream=stream).run(
            task="Go."
        )
        await model.close()

    asyncio.run(run())


@client("crewai", "anthropic responses gemini bedrock azure groq ollama")
def crewai(name, url, stream):
    from crewai import LLM, Agent
    from crewai.tools import tool

    # Through litellm, CrewAI drops the id of a streamed call and then crashes. The first model gets ReAct text.
    on_groq = "llama-3.3-70b-versatile" if stream else "openai/gpt-oss-120b"
    options = {
        "anthropic": {"model": "anthropic/claude-sonnet-4-5", "base_url": url},
        "responses": {"model": "gpt-4.1-mini", "api": "responses", "base_url": f"{url}/v1"},
        "gemini": {"model": "gemini/gemini-2.5-pro"},
        "bedrock": {"model": f"bedrock/{CLAUDE}"},
        "azure": {"model": "azure/gpt-4o", "endpoint": f"{url}/models"},
        "groq": {"model": f"groq/{on_groq}", "base_url": f"{url}/openai/v1"},
        "ollama": {"model": "ollama/llama3.1", "base_url": url},
    }[name]
    llm = LLM(**options, api_key="k", stream=stream)
    Agent(role="a", goal="g", backstory="b", tools=[tool(search)], llm=llm).kickoff("Go.")


@client("langgraph", "google_genai bedrock_converse bedrock ollama")
def langgraph(name, url, stream):
    from langchain.agents import create_agent
    from langchain.chat_models import init_chat_model

    model, options = {
        "google_genai": ("gemini-2.5-pro", {"base_url": url, "api_key": "k"}),
        "bedrock_converse": (CLAUDE, {}),
        "bedrock": (CLAUDE, {}),
        "ollama": ("llama3.1", {"base_url": url}),
    }[name]
    agent = create_agent(init_chat_model(model, model_provider=name, **options), [search], name="a")
    list(agent.stream({"messages": [("user", "Go.")]}, stream_mode="messages" if stream else "values"))


@pytest.fixture(
    params=[pytest.param(each, id=name, marks=pytest.mark.needs(each[0])) for name, each in CLIENTS.items()]
)
def run_agent(request, monkeypatch):
    _, run, name = request.param

    def run_agent(url, stream):
        for variable in ("GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL"):
            monkeypatch.setenv(variable, url)
        for variable, value in AWS.items():
            monkeypatch.setenv(variable, value)
        run(name, url, stream)

    return run_agent


@pytest.mark.parametrize("stream", [False, True])
def test_a_script_answers_with_a_tool_call(run_agent, stream, request):
    with rolecall.capture(script=SEARCH) as recorder:
        run_agent(NOWHERE, stream)
    run = recorder.run
    if request.node.callspec.id == "crewai-bedrock-True" and not events(run, "tool_call"):
        assert faults(run) == ["unrouted"]  # this client loses the call, and makes up an answer
        return
    assert events(run, "tool_result")[0].content == "found" and run.events[-1].content == "Done." and not faults(run)
    assert [call.role for call in events(run, "model_call")] == ["a", "a"]


def test_a_live_run_is_counted_and_its_recording_replays_with_its_tool(run_agent, tmp_path):
    script = {"replies": {"system": SEARCH["replies"]["a"]}}
    with served(script) as url, rolecall.capture(live=True, record=tmp_path / "r.yaml") as live:
        run_agent(url, False)
    with rolecall.capture(replay=tmp_path / "r.yaml", replay_tools=True) as replayed:
        run_agent(NOWHERE, False)
    for run in (live.run, replayed.run):
        assert [bool(call.output_tokens) for call in events(run, "model_call")] == [True, True]
        assert events(run, "tool_result")[0].content == "found" and run.events[-1].content == "Done."


@pytest.mark.needs("crewai")
@pytest.mark.slow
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
