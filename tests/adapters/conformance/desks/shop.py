"""The tools of every desk. Run as a program, it is an MCP server for them. Its argument is then the ledger's path."""

import os
import shlex
import sys

TASK = "Refund order A1."
LEDGER = "ledger"


def note(line):
    with open(LEDGER, "a") as ledger:
        ledger.write(line + "\n")


def lookup(order: str) -> str:
    """Look an order up."""
    note(f"lookup {order}")
    return "paid"


def refund(order: str, amount: int, currency: str = "EUR") -> str:
    """Pay money back."""
    note(f"refund {order} {amount}")
    if amount < 0:
        raise ValueError("negative")
    return "refunded"


TOOLS = [lookup, refund]


def server():
    """CrewAI names a tool after the command line, and cuts a long name short."""
    with open("serve", "w") as script:
        script.write(shlex.join(["exec", sys.executable, __file__, os.path.abspath(LEDGER)]))
    return {"command": "sh", "args": ["serve"]}


if __name__ == "__main__":
    try:
        from mcp.server.fastmcp import FastMCP as MCPServer
    except ImportError:  # mcp 2
        from mcp.server.mcpserver import MCPServer

    LEDGER, mcp = sys.argv[1], MCPServer("shop", log_level="CRITICAL")
    for function in TOOLS:
        mcp.tool()(function)
    mcp.run()
