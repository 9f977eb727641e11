"""A back end for Claude's memory tool."""

from memstore.model.errors import MissingExtra

try:
    import anthropic.tools.memory  # noqa: F401
except ImportError as error:
    raise MissingExtra.named("anthropic") from error

from memstore.integrations.anthropic.tool import AsyncGatedMemoryTool, GatedMemoryTool

__all__ = ["AsyncGatedMemoryTool", "GatedMemoryTool"]
