"""Make a framework's conversation a run, whose origins are the tool results that its model has read.

A binding finds the conversation's id, results and tools where its framework keeps them. What counts is
decided here, for the memory tools and the guarded tools alike. The store remembers an origin, so a result
needs to be found only once, and still counts after it has been trimmed from the messages.
"""

import json
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from memstore.integrations.tools import SHARED_RUN, TOOLS, short_result, untrusted_in
from memstore.model.errors import InvalidInput, StorageError
from memstore.store.agent import Agent, require_agent
from memstore.store.pausing import Setting, current_conversation

# A handle, or a function that gives one for each call, from the framework's context.
Resolver = Agent | Callable[[Any], Agent]

# The key of a memory tool's metadata, which holds its `trusted_tools`.
MARK = "memstore:trusted_tools"


@dataclass
class Conversation:
    id: str | None = None
    # What the model has read, by the tool's name and the call's id.
    results: dict[tuple[str, str], object] = field(default_factory=dict)
    # The tools that it has: each memory tool with its `trusted_tools`, and any other with None.
    tools: dict[str, Collection[str] | None] = field(default_factory=dict)
    # The tools whose results are no origins. None means those that all its memory tools trust.
    trusted: Collection[str] | None = None

    def run_of(self, handle: Agent) -> Agent:
        """The run, with all that it has read by now."""
        if (trusted := self.trusted) is None:
            lists = [set(names) for names in self.tools.values() if names is not None]
            trusted = set.intersection(*lists) if lists else ()
        handle = require_agent(handle)
        run = handle if handle.run_id else handle.start_run(self.id or SHARED_RUN)
        origins, recalled = [], []
        for (name, call_id), content in list(self.results.items()):
            # A memory tool can be renamed, and another tool can be called `get`.
            is_memory_tool = self.tools[name] is not None if name in self.tools else name in TOOLS
            if is_memory_tool:
                recalled += _origins_in(content)
            elif name not in trusted:
                origins.append(f"tool:{name}/{call_id}")
        # The run lacks these only if its messages began in another conversation.
        known = set(run.origins) if recalled else ()
        if origins := origins + [origin for origin in recalled if origin not in known]:
            run.saw(*origins)
        return run

    def guarding(self, trusted: Collection[str] | None) -> Setting:
        """Inside, a guarded function's call belongs to this conversation's run."""
        return Setting(current_conversation, replace(self, trusted=trusted))


def _origins_in(result: object) -> list[str]:
    """Those of the untrusted memories that a memory tool showed."""
    if '"trusted":false' not in str(result):
        return []
    try:
        shown = untrusted_in(json.loads(str(result)))
        return [origin for memory in shown for origin in memory["origins"] if origin != "..."]
    except (ValueError, TypeError, LookupError, AttributeError):  # it has been cut short or rewritten
        return ["tool:recall"]


def tool_names(names: Iterable[str] | None) -> list[str] | None:
    listed = None if names is None else [names] if isinstance(names, str) else list(names)
    if not all(isinstance(name, str) for name in listed or ()):
        raise InvalidInput("`trusted_tools` must be the names of tools")
    return listed


class Toolset:
    """What the tools from one call of `memory_tools` share."""

    def __init__(self, agent: Resolver, trusted_tools: Iterable[str]) -> None:
        self._agent = agent if callable(agent) else require_agent(agent)
        self.trusted = tool_names(trusted_tools) or []

    def _handle(self, context: object) -> Agent:
        return require_agent(self._agent(context)) if callable(self._agent) else self._agent

    def call(self, name: str, context: object, conversation: Conversation, arguments: object) -> str:
        as_run = replace(conversation, trusted=self.trusted).run_of
        return short_result(name, self._handle(context), arguments, as_run)

    def record(self, context: object, conversation: Conversation) -> None:
        """For a step with no call of a memory tool, since its results may be gone by the next one."""
        if conversation.results:
            with suppress(StorageError):  # the model's own work goes on, and the next step tries again
                replace(conversation, trusted=self.trusted).run_of(self._handle(context))
