"""Makes a port's `tools.py` from the source of the app's tools. Nothing of the app is imported or run."""

from rolecall._internal.scaffold.tool_source.copying import CopiedTools, copy_tools
from rolecall._internal.scaffold.tool_source.credentials import without_secrets
from rolecall._internal.scaffold.tool_source.signatures import OfferedTool

__all__ = ["CopiedTools", "OfferedTool", "copy_tools", "without_secrets"]
