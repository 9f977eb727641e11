"""One set of memory tools for a model. A binding adds only plumbing."""

from memstore.integrations.tools.calling import Resolver, as_meant, call_tool, resolver, short_result
from memstore.integrations.tools.verbs import INSTRUCTIONS, TOOLS

__all__ = [
    "INSTRUCTIONS",
    "TOOLS",
    "Resolver",
    "as_meant",
    "call_tool",
    "resolver",
    "short_result",
]
