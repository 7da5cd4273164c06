"""What an agent's model is offered, and the tools' own names, which toolsets and output functions hide from it."""

from typing import Any

from rolecall._internal import kit
from rolecall_pydantic_ai import team_map


class AgentCaller(kit.Caller):
    run: Any = None

    def __init__(self, role: str) -> None:
        super().__init__(role, offered_names=lambda: {self.own_name(name): name for name in self.tools_now})
        self.output_functions: dict[str, Any] = {}

    def watch(self, run: Any) -> None:
        self.run = run
        self.output_functions = team_map.output_functions(toolset := run.ctx.deps.output_schema.toolset)
        self.answer_tools = [name for name in getattr(toolset, "processors", ()) if name not in self.output_functions]
        self.handoff_tools = {
            to: name for name, function in self.output_functions.items() for to in team_map.handoff_targets(function)
        }

    @property
    def tools_now(self) -> dict[str, Any]:
        return (self.run and self.run.ctx.deps.tool_manager.tools) or {}

    def runs_itself(self, name: str, offer: kit.Offer) -> bool:
        """Not an external tool, whose calls go back to the app, nor one that the app's own request offers."""
        tool = self.tools_now.get(name)
        return tool.tool_def.kind != "external" if tool else name not in offer.tools

    def own_name(self, name: str) -> str:
        """That of the function, or the one that an MCP server gave the tool."""
        if function := self.output_functions.get(name):
            return team_map.name_of(function)
        tool: Any = self.tools_now.get(name)
        toolset = tool and self.run.ctx.deps.tool_manager.toolset
        while toolset is not None:
            if prefix := getattr(toolset, "prefix", None) or getattr(toolset, "tool_prefix", None):
                name = name.removeprefix(f"{prefix}_")
            name = getattr(toolset, "name_map", {}).get(name, name)
            toolset = getattr(toolset, "wrapped", None) or getattr(toolset, "_toolset", None)
            if toolset is None and hasattr(tool, "source_toolset"):
                toolset, tool = tool.source_toolset, tool.source_tool
        return name
