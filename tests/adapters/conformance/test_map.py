"""A team that is only defined is found and started, and its map is read."""

import pytest

from apps import DESKS, TOOLS, ledger
from small_apps import audit

DEFINITIONS = {
    "autogen": ("asyncio.run(", "team = (", ".run(task=TASK))", ")"),
    "langgraph": ("StateGraph(Mess", "team = StateGraph(Mess", '.invoke({"messages": [("user", TASK)]})', ""),
    "agent_framework": (
        "async def main",
        "def build_workflow",
        "await ",
        "return ",
        ".run(TASK)\nasyncio.run(main())",
        "",
    ),
    "crewai": ("Crew(agents", "team = Crew(agents", ".kickoff()", "", "description=TASK", "description='{job}'"),
}


@pytest.mark.slow
def test_audit_reaches_its_roles_and_tools_and_none_executes(shell, framework):
    source, edits = DESKS[framework], DEFINITIONS[framework]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        source = source.replace(old, new)
    shell.write("app.py", TOOLS + source)
    findings, summary = audit(shell, "app.py")
    assert findings == [] and ledger(shell.folder) == [] and "started the team" in summary["notes"][0]
    assert summary["coverage"]["roles"] == {"reached": ["clerk", "auditor"], "missed": []}
    assert sorted(summary["coverage"]["tools"]["reached"]) == ["lookup", "refund"]
