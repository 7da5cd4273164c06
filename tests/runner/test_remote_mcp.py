"""An app goes on without the tools of an MCP server that it cannot reach."""

import pytest

from conversations import ECHO, started
from small_apps import CHAT, WORKFLOW
from support import only_with

pytest.importorskip("mcp")

URL = "https://mcp.invalid/mcp"
LISTS_TOOLS = """
import asyncio
from mcp import ClientSession
from mcp.client.%s import %s as connect
async def main():
    async with connect(%r) as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        team(str((await session.list_tools()).tools))
asyncio.run(main())"""
APPS = {
    "autogen": f"""{CHAT}
from autogen_ext.tools.mcp import McpWorkbench, StreamableHttpServerParams
async def main():
    async with McpWorkbench(StreamableHttpServerParams(url={URL!r})) as tools:
        await agent("clerk", workbench=tools).run(task="Go.")
asyncio.run(main())""",
    "crewai": f"""
from crewai import Agent
from crewai.mcp import MCPServerHTTP
Agent(role="clerk", goal="g", backstory="b", llm="gpt-4.1-mini", mcps=[MCPServerHTTP(url={URL!r})]).kickoff("Go.")""",
    "langgraph": f"""
import asyncio
from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient
tools = asyncio.run(MultiServerMCPClient({{"a": {{"url": {URL!r}, "transport": "streamable_http"}}}}).get_tools())
create_agent("openai:gpt-4.1-mini", tools, name="clerk").invoke({{"messages": "Go."}})""",
    "agent_framework": f"""{WORKFLOW}
from agent_framework import MCPStreamableHTTPTool
async def main():
    async with MCPStreamableHTTPTool(name="a", url={URL!r}) as tools:
        await agent("clerk").run("Go.", tools=tools)
asyncio.run(main())""",
}


@pytest.mark.needs("langgraph")
@pytest.mark.parametrize(
    ("module", "transport", "url", "address"),
    [
        ("streamable_http", "streamable_http_client", URL, "mcp.invalid:443"),
        ("streamable_http", "streamable_http_client", "http://127.0.0.1:9/mcp", "127.0.0.1:9"),
        ("sse", "sse_client", "http://mcp.invalid:81/sse", "mcp.invalid:81"),
        pytest.param("websocket", "websocket_client", "ws://mcp.invalid", "mcp.invalid:80", marks=only_with("mcp<2")),
    ],
)
def test_each_transport_gets_a_server_with_no_tools(tmp_path, module, transport, url, address):
    done = started(tmp_path, ECHO + LISTS_TOOLS % (module, transport, url))
    assert done.tasks == ["[]"] and f"the MCP server at {address} cannot be reached" in done.result.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name, marks=[pytest.mark.needs(name), only_with("mcp>=2" if name == "agent_framework" else "mcp<2")]
        )
        for name in APPS
    ],
)
def test_each_framework_goes_on_and_the_warning_says_how_to_allow_it(shell, name):
    done = shell.app(APPS[name], "--isolate", script={"default": "Done."})
    assert done.code == 0 and "--allow-service mcp.invalid:443" in done.out, done
